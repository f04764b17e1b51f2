"""Keeping each graph in step with the journal, which needs no chat model."""

from collections.abc import AsyncIterator, Collection
from contextlib import AbstractContextManager, asynccontextmanager
from dataclasses import replace
from typing import Protocol

from graphiti_core.driver.driver import GraphDriver

from core.domain.accounts import USER_LABEL, user_node_uuid
from core.domain.errors import Outage, SourcesChanged
from core.domain.records import AccountRow, Entity
from core.llm.embedding import Embedder
from core.storage.graph import projection
from core.storage.graph.clients import GraphEmbedder, TrigramEmbedder
from core.storage.journal import Db, Journal, accounts, facts, vectors


class GraphBackend(Protocol):
    def driver(self, group_id: str) -> GraphDriver: ...

    async def drop(self, group_id: str) -> None:
        """Leave nothing of the group's graph."""

    async def reset(self, group_id: str) -> None:
        """Leave the group's graph empty and ready."""

    async def compact(self) -> None:
        """Clear deleted text out of the files, where they are Whilom's own."""

    def translate_outages(self) -> AbstractContextManager[None]:
        """Turns the errors that mean the database is away into `Outage`."""


class GraphSync:
    def __init__(self, database: GraphBackend, journal: Journal, embedder: Embedder | None) -> None:
        self._database = database
        self._journal = journal
        self._preferred = embedder
        self._embedder: Embedder | None = None

    async def sync_account(
        self, account_id: int, advance: projection.ProgressStepCallback = lambda count: None
    ) -> None:
        """Make the account's graph hold what the journal does."""
        embedder = await self.embedder()
        # Without the lock, what was read here before an erasure could be written after it.
        async with self._journal.lock(f"graph {account_id}"):
            with self._database.translate_outages():
                await self._follow(account_id, embedder, advance, remake=True)

    @asynccontextmanager
    async def reading(self, account: AccountRow) -> AsyncIterator[None]:
        """Raises `SourcesChanged` if the graph fell back meanwhile: a server can restart with less, unnoticed."""
        driver, origin = self._database.driver(account.group_id), _origin(account, await self.embedder())
        with self._database.translate_outages():
            if (before := await projection.read_sync_marker(driver, account.group_id, origin)) is None:
                raise SourcesChanged
            yield
            after = await projection.read_sync_marker(driver, account.group_id, origin)
        if after is None or after.revision < before.revision:
            raise SourcesChanged

    async def purge(self, account_ids: Collection[int]) -> None:
        """After an erasure. A graph that cannot be mended is dropped, and remade when it is next needed."""
        for account_id in account_ids:
            async with self._journal.lock(f"graph {account_id}"):
                with self._database.translate_outages():
                    try:
                        mended = await self._follow(account_id, await self.embedder(), lambda count: None, remake=False)
                    except Outage:
                        mended = False
                    if not mended:
                        await self._database.drop((await self._journal.read(accounts.get, account_id)).group_id)
        with self._database.translate_outages():
            await self._database.compact()

    async def embedder(self) -> Embedder:
        """Chosen once for the process, since a change of embedder has each graph remade."""
        if self._embedder is None:
            try:
                if self._preferred:
                    await self._preferred.embed([USER_LABEL])
                self._embedder = self._embedder or self._preferred or TrigramEmbedder()
            except Outage:
                if self._preferred and not self._preferred.is_local:
                    raise
                self._embedder = self._embedder or TrigramEmbedder()
        return self._embedder

    async def _follow(
        self, account_id: int, embedder: Embedder, advance: projection.ProgressStepCallback, *, remake: bool
    ) -> bool:
        account = await self._journal.read(accounts.get, account_id)
        origin = _origin(account, embedder)
        driver = self._database.driver(account.group_id)
        marker = await projection.read_sync_marker(driver, account.group_id, origin)
        changes, stored, kept = await self._journal.read(_since, account_id, marker, embedder.name)
        if not remake and (marker is None or kept == (set(), set())):
            return False
        if marker is None:
            await self._database.reset(account.group_id)
            await projection.create_sync_marker(driver, account.group_id)
            changes = replace(changes, entities=[user_entity(account), *changes.entities])
        elif kept is not None:
            await projection.prune_graph(driver, account.group_id, *kept)
        elif not changes.episodes and not changes.facts:
            return True
        await projection.write_changes(driver, GraphEmbedder(embedder), changes, stored, advance)
        await projection.update_sync_marker(driver, changes.account, origin, marker.revision if marker else 0)
        return True


def user_entity(account: AccountRow) -> Entity:
    return Entity(user_node_uuid(account.group_id), USER_LABEL, ["Entity", "Person"], {})


def _origin(account: AccountRow, embedder: Embedder) -> str:
    return f"{account.origin} {embedder.name}"


def _since(
    db: Db, account_id: int, marker: projection.SyncMarker | None, model: str
) -> tuple[facts.GraphChanges, dict[int, bytes], tuple[set[int], set[str]] | None]:
    """What to write, the vectors that its facts have already, and after an erasure all that is to stay."""
    changes = facts.changes_after(db, account_id, marker.revision if marker else 0)
    erased = marker is not None and marker.generation != changes.account.generation
    stored = vectors.load(db, "fact", model, [fact.id for fact in changes.facts])
    return changes, stored, facts.graph_contents(db, account_id) if erased else None
