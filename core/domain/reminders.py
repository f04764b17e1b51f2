"""Reminders and their schedules.

A reminder's text is a stored message, and the rest is the payload of a job that is due when the reminder is. These
values are stored as JSON, so never rename a field, and give every new field a default.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, timedelta
from enum import StrEnum
from typing import Annotated, Any, Literal

from dateutil import rrule
from pydantic import AwareDatetime, Field, NaiveDatetime

from core.domain.clock import find_zone, local
from core.domain.records import Message

MAX_REMINDER_CHARS = 500
MAX_REMINDERS = 100
MIN_INTERVAL_MINUTES = 5
MAX_YEARS_AHEAD = 10
LAST = -1
"""The `position` of a month's last day, or of its last Friday."""

type Unit = Literal["minute", "hour", "day", "week", "month", "year"]

_FREQUENCIES = {"day": rrule.DAILY, "week": rrule.WEEKLY, "month": rrule.MONTHLY, "year": rrule.YEARLY}
_SHORTEST_MONTH_DAYS = 28


@dataclass(frozen=True, kw_only=True)
class Recurrence:
    """How a reminder repeats. Days and longer units follow the local clock, and shorter ones the time that passes."""

    start: NaiveDatetime
    """The local time from which the intervals count."""
    unit: Unit
    interval: Annotated[int, Field(ge=1, le=9999)] = 1
    weekdays: tuple[Annotated[int, Field(ge=0, le=6)], ...] = ()
    position: Annotated[int, Field(ge=LAST, le=31)] = 0
    """The day of the month or, with `weekdays`, which of the month's such days. 0 is the day of `start`."""
    until: date | None = None

    @property
    def is_too_frequent(self) -> bool:
        return self.unit == "minute" and self.interval < MIN_INTERVAL_MINUTES

    def next_after(self, moment: datetime, zone: str) -> datetime | None:
        if self.unit in _FREQUENCIES:
            nearby = self._rule().xafter(wall_clock(moment, zone) - timedelta(days=1))
            found = next((time for wall in nearby if (time := from_wall_clock(wall, zone)) > moment), None)
        else:
            first, step = from_wall_clock(self.start, zone), timedelta(**{f"{self.unit}s": self.interval})
            found = first + step * max(0, (moment - first) // step + 1)
        return None if found and self.until and local(found, zone).date() > self.until else found

    def _rule(self) -> rrule.rrule:
        rule = rrule.rrule(_FREQUENCIES[self.unit], self.start, self.interval)  # type: ignore[arg-type]
        if self.unit in ("day", "week"):
            return rule.replace(byweekday=self.weekdays or None)
        rule = rule.replace(bymonth=self.start.month if self.unit == "year" else None)
        if self.weekdays:
            return rule.replace(byweekday=self.weekdays, bysetpos=min(self.position or 1, 5))
        # A month that is too short for the day has the reminder on its last day.
        day = self.position or self.start.day
        return rule.replace(bymonthday=range(min(day, _SHORTEST_MONTH_DAYS), day + 1), bysetpos=LAST)


@dataclass(frozen=True)
class Schedule:
    at: AwareDatetime
    """When the reminder is next due or, if it is over, when it last was."""
    zone: str
    recurrence: Recurrence | None = None

    def following(self, moment: datetime) -> "Schedule | None":
        """Skip to the first time after `moment`. Returns None if there is none."""
        at = self.recurrence and self.recurrence.next_after(moment, self.zone)
        return replace(self, at=at) if at else None


def wall_clock(time: datetime, zone: str) -> datetime:
    return local(time, zone).replace(tzinfo=None, fold=0)


def from_wall_clock(wall: datetime, zone: str) -> datetime:
    """A time that daylight saving skips comes an hour later, and one that it repeats means the first of the two."""
    return wall.replace(tzinfo=find_zone(zone) or UTC).astimezone(UTC)


class ReminderState(StrEnum):
    ACTIVE = "active"
    PAUSED = "paused"
    """Imported from a file, and not yet turned on by the person."""
    SENT = "sent"
    CANCELLED = "cancelled"


@dataclass(frozen=True)
class Destination:
    """Where to send something later: an adapter's outlet, and an address that does not expire."""

    outlet: str
    address: Mapping[str, str]


@dataclass(frozen=True)
class Destinations:
    room: Destination
    """Where the reminder was set."""
    private: Destination
    """Where only its owner sees it."""


@dataclass(frozen=True, kw_only=True)
class ReminderPayload:
    schedule: Schedule
    state: ReminderState = ReminderState.ACTIVE
    destinations: Destinations | None = None
    locale: str = ""
    changed_at: datetime
    """The time of the person's last message that set or changed the reminder, or that led to a question about it."""
    sent_at: datetime | None = None
    is_digest: bool = False
    """Whether a catch-up of the room is sent in place of the text."""


@dataclass(frozen=True)
class Reminder:
    message: Message
    details: ReminderPayload

    @property
    def id(self) -> str:
        return f"m{self.message.id}"

    def with_details(self, **changes: Any) -> "Reminder":
        return replace(self, details=replace(self.details, **changes))

    @property
    def is_active(self) -> bool:
        return self.details.state is ReminderState.ACTIVE

    @property
    def is_paused(self) -> bool:
        return self.details.state is ReminderState.PAUSED

    @property
    def is_pending(self) -> bool:
        return self.is_active or self.is_paused


@dataclass(frozen=True, kw_only=True)
class DueReminder:
    """Part of the job that sends a reminder. The text is read when it is sent, so that an erased one is not."""

    message_id: int
    due: datetime
    since: datetime | None = None
    """For a digest, when the period to catch up on began."""
    question: str = ""
    """The catalogue key of a question about the reminder, to send in its place."""
    is_private: bool = False
