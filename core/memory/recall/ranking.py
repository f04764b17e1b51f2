"""Collect the evidence of each entry's relevance to a query, and combine it into one score."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime

import numpy as np

from core.domain import words
from core.memory.recall import cues
from core.memory.recall.index import Mask, Positions, Scores
from core.memory.recall.parsed_query import ParsedQuery
from core.memory.recall.scores import (
    DAY_SECONDS,
    TermHits,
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
from core.memory.recall.weights import Weights

_TOP_MATCHES = 5
"""How many of the best matches lead to other entries, by their names and their meaning."""
_SHORTLIST_SIZE = 1000
"""How many entries are compared with the best matches."""
_MAX_KEYS_TO_COVER = 20
_LEADING_ENTRIES, _ENTRIES_PER_KEY = 10, 2
_SHORT_CHARS, _LONG_CHARS = 100, 400
"""The range in which an entry's length counts against it. A longer one is usually given as an excerpt."""
_FULL_COVERAGE = 1 - 1e-5
_MONTH_SECONDS = 30 * DAY_SECONDS
_MAX_CHAIN_LENGTH = 50


@dataclass(frozen=True)
class Evidence:
    """What is known about the relevance of each position of an index to one query."""

    signals: dict[str, Scores]
    """Scores from 0 to 1 that suggest that an entry is about the query. `weights.SIGNALS` describes each."""
    boosts: dict[str, Scores | Mask]
    """Features that make a relevant entry more or less likely to be the answer. `weights.BOOSTS` describes each.

    A signal or boost that does not apply to the query is left out, and counts as 0.
    """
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
    informative = parsed.eligible if parsed.wants_questions else parsed.eligible & ~view.is_own_question
    wanted = informative if parsed.wants_replies else informative & ~view.is_reply

    # What each entry says itself.
    hits = find_term_hits(view, parsed.terms, parsed.eligible)
    word_scores = _normalize(bm25(view, hits, weights), wanted)
    semantic_scores, relatedness = score_semantic(embeddings, parsed.eligible, wanted, word_scores)
    coverage = term_coverage(view, hits, parsed.keys or parsed.names)
    is_match = _match_by_content(coverage, relatedness, weights)
    signals: dict[str, Scores] = {}
    if not parsed.keys and (parsed.names or parsed.periods):
        is_match = (is_match | parsed.from_named_speaker) if parsed.names else np.ones_like(is_match)
    if parsed.periods:
        signals["sent_in_period"], signals["mentions_period"] = score_dates(view, parsed.periods, zone, weights)
        in_period = np.maximum(signals["sent_in_period"], signals["mentions_period"]) > weights.near_period
        is_match |= in_period & (relatedness >= weights.min_relatedness)
        if not parsed.keys:
            is_match &= in_period
    is_match &= parsed.eligible
    entities = _score_entities(view, parsed, hits, (word_scores + semantic_scores) / 2, is_match, weights)

    # A message also gains from its facts, and from the turns around it.
    def with_sources(scores: Scores) -> Scores:
        return propagate_to_sources(view, scores, weights.fact_to_source)

    signals["words"], signals["semantic"] = with_sources(word_scores), with_sources(semantic_scores)
    direct = (signals["words"] + signals["semantic"]) / 2
    links = with_sources(spread_to_facts(view, entities))
    if hits:
        nearby = with_sources(_normalize(score_nearby_turns(view, hits, weights), informative))
        signals["words_nearby"] = np.maximum(nearby, nearby[view.origin]) ** 2
        signals["session_words"] = _normalize(score_sessions(view, hits, weights), informative)[view.origin]
        signals["coverage"] = with_sources(coverage)
    if hits or embeddings:
        signals |= _score_context(view, parsed, direct, informative, wanted, weights)
        best = _top_matches(direct * (1 + 0.5 * parsed.from_named_speaker) * wanted, _TOP_MATCHES)
        signals["feedback"] = signals["semantic"]
        if embeddings:
            shortlist = _top_matches(direct * parsed.eligible, _SHORTLIST_SIZE)
            feedback = score_with_feedback(embeddings[0], signals["semantic"], wanted, best, shortlist)
            signals["feedback"] = with_sources(feedback)
        name_scores = _score_shared_names(view, parsed, best[is_match[best]], direct, weights)
        links = np.maximum(links, weights.shared_names * name_scores)

    # The facts of an entity that the query names are matches, and so are their messages.
    is_match |= links >= weights.fact_to_source * 0.99
    facts, sources = view.fact_sources
    is_match[sources[is_match[facts]]] = True
    if parsed.wants_replies:
        is_match |= view.is_reply & np.append(is_match, False)[view.previous[view.origin]]
    boosts = _collect_boosts(view, parsed, direct * wanted)
    if parsed.periods:
        boosts["sent_in_period"] = signals["sent_in_period"]
    exact = (coverage > _FULL_COVERAGE) & informative & ~view.is_reply & (not (parsed.names or parsed.periods))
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
        if name in evidence.signals:
            relevance += weight * evidence.signals[name]
    boost = math.log(weights.near_user) * view.user_proximity
    for name, weight in weights.boosts.items():
        if name in evidence.boosts:
            boost += np.float32(weight) * evidence.boosts[name]
    age = np.maximum(moment.timestamp() - view.index.rows["time"], 0) / _MONTH_SECONDS
    boost += math.log(weights.recency) / (1 + age)
    boost[_has_trait(view, Trait.RULE) & view.is_own] += math.log(weights.standing_instruction)
    scores: Scores = relevance * np.exp(boost) * parsed.eligible
    if not parsed.wants_questions and len(questions := np.flatnonzero(view.is_own_question & parsed.eligible)):
        questions = questions[np.argsort(-scores[questions], kind="stable")]
        scores[questions] *= weights.own_question * np.maximum(weights.question_decay ** np.arange(len(questions)), 0.1)
    outdated = view.outdated_mask(moment)
    if view.endings.by_position:
        partly_outdated = view.outdated_mask(moment, partly=True)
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


def _score_entities(
    view: AudienceView, parsed: ParsedQuery, hits: list[TermHits], direct: Scores, is_match: Mask, weights: Weights
) -> Scores:
    """Score the entities that the query points to: by name, by a matching fact, or by the words after "my"."""
    if not len(view.facts):
        return np.zeros(len(view.degree), np.float32)
    entities = score_entities(view, parsed.terms.keys() - parsed.names, direct, is_match, weights)
    if possessed := words.key_terms(" ".join(cues.find_possessed(parsed.question))):
        possessed_hits = [term_hits for term_hits in hits if term_hits.term in possessed]
        entities = np.maximum(entities, score_possessed_entities(view, possessed_hits, weights))
    return entities


def _score_context(
    view: AudienceView, parsed: ParsedQuery, direct: Scores, informative: Mask, wanted: Mask, weights: Weights
) -> dict[str, Scores]:
    """Return the signals by which a turn gains from the matches around it."""
    # The extra zero is the score of position -1, which stands for a missing neighbour.
    before = np.append(direct, np.float32(0))[view.previous[view.origin]]
    signals = {"question_before": before * view.is_answer[view.origin]}
    reaches = {"neighbours": weights.neighbours}
    if Need.DISCUSSION in parsed.needs:
        reaches["discussion"] = weights.discussion
    for name, reach in reaches.items():
        # Cubed, so that one good match outweighs many poor ones.
        spread = _normalize(spread_along_conversation(view, (direct * informative) ** 3, reach), wanted)
        signals[name] = np.maximum(spread, spread[view.origin])
    return signals


def _collect_boosts(view: AudienceView, parsed: ParsedQuery, direct: Scores) -> dict[str, Scores | Mask]:
    rows, origin = view.index.rows, view.origin
    boosts: dict[str, Scores | Mask] = {
        "named_speaker": parsed.from_named_speaker,
        "event": _has_trait(view, Trait.EVENT),
        "has_date": rows["period_last"][origin] > 0,
        "opens_conversation": view.opens_conversation[origin],
    }
    lengths = np.minimum(np.maximum(rows["stop"] - rows["start"], _SHORT_CHARS), _LONG_CHARS)
    boosts["length"] = np.log2(lengths / _SHORT_CHARS, dtype="f4")
    if not parsed.wants_questions:
        boosts["question_ratio"] = rows["question_ratio"]
    if parsed.asks_when:
        boosts["has_requested_date"] = boosts["has_date"]
    if parsed.asks_for_a_name:
        boosts["has_requested_name"] = rows["has_names"][origin]
    if Need.NUMBER in parsed.needs:
        boosts["has_requested_number"] = _has_trait(view, Trait.NUMBER)
    if Need.LATEST in parsed.needs and len(matches := _top_matches(direct, _SHORTLIST_SIZE)):
        boosts["latest"] = score_lateness(view, matches, direct[matches] ** 2)
    # "Which book did you suggest to me?" asks for no new advice, and not for the person's own words.
    if not parsed.wants_replies:
        if Need.HELP in parsed.needs:
            boosts["preference"] = _has_trait(view, Trait.PREFERENCE)
        if Need.HELP in parsed.needs or cues.is_first_person(parsed.question):
            boosts["about_self"] = _has_trait(view, Trait.ABOUT_SELF) & view.is_own[origin]
    return boosts


def _has_trait(view: AudienceView, trait: Trait) -> Mask:
    """Return the passages that have the trait, and the facts that were learned from them."""
    has_trait: Mask = view.index.rows["traits"][view.origin] & trait.value > 0
    return has_trait


def _match_by_content(coverage: Scores, relatedness: Scores, weights: Weights) -> Mask:
    """Return the entries that match the query by their own words or meaning."""
    is_match: Mask = (coverage >= weights.high_coverage) | (relatedness >= 1)
    is_match |= (coverage >= weights.low_coverage) & (relatedness >= weights.min_relatedness)
    is_match |= (coverage >= weights.medium_coverage) & np.isnan(relatedness)
    return is_match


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
