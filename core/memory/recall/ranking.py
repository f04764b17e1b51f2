"""Collect the evidence of each entry's relevance to a query, and combine it into one score."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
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
    score_entities,
    score_lateness,
    score_nearby_turns,
    score_possessed_entities,
    score_sessions,
    spread_along_conversation,
    spread_to_entities,
    spread_to_facts,
    term_coverage,
)
from core.memory.recall.semantic import QueryEmbedding, score_semantic, score_with_feedback
from core.memory.recall.traits import Need, Trait
from core.memory.recall.view import AudienceView
from core.memory.recall.weights import Reach, Weights

_TOP_MATCHES = 5
"""How many of the best matches lead to other entries, by their names and their meaning."""
_SHORTLIST_SIZE = 1000
"""How many entries are compared with the best matches."""
_MAX_KEYS_TO_COVER = 20
_LEADING_ENTRIES, _ENTRIES_PER_KEY = 10, 2
_SHORT_CHARS, _LONG_CHARS = 100, 400
"""The range in which an entry's length counts against it. A longer one is usually given as an excerpt."""
_MONTH_SECONDS = 30 * 86_400
_MAX_CHAIN_LENGTH = 50


@dataclass(frozen=True)
class Evidence:
    """What is known about the relevance of each position of an index to one query."""

    signals: dict[str, Scores]
    """Scores from 0 to 1 that suggest that an entry is about the query. `weights.SIGNALS` describes each."""
    boosts: dict[str, Scores | Mask]
    """Features that make a relevant entry more or less likely to be the answer. `weights.BOOSTS` describes each."""
    links: Scores
    """Scores for entries that are reached through the graph, or through a name in the best matches."""
    entities: Scores
    """For each entity, how strongly the query points to it."""
    is_match: Mask
    """The entries that match well enough for a search that wants only matches."""
    exact: Mask
    """People's statements that contain every key term of a query that names no speaker and no period."""
    relatedness: Scores
    """Each entry's cosine divided by the model's similarity threshold, or NaN if it has no vector."""
    key_hits: list[Positions]
    """For each key term, rarest first, the statements that contain it."""


def collect_evidence(
    view: AudienceView, parsed: ParsedQuery, embeddings: Sequence[QueryEmbedding], zone: str, weights: Weights
) -> Evidence:
    origin = view.origin
    informative = parsed.eligible if parsed.wants_questions else parsed.eligible & ~view.is_own_question
    wanted = informative if parsed.wants_replies else informative & ~view.is_reply
    hits = find_term_hits(view, parsed.terms, parsed.eligible)
    word_scores = _normalize(bm25(view, hits, weights), wanted)
    semantic_scores, relatedness = score_semantic(embeddings, parsed.eligible, wanted, word_scores)
    coverage = term_coverage(view, hits, parsed.keys or parsed.names)
    sent_in_period, mentions_period = score_dates(view, parsed.periods, zone, weights)
    in_period = np.maximum(sent_in_period, mentions_period) > weights.near_period
    is_match = _direct_matches(parsed, coverage, relatedness, in_period, weights)

    entities = score_entities(
        view, parsed.terms.keys() - parsed.names, (word_scores + semantic_scores) / 2, is_match, weights
    )
    if possessed := words.key_terms(" ".join(cues.find_possessed(parsed.question))):
        possessed_hits = [term_hits for term_hits in hits if term_hits.term in possessed]
        entities = np.maximum(entities, score_possessed_entities(view, possessed_hits, weights))
    word_scores = propagate_to_sources(view, word_scores, weights.fact_to_source)
    semantic_scores = propagate_to_sources(view, semantic_scores, weights.fact_to_source)
    nearby = _normalize(score_nearby_turns(view, hits, weights), informative)
    nearby = propagate_to_sources(view, nearby, weights.fact_to_source)
    direct = (word_scores + semantic_scores) / 2
    turn_scores = direct * informative
    best = _top_matches(turn_scores * (1 + 0.5 * parsed.from_named_speaker) * wanted, _TOP_MATCHES)
    feedback = semantic_scores
    if embeddings:
        shortlist = _top_matches(direct * parsed.eligible, _SHORTLIST_SIZE)
        feedback = score_with_feedback(embeddings[0], semantic_scores, wanted, best, shortlist)

    def score_context(reach: Reach) -> Scores:
        # Cubed, so that one good match outweighs many poor ones.
        spread = _normalize(spread_along_conversation(view, turn_scores**3, reach), wanted)
        return np.maximum(spread, spread[origin])

    before = view.previous[origin]
    signals = {
        "words": word_scores,
        "coverage": propagate_to_sources(view, coverage, weights.fact_to_source),
        "semantic": semantic_scores,
        "feedback": propagate_to_sources(view, feedback, weights.fact_to_source),
        "words_nearby": np.maximum(nearby, nearby[origin]) ** 2,
        "neighbours": score_context(weights.neighbours),
        "discussion": score_context(weights.discussion) if Need.DISCUSSION in parsed.needs else np.zeros_like(direct),
        # The extra zero is the score of position -1, which stands for a missing neighbour.
        "question_before": np.append(direct, np.float32(0))[before] * view.is_answer[origin],
        "session_words": _normalize(score_sessions(view, hits, weights), informative)[origin],
        "sent_in_period": sent_in_period,
        "mentions_period": mentions_period,
    }
    boosts = _collect_boosts(view, parsed, turn_scores * wanted) | {"sent_in_period": sent_in_period}
    links = propagate_to_sources(view, spread_to_facts(view, entities), weights.fact_to_source)
    name_scores = _score_shared_names(view, parsed, best[is_match[best]], direct, weights)
    links = np.maximum(links, weights.shared_names * name_scores)
    is_match |= links >= weights.fact_to_source * 0.99
    facts, sources = view.fact_sources
    is_match[sources[is_match[facts]]] = True
    if parsed.wants_replies:
        is_match |= view.is_reply & np.append(is_match, False)[before]
    exact = np.isclose(coverage, 1) & informative & ~view.is_reply & (not (parsed.names or parsed.periods))
    key_hits = [found.positions[wanted[found.positions]] for found in hits if found.term in parsed.keys]
    return Evidence(signals, boosts, links, entities, is_match & parsed.eligible, exact, relatedness, key_hits)


def score_next_entities(view: AudienceView, evidence: Evidence, moment: datetime, weights: Weights) -> Scores:
    """Score the entities that a current fact links to those that the query points to.

    A link counts for more if it bears on the query: "my sister's dog" leads on to Rex rather than to her employer.
    """
    links = spread_to_facts(view, evidence.entities) * ~view.outdated_mask(moment)
    direct = (evidence.signals["words"] + evidence.signals["semantic"]) / 2
    links *= weights.second_step + (1 - weights.second_step) * direct
    return spread_to_entities(view, links[view.facts], weights)


def add_proposals(
    view: AudienceView, parsed: ParsedQuery, evidence: Evidence, proposed: Scores, weights: Weights
) -> Evidence:
    """Add the scores of the facts that the graph database proposed, to those facts and their source messages."""
    links = propagate_to_sources(view, proposed, weights.fact_to_source)
    is_match = evidence.is_match | ((links >= weights.second_step_match) & parsed.eligible)
    return replace(evidence, links=np.maximum(evidence.links, links), is_match=is_match)


def rank(view: AudienceView, parsed: ParsedQuery, evidence: Evidence, moment: datetime, weights: Weights) -> Scores:
    """Return each entry's final score, by the formula in `weights.py`."""
    relevance = weights.graph * evidence.links + np.float32(1e-4)
    for name, weight in weights.signals.items():
        relevance += np.float32(weight) * evidence.signals[name]
    boost = np.float32(np.log(weights.near_user)) * view.user_proximity
    for name, weight in weights.boosts.items():
        boost += np.float32(weight) * evidence.boosts[name]
    age = (moment.timestamp() - view.index.rows["time"]).clip(0) / _MONTH_SECONDS
    boost += np.log(weights.recency) / (1 + age)
    boost += np.float32(np.log(weights.standing_instruction)) * (_has_trait(view, Trait.RULE) & view.is_own)
    scores: Scores = relevance * np.exp(boost) * parsed.eligible
    if not parsed.wants_questions:
        questions = np.flatnonzero(view.is_own_question & parsed.eligible)
        questions = questions[np.argsort(-scores[questions], kind="stable")]
        scores[questions] *= weights.own_question * np.maximum(weights.question_decay ** np.arange(len(questions)), 0.1)
    outdated, partly_outdated = view.outdated_mask(moment), view.outdated_mask(moment, partly=True)
    _promote_successors(view, scores, outdated | partly_outdated, evidence.is_match)
    scores[partly_outdated & ~outdated] *= weights.partly_outdated
    scores[outdated] *= weights.outdated
    if Need.SEVERAL_THINGS in parsed.needs:
        _cover_key_terms(scores, [positions[~outdated[positions]] for positions in evidence.key_hits])
    return scores


def _cover_key_terms(scores: Scores, key_hits: Sequence[Positions]) -> None:
    """Raise the best entries for each key term to the last of the leading ones, if they rank lower.

    Otherwise "the date, the budget and the contract" would be answered with twenty messages about the first two.
    """
    floor = scores[_top_matches(scores, _LEADING_ENTRIES)].min(initial=scores.max())
    for positions in key_hits[:_MAX_KEYS_TO_COVER]:
        best = positions[_top_matches(scores[positions], _ENTRIES_PER_KEY)]
        scores[best] = np.maximum(scores[best], floor * 0.999)


def _collect_boosts(view: AudienceView, parsed: ParsedQuery, direct: Scores) -> dict[str, Scores | Mask]:
    rows, origin, needs = view.index.rows, view.origin, parsed.needs
    # "Which book did you suggest to me?" asks for no new advice, and not for the person's own words.
    wants_help = Need.HELP in needs and not parsed.wants_replies
    is_personal = wants_help or (cues.is_first_person(parsed.question) and not parsed.wants_replies)
    has_date = rows["period_last"][origin] > 0
    matches = _top_matches(direct, _SHORTLIST_SIZE) if Need.LATEST in needs else np.zeros(0, np.intp)
    return {
        "named_speaker": parsed.from_named_speaker,
        "has_requested_date": has_date & parsed.asks_when,
        "has_requested_name": rows["has_names"][origin] & parsed.asks_for_a_name,
        "has_requested_number": _has_trait(view, Trait.NUMBER) & (Need.NUMBER in needs),
        "latest": score_lateness(view, matches, direct[matches] ** 2),
        "preference": _has_trait(view, Trait.PREFERENCE) & wants_help,
        "about_self": _has_trait(view, Trait.ABOUT_SELF) & view.is_own[origin] & is_personal,
        "event": _has_trait(view, Trait.EVENT),
        "has_date": has_date,
        "question_ratio": rows["question_ratio"] * (not parsed.wants_questions),
        "opens_conversation": view.opens_conversation[origin],
        "length": np.log2((rows["stop"] - rows["start"]).clip(_SHORT_CHARS, _LONG_CHARS) / _SHORT_CHARS, dtype="f4"),
    }


def _has_trait(view: AudienceView, trait: Trait) -> Mask:
    """Return the passages that have the trait, and the facts that were learned from them."""
    has_trait: Mask = view.index.rows["traits"][view.origin] & trait.value > 0
    return has_trait


def _direct_matches(
    parsed: ParsedQuery, coverage: Scores, relatedness: Scores, in_period: Mask, weights: Weights
) -> Mask:
    """Return the entries that match the query by their own words, meaning, date or speaker."""
    is_match: Mask = (coverage >= weights.high_coverage) | (relatedness >= 1)
    is_match |= (coverage >= weights.low_coverage) & (relatedness >= weights.min_relatedness)
    is_match |= (coverage >= weights.medium_coverage) & np.isnan(relatedness)
    is_match |= in_period & (relatedness >= weights.min_relatedness)
    if not parsed.keys and (parsed.periods or parsed.names):
        is_match = (is_match | parsed.from_named_speaker) if parsed.names else np.ones_like(is_match)
        if parsed.periods:
            is_match &= in_period
    return is_match & parsed.eligible


def _normalize(scores: Scores, mask: Mask) -> Scores:
    """Scale the scores so that the best one within the mask is 1, and cap the others at 1."""
    top = float((scores * mask).max()) or float(scores.max())
    return np.asarray(np.minimum(scores / max(top, 1e-9), 1), np.float32)


def _top_matches(scores: Scores, count: int) -> Positions:
    """Return the positions of the best scores above zero, best first."""
    threshold = np.partition(scores, -count)[-count] if count < len(scores) else 0
    top = np.flatnonzero(scores >= max(threshold, 1e-6))
    return top[np.argsort(-scores[top], kind="stable")[:count]]


def _score_shared_names(
    view: AudienceView, parsed: ParsedQuery, best: Positions, direct: Scores, weights: Weights
) -> Scores:
    """Score the entries that share a proper name with the best matches.

    "My dog is Rex" thus leads to whatever mentions Rex, even before any fact has been extracted.
    """
    strength: dict[str, float] = {}
    for position in best[::-1]:
        names = words.tokenize(" ".join(cues.find_proper_names(view.index.passage(position))))
        strength |= dict.fromkeys(set(names) - parsed.terms.keys() - view.name_terms, float(direct[position]))
    entry_scores = np.zeros(view.size, np.float32)
    for hits in find_term_hits(view, strength, parsed.eligible):
        score = hits.weight * min(1, (weights.hub_degree / len(hits.positions)) ** 0.5)
        entry_scores[hits.positions] = np.maximum(entry_scores[hits.positions], score)
    return entry_scores


def _promote_successors(view: AudienceView, scores: Scores, outdated: Mask, is_match: Mask) -> None:
    """Raise a matching fact to the score of the entry that it replaced, whose text may fit the query better."""
    applies = outdated[view.endings.replaced] & is_match[view.endings.replacements]
    old, new = view.endings.replaced[applies], view.endings.replacements[applies]
    for _ in range(_MAX_CHAIN_LENGTH):
        if not (scores[old] > scores[new]).any():
            return
        np.maximum.at(scores, new, scores[old])
