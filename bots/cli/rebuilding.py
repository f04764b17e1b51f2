"""`whilom rebuild`."""

from bots.cli.progress import progress
from core.graph.mirror import Mirror
from core.graph.store import open_database
from core.installation import eraser_of, open_store
from core.journal import accounts
from core.memory.embedding_backlog import EmbeddingBacklog
from core.settings import Settings


async def rebuild(settings: Settings) -> None:
    async with open_store(settings) as store, open_database(settings) as database:
        async with eraser_of(store, database).working():
            pass  # What a crash left half erased goes first.
        everyone = await store.journal.read(accounts.everyone)
        mirror = database and Mirror(database, store.journal, store.embedder)
        with progress("Rebuilding") as report:
            for done, account in enumerate(everyone, 1):
                await store.journal.write(accounts.start_over, account.id)
                if mirror:
                    await mirror.catch_up(account.id)
                report(done, len(everyone))
        if store.embedder:
            await EmbeddingBacklog(store.journal, store.embedder).work_off()
    print(f"Rebuilt the {'graphs and ' if mirror else ''}indexes of {len(everyone)} accounts.")
