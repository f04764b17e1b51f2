"""Times are kept in UTC, beside the name of the speaker's zone."""

from datetime import UTC, datetime, tzinfo
from functools import lru_cache
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError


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


def format_duration(seconds: float) -> str:
    """For the operator, in its largest unit."""
    unit, size = next((each for each in (("d", 86_400), ("h", 3600), ("min", 60)) if seconds >= 2 * each[1]), ("s", 1))
    return f"{seconds // size:.0f} {unit}"
