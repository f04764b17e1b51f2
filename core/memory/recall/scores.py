"""Score the entries of an index by their words, their dates, and their neighbours in the graph."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta

import numpy as np

from core.domain.clock import find_zone
from core.domain.periods import Period
from core.memory.recall.index import Mask, Positions, Scores
from core.memory.recall.view import AudienceView
from core.memory.recall.weights import Reach, Weights

_MAX_QUERY_TERMS = 96
"""A longer query is searched by its rarest terms."""
_TURN_CHARS = 40
"""What a turn adds to the distance between its neighbours, apart from its text."""
DAY_SECONDS = 86_400


@dataclass(frozen=True)
class TermHits:
    """The positions at which one query term occurs, and how often at each."""

    term: str
    weight: float
    idf: float
    positions: Positions
    counts: Scores


def find_term_hits(view: AudienceView, terms: Mapping[str, float], mask: Mask) -> list[TermHits]:
    """Look up the weighted terms among the masked entries, the most distinctive term first."""
    term_hits = []
    for term in sorted(terms.keys() & view.index.postings.keys()):
        posted, counts = view.index.postings[term]
        positions = np.array(posted, np.intp)
        included = mask[positions]
        if included.any():
            # A question that is asked many times must not make its words look common.
            frequency = int((included & ~view.is_own_question[positions]).sum())
            rarity = idf(view.total_frequency(term, frequency), view.count)
            term_hits.append(TermHits(term, terms[term], rarity, positions[included], np.array(counts, "f4")[included]))
    return sorted(term_hits, key=lambda hits: -hits.weight * hits.idf)[:_MAX_QUERY_TERMS]


def bm25(view: AudienceView, term_hits: list[TermHits], weights: Weights) -> Scores:
    scores = np.zeros(view.size, np.float32)
    for hits in term_hits:
        saturated = _saturate(hits.counts, view.relative_length[hits.positions], weights)
        scores[hits.positions] += hits.weight * hits.idf * saturated
    return scores


def term_coverage(view: AudienceView, term_hits: list[TermHits], keys: Collection[str]) -> Scores:
    """Return the share of the key terms that each entry contains, weighted by inverse document frequency."""
    shares = np.zeros(view.size, np.float32)
    total = len(keys) * idf(1, view.count)
    for hits in term_hits:
        if hits.term in keys:
            shares[hits.positions] += hits.idf
            total += hits.idf - idf(1, view.count)
    return shares / max(total, 1e-9)


def score_nearby_turns(view: AudienceView, term_hits: list[TermHits], weights: Weights) -> Scores:
    """Score each turn by the query terms in it and in the turns around it.

    Each term counts once, at its nearest turn, so neighbours that complete a match beat those that repeat it.
    """
    scores = np.zeros(view.size + 1, np.float32)
    for hits in term_hits:
        later = earlier = hits.positions[~view.is_own_question[hits.positions]]
        rings = [hits.positions]
        for _ in weights.neighbour_decay[1:]:
            later, earlier = view.next[later], view.previous[earlier]
            rings.append(np.concatenate([later, earlier]))
        # NumPy keeps the last value for a repeated position, so the nearest ring goes last.
        shares = np.repeat(weights.neighbour_decay[::-1], [len(ring) for ring in rings[::-1]])
        scores[np.concatenate(rings[::-1])] += hits.weight * hits.idf * shares
    return scores[:-1]


def spread_along_conversation(view: AudienceView, scores: Scores, reach: Reach) -> Scores:
    """Add to each turn the scores of the turns around it, which fade with the amount of text in between.

    Measuring in characters lets a match reach over many one-line messages, but not over a long one.
    """
    rows = view.index.rows
    # The extra zeros belong to position -1, which stands for a missing neighbour.
    own = np.append(scores, np.float32(0))
    fade = np.exp((rows["start"] - rows["stop"] - _TURN_CHARS) / (2 * reach.chars), dtype=np.float32)
    fade = np.append(fade, np.float32(0))
    total = -own
    for link in (view.previous, view.next):
        summed, share = own, fade * fade[link]
        for _ in range(reach.turns.bit_length()):  # Each round doubles the number of turns in the sum.
            summed, share, link = summed + share * summed[link], share * share[link], link[link]
        total += summed
    return total[:-1]


def score_lateness(view: AudienceView, matches: Positions, strengths: Scores) -> Scores:
    """Place each entry in time among the matches, from -0.5 before the first to 0.5 from the last on."""
    times = view.index.rows["time"]
    order = np.argsort(times[matches], kind="stable")
    shares = np.cumsum(strengths[order]) / strengths.sum()
    return np.asarray(np.interp(times, times[matches[order]], shares, left=0) - 0.5, np.float32)


def score_sessions(view: AudienceView, term_hits: list[TermHits], weights: Weights) -> Scores:
    """Give each turn the BM25 score of its whole session."""
    sessions, sizes = view.index.rows["session"], view.session_lengths
    count = max(int(np.count_nonzero(sizes)), 1)
    length = sizes / max(sizes.sum() / count, 1)
    totals = np.zeros(len(sizes))
    for hits in term_hits:
        informative = ~(view.is_fact[hits.positions] | view.is_own_question[hits.positions])
        counts = np.bincount(sessions[hits.positions[informative]], hits.counts[informative], len(sizes))
        saturated = counts / (counts + weights.session_saturation * (0.25 + 0.75 * length))
        totals += hits.weight * idf(int(np.count_nonzero(counts)), count) * saturated
    scores = np.zeros(view.size, np.float32)
    scores[view.turns] = totals[sessions[view.turns]]
    return scores


def score_dates(view: AudienceView, periods: list[Period], zone: str, weights: Weights) -> tuple[Scores, Scores]:
    """Return how well each entry's own time fits the periods, and how well the days that it mentions do."""
    rows = view.index.rows
    sent, mentioned = np.zeros((2, view.size), np.float32)
    dated = np.flatnonzero(rows["period_last"])
    period_first, period_last = rows["period_first"][dated], rows["period_last"][dated]
    for period in periods:
        if period.first == date.min or period.last.year == date.max.year:
            continue
        share = 1 if period.is_most_likely else weights.other_years
        start, stop = midnight(period.first, zone), midnight(period.last + timedelta(1), zone)
        # People mention an event in the days after it, and sometimes just before.
        days_off = np.maximum((start - rows["time"]) * 3, rows["time"] - stop) / DAY_SECONDS
        near = np.flatnonzero(days_off < 5 * weights.days_after)
        fit = np.where(days_off[near] < 0, 1, weights.near_period * np.exp(-abs(days_off[near]) / weights.days_after))
        sent[near] = np.maximum(sent[near], share * fit)
        first, last = period.first.toordinal(), period.last.toordinal()
        overlap = np.minimum(period_last, last) - np.maximum(period_first, first) + 1
        overlap_share = overlap.clip(0) / (period_last - period_first + 1)
        mentioned[dated] = np.maximum(mentioned[dated], share * overlap_share**0.25)
    return sent, mentioned[view.origin]


def score_entities(
    view: AudienceView, terms: Collection[str], direct: Scores, is_match: Mask, weights: Weights
) -> Scores:
    """Score each entity, other than the user node, by how strongly the query points to it."""
    seeds = direct[view.facts] * is_match[view.facts] * (1 + view.user_proximity[view.facts])
    # The best fact propagates a full score, unless it is weak compared with the matching messages.
    entity_scores = spread_to_entities(view, (seeds / float(seeds.max(initial=1))) ** 3, weights)
    entity_scores[_named_entities(view, terms)] = 1
    entity_scores[view.is_user] = 0
    return entity_scores


def score_possessed_entities(view: AudienceView, term_hits: list[TermHits], weights: Weights) -> Scores:
    """Score the user node's neighbours by the words after "my" in the query, so that "my sister" points to Mina.

    The word may be in the fact that links the two, or in its message. The rest of the query need not match.
    """
    of_user = view.is_user[view.entities].any(axis=0)
    seeds = np.zeros(len(view.facts), np.float32)
    for hits in term_hits:
        has_term = np.zeros(view.size, np.bool_)
        has_term[hits.positions] = True
        linking = of_user & (has_term[view.facts] | has_term[view.origin[view.facts]])
        score = weights.possessed / math.sqrt(max(int(linking.sum()), 1))
        seeds[linking] = np.maximum(seeds[linking], score)
    return spread_to_entities(view, seeds, weights)


def spread_to_entities(view: AudienceView, fact_scores: Scores, weights: Weights) -> Scores:
    """Give each entity the best score of its facts, which are in the order of `view.facts`. Hubs get less."""
    entity_scores = np.zeros(len(view.degree), np.float32)
    for entities in view.entities:
        np.maximum.at(entity_scores, entities, fact_scores)
    entity_scores *= np.minimum(1, np.sqrt(weights.hub_degree / np.maximum(view.degree, 1)))
    entity_scores[view.is_user] = 0
    return entity_scores


def spread_to_facts(view: AudienceView, entity_scores: Scores) -> Scores:
    """Give each fact the better score of its two entities."""
    scores = np.zeros(view.size, np.float32)
    scores[view.facts] = np.maximum(*entity_scores[view.entities])
    return scores


def propagate_to_sources(view: AudienceView, scores: Scores, share: float = 1) -> Scores:
    """Raise each passage's score to at least `share` of the score of any fact that it states."""
    facts, sources = view.fact_sources
    if not len(facts):
        return scores
    propagated = scores.copy()
    np.maximum.at(propagated, sources, share * scores[facts])
    return propagated


def _saturate(counts: Scores, length: Scores, weights: Weights) -> Scores:
    damping = weights.bm25_k1 * (1 - weights.bm25_b + weights.bm25_b * length)
    return np.asarray(counts / (counts + damping), np.float32)


def idf(frequency: int, count: int) -> float:
    frequency = max(frequency, 1)
    return math.log(1 + (max(count - frequency, 0) + 0.5) / (frequency + 0.5))


def midnight(day: date, zone: str) -> float:
    return datetime.combine(day, time(), find_zone(zone) or UTC).timestamp()


def _named_entities(view: AudienceView, terms: Collection[str]) -> list[int]:
    """Return the entities whose whole name is among the terms.

    An entity's name may come from any audience, so a shared room gets none, and relies on the text of its visible
    facts.
    """
    if not view.knows_entity_names:
        return []
    index = view.index
    candidates = {number for term in terms for number in index.entities_by_term.get(term, ())}
    return [number for number in candidates if index.entity_terms[number] and index.entity_terms[number] <= set(terms)]
