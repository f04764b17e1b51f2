"""Choose what to list for a search that a person typed: its matches, or else the few memories that come closest."""

from collections.abc import Iterable, Sequence
from itertools import islice

import numpy as np

from core.domain import words
from core.domain.common_words import EVERYDAY_TERMS
from core.domain.memories import Memory
from core.llm.embedding import Embedder, supports_script
from core.memory.recall import cues
from core.memory.recall.index import Mask, Scores
from core.memory.recall.parsed_query import ParsedQuery
from core.memory.recall.ranking import Evidence
from core.memory.recall.scores import find_term_hits
from core.memory.recall.selection import iter_best_first
from core.memory.recall.spelling import EMOJI, name_emoji
from core.memory.recall.view import AudienceView

_MIN_LISTED = 3
"""A list with fewer matches is filled up to this length with the closest other memories."""
_MAX_CONSIDERED = 20
_MAX_RAISED = 2
"""How many of the entries that have a synonym are put first. The others may be about something else."""


def find_matches(view: AudienceView, parsed: ParsedQuery, evidence: Evidence, matches: Mask) -> Mask:
    """Return the matches that are worth listing, which the person's own questions and the replies seldom are."""
    if not parsed.question:
        return parsed.eligible & ~view.is_own_question & ~view.is_reply
    if parsed.wants_questions:
        return matches
    kept = matches & ~view.is_own_question
    if not parsed.wants_replies:
        # A reply to "what is my blood type?" can only repeat the memory, or say that there is none.
        kept &= ~view.is_reply | with_all(view, parsed, parsed.keys)
        for position in np.flatnonzero(kept & view.is_reply)[-_MAX_CONSIDERED:]:
            question = view.previous[position]
            kept[position] = not (question >= 0 and evidence.is_match[question] and _asks_about_self(view, question))
    return kept if kept.any() else _with_name(view, parsed, matches & view.is_own_question, parsed.keys)


def add_synonyms(view: AudienceView, parsed: ParsedQuery, scores: Scores, allowed: Mask) -> Mask:
    """Return the `allowed` statements that have a synonym of the search, and raise the scores of the best."""
    found = np.zeros(view.size, np.bool_)
    for terms in parsed.synonyms:
        found |= with_all(view, parsed, terms) & allowed & ~view.is_own_question & ~view.is_reply
    scores[_best_of_messages(view, scores, found, _MAX_RAISED)] += scores.max()
    return found


def find_closest(
    view: AudienceView, parsed: ParsedQuery, evidence: Evidence, matches: Mask, allowed: Mask, embedder: Embedder | None
) -> Scores:
    """Score the few `allowed` entries that fill a short list of matches. Every other entry gets 0."""
    closeness = np.zeros(view.size, np.float32)
    listed = np.unique(view.origin[matches])
    if len(listed) >= _MIN_LISTED or not parsed.keys or parsed.wants_plans:
        return closeness
    others = allowed & parsed.eligible & ~matches & ~view.is_own_question & ~view.is_reply
    relatedness, exact = np.nan_to_num(evidence.relatedness), evidence.exact & matches
    is_close = _with_one_of_each(view, parsed, map(cues.with_synonyms, parsed.keys))
    is_close |= _with_emoji(view, others, parsed.keys)
    if embedder:
        # "Living on soup" has the word of "where do I live?", so an entry that is closer in meaning is listed too.
        floor = relatedness[exact].max(initial=embedder.loosely_related / embedder.related)
        for position in islice(iter_best_first(relatedness, others & (relatedness >= floor)), _MAX_CONSIDERED):
            text = view.index.passage(position)
            is_close[position] |= supports_script(embedder, text) and not words.key_terms(text) <= EVERYDAY_TERMS
    scores = 1 + relatedness.clip(0) + evidence.signals["words"]
    if not exact.any():
        for key in parsed.keys:
            is_close |= _with_name(view, parsed, others, {key})
        for best in islice(iter_best_first(scores, matches | (is_close & others)), 1):
            updates = _find_updates(view, parsed, best, others)
            scores[updates], is_close[updates] = 0.99 * scores[best], True
    is_close &= others
    is_listed = np.isin(view.origin, listed)
    chosen = (is_close & is_listed) | _best_of_messages(view, scores, is_close & ~is_listed, _MIN_LISTED - len(listed))
    closeness[chosen] = scores[chosen]
    return closeness


def without_sources(found: Sequence[Memory]) -> list[Memory]:
    """Leave out the messages that state a listed fact, as happens when a channel's fact brings its history along."""
    stating = {(f"m{n}", key) for fact in found if fact.kind == "fact" for n in fact.drew_on for key in fact.sources}
    return [memory for memory in found if not any((memory.id, key) in stating for key in memory.sources)]


def with_all(view: AudienceView, parsed: ParsedQuery, terms: Iterable[str]) -> Mask:
    """Return the eligible entries that have all the terms."""
    return _with_one_of_each(view, parsed, [{term} for term in terms])


def _with_one_of_each(view: AudienceView, parsed: ParsedQuery, groups: Iterable[set[str]]) -> Mask:
    has_all = parsed.eligible.copy()
    for group in groups:
        has_any = np.zeros(view.size, np.bool_)
        for hits in find_term_hits(view, dict.fromkeys(group, 1), has_all):
            has_any[hits.positions] = True
        has_all = has_any
    return has_all


def _with_name(view: AudienceView, parsed: ParsedQuery, among: Mask, terms: set[str]) -> Mask:
    """Return the latest entries that have all the terms, and in which one of them is a name or a number."""
    found = np.zeros(view.size, np.bool_)
    for position in np.flatnonzero(among & with_all(view, parsed, terms))[-_MAX_CONSIDERED:]:
        text = view.index.passage(position)
        names = [*cues.find_proper_names(text), *(word for word in text.split() if any(map(str.isdigit, word)))]
        found[position] = not terms.isdisjoint(words.tokenize(" ".join(names)))
    return found


def _with_emoji(view: AudienceView, among: Mask, terms: set[str]) -> Mask:
    """Return the entries whose emoji have all the terms in their names, as 🍕 has "pizza"."""
    found = np.zeros(view.size, np.bool_)
    for position in np.flatnonzero(among).tolist():
        if not view.index.entries[position].text.isascii() and (emoji := EMOJI.findall(view.index.passage(position))):
            found[position] = terms <= words.key_terms(name_emoji("".join(emoji)))
    return found


def _find_updates(view: AudienceView, parsed: ParsedQuery, position: int, among: Mask) -> list[int]:
    """Return what replaced an entry, or else the last of the later entries that have one of its names.

    "Left Acme, I start at Globex on Monday" is far in meaning from "job", but it updates "I work at Acme".
    """
    replacements = view.endings.replacements[view.endings.replaced == position]
    if len(replacements):
        return list(replacements)
    names = words.key_terms(" ".join(cues.find_proper_names(view.index.passage(position))))
    times = view.index.rows["time"]
    later = among & (times > times[position]) & _with_one_of_each(view, parsed, [names])
    return list(islice(iter_best_first(times, later), 1))


def _best_of_messages(view: AudienceView, scores: Scores, among: Mask, count: int) -> Mask:
    """Return the best entries, where a message and its facts count as one."""
    origins: set[int] = set()
    for position in iter_best_first(scores, among):
        origins.add(int(view.origin[position]))
        if len(origins) == count:
            break
    return among & np.isin(view.origin, list(origins))


def _asks_about_self(view: AudienceView, position: int) -> bool:
    return bool(view.is_own_question[position] and cues.find_possessed(view.index.passage(position)))
