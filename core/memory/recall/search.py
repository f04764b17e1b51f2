"""Recall over the journal, from a bounded cache of indexes that follows each account's revision."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice, zip_longest

import numpy as np

from core.domain.accounts import user_node_uuid
from core.domain.errors import Outage
from core.llm.embedding import Embedder
from core.llm.reranker import Reranker
from core.memory.recall import index_sync
from core.memory.recall.index import Mask, Scores
from core.memory.recall.index_sync import CacheKey, CacheSlot, IndexCache, Indexes, IndexSync
from core.memory.recall.parsed_query import ParsedQuery, parse_query
from core.memory.recall.query import Memory, Query
from core.memory.recall.ranking import Evidence, collect_evidence, rank
from core.memory.recall.selection import MemorySelector, iter_best_first
from core.memory.recall.semantic import QueryEmbedding, SemanticSearch
from core.memory.recall.view import AudienceView
from core.memory.recall.weights import Weights
from core.storage.journal import Db, Journal, rooms

_CACHED_VIEWS = 3
_NOTES_SHARE = 3


@dataclass(frozen=True)
class Ranking:
    view: AudienceView
    wanted: ParsedQuery
    name: str
    evidence: Evidence
    scores: Scores
    candidates: Mask
    """The entries that may be given."""


class Recall:
    def __init__(
        self,
        journal: Journal,
        embedder: Embedder | None,
        reranker: Reranker | None = None,
        earlier_embedder: Callable[[str], Embedder | None] = lambda name: None,
    ) -> None:
        """`earlier_embedder` opens a model by name, whose stored vectors serve until the new one's are made."""
        self._journal = journal
        self._meaning = SemanticSearch(journal, embedder, earlier_embedder)
        self.embedder = embedder
        self._reranker = reranker
        self._cache = IndexCache()
        self.weights = Weights()

    async def search(self, query: Query) -> list[Memory]:
        """The best memories first, up to the budget. The room's notes that match get a share of it."""
        notes = await self._journal.read(rooms.visible_room_notes, query.room) if query.room else []
        if not (notes and query.room):
            return await self._search_own(query)
        asked = replace(query, here=query.room, budget=query.budget // _NOTES_SHARE, matches_only=True)
        found = await self._search(query.room, asked, partial(index_sync.sync_room_notes_index, notes))
        rest = replace(query, budget=query.budget - sum(len(note.text) for note in found))
        own = await self._search_own(rest)
        return [memory for pair in zip_longest(found, own) for memory in pair if memory]

    async def explain(self, query: Query) -> Ranking | None:
        """The scores behind a search, before any reranking, and their evidence. None if nothing is usable."""
        if query.account_id is None:
            return None
        async with self._cache.held(query.account_id) as slot:
            return await self._rank(slot, query, index_sync.sync_person_index)

    async def _search_own(self, query: Query) -> list[Memory]:
        return (
            []
            if query.account_id is None
            else await self._search(query.account_id, query, index_sync.sync_person_index)
        )

    async def _search(self, key: CacheKey, query: Query, follow: IndexSync) -> list[Memory]:
        async with self._cache.held(key) as slot:
            ranked = await self._rank(slot, query, follow)
            if ranked is None:
                return []
            chooser = MemorySelector(ranked.view, query, ranked.wanted, ranked.name, self.weights)
            return await asyncio.to_thread(chooser.choose, await self._reranked(ranked, query), ranked.candidates)

    async def _rank(self, slot: CacheSlot, query: Query, follow: IndexSync) -> Ranking | None:
        view, wanted, name = await self._journal.read(self._prepare, slot.indexes, slot.views, query, follow)
        if not wanted.open.any():
            return None
        probes = await self._meaning.probes(view.index, wanted.topic)
        return await asyncio.to_thread(self._score, view, wanted, name, probes, query)

    def _prepare(
        self, db: Db, indexes: Indexes, views: dict[int, AudienceView], query: Query, follow: IndexSync
    ) -> tuple[AudienceView, ParsedQuery, str]:
        index, owners = follow(db, indexes, query)
        for number in [number for number, old in views.items() if old.index not in indexes.values()]:
            del views[number]
        view = views.pop(query.here.number, None)
        if view is None or not view.holds(index, query.here, query.as_of):
            view = AudienceView(
                index, query.here, [user_node_uuid(owner.group_id) for owner in owners], query.as_of, earlier=view
            )
        views[query.here.number] = view
        if len(views) > _CACHED_VIEWS:
            del views[next(iter(views))]
        return view, parse_query(query, view, self.weights), owners[0].name if owners else ""

    def _score(
        self, view: AudienceView, wanted: ParsedQuery, name: str, probes: list[QueryEmbedding], query: Query
    ) -> Ranking:
        evidence = collect_evidence(view, wanted, probes, query.zone, self.weights)
        scores, stale = rank(view, wanted, evidence, query.moment, self.weights), view.stale(query.moment)
        among = evidence.is_match if query.matches_only else wanted.open
        if query.matches_only:
            # To an embedding, order numbers or rare names are all alike, and would crowd out the one that was typed.
            scores += scores.max() * (evidence.exact & ~stale)
        if not query.include_ended:
            among = among & ~(stale & view.is_fact)
        return Ranking(view, wanted, name, evidence, scores, among)

    async def _reranked(self, ranked: Ranking, query: Query) -> Scores:
        """The best entries change places among themselves. What is outdated or only asks keeps its place."""
        view, scores = ranked.view, ranked.scores.copy()
        if self._reranker is None or not self._reranker.reads(query.text):
            return scores
        movable = ranked.candidates & ~view.stale(query.moment) & ~view.is_own_question
        best = list(islice(iter_best_first(scores, movable), self.weights.rerank_count))
        texts = [_as_said(view, at) for at in best]
        with suppress(Outage):
            if len(best) > 1:
                fits = await self._reranker.score(ranked.wanted.question, texts)
                blend = self.weights.reranker * _standard(fits) + (1 - self.weights.reranker) * _standard(scores[best])
                scores[np.array(best)[np.argsort(-blend, kind="stable")]] = ranked.scores[best]
        return scores


def _as_said(view: AudienceView, at: int) -> str:
    speaker = getattr(view.index.entries[at], "speaker", "")
    return f"{speaker}: {view.index.passage(at)}" if speaker else view.index.passage(at)


def _standard(values: Scores) -> Scores:
    return (values - values.mean()) / max(float(values.std()), 1e-9)
