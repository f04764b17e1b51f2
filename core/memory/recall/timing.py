"""Matching by date: what was said in the days that a query names, and what tells of them."""

from datetime import UTC, date, datetime, time, timedelta

import numpy as np

from core.clock import find_zone
from core.memory.recall.index import Scores
from core.memory.recall.periods import Period
from core.memory.recall.view import View
from core.memory.recall.weights import Weights

_DAY_SECONDS = 86_400


def by_date(view: View, periods: list[Period], zone: str, weights: Weights) -> tuple[Scores, Scores]:
    """How well each entry's time fits the periods, and how well the days that its text names do."""
    rows = view.index.rows
    said, told = np.zeros((2, view.size), np.float32)
    telling = np.flatnonzero(rows["tells_to"])
    tells_from, tells_to = rows["tells_from"][telling], rows["tells_to"][telling]
    for period in periods:
        if period.first == date.min or period.last.year == date.max.year:
            continue
        share = 1 if period.likeliest else weights.other_years
        start, stop = _midnight(period.first, zone), _midnight(period.last + timedelta(1), zone)
        # People tell of a thing in the days after it, and sometimes just before.
        days_off = np.maximum((start - rows["time"]) * 3, rows["time"] - stop) / _DAY_SECONDS
        near = np.flatnonzero(days_off < 5 * weights.days_after)
        fit = np.where(days_off[near] < 0, 1, weights.beside_period * np.exp(-abs(days_off[near]) / weights.days_after))
        said[near] = np.maximum(said[near], share * fit)
        overlap = np.minimum(tells_to, period.last.toordinal()) - np.maximum(tells_from, period.first.toordinal()) + 1
        told[telling] = np.maximum(told[telling], share * (overlap.clip(0) / (tells_to - tells_from + 1)) ** 0.25)
    return said, told[view.origin]


def _midnight(day: date, zone: str) -> float:
    return datetime.combine(day, time(), find_zone(zone) or UTC).timestamp()
