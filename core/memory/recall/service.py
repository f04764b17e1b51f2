"""Recall over the journal, from a bounded cache of indexes that follows each account's revision."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice, zip_longest

import numpy as np

from core.errors import Outage
from core.identity import user_node
from core.journal import Db, Journal, room_notes
from core.memory.recall import following
from core.memory.recall.cache import Cache, Key, Slot
from core.memory.recall.choosing import Chooser, best_first
from core.memory.recall.following import Follow, Indexes
from core.memory.recall.index import Mask, Scores
from core.memory.recall.meaning import Meaning, Probe
from core.memory.recall.query import Memory, Query
from core.memory.recall.ranking import rank
from core.memory.recall.signals import Evidence, gather
from core.memory.recall.view import View
from core.memory.recall.wanted import Wanted, read
from core.memory.recall.weights import Weights
from core.models.embedding import Embedder
from core.models.reranking import Reranker

_CACHED_VIEWS = 3
_NOTES_SHARE = 3


@dataclass(frozen=True)
class Ranked:
    view: View
    wanted: Wanted
    name: str
    evidence: Evidence
    scores: Scores
    among: Mask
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
        self._meaning = Meaning(journal, embedder, earlier_embedder)
        self.embedder = embedder
        self._reranker = reranker
        self._cache = Cache()
        self.weights = Weights()

    async def search(self, query: Query) -> list[Memory]:
        """The best memories first, up to the budget. The room's notes that match get a share of it."""
        notes = await self._journal.read(room_notes.usable, query.room) if query.room else []
        if not (notes and query.room):
            return await self._search_own(query)
        asked = replace(query, here=query.room, budget=query.budget // _NOTES_SHARE, matches_only=True)
        found = await self._search(query.room, asked, partial(following.notes, notes))
        rest = replace(query, budget=query.budget - sum(len(note.text) for note in found))
        own = await self._search_own(rest)
        return [memory for pair in zip_longest(found, own) for memory in pair if memory]

    async def explain(self, query: Query) -> Ranked | None:
        """The scores behind a search, before any reranking, and their evidence. None if nothing is usable."""
        if query.account_id is None:
            return None
        async with self._cache.held(query.account_id) as slot:
            return await self._rank(slot, query, following.person)

    async def _search_own(self, query: Query) -> list[Memory]:
        return [] if query.account_id is None else await self._search(query.account_id, query, following.person)

    async def _search(self, key: Key, query: Query, follow: Follow) -> list[Memory]:
        async with self._cache.held(key) as slot:
            ranked = await self._rank(slot, query, follow)
            if ranked is None:
                return []
            chooser = Chooser(ranked.view, query, ranked.wanted, ranked.name, self.weights)
            return await asyncio.to_thread(chooser.choose, await self._reranked(ranked, query), ranked.among)

    async def _rank(self, slot: Slot, query: Query, follow: Follow) -> Ranked | None:
        view, wanted, name = await self._journal.read(self._prepare, slot.indexes, slot.views, query, follow)
        if not wanted.open.any():
            return None
        probes = await self._meaning.probes(view.index, wanted.topic)
        return await asyncio.to_thread(self._score, view, wanted, name, probes, query)

    def _prepare(
        self, db: Db, indexes: Indexes, views: dict[int, View], query: Query, follow: Follow
    ) -> tuple[View, Wanted, str]:
        index, owners = follow(db, indexes, query)
        for number in [number for number, old in views.items() if old.index not in indexes.values()]:
            del views[number]
        view = views.pop(query.here.number, None)
        if view is None or not view.holds(index, query.here, query.as_of):
            view = View(index, query.here, [user_node(owner.group_id) for owner in owners], query.as_of, earlier=view)
        views[query.here.number] = view
        if len(views) > _CACHED_VIEWS:
            del views[next(iter(views))]
        return view, read(query, view, self.weights), owners[0].name if owners else ""

    def _score(self, view: View, wanted: Wanted, name: str, probes: list[Probe], query: Query) -> Ranked:
        evidence = gather(view, wanted, probes, query.zone, self.weights)
        scores, stale = rank(view, wanted, evidence, query.moment, self.weights), view.stale(query.moment)
        among = evidence.good if query.matches_only else wanted.open
        if query.matches_only:
            # To an embedding, order numbers or rare names are all alike, and would crowd out the one that was typed.
            scores += scores.max() * (evidence.exact & ~stale)
        if not query.with_ended:
            among = among & ~(stale & view.is_fact)
        return Ranked(view, wanted, name, evidence, scores, among)

    async def _reranked(self, ranked: Ranked, query: Query) -> Scores:
        """The best entries change places among themselves. What is outdated or only asks keeps its place."""
        view, scores = ranked.view, ranked.scores.copy()
        if self._reranker is None or not self._reranker.reads(query.text):
            return scores
        movable = ranked.among & ~view.stale(query.moment) & ~view.is_own_question
        best = list(islice(best_first(scores, movable), self.weights.reranked))
        texts = [_as_said(view, at) for at in best]
        with suppress(Outage):
            if len(best) > 1:
                fits = await self._reranker.score(ranked.wanted.question, texts)
                blend = self.weights.reranker * _standard(fits) + (1 - self.weights.reranker) * _standard(scores[best])
                scores[np.array(best)[np.argsort(-blend, kind="stable")]] = ranked.scores[best]
        return scores


def _as_said(view: View, at: int) -> str:
    speaker = getattr(view.index.entries[at], "speaker", "")
    return f"{speaker}: {view.index.passage(at)}" if speaker else view.index.passage(at)


def _standard(values: Scores) -> Scores:
    return (values - values.mean()) / max(float(values.std()), 1e-9)
