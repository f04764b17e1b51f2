"""Find the periods that a text mentions, such as "last week" or "3월에", relative to the day it was written."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import MAXYEAR, MINYEAR, date, timedelta
from functools import lru_cache

from dateutil.relativedelta import relativedelta


def word_table[T](words_by_value: dict[T, str]) -> dict[str, T]:
    """Map each of the words, which are separated by `|`, to its value."""
    return {word: value for value, words in words_by_value.items() for word in words.split("|")}


def alternation(words: Iterable[str]) -> str:
    """Return a pattern that matches the longest of the words."""
    return "|".join(sorted(words, key=len, reverse=True))


type _Parser = Callable[[re.Match[str], date], list[Period]]

_YEARS_BACK = 10
_MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
_WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday".split()  # noqa: SIM905
_SEASONS = {"spring": 3, "summer": 6, "autumn": 9, "fall": 9, "winter": 12, "봄": 3, "여름": 6, "가을": 9, "겨울": 12}
"""The first month of each season in the northern hemisphere."""


_DAYS = word_table(
    {
        -2: "day before yesterday|그저께|그제|一昨日|前天",
        -1: "yesterday|last night|어제|어젯밤|昨日|昨天",
        0: "today|tonight|this morning|this afternoon|this evening|오늘|今日|今天",
        1: "tomorrow|내일|明日|明天",
        2: "day after tomorrow|모레|明後日|后天",
    }
)
_STEPS = word_table({-2: "지지난|재작", -1: "last|past|지난|저번|작|先|去|昨|上个|上"})
_STEPS |= word_table({0: "this|이번|올|今|这个|这|本"})
_STEPS |= word_table({1: "next|다음|내|来|明|下个|下"})
_UNITS = word_table({0: "day|일|日|天", 1: "week|주일|주|週間|週|周|星期", 2: "month|개월|달|ヶ月|か月|个月|月"})
_UNITS |= word_table({3: "year|년|해|年", 4: "weekend|주말|週末|周末"})
_DAY, _WEEK, _MONTH, _YEAR, _WEEKEND = range(5)
_COUNTS = word_table({1: "a|an|one|한|일", 2: "two|couple of|couple|두", 3: "three|few|세|몇", 4: "four|네", 5: "five"})
_COUNTS |= word_table({6: "six", 7: "seven", 8: "eight", 9: "nine", 10: "ten"})


MONTH_NUMBERS = {word: number for number, name in enumerate(_MONTHS, 1) for word in (name, name[:3])} | {"sept": 9}
_MONTH_NAME = rf"(?P<month>{alternation(MONTH_NUMBERS)})\b\.?"
_DAY_NUMBER = r"(?P<day>\d\d?)(?:st|nd|rd|th)?\b"
_YEAR_NUMBER = r"(?:(?:,| of)? ?(?P<year>[12]\d{3})\b| (?:of )?(?P<years>last|this|next) year\b)"
_CJK_YEAR = r"(?:(?P<year>\d{4})[년年] ?|(?P<years>재작|작|올|내|去|昨|今|来|明)[년해年] ?)"
_SEASON = "(?P<month>spring|summer|autumn|fall|winter)"
_COUNT = rf"(\d{{1,3}}|{alternation(_COUNTS)})"
_WEEKDAY_WORDS = [*_WEEKDAYS, "mon", "tue", "tues", "wed", "thurs", "fri"]
_STEP = "(?P<step>last|this|next)"
_HAS_YEAR, _NON_ASCII = "0", "한"
"""Triggers that stand for any text with four digits in a row, and for any that may be Korean, Japanese or Chinese."""


@dataclass(frozen=True)
class Period:
    """A range of days that includes both ends."""

    first: date
    last: date
    is_most_likely: bool = True
    """False for the other years of a date that was given without one."""


def find_periods(text: str, today: date) -> tuple[list[Period], str]:
    """Return the periods that the text mentions, and the text with those mentions blanked out."""
    periods: list[Period] = []
    triggers = _TRIGGERS.intersection(re.findall("[a-z]+", text.lower()))
    if re.search(r"\d{4}", text):
        triggers |= {_HAS_YEAR}
    if not text.isascii():
        triggers |= {_NON_ASCII}
    for pattern, parse in _parsers_for(triggers):
        for match in pattern.finditer(text):
            with suppress(ValueError, OverflowError, KeyError):  # 31 February, or 5,000 years ago.
                periods += [_require_in_range(period) for period in parse(match, today)]
                text = text[: match.start()] + " " * len(match[0]) + text[match.end() :]
    return periods, text


def _require_in_range(period: Period) -> Period:
    """Reject the calendar's first and last years, in which converting a day to another time zone can overflow."""
    if period.first.year == MINYEAR or period.last.year == MAXYEAR:
        raise ValueError
    return period


def _period_containing(day: date, unit: int) -> Period:
    if unit == _DAY:
        return Period(day, day)
    if unit in (_WEEK, _WEEKEND):
        monday = day - timedelta(day.weekday())
        return Period(monday + timedelta(5 if unit == _WEEKEND else 0), monday + timedelta(6))
    first = day.replace(day=1, month=day.month if unit == _MONTH else 1)
    return Period(first, _shift(first, unit, 1) - timedelta(1))


def _shift(day: date, unit: int, count: int) -> date:
    if unit in (_MONTH, _YEAR):
        return day + relativedelta(months=count * (12 if unit == _YEAR else 1))
    return day + timedelta(count * (1 if unit == _DAY else 7))


def _parse_calendar_date(match: re.Match[str], today: date) -> list[Period]:
    """Parse a day, month or season. With no year and no "last", "this" or "next", return it for several years."""
    parts = {name: value.lower() for name, value in match.groupdict().items() if value}
    word = parts["month"]
    month = int(word) if word.isdigit() else _SEASONS.get(word) or MONTH_NUMBERS[word[:3]]

    def in_year(year: int) -> tuple[date, date]:
        first = date(year, month, int(parts.get("day", 1)))
        months = 3 if word in _SEASONS else 1
        return first, first if "day" in parts else _shift(first, _MONTH, months) - timedelta(1)

    def every_year() -> Iterator[tuple[date, date]]:
        for year in range(today.year + 1, today.year - _YEARS_BACK, -1):
            with suppress(ValueError):
                yield in_year(year)

    if "year" in parts or "years" in parts:
        return [Period(*in_year(int(parts.get("year") or today.year + _STEPS[parts["years"]])))]
    candidates, step = list(every_year()), _STEPS.get(parts.get("step", ""))
    if step is None:
        latest = [days for days in candidates if days[0] <= today][:1]
        return [Period(*days, is_most_likely=days in latest) for days in candidates]
    if step < 0:
        return [Period(*days) for days in candidates if days[1] < today][:1]
    if step > 0:
        return [Period(*days) for days in candidates if days[0] > today][-1:]
    return [Period(*min(candidates, key=lambda days: min(abs(end - today) for end in days)))]


def _parse_year(match: re.Match[str], today: date) -> list[Period]:
    return [_period_containing(date(int(match[1] or match[2]), 1, 1), _YEAR)]


def _parse_relative_day(match: re.Match[str], today: date) -> list[Period]:
    return [_period_containing(today + timedelta(_DAYS[match[1].lower()]), _DAY)]


def _parse_relative_unit(match: re.Match[str], today: date) -> list[Period]:
    unit = _UNITS[match[2].lower()]
    return [_period_containing(_shift(today, unit, _STEPS[match[1].lower()]), unit)]


def _parse_count(word: str) -> int:
    return int(word) if word.isdigit() else _COUNTS[word.lower()]


def _parse_ago(match: re.Match[str], today: date) -> list[Period]:
    unit = _UNITS[match[2].lower()]
    return [_period_containing(_shift(today, unit, -_parse_count(match[1])), unit)]


def _parse_recent(match: re.Match[str], today: date) -> list[Period]:
    return [Period(_shift(today, _UNITS[match[2].lower()], -_parse_count(match[1] or "1")), today)]


def _parse_weekday(match: re.Match[str], today: date) -> list[Period]:
    step, word = _STEPS.get((match[1] or "").lower()), match[2].lower()
    weekday = "월화수목금토일".index(word) if len(word) == 1 else [name[:3] for name in _WEEKDAYS].index(word[:3])
    ahead = weekday - today.weekday()
    if step is None:
        days = -(-ahead % 7)
    elif step == 0 or "주" in match[0]:
        days = ahead + 7 * step
    else:
        days = (ahead % 7 or 7) if step > 0 else -(-ahead % 7 or 7)
    return [_period_containing(today + timedelta(days), _DAY)]


@lru_cache(maxsize=1024)
def _parsers_for(triggers: frozenset[str]) -> list[tuple[re.Pattern[str], _Parser]]:
    """Compile on first use: most queries name no period, and a command should not start by compiling them all."""
    needed = (parser for parser in _PARSERS if not triggers.isdisjoint(parser[0]))
    return [(re.compile(pattern, re.IGNORECASE), parse) for _, pattern, parse in needed]


# The trigger words, the pattern and its parser, in the order in which they are tried.
# A pattern runs only on a text that contains one of its triggers.
_PARSERS: list[tuple[Collection[str], str, _Parser]] = [
    ([_HAS_YEAR], r"(?<!\d)(?P<year>\d{4})[-/.] ?(?P<month>\d\d?)[-/.] ?(?P<day>\d\d?)(?!\d)", _parse_calendar_date),
    (MONTH_NUMBERS, rf"\b{_DAY_NUMBER} (?:of )?{_MONTH_NAME}{_YEAR_NUMBER}?", _parse_calendar_date),
    (MONTH_NUMBERS, rf"\b{_MONTH_NAME} (?:the )?{_DAY_NUMBER}{_YEAR_NUMBER}?", _parse_calendar_date),
    (MONTH_NUMBERS, rf"\b{_MONTH_NAME}{_YEAR_NUMBER}", _parse_calendar_date),
    # Alone, May and March may be verbs and April a friend.
    (
        MONTH_NUMBERS,
        rf"\b(?:{_STEP}|(?:back )?in|during|since|early|late|mid|(?:end|start|week) of)[ -]{_MONTH_NAME}",
        _parse_calendar_date,
    ),
    (_SEASONS, rf"\b{_SEASON}{_YEAR_NUMBER}", _parse_calendar_date),
    (_SEASONS, rf"\b(?:{_STEP}|(?:in|during|over) the) {_SEASON}\b", _parse_calendar_date),
    (
        [_NON_ASCII],
        rf"{_CJK_YEAR}?(?<!\d)(?P<month>1[0-2]|0?[1-9])[월月](?: ?(?P<day>\d\d?)[일日号])?에?",
        _parse_calendar_date,
    ),
    (
        [_NON_ASCII],
        rf"(?:{_CJK_YEAR}|(?P<step>지난|이번|올|다음) ?)(?P<month>봄|여름|가을|겨울)에?",
        _parse_calendar_date,
    ),
    (
        [_HAS_YEAR],
        r"\b(?:(?:back )?in|during|of|since) ((?:19|20)\d\d)\b|(?<!\d)((?:19|20)\d\d)[년年]에?",
        _parse_year,
    ),
    (["last", "past"], rf"\b(?:the last|past) (?:{_COUNT} )?(day|week|month|year)s?\b(?! of)", _parse_recent),
    ([_NON_ASCII], rf"(?:지난|최근) ?{_COUNT} ?(주일|일|주|개월|달|년)(?:간| 동안)", _parse_recent),
    (["ago", "back"], rf"\b{_COUNT} (day|week|weekend|month|year)s? (?:ago|back)\b", _parse_ago),
    ([_NON_ASCII], rf"{_COUNT} ?(주일|일|주|개월|달|년|日|天|週間|周|ヶ月|か月|个月|年) ?[전前]에?", _parse_ago),
    (_WEEKDAY_WORDS, rf"\b(?:{_STEP}|on) ({alternation(_WEEKDAY_WORDS)})\b", _parse_weekday),
    ([_NON_ASCII], r"(?:(지지난|지난|저번|이번|다음) ?주? ?)?([월화수목금토일])요일에?", _parse_weekday),
    (_UNITS, rf"(?<!the )\b{_STEP} (weekend|week|month|year)\b", _parse_relative_unit),
    ([_NON_ASCII], r"\b(지지난|지난|저번|이번|다음) ?(주말|주|달|해)에?", _parse_relative_unit),
    ([_NON_ASCII], r"\b(재작|작|내|올)(년|해)에?", _parse_relative_unit),
    ([_NON_ASCII], r"(先|去|昨|上个|上|今|这个|这|本|来|明|下个|下)(週末|周末|週|周|星期|月|年)", _parse_relative_unit),
    (
        [_NON_ASCII, *(phrase.split()[-1] for phrase in _DAYS)],
        rf"(?<![a-z가-힣])({alternation(_DAYS)})(?![a-z])",
        _parse_relative_day,
    ),
]
_TRIGGERS = frozenset(trigger for triggers, _, _ in _PARSERS for trigger in triggers)
