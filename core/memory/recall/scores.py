"""Score the entries of an index by their words, by their dates, and by their neighbours in the graph."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta

import numpy as np

from core.domain.clock import find_zone
from core.domain.periods import Period
from core.memory.recall.index import Mask, Positions, Scores
from core.memory.recall.view import AudienceView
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


def find_term_hits(view: AudienceView, terms: Mapping[str, float], among: Mask) -> list[Hits]:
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


def bm25(view: AudienceView, found: list[Hits], weights: Weights) -> Scores:
    scores = np.zeros(view.size, np.float32)
    for hits in found:
        scores[hits.at] += hits.weight * hits.rarity * _saturated(hits.times, view.length[hits.at], weights)
    return scores


def term_coverage(view: AudienceView, found: list[Hits], keys: Collection[str]) -> Scores:
    """The share of the keys that each passage has, the rare ones counting more."""
    shares = np.zeros(view.size, np.float32)
    total = len(keys) * _rarity(1, view.count)
    for hits in found:
        if hits.term in keys:
            shares[hits.at] += hits.rarity
            total += hits.rarity - _rarity(1, view.count)
    return shares / max(total, 1e-9)


def score_nearby_turns(view: AudienceView, found: list[Hits], weights: Weights) -> Scores:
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


def score_sessions(view: AudienceView, found: list[Hits], weights: Weights) -> Scores:
    sittings, sizes = view.index.rows["sitting"], view.session_lengths
    count = max(int(np.count_nonzero(sizes)), 1)
    length = sizes / max(sizes.sum() / count, 1)
    totals = np.zeros(len(sizes))
    for hits in found:
        told = ~(view.is_fact[hits.at] | view.is_own_question[hits.at])
        times = np.bincount(sittings[hits.at[told]], hits.times[told], len(sizes))
        saturated = times / (times + weights.session_saturation * (0.25 + 0.75 * length))
        totals += hits.weight * _rarity(int(np.count_nonzero(times)), count) * saturated
    scores = np.zeros(view.size, np.float32)
    scores[view.turns] = totals[sittings[view.turns]]
    return scores


def _saturated(times: Scores, length: Scores, weights: Weights) -> Scores:
    damping = weights.bm25_k1 * (1 - weights.bm25_b + weights.bm25_b * length)
    return np.asarray(times / (times + damping), np.float32)


def _rarity(held: int, count: int) -> float:
    held = max(held, 1)
    return math.log(1 + (max(count - held, 0) + 0.5) / (held + 0.5))


_DAY_SECONDS = 86_400


def score_dates(view: AudienceView, periods: list[Period], zone: str, weights: Weights) -> tuple[Scores, Scores]:
    """How well each entry's time fits the periods, and how well the days that its text names do."""
    rows = view.index.rows
    said, told = np.zeros((2, view.size), np.float32)
    telling = np.flatnonzero(rows["tells_to"])
    tells_from, tells_to = rows["tells_from"][telling], rows["tells_to"][telling]
    for period in periods:
        if period.first == date.min or period.last.year == date.max.year:
            continue
        share = 1 if period.is_most_likely else weights.other_years
        start, stop = _midnight(period.first, zone), _midnight(period.last + timedelta(1), zone)
        # People tell of a thing in the days after it, and sometimes just before.
        days_off = np.maximum((start - rows["time"]) * 3, rows["time"] - stop) / _DAY_SECONDS
        near = np.flatnonzero(days_off < 5 * weights.days_after)
        fit = np.where(days_off[near] < 0, 1, weights.near_period * np.exp(-abs(days_off[near]) / weights.days_after))
        said[near] = np.maximum(said[near], share * fit)
        overlap = np.minimum(tells_to, period.last.toordinal()) - np.maximum(tells_from, period.first.toordinal()) + 1
        told[telling] = np.maximum(told[telling], share * (overlap.clip(0) / (tells_to - tells_from + 1)) ** 0.25)
    return said, told[view.origin]


def _midnight(day: date, zone: str) -> float:
    return datetime.combine(day, time(), find_zone(zone) or UTC).timestamp()


def score_graph_neighbours(
    view: AudienceView, terms: Collection[str], direct: Scores, good: Mask, weights: Weights
) -> Scores:
    """For each fact, how strongly the query leads to one of its entities. The user node leads nowhere."""
    reached = np.zeros(view.size, np.float32)
    if not len(view.facts):
        return reached
    seeds = direct[view.facts] * good[view.facts] * (1 + view.nearness[view.facts])
    # The fact that matches best leads on in full, unless it is weak beside the messages that match.
    seeds = (seeds / max(float(seeds.max()), 1)) ** 3
    lit = np.zeros(len(view.degree), np.float32)
    for entities in view.entities:
        np.maximum.at(lit, entities, seeds)
    lit *= np.minimum(1, np.sqrt(weights.hub_degree / np.maximum(view.degree, 1)))
    lit[_named(view, terms)] = 1
    lit[view.is_user] = 0
    reached[view.facts] = lit[view.entities].max(axis=0)
    return reached


def propagate_to_sources(view: AudienceView, scores: Scores, share: float = 1) -> Scores:
    """Each message gets at least this share of the score of a fact that it states."""
    facts, sources = view.stated
    lent = scores.copy()
    np.maximum.at(lent, sources, share * scores[facts])
    return lent


def _named(view: AudienceView, terms: Collection[str]) -> list[int]:
    """A name may come from any audience. In a shared room, the wording of the usable facts stands in for it."""
    if not view.knows_entity_names:
        return []
    index = view.index
    candidates = {number for term in terms for number in index.entities_by_term.get(term, ())}
    return [number for number in candidates if index.entity_terms[number] and index.entity_terms[number] <= set(terms)]
