"""Read when a reminder is due from English or Korean, such as "Friday 9:00", "every weekday at 9" or "10분 뒤"."""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime, time, timedelta
from functools import cache
from typing import Any

from dateutil.relativedelta import relativedelta

from core.domain.clock import ZONES_BY_ABBREVIATION, find_zone
from core.domain.memories import MemoryRefusal, Reason
from core.domain.reminders import LAST, wall_clock
from core.domain.when import LAST_AFTERNOON_HOUR, NIGHT, When
from core.domain.when_words import (
    COUNTS,
    DAYS_AHEAD,
    KOREAN_DAYS,
    MONTH_NAMES,
    PARTS_OF_DAY,
    PERIODS_AHEAD,
    POSITIONS,
    REPEATS,
    UNITS,
    WEEKDAYS,
)

_MAX_PHRASE_CHARS = 120

type _Fields = dict[str, Any]


def parse_when(text: str) -> When:
    """Read a phrase that says only when."""
    text = re.sub(r"(?i)^(?:to|until|till|for|by) ", "", " ".join(text.split()).rstrip(".!"))
    fields, rest = _read_start(text, is_whole=True)
    if rest or not fields:
        raise MemoryRefusal(Reason.TIME_IS_UNREADABLE)
    return When(**fields)


def split_when(text: str) -> tuple[When, str]:
    """Split "on Friday to call Bob", "to call Bob at 5" or "tomorrow to call Bob at 5" into the time and the rest.

    A time of which only a part can be read is refused, because the reminder would come at the wrong moment.
    """
    fields, rest = _read_start(" ".join(text.split()))
    starts_with_amount = fields.keys() & {"clock", "delay"} and _AMOUNT.match(rest)
    if fields and _UNREAD_TIME.match(rest) and not starts_with_amount:
        raise MemoryRefusal(Reason.TIME_IS_UNREADABLE)
    if "delay" not in fields:
        (more, before), after = _read_end(rest), ""
        if not more and (purpose := _PURPOSE.search(rest)):  # As in "to call Bob at 5 about the lease".
            (more, before), after = _read_end(rest[: purpose.start()]), rest[purpose.start() :]
        repeats_a_part = fields.keys() & more.keys() or (When(**fields).names_day and When(**more).names_day)
        if more and not (repeats_a_part or _TAKES_A_TIME.search(before)):
            if any(match.end() == len(before) for match in _UNREAD_BEFORE_TIME.finditer(rest)):
                raise MemoryRefusal(Reason.TIME_IS_UNREADABLE)
            fields, rest = fields | more, before + after
    early_clock = not fields.keys() & {"clock", "delay"} and _EARLY_CLOCK.match(rest)
    if not fields or (early_clock and not _TAKES_A_TIME.search(early_clock["before"].strip())):
        raise MemoryRefusal(Reason.TIME_IS_UNREADABLE)
    return When(**fields), _LEAD_IN.sub("", rest).strip()


def _read_end(text: str) -> tuple[_Fields, str]:
    """Read the longest time that ends the text, and return it with the words before it."""
    for space in re.compile(" ").finditer(text, max(0, len(text) - _MAX_PHRASE_CHARS)):
        phrase = text[space.end() :].rstrip(".!?")
        if not re.fullmatch(_ORDINARY_ENDING, phrase, re.IGNORECASE):
            with suppress(MemoryRefusal):
                fields, rest = _read_start(phrase, is_whole=True)
                if fields and not rest:
                    return fields, text[: space.start()].rstrip(",")
    return {}, text


def _read_start(text: str, *, is_whole: bool = False) -> tuple[_Fields, str]:
    """Read parts from the start of the text until one is unknown, or says again what an earlier one said."""
    fields: _Fields = {}
    while True:
        for pattern, read in _compiled_parts():
            match = pattern.match(text)
            try:
                more = match and read(match)
            except (ValueError, OverflowError):
                raise MemoryRefusal(Reason.TIME_IS_UNREADABLE) from None
            if not (match and more) or not _continues(
                fields, more, match[0], is_whole or _ENDS.match(text, match.end())
            ):
                continue
            fields, text = fields | more, text[match.end() :].lstrip(" ,")
            break
        else:
            return fields, text


def _continues(fields: _Fields, more: _Fields, phrase: str, ends_time: object) -> bool:
    """Whether a part belongs to the time. In "at 9 daily standup" and "at 9 morning pills", it begins the text."""
    if fields.keys() & more.keys() or ("until" in more and "every" not in fields):
        return False
    if "zone" in more:
        return "clock" in fields | more
    if more.keys() & {"delay", "days_ahead"} and re.fullmatch(_LENGTHS, phrase, re.IGNORECASE):
        return not fields
    if "clock" in fields and "part_of_day" in more and not phrase.isascii():  # Korean puts it before the hour.
        return False
    is_one_word = phrase.isascii() and phrase.isalpha() and "days_ahead" not in more
    return bool(ends_time) or not (is_one_word and "clock" in fields and more.keys() & {"every", "part_of_day"})


def _any_of(words: dict[str, Any] | list[str]) -> str:
    return f"(?:{'|'.join(sorted(words, key=len, reverse=True))})"


_COUNT = rf"(?:\d{{1,4}}(?:\.\d)?|{_any_of(COUNTS)})"
_LENGTH = rf"({_COUNT})(?:(?<=[\d가-힣]) ?| )({_any_of(UNITS)})(?![a-z])( and a half| ?반)?"
_LENGTHS = rf"{_LENGTH}(?:,? ?(?:and )?{_LENGTH})*"
_WEEKDAY = _any_of(WEEKDAYS)
_WEEKDAY_LIST = rf"{_WEEKDAY}s?(?:(?:,? and |, ?| ?[/&] ?| to | through |-|[과와] )(?:every )?{_WEEKDAY}s?)*"
_MONTH = rf"(?P<month>{_any_of([*MONTH_NAMES, *(name[:3] for name in MONTH_NAMES), 'sept'])})\.?"
_DAY, _YEAR = r"(?P<day>\d\d?)(?:st|nd|rd|th)?", r"(?:,? (?P<year>20\d\d))?"
_OF_MONTH = r"(?: of (?:the|(?P<repeats>each|every)) month)"
_PART = _any_of(PARTS_OF_DAY)
_ON = "(?:(?:on|by|starting|starting on|from) )?"
_AT = r"(?:(?:at )?around|at about|at|by|@)"
_HOUR = rf"(?P<hour>\d\d?|(?!an?\b){_any_of(COUNTS)})"
_HALF_OF_DAY = r" ?(?P<half>[ap]m|[ap]\.m\.?)"
_END_OF_PART = (
    r"(?:(?<=[가-힣])(?:에는|에|부터|까지|(?:쯤|경)에?|(?<=[시분반])마다)?(?![가-힣])"
    r"|(?<![가-힣])(?:에|까지|(?![\w/'’]|[.:+-]\d|-[a-z])))"
)

_ENDS = re.compile(r",? (?:to|at|on|that|about)\b|[:,]|$", re.IGNORECASE)
_UNREAD_TIME = re.compile(
    r"(?:(?:at|and|or|on|to|-) )*\d|(?:and|or|but|except|until|till|after|before|between|from|every|past)\b"
    r"|(?:to (?:two|three|four|five|six|seven|eight|nine|ten|eleven|twelve)|(?:next|this) (?:week|month|year)|week"
    r"|(?:UTC|GMT)\S+|(?-i:(?:[A-Z]\w+ ){1,2})time|전에?|제외\w*|빼고|말고)(?![\w'’-])",
    re.IGNORECASE,
)
_AMOUNT = re.compile(r"(?!(?:15|30|45)\b)\d")
"""A number after a whole time begins the text, unless it could be that time's minutes."""
_UNREAD_BEFORE_TIME = re.compile(
    rf"\b(?:and|or|but|not|except|past|between|\d\S* to|(?:once|twice|times) (?:a|per) \w+|{_LENGTHS}(?= from ))\b",
    re.IGNORECASE,
)
_EARLY_CLOCK = re.compile(
    r"(?!(?:to|that) |about \D|[:–—-])(?:about )?+(?P<before>(?:\S+ ){0,3}?)\d\d?(?::\d\d\b| ?[ap]m\b|시(?!간))",
    re.IGNORECASE,
)
_PURPOSE = re.compile(r" (?:about|because|so that) ", re.IGNORECASE)
_TAKES_A_TIME = re.compile(r"\b(?:for|about|until|till|before|after|of|from|since|last|every|the)$", re.IGNORECASE)
_ORDINARY_ENDING = rf"(?!eod)[a-z]{{3}}|(?!at |eod){_PART}|{_LENGTHS}"
"""As in "get some sun", "say good night" and "boil the eggs 10 minutes"."""
_LEAD_IN = re.compile(r"^(?:[:–—-] ?)?(?:(?:to|that|about) )?", re.IGNORECASE)


def _count(word: str) -> float:
    return COUNTS.get(word.lower()) or float(word)


def _read_lengths(match: re.Match[str]) -> _Fields:
    lengths = {
        f"{UNITS[unit.lower()]}s": _count(count) + (0.5 if half else 0)
        for count, unit, half in re.findall(_LENGTH, re.sub(r"(?i)^(?:in|after|for) ", "", match[0]), re.IGNORECASE)
    }
    if lengths.keys() & {"seconds", "minutes", "hours"} and not lengths.keys() & {"months", "years"}:
        return {"delay": timedelta(**lengths)}
    if any(length % 1 for length in lengths.values()):
        raise ValueError
    return {"days_ahead": relativedelta(**lengths), "keeps_time_of_day": True}  # type: ignore[arg-type]


def _read_every(match: re.Match[str]) -> _Fields:
    unit, count = UNITS[match["unit"].lower()], _count(match["count"] or "1")
    if count % 1 and unit == "hour":
        unit, count = "minute", count * 60
    if count % 1:
        raise ValueError
    return {"every": ("minute", max(1, int(count) // 60)) if unit == "second" else (unit, int(count))}


def _read_weekdays(match: re.Match[str]) -> _Fields:
    text, step = match["days"].lower(), (match["step"] or "").lower()
    named = [day for word in re.findall(_WEEKDAY, text) for day in WEEKDAYS[word]]
    if is_range := re.search(" to | through |-", text):
        named = [(named[0] + ahead) % 7 for ahead in range((named[-1] - named[0]) % 7 + 1)]
    fields: _Fields = {"weekdays": tuple(sorted(set(named)))}
    is_plural = re.search(r"(?:day|end)s\b|평일", text)
    if step.startswith(("every", "each")) or match["each"] or is_range or is_plural:
        return fields | {"every": ("week", 2 if "other" in step else 1)}
    if text in ("weekend", "주말") and step:
        return {"weekdays": (5,)}
    return fields | ({"skips_today": True} if step in ("next", "다음") else {})


def _read_korean_initials(match: re.Match[str]) -> _Fields:
    """Read a list of weekdays such as 매주 월수금."""
    days = {WEEKDAYS[f"{initial}요일"][0] for initial in re.findall(r"\w", match[2])}
    return {"every": REPEATS[match[1]], "weekdays": tuple(sorted(days))}


def _read_date(match: re.Match[str]) -> _Fields:
    parts = {name: value.lower() for name, value in match.groupdict().items() if value}
    fields: _Fields = {"position": int(parts["day"]) if parts["day"].isdigit() else LAST}
    if month := parts.get("month"):
        fields["month"] = int(month) if month.isdigit() else [name[:3] for name in MONTH_NAMES].index(month[:3]) + 1
    if not 0 < abs(fields["position"]) <= 31 or fields.get("month") == 0:
        raise ValueError
    fields |= {"year": int(parts["year"])} if "year" in parts else {}
    return fields | ({"every": ("year" if month else "month", 1)} if "repeats" in parts else {})


def _read_numeric_date(match: re.Match[str]) -> _Fields:
    """25/12 and 12/25 are both Christmas, but 3/4 could be in March or in April."""
    month, day = sorted((int(match[1]), int(match[2])))
    if not month or (day <= 12 and day != month):
        raise ValueError
    return {"month": month, "position": day} | ({"year": 2000 + int(match[3]) % 100} if match[3] else {})


def _read_nth_weekday(match: re.Match[str]) -> _Fields:
    fields = {"position": POSITIONS[match["nth"].lower()], "weekdays": WEEKDAYS[match["day"].lower()]}
    return fields | ({"every": ("month", 1)} if match["every"] or match["repeats"] else {})


def _read_clock(match: re.Match[str]) -> _Fields:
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
    if parts.get("marker") == "to":
        hour, minute = (hour - 2) % 12 + 1 if is_twelve_hour else (hour - 1) % 24, 60 - minute
    fields: _Fields = {"clock": time(hour, minute, int(parts.get("second", 0))), "is_twelve_hour": is_twelve_hour}
    return fields | {"may_be_evening": is_twelve_hour and LAST_AFTERNOON_HOUR < hour < 12 and "minute" not in parts}


def _read_iso_time(match: re.Match[str]) -> _Fields:
    moment = datetime.fromisoformat(match[0].upper())
    fields: _Fields = {"zone": "UTC"} if moment.tzinfo else {}
    moment = wall_clock(moment, "UTC") if moment.tzinfo else moment
    return fields | {"year": moment.year, "month": moment.month, "position": moment.day, "clock": moment.time()}


def _read_zone(match: re.Match[str]) -> _Fields:
    name = match["name"]
    if match["offset"]:  # The zones under Etc have their sign the other way round.
        name = f"Etc/GMT{-int(match['offset']):+}"
    elif name.upper() in ("UTC", "GMT"):
        name = "UTC"
    elif "/" not in name:
        if name.lower() not in ZONES_BY_ABBREVIATION or not (name.isupper() or len(name) > 2):
            return {}
        [name] = ZONES_BY_ABBREVIATION[name.lower()]  # Raises if several places use the abbreviation.
    return {"zone": name} if find_zone(name) else {}


def _read_until(match: re.Match[str]) -> _Fields:
    if match["length"]:
        last_day = _read_lengths(match).get("days_ahead")
        return {"until": When(days_ahead=last_day)} if last_day else {}
    fields, rest = _read_start(match["day"], is_whole=True)
    return {"until": When(**fields)} if not rest and When(**fields).names_day else {}


@cache
def _compiled_parts() -> list[tuple[re.Pattern[str], Callable[[re.Match[str]], _Fields]]]:
    """The parts of a phrase, in the order in which they are tried. Most processes never read one."""
    in_words = _any_of([word for word, count in COUNTS.items() if 12 < count < 60])
    separator = rf"(?:[:.]|(?<=[a-z]) (?={in_words})| ?(?=\d\d ?[ap]m\b))"
    minutes = rf"(?:{separator}(?P<minute>\d\d|{in_words})(?::(?P<second>\d\d))?)?"
    later = "(?:뒤|후|이후|있다가?)"
    parts: list[tuple[str, Callable[[re.Match[str]], _Fields]]] = [
        (r"\d{4}-\d\d-\d\dT\d\d:\d\d(?::\d\d)?(?:Z|[+-]\d\d:\d\d)?", _read_iso_time),
        (rf"(?:until|till) (?P<day>.{{3,30}}?)(?= to | at |,? that |:|$)|for (?P<length>{_LENGTHS})", _read_until),
        (
            rf"(?:on )?(?:the |(?P<every>every ))?(?P<nth>{_any_of(POSITIONS)})(?: ?주)? "
            rf"(?P<day>{_WEEKDAY}){_OF_MONTH}?",
            _read_nth_weekday,
        ),
        (rf"(?:every|each) (?:(?P<count>{_COUNT}) ?)?(?P<unit>{_any_of(UNITS)})", _read_every),
        (rf"(?P<count>{_COUNT}) ?(?P<unit>{_any_of(UNITS)}) ?마다", _read_every),
        (r"(매주|격주) ?((?:[,/·]? ?[월화수목금토일])+)(?:요일)?", _read_korean_initials),
        (_any_of(REPEATS), lambda match: {"every": REPEATS[match[0].lower()]}),
        (rf"(?:in|after) {_LENGTHS}(?: from now|['’]? time)?|{_LENGTHS} ?(?:from now|later|{later})", _read_lengths),
        (
            rf"({_any_of(KOREAN_DAYS)}) ?{later}",
            lambda match: {"days_ahead": relativedelta(days=KOREAN_DAYS[match[1]]), "keeps_time_of_day": True},
        ),
        (
            rf"{_ON}(?:(?P<step>every other|every|each|next|this|다음|이번) ?)?"
            rf"(?P<days>{_WEEKDAY_LIST})(?P<each> ?마다)?",
            _read_weekdays,
        ),
        (rf"{_ON}(?P<year>\d{{4}})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)", _read_date),
        (rf"{_ON}(?P<repeats>every )?{_MONTH} (?:the )?{_DAY}{_YEAR}", _read_date),
        (rf"{_ON}(?P<repeats>every )?(?:the )?{_DAY} (?:of )?{_MONTH}{_YEAR}", _read_date),
        (rf"{_ON}(?:the )?(?P<day>\d\d?(?=st|nd|rd|th)|last(?= day))(?:st|nd|rd|th| day){_OF_MONTH}?", _read_date),
        (
            r"(?:(?P<year>\d{4})년 ?)?(?:(?P<month>\d\d?)월 ?)?(?P<day>\d\d?|말)일(?: ?\([월화수목금토일]\))?",
            _read_date,
        ),
        (rf"{_ON}(\d\d?)/(\d\d?)(?:/(\d{{4}}|\d\d))?", _read_numeric_date),
        (
            rf"{_ON}({_any_of(DAYS_AHEAD)})",
            lambda match: {"days_ahead": relativedelta(days=DAYS_AHEAD[match[1].lower()])},
        ),
        (
            rf"{_ON}({_any_of(PERIODS_AHEAD)}) ?(week|month|주|달)",
            lambda match: {"period": (UNITS[match[2].lower()], PERIODS_AHEAD[match[1].lower()])},
        ),
        ("tonight", lambda _: {"days_ahead": relativedelta(), "part_of_day": NIGHT}),
        (rf"this ({_PART})", lambda m: {"days_ahead": relativedelta(), "part_of_day": PARTS_OF_DAY[m[1].lower()]}),
        (rf"(?:every|each) ({_PART})", lambda m: {"every": ("day", 1), "part_of_day": PARTS_OF_DAY[m[1].lower()]}),
        (
            rf"(?:(?:early|late) )?(?:in the |at |by )?({_PART})",
            lambda match: {"part_of_day": PARTS_OF_DAY[match[1].lower()]},
        ),
        (rf"(?:{_AT} )?(?:12 ?)?(?:noon|midday|정오)", lambda _: {"clock": time(12)}),
        (rf"(?:{_AT} )?(?:12 ?)?(?:midnight|자정)", lambda _: {"clock": time(0)}),
        (rf"(?P<hour>{_COUNT}) ?(?P<marker>시)(?: ?(?P<minute>{_COUNT}(?= ?분)|반)(?: ?분)?)?", _read_clock),
        (
            rf"(?:{_AT} )?(?:a )?(?P<minute>half(?= past)|quarter|{_COUNT}(?= past)) (?P<marker>past|to) "
            rf"{_HOUR}(?:{_HALF_OF_DAY})?",
            _read_clock,
        ),
        (
            rf"(?P<at>{_AT} ?)?{_HOUR}{minutes}(?:{_HALF_OF_DAY}| (?P<marker>o['’]?clock))?(?:-?ish)?",
            _read_clock,
        ),
        (rf"(?=\d){_LENGTHS}", _read_lengths),
        (
            r"\(?(?P<name>(?:UTC|GMT)(?P<offset>[+-]\d\d?)?|[a-z]{2,4}|[a-z]+(?= time\b| to |$)"
            r"|[a-z]+/[a-z_/-]+)(?: time)?\)?",
            _read_zone,
        ),
    ]
    return [(re.compile(f"(?:{pattern}){_END_OF_PART}", re.IGNORECASE), read) for pattern, read in parts]
