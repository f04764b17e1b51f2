"""The weights of the ranking.

    score = (sum of signal * weight) * exp(sum of boost * weight) * factors

`python -m benchmarks.recall FILE... --fit` fits and prints `SIGNALS` and `BOOSTS`. The other weights are not fitted:
each is set for the behaviour that it serves.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

SIGNALS = {
    "words": 0.06,  # BM25.
    "coverage": 0.066,  # The share of the query's key terms, by their rarity.
    "semantic": 0.06,  # Cosine similarity, scaled from the mean to the best.
    "feedback": 0.204,  # The same for the query's vector after it is moved towards the best matches.
    "words_nearby": 0.102,  # The query's words in this turn and those around it.
    "neighbours": 0.193,  # How well this turn and the next few on either side match.
    "discussion": 0.369,  # The same over dozens of turns, if the query asks about a discussion.
    "question_before": 0.08,  # The question that this turn answers.
    "session_words": 0.03,  # BM25 of the session: the conversation on that day.
    "sent_in_period": 0.155,  # The entry dates from during or just after the days that the query names.
    "mentions_period": 0.05,  # The entry's text mentions those days.
}
BOOSTS = {
    "named_speaker": 0.602,  # The query refers to the entry's speaker.
    "sent_in_period": 0.325,  # The same feature as the signal.
    "has_requested_date": 0.207,  # The entry mentions a time, and the query asks for one.
    "has_requested_name": 0.255,  # The entry contains a name, and the query asks for one.
    "has_requested_number": 0.429,  # The entry contains a number, and the query asks for one.
    "latest": 0.482,  # The entry is later than the other matches, and the query asks how things stand now.
    "preference": 0.483,  # The entry states a preference, and the query asks for advice or help.
    "about_self": 0.365,  # The person speaks of themselves, in the entry and in the query.
    "event": 0.134,  # The speaker tells what they did.
    "has_date": 0.115,  # The entry mentions a time.
    "question_ratio": -0.366,  # The share of the entry that is questions.
    "opens_conversation": 0.14,  # People bring their news at the start of a conversation.
    "length": -0.253,  # For each doubling of the part of the budget that the entry takes.
}


@dataclass(frozen=True)
class Reach:
    """How far a match raises the turns around it."""

    chars: int
    """The distance at which its share has fallen to 1/e."""
    turns: int
    """The most turns on either side. It is one less than a power of two."""


@dataclass(frozen=True, kw_only=True)
class Weights:
    signals: Mapping[str, float] = field(default_factory=lambda: SIGNALS)
    boosts: Mapping[str, float] = field(default_factory=lambda: BOOSTS)

    neighbours: Reach = Reach(chars=500, turns=7)
    discussion: Reach = Reach(chars=4000, turns=63)

    # BM25, and the share of a term that reaches the turns 0, 1, 2 and 3 steps away.
    bm25_k1: float = 0.9
    bm25_b: float = 0.65
    session_saturation: float = 1.5
    neighbour_decay: tuple[float, ...] = (1, 0.8, 0.6, 0.3)

    # The weights of special query terms. An ordinary term weighs 1.
    date_words: float = 0.3
    speaker_words: float = 0.05
    framing_words: float = 0.3
    compound_words: float = 1
    previous_turn_words: float = 0.8

    # Dates: the same days in another year, and the days near a period, whose score decays over `days_after`.
    other_years: float = 0.7
    near_period: float = 0.7
    days_after: float = 7

    # The graph. An entity with more facts than `hub_degree` propagates less to each.
    graph: float = 0.65
    fact_to_source: float = 0.9
    hub_degree: float = 8
    shared_names: float = 0.3
    # What "my sister" gives to the facts about her. It is below `fact_to_source`, so it makes no good match by itself.
    possessed: float = 0.85
    # The share that crosses a link which says nothing about the query, and the score that then makes a good match.
    second_step: float = 0.6
    second_step_match: float = 0.7

    # Factors that multiply the score.
    near_user: float = 1.15
    own_question: float = 0.4
    question_decay: float = 0.7
    outdated: float = 0.6
    partly_outdated: float = 0.95
    standing_instruction: float = 2.2
    recency: float = 1.01

    # A good match is semantically related, or has high coverage of the key terms, or has low coverage and
    # `min_relatedness`, or has medium coverage and no vector.
    high_coverage: float = 0.6
    medium_coverage: float = 0.4
    low_coverage: float = 0.3
    min_relatedness: float = 0.6

    # The reranker's share in the order of the best `rerank_count` memories.
    reranker: float = 0.5
    rerank_count: int = 20
