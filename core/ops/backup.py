"""Back up and restore the journal."""

import asyncio
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from core.config.settings import Settings
from core.domain.errors import InputError, SetupError
from core.ops import data_folder
from core.ops.progress import ProgressDisplay
from core.storage.graph import embedded
from core.storage.journal import Db, Journal, backups, inspection, lost_journal
from core.storage.journal.rebuild import begin_rebuild
from core.storage.journal.scratch import remove_abandoned, scratch_folder


async def write(settings: Settings, file: Path, display: ProgressDisplay) -> int:
    """Write a backup, and return the number of messages in it.

    A journal of an earlier format is not upgraded, so that the release which wrote it can restore the backup.
    """

    def copy_rows() -> int:
        with inspection.open_read_only(settings.whilom_data_dir, settings.database_url, any_format=True) as db:
            if db is None:
                setting = "WHILOM_DATABASE_URL" if settings.database_url else "WHILOM_DATA_DIR"
                location = "that database" if settings.database_url else settings.whilom_data_dir
                raise SetupError(f"There is no journal in {location} to back up. Check {setting}.")
            return backups.write_backup(db, file, report)

    with _explain_write_errors(file), _copy_progress(display) as report:
        _check_target(settings, file)
        remove_abandoned(settings.whilom_data_dir)
        return await asyncio.to_thread(copy_rows)


async def restore(journal: Journal, settings: Settings, file: Path, display: ProgressDisplay) -> int:
    """Copy a backup into the journal and start a rebuild, in one transaction. Returns the number of messages."""

    def copy_rows(db: Db) -> int:
        count = backups.restore_backup(db, file, settings.whilom_data_dir, report)
        begin_rebuild(db, from_scratch=True)
        return count

    try:
        with _copy_progress(display) as report:
            return await journal.write(copy_rows)
    except OSError as error:
        raise InputError(f"Cannot read {file} ({error.strerror}). Name a file that `whilom backup` wrote.") from None


async def restore_if_lost(settings: Settings, file: Path, display: ProgressDisplay) -> int | None:
    """Replace a lost journal by a backup and return the number of messages, or return None if no journal is lost.

    The new journal is built aside, so that a failed restore leaves no empty one that would pass for a new installation.
    """
    folder = settings.whilom_data_dir
    if settings.database_url or not lost_journal.is_lost(folder):
        return None
    data_folder.restrict_permissions(folder)
    with _explain_write_errors(folder), scratch_folder(folder) as scratch:
        async with Journal.open(scratch) as journal:
            count = await restore(journal, settings, file, display)
        # The old graph may hold people whom the backup does not know, and whom no erasure would reach.
        if not embedded.delete_embedded_data(settings):
            raise SetupError(f"Whilom is still running on {folder}, so nothing was restored. Stop it first.")
        lost_journal.replace_with(folder, scratch)
    return count


def _check_target(settings: Settings, file: Path) -> None:
    if settings.whilom_data_dir.resolve() in file.resolve().parents:
        raise InputError("A backup in WHILOM_DATA_DIR would keep what is erased there. Name a file elsewhere.")
    if file.exists() and file.stat().st_size and not backups.is_backup(file):
        raise InputError(f"{file} exists and is no earlier backup, so it was not replaced. Name another file.")


@contextmanager
def _explain_write_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot write {path} ({error.strerror}). Name a file that you can write.") from None


@contextmanager
def _copy_progress(display: ProgressDisplay) -> Iterator[backups.Report]:
    """Show a copy's progress, and end the copy when this block is left. Cancelling a task does not stop its thread."""
    left = threading.Event()
    with display.progress("Copying rows") as show:

        def report(done: int, total: int) -> None:
            if left.is_set():
                raise asyncio.CancelledError
            show(done, total)

        try:
            yield report
        finally:
            left.set()
