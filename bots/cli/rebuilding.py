"""`whilom rebuild`, `whilom backup` and `whilom restore`."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING

from bots.cli.learning import learn, wait_for_graph
from bots.cli.progress import busy, counting, progress
from core.app import NO_MODEL_MESSAGE, Store, build_eraser, open_store
from core.config.settings import Settings
from core.domain.errors import InputError, Outage, SetupError
from core.llm import endpoint
from core.memory import provenance
from core.memory.learning.embeddings import EmbeddingBacklog
from core.memory.transfer import batches
from core.storage.graph import availability
from core.storage.journal import Db, accounts, backups, facts
from core.storage.journal.rebuild import begin_rebuild, count_graph_items, end_rebuild, reset_learning

if TYPE_CHECKING:
    from core.storage.graph.sync import GraphBackend

log = logging.getLogger(__name__)


async def rebuild(settings: Settings, relearn: bool) -> None:
    from core.storage.graph.store import open_database

    if relearn and endpoint.for_extraction(settings) is None:
        raise SetupError(f"--relearn needs a model, so nothing was changed. {NO_MODEL_MESSAGE}")
    await wait_for_graph(settings)
    async with open_store(settings) as store, open_database(settings) as database:
        if relearn and database is None:
            raise SetupError(
                f"--relearn needs a graph, so nothing was changed. {availability.unavailable_reason(settings)}"
            )
        for account in await store.journal.read(accounts.list_all) if relearn else ():
            await store.journal.write(_unlearn, account.id)
        if await store.journal.write(begin_rebuild):
            log.warning("Going on with the rebuild that was interrupted.")
        await _remake(store, database)
    if relearn:
        log.warning("Extracting again. If this stops, `whilom learn` or `whilom run` goes on with it.")
        await learn(settings, retry=False)


async def backup(settings: Settings, file: Path) -> None:
    try:
        _check_target(settings, file)
        async with open_store(settings) as store:
            with progress("Copying rows") as report:
                count = await store.journal.read(backups.write_backup, file, report)
    except OSError as error:
        raise InputError(f"Cannot write {file} ({error.strerror}). Name a file that you can write.") from None
    print(f"Backed up {count} messages to {file}.")


async def restore(settings: Settings, file: Path) -> None:
    from core.storage.graph.store import open_database

    def copy_in(db: Db) -> int:
        count = backups.restore_backup(db, file, settings.whilom_data_dir, report)
        begin_rebuild(db, afresh=True)
        return count

    async with open_store(settings) as store, open_database(settings) as database:
        try:
            with progress("Copying rows") as report:
                count = await store.journal.write(copy_in)
        except OSError as error:
            raise InputError(
                f"Cannot read {file} ({error.strerror}). Name a file that `whilom backup` wrote."
            ) from None
        print(f"Restored {count} messages from {file}.", flush=True)
        if database:
            await _remake(store, database)
            return
        await wait_for_graph(settings)
        async with open_database(settings) as compiled:
            await _remake(store, compiled)


async def _remake(store: Store, database: "GraphBackend | None") -> None:
    from core.storage.graph.sync import GraphSync

    async with build_eraser(store, database).working():
        pass  # What a crash left half erased goes first.
    everyone = await store.journal.read(accounts.list_all)
    mirror = database and GraphSync(database, store.journal, store.embedder)
    try:
        total = await store.journal.read(count_graph_items)
        with counting("Writing the graph", total) as advance:
            for account in everyone:
                if mirror:
                    await mirror.sync_account(account.id, advance)
    except Outage as outage:
        raise Outage(f"{outage} The journal is whole, and `whilom rebuild` goes on from here.") from None
    try:
        with busy("Indexing"):
            if store.embedder:
                await EmbeddingBacklog(store.journal, store.embedder).drain()
    except Outage as outage:
        log.warning("Missing vectors are made once the embedding model answers. %s", outage)
    await store.journal.write(end_rebuild)
    if not mirror and availability.may_be_installed_later(store.settings):
        log.warning("%s", availability.unavailable_reason(store.settings))
    print(
        f"Rebuilt the {'graphs and ' if mirror else ''}indexes of {len(everyone)} account{'s' * (len(everyone) != 1)}."
    )


def _unlearn(db: Db, account_id: int) -> None:
    provenance.relink_dependents(db, facts.revised_after(db, account_id, 0)[1])
    reset_learning(db, account_id, batches.MAX_BATCH_MESSAGES, batches.MAX_BATCH_CHARS)


def _check_target(settings: Settings, file: Path) -> None:
    if settings.whilom_data_dir.resolve() in file.resolve().parents:
        raise InputError("A backup in WHILOM_DATA_DIR would keep what is erased there. Name a file elsewhere.")
    if not (settings.whilom_database_url or (settings.whilom_data_dir / "journal.db").exists()):
        raise SetupError(f"There is no journal in {settings.whilom_data_dir} to back up. Check WHILOM_DATA_DIR.")
    if file.exists() and file.stat().st_size and not backups.is_backup(file):
        raise InputError(f"{file} exists and is no earlier backup, so it was not replaced. Name another file.")
