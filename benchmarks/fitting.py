"""Fitting the ranking's signal and leaning weights to questions whose evidence is known."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from core.memory.recall.search import Ranking
from core.memory.recall.weights import Weights

_STEPS = 150
_RATE = 0.12
_LEAST_FOR_WORDS = 0.05
"""Of the sum. Chat would leave it near zero, but in a list of notes an entry's own words must beat those nearby."""
_DECAY = 0.002
"""Keeps a leaning that few questions support near zero."""


@dataclass(frozen=True)
class Example:
    signals: NDArray[np.float32]
    leanings: NDArray[np.float32]
    wanted: NDArray[np.float32]
    """Each entry's share of the evidence."""


def example(ranked: Ranking, evidence: Collection[str], weights: Weights) -> Example:
    wanted = np.array([getattr(entry, "source_id", None) in evidence for entry in ranked.view.index.entries], "f4")
    return Example(
        np.array([ranked.evidence.signals[name] for name in weights.signals], "f4"),
        np.array([ranked.evidence.leanings[name] for name in weights.leanings], "f4"),
        wanted / wanted.sum(),
    )


def fit(examples: Sequence[Example], weights: Weights) -> Weights:
    """Adam on the softmax of each question's scores, from a start that knows nothing of the shipped weights."""
    signals, leanings, wanted = (
        np.concatenate([getattr(each, part) for each in examples], axis=-1)
        for part in ("signals", "leanings", "wanted")
    )
    sizes = [len(each.wanted) for each in examples]
    starts, count = np.cumsum([0, *sizes[:-1]]), len(signals)
    words = list(weights.signals).index("words")
    values = np.array([0.5] * count + [0] * len(leanings), "f4")
    mean, square = np.zeros_like(values), np.zeros_like(values)
    for step in range(1, _STEPS + 1):
        factor = np.exp(np.einsum("f,fn->n", values[count:], leanings))
        scores = np.einsum("f,fn->n", values[:count], signals) * factor
        odds = np.exp(scores - np.repeat(np.maximum.reduceat(scores, starts), sizes))
        error = (odds / np.repeat(np.add.reduceat(odds, starts), sizes) - wanted) / len(examples)
        slope = np.concatenate([np.vecdot(signals, error * factor), np.vecdot(leanings, error * scores)])
        slope += _DECAY * values
        mean, square = 0.9 * mean + 0.1 * slope, 0.99 * square + 0.01 * slope**2
        values -= _RATE * mean / (1 - 0.9**step) / (np.sqrt(square / (1 - 0.99**step)) + 1e-8)
        values[:count] = values[:count].clip(0)
        values[words] = max(values[words], _LEAST_FOR_WORDS * values[:count].sum())
    values[:count] /= values[:count].sum()
    fitted = [round(float(value), 3) for value in values]
    return replace(
        weights,
        signals=dict(zip(weights.signals, fitted[:count], strict=True)),
        leanings=dict(zip(weights.leanings, fitted[count:], strict=True)),
    )
