"""The parts that a phrase about a time is made of, such as "Friday", "at 9" or "10분 뒤", and what each one means.

Each `_read` function returns fields of `When`. It returns none if the match is no part of a time after all, and raises
`ValueError` if it is one that cannot be understood.
"""

import re
from collections.abc import Callable, Iterable
from datetime import datetime, time, timedelta
from functools import cache
from typing import Any

from dateutil.relativedelta import relativedelta

from core.domain.periods import MONTH_NUMBERS, alternation
from core.domain.reminders import LAST, wall_clock
from core.domain.when import LAST_AFTERNOON_HOUR, NIGHT, When
from core.domain.when_words import (
    COUNTS,
    DAYS_AHEAD,
    KOREAN_DAYS,
    PARTS_OF_DAY,
    PERIODS_AHEAD,
    POSITIONS,
    REPEATS,
    UNITS,
    WEEKDAYS,
)
from core.domain.zones import ZONES_BY_ABBREVIATION, zones_named

type Fields = dict[str, Any]
type _Reader = Callable[[re.Match[str]], Fields]


def _any_of(words: Iterable[str]) -> str:
    return f"(?:{alternation(words)})"


_COUNT = rf"(?:\d{{1,4}}(?:\.\d)?|{_any_of(COUNTS)})"
_LENGTH = rf"({_COUNT})(?:(?<=[\d가-힣]) ?| )({_any_of(UNITS)})(?![a-z])( and a half| ?반)?"
LENGTHS = rf"{_LENGTH}(?:,? ?(?:and )?{_LENGTH})*"
_WEEKDAY = _any_of(WEEKDAYS)
_RANGE = " to | through |-|부터 "
_BETWEEN_WEEKDAYS = rf",? and |, ?| ?[/&] ?|[과와] |{_RANGE}| (?={_WEEKDAY} (?:{_WEEKDAY}|at |오[전후]|\d))"
_WEEKDAY_LIST = rf"{_WEEKDAY}s?(?:(?:{_BETWEEN_WEEKDAYS})(?:every )?{_WEEKDAY}s?)*"
_MONTH = rf"(?P<month>{_any_of(MONTH_NUMBERS)})\.?"
_DAY, _YEAR = r"(?P<day>\d\d?)(?:st|nd|rd|th)?", r"(?:,? (?P<year>20\d\d))?"
_OF_MONTH = r"(?: of (?:the|(?P<repeats>each|every)) month)"
PART_OF_DAY = _any_of(PARTS_OF_DAY)
_ON = "(?:(?:on|by|starting|starting on|from) )?"
_AT = r"(?:(?:at )?around|at about|at|by|@)"
_HOUR = rf"(?P<hour>\d\d?|(?!an?\b){_any_of(COUNTS)})"
_HALF_OF_DAY = r" ?(?P<half>[ap]m|[ap]\.m\.?|(?<=\d)[ap])"
_END_OF_PART = (
    r"(?:(?<=[가-힣])(?:에는|에|부터|까지|(?:쯤|경| ?때| ?정각)에?|(?<=[시분반])마다)?(?![가-힣])"
    r"|(?<![가-힣])(?:에|까지|(?![\w/'’]|[.:+-]\d|-[a-z])))"
)
"""A part ends with its word, which in Korean may have a particle."""
_MIDNIGHT: Fields = {"clock": time(0), "is_midnight": True}
_ENDS_ZONE = re.compile(r" to |[:,]|$")
_ZONES_THAT_ARE_WORDS = ("central", "mountain", "pt", "ct", "mt")
"""In lower case, these more often begin the text, as in "at 9 central heating"."""


def _count(word: str) -> float:
    return COUNTS.get(word.lower()) or float(word)


def _read_lengths(match: re.Match[str]) -> Fields:
    lengths = {
        f"{UNITS[unit.lower()]}s": _count(count) + (0.5 if half else 0)
        for count, unit, half in re.findall(_LENGTH, re.sub(r"(?i)^(?:in|after|for) ", "", match[0]), re.IGNORECASE)
    }
    if lengths.keys() & {"seconds", "minutes", "hours"} and not lengths.keys() & {"months", "years"}:
        return {"delay": timedelta(**lengths)}
    if any(length % 1 for length in lengths.values()):
        raise ValueError
    return {"days_ahead": relativedelta(**lengths), "keeps_time_of_day": True}  # type: ignore[arg-type]


def _read_every(match: re.Match[str]) -> Fields:
    unit, count = UNITS[match["unit"].lower()], _count(match["count"] or "1")
    if count % 1 and unit == "hour":
        unit, count = "minute", count * 60
    if count % 1:
        raise ValueError
    return {"every": ("minute", max(1, int(count) // 60)) if unit == "second" else (unit, int(count))}


def _read_weekdays(match: re.Match[str]) -> Fields:
    text, step = match["days"].lower(), (match["step"] or "").lower()
    named = [day for word in re.findall(_WEEKDAY, text) for day in WEEKDAYS[word]]
    if is_range := re.search(_RANGE, text):
        named = [(named[0] + ahead) % 7 for ahead in range((named[-1] - named[0]) % 7 + 1)]
    fields: Fields = {"weekdays": tuple(sorted(set(named)))}
    is_plural = re.search(r"(?:day|end)s\b|평일", text)
    if step.startswith(("every", "each")) or match["each"] or is_range or is_plural:
        return fields | {"every": ("week", 2 if "other" in step else 1)}
    is_next = step in ("next", "다음")
    if text in ("weekend", "주말") and (step or match[0].endswith("에")):
        return {"weekdays": (5,)} | ({"period": ("week", 1)} if is_next else {})
    return fields | ({"skips_today": True} if is_next else {})


def _read_korean_initials(match: re.Match[str]) -> Fields:
    """Read a list of weekdays such as 매주 월수금."""
    days = {WEEKDAYS[f"{initial}요일"][0] for initial in re.findall(r"\w", match[2])}
    return {"every": REPEATS[match[1]], "weekdays": tuple(sorted(days))}


def _read_date(match: re.Match[str]) -> Fields:
    parts = {name: value.lower() for name, value in match.groupdict().items() if value}
    fields: Fields = {"position": int(parts["day"]) if parts["day"].isdigit() else LAST}
    if month := parts.get("month"):
        fields["month"] = int(month) if month.isdigit() else MONTH_NUMBERS[month[:3]]
    if not 0 < abs(fields["position"]) <= 31 or fields.get("month") == 0:
        raise ValueError
    fields |= {"year": int(parts["year"])} if "year" in parts else {}
    return fields | ({"every": ("year" if month else "month", 1)} if "repeats" in parts else {})


def _read_numeric_date(match: re.Match[str]) -> Fields:
    """25/12 and 12/25 are both Christmas, but 3/4 could be in March or in April."""
    month, day = sorted((int(match[1]), int(match[2])))
    if not month or (day <= 12 and day != month):
        raise ValueError
    return {"month": month, "position": day} | ({"year": 2000 + int(match[3]) % 100} if match[3] else {})


def _read_nth_weekday(match: re.Match[str]) -> Fields:
    fields = {"position": POSITIONS[match["nth"].lower()], "weekdays": WEEKDAYS[match["day"].lower()]}
    return fields | ({"every": ("month", 1)} if match["every"] or match["repeats"] else {})


def _read_clock(match: re.Match[str]) -> Fields:
    parts = {name: value.lower() for name, value in match.groupdict().items() if value}
    if not (parts.keys() & {"at", "half", "marker"} or ":" in match[0]):
        return {}
    hour, word = int(_count(parts["hour"])), parts.get("minute", "0")
    minute = {"반": 30, "half": 30, "quarter": 15}.get(word) or int(_count(word))
    if half := parts.get("half"):
        if not 1 <= hour <= 12:
            raise ValueError
        hour = hour % 12 + 12 * half.startswith("p")
    is_twelve_hour = not half and 1 <= hour <= 12 and not parts["hour"].startswith("0") and "second" not in parts
    if (hour, minute) == (24, 0):
        return _MIDNIGHT
    if parts.get("marker") == "to":
        hour, minute = (hour - 2) % 12 + 1 if is_twelve_hour else (hour - 1) % 24, 60 - minute
    fields: Fields = {"clock": time(hour, minute, int(parts.get("second", 0))), "is_twelve_hour": is_twelve_hour}
    # "At 7" and "at 7:30" are how people speak, whereas "7:30" alone and "at 9:00" are how a 24-hour clock is written.
    is_spoken = "minute" not in parts or bool(minute and parts.keys() & {"at", "marker"})
    return fields | {"may_be_evening": is_twelve_hour and LAST_AFTERNOON_HOUR < hour < 12 and is_spoken}


def _read_iso_time(match: re.Match[str]) -> Fields:
    moment = datetime.fromisoformat(match[1].upper())
    fields: Fields = {"zones": ("UTC",)} if moment.tzinfo else {}
    moment = wall_clock(moment, "UTC") if moment.tzinfo else moment
    return fields | {"year": moment.year, "month": moment.month, "position": moment.day, "clock": moment.time()}


def _read_zone(match: re.Match[str]) -> Fields:
    name, is_marked = match["name"], match["time"] or _ENDS_ZONE.match(match.string, match.end())
    if name.lower() in ("my", "local"):
        return {"zones": ()} if match["time"] else {}
    if name.upper() in ("UTC", "GMT"):
        return {"zones": ("UTC",)}
    if not (match["time"] or match["offset"] or "/" in name or name.lower() in ZONES_BY_ABBREVIATION):
        return {}
    if not is_marked and name in _ZONES_THAT_ARE_WORDS:
        return {}
    if not is_marked and name.istitle() and re.match(" [A-Z][a-z]", match.string[match.end() :]):
        return {}  # As in "9am Central Park".
    zones = zones_named(name)
    return {"zones": tuple(zones)} if zones else {}


def _read_duration(match: re.Match[str]) -> Fields:
    last_day = _read_lengths(match).get("days_ahead")
    return {"until": When(days_ahead=last_day)} if last_day else {}


def _read_end_of_period(match: re.Match[str]) -> Fields:
    """The end of a week is its Friday."""
    is_week = "w" in match[0].lower()
    fields: Fields = {"weekdays": (4,)} if is_week else {"position": LAST}
    return fields | ({"period": ("week" if is_week else "month", 1)} if "next" in match[0].lower() else {})


@cache
def compiled_parts() -> list[tuple[re.Pattern[str], _Reader]]:
    """The parts of a phrase, in the order in which they are tried. Most processes never read one."""
    in_words = _any_of([word for word, count in COUNTS.items() if 12 < count < 60])
    separator = rf"(?:[:.]|(?<=[a-z]) (?={in_words})| ?(?=\d\d ?[ap]m\b))"
    minutes = rf"(?:{separator}(?P<minute>\d\d|{in_words})(?::(?P<second>\d\d))?)?"
    later = "(?:뒤|후|이후|있다가?)"
    parts: list[tuple[str, _Reader]] = [
        (r"(?:on |at )?(\d{4}-\d\d-\d\dT\d\d:\d\d(?::\d\d)?(?:Z|[+-]\d\d:\d\d)?)", _read_iso_time),
        (rf"for {LENGTHS}", _read_duration),
        (
            r"(?:(?:at|by) )?(?:(?:the )?end of (?:the |this |next )?(?:week|month)|eo[wm])|월말|말(?=에|까지)",
            _read_end_of_period,
        ),
        (
            rf"(?!last \w+day\b(?! of))(?:on )?(?:the |(?P<every>every ))?(?P<nth>{_any_of(POSITIONS)})(?: ?주)? "
            rf"(?P<day>{_WEEKDAY}){_OF_MONTH}?",
            _read_nth_weekday,
        ),
        (rf"(?:every|each) (?:(?P<count>{_COUNT}) ?)?(?P<unit>{_any_of(UNITS)})", _read_every),
        (rf"(?P<count>{_COUNT}) ?(?P<unit>{_any_of(UNITS)}) ?마다", _read_every),
        (r"(매주|격주) ?((?:[,/·]? ?[월화수목금토일])+)(?:요일)?(?!,? .요일)", _read_korean_initials),
        (_any_of(REPEATS), lambda match: {"every": REPEATS[match[0].lower()]}),
        (rf"(?:in|after) (?:about |around )?{LENGTHS}(?: from now|['’]? time)?", _read_lengths),
        (rf"{LENGTHS} ?(?:from now|from today|later|{later})", _read_lengths),
        (rf"({_any_of(KOREAN_DAYS)}) ?마다", lambda match: {"every": ("day", KOREAN_DAYS[match[1]])}),
        (
            rf"({_any_of(KOREAN_DAYS)}) ?{later}",
            lambda match: {"days_ahead": relativedelta(days=KOREAN_DAYS[match[1]]), "keeps_time_of_day": True},
        ),
        (
            rf"{_ON}(?:(?P<step>every other|every|each|next|this coming|this|the(?= weekend)|다음|이번) ?)?"
            rf"(?P<days>{_WEEKDAY_LIST})(?P<each> ?마다)?",
            _read_weekdays,
        ),
        (rf"{_ON}(?P<year>\d{{4}})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)", _read_date),
        (rf"{_ON}(?P<repeats>every )?{_MONTH} (?:the )?{_DAY}{_YEAR}", _read_date),
        (rf"{_ON}(?P<repeats>every )?(?:the )?{_DAY} (?:of )?{_MONTH}{_YEAR}", _read_date),
        (r"(?P<repeats>every) (?P<day>\d\d?)(?:st|nd|rd|th)(?: of the month|(?! (?:day|week|month)))", _read_date),
        (rf"{_ON}(?:the )?(?P<day>\d\d?(?=st|nd|rd|th)|last(?= day))(?:st|nd|rd|th| day){_OF_MONTH}?", _read_date),
        (
            r"(?:(?P<year>\d{4})년 ?)?(?:(?P<month>\d\d?)월 ?)?(?P<day>\d\d?|말)일(?: ?\([월화수목금토일]\))?",
            _read_date,
        ),
        (rf"{_ON}(\d\d?)(?:/|[.-](?=\d\d?[.-]\d{{4}}))(\d\d?)(?:[/.-](\d{{4}}|\d\d))?", _read_numeric_date),
        (
            rf"{_ON}({_any_of(DAYS_AHEAD)})",
            lambda match: {"days_ahead": relativedelta(days=DAYS_AHEAD[match[1].lower()])},
        ),
        (
            rf"(?:of |early |{_ON})({_any_of(PERIODS_AHEAD)}) ?(week|month|주|달)",
            lambda match: {"period": (UNITS[match[2].lower()], PERIODS_AHEAD[match[1].lower()])},
        ),
        ("tonight|tonite", lambda _: {"days_ahead": relativedelta(), "part_of_day": NIGHT}),
        (
            rf"this ({PART_OF_DAY})",
            lambda m: {"days_ahead": relativedelta(), "part_of_day": PARTS_OF_DAY[m[1].lower()]},
        ),
        (
            rf"(?:every|each) ({PART_OF_DAY})",
            lambda m: {"every": ("day", 1), "part_of_day": PARTS_OF_DAY[m[1].lower()]},
        ),
        (
            rf"(?:(?:early|late) )?(?:in the |at |by )?({PART_OF_DAY})",
            lambda match: {"part_of_day": PARTS_OF_DAY[match[1].lower()]},
        ),
        (rf"(?:{_AT} )?(?:12 ?)?(?:noon|midday|정오)", lambda _: {"clock": time(12)}),
        (rf"(?:{_AT} )?(?:12 ?)?(?:midnight|자정)", lambda _: _MIDNIGHT),
        (rf"(?P<hour>{_COUNT}) ?(?P<marker>시)(?: ?(?P<minute>{_COUNT}(?= ?분)|반)(?: ?분)?)?", _read_clock),
        (
            rf"(?:{_AT} )?(?:a )?(?P<minute>half(?= past)|quarter|{_COUNT}(?= past)) (?P<marker>past|to) "
            rf"{_HOUR}(?:{_HALF_OF_DAY})?",
            _read_clock,
        ),
        (
            rf"(?P<at>{_AT} ?)?{_HOUR}{minutes}(?:{_HALF_OF_DAY}| (?P<marker>o['’]?clock))?(?:-?ish| sharp)?",
            _read_clock,
        ),
        (rf"(?=\d){LENGTHS}", _read_lengths),
        (r"한국 ?시간(?:으로| 기준(?:으로)?)?", lambda _: {"zones": ("Asia/Seoul",)}),
        (
            r"\(?(?P<name>(?:UTC|GMT)(?P<offset>[+-]\d\d?)|[a-z]+/[a-z_/-]+|(?:(?:new|los|hong|sao) )?[a-z]+)"
            r"(?P<time>(?: standard| daylight)? time)?\)?",
            _read_zone,
        ),
    ]
    return [(re.compile(f"(?:{pattern}){_END_OF_PART}", re.IGNORECASE), read) for pattern, read in parts]
