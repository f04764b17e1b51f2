"""Parse a query into weighted search terms, and the speakers and periods that it names."""

import re
from dataclasses import dataclass
from itertools import chain

import numpy as np

from core.domain import words
from core.domain.clock import local
from core.domain.periods import Period, find_periods
from core.memory.recall import cues
from core.memory.recall.index import Mask
from core.memory.recall.query import MAX_QUERY_CHARS, Query
from core.memory.recall.traits import Need, find_needs
from core.memory.recall.view import AudienceView
from core.memory.recall.weights import Weights

_FRAMING_TERMS = frozenset(
    words.tokenize(
        "say tell mention talk discuss remember recall happen ask kind type thing please summarize summarise "
        "말 말했 얘기 이야 기억 話 言 说"
    )
)
"""Words that frame a question about the past, and seldom appear in its answer."""
_PREVIOUS_TURN_CHARS = 300
_SHORT_QUERY_TERMS = 3
_SYNONYM_WEIGHT = 0.5
_DECISION_TERMS = frozenset(words.tokenize("decide decided decision agree agreed settle settled 결정"))
"""A question about a channel's decision has one of these, and the message that made the decision seldom does."""


@dataclass(frozen=True, kw_only=True)
class ParsedQuery:
    terms: dict[str, float]
    """The search terms and their weights."""
    keys: set[str]
    """The key terms, of which a good match contains many. "What did Bob say yesterday?" has none."""
    synonyms: list[set[str]]
    """The key terms of each of the query's synonyms."""
    question: str
    """The text for the reranker: the query, preceded by the earlier turns if it is a short follow-up."""
    topic: str
    """The text to embed: `question` without the speakers' names, which would match every greeting."""
    names: set[str]
    """The terms that name a speaker."""
    from_named_speaker: Mask
    """The entries from the speakers that the query refers to."""
    periods: list[Period]
    needs: Need
    asks_when: bool
    asks_for_a_name: bool
    wants_replies: bool
    wants_questions: bool
    wants_plans: bool
    """Whether the query asks what is still to come, without naming a topic."""
    eligible: Mask
    """The entries that the audience may see and that the query does not skip."""

    @property
    def asks_what_happened(self) -> bool:
        """Whether the query asks about a period and nothing else, as "what happened in March?" does."""
        asks_for_more = self.keys or self.names or self.wants_questions or Need.HELP in self.needs
        return bool(self.periods) and not asks_for_more


def parse_query(query: Query, view: AudienceView, weights: Weights) -> ParsedQuery:
    text = query.text
    if len(text) > MAX_QUERY_CHARS:
        text = f"{text[: MAX_QUERY_CHARS // 2]} {text[-MAX_QUERY_CHARS // 2 :]}"
    today = local(query.moment, query.zone).date()
    periods, undated = find_periods(text, today)
    keys = words.key_terms(undated) or set(() if periods else words.query_terms(text))
    speakers = _named_speakers(view, keys, undated)
    names = keys.intersection(term for number in speakers for term in view.speaker_terms[number])
    from_named_speaker = np.isin(view.index.rows["speaker"], speakers) if speakers else np.zeros(view.size, np.bool_)
    # The turn before last is the person's own: "what did you recommend?" may be followed by "and the other one?".
    earlier_question = query.before[-2:-1] if cues.is_follow_up(text) else ()
    wants_replies = any(map(cues.asks_for_bot_reply, [text, *earlier_question]))
    if wants_replies:
        from_named_speaker |= view.is_reply
    elif cues.is_first_person(text):
        # In "what did I tell you about Bob?", Bob is the topic.
        from_named_speaker |= view.is_own[view.origin]
        names = set()
    terms = _weigh_terms(text, undated, weights)
    question = topic = text
    if keys - names:
        terms |= dict.fromkeys(names, weights.speaker_words)
        topic = re.sub(r"\w+(?:['’]s)?", lambda word: "" if _is_name(word[0], names) else word[0], text)
    if keys - _FRAMING_TERMS or periods:
        terms |= dict.fromkeys(terms.keys() & _FRAMING_TERMS, weights.framing_words)
        keys -= _FRAMING_TERMS
    if (query.matches_only or query.needs_match) and query.account_id is None:
        keys = keys - _DECISION_TERMS or keys
    if query.before and (not keys or (cues.is_follow_up(text) and len(keys) <= 2 * _SHORT_QUERY_TERMS)):
        previous_text = " ".join(turn[-_PREVIOUS_TURN_CHARS:] for turn in query.before)
        terms = _weigh_previous_terms(previous_text, len(keys), weights) | terms
        if len(keys) <= _SHORT_QUERY_TERMS:
            question, topic = f"{previous_text} {question}", f"{previous_text} {topic}"
    synonyms = list(filter(None, map(words.key_terms, query.synonyms))) if keys else []
    terms = dict.fromkeys(chain(*synonyms), _SYNONYM_WEIGHT) | terms
    eligible = view.usable.copy()
    for skipped in view.index.message_positions.keys() & query.skip:
        eligible[view.index.passages_of(view.index.message_positions[skipped])] = False
    return ParsedQuery(
        terms=terms,
        keys=keys - names,
        synonyms=synonyms,
        question=question,
        topic=" ".join(topic.split()),
        names=names,
        from_named_speaker=from_named_speaker,
        periods=periods,
        needs=find_needs(text),
        asks_when=cues.asks_when(text),
        asks_for_a_name=cues.asks_for_a_name(text),
        wants_replies=wants_replies,
        wants_questions=cues.asks_for_own_questions(text),
        wants_plans=cues.asks_for_plans(undated) and not any(p.is_most_likely and p.last < today for p in periods),
        eligible=eligible,
    )


def _weigh_terms(text: str, undated: str, weights: Weights) -> dict[str, float]:
    """Weigh a query's own terms. `undated` is its text without the periods, whose words count for less."""
    terms: dict[str, float] = dict.fromkeys(words.query_terms(text), 1)
    if undated != text:
        terms |= dict.fromkeys(terms.keys() - words.tokenize(undated), weights.date_words)
    return dict.fromkeys(words.compound_terms(undated), weights.compound_words) | terms


def _weigh_previous_terms(text: str, key_count: int, weights: Weights) -> dict[str, float]:
    """Weigh the terms of the turns before a follow-up. Names count double, and all count less beside a longer query."""
    share = weights.previous_turn_words * min(1, _SHORT_QUERY_TERMS / max(key_count, 1))
    names = words.tokenize(" ".join(cues.find_proper_names(text)))
    return dict.fromkeys(words.tokenize(text), share / 2) | dict.fromkeys(names, share)


def _named_speakers(view: AudienceView, keys: set[str], text: str) -> list[int]:
    """Return the numbers of the speakers that the text names.

    A whole name counts, and so does a part that is not in lower case: "coffee" does not name Coffee Lover.
    """
    if keys.isdisjoint(view.name_terms):
        return []
    capitalised = keys & set(words.tokenize(" ".join(word for word in text.split() if not word.islower())))
    return [number for number, terms in view.speaker_terms.items() if terms <= keys or terms & capitalised]


def _is_name(word: str, names: set[str]) -> bool:
    return not names.isdisjoint(words.tokenize(word))
