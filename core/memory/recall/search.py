"""The steps of a search: sync the index, parse the query, search the graph, score, rerank, and fill the budget."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice

import numpy as np
from more_itertools import interleave_longest

from core.domain.audience import Audience, RoomKind
from core.domain.errors import Outage
from core.domain.memories import Memory
from core.domain.records import Message
from core.llm.embedding import Embedder, LocalEmbedder
from core.llm.reranker import Reranker
from core.memory.recall import index_sync, listing
from core.memory.recall.candidates import load_candidates
from core.memory.recall.graph_search import GraphCandidates
from core.memory.recall.history import with_history
from core.memory.recall.index import Mask, RecallIndex, Scores
from core.memory.recall.index_cache import CacheSlot, IndexCache
from core.memory.recall.index_sync import Synced
from core.memory.recall.parsed_query import ParsedQuery, parse_query
from core.memory.recall.profile import instruction_sources
from core.memory.recall.query import Query
from core.memory.recall.ranking import Evidence, add_proposals, collect_evidence, rank, score_next_entities
from core.memory.recall.selection import MemorySelector, apply_intent, has_match, iter_best_first
from core.memory.recall.semantic import SemanticSearch
from core.memory.recall.spelling import Speller
from core.memory.recall.stored_index import StoredIndex
from core.memory.recall.stored_search import StoredSearch
from core.memory.recall.view import AudienceView
from core.memory.recall.weights import Weights
from core.storage.journal import Journal, rooms
from core.storage.journal.segments import Readable

type _Ranker = Callable[[Query], AbstractAsyncContextManager[Ranking | None]]

_MAX_INLINE_QUERY_CHARS = 500
_NOTES_BUDGET_DIVISOR = 3
"""A room's notes get at most a third of the budget."""
_READER_OF_ROOMS = Audience(0, "", RoomKind.UNKNOWN)
"""Stands for whoever searches rooms, so that people who may read the same audiences share a view."""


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
    is_approximate: bool = False
    """Whether nothing matches the query as it was typed, so that the candidates only come close."""

    @property
    def strength(self) -> tuple[bool, float, bool]:
        """How well the best candidates fit, for comparing two spellings of a query."""
        relatedness = np.nan_to_num(self.evidence.relatedness[self.candidates]).max(initial=0)
        return bool(self.evidence.exact[self.candidates].any()), float(relatedness), bool(self.candidates.any())

    @property
    def is_literal(self) -> bool:
        """Whether a candidate has all the key terms of the query."""
        return bool(listing.with_all(self.view, self.parsed_query, self.parsed_query.keys)[self.candidates].any())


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
        self.stored = StoredIndex(journal, embedder.name if embedder else "")
        self.graph = GraphCandidates()
        self.weights = Weights()

    async def search(self, query: Query) -> list[Memory]:
        """Return the best memories first, up to the budget. Matching room notes get a share of the budget."""
        notes = await self._journal.read(rooms.visible_room_notes, query.room) if query.room else []
        if not (notes and query.room):
            return await self._find(self._rank_own, query)
        notes_query = replace(query, here=query.room, budget=query.budget // _NOTES_BUDGET_DIVISOR, matches_only=True)
        matching_notes = await self._find(partial(self._rank_notes, notes), notes_query)
        own_query = replace(query, budget=query.budget - sum(len(note.text) for note in matching_notes))
        own = await self._find(self._rank_own, own_query)
        return list(interleave_longest(matching_notes, own))

    async def search_rooms(self, query: Query, rooms: Readable) -> list[Memory]:
        """Return the best memories of some rooms. A fact comes with those that it replaced or that replaced it."""
        rank_for = partial(self._rank_readable, rooms)
        return await self._find(rank_for, replace(query, account_id=None, here=_READER_OF_ROOMS))

    async def explain(self, query: Query) -> Ranking | None:
        """Return the scores and evidence behind a search, before reranking, or None if no entry is eligible."""
        async with self._rank_own(query) as ranking:
            return ranking

    async def _find(self, rank_for: _Ranker, query: Query) -> list[Memory]:
        """Rank and select. A typed query is ranked again with its typos corrected, and the better result counts."""
        async with rank_for(query) as ranking:
            if ranking is None:
                return []
            found = await self._select(ranking, query)
            if not query.typed:
                return found
            is_literal = ranking.is_literal
            dictionary = await self.embedder.dictionary() if isinstance(self.embedder, LocalEmbedder) else {}
            speller = Speller(ranking.view, dictionary, has_matches=not ranking.is_approximate)
            respelled = replace(query, text=await asyncio.to_thread(speller.respell, query.text))
        if respelled != query:
            async with rank_for(respelled) as second:
                if second and second.strength > ranking.strength:
                    found, is_literal = await self._select(second, respelled), second.is_literal
        found = listing.without_sources(found)
        return [replace(memory, is_approximate=ranking.is_approximate, is_literal=is_literal) for memory in found]

    @asynccontextmanager
    async def _rank_notes(self, notes: list[Message], query: Query) -> AsyncIterator[Ranking | None]:
        async with self._cache.acquire(query.here) as slot:
            yield await self._rank(slot, await index_sync.sync_room_notes_index(slot.indexes, notes), query)

    @asynccontextmanager
    async def _rank_own(self, query: Query) -> AsyncIterator[Ranking | None]:
        """Rank a person's memory, and keep its index from changing while the ranking is in use."""
        if query.account_id is None:
            yield None
            return
        async with self._cache.acquire(query.account_id) as slot:
            for sync in (index_sync.sync_small_person_index, index_sync.sync_person_index):
                if synced := await self._journal.read(sync, slot.indexes, query.account_id, query.here):
                    yield await self._rank(slot, synced, query)
                    return
        readable = await self._journal.read(index_sync.readable_by_person, query.account_id, query.here)
        async with self._rank_readable(readable, query) as ranking:
            yield ranking

    @asynccontextmanager
    async def _rank_readable(self, readable: Readable, query: Query) -> AsyncIterator[Ranking | None]:
        """Rank all that may be read if it is small enough to load, and otherwise candidates from the stored index."""
        async with self._cache.acquire(frozenset(readable.items())) as slot:
            if synced := await self._journal.read(index_sync.sync_readable_index, slot.indexes, readable, query):
                yield await self._rank(slot, synced, query)
                return
        await self.stored.prepare(list(readable))
        search = await self._journal.read(StoredSearch, readable, query, self.stored.model, self.weights)
        vector = await self._semantic.embed_topic(search.parsed.topic)
        yield await self._rank(CacheSlot(), await self._journal.read(load_candidates, search, vector), query)

    async def _select(self, ranking: Ranking, query: Query) -> list[Memory]:
        selector = MemorySelector(ranking.view, query, ranking.parsed_query, ranking.user_name, self.weights)
        scores = await self._rerank(ranking, query)
        found = await _compute(ranking.view.index, query, selector.select, scores, ranking.candidates)
        return with_history(ranking.view, query, found) if query.here is _READER_OF_ROOMS else found

    async def _rank(self, slot: CacheSlot, synced: Synced, query: Query) -> Ranking | None:
        """Score the entries that the query's audience may see, or return None if there are none."""
        index, owners = synced
        if not index.facts and all(number in query.skip for number in index.message_positions):
            return None
        view = await _compute(index, query, slot.view, index, owners, query)
        parsed = await _compute(index, query, parse_query, query, view, self.weights)
        if not parsed.eligible.any():
            return None
        embeddings = await self._semantic.embed_query(index, parsed.topic, sharpen=query.typed)
        evidence = await _compute(index, query, collect_evidence, view, parsed, embeddings, query.zone, self.weights)
        if evidence.entities.any():
            entities = score_next_entities(view, evidence, query.moment, self.weights)
            proposed = await self.graph.propose(view, owners, entities)
            evidence = add_proposals(view, parsed, evidence, proposed, self.weights)
        user_name = owners[0].name if owners and query.account_id else ""
        return await _compute(index, query, self._score, view, parsed, user_name, evidence, query)

    def _score(
        self, view: AudienceView, parsed: ParsedQuery, user_name: str, evidence: Evidence, query: Query
    ) -> Ranking | None:
        if query.needs_match and not has_match(view, parsed, query, evidence.is_match):
            return None
        scores = rank(view, parsed, evidence, query.moment, self.weights)
        outdated = view.outdated_mask(query.moment)
        candidates = evidence.is_match if query.matches_only else parsed.eligible
        if query.matches_only:
            # Order numbers and rare names all have similar embeddings, so others would crowd out the exact one.
            scores += scores.max() * (evidence.exact & ~outdated)
        else:
            # Beside the profile, an instruction would be shown again as data, and a model might follow an ended one.
            candidates = candidates & (evidence.is_match | ~instruction_sources(view))
        if parsed.asks_what_happened:
            scores += scores.max() * (evidence.is_match & ~view.is_own_question)
        if not query.include_ended:
            candidates = candidates & ~(outdated & view.is_fact)
        if query.facts_only:
            candidates = candidates & view.is_fact
        if query.typed:
            if not (query.text or query.as_of):
                scores = view.index.rows["time"].astype(np.float32)
            candidates = listing.find_matches(view, parsed, evidence, candidates)
            candidates = candidates | listing.add_synonyms(view, parsed, scores, ~(outdated & view.is_fact))
        scores, candidates = apply_intent(view, parsed, query, scores, candidates)
        ranking = Ranking(view, parsed, user_name, evidence, scores, candidates)
        return self._add_closest(ranking, ~(outdated & view.is_fact)) if query.typed else ranking

    def _add_closest(self, ranking: Ranking, allowed: Mask) -> Ranking:
        """Fill a short list of matches with the closest other entries, which rank below every match."""
        view, parsed, matches = ranking.view, ranking.parsed_query, ranking.candidates
        closeness = listing.find_closest(view, parsed, ranking.evidence, matches, allowed, self.embedder)
        scores = np.where(matches, ranking.scores + closeness.max(), closeness)
        return replace(ranking, scores=scores, candidates=matches | (closeness > 0), is_approximate=not matches.any())

    async def _rerank(self, ranking: Ranking, query: Query) -> Scores:
        """Let the reranker reorder the best entries. Outdated entries and pure questions keep their places."""
        if self._reranker is None or not self._reranker.reads(query.text):
            return ranking.scores
        view, scores = ranking.view, ranking.scores.copy()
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


async def _compute[**P, T](
    index: RecallIndex, query: Query, step: Callable[P, T], *args: P.args, **kwargs: P.kwargs
) -> T:
    """Run a step of a search in a thread, unless the search is so small that changing threads would cost more."""
    if len(index.entries) <= index_sync.MAX_INLINE_PASSAGES and len(query.text) <= _MAX_INLINE_QUERY_CHARS:
        return step(*args, **kwargs)
    return await asyncio.to_thread(step, *args, **kwargs)


def _with_speaker(view: AudienceView, position: int) -> str:
    speaker = getattr(view.index.entries[position], "speaker", "")
    return f"{speaker}: {view.index.passage(position)}" if speaker else view.index.passage(position)


def _standardize(values: Scores) -> Scores:
    return (values - values.mean()) / max(float(values.std()), 1e-9)
