"""Tells a lost SQLite journal from a new installation.

Only file sizes are read. SQLite would delete the write-ahead log of an empty journal on opening it, and that log may
hold the latest messages.
"""

from contextlib import suppress
from pathlib import Path

from core.domain.errors import SetupError

_JOURNAL = "journal.db"
_WAL = "journal.db-wal"
_MARKER = "locks/journal-created"
_WRITTEN_AFTER_THE_JOURNAL = ("checkpoints.db", "graph/appendonlydir", "before-upgrade.backup", _MARKER)
_EMPTY_DATABASE_BYTES = 4096


def mark_created(folder: Path) -> None:
    """Record that the folder has had a journal. A first start that is killed before this can simply be repeated."""
    if _size(folder / _MARKER) is None:
        (folder / _MARKER).parent.mkdir(mode=0o700, exist_ok=True)
        (folder / _MARKER).touch(mode=0o600)


def is_lost(folder: Path) -> bool:
    """Whether the journal is missing or has no tables, although other files show that it once had."""
    # The journal is looked at last, because another process may be creating all of these files.
    was_used = any(_size(folder / name) is not None for name in _WRITTEN_AFTER_THE_JOURNAL)
    has_wal = bool(_size(folder / _WAL))
    size = _size(folder / _JOURNAL) or 0
    return size == 0 if has_wal else was_used and size <= _EMPTY_DATABASE_BYTES


def require_not_lost(folder: Path) -> None:
    if is_lost(folder):
        state = "missing" if _size(folder / _JOURNAL) is None else "empty"
        raise SetupError(
            f"The journal {folder / _JOURNAL} is {state}, but its folder has been used before, so nothing was changed. "
            "Put the file back, run `whilom restore FILE`, or set WHILOM_DATABASE_URL if the journal is in PostgreSQL. "
            "To start with no memories, name an empty WHILOM_DATA_DIR."
        )


def replace_with(folder: Path, source_folder: Path) -> None:
    """Move a closed journal into the place of the lost one.

    The lost journal's write-ahead log and checkpoints go, since they refer to pages and ids that are not this one's.
    """
    mark_created(folder)
    for path in [*folder.glob(f"{_JOURNAL}-*"), *folder.glob("checkpoints.db*")]:
        if path.name.endswith((".db", ".db-wal", ".db-shm", ".db-journal")):
            path.unlink(missing_ok=True)
    (source_folder / _JOURNAL).replace(folder / _JOURNAL)


def _size(path: Path) -> int | None:
    with suppress(OSError):
        return path.stat().st_size
    return None
