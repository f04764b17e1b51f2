"""Matching through the graph: from the facts and entities that match, to the other facts of those entities."""

from collections.abc import Collection

import numpy as np

from core.memory.recall.index import Mask, Scores
from core.memory.recall.view import View
from core.memory.recall.weights import Weights


def walk(view: View, terms: Collection[str], direct: Scores, good: Mask, weights: Weights) -> Scores:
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
    lit *= np.minimum(1, np.sqrt(weights.hub_facts / np.maximum(view.degree, 1)))
    lit[_named(view, terms)] = 1
    lit[view.is_user] = 0
    reached[view.facts] = lit[view.entities].max(axis=0)
    return reached


def lend(view: View, scores: Scores, share: float = 1) -> Scores:
    """Each message gets at least this share of the score of a fact that it states."""
    facts, sources = view.stated
    lent = scores.copy()
    np.maximum.at(lent, sources, share * scores[facts])
    return lent


def _named(view: View, terms: Collection[str]) -> list[int]:
    """A name may come from any audience. In a shared room, the wording of the usable facts stands in for it."""
    if not view.knows_entity_names:
        return []
    index = view.index
    candidates = {number for term in terms for number in index.entities_by_term.get(term, ())}
    return [number for number in candidates if index.entity_terms[number] and index.entity_terms[number] <= set(terms)]
