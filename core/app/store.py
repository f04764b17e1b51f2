"""Open the journal and the graph database, and build the eraser that keeps the two in step."""

import asyncio
import importlib
from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

from core.config.settings import Settings
from core.llm.embedding import Embedder, choose_embedder, open_embedder
from core.llm.reranker import choose_reranker
from core.memory.erasure import Eraser
from core.memory.recall import Recall
from core.memory.scrubber import Purge
from core.memory.service import MemoryService
from core.ops import data_folder
from core.storage.graph import availability, embedded
from core.storage.journal import Journal

if TYPE_CHECKING:
    from core.storage.graph.sync import GraphBackend, GraphSync


@dataclass(frozen=True)
class Store:
    """The journal and recall, which work without a chat model or a graph database."""

    settings: Settings
    journal: Journal
    embedder: Embedder | None
    recall: Recall

    def memory(self, eraser: Eraser) -> MemoryService:
        return MemoryService(self.journal, self.recall, eraser, self.settings)

    def eraser(self, purge: Purge | None = None) -> Eraser:
        return Eraser(self.journal, purge, self.embedder, strict=self.settings.whilom_erasure == "strict")

    def graph_sync(self, database: "GraphBackend") -> "GraphSync":
        from core.storage.graph.sync import GraphSync

        return GraphSync(database, self.journal, self.embedder)


@asynccontextmanager
async def open_store(settings: Settings) -> AsyncIterator[Store]:
    embedder, reranker = choose_embedder(settings), choose_reranker(settings)
    data_folder.restrict_permissions(settings.whilom_data_dir)
    async with Journal.open(settings.whilom_data_dir, settings.database_url) as journal:
        recall = Recall(journal, embedder, reranker, lambda name: open_embedder(name, settings))
        yield Store(settings, journal, embedder, recall)


@asynccontextmanager
async def open_graph(settings: Settings) -> AsyncIterator["GraphBackend | None"]:
    """Connect to the graph database. If there is none, yield None without importing Graphiti."""
    if availability.unavailable_reason(settings):
        yield None
        return
    # The import takes a second or more, and a running bot must go on answering meanwhile.
    await asyncio.to_thread(importlib.import_module, "core.storage.graph.store")
    from core.storage.graph.store import open_database

    async with open_database(settings) as database:
        yield database


@asynccontextmanager
async def open_graph_for_recall(store: Store) -> AsyncIterator["GraphBackend | None"]:
    """Connect to the graph database, if there is one, and let recall search it meanwhile."""
    async with open_graph(store.settings) as database:
        if database is None:
            yield None
            return
        from core.storage.graph.search import GraphSearch

        with store.recall.graph.connected(GraphSearch(database)):
            yield database


def build_eraser(store: Store, database: "GraphBackend | None") -> Eraser:
    """Without an open `database`, the eraser looks for one whenever it has something to remove from the graph."""
    sync = store.graph_sync(database) if database else None

    async def purge(account_ids: Collection[int]) -> None:
        await asyncio.to_thread(embedded.delete_unused_embedded_data, store.settings)
        if sync:
            await sync.purge(account_ids)
            return
        # The embedded database may have been installed, and written to by any process, since this one started.
        async with open_graph(store.settings) as installed:
            if installed:
                await store.graph_sync(installed).purge(account_ids)

    return store.eraser(purge)
