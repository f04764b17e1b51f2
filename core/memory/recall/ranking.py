"""Scoring what an audience may hear against a query."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from core.journal.records import Kind
from core.memory.recall import words
from core.memory.recall.index import FACT, KINDS
from core.memory.recall.query import Query
from core.memory.recall.view import View
from core.models.embedding import Vectors

type Scores = NDArray[np.float32]


@dataclass(frozen=True)
class Weights:
    words: float = 1.0
    meaning: float = 0.6
    near_user: float = 1.1
    reply: float = 0.6
    stale: float = 0.5


@dataclass(frozen=True)
class Ranking:
    scores: Scores
    matches: NDArray[np.bool_]


def rank(view: View, query: Query, cosines: Vectors | None, related: float, user: int, weights: Weights) -> Ranking:
    rows = view.index.rows
    lexical = np.zeros(len(rows), np.float32)
    count = int(view.usable.sum())
    length = rows["terms"] / max(float(rows["terms"][view.usable].mean()), 1)
    for term in set(words.query_terms(query.text)) & view.index.postings.keys():
        at, times = map(np.array, view.index.postings[term])
        held = int(view.usable[at].sum())
        lexical[at] += np.log(1 + (count - held + 0.5) / (held + 0.5)) * times * 2.2 / (times + 0.3 + 0.9 * length[at])
    lexical *= view.usable
    scores = weights.words * lexical / max(float(lexical.max()), 1e-9)
    matches = lexical > 0
    if cosines is not None:
        scores += weights.meaning * np.clip(np.nan_to_num(cosines), 0, 1)
        matches |= cosines >= related
    scores[(rows["kind"] == FACT) & ((rows["subject"] == user) | (rows["object"] == user))] *= weights.near_user
    scores[rows["kind"] == KINDS[Kind.REPLY]] *= weights.reply
    scores[view.stale] *= weights.stale
    return Ranking(scores, matches)
