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


def day(time: datetime, zone: str) -> str:
    return local(time, zone).date().isoformat()
