"""Fill a query's budget with the best entries, keeping a small share for the person's profile."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from core.domain import words
from core.domain.memories import Memory
from core.domain.records import FactKind
from core.memory.recall import cues, index
from core.memory.recall.cues import SENTENCE
from core.memory.recall.index import Mask, Positions, Scores
from core.memory.recall.parsed_query import ParsedQuery
from core.memory.recall.profile import select_profile
from core.memory.recall.query import Query
from core.memory.recall.view import AudienceView
from core.memory.recall.weights import Weights

_SORT_BATCH_SIZE = 256
_MAX_OVERSIZED = 8
"""Selection stops after more entries than this have been too long for the remaining budget."""
_MIN_EXCERPT_CHARS = 40
_DAY_SECONDS = 86_400
_CLOSE_MATCH_SHARE = 0.8
"""An entry with at least this share of the best score is a close match."""


def iter_best_first(scores: Scores, candidates: Mask) -> Iterator[int]:
    """Yield the candidates' positions by descending score, sorting only as many as are consumed."""
    remaining, count = np.flatnonzero(candidates), _SORT_BATCH_SIZE
    while len(remaining):
        values = scores[remaining]
        top = values >= (np.partition(values, -count)[-count] if len(remaining) > count else -np.inf)
        yield from remaining[top][np.argsort(-values[top], kind="stable")].tolist()
        remaining, count = remaining[~top], count * 4


def apply_intent(
    view: AudienceView, parsed: ParsedQuery, query: Query, scores: Scores, candidates: Mask
) -> tuple[Scores, Mask]:
    """Leave out the bot's replies unless the query asks for them, and put open plans first if it asks for plans."""
    # Whoever searches for words that only a reply contains is asking about that reply.
    is_search = query.matches_only and not cues.question_ratio(query.text) and not cues.is_first_person(query.text)
    if not parsed.wants_replies and (not is_search or (candidates & ~view.is_reply & ~view.is_own_question).any()):
        candidates = candidates & ~view.is_reply
    if parsed.wants_plans:
        outdated = view.outdated_mask(query.moment)
        plans = np.zeros(view.size, np.bool_)
        plans[[view.index.fact_positions[f.uuid] for f in view.index.facts.values() if f.kind is FactKind.PLAN]] = True
        plans &= parsed.eligible & ~outdated
        scores, candidates = np.where(plans, scores + scores.max(), scores), candidates | plans
        if not query.include_ended:
            candidates &= ~outdated
    return scores, candidates


class MemorySelector:
    """Turns the scores for one query into a list of memories that fits its budget."""

    def __init__(self, view: AudienceView, query: Query, parsed: ParsedQuery, user_name: str, weights: Weights) -> None:
        self._view, self._query, self._parsed, self._user_name, self._weights = view, query, parsed, user_name, weights
        self._rows = view.index.rows

    def select(self, scores: Scores, candidates: Mask) -> list[Memory]:
        budget = self._query.budget
        profile = (
            {}
            if self._query.matches_only
            else select_profile(self._view, self._query, self._parsed.eligible, self._user_name)
        )
        remaining = budget - sum(len(memory.text) for memory in profile.values())
        selected: list[Memory] = []
        seen: set[int | str] = set()
        oversized = 0
        keeps_messages = self._query.matches_only and not self._query.prefer_facts
        order = self._one_of_each if self._query.typed else iter_best_first if keeps_messages else self._prefer_facts
        for position in order(scores, candidates):
            if oversized > _MAX_OVERSIZED:
                break
            if (key := self._duplicate_key(position)) in seen:
                continue
            seen.add(key)
            first = int(self._rows["first"][position])
            available = remaining + (len(profile[first].text) if first in profile else 0)
            if memory := self._fit(position, available, is_best=not selected):
                in_profile = profile.pop(first, memory)
                selected.append(in_profile if in_profile.text == memory.text else memory)
                remaining = available - sum(len(part.text) for part in (memory, *memory.ended_facts))
            else:
                oversized += 1
        return [*selected, *profile.values()]

    def _prefer_facts(self, scores: Scores, candidates: Mask) -> Iterator[int]:
        """Yield the candidates best first, with a message replaced by its facts unless it says more that matters."""
        facts, sources = self._view.fact_sources
        facts, sources = facts[candidates[facts]], sources[candidates[facts]]
        close_score = _CLOSE_MATCH_SHARE * scores[candidates].max(initial=0)
        for position in iter_best_first(scores, candidates):
            stated = facts[sources == position]
            is_close_match = scores[stated].max(initial=scores[position]) >= close_score
            if len(stated) and not self._says_more(position, stated, is_close_match):
                yield from stated[np.argsort(-scores[stated], kind="stable")].tolist()
            else:
                yield position

    def _one_of_each(self, scores: Scores, candidates: Mask) -> Iterator[int]:
        """Yield the candidates best first, but never both a fact and a message that states it."""
        facts, sources = self._view.fact_sources
        first = self._rows["first"]
        covered: set[int] = set()
        for best in self._prefer_facts(scores, candidates):
            source = int(self._view.origin[best])
            position = source if candidates[source] and self._has_typed_words(source) else best
            if (entry := int(first[position])) not in covered and int(first[best]) not in covered:
                covered.update(facts[first[sources] == entry].tolist(), first[sources[facts == entry]].tolist())
                yield position

    def _has_typed_words(self, passage: int) -> bool:
        """People who search for their own words get those words, and so the same result before and after learning."""
        if self._query.as_of or self._view.index.is_of_rooms or cues.question_ratio(self._query.text):
            return False
        return bool(self._parsed.keys) and self._parsed.keys <= set(words.tokenize(self._view.index.passage(passage)))

    def _says_more(self, passage: int, facts: Positions, is_close_match: bool) -> bool:
        """Return whether a passage says more than its facts. In a close match, a single missing word may matter."""
        asks_for_date = self._parsed.asks_when or self._parsed.periods
        if asks_for_date and (abs(self._rows["time"][facts] - self._rows["time"][passage]) > _DAY_SECONDS).any():
            return True
        said = cues.content_terms(self._view.index.passage(passage))
        more = said - cues.content_terms(" ".join([self._user_name, *map(self._view.index.passage, facts)]))
        return bool(more) and (is_close_match or 2 * len(more) > len(said) or not more.isdisjoint(self._parsed.keys))

    def _duplicate_key(self, position: int) -> int | str:
        """Return a key that repeated questions or replies share. Statements stay apart, since each date may matter."""
        if self._view.is_own_question[position] or self._view.is_reply[position]:
            return self._view.index.entries[position].text.casefold()
        return int(self._rows["first"][position])

    def _fit(self, position: int, available: int, is_best: bool) -> Memory | None:
        """Return the entry or an excerpt of it within `available` characters, or None if it should be skipped."""
        memory = self._view.memory(position, self._user_name, self._query.moment)
        max_whole_chars = (
            available if is_best else min(available, max(index.MAX_PASSAGE_CHARS, self._query.budget // 3))
        )
        if len(memory.text) <= max_whole_chars:
            return memory
        start, stop = int(self._rows["start"][position]), int(self._rows["stop"][position])
        if self._view.is_fact[position]:
            start, stop = 0, len(memory.text)
        if stop - start + 2 > available:
            if not is_best and (len(memory.text) <= self._query.budget or available < _MIN_EXCERPT_CHARS):
                return None
            start = self._best_start(memory.text, start, stop, available)
        return replace(memory, text=index.excerpt(memory.text, start, stop, available))

    def _best_start(self, text: str, start: int, stop: int, available: int) -> int:
        """Return where to start an excerpt so that it has the most query terms, preferring the start of a sentence."""

        def term_weight(begin: int) -> float:
            excerpt = index.excerpt(text, begin, stop, available)
            return sum(self._parsed.terms.get(term, 0) for term in sorted(set(words.tokenize(excerpt))))

        # Reversed so that the latest start wins a tie, and the excerpt includes what follows the matching words.
        sentence_starts = [sentence.start() for sentence in SENTENCE.finditer(text, start, stop)][::-1]
        word_starts = [
            text.rfind(" ", start, position) + 1 or position for position in range(start, stop, max(available // 2, 10))
        ]
        return max([*sentence_starts, *word_starts], key=term_weight, default=start)
