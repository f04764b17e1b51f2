"""Time helpers. Times are stored in UTC, together with the name of the speaker's time zone."""

from datetime import UTC, datetime, timedelta, tzinfo
from functools import lru_cache
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

CLOCK_TOLERANCE = timedelta(seconds=5)
"""How far the clocks of two processes may differ. A stored time that is further ahead means a clock was set back."""

_ZONES_BY_ABBREVIATIONS = {
    "pst pdt pt pacific": ["America/Los_Angeles"],
    "mst mdt mt mountain": ["America/Denver", "America/Phoenix"],
    "cdt ct central": ["America/Chicago"],
    "cst": ["America/Chicago", "Asia/Shanghai", "America/Mexico_City"],
    "est edt et eastern": ["America/New_York"],
    "akst akdt": ["America/Anchorage"],
    "ast adt": ["America/Halifax", "America/Puerto_Rico", "Asia/Riyadh"],
    "brt": ["America/Sao_Paulo"],
    "bst": ["Europe/London", "Asia/Dhaka"],
    "cest": ["Europe/Berlin"],
    "eest": ["Europe/Athens"],
    "msk": ["Europe/Moscow"],
    "sast": ["Africa/Johannesburg"],
    "ist": ["Asia/Kolkata", "Europe/Dublin", "Asia/Jerusalem"],
    "sgt": ["Asia/Singapore"],
    "hkt": ["Asia/Hong_Kong"],
    "kst": ["Asia/Seoul"],
    "jst": ["Asia/Tokyo"],
    "awst": ["Australia/Perth"],
    "acst acdt": ["Australia/Adelaide", "Australia/Darwin"],
    "aest aedt": ["Australia/Sydney", "Australia/Brisbane"],
    "nzst nzdt": ["Pacific/Auckland"],
}
ZONES_BY_ABBREVIATION = {name: meant for names, meant in _ZONES_BY_ABBREVIATIONS.items() for name in names.split()}
"""People who say PST mean the place, with its summer time. An abbreviation that several places use is a question."""


def now() -> datetime:
    return datetime.now(UTC)


@lru_cache(maxsize=1024)
def find_zone(name: str) -> tzinfo | None:
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        return None


def local(time: datetime, zone: str) -> datetime:
    return time.astimezone(find_zone(zone) or UTC)


def format_date(time: datetime, zone: str) -> str:
    return local(time, zone).date().isoformat()


def format_time(time: datetime, zone: str) -> str:
    return f"{local(time, zone):%Y-%m-%d %H:%M}"


def format_duration(seconds: float) -> str:
    """Format a duration for the operator, in the largest unit that fits at least twice."""
    for unit, size in (("d", 86_400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds // size:.0f} {unit}"
    return f"{seconds // 1:.0f} s"
