"""Fits the ranking's signal and boost weights to questions whose evidence is known."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from core.memory.recall.search import Ranking
from core.memory.recall.weights import Weights

_STEPS = 150
_LEARNING_RATE = 0.12
_MIN_WORDS_SHARE = 0.05
"""The minimum share of the signal weights for BM25.

Chat would leave it near zero, but in a list of notes an entry's own words must beat those nearby.
"""
_WEIGHT_DECAY = 0.002
"""Keeps a boost that few questions support near zero."""


@dataclass(frozen=True)
class Example:
    signals: NDArray[np.float32]
    boosts: NDArray[np.float32]
    targets: NDArray[np.float32]
    """Each entry's share of the evidence."""


def example(ranking: Ranking, evidence: Collection[str], weights: Weights) -> Example:
    targets = np.array([getattr(entry, "source_id", None) in evidence for entry in ranking.view.index.entries], "f4")
    return Example(
        np.array([ranking.evidence.signals[name] for name in weights.signals], "f4"),
        np.array([ranking.evidence.boosts[name] for name in weights.boosts], "f4"),
        targets / targets.sum(),
    )


def fit(examples: Sequence[Example], weights: Weights) -> Weights:
    """Fit weights with Adam on the softmax of each question's scores. The shipped weights do not affect the start."""
    signals, boosts, targets = (
        np.concatenate([getattr(item, part) for item in examples], axis=-1) for part in ("signals", "boosts", "targets")
    )
    sizes = [len(item.targets) for item in examples]
    starts, count = np.cumsum([0, *sizes[:-1]]), len(signals)
    words = list(weights.signals).index("words")
    values = np.array([0.5] * count + [0] * len(boosts), "f4")
    mean, square = np.zeros_like(values), np.zeros_like(values)
    for step in range(1, _STEPS + 1):
        factor = np.exp(np.einsum("f,fn->n", values[count:], boosts))
        scores = np.einsum("f,fn->n", values[:count], signals) * factor
        odds = np.exp(scores - np.repeat(np.maximum.reduceat(scores, starts), sizes))
        error = (odds / np.repeat(np.add.reduceat(odds, starts), sizes) - targets) / len(examples)
        gradient = np.concatenate([np.vecdot(signals, error * factor), np.vecdot(boosts, error * scores)])
        gradient += _WEIGHT_DECAY * values
        mean, square = 0.9 * mean + 0.1 * gradient, 0.99 * square + 0.01 * gradient**2
        values -= _LEARNING_RATE * mean / (1 - 0.9**step) / (np.sqrt(square / (1 - 0.99**step)) + 1e-8)
        values[:count] = values[:count].clip(0)
        values[words] = max(values[words], _MIN_WORDS_SHARE * values[:count].sum())
    values[:count] /= values[:count].sum()
    fitted = [round(float(value), 3) for value in values]
    return replace(
        weights,
        signals=dict(zip(weights.signals, fitted[:count], strict=True)),
        boosts=dict(zip(weights.boosts, fitted[count:], strict=True)),
    )
