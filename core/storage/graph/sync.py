"""Keep each account's graph in sync with the journal. This needs no chat model."""

from collections.abc import AsyncIterator, Collection
from contextlib import AbstractContextManager, asynccontextmanager, suppress
from dataclasses import replace
from typing import Protocol

from graphiti_core.driver.driver import GraphDriver

from core.domain.accounts import USER_LABEL
from core.domain.errors import Outage
from core.domain.records import user_entity
from core.llm.embedding import Embedder
from core.storage.graph import projection
from core.storage.graph.clients import GraphEmbedder, TrigramEmbedder
from core.storage.journal import Db, Journal, accounts, facts, removals, vectors


class GraphBackend(Protocol):
    """What Whilom needs of a graph database. Each account's graph is a Graphiti group."""

    def driver(self, group_id: str) -> GraphDriver: ...

    async def drop(self, group_id: str) -> None:
        """Delete the group's graph entirely."""

    async def reset(self, group_id: str) -> None:
        """Replace the group's graph with an empty one that is ready for writes."""

    async def compact(self) -> None:
        """Remove deleted text from the database's files, if Whilom manages them."""

    def translate_outages(self) -> AbstractContextManager[None]:
        """Return a context that raises `Outage` for the errors that mean that the database is unavailable."""


class GraphSync:
    def __init__(self, database: GraphBackend, journal: Journal, embedder: Embedder | None) -> None:
        self._database = database
        self._journal = journal
        self._preferred = embedder
        self._embedder: Embedder | None = None

    async def sync_account(
        self, account_id: int, advance: projection.ProgressStepCallback = lambda count: None
    ) -> None:
        """Bring the account's graph up to date with the journal, rebuilding it if necessary."""
        embedder = await self._choose_embedder()
        async with self._locked(account_id):
            await self._sync(account_id, embedder, advance, may_rebuild=True)

    async def purge(self, account_ids: Collection[int]) -> None:
        """Remove erased data from the accounts' graphs.

        A graph that cannot be pruned is dropped, and is rebuilt when it is next needed.
        """
        for account_id in account_ids:
            async with self._locked(account_id):
                is_pruned = False
                with suppress(Outage):
                    embedder = await self._choose_embedder()
                    is_pruned = await self._sync(account_id, embedder, lambda count: None, may_rebuild=False)
                if not is_pruned:
                    await self._database.drop((await self._journal.read(accounts.get, account_id)).group_id)
        with self._database.translate_outages():
            await self._database.compact()

    @asynccontextmanager
    async def _locked(self, account_id: int) -> AsyncIterator[None]:
        # Without the lock, data that was read before an erasure could be written to the graph after it.
        async with self._journal.lock(f"graph {account_id}"):
            with self._database.translate_outages():
                yield

    async def _choose_embedder(self) -> Embedder:
        """Return the graph's embedder. The choice is made once a process, because a change rebuilds every graph."""
        if self._embedder is None:
            embedder = self._preferred or TrigramEmbedder()
            try:
                await embedder.embed([USER_LABEL])
            except Outage:
                if not embedder.is_local:
                    raise
                embedder = TrigramEmbedder()
            self._embedder = self._embedder or embedder  # Another task may have chosen meanwhile.
        return self._embedder

    async def _sync(
        self, account_id: int, embedder: Embedder, advance: projection.ProgressStepCallback, *, may_rebuild: bool
    ) -> bool:
        """Write the journal's changes to the graph, and return whether it is now up to date.

        Without `may_rebuild`, a graph that has no valid marker or nothing left to keep is not touched.
        """
        account = await self._journal.read(accounts.get, account_id)
        origin = f"{account.origin} {embedder.name}"  # The journal and the model that the graph is built from.
        driver = self._database.driver(account.group_id)
        marker = await projection.read_sync_marker(driver, account.group_id, origin)
        changes, fact_vectors, erased, kept = await self._journal.read(_read_changes, account_id, marker, embedder.name)
        if not may_rebuild and (marker is None or kept == (set(), set())):
            return False
        if marker is None:
            await self._database.reset(account.group_id)
            await projection.create_sync_marker(driver, account.group_id)
            changes = replace(changes, entities=[user_entity(account.group_id), *changes.entities])
        elif kept is not None:
            await projection.prune_graph(driver, account.group_id, *kept)
        elif erased:
            await projection.apply_removals(driver, account.group_id, erased)
        elif not (changes.episodes or changes.facts or changes.entities):
            return True
        await projection.write_changes(driver, GraphEmbedder(embedder), changes, fact_vectors, advance)
        await projection.update_sync_marker(driver, changes.account, origin, marker.revision if marker else 0)
        return True


def _read_changes(
    db: Db, account_id: int, marker: projection.SyncMarker | None, model: str
) -> tuple[facts.GraphChanges, dict[int, bytes], list[removals.Removal], tuple[set[int], set[str]] | None]:
    """Return the changes to write, their facts' stored vectors, and what was erased.

    The last value is everything to keep, if the journal cannot tell what was erased or has nothing left.
    """
    changes = facts.changes_after(db, account_id, marker.revision if marker else 0)
    fact_vectors = vectors.load(db, "fact", model, [fact.id for fact in changes.facts])
    erased = removals.since(db, changes.account, marker.generation) if marker else []
    if erased is None or (erased and not facts.has_learned(db, account_id)):
        return changes, fact_vectors, [], facts.graph_contents(db, account_id)
    return changes, fact_vectors, erased, None
