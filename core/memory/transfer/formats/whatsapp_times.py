"""Read the dates and times of a WhatsApp chat, which follow the phone's locale."""

import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime, time

from core.domain.clock import now
from core.domain.dates import DATE_ORDERS, parse_times, require_one_reading
from core.domain.errors import InputError

_FIRST_YEAR = 2009
_OTHER_CALENDAR = (
    "the date is not in WhatsApp's years. If the phone uses another calendar, such as the Buddhist one, set it to the "
    "Gregorian calendar and export again. Otherwise check --date-order."
)

_NEUTRAL_WORDS = re.compile(r"г|klo|kl|à|às|um|uhr|h|น|ч|")
_DATE_SUFFIX = re.compile(r"г\.|[일日]")
_DAY_PERIODS = {
    0: "am vorm morgens vormittags inthemorning damanhã damadrugada delamañana delamadrugada dumatin pagi de dop "
    "fm ap öö sa pg утра ص πμ 오전 새벽 午前 上午 凌晨 清晨 早上",
    6: "noon mittags delmediodía siang 中午",
    12: "pm nachm nachmittags intheafternoon datarde delatarde delaprèsmidi sore du odp em ip ös ch ptg "
    "дня م μμ 오후 午後 下午",
    15: "abends intheevening dusoir вечера 저녁 傍晚 晚上",
    18: "atnight nachts midnight danoite delanoche malam ночи 밤 半夜 午夜",
}
"""The words of 12-hour clocks, without spaces and dots, by the first of the twelve hours that each can stand for."""
_FIRST_HOURS = {word: hour for hour, words in _DAY_PERIODS.items() for word in words.split()}


def parse_days(first_places: Mapping[str, str], order: str | None) -> dict[str, datetime]:
    """Parse a chat's dates in the one order in which they are valid, within WhatsApp's years, and never go back."""
    numbers = [[str(int(n)).zfill(len(n)) for n in re.findall(r"\d+", date)] for date in first_places]
    dates = [(place, "/".join(parts)) for place, parts in zip(first_places.values(), numbers, strict=True)]
    readings: dict[str, list[datetime]] = {}
    for candidate in [order] if order else DATE_ORDERS:
        with suppress(InputError):
            readings[candidate] = parse_times(dates, candidate)
    # Few locales start with a two-digit year. It is considered only if the last number changes like a day.
    if len(readings) > 1 and len({parts[0] for parts in numbers}) >= len({parts[2] for parts in numbers}):
        readings.pop("ymd", None)
    years = range(_FIRST_YEAR, now().year + 2)
    recent = {key: days for key, days in readings.items() if all(day.year in years for day in days)}
    if dates and readings and not any(day.year in years for days in readings.values() for day in days):
        raise InputError(f"{dates[0][0]}: {_OTHER_CALENDAR}")
    readings = recent or readings
    readings = {key: days for key, days in readings.items() if days == sorted(days)} or readings
    for index, (date, place) in enumerate(first_places.items()):
        require_one_reading(place, date, {key: days[index] for key, days in readings.items()})
    # If no order fits, parsing again raises the error that names the date.
    return dict(zip(first_places, readings.popitem()[1] if readings else parse_times(dates, order), strict=True))


def parse_clock(place: str, stamp: re.Match[str]) -> time:
    """Parse the groups `hour`, `minute` and `second` of a message's first line, and the words `before` and `after`."""
    words = (re.sub(r"[\W_]", "", word).casefold() for word in (_DATE_SUFFIX.sub("", stamp["before"]), stamp["after"]))
    period = "".join(word for word in words if not _NEUTRAL_WORDS.fullmatch(word))
    hour = int(stamp["hour"])
    if period in _FIRST_HOURS and hour <= 12:
        first = _FIRST_HOURS[period]
        hour = (first + (hour - first) % 12) % 24
    if not period or period in _FIRST_HOURS:
        with suppress(ValueError):
            return time(hour, int(stamp["minute"]), int(stamp["second"] or 0))
    raise InputError(f"{place}: the time of day cannot be read. Set the phone to a 24-hour clock, and export again.")
