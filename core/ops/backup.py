"""Back up and restore the journal, and rebuild the graph and the indexes from it."""

import asyncio
import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from core.config.settings import Settings
from core.domain.errors import InputError, Outage, SetupError
from core.domain.jobs import LearnPayload
from core.llm.embedding import Embedder
from core.memory import provenance
from core.memory.learning.embeddings import EmbeddingBacklog
from core.ops import data_folder
from core.ops.progress import ProgressDisplay, counter
from core.storage.graph import embedded
from core.storage.journal import Db, Journal, accounts, backups, facts, jobs, lost_journal
from core.storage.journal.rebuild import begin_rebuild, count_graph_items, end_rebuild, reset_learning
from core.storage.journal.scratch import scratch_folder

if TYPE_CHECKING:
    from core.storage.graph.sync import GraphSync

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class RebuildReport:
    account_count: int
    has_graph: bool


def check_target(settings: Settings, file: Path) -> None:
    """Call this before opening the journal, which would create an empty one in a mistyped data folder."""
    if settings.whilom_data_dir.resolve() in file.resolve().parents:
        raise InputError("A backup in WHILOM_DATA_DIR would keep what is erased there. Name a file elsewhere.")
    if not (settings.whilom_database_url or (settings.whilom_data_dir / "journal.db").exists()):
        raise SetupError(f"There is no journal in {settings.whilom_data_dir} to back up. Check WHILOM_DATA_DIR.")
    if file.exists() and file.stat().st_size and not backups.is_backup(file):
        raise InputError(f"{file} exists and is no earlier backup, so it was not replaced. Name another file.")


@contextmanager
def explain_write_errors(file: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot write {file} ({error.strerror}). Name a file that you can write.") from None


async def write(journal: Journal, file: Path, display: ProgressDisplay) -> int:
    """Write a backup, and return the number of messages in it."""
    with _copy_progress(display) as report:
        return await journal.read(backups.write_backup, file, report)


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
    with explain_write_errors(folder), scratch_folder(folder) as scratch:
        async with Journal.open(scratch) as journal:
            count = await restore(journal, settings, file, display)
        # The old graph may hold people whom the backup does not know, and whom no erasure would reach.
        if not embedded.delete_embedded_data(settings):
            raise SetupError(f"Whilom is still running on {folder}, so nothing was restored. Stop it first.")
        lost_journal.replace_with(folder, scratch)
    return count


async def start_rebuild(journal: Journal, *, relearn: bool) -> None:
    """Mark the graph and the indexes as outdated. With `relearn`, also drop the extracted facts."""
    if relearn:
        for account in await journal.read(accounts.list_all):
            await journal.write(_reset_learning, account.id)
    if await journal.write(begin_rebuild):
        log.warning("Going on with the rebuild that was interrupted.")


async def finish_rebuild(
    journal: Journal, sync: "GraphSync | None", embedder: Embedder | None, display: ProgressDisplay
) -> RebuildReport:
    all_accounts = await journal.read(accounts.list_all)
    if sync:
        try:
            with counter(display, "Writing the graph", await journal.read(count_graph_items)) as advance:
                for account in all_accounts:
                    await sync.sync_account(account.id, advance)
        except Outage as outage:
            raise Outage(f"{outage} The journal is whole, and `whilom rebuild` goes on from here.") from None
    if embedder:
        try:
            with display.busy("Indexing"):
                await EmbeddingBacklog(journal, embedder).drain()
        except Outage as outage:
            log.warning("Missing vectors are made once the embedding model answers. %s", outage)
    await journal.write(end_rebuild)
    return RebuildReport(len(all_accounts), has_graph=sync is not None)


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


def _reset_learning(db: Db, account_id: int) -> None:
    from core.memory.transfer.batches import batches_to_relearn

    _, extracted = facts.revised_after(db, account_id, 0)
    provenance.relink_dependents(db, extracted)
    batches = batches_to_relearn(reset_learning(db, account_id))
    jobs.add(db, jobs.LEARN, str(account_id), account_id, [LearnPayload(batch) for batch in batches])
