"""A query taken apart: its words, and the speakers and days that it names."""

import re
from dataclasses import dataclass

import numpy as np

from core.domain import words
from core.domain.clock import local
from core.domain.periods import Period, find_periods
from core.memory.recall import cues
from core.memory.recall.index import Mask
from core.memory.recall.query import MAX_QUERY_CHARS, Query
from core.memory.recall.view import AudienceView
from core.memory.recall.weights import Weights

_FRAMING = frozenset(
    words.tokenize(
        "say tell mention talk discuss remember recall happen ask kind type thing please "
        "말 말했 얘기 이야 기억 話 言 说"
    )
)
"""Words that frame a question about the past, and are seldom in its answer."""
_BEFORE_CHARS = 300
_FEW_WORDS = 3


@dataclass(frozen=True, kw_only=True)
class ParsedQuery:
    terms: dict[str, float]
    """Each with its weight."""
    keys: set[str]
    """The terms of which a good match has many. None are left of "what did Bob say yesterday?"."""
    question: str
    """The query, after the turns that it follows up."""
    topic: str
    """The same without the speakers' names, which would draw every greeting."""
    names: set[str]
    from_named_speaker: Mask
    """What the named speakers said."""
    periods: list[Period]
    asks_when: bool
    asks_for_a_name: bool
    wants_replies: bool
    wants_questions: bool
    open: Mask
    """What is usable and not skipped."""


def parse_query(query: Query, view: AudienceView, weights: Weights) -> ParsedQuery:
    text = query.text
    if len(text) > MAX_QUERY_CHARS:
        text = f"{text[: MAX_QUERY_CHARS // 2]} {text[-MAX_QUERY_CHARS // 2 :]}"
    periods, undated = find_periods(text, local(query.moment, query.zone).date())
    keys = words.key_terms(undated) or set(() if periods else words.query_terms(text))
    speakers = _named_speakers(view, keys, undated)
    names = keys.intersection(term for number in speakers for term in view.speaker_terms[number])
    by_named = np.isin(view.index.rows["speaker"], speakers)
    wants_replies = cues.asks_for_bot_reply(text)
    if wants_replies:
        by_named |= view.is_reply
    elif cues.is_first_person(text):
        # In "what did I tell you about Bob?", Bob is the topic.
        by_named |= view.is_own[view.origin]
        names = set()
    said = set(words.tokenize(undated))
    terms = {term: 1 if term in said or not periods else weights.date_words for term in words.query_terms(text)}
    terms = dict.fromkeys(words.compound_terms(undated), weights.compound_words) | terms
    question = topic = text
    if keys - names:
        terms |= dict.fromkeys(names, weights.speaker_words)
        topic = re.sub(r"\w+(?:['’]s)?", lambda word: "" if _is_among(word[0], names) else word[0], text)
    if keys - _FRAMING or periods:
        terms |= dict.fromkeys(terms.keys() & _FRAMING, weights.framing_words)
        keys -= _FRAMING
    if query.before and (not keys or (cues.is_follow_up(text) and len(keys) <= 2 * _FEW_WORDS)):
        before = " ".join(turn[-_BEFORE_CHARS:] for turn in query.before)
        share = weights.earlier_words * min(1, _FEW_WORDS / max(len(keys), 1))
        earlier = dict.fromkeys(words.tokenize(before), share / 2)
        terms = earlier | dict.fromkeys(words.tokenize(" ".join(cues.find_proper_names(before))), share) | terms
        if len(keys) <= _FEW_WORDS:
            question, topic = f"{before} {question}", f"{before} {topic}"
    is_open = view.usable.copy()
    for skipped in view.index.message_at.keys() & query.skip:
        is_open[view.index.passages_of(view.index.message_at[skipped])] = False
    return ParsedQuery(
        terms=terms,
        keys=keys - names,
        question=question,
        topic=" ".join(topic.split()),
        names=names,
        from_named_speaker=by_named,
        periods=periods,
        asks_when=cues.asks_when(text),
        asks_for_a_name=cues.asks_for_a_name(text),
        wants_replies=wants_replies,
        wants_questions=cues.asks_for_own_questions(text),
        open=is_open,
    )


def _named_speakers(view: AudienceView, keys: set[str], text: str) -> list[int]:
    """By a whole name, or by a part that is not in lower case: "coffee" does not name the speaker Coffee Lover."""
    if keys.isdisjoint(view.name_terms):
        return []
    proper = keys & set(words.tokenize(" ".join(word for word in text.split() if not word.islower())))
    return [number for number, terms in view.speaker_terms.items() if terms <= keys or terms & proper]


def _is_among(word: str, names: set[str]) -> bool:
    return not names.isdisjoint(words.tokenize(word))
