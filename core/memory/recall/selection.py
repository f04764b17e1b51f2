"""Fill a query's budget with the best entries, keeping a small share for the person's profile."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from core.domain import words
from core.domain.accounts import USER_LABEL
from core.domain.memories import Memory
from core.domain.records import FactKind
from core.memory.recall import cues, passages
from core.memory.recall.cues import SENTENCE
from core.memory.recall.index import Mask, Scores
from core.memory.recall.parsed_query import ParsedQuery
from core.memory.recall.profile import select_profile
from core.memory.recall.query import Query
from core.memory.recall.scores import DAY_SECONDS, find_term_hits
from core.memory.recall.traits import Need
from core.memory.recall.view import AudienceView
from core.memory.recall.weights import Weights

_SORT_BATCH_SIZE = 256
_MAX_OVERSIZED = 8
"""Selection stops after more entries than this have been too long for the remaining budget."""
_MIN_EXCERPT_CHARS = 40
_SHORT_EXCERPT_CHARS = 320
_BEST_DIVISOR, _CROWDED_DIVISOR = 3, 12
"""When a prompt cannot hold all candidates, the best gets a third of the budget at most, and any other a twelfth."""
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
        plans = _open_plans(view, parsed, query)
        scores, candidates = np.where(plans, scores + scores.max(), scores), candidates | plans
        if not query.include_ended:
            candidates &= ~view.outdated_mask(query.moment)
    return scores, candidates


def has_match(view: AudienceView, parsed: ParsedQuery, query: Query, is_match: Mask) -> bool:
    """Return whether a message or a current fact matches, or the query asks for plans and there is one."""
    current = is_match & ~(view.outdated_mask(query.moment) & view.is_fact)
    return bool(current.any() or (parsed.wants_plans and _open_plans(view, parsed, query).any()))


def _open_plans(view: AudienceView, parsed: ParsedQuery, query: Query) -> Mask:
    plans = np.zeros(view.size, np.bool_)
    plans[[view.index.fact_positions[f.uuid] for f in view.index.facts.values() if f.kind is FactKind.PLAN]] = True
    return plans & parsed.eligible & ~view.outdated_mask(query.moment)


class MemorySelector:
    """Turns the scores for one query into a list of memories that fits its budget."""

    def __init__(self, view: AudienceView, query: Query, parsed: ParsedQuery, user_name: str, weights: Weights) -> None:
        self._view, self._query, self._parsed, self._user_name, self._weights = view, query, parsed, user_name, weights
        self._rows = view.index.rows
        self._is_crowded = False

    @cached_property
    def _term_weights(self) -> dict[str, float]:
        hits = find_term_hits(self._view, self._parsed.terms, self._parsed.eligible)
        return {term_hits.term: term_hits.weight * term_hits.idf for term_hits in hits}

    def select(self, scores: Scores, candidates: Mask) -> list[Memory]:
        budget, lengths = self._query.budget, self._rows["stop"] - self._rows["start"]
        self._is_crowded = not self._query.matches_only and lengths[candidates].sum() > budget
        profile: dict[int, Memory] = {}
        if not self._query.matches_only:
            profile = select_profile(self._view, self._query, self._parsed.eligible, self._user_name)
        remaining = budget - sum(len(memory.text) for memory in profile.values())
        selected: list[Memory] = []
        seen: set[int | str] = set()
        oversized = 0
        for position in self._in_order(scores, candidates):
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

    def _in_order(self, scores: Scores, candidates: Mask) -> Iterator[int]:
        if self._query.typed:
            return self._one_of_each(scores, candidates)
        if self._query.matches_only and not self._query.prefer_facts:
            return iter_best_first(scores, candidates)
        return self._prefer_facts(scores, candidates)

    def _prefer_facts(self, scores: Scores, candidates: Mask) -> Iterator[int]:
        """Yield the candidates best first, with a message replaced by its facts unless it says more that matters."""
        facts, sources = self._view.fact_sources
        facts, sources = facts[candidates[facts]], sources[candidates[facts]]
        by_source = np.argsort(sources, kind="stable")
        facts, sources = facts[by_source], sources[by_source]
        close_score = _CLOSE_MATCH_SHARE * scores[candidates].max(initial=0)
        for position in iter_best_first(scores, candidates):
            stated = facts[sources.searchsorted(position) : sources.searchsorted(position, "right")].tolist()
            is_close_match = any(scores[entry] >= close_score for entry in [position, *stated])
            if stated and not self._says_more(position, stated, is_close_match):
                yield from sorted(stated, key=lambda fact: -scores[fact])
            else:
                yield position

    def _one_of_each(self, scores: Scores, candidates: Mask) -> Iterator[int]:
        """Yield the candidates best first, but never both a fact and a message that states it."""
        facts, sources = self._view.fact_sources
        first = self._rows["first"]
        covered: set[int] = set()
        for best in self._prefer_facts(scores, candidates):
            source = int(self._view.origin[best])
            shows_message = candidates[source] and self._has_typed_words(source) and not self._adds_a_name(best, source)
            position = source if shows_message else best
            if (entry := int(first[position])) not in covered and int(first[best]) not in covered:
                covered.update(facts[first[sources] == entry].tolist(), first[sources[facts == entry]].tolist())
                yield position

    def _has_typed_words(self, passage: int) -> bool:
        """People who search for their own words get those words, and so the same result before and after learning."""
        if self._query.as_of or self._view.index.is_of_rooms or cues.question_ratio(self._query.text):
            return False
        return bool(self._parsed.keys) and self._parsed.keys <= set(words.tokenize(self._view.index.passage(passage)))

    def _adds_a_name(self, fact: int, passage: int) -> bool:
        """Whether a fact names somebody whom its message does not, as when that says only "she"."""
        entries = self._view.index
        shown = f"{getattr(entries.entries[passage], 'speaker', '')} {entries.passage(passage)}"
        capitalised = " ".join(word for word in entries.passage(fact).split() if word[0].isupper())
        return not cues.content_terms(capitalised.replace(USER_LABEL, "")) <= cues.content_terms(shown)

    def _says_more(self, passage: int, facts: list[int], is_close_match: bool) -> bool:
        """Return whether a passage says more than its facts. In a close match, a single missing word may matter."""
        asks_for_date = self._parsed.asks_when or self._parsed.periods
        if asks_for_date and (abs(self._rows["time"][facts] - self._rows["time"][passage]) > DAY_SECONDS).any():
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
        memory, budget = self._view.memory(position, self._user_name, self._query.moment), self._query.budget
        start, stop = int(self._rows["start"][position]), int(self._rows["stop"][position])
        if self._view.is_fact[position]:
            start, stop = 0, len(memory.text)
        if self._is_crowded:
            # In a discussion among people, a turn's argument matters more than the sentence that names the topic.
            is_argument = Need.DISCUSSION in self._parsed.needs and not self._view.is_own[position]
            max_chars = max(
                _SHORT_EXCERPT_CHARS, budget // (_BEST_DIVISOR if is_best or is_argument else _CROWDED_DIVISOR)
            )
            # A passage stays whole if no word shows which part of it matched.
            if stop - start > max_chars and not self._terms(memory.text[start:stop]):
                max_chars = stop - start + 2
        else:
            max_chars = available if is_best else max(passages.MAX_PASSAGE_CHARS, budget // _BEST_DIVISOR)
        if len(memory.text) <= min(max_chars, available):
            return memory
        is_cut_by_budget = available < min(max_chars, stop - start + 2)
        if is_cut_by_budget and not is_best and (len(memory.text) <= budget or available < _MIN_EXCERPT_CHARS):
            return None
        max_chars = min(max_chars, available)
        start = self._best_start(memory.text, start, stop, max_chars - 2)
        return replace(memory, text=passages.excerpt(memory.text, start, len(memory.text), max_chars))

    def _best_start(self, text: str, start: int, stop: int, length: int) -> int:
        """Return where to start an excerpt of this length, so that it has the best of the passage `text[start:stop]`.

        The excerpt starts with the first sentence that matches, or earlier if the text would end too soon.
        """
        if stop - start > length:
            pieces = _split_sentences(text, start, stop, max(length // 2, 1))
            terms = [self._terms(text[begin:end]) for begin, end in pieces]

            def merit(first: int) -> tuple[float, float]:
                within = [terms[n] for n in range(first, len(pieces)) if pieces[n][1] - pieces[first][0] <= length]
                return self._weigh(set[str]().union(*within)), self._weigh(terms[first])

            start = pieces[max(range(len(pieces)), key=merit)][0] if pieces else start
        earliest = len(text) - length
        if start > earliest:
            sentences = _split_sentences(text, max(earliest, 0), start, max(length // 2, 1))
            return sentences[1][0] if len(sentences) > 1 else start
        return start

    def _terms(self, text: str) -> set[str]:
        return self._parsed.terms.keys() & words.tokenize(text)

    def _weigh(self, terms: set[str]) -> float:
        return sum(self._term_weights.get(term, 0) for term in sorted(terms))


def _split_sentences(text: str, start: int, stop: int, max_chars: int) -> list[tuple[int, int]]:
    """Return the start and stop of each sentence in a span, with the long ones split between words."""
    piece = re.compile(rf"\S.{{0,{max_chars - 1}}}(?!\S)|\S{{1,{max_chars}}}")
    sentences = SENTENCE.finditer(text, start, stop)
    return [part.span() for sentence in sentences for part in piece.finditer(text, *sentence.span())]
