"""Matching by words: BM25 for each passage, for the turns around it and for its day's conversation."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np

from core.memory.recall.index import Mask, Positions, Scores
from core.memory.recall.view import View
from core.memory.recall.weights import Weights

_MOST_TERMS = 96
"""Of a long query, the rarest."""


@dataclass(frozen=True)
class Hits:
    term: str
    weight: float
    rarity: float
    at: Positions
    times: Scores


def look_up(view: View, terms: Mapping[str, float], among: Mask) -> list[Hits]:
    found = []
    for term in sorted(terms.keys() & view.index.postings.keys()):
        positions, counts = view.index.postings[term]
        at = np.array(positions, np.intp)
        kept = among[at]
        if kept.any():
            # A question asked many times does not make its words common.
            held = int((kept & ~view.is_own_question[at]).sum())
            found.append(Hits(term, terms[term], _rarity(held, view.count), at[kept], np.array(counts, "f4")[kept]))
    return sorted(found, key=lambda hits: -hits.weight * hits.rarity)[:_MOST_TERMS]


def bm25(view: View, found: list[Hits], weights: Weights) -> Scores:
    scores = np.zeros(view.size, np.float32)
    for hits in found:
        scores[hits.at] += hits.weight * hits.rarity * _saturated(hits.times, view.length[hits.at], weights)
    return scores


def coverage(view: View, found: list[Hits], keys: Collection[str]) -> Scores:
    """The share of the keys that each passage has, the rare ones counting more."""
    shares = np.zeros(view.size, np.float32)
    total = len(keys) * _rarity(1, view.count)
    for hits in found:
        if hits.term in keys:
            shares[hits.at] += hits.rarity
            total += hits.rarity - _rarity(1, view.count)
    return shares / max(total, 1e-9)


def nearby(view: View, found: list[Hits], weights: Weights) -> Scores:
    """Each term counts once, by its nearest turn: neighbours that complete a match beat those that repeat it."""
    scores = np.zeros(view.size + 1, np.float32)
    for hits in found:
        later = earlier = hits.at[~view.is_own_question[hits.at]]
        rings = [hits.at]
        for _ in weights.reach[1:]:
            later, earlier = view.next[later], view.previous[earlier]
            rings.append(np.concatenate([later, earlier]))
        # Where a position is assigned to twice the last value stays, so the nearest ring goes last.
        shares = np.repeat(weights.reach[::-1], [len(ring) for ring in rings[::-1]])
        scores[np.concatenate(rings[::-1])] += hits.weight * hits.rarity * shares
    return scores[:-1]


def by_sitting(view: View, found: list[Hits], weights: Weights) -> Scores:
    sittings, sizes = view.index.rows["sitting"], view.sitting_terms
    count = max(int(np.count_nonzero(sizes)), 1)
    length = sizes / max(sizes.sum() / count, 1)
    totals = np.zeros(len(sizes))
    for hits in found:
        told = ~(view.is_fact[hits.at] | view.is_own_question[hits.at])
        times = np.bincount(sittings[hits.at[told]], hits.times[told], len(sizes))
        saturated = times / (times + weights.sitting_saturation * (0.25 + 0.75 * length))
        totals += hits.weight * _rarity(int(np.count_nonzero(times)), count) * saturated
    scores = np.zeros(view.size, np.float32)
    scores[view.turns] = totals[sittings[view.turns]]
    return scores


def _saturated(times: Scores, length: Scores, weights: Weights) -> Scores:
    damping = weights.saturation * (1 - weights.length_share + weights.length_share * length)
    return np.asarray(times / (times + damping), np.float32)


def _rarity(held: int, count: int) -> float:
    held = max(held, 1)
    return math.log(1 + (max(count - held, 0) + 0.5) / (held + 0.5))
