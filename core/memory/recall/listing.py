"""Choose what to list for a search that a person typed: its matches, or else the few memories that come closest."""

from collections.abc import Iterable, Sequence
from itertools import islice

import numpy as np

from core.domain import words
from core.domain.memories import Memory
from core.llm.embedding import Embedder, supports_script
from core.memory.recall import cues
from core.memory.recall.index import Mask, Scores
from core.memory.recall.parsed_query import ParsedQuery
from core.memory.recall.ranking import Evidence
from core.memory.recall.scores import find_term_hits
from core.memory.recall.selection import iter_best_first
from core.memory.recall.view import AudienceView

MIN_LISTED = 3
"""A list with fewer matches is filled up to this length with the closest other memories."""
_MAX_CONSIDERED = 20


def find_matches(view: AudienceView, parsed: ParsedQuery, evidence: Evidence, matches: Mask) -> Mask:
    """Return the matches that are worth listing, which the person's own questions and the replies seldom are."""
    if not parsed.question:
        return parsed.eligible & ~view.is_own_question & ~view.is_reply
    if parsed.wants_questions:
        return matches
    kept = matches & ~view.is_own_question
    if not parsed.wants_replies:
        # A reply to "what is my blood type?" can only repeat the memory, or say that there is none.
        kept &= ~view.is_reply | _containing(view, parsed, [{key} for key in parsed.keys])
        for position in np.flatnonzero(kept & view.is_reply)[-_MAX_CONSIDERED:]:
            question = view.previous[position]
            kept[position] = not (question >= 0 and evidence.is_match[question] and _asks_about_self(view, question))
    return kept if kept.any() else _naming(view, parsed, matches & view.is_own_question, parsed.keys)


def find_closest(
    view: AudienceView, parsed: ParsedQuery, evidence: Evidence, matches: Mask, others: Mask, embedder: Embedder | None
) -> Scores:
    """Score the few `others` that fill a short list of matches. Every other entry gets 0."""
    closeness = np.zeros(view.size, np.float32)
    listed = set(view.origin[matches].tolist())
    if len(listed) >= MIN_LISTED or not parsed.keys or parsed.wants_plans:
        return closeness
    others = others & ~matches & ~view.is_own_question & ~view.is_reply
    relatedness = np.nan_to_num(evidence.relatedness)
    is_close = _containing(view, parsed, map(cues.with_synonyms, parsed.keys))
    if not (evidence.exact & matches).any():
        for key in parsed.keys:
            is_close |= _naming(view, parsed, others, {key})
        if embedder:
            related = others & (relatedness >= embedder.loosely_related / embedder.related)
            for position in islice(iter_best_first(relatedness, related), _MAX_CONSIDERED):
                is_close[position] |= supports_script(embedder, view.index.passage(position))
    scores = (1 + relatedness.clip(0) + evidence.signals["words"]) * (is_close & others)
    for position in iter_best_first(scores, scores > 0):
        listed.add(int(view.origin[position]))
        if len(listed) > MIN_LISTED:
            break
        closeness[position] = scores[position]
    return closeness


def without_sources(found: Sequence[Memory]) -> list[Memory]:
    """Leave out the messages that state a listed fact, as happens when a channel's fact brings its history along."""
    stating = {(f"m{n}", key) for fact in found if fact.kind == "fact" for n in fact.drew_on for key in fact.sources}
    return [memory for memory in found if not any((memory.id, key) in stating for key in memory.sources)]


def _containing(view: AudienceView, parsed: ParsedQuery, groups: Iterable[set[str]]) -> Mask:
    """Return the entries that have a term of each group."""
    has_all = parsed.eligible.copy()
    for group in groups:
        has_any = np.zeros(view.size, np.bool_)
        for hits in find_term_hits(view, dict.fromkeys(group, 1), has_all):
            has_any[hits.positions] = True
        has_all = has_any
    return has_all


def _naming(view: AudienceView, parsed: ParsedQuery, among: Mask, terms: set[str]) -> Mask:
    """Return the latest entries that contain all the terms, and in which one of them is a name or a number."""
    naming = np.zeros(view.size, np.bool_)
    for position in np.flatnonzero(among & _containing(view, parsed, [{term} for term in terms]))[-_MAX_CONSIDERED:]:
        text = view.index.passage(position)
        names = [*cues.find_proper_names(text), *(word for word in text.split() if any(map(str.isdigit, word)))]
        naming[position] = not terms.isdisjoint(words.tokenize(" ".join(names)))
    return naming


def _asks_about_self(view: AudienceView, position: int) -> bool:
    return bool(view.is_own_question[position] and cues.find_possessed(view.index.passage(position)))
