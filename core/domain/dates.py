"""Parse dates and times as programs, people and spreadsheets write them."""

import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, time, timedelta, timezone, tzinfo

from dateutil import parser

from core.domain.clock import find_zone, local, now
from core.domain.errors import InputError
from core.domain.periods import Period, find_periods

DATE_ORDERS = ("dmy", "mdy", "ymd")
_AS_OF = re.compile(r"\bas[ -]?(?:of|at):?\s", re.IGNORECASE)
_KOREAN_AS_OF = re.compile(r"(?:기준|당시|시점)(?:으로|에는|에)?(?!\w)")
_BEFORE = re.compile(r"\b(?:before|until|prior to)\s", re.IGNORECASE)
_PAST_TENSE = re.compile(r"\b(?:was|were|did|had|(?:i|we) \w+[^\We]ed)\b", re.IGNORECASE)
"""Tells "where did I live before March?" from "finish the report before March"."""
_VAGUE_PART = re.compile(r"^(?:the )?(?:end of )?(?:the )?", re.IGNORECASE)
_MAX_DATE_WORDS = 8
_SINCE_WORDS = re.compile(
    r"^(?:since|from|after|for|over|during|in(?= the))\s|\s?(?:부터|이후로?|동안)$", re.IGNORECASE
)
_DURATION = re.compile(
    r"(?:(?:the )?(?:last|past) (?=\d|h|day)|(?:the last|the past|past) |지난 |최근 )?(\d{1,3}|an? )? ?"
    r"(?:(?P<minutes>m|mins?|minutes?|분)|(?P<hours>h|hrs?|hours?|시간)|(?P<days>d|days?|일)"
    r"|(?P<weeks>w|wks?|weeks?|주일?)|(?P<months>mo|months?|개월|달))(?: ago| ?전)?",
    re.IGNORECASE,
)
_DURATION_UNITS = {unit: timedelta(**{unit: 1}) for unit in ("minutes", "hours", "days", "weeks")}
_DURATION_UNITS["months"] = timedelta(days=31)
_CLOCK_ALONE = re.compile(r"\d\d?(?::\d\d ?(?:[ap]m)?| ?[ap]m)|(?:오[전후] ?)?\d\d?시(?: ?\d\d?분)?", re.IGNORECASE)

_MAX_TIME_CHARS = 100
_YEARS = range(1000, 9000)
_SERIAL_DAYS = (10_000, 80_000)
"""A spreadsheet's count of days, from 1927 to 2119."""
_SERIAL_EPOCH = datetime.fromisoformat("1899-12-30")
_UNIX_SECONDS = (1e8, 1e10)
_UNIX_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_DEFAULTS = (datetime.fromisoformat("2000-01-01"), datetime.fromisoformat("2004-03-03"))
# CST, IST and BST each name several zones, so they are refused.
_ZONE_HOURS = {"Z": 0, "UT": 0, "UTC": 0, "GMT": 0, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "KST": 9, "JST": 9}
_ZONE_HOURS |= {"EST": -5, "EDT": -4, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7, "AEST": 10, "AEDT": 11}

_LOOKS_LIKE_TIME = re.compile(r"(?=.*\d)(?:[\d :./,+-]|(?<![A-Za-z])[A-Za-z]{1,4}(?![A-Za-z])){1,40}")
_NUMBER = re.compile(r"\d+(?:[.,]\d+)?", re.ASCII)
_NUMERIC_DATE = re.compile(r"(?<![\d:+.])(\d{1,4}) ?([-/.]) ?(\d{1,2}) ?\2 ?(\d{1,4})(?![\d:])\.?", re.ASCII)
_CJK_DATE = re.compile(r"(\d{4}) ?[년年] ?(\d\d?) ?[월月] ?(\d\d?) ?[일日](?: ?(?:\(\w\)|\w요일|\w曜日))?")
_CJK_CLOCK = re.compile(r"(\d\d?) ?[시時时](?: ?(\d\d?) ?[분分])?(?: ?(\d\d?) ?[초秒])?")
_CJK_HALF_DAY = re.compile(r"(?:(오전|午前|上午)|오후|午後|下午) ?([\d:]+)")
_DOTTED_CLOCK = re.compile(r"(?<![\d:.])(\d\d?)\.(\d\d)(?:\.(\d\d))?(?![\d:.])")
_DOT_AFTER_HOUR = re.compile(r"[ T]\d\d\.")
"""`fromisoformat` would take 09.30, as much of Europe writes it, for nine o'clock and 0.3 seconds."""
_NAMED_ZONE = re.compile(r"[ \[(]([A-Za-z]+/[A-Za-z_/-]+)[\])]?$")
_GMT_OFFSET = re.compile(r"(?:UTC|GMT) ?([+-])(\d\d?):?(\d\d)?(?: \(.*\))?$")

_TIME_OF_DAY = re.compile(r"\d:\d\d|\dT\d|\d ?[ap]\.?m|\d ?[시時时]|^\d{9,}$", re.IGNORECASE)


@dataclass(frozen=True)
class _AmbiguousTime:
    """A time whose date is three numbers, with its reading in each order that gives a valid date."""

    date: str
    readings: dict[str, datetime]


def parse_times(values: Sequence[tuple[str, object]], order: str | None) -> list[datetime]:
    """Parse a file's times, given as pairs of a location for error messages and a value.

    One unambiguous date, such as 25/03/2026, decides the order of day and month for all the others.
    """
    times = []
    orders = {order} if order else set(DATE_ORDERS)
    for place, value in values:
        time = _parse(value)
        if time is None:
            # Quote the value only if it looks like a time: in a misaligned row it may be someone's message.
            shown = f" {value}" if _LOOKS_LIKE_TIME.fullmatch(str(value)) else ""
            raise InputError(f"{place}: the time{shown} cannot be read. Write it like 2026-03-01T09:30:00+09:00.")
        if isinstance(time, _AmbiguousTime):
            if orders.isdisjoint(time.readings):
                others = f"--date-order {order}" if order else "the dates before it"
                raise InputError(
                    f"{place}: {time.date} does not have day, month and year in the order of {others}. "
                    "Write every date in one order, or like 2026-03-01."
                )
            orders &= time.readings.keys()
        times.append((place, time))
    return [_resolve_order(place, time, orders) if isinstance(time, _AmbiguousTime) else time for place, time in times]


def is_time(value: object) -> bool:
    return _parse(value) is not None


def split_as_of(text: str, zone: str) -> tuple[str, datetime | None]:
    """Split a search such as `home as of March`, or `as of 2025, where did I live?`, into its words and its moment."""
    if korean := _KOREAN_AS_OF.search(text):
        before = text[: korean.start()].split()
        for start in range(max(0, len(before) - _MAX_DATE_WORDS), len(before)):
            with suppress(InputError):
                moment = parse_as_of(" ".join(before[start:]), zone, "as of")
                return " ".join([*before[:start], *text[korean.end() :].split()]), moment
    match = _AS_OF.search(text) or (_BEFORE.search(text) if _PAST_TENSE.search(text) else None)
    if match is None:
        return text, None
    after = text[match.end() :].split()
    for stop in range(min(len(after), _MAX_DATE_WORDS), 0, -1):
        written, rest = " ".join(after[:stop]).rstrip("?!.,:; "), after[stop:]
        if rest and rest[0][0].isdigit():
            continue  # The date goes on, as in "February 31".
        with suppress(InputError):
            moment = parse_as_of(written, zone, "as of")
            if match.re is _BEFORE:
                period = _find_period(written, zone)
                first = period.first if period else moment.date()
                moment = datetime.combine(first, time(), moment.tzinfo) - timedelta(microseconds=1)
            return " ".join([text[: match.start()].rstrip(", "), *rest]).strip(), moment
    if match.re is _AS_OF and any(map(str.isdigit, "".join(after[:_MAX_DATE_WORDS]))):
        parse_as_of(" ".join(after), zone, "as of")  # Raises, with what is wrong with the date.
    return text, None  # As in "status as of the merger".


def _find_period(written: str, zone: str) -> Period | None:
    """Read a text that is nothing but a period. Here "March", "Friday" and "2025" need no word before them."""
    written = _VAGUE_PART.sub("", written)
    for phrase in (written, f"in {written}", f"in the {written}", f"on {written}", written.replace("now", "today")):
        periods, rest = find_periods(phrase, local(now(), zone).date())
        likeliest = [period for period in periods if period.is_most_likely]
        if len(likeliest) == 1 and not rest.strip():
            return likeliest[0]
    return None


def parse_as_of(written: str, zone: str, option: str) -> datetime:
    """Parse an "as of" date. A day without a time means its end in `zone`, and "March 2026" the end of that month."""
    local_zone, written = find_zone(zone) or UTC, written.strip()
    fix = "Write it like 2026-03-01 or 2026-03-01T09:30:00+09:00."
    if not is_time(written):
        if (period := _find_period(written, zone)) is None:
            raise InputError(f"{option}: that date cannot be read. {fix}")
        return datetime.combine(period.last, time.max, local_zone)
    try:
        [moment] = parse_times([(option, written)], None)
    except InputError:
        raise InputError(f"{option}: the order of day and month in that date is ambiguous. {fix}") from None
    if moment.time() == time() and not _TIME_OF_DAY.search(written):
        moment = moment.replace(hour=23, minute=59, second=59, microsecond=999_999)
    return moment if moment.tzinfo else moment.replace(tzinfo=local_zone)


def parse_since(written: str, zone: str, until: datetime) -> datetime:
    """Parse the start of a period that lasts `until` then, such as "3 days", "Monday", "9:30" or "2026-03-01"."""
    written = _SINCE_WORDS.sub("", " ".join(written.split()).rstrip("?!. "))
    here, local_zone = local(until, zone), find_zone(zone) or UTC
    if duration := _DURATION.fullmatch(written):
        count = int(duration[1]) if (duration[1] or "").isdigit() else 1
        start = until - count * next(length for unit, length in _DURATION_UNITS.items() if duration[unit])
    elif _CLOCK_ALONE.fullmatch(written) and isinstance(clock := _parse(f"{here:%Y-%m-%d} {written}"), datetime):
        start = clock.replace(tzinfo=local_zone)
        start -= timedelta(days=start > until)
    elif not is_time(written) and (period := _find_period(written, zone)):
        start = datetime.combine(period.first, time(), local_zone)
    else:
        start = parse_as_of(written, zone, "since")
        start = start if _TIME_OF_DAY.search(written) else datetime.combine(start.date(), time(), start.tzinfo)
    if start > until:
        raise InputError("since: that time is in the future. Give a time in the past.")
    return start


def _resolve_order(place: str, time: _AmbiguousTime, orders: set[str]) -> datetime:
    readings = {order: time.readings[order] for order in sorted(orders)}
    require_one_reading(place, time.date, readings)
    return readings.popitem()[1]


def require_one_reading(place: str, date: str, readings: dict[str, datetime]) -> None:
    """Ask for the order of day and month if a date's readings, which are given by their order, differ."""
    if len(set(readings.values())) > 1:
        choices = ", or ".join(f"--date-order {order} for {day.day} {day:%B %Y}" for order, day in readings.items())
        raise InputError(f"{place}: the date {date} is ambiguous. Add {choices}.")


def _parse(value: object) -> datetime | _AmbiguousTime | None:
    if isinstance(value, bool) or not isinstance(value, str | int | float) or len(str(value)) > _MAX_TIME_CHARS:
        return None
    text = " ".join(unicodedata.normalize("NFKC", str(value)).replace("−", "-").split()).strip("'\u200e\u200f")
    try:
        if _NUMBER.fullmatch(text):
            return _require_plausible(_from_number(text))
        if not _DOT_AFTER_HOUR.search(text):
            with suppress(ValueError):
                return _require_plausible(datetime.fromisoformat(text))
        return _from_text(text)
    except (ValueError, ArithmeticError):
        return None


def _require_plausible(time: datetime) -> datetime:
    time.utcoffset()  # Raises for an offset of a day or more.
    if time.year not in _YEARS:
        raise ValueError
    return time


def _from_number(text: str) -> datetime:
    if len(text) in (8, 12, 14) and text.isdigit() and text.startswith(("19", "20")):
        return datetime.fromisoformat(f"{text[:8]}T{text[8:] or '00'}")
    number = float(text.replace(",", "."))
    if _SERIAL_DAYS[0] <= number < _SERIAL_DAYS[1]:
        return _SERIAL_EPOCH + timedelta(seconds=round(number * 86_400))
    for per_second in (1, 1e3, 1e6, 1e9):
        if _UNIX_SECONDS[0] <= number / per_second < _UNIX_SECONDS[1]:
            return _UNIX_EPOCH + timedelta(seconds=number / per_second)
    raise ValueError


def _from_text(text: str) -> datetime | _AmbiguousTime | None:
    text = _CJK_DATE.sub(r"\1-\2-\3 ", text)
    text = _CJK_CLOCK.sub(lambda clock: ":".join(part.zfill(2) for part in clock.groups("0")), text)
    text = _CJK_HALF_DAY.sub(lambda clock: f"{clock[2]} {'AM' if clock[1] else 'PM'}", text)
    # dateutil reads GMT+9 as POSIX does, nine hours behind.
    text = _GMT_OFFSET.sub(lambda zone: f" {zone[1]}{zone[2].zfill(2)}:{zone[3] or '00'}", text)
    zone = None
    if named := _NAMED_ZONE.search(text):
        text, zone = text[: named.start()], find_zone(named[1])
        if zone is None:
            return None
    date = _NUMERIC_DATE.search(text)
    if date is None:
        return _parse_complete(text, zone)
    rest = f"{text[: date.start()]} {text[date.end() :].removeprefix('T').lstrip(' -_')}"
    clock = _parse_complete(f"2000-01-01 {rest}", zone)
    readings = {}
    for order in DATE_ORDERS:
        parts = dict(zip(order, date.group(1, 3, 4), strict=True))
        with suppress(ValueError):
            readings[order] = _require_plausible(clock.replace(_year(parts["y"]), int(parts["m"]), int(parts["d"])))
    if len(date[1]) == 4 or not readings:
        return readings.get("ymd")
    return _AmbiguousTime(date[0], readings)


def _year(digits: str) -> int:
    if len(digits) != 2:
        return int(digits)
    return int(digits) + (2000 if int(digits) < 69 else 1900)


def _parse_complete(text: str, zone: tzinfo | None) -> datetime:
    """Parse with dateutil, and refuse an incomplete date.

    dateutil fills in missing parts from a default, so two different defaults reveal whether any was missing.
    """
    text = _DOTTED_CLOCK.sub(lambda clock: ":".join(clock.groups("00")), text)
    first, second = (parser.parse(text, default=default, tzinfos=_resolve_zone) for default in _DEFAULTS)
    if _require_plausible(first) != second:
        raise ValueError
    return first if first.tzinfo else first.replace(tzinfo=zone)


def _resolve_zone(name: str | None, offset: int | None) -> tzinfo | None:
    if offset is not None:
        return timezone(timedelta(seconds=offset))
    if name and name not in _ZONE_HOURS:
        raise ValueError
    return timezone(timedelta(hours=_ZONE_HOURS[name])) if name else None
