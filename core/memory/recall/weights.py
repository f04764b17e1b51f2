"""Every weight of the ranking.

    score = (sum of signal * weight) * exp(sum of leaning * weight) * factors

`python -m benchmarks.locomo PATH` prints the first two tables. The rest are set by the behaviour they serve.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

SIGNALS = {
    "words": 0.05,  # BM25.
    "meaning": 0.132,  # The cosine, between the mean and the best.
    "words_nearby": 0.163,  # The query's words in this turn and those around it.
    "turn_after": 0.019,  # How well the next turn matches.
    "second_before": 0.056,  # The turn before last, which is mostly the same speaker's.
    "question_before": 0.099,  # The question that this turn answers.
    "sitting_words": 0.043,  # BM25 of the conversation on that day.
    "sitting_best": 0.151,  # Its best turn.
    "said_then": 0.233,  # Said in or just after the days that the query names.
    "tells_of_then": 0.052,  # Its own text names those days.
}
LEANINGS = {
    "named_speaker": 0.367,
    "said_then": 0.268,
    "dated_for_when": 0.233,  # It names a time, and the query asks for one.
    "named_for_which": 0.131,  # It holds a name, and the query asks for one.
    "asking": -0.228,  # The share of it that is questions.
    "opens": 0.096,  # People bring their news at the start of a conversation.
}


@dataclass(frozen=True, kw_only=True)
class Weights:
    signals: Mapping[str, float] = field(default_factory=lambda: SIGNALS)
    leanings: Mapping[str, float] = field(default_factory=lambda: LEANINGS)

    # BM25, and the share of a term that reaches the turns 0, 1, 2 and 3 steps away.
    bm25_k1: float = 0.9
    bm25_b: float = 0.65
    session_saturation: float = 1.5
    reach: tuple[float, ...] = (1, 0.8, 0.6, 0.3)

    # Words of the query that count less than the others.
    date_words: float = 0.3
    speaker_words: float = 0.05
    framing_words: float = 0.3
    compound_words: float = 1
    earlier_words: float = 0.8

    # Dates: the same days in another year, and the days beside a period, which fade.
    other_years: float = 0.7
    near_period: float = 0.7
    days_after: float = 7

    # The graph. An entity with more facts than `hub_facts` passes on less to each.
    graph: float = 0.45
    fact_to_source: float = 0.9
    hub_degree: float = 8
    shared_names: float = 0.3

    # Factors.
    near_user: float = 1.15
    reply: float = 0.6
    own_question: float = 0.4
    question_decay: float = 0.7
    stale: float = 0.6
    length_factor: float = 0.97
    newest: float = 1.01

    # A good match is related in meaning or has most of the query's words, or has some and is faintly related,
    # or has about half where there is no vector to ask.
    high_coverage: float = 0.6
    medium_coverage: float = 0.4
    low_coverage: float = 0.3
    min_relatedness: float = 0.6

    # The reranker's share in the order of the best `reranked` memories.
    reranker: float = 0.5
    rerank_count: int = 20

    # The most of the budget that goes to what always matters about the person.
    profile_share: float = 0.15
