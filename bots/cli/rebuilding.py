"""`whilom rebuild`, `whilom backup` and `whilom restore`."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING

from bots.cli.learning import learn, wait_for_graph
from bots.cli.progress import busy, counting, progress
from core.errors import InputError, Outage, SetupError
from core.graph import availability
from core.installation import NO_MODEL, Store, eraser_of, open_store
from core.journal import Db, accounts, copies, facts, rebuilding
from core.memory.embedding_backlog import EmbeddingBacklog
from core.memory.imports import batches
from core.memory.provenance import lenders
from core.models import endpoint
from core.settings import Settings

if TYPE_CHECKING:
    from core.graph.mirror import Database

log = logging.getLogger(__name__)


async def rebuild(settings: Settings, relearn: bool) -> None:
    from core.graph.store import open_database

    if relearn and endpoint.for_extraction(settings) is None:
        raise SetupError(f"--relearn needs a model, so nothing was changed. {NO_MODEL}")
    await wait_for_graph(settings)
    async with open_store(settings) as store, open_database(settings) as database:
        if relearn and database is None:
            raise SetupError(f"--relearn needs a graph, so nothing was changed. {availability.why_missing(settings)}")
        for account in await store.journal.read(accounts.everyone) if relearn else ():
            await store.journal.write(_unlearn, account.id)
        if await store.journal.write(rebuilding.begin):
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
                count = await store.journal.read(copies.write_backup, file, report)
    except OSError as error:
        raise InputError(f"Cannot write {file} ({error.strerror}). Name a file that you can write.") from None
    print(f"Backed up {count} messages to {file}.")


async def restore(settings: Settings, file: Path) -> None:
    from core.graph.store import open_database

    def copy_in(db: Db) -> int:
        count = copies.restore(db, file, settings.whilom_data_dir, report)
        rebuilding.begin(db, afresh=True)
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


async def _remake(store: Store, database: "Database | None") -> None:
    from core.graph.mirror import Mirror

    async with eraser_of(store, database).working():
        pass  # What a crash left half erased goes first.
    everyone = await store.journal.read(accounts.everyone)
    mirror = database and Mirror(database, store.journal, store.embedder)
    try:
        total = await store.journal.read(rebuilding.size)
        with counting("Writing the graph", total) as advance:
            for account in everyone:
                if mirror:
                    await mirror.catch_up(account.id, advance)
    except Outage as outage:
        raise Outage(f"{outage} The journal is whole, and `whilom rebuild` goes on from here.") from None
    try:
        with busy("Indexing"):
            if store.embedder:
                await EmbeddingBacklog(store.journal, store.embedder).work_off()
    except Outage as outage:
        log.warning("Missing vectors are made once the embedding model answers. %s", outage)
    await store.journal.write(rebuilding.end)
    if not mirror and availability.may_appear(store.settings):
        log.warning("%s", availability.why_missing(store.settings))
    print(
        f"Rebuilt the {'graphs and ' if mirror else ''}indexes of {len(everyone)} account{'s' * (len(everyone) != 1)}."
    )


def _unlearn(db: Db, account_id: int) -> None:
    lenders.tie_quoters(db, facts.revised_after(db, account_id, 0)[1])
    rebuilding.unlearn(db, account_id, batches.MOST_TURNS, batches.MOST_CHARS)


def _check_target(settings: Settings, file: Path) -> None:
    if settings.whilom_data_dir.resolve() in file.resolve().parents:
        raise InputError("A backup in WHILOM_DATA_DIR would keep what is erased there. Name a file elsewhere.")
    if not (settings.whilom_database_url or (settings.whilom_data_dir / "journal.db").exists()):
        raise SetupError(f"There is no journal in {settings.whilom_data_dir} to back up. Check WHILOM_DATA_DIR.")
    if file.exists() and file.stat().st_size and not copies.is_backup(file):
        raise InputError(f"{file} exists and is no earlier backup, so it was not replaced. Name another file.")
