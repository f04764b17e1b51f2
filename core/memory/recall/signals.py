"""All that is known of how each entry bears on a query, before it is weighed."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from core.memory.recall import cues, lexical, timing, walking, words
from core.memory.recall.index import Mask, Positions, Scores
from core.memory.recall.meaning import Probe
from core.memory.recall.view import View
from core.memory.recall.wanted import Wanted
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
    good: Mask
    exact: Mask
    """What somebody told, in all the words of a query that names no speaker and no day."""


def gather(view: View, wanted: Wanted, probes: Sequence[Probe], zone: str, weights: Weights) -> Evidence:
    rows, origin = view.index.rows, view.origin
    told = wanted.open if wanted.wants_questions else wanted.open & ~view.is_own_question
    hits = lexical.look_up(view, wanted.terms, wanted.open)
    by_words = _scaled(lexical.bm25(view, hits, weights), told)
    by_meaning, relatedness = _meaning(probes, wanted.open, told, by_words)
    covered = lexical.coverage(view, hits, wanted.keys or wanted.names)
    good = (covered >= weights.most_words) | (relatedness >= 1)
    good |= (covered >= weights.some_words) & (relatedness >= weights.faintly_related)
    good |= (covered >= weights.half_the_words) & np.isnan(relatedness)
    said_then, tells_of_then = timing.by_date(view, wanted.periods, zone, weights)
    in_period = np.maximum(said_then, tells_of_then) > weights.beside_period
    good |= in_period & (relatedness >= weights.faintly_related)
    if not wanted.keys and (wanted.periods or wanted.names):
        good = (good | wanted.by_named) if wanted.names else np.ones_like(good)
        good &= in_period if wanted.periods else True
    good &= wanted.open

    reached = walking.walk(view, wanted.terms.keys() - wanted.names, (by_words + by_meaning) / 2, good, weights)
    by_words, by_meaning = (walking.lend(view, each, weights.fact_to_source) for each in (by_words, by_meaning))
    nearby = walking.lend(view, _scaled(lexical.nearby(view, hits, weights), told), weights.fact_to_source)
    direct = (by_words + by_meaning) / 2
    spoken = np.append(direct * told, np.float32(0))
    before, after = view.previous[origin], view.next[origin]
    best = _best(spoken[:-1] * (1 + 0.5 * wanted.by_named))
    signals = {
        "words": by_words,
        "meaning": by_meaning,
        "words_nearby": np.maximum(nearby, nearby[origin]),
        "turn_after": spoken[after],
        "second_before": spoken[view.previous[before]],
        "question_before": np.append(direct, np.float32(0))[before] * view.answers[origin],
        "sitting_words": _scaled(lexical.by_sitting(view, hits, weights), told)[origin],
        "sitting_best": _best_of_sitting(view, spoken)[origin],
        "said_then": said_then,
        "tells_of_then": tells_of_then,
    }
    leanings: dict[str, Scores | Mask] = {
        "named_speaker": wanted.by_named,
        "said_then": said_then,
        "dated_for_when": (rows["tells_to"][origin] > 0) & wanted.asks_when,
        "named_for_which": rows["has_names"][origin] & wanted.asks_for_a_name,
        "asking": rows["asking"] * (not wanted.wants_questions),
        "opens": view.previous[before] < 0,
    }
    links = walking.lend(view, reached, weights.fact_to_source)
    links = np.maximum(links, weights.named_in_best * _sharing_names(view, wanted, best[good[best]], direct, weights))
    good |= links >= weights.fact_to_source * 0.99
    good[view.stated[1][good[view.stated[0]]]] = True
    if wanted.wants_replies:
        good |= view.is_reply & np.append(good, False)[before]
    exact = np.isclose(covered, 1) & told & ~view.is_reply & (not (wanted.names or wanted.periods))
    return Evidence(signals, leanings, links, good & wanted.open, exact)


def _scaled(scores: Scores, among: Mask) -> Scores:
    top = float((scores * among).max()) or float(scores.max())
    return np.asarray(np.minimum(scores / max(top, 1e-9), 1), np.float32)


def _meaning(probes: Sequence[Probe], is_open: Mask, told: Mask, by_words: Scores) -> tuple[Scores, Scores]:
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


def _best_of_sitting(view: View, scores: Scores) -> Scores:
    sittings = view.index.rows["sitting"][view.turns]
    tops, found = np.zeros(len(view.sitting_terms), np.float32), np.zeros(view.size, np.float32)
    np.maximum.at(tops, sittings, scores[view.turns])
    found[view.turns] = tops[sittings]
    return found


def _sharing_names(view: View, wanted: Wanted, best: Positions, direct: Scores, weights: Weights) -> Scores:
    """A match such as "my dog is Rex" leads to whatever names Rex, before the graph has learned either."""
    strength: dict[str, float] = {}
    for at in best[::-1]:
        named = words.terms(" ".join(cues.names_in(view.index.passage(at))))
        strength |= dict.fromkeys(set(named) - wanted.terms.keys() - view.name_terms, float(direct[at]))
    found = np.zeros(view.size, np.float32)
    for hits in lexical.look_up(view, strength, wanted.open):
        found[hits.at] = np.maximum(found[hits.at], hits.weight * min(1, (weights.hub_facts / len(hits.at)) ** 0.5))
    return found
