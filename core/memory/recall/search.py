"""The steps of a search: sync the index, parse the query, search the graph, score, rerank, and fill the budget."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice, zip_longest

import numpy as np

from core.domain.accounts import user_node_uuid
from core.domain.audience import PRIVATE_AUDIENCE
from core.domain.errors import Outage
from core.domain.memories import Memory
from core.domain.records import AccountRow, Entity, Fact, Message
from core.domain.visible import without_hidden_links
from core.llm.embedding import Embedder
from core.llm.reranker import Reranker
from core.memory.recall import index_sync
from core.memory.recall.graph_search import GraphCandidates
from core.memory.recall.index import Mask, RecallIndex, Scores
from core.memory.recall.index_sync import CacheKey, CacheSlot, IndexCache, Indexes, IndexSync
from core.memory.recall.parsed_query import ParsedQuery, parse_query
from core.memory.recall.profile import instruction_sources
from core.memory.recall.query import Query
from core.memory.recall.ranking import Evidence, add_proposals, collect_evidence, rank, score_next_entities
from core.memory.recall.selection import MemorySelector, apply_intent, iter_best_first
from core.memory.recall.semantic import SemanticSearch
from core.memory.recall.view import AudienceView
from core.memory.recall.weights import Weights
from core.storage.journal import Db, Journal, facts, messages, rooms

_MAX_CACHED_VIEWS = 3
_NOTES_BUDGET_DIVISOR = 3
"""A room's notes get at most a third of the budget."""


@dataclass(frozen=True)
class Ranking:
    """The scores of all entries for one query, and what they were computed from."""

    view: AudienceView
    parsed_query: ParsedQuery
    user_name: str
    evidence: Evidence
    scores: Scores
    candidates: Mask
    """The entries that the search may return."""


class Recall:
    """Searches the journal's messages and facts through a cache of in-memory indexes, helped by the graph."""

    def __init__(
        self,
        journal: Journal,
        embedder: Embedder | None,
        reranker: Reranker | None = None,
        earlier_embedder: Callable[[str], Embedder | None] = lambda name: None,
    ) -> None:
        """`earlier_embedder` opens a previous model by name, whose vectors are used until new ones replace them."""
        self._journal = journal
        self._semantic = SemanticSearch(journal, embedder, earlier_embedder)
        self.embedder = embedder
        self._reranker = reranker
        self._cache = IndexCache()
        self.graph = GraphCandidates()
        self.weights = Weights()

    async def search(self, query: Query) -> list[Memory]:
        """Return the best memories first, up to the budget. Matching room notes get a share of the budget."""
        notes = await self._journal.read(rooms.visible_room_notes, query.room) if query.room else []
        if not (notes and query.room):
            return await self._search_own(query)
        notes_query = replace(query, here=query.room, budget=query.budget // _NOTES_BUDGET_DIVISOR, matches_only=True)
        matching_notes = await self._search(query.room, notes_query, partial(index_sync.sync_room_notes_index, notes))
        own_query = replace(query, budget=query.budget - sum(len(note.text) for note in matching_notes))
        own = await self._search_own(own_query)
        return [memory for pair in zip_longest(matching_notes, own) for memory in pair if memory]

    async def search_rooms(self, query: Query, rooms: Mapping[int, frozenset[int]]) -> list[Memory]:
        """Search channel memory. `rooms` has the audiences that may be read, by each room's account id."""
        posts, learned = await self._journal.read(_load_rooms, rooms)

        def sync(db: Db, indexes: Indexes, query: Query) -> tuple[RecallIndex, Sequence[AccountRow]]:
            indexes["own"] = RecallIndex("")
            indexes["own"].extend(posts, *learned)
            return indexes["own"], []

        found = await self._search(PRIVATE_AUDIENCE, replace(query, here=PRIVATE_AUDIENCE), sync)
        return [replace(memory, profile=None) for memory in found]

    async def explain(self, query: Query) -> Ranking | None:
        """Return the scores and evidence behind a search, before reranking, or None if no entry is eligible."""
        if query.account_id is None:
            return None
        async with self._cache.acquire(query.account_id) as slot:
            return await self._rank(slot, query, index_sync.sync_person_index)

    async def _search_own(self, query: Query) -> list[Memory]:
        if query.account_id is None:
            return []
        return await self._search(query.account_id, query, index_sync.sync_person_index)

    async def _search(self, key: CacheKey, query: Query, sync: IndexSync) -> list[Memory]:
        async with self._cache.acquire(key) as slot:
            ranking = await self._rank(slot, query, sync)
            if ranking is None:
                return []
            selector = MemorySelector(ranking.view, query, ranking.parsed_query, ranking.user_name, self.weights)
            return await asyncio.to_thread(selector.select, await self._rerank(ranking, query), ranking.candidates)

    async def _rank(self, slot: CacheSlot, query: Query, sync: IndexSync) -> Ranking | None:
        view, parsed, owners = await self._journal.read(self._prepare, slot.indexes, slot.views, query, sync)
        if not parsed.eligible.any():
            return None
        embeddings = await self._semantic.embed_query(view.index, parsed.topic)
        evidence = await asyncio.to_thread(collect_evidence, view, parsed, embeddings, query.zone, self.weights)
        if evidence.entities.any():
            entities = score_next_entities(view, evidence, query.moment, self.weights)
            proposed = await self.graph.propose(view, [owner.group_id for owner in owners], entities)
            evidence = add_proposals(view, parsed, evidence, proposed, self.weights)
        return await asyncio.to_thread(self._score, view, parsed, owners[0].name if owners else "", evidence, query)

    def _prepare(
        self, db: Db, indexes: Indexes, views: dict[int, AudienceView], query: Query, sync: IndexSync
    ) -> tuple[AudienceView, ParsedQuery, Sequence[AccountRow]]:
        """Sync the index, and return the audience's view of it, the parsed query and the accounts that it holds."""
        index, owners = sync(db, indexes, query)
        for number in [number for number, old in views.items() if old.index not in indexes.values()]:
            del views[number]
        view = views.pop(query.here.number, None)
        if view is None or not view.is_valid_for(index, query.here, query.as_of):
            view = AudienceView(
                index, query.here, [user_node_uuid(owner.group_id) for owner in owners], query.as_of, previous_view=view
            )
        views[query.here.number] = view
        if len(views) > _MAX_CACHED_VIEWS:
            del views[next(iter(views))]
        return view, parse_query(query, view, self.weights), owners

    def _score(
        self, view: AudienceView, parsed: ParsedQuery, user_name: str, evidence: Evidence, query: Query
    ) -> Ranking:
        scores = rank(view, parsed, evidence, query.moment, self.weights)
        outdated = view.outdated_mask(query.moment)
        candidates = evidence.is_match if query.matches_only else parsed.eligible
        if query.matches_only:
            # Order numbers and rare names all have similar embeddings, so others would crowd out the exact one.
            scores += scores.max() * (evidence.exact & ~outdated)
        else:
            # Beside the profile, an instruction would be shown again as data, and a model might follow an ended one.
            candidates = candidates & (evidence.is_match | ~instruction_sources(view))
        if not query.include_ended:
            candidates = candidates & ~(outdated & view.is_fact)
        if query.facts_only:
            candidates = candidates & view.is_fact
        scores, candidates = apply_intent(view, parsed, query, scores, candidates)
        return Ranking(view, parsed, user_name, evidence, scores, candidates)

    async def _rerank(self, ranking: Ranking, query: Query) -> Scores:
        """Let the reranker reorder the best entries. Outdated entries and pure questions keep their places."""
        view, scores = ranking.view, ranking.scores.copy()
        if self._reranker is None or not self._reranker.reads(query.text):
            return scores
        movable = ranking.candidates & ~view.outdated_mask(query.moment) & ~view.is_own_question
        best = list(islice(iter_best_first(scores, movable), self.weights.rerank_count))
        texts = [_with_speaker(view, position) for position in best]
        with suppress(Outage):
            if len(best) > 1:
                reranker_scores = await self._reranker.score(ranking.parsed_query.question, texts)
                share = self.weights.reranker
                blend = share * _standardize(reranker_scores) + (1 - share) * _standardize(scores[best])
                scores[np.array(best)[np.argsort(-blend, kind="stable")]] = ranking.scores[best]
        return scores


def _load_rooms(db: Db, rooms: Mapping[int, frozenset[int]]) -> tuple[list[Message], tuple[list[Entity], list[Fact]]]:
    posts = [m for room in rooms for m in messages.indexed_after(db, room, 0) if m.audience.number in rooms[room]]
    ids, learned = {post.id for post in posts}, [facts.revised_after(db, room, -1) for room in rooms]
    return sorted(posts, key=lambda post: post.said_at), (
        [entity for entities, _ in learned for entity in entities],
        [without_hidden_links(fact, ids) for _, stated in learned for fact in stated if fact.message_id in ids],
    )


def _with_speaker(view: AudienceView, position: int) -> str:
    speaker = getattr(view.index.entries[position], "speaker", "")
    return f"{speaker}: {view.index.passage(position)}" if speaker else view.index.passage(position)


def _standardize(values: Scores) -> Scores:
    return (values - values.mean()) / max(float(values.std()), 1e-9)
