"""Temporary folders for copies of the journal. A copy must not outlive its process, since no erasure would reach it."""

import logging
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

log = logging.getLogger(__name__)

_PREFIX = ".whilom-partial-"
_LOCK = ".whilom-lock"


@contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    """Yield a private folder in `parent`, which is deleted afterwards even if this process is killed."""
    from filelock import FileLock

    remove_abandoned(parent)
    with tempfile.TemporaryDirectory(dir=parent, prefix=_PREFIX) as name:
        folder = Path(name).absolute()
        with _deleted_if_killed(folder), FileLock(folder / _LOCK, mode=0o600):
            yield folder


def remove_abandoned(parent: Path) -> None:
    """Delete the scratch folders that no process is using, such as those left by a power cut."""
    for folder in parent.glob(f"{_PREFIX}*"):
        from filelock import FileLock

        with suppress(OSError):  # The folder is in use, or belongs to another user.
            # A folder that is still empty may be one whose lock is about to be taken.
            if not folder.is_symlink() and any(path.name != _LOCK for path in folder.iterdir()):
                with FileLock(folder / _LOCK, mode=0o600, blocking=False):
                    pass
                shutil.rmtree(folder)
                log.warning("Deleted %s, a partial copy from an interrupted backup, restore or upgrade.", folder)


@contextmanager
def _deleted_if_killed(folder: Path) -> Iterator[None]:
    """Start a watchdog that deletes the folder when its pipe closes, which also happens if this process dies."""
    if sys.platform == "win32":
        yield
        return
    with subprocess.Popen(
        ["/bin/sh", "-c", 'trap "" HUP INT TERM; read -r line; command -p rm -rf -- "$0"', str(folder)],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    ) as watchdog:
        try:
            yield
        finally:
            watchdog.communicate(b"\n")
