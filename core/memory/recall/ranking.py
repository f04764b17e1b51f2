"""Weighing the evidence into one score for each entry."""

from datetime import datetime

import numpy as np

from core.memory.recall.index import Mask, Scores
from core.memory.recall.signals import Evidence
from core.memory.recall.view import View
from core.memory.recall.wanted import Wanted
from core.memory.recall.weights import Weights

_MONTH_SECONDS = 30 * 86_400
_LONGEST_CHAIN = 50


def rank(view: View, wanted: Wanted, evidence: Evidence, moment: datetime, weights: Weights) -> Scores:
    about = weights.graph * evidence.links + np.float32(1e-4)
    for name, weight in weights.signals.items():
        about += np.float32(weight) * evidence.signals[name]
    leaning = np.float32(np.log(weights.near_user)) * view.nearness
    for name, weight in weights.leanings.items():
        leaning += np.float32(weight) * evidence.leanings[name]
    age = (moment.timestamp() - view.index.rows["time"]).clip(0) / _MONTH_SECONDS
    leaning += np.log(weights.newest) / (1 + age)
    leaning += np.float32(np.log(weights.twice_as_long)) * np.log2(view.length.clip(0.5, 2))
    scores: Scores = about * np.exp(leaning) * wanted.open
    if not wanted.wants_replies:
        scores[view.is_reply] *= weights.reply
    if not wanted.wants_questions:
        questions = np.flatnonzero(view.is_own_question & wanted.open)
        questions = questions[np.argsort(-scores[questions], kind="stable")]
        scores[questions] *= weights.own_question * np.maximum(
            weights.further_question ** np.arange(len(questions)), 0.1
        )
    stale = view.stale(moment)
    _put_successors_first(view, scores, stale, evidence.good)
    scores[stale] *= weights.stale
    return scores


def _put_successors_first(view: View, scores: Scores, stale: Mask, good: Mask) -> None:
    """A fact that matches gets the score of what it ended, however much better the old wording fitted the query."""
    counted = stale[view.ends.old] & good[view.ends.new]
    old, new = view.ends.old[counted], view.ends.new[counted]
    for _ in range(_LONGEST_CHAIN):
        if not (scores[old] > scores[new]).any():
            return
        np.maximum.at(scores, new, scores[old])
