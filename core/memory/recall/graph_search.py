"""Ask the graph database for the facts one step beyond those that ranking has reached, within a deadline."""

import asyncio
import logging
from collections.abc import Awaitable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, cast

import numpy as np

from core.domain.errors import Outage, describe
from core.domain.records import AccountRow, Fact
from core.memory.recall.index import Scores
from core.memory.recall.scores import spread_to_facts
from core.memory.recall.view import AudienceView

if TYPE_CHECKING:
    from core.storage.graph.search import GraphSearch

log = logging.getLogger(__name__)

DEADLINE_MILLISECONDS = 250
MAX_FACTS = 48
"""The entities that a search starts from have at most this many visible facts between them."""
MAX_DEGREE = 24
"""An entity with more facts than this is a hub, and is not followed."""
_ABANDON_SECONDS = 30


class GraphCandidates:
    """Proposes facts while a graph database is connected and answers in time, and otherwise none."""

    deadline_seconds = DEADLINE_MILLISECONDS / 1000

    def __init__(self) -> None:
        self._graph: GraphSearch | None = None
        self._overdue: set[asyncio.Task[set[str]]] = set()

    @contextmanager
    def connected(self, graph: "GraphSearch") -> Iterator[None]:
        self._graph = graph
        try:
            yield
        finally:
            self._graph = None
            for search in self._overdue:
                search.cancel()

    async def propose(self, view: AudienceView, owners: Sequence[AccountRow], entity_scores: Scores) -> Scores:
        """Give the facts that the graph has around the best entities their scores, if the audience may hear them."""
        proposed = np.zeros(view.size, np.float32)
        # While one search is overdue, the database is not asked again, so that only one answer waits for it.
        if self._graph is None or self._overdue:
            return proposed
        entities, only, account_ids = _plan_search(view, entity_scores)
        if not entities:
            return proposed
        group_ids = [owner.group_id for owner in owners if owner.id in account_ids]
        search = asyncio.create_task(_unless_failing(self._graph.facts_around(group_ids, entities, only)))
        try:
            await asyncio.wait([search], timeout=self.deadline_seconds)
        finally:
            if not search.done():
                self._overdue.add(search)
                search.add_done_callback(self._overdue.discard)
        if search.done():
            positions = view.index.fact_positions
            proposed[[positions[uuid] for uuid in search.result() if uuid in positions]] = 1
        return proposed * spread_to_facts(view, entity_scores)


def _plan_search(view: AudienceView, entity_scores: Scores) -> tuple[list[str], list[str] | None, set[int]]:
    """Return the UUIDs of the entities to search from, those of the facts to look for, and their accounts' ids.

    The facts are None if the audience may hear them all.
    Filtering in the database keeps the other facts from using up the time before the deadline.
    """
    # Each fact's subject and then its object, so that an index into this array also identifies a fact.
    endpoints = view.entities.T.ravel()
    reached = np.flatnonzero((entity_scores[endpoints] > 0) & (view.degree[endpoints] <= MAX_DEGREE))
    # Ties go to the entity that a visible fact names first, since the entities' own numbers depend on all facts.
    _, first_mentions = np.unique(endpoints[reached], return_index=True)
    reached = np.sort(reached[first_mentions])
    reached = reached[np.argsort(-entity_scores[endpoints[reached]], kind="stable")]
    reached = reached[np.cumsum(view.degree[endpoints[reached]]) <= MAX_FACTS]
    facts = [_fact_at(view, position) for position in view.facts[reached // 2]]
    entities = [fact.object if slot % 2 else fact.subject for fact, slot in zip(facts, reached, strict=True)]
    account_ids = {view.index.message(fact.message_id).account_id for fact in facts}
    if len(view.facts) == len(view.index.facts) and view.index.readable is None:
        return entities, None, account_ids
    visible = view.facts[np.isin(view.entities, endpoints[reached]).any(axis=0)]
    return entities, [_fact_at(view, position).uuid for position in visible], account_ids


def _fact_at(view: AudienceView, position: int) -> Fact:
    return cast(Fact, view.index.entries[position])


async def _unless_failing(search: Awaitable[set[str]]) -> set[str]:
    try:
        async with asyncio.timeout(_ABANDON_SECONDS):
            return await search
    except (Outage, TimeoutError):
        log.debug("The graph database is unavailable, so recall used the journal alone.")
    except Exception as error:
        log.warning("The graph could not be searched, so recall used the journal alone. %s", describe(error))
    return set()
