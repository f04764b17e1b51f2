"""The weights of the ranking.

    score = (sum of signal * weight) * exp(sum of boost * weight) * factors

`python -m benchmarks.locomo PATH` fits and prints `SIGNALS` and `BOOSTS`. The other weights are not fitted: each is set
for the behaviour that it serves.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

SIGNALS = {
    "words": 0.05,  # BM25.
    "semantic": 0.132,  # Cosine similarity, scaled from the mean to the best.
    "words_nearby": 0.163,  # The query's words in this turn and those around it.
    "turn_after": 0.019,  # How well the next turn matches.
    "second_before": 0.056,  # The turn before last, which is usually the same speaker's.
    "question_before": 0.099,  # The question that this turn answers.
    "session_words": 0.043,  # BM25 of the session: the conversation on that day.
    "session_best": 0.151,  # The score of the session's best turn.
    "sent_in_period": 0.233,  # The entry dates from during or just after the days that the query names.
    "mentions_period": 0.052,  # The entry's text mentions those days.
}
BOOSTS = {
    "named_speaker": 0.367,  # The query refers to the entry's speaker.
    "sent_in_period": 0.268,  # The same feature as the signal.
    "has_requested_date": 0.233,  # The entry mentions a time, and the query asks for one.
    "has_requested_name": 0.131,  # The entry contains a name, and the query asks for one.
    "question_ratio": -0.228,  # The share of the entry that is questions.
    "opens_conversation": 0.096,  # People bring their news at the start of a conversation.
}


@dataclass(frozen=True, kw_only=True)
class Weights:
    signals: Mapping[str, float] = field(default_factory=lambda: SIGNALS)
    boosts: Mapping[str, float] = field(default_factory=lambda: BOOSTS)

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
    graph: float = 0.45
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
    length_factor: float = 0.97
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
