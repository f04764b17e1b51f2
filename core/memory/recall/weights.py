"""Every weight of the ranking.

    score = (sum of signal * weight) * exp(sum of leaning * weight) * factors

`python -m benchmarks.locomo PATH --fit` prints the first two tables. The rest are set by the behaviour they serve.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

SIGNALS = {
    "words": 0.06,
    "meaning": 0.138,
    "covered": 0.046,
    "words_nearby": 0.14,
    "second_before": 0.058,
    "question_before": 0.105,
    "sitting_words": 0.04,
    "sitting_best": 0.141,
    "said_then": 0.231,
    "tells_of_then": 0.041,
}
LEANINGS = {
    "named_speaker": 0.375,
    "said_then": 0.244,
    "dated_for_when": 0.208,
    "asking": -0.218,
    "has_names": 0.048,
}


@dataclass(frozen=True, kw_only=True)
class Weights:
    signals: Mapping[str, float] = field(default_factory=lambda: SIGNALS)
    leanings: Mapping[str, float] = field(default_factory=lambda: LEANINGS)

    # BM25, and the share of a term that reaches the turns 0, 1, 2 and 3 steps away.
    saturation: float = 0.9
    length_share: float = 0.4
    sitting_saturation: float = 1.5
    reach: tuple[float, ...] = (1, 0.8, 0.6, 0.3)

    # Words of the query that count less than the others.
    date_words: float = 0.3
    speaker_words: float = 0.05
    framing_words: float = 0.3
    earlier_words: float = 0.8

    # Dates: the same days in another year, and the days beside a period, which fade.
    other_years: float = 0.7
    beside_period: float = 0.7
    days_after: float = 7

    # The graph. An entity with more facts than `hub_facts` passes on less to each.
    graph: float = 0.25
    fact_to_source: float = 0.9
    hub_facts: float = 8
    named_in_best: float = 0.5

    # Factors.
    near_user: float = 1.15
    reply: float = 0.6
    own_question: float = 0.4
    further_question: float = 0.7
    stale: float = 0.6
    newest: float = 1.01

    # A good match has a share of the query's words: most, or some where its meaning does not speak against it.
    most_words: float = 0.6
    some_words: float = 0.3
    faintly_related: float = 0.6

    # The reranker's share in the order of the best `reranked` memories.
    reranker: float = 0.5
    reranked: int = 30

    # The most of the budget that goes to what always matters about the person.
    standing_share: float = 0.15
