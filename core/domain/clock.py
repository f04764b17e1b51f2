"""Time helpers. Times are stored in UTC, together with the name of the speaker's time zone."""

from datetime import UTC, datetime, timedelta, tzinfo
from functools import lru_cache
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

CLOCK_TOLERANCE = timedelta(seconds=5)
"""How far the clocks of two processes may differ. A stored time that is further ahead means a clock was set back."""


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
