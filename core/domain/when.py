"""Turn what a person said about a time into a schedule. `core.domain.when_parser` reads their words."""

from dataclasses import dataclass, replace
from datetime import date, datetime, time, timedelta

from dateutil import rrule
from dateutil.relativedelta import relativedelta

from core.domain.memories import MemoryRefusal, Reason
from core.domain.reminders import (
    MAX_YEARS_AHEAD,
    MIN_INTERVAL_MINUTES,
    Recurrence,
    Schedule,
    Unit,
    from_wall_clock,
    wall_clock,
)

DEFAULT_TIME = time(9)
LAST_AFTERNOON_HOUR = 6
"""Without am, pm or a leading zero, the hours up to this one are in the afternoon."""
NIGHT = 20
_END_OF_NIGHT = 5
_DAY, _TODAY = timedelta(days=1), relativedelta()


@dataclass(frozen=True, kw_only=True)
class When:
    """What a phrase says about a time. `schedule` fills in the rest."""

    delay: timedelta | None = None
    days_ahead: relativedelta | None = None
    keeps_time_of_day: bool = False
    """True for "in two days", and false for "the day after tomorrow"."""
    period: tuple[str, int] | None = None
    """A week or month, and how many of them ahead it is."""
    year: int | None = None
    month: int | None = None
    position: int | None = None
    """As in `Recurrence`."""
    weekdays: tuple[int, ...] | None = None
    skips_today: bool = False
    clock: time | None = None
    is_twelve_hour: bool = False
    """Whether the clock time could be before or after noon."""
    may_be_evening: bool = False
    """Whether the hour means this evening once this morning's has passed."""
    is_midnight: bool = False
    part_of_day: int | None = None
    """The usual hour of "morning", "evening" and the like."""
    every: tuple[Unit, int] | None = None
    until: "When | None" = None
    is_deadline: bool = False
    """Whether the day has the Korean 까지, which means both "by" and "until"."""
    zones: tuple[str, ...] = ()
    """The zones that the phrase may mean. Of several, only the person's own is taken."""

    @property
    def names_day(self) -> bool:
        return self.days_ahead is not None or bool(self.period or self.position or self.weekdays)

    def schedule(self, now: datetime, zone: str, old: Schedule | None = None) -> Schedule:
        """Work out the schedule. If it replaces `old`, what the phrase leaves out stays as it was."""
        if old and not (self._clock() or self.delay):
            zone = old.zone
        try:
            if self.zones and zone not in self.zones:
                schedule = self._schedule_elsewhere(now, zone, old)
            else:
                schedule = self._schedule(now, zone, old)
        except (ValueError, OverflowError):
            raise MemoryRefusal(Reason.TIME_IS_UNREADABLE) from None
        if schedule is None or schedule.at <= now:
            raise MemoryRefusal(Reason.TIME_HAS_PASSED)
        if schedule.at > now + relativedelta(years=MAX_YEARS_AHEAD):
            raise MemoryRefusal(Reason.TIME_IS_TOO_FAR_AHEAD, limit=str(MAX_YEARS_AHEAD))
        return schedule

    def _schedule_elsewhere(self, now: datetime, own_zone: str, old: Schedule | None) -> Schedule | None:
        """Keep "tomorrow at 3pm Tokyo time" in the person's own tomorrow, even if Tokyo is already a day ahead."""
        [zone] = self.zones
        schedule = self._schedule(now, zone, old)
        today, there = (wall_clock(now, each).date() for each in (own_zone, zone))
        ahead = None if self.every else self.days_ahead
        if schedule is None or ahead is None or wall_clock(schedule.at, own_zone).date() == today + ahead:
            return schedule
        return replace(self, days_ahead=ahead + (today - there))._schedule(now, zone, old)

    def _schedule(self, now: datetime, zone: str, old: Schedule | None) -> Schedule | None:
        """Raises `ValueError` if the parts of the phrase do not fit together."""
        wall, kept = wall_clock(now, zone).replace(microsecond=0), old.recurrence if old else None
        usual = wall.time().replace(second=0) if self.keeps_time_of_day else DEFAULT_TIME
        clock = self._clock() or (wall_clock(old.at, old.zone).time() if old else usual)
        if self.every:
            return Schedule(now, zone, self._recurrence(wall, clock)).following(now)
        # A phrase has either a delay, or a day or time.
        if self.until or len(self.weekdays or ()) > 1 or bool(self.delay) == bool(self.names_day or self._clock()):
            raise ValueError
        if self.delay:
            at = (now + self.delay).replace(microsecond=0)
        elif kept and not self.names_day:
            return Schedule(now, zone, replace(kept, start=datetime.combine(kept.start, clock))).following(now)
        else:
            if old and not self.names_day:
                wall = max(wall, datetime.combine(wall_clock(old.at, old.zone), time()))
            at = from_wall_clock(self._single_time(wall, clock), zone)
        return Schedule(at, old.zone if old and kept else zone, kept)

    def _single_time(self, wall: datetime, clock: time) -> datetime:
        if not self.year and (self.month, self.position) == (wall.month, wall.day):
            return replace(self, year=wall.year)._first_after(wall, clock)  # Today's date is not next year's.
        is_today = self.days_ahead == _TODAY
        if is_today and not self._clock() and clock <= wall.time():
            raise ValueError  # "Today" needs a time once the usual one has passed.
        if self.may_be_evening and not self.part_of_day and (is_today or not self.names_day):
            evening = datetime.combine(wall, clock) + timedelta(hours=12)
            if clock <= wall.time() < evening.time():
                return evening
        return self._first_after(wall, clock)

    def _overnight(self, clock: time) -> timedelta:
        """Return a day for "Friday at midnight" and "tonight at 1", which are on the date after the one they name."""
        is_night = self.is_midnight or ((self.part_of_day or 0) >= NIGHT and clock.hour < _END_OF_NIGHT)
        return _DAY if is_night and self.names_day else timedelta()

    def _clock(self) -> time | None:
        if self.clock is None:
            return None if self.part_of_day is None else time(self.part_of_day)
        if not self.is_twelve_hour:
            return self.clock
        hour = self.clock.hour % 12
        if self.part_of_day is None:
            is_after_noon = hour <= LAST_AFTERNOON_HOUR
        else:  # "At 1 at night" is after midnight.
            is_after_noon = self.part_of_day >= 12 and not (self.part_of_day >= NIGHT and hour < _END_OF_NIGHT)
        return self.clock.replace(hour=hour + 12 * is_after_noon)

    def _first_after(self, wall: datetime, clock: time) -> datetime:
        """Return the first local time that fits. If the phrase fixes the day, that time may have passed."""
        start, overnight = self._earliest(datetime.combine(wall, clock)), self._overnight(clock)
        found: datetime | None = start
        if self.period:
            found = self._days_from(start)[0]
        elif self.days_ahead is None and not self.year:
            found = self._days_from(start).after(wall - overnight)
        elif self.position not in (None, start.day):
            raise ValueError
        if found is None or (self.weekdays and found.weekday() not in self.weekdays):
            raise ValueError
        return found + overnight

    def _earliest(self, today: datetime) -> datetime:
        """Move a time of today to the first day that the phrase can mean."""
        if self.year and self.month and self.position:
            return today.replace(self.year, self.month, self.position)
        if self.days_ahead is not None:
            return today + self.days_ahead
        if self.period:
            unit, ahead = self.period
            if unit == "week":
                return today + timedelta(weeks=ahead, days=-today.weekday())
            return today + relativedelta(months=ahead, day=1)
        return today + _DAY if self.skips_today else today

    def _days_from(self, start: datetime) -> rrule.rrule:
        if self.month and self.position:
            date(2024, self.month, self.position)  # Raises for a day that no year has.
        if self.weekdays and self.position and not self.month and self.position <= 4:
            return rrule.rrule(rrule.MONTHLY, start, byweekday=self.weekdays, bysetpos=self.position)
        rule = rrule.rrule(rrule.DAILY, start, bymonth=self.month, bymonthday=self.position)
        return rule if self.position else rule.replace(byweekday=self.weekdays)

    def _recurrence(self, wall: datetime, clock: time) -> Recurrence:
        assert self.every
        (unit, interval), weekdays = self.every, self.weekdays or ()
        if self.delay or not interval or (weekdays and unit in ("minute", "hour")):
            raise ValueError
        if unit == "day" and len(weekdays) == 1:
            weekdays = ()  # As in "every day from Monday".
        elif weekdays and (self.position or unit == "day"):
            unit = "month" if self.position and not self.month else "week"
        is_by_month = unit in ("month", "year")
        if is_by_month and self._overnight(clock):  # A rule cannot name the day after a month's last Friday.
            return replace(self, is_midnight=False, part_of_day=None)._recurrence(wall, time(23, 59))
        if unit in ("minute", "hour") and not (self.names_day or self._clock()):
            start = wall
        elif is_by_month and not self.month:
            start = replace(self, weekdays=None, position=None)._first_after(wall - _DAY, clock)
            start = max(start, datetime.combine(wall, clock))
        else:
            start = self._first_after(wall, clock)
        last_day = self.until._first_after(wall, time(23, 59, 59)).date() if self.until else None
        recurrence = Recurrence(
            start=start,
            unit=unit,
            interval=interval,
            weekdays=tuple(sorted((day + self._overnight(clock).days) % 7 for day in weekdays)),
            position=(self.position or 0) if is_by_month else 0,
            until=last_day and last_day + self._overnight(clock),
        )
        if recurrence.is_too_frequent:
            raise MemoryRefusal(Reason.REPEATS_TOO_OFTEN, limit=str(MIN_INTERVAL_MINUTES))
        return recurrence
