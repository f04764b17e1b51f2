"""Collect the evidence on how each entry bears on a query, and weigh it into one score."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

import numpy as np

from core.domain import words
from core.memory.recall import cues
from core.memory.recall.index import Mask, Positions, Scores
from core.memory.recall.parsed_query import ParsedQuery
from core.memory.recall.scores import (
    bm25,
    find_term_hits,
    propagate_to_sources,
    score_dates,
    score_graph_neighbours,
    score_nearby_turns,
    score_sessions,
    term_coverage,
)
from core.memory.recall.semantic import QueryEmbedding
from core.memory.recall.view import AudienceView
from core.memory.recall.weights import Weights

_BEST = 5
"""How many of the best matches lead on to others."""
_LEAST_SPREAD = 0.15
"""Cosines closer than this to the mean are not stretched to a full score."""


@dataclass(frozen=True)
class Evidence:
    signals: dict[str, Scores]
    """From 0 to 1: reasons to think that an entry is about the query."""
    leanings: dict[str, Scores | Mask]
    """What makes an entry that is about the query more or less likely to answer it."""
    links: Scores
    """Reached through the graph, or through a name in the best matches."""
    is_match: Mask
    exact: Mask
    """What somebody told, in all the words of a query that names no speaker and no day."""


def collect_evidence(
    view: AudienceView, wanted: ParsedQuery, probes: Sequence[QueryEmbedding], zone: str, weights: Weights
) -> Evidence:
    rows, origin = view.index.rows, view.origin
    told = wanted.open if wanted.wants_questions else wanted.open & ~view.is_own_question
    hits = find_term_hits(view, wanted.terms, wanted.open)
    by_words = _scaled(bm25(view, hits, weights), told)
    by_meaning, relatedness = _meaning(probes, wanted.open, told, by_words)
    covered = term_coverage(view, hits, wanted.keys or wanted.names)
    good = (covered >= weights.high_coverage) | (relatedness >= 1)
    good |= (covered >= weights.low_coverage) & (relatedness >= weights.min_relatedness)
    good |= (covered >= weights.medium_coverage) & np.isnan(relatedness)
    said_then, tells_of_then = score_dates(view, wanted.periods, zone, weights)
    in_period = np.maximum(said_then, tells_of_then) > weights.near_period
    good |= in_period & (relatedness >= weights.min_relatedness)
    if not wanted.keys and (wanted.periods or wanted.names):
        good = (good | wanted.from_named_speaker) if wanted.names else np.ones_like(good)
        good &= in_period if wanted.periods else True
    good &= wanted.open

    reached = score_graph_neighbours(
        view, wanted.terms.keys() - wanted.names, (by_words + by_meaning) / 2, good, weights
    )
    by_words, by_meaning = (propagate_to_sources(view, each, weights.fact_to_source) for each in (by_words, by_meaning))
    nearby = propagate_to_sources(view, _scaled(score_nearby_turns(view, hits, weights), told), weights.fact_to_source)
    direct = (by_words + by_meaning) / 2
    spoken = np.append(direct * told, np.float32(0))
    before, after = view.previous[origin], view.next[origin]
    best = _best(spoken[:-1] * (1 + 0.5 * wanted.from_named_speaker))
    signals = {
        "words": by_words,
        "meaning": by_meaning,
        "words_nearby": np.maximum(nearby, nearby[origin]),
        "turn_after": spoken[after],
        "second_before": spoken[view.previous[before]],
        "question_before": np.append(direct, np.float32(0))[before] * view.answers[origin],
        "sitting_words": _scaled(score_sessions(view, hits, weights), told)[origin],
        "sitting_best": _best_of_sitting(view, spoken)[origin],
        "said_then": said_then,
        "tells_of_then": tells_of_then,
    }
    leanings: dict[str, Scores | Mask] = {
        "named_speaker": wanted.from_named_speaker,
        "said_then": said_then,
        "dated_for_when": (rows["tells_to"][origin] > 0) & wanted.asks_when,
        "named_for_which": rows["has_names"][origin] & wanted.asks_for_a_name,
        "asking": rows["asking"] * (not wanted.wants_questions),
        "opens": view.previous[before] < 0,
    }
    links = propagate_to_sources(view, reached, weights.fact_to_source)
    links = np.maximum(links, weights.shared_names * _sharing_names(view, wanted, best[good[best]], direct, weights))
    good |= links >= weights.fact_to_source * 0.99
    good[view.stated[1][good[view.stated[0]]]] = True
    if wanted.wants_replies:
        good |= view.is_reply & np.append(good, False)[before]
    exact = np.isclose(covered, 1) & told & ~view.is_reply & (not (wanted.names or wanted.periods))
    return Evidence(signals, leanings, links, good & wanted.open, exact)


def _scaled(scores: Scores, among: Mask) -> Scores:
    top = float((scores * among).max()) or float(scores.max())
    return np.asarray(np.minimum(scores / max(top, 1e-9), 1), np.float32)


def _meaning(probes: Sequence[QueryEmbedding], is_open: Mask, told: Mask, by_words: Scores) -> tuple[Scores, Scores]:
    """A score, for which words stand in where there is no vector, and the cosine over the model's `related` or NaN."""
    scores, relatedness = by_words.copy(), np.full(len(by_words), np.nan, np.float32)
    for probe in reversed(probes):
        cosines = probe.table.cosines(probe.vector, len(by_words))
        known = is_open & ~np.isnan(cosines)
        if known.any():
            sample = cosines[known & told] if (known & told).any() else cosines[known]
            floor = min(float(sample.mean()), probe.related)
            np.copyto(
                scores, ((cosines - floor) / max(float(sample.max()) - floor, _LEAST_SPREAD)).clip(0, 1), where=known
            )
            np.copyto(relatedness, cosines / probe.related, where=known)
    return scores, relatedness


def _best(scores: Scores) -> Positions:
    least = np.partition(scores, -min(_BEST, len(scores)))[-min(_BEST, len(scores))]
    top = np.flatnonzero(scores >= max(least, 1e-6))
    return top[np.argsort(-scores[top], kind="stable")[:_BEST]]


def _best_of_sitting(view: AudienceView, scores: Scores) -> Scores:
    sittings = view.index.rows["sitting"][view.turns]
    tops, found = np.zeros(len(view.session_lengths), np.float32), np.zeros(view.size, np.float32)
    np.maximum.at(tops, sittings, scores[view.turns])
    found[view.turns] = tops[sittings]
    return found


def _sharing_names(
    view: AudienceView, wanted: ParsedQuery, best: Positions, direct: Scores, weights: Weights
) -> Scores:
    """A match such as "my dog is Rex" leads to whatever names Rex, before the graph has learned either."""
    strength: dict[str, float] = {}
    for at in best[::-1]:
        named = words.tokenize(" ".join(cues.find_proper_names(view.index.passage(at))))
        strength |= dict.fromkeys(set(named) - wanted.terms.keys() - view.name_terms, float(direct[at]))
    found = np.zeros(view.size, np.float32)
    for hits in find_term_hits(view, strength, wanted.open):
        found[hits.at] = np.maximum(found[hits.at], hits.weight * min(1, (weights.hub_degree / len(hits.at)) ** 0.5))
    return found


_MONTH_SECONDS = 30 * 86_400
_LONGEST_CHAIN = 50


def rank(view: AudienceView, wanted: ParsedQuery, evidence: Evidence, moment: datetime, weights: Weights) -> Scores:
    about = weights.graph * evidence.links + np.float32(1e-4)
    for name, weight in weights.signals.items():
        about += np.float32(weight) * evidence.signals[name]
    leaning = np.float32(np.log(weights.near_user)) * view.nearness
    for name, weight in weights.leanings.items():
        leaning += np.float32(weight) * evidence.leanings[name]
    age = (moment.timestamp() - view.index.rows["time"]).clip(0) / _MONTH_SECONDS
    leaning += np.log(weights.newest) / (1 + age)
    leaning += np.float32(np.log(weights.length_factor)) * np.log2(view.length.clip(0.5, 2))
    scores: Scores = about * np.exp(leaning) * wanted.open
    if not wanted.wants_replies:
        scores[view.is_reply] *= weights.reply
    if not wanted.wants_questions:
        questions = np.flatnonzero(view.is_own_question & wanted.open)
        questions = questions[np.argsort(-scores[questions], kind="stable")]
        scores[questions] *= weights.own_question * np.maximum(weights.question_decay ** np.arange(len(questions)), 0.1)
    stale = view.stale(moment)
    _put_successors_first(view, scores, stale, evidence.is_match)
    scores[stale] *= weights.stale
    return scores


def _put_successors_first(view: AudienceView, scores: Scores, stale: Mask, good: Mask) -> None:
    """A fact that matches gets the score of what it ended, however much better the old wording fitted the query."""
    counted = stale[view.ends.old] & good[view.ends.new]
    old, new = view.ends.old[counted], view.ends.new[counted]
    for _ in range(_LONGEST_CHAIN):
        if not (scores[old] > scores[new]).any():
            return
        np.maximum.at(scores, new, scores[old])
