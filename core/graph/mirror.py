"""Keeping each graph in step with the journal, which needs no chat model."""

from collections.abc import AsyncIterator, Collection
from contextlib import AbstractContextManager, asynccontextmanager
from dataclasses import replace
from typing import Protocol

from graphiti_core.driver.driver import GraphDriver

from core.errors import Outage, SourcesChanged
from core.graph import projection
from core.graph.clients import GraphEmbedder, SpellingEmbedder
from core.identity import USER_LABEL, user_node
from core.journal import Db, Journal, accounts, facts, vectors
from core.journal.records import AccountRow, Entity
from core.models.embedding import Embedder


class Database(Protocol):
    def driver(self, group_id: str) -> GraphDriver: ...

    async def drop(self, group_id: str) -> None:
        """Leave nothing of the group's graph."""

    async def reset(self, group_id: str) -> None:
        """Leave the group's graph empty and ready."""

    async def compact(self) -> None:
        """Clear deleted text out of the files, where they are Whilom's own."""

    def reporting_outages(self) -> AbstractContextManager[None]:
        """Turns the errors that mean the database is away into `Outage`."""


class Mirror:
    def __init__(self, database: Database, journal: Journal, embedder: Embedder | None) -> None:
        self._database = database
        self._journal = journal
        self._preferred = embedder
        self._embedder: Embedder | None = None

    async def catch_up(self, account_id: int, advance: projection.Advance = lambda count: None) -> None:
        """Make the account's graph hold what the journal does."""
        embedder = await self.embedder()
        # Without the lock, what was read here before an erasure could be written after it.
        async with self._journal.lock(f"graph {account_id}"):
            with self._database.reporting_outages():
                await self._follow(account_id, embedder, advance, remake=True)

    @asynccontextmanager
    async def reading(self, account: AccountRow) -> AsyncIterator[None]:
        """Raises `SourcesChanged` if the graph fell back meanwhile: a server can restart with less, unnoticed."""
        driver, origin = self._database.driver(account.group_id), _origin(account, await self.embedder())
        with self._database.reporting_outages():
            if (before := await projection.read_marker(driver, account.group_id, origin)) is None:
                raise SourcesChanged
            yield
            after = await projection.read_marker(driver, account.group_id, origin)
        if after is None or after.revision < before.revision:
            raise SourcesChanged

    async def purge(self, account_ids: Collection[int]) -> None:
        """After an erasure. A graph that cannot be mended is dropped, and remade when it is next needed."""
        for account_id in account_ids:
            async with self._journal.lock(f"graph {account_id}"):
                with self._database.reporting_outages():
                    try:
                        mended = await self._follow(account_id, await self.embedder(), lambda count: None, remake=False)
                    except Outage:
                        mended = False
                    if not mended:
                        await self._database.drop((await self._journal.read(accounts.get, account_id)).group_id)
        with self._database.reporting_outages():
            await self._database.compact()

    async def embedder(self) -> Embedder:
        """Chosen once for the process, since a change of embedder has each graph remade."""
        if self._embedder is None:
            try:
                if self._preferred:
                    await self._preferred.embed([USER_LABEL])
                self._embedder = self._embedder or self._preferred or SpellingEmbedder()
            except Outage:
                if self._preferred and not self._preferred.is_local:
                    raise
                self._embedder = self._embedder or SpellingEmbedder()
        return self._embedder

    async def _follow(self, account_id: int, embedder: Embedder, advance: projection.Advance, *, remake: bool) -> bool:
        account = await self._journal.read(accounts.get, account_id)
        origin = _origin(account, embedder)
        driver = self._database.driver(account.group_id)
        marker = await projection.read_marker(driver, account.group_id, origin)
        changes, stored, kept = await self._journal.read(_since, account_id, marker, embedder.name)
        if not remake and (marker is None or kept == (set(), set())):
            return False
        if marker is None:
            await self._database.reset(account.group_id)
            await projection.start(driver, account.group_id)
            changes = replace(changes, entities=[user_entity(account), *changes.entities])
        elif kept is not None:
            await projection.prune(driver, account.group_id, *kept)
        elif not changes.episodes and not changes.facts:
            return True
        await projection.write(driver, GraphEmbedder(embedder), changes, stored, advance)
        await projection.move_marker(driver, changes.account, origin, marker.revision if marker else 0)
        return True


def user_entity(account: AccountRow) -> Entity:
    return Entity(user_node(account.group_id), USER_LABEL, ["Entity", "Person"], {})


def _origin(account: AccountRow, embedder: Embedder) -> str:
    return f"{account.origin} {embedder.name}"


def _since(
    db: Db, account_id: int, marker: projection.Marker | None, model: str
) -> tuple[facts.Changes, dict[int, bytes], tuple[set[int], set[str]] | None]:
    """What to write, the vectors that its facts have already, and after an erasure all that is to stay."""
    changes = facts.changes_after(db, account_id, marker.revision if marker else 0)
    erased = marker is not None and marker.generation != changes.account.generation
    stored = vectors.load(db, "fact", model, [fact.id for fact in changes.facts])
    return changes, stored, facts.uuids_of(db, account_id) if erased else None
