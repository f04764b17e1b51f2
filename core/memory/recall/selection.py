"""Filling the budget: the best entries, and a small share for what always matters about the person."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import accumulate

import numpy as np

from core.domain import words
from core.memory.recall import cues, index
from core.memory.recall.cues import SENTENCE
from core.memory.recall.index import Mask, Positions, Scores
from core.memory.recall.parsed_query import ParsedQuery
from core.memory.recall.query import Memory, Query
from core.memory.recall.view import AudienceView
from core.memory.recall.weights import Weights

_SORTED_AT_ONCE = 256
_MOST_MISFITS = 8
_LEAST_EXCERPT_CHARS = 40
_WHOLE_STATEMENT_CHARS = 120
_STANDING_LOOKED_AT = 24
_STANDING_OF_A_TOPIC = {cues.ProfileTopic.NAME: 1, cues.ProfileTopic.LANGUAGE: 2, cues.ProfileTopic.STYLE: 3}


def iter_best_first(scores: Scores, among: Mask) -> Iterator[int]:
    """Sorts only as far as it is read."""
    left, count = np.flatnonzero(among), _SORTED_AT_ONCE
    while len(left):
        values = scores[left]
        top = values >= (np.partition(values, -count)[-count] if len(left) > count else -np.inf)
        yield from left[top][np.argsort(-values[top], kind="stable")].tolist()
        left, count = left[~top], count * 4


class MemorySelector:
    def __init__(self, view: AudienceView, query: Query, wanted: ParsedQuery, name: str, weights: Weights) -> None:
        self._view, self._query, self._wanted, self._name, self._weights = view, query, wanted, name, weights
        self._rows = view.index.rows

    def choose(self, scores: Scores, among: Mask) -> list[Memory]:
        budget = self._query.budget
        always = {} if self._query.matches_only else self._standing(int(budget * self._weights.profile_share))
        left = budget - sum(len(memory.text) for memory in always.values())
        chosen: list[Memory] = []
        seen: set[int | str] = set()
        misfits = 0
        for at in iter_best_first(scores, among):
            if misfits > _MOST_MISFITS:
                break
            if (same := self._sameness(at)) in seen:
                continue
            seen.add(same)
            first = int(self._rows["first"][at])
            room = left + (len(always[first].text) if first in always else 0)
            if memory := self._fitted(at, room, is_best=not chosen):
                chosen.append(memory)
                always.pop(first, None)
                left = room - len(memory.text)
            else:
                misfits += 1
        # Behind the better half, where a prompt that is short of room still keeps them.
        half = sum(used <= budget // 2 for used in accumulate(len(memory.text) for memory in chosen)) + 1
        return [*chosen[:half], *always.values(), *chosen[half:]]

    def _sameness(self, at: int) -> int | str:
        """A question or a reply is given once however often it came. A statement's every date may matter."""
        if self._view.is_own_question[at] or self._view.is_reply[at]:
            return self._view.index.entries[at].text.casefold()
        return int(self._rows["first"][at])

    def _fitted(self, at: int, room: int, is_best: bool) -> Memory | None:
        memory = self._view.memory(at, self._name, self._query.moment)
        fair = room if is_best else min(room, max(index.MAX_PASSAGE_CHARS, self._query.budget // 3))
        if len(memory.text) <= fair:
            return memory
        start, stop = int(self._rows["start"][at]), int(self._rows["stop"][at])
        if self._view.is_fact[at]:
            start, stop = 0, len(memory.text)
        if stop - start + 2 > room:
            if not is_best and (len(memory.text) <= self._query.budget or room < _LEAST_EXCERPT_CHARS):
                return None
            start = self._best_start(memory.text, start, stop, room)
        return replace(memory, text=index.excerpt(memory.text, start, stop, room))

    def _best_start(self, text: str, start: int, stop: int, room: int) -> int:
        """Where an excerpt of `room` characters holds most of the query's words. A sentence's start, if it can be."""

        def worth(begin: int) -> float:
            shown = index.excerpt(text, begin, stop, room)
            return sum(self._wanted.terms.get(term, 0) for term in sorted(set(words.tokenize(shown))))

        # The latest that holds as many, so that the excerpt goes on to what is said of those words.
        sentences = [sentence.start() for sentence in SENTENCE.finditer(text, start, stop)][::-1]
        between = [text.rfind(" ", start, at) + 1 or at for at in range(start, stop, max(room // 2, 10))]
        return max([*sentences, *between], key=worth, default=start)

    def _standing(self, room: int) -> dict[int, Memory]:
        """The newest of each topic first, then the earlier ones. By their entries' positions."""
        view = self._view
        current = self._wanted.open & view.about_user & ~view.stale(self._query.moment)
        stating = np.flatnonzero(current & (self._rows["topics"] > 0))
        stating = stating[np.argsort(self._rows["time"][stating], kind="stable")][::-1]
        found: dict[int, Memory] = {}
        for at in self._in_turns(stating):
            memory = self._statement(at)
            first = int(self._rows["first"][at])
            repeats = first in found or any(memory.text == other.text for other in found.values())
            if not repeats and len(memory.text) <= room:
                found[first] = memory
                room -= len(memory.text)
        return found

    def _in_turns(self, newest_first: Positions) -> list[int]:
        placed = []
        for topic in cues.ProfileTopic:
            own = newest_first[self._rows["topics"][newest_first] & topic.value > 0]
            # A message says all that its facts do, so it stands in for them.
            own = own[~self._view.is_fact[own] | ~np.isin(self._view.origin[own], own)]
            kept = own[: _STANDING_OF_A_TOPIC.get(topic, _STANDING_LOOKED_AT)].tolist()
            placed += [(turn, topic is not cues.ProfileTopic.DIET, at) for turn, at in enumerate(kept)]
        return [at for *_, at in sorted(placed)]

    def _statement(self, at: int) -> Memory:
        memory = self._view.memory(at, self._name, self._query.moment)
        if self._view.is_fact[at] or len(memory.text) <= _WHOLE_STATEMENT_CHARS:
            return memory
        offset, said = int(self._rows["start"][at]), cues.find_profile_statements(self._view.index.passage(at))
        start, stop = offset + said[0][1], offset + said[-1][2]
        return replace(memory, text=index.excerpt(memory.text, start, stop, index.MAX_PASSAGE_CHARS + 2))
