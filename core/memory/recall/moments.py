"""Reading the time of which recall is asked."""

import re
from datetime import UTC, datetime, time

from core.clock import find_zone, local, now
from core.errors import InputError
from core.memory.imports.dates import is_time, read_times
from core.memory.recall.periods import periods_in

_CLOCK = re.compile(r"\d:\d\d|\dT\d|\d ?[ap]\.?m|\d ?[시時时]|^\d{9,}$", re.IGNORECASE)


def read_moment(written: str, zone: str, option: str) -> datetime:
    """A date without a time means the end of that day in the zone, and "March 2026" the end of that month."""
    here, written = find_zone(zone) or UTC, written.strip()
    fix = "Write it like 2026-03-01 or 2026-03-01T09:30:00+09:00."
    if not is_time(written):
        periods, rest = periods_in(written, local(now(), zone).date())
        likeliest = [period for period in periods if period.likeliest]
        if len(likeliest) != 1 or rest.strip():
            raise InputError(f"{option}: that date cannot be read. {fix}")
        return datetime.combine(likeliest[0].last, time.max, here)
    try:
        [moment] = read_times([(option, written)], None)
    except InputError:
        raise InputError(f"{option}: the order of day and month in that date is ambiguous. {fix}") from None
    if moment.time() == time() and not _CLOCK.search(written):
        moment = moment.replace(hour=23, minute=59, second=59, microsecond=999_999)
    return moment if moment.tzinfo else moment.replace(tzinfo=here)
