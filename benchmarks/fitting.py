"""Fits the ranking's signal and boost weights so that the most evidence falls within the budget."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from benchmarks.recall_sets import History, Method, Question, contains
from core.domain.clock import now
from core.memory.recall.ranking import rank
from core.memory.recall.search import Ranking
from core.memory.recall.weights import Weights

type Floats = NDArray[np.float32]

_CANDIDATES = 300
_BUDGETS = (1200, 2500, 5000)
_STEPS = 80
_LEARNING_RATE = 0.025
_TEMPERATURE = 0.12
"""How gradually an entry drops out of the budget, as a difference in the logarithm of its score."""
_WEIGHT_DECAY = 0.006
"""Keeps a boost that few questions support near zero."""
_MIN_SHARES = {"words": 0.06, "semantic": 0.06, "question_before": 0.08, "session_words": 0.03, "mentions_period": 0.05}
"""Signals that these chats would leave near zero, although a list of notes or a typed search depends on them."""
_QUERY_DEPENDENT = "discussion"
"""The signal that only some queries have, so that it comes on top of the others, which add up to 1."""


@dataclass(frozen=True)
class Example:
    """The likeliest candidates for one question, padded with zeros to a fixed number."""

    signals: Floats
    boosts: Floats
    factors: Floats
    """The part of each score that is not fitted."""
    lengths: Floats
    gains: Floats
    """What each candidate would add to the question's score."""


def example(ranking: Ranking, history: History, question: Question, weights: Weights) -> Example:
    """Take an example from a ranking that was made with these weights."""
    index, evidence = ranking.view.index, ranking.evidence
    positions = np.flatnonzero(ranking.candidates)
    absent = np.zeros_like(evidence.links)
    signals = np.array([evidence.signals.get(name, absent)[positions] for name in weights.signals], "f4")
    boosts = np.array([evidence.boosts.get(name, absent)[positions] for name in weights.boosts], "f4")
    relevance = np.dot(list(weights.signals.values()), signals) + weights.graph * evidence.links[positions] + 1e-4
    uncovered = replace(evidence, key_hits=[])  # Raising an entry for its key term is no factor of its score.
    scores = rank(ranking.view, ranking.parsed_query, uncovered, question.asked_at or now(), weights)
    factors = scores[positions] / (relevance * np.exp(np.dot(list(weights.boosts.values()), boosts)))
    lengths = (index.rows["stop"] - index.rows["start"])[positions]
    if question.patterns:
        found = np.array([[contains(index.passage(p), pattern) for p in positions] for pattern in question.patterns])
    else:
        found = np.array([[getattr(index.entries[p], "source_id", None) in question.evidence for p in positions]])
    if history.method is Method.CHARACTERS:
        gains = found[0] * lengths / np.clip(found[0] @ lengths, 1, _BUDGETS[-1])
    else:
        gains = (found / found.sum(axis=1, keepdims=True).clip(1)).mean(axis=0)
    # Chosen without the fitted weights, so that a set that is left out has no say in the fit.
    kept = np.argsort(-signals.sum(axis=0) * factors, kind="stable")[:_CANDIDATES]
    parts = (part[..., kept].astype("f4") for part in (signals, boosts, factors, lengths, gains))
    return Example(*(np.pad(part, [(0, 0)] * (part.ndim - 1) + [(0, _CANDIDATES - len(kept))]) for part in parts))


def fit(sets: Sequence[Sequence[Example]], weights: Weights) -> Weights:
    """Fit the weights with Adam, starting from equal ones. A set counts by the square root of its size."""
    examples = [item for items in sets for item in items]
    signals, boosts, factors, lengths, gains = (
        np.stack([getattr(item, part) for item in examples], axis=-2)
        for part in ("signals", "boosts", "factors", "lengths", "gains")
    )
    importance = np.concatenate([np.full(len(items), len(items) ** -0.5, "f4") for items in sets])
    gains *= (importance / importance.sum())[:, np.newaxis]
    count, floors = len(signals), np.array([_MIN_SHARES.get(name, 0) for name in weights.signals], "f4")
    always = np.array([name != _QUERY_DEPENDENT for name in weights.signals])
    values = np.array([1 / count] * count + [0] * len(boosts), "f4")
    mean, square = np.zeros_like(values), np.zeros_like(values)
    for step in range(1, _STEPS + 1):
        relevance = np.tensordot(values[:count], signals, 1) + 0.02
        log_scores = np.log(relevance * factors + 1e-9) + np.tensordot(values[count:], boosts, 1)
        slope = np.mean([_slope(log_scores, lengths, gains, budget) for budget in _BUDGETS], axis=0)
        gradient = np.concatenate([np.tensordot(signals, slope / relevance), np.tensordot(boosts, slope)])
        gradient -= _WEIGHT_DECAY * values
        mean, square = 0.8 * mean + 0.2 * gradient, 0.95 * square + 0.05 * gradient**2
        rate = _LEARNING_RATE * (1 - step / (_STEPS + 5))
        values += rate * mean / (1 - 0.8**step) / (np.sqrt(square / (1 - 0.95**step)) + 2e-3)
        values[:count] = np.maximum(values[:count], floors)
        values[:count] /= values[:count][always].sum()
    fitted = [round(float(value), 3) for value in values]
    return replace(
        weights,
        signals=dict(zip(weights.signals, fitted[:count], strict=True)),
        boosts=dict(zip(weights.boosts, fitted[count:], strict=True)),
    )


def _slope(log_scores: Floats, lengths: Floats, gains: Floats, budget: int) -> Floats:
    """Return how the expected gain changes with each log score, if entries above a soft threshold fill the budget.

    Raising an entry also raises the threshold, which costs what its characters would have gained there.
    """
    order = np.argsort(-log_scores, axis=1)
    fitting = (np.take_along_axis(lengths, order, 1).cumsum(axis=1) <= budget).sum(axis=1, keepdims=True)
    threshold = np.take_along_axis(log_scores, np.take_along_axis(order, fitting.clip(max=_CANDIDATES - 1), 1), 1)
    near = (1 - np.tanh((log_scores - threshold) / (2 * _TEMPERATURE)) ** 2) / (4 * _TEMPERATURE) * (lengths > 0)
    gain_per_char = np.vecdot(near, gains) / (np.vecdot(near, lengths) + 1e-3)
    return np.asarray(near * (gains - lengths * gain_per_char[:, np.newaxis]), np.float32)
