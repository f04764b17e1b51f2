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
    weekdays: tuple[int, ...] | None = None
    skips_today: bool = False
    clock: time | None = None
    is_twelve_hour: bool = False
    """Whether the clock time could be before or after noon."""
    may_be_evening: bool = False
    part_of_day: int | None = None
    every: tuple[Unit, int] | None = None
    until: "When | None" = None
    zone: str = ""

    @property
    def names_day(self) -> bool:
        return self.days_ahead is not None or bool(self.period or self.position or self.weekdays)

    def schedule(self, now: datetime, zone: str, old: Schedule | None = None) -> Schedule:
        """Work out the schedule. If it replaces `old`, what the phrase leaves out stays as it was."""
        if old and not (self._clock() or self.delay):
            zone = old.zone
        try:
            schedule = self._schedule(now, self.zone or zone, old)
        except (ValueError, OverflowError):
            raise MemoryRefusal(Reason.TIME_IS_UNREADABLE) from None
        if schedule is None or schedule.at <= now:
            raise MemoryRefusal(Reason.TIME_HAS_PASSED)
        if schedule.at > now + relativedelta(years=MAX_YEARS_AHEAD):
            raise MemoryRefusal(Reason.TIME_IS_TOO_FAR_AHEAD, limit=str(MAX_YEARS_AHEAD))
        return schedule

    def _schedule(self, now: datetime, zone: str, old: Schedule | None) -> Schedule | None:
        wall, kept = wall_clock(now, zone).replace(microsecond=0), old.recurrence if old else None
        usual = wall.time().replace(second=0) if self.keeps_time_of_day else DEFAULT_TIME
        clock = self._clock() or (wall_clock(old.at, old.zone).time() if old else usual)
        if self.every:
            return Schedule(now, zone, self._recurrence(wall, clock)).following(now)
        if self.until or len(self.weekdays or ()) > 1 or (self.delay and (self.names_day or self._clock())):
            raise ValueError
        if self.delay:
            return Schedule((now + self.delay).replace(microsecond=0), old.zone if old and kept else zone, kept)
        if not (self.names_day or self._clock()):
            raise ValueError
        if kept and not self.names_day:
            return Schedule(now, zone, replace(kept, start=datetime.combine(kept.start, clock))).following(now)
        if old and not self.names_day:
            wall = max(wall, datetime.combine(wall_clock(old.at, old.zone), time()))
        elif self.days_ahead == relativedelta() and not self._clock() and clock <= wall.time():
            raise ValueError  # "Today" needs a time once the usual one has passed.
        at = self._first_after(wall, clock)
        if self.may_be_evening and not self.part_of_day and (self.days_ahead == relativedelta() or not self.names_day):
            evening = datetime.combine(wall, clock) + timedelta(hours=12)
            at = evening if clock <= wall.time() < evening.time() else at
        return Schedule(from_wall_clock(at, zone), old.zone if old and kept else zone, kept)

    def _clock(self) -> time | None:
        if self.clock is None:
            return None if self.part_of_day is None else time(self.part_of_day)
        if not self.is_twelve_hour:
            return self.clock
        hour = self.clock.hour % 12
        if self.part_of_day is None:
            is_after_noon = hour <= LAST_AFTERNOON_HOUR
        else:  # "At 1 at night" is after midnight.
            is_after_noon = self.part_of_day >= 12 and not (self.part_of_day >= NIGHT and hour < 5)
        return self.clock.replace(hour=hour + 12 * is_after_noon)

    def _first_after(self, wall: datetime, clock: time) -> datetime:
        """Return the first local time that fits. If the phrase fixes the day, that time may have passed."""
        start, fixed = datetime.combine(wall, clock), self.days_ahead is not None or self.year
        if self.year and self.month and self.position:
            start = datetime.combine(date(self.year, self.month, self.position), clock)
        elif self.days_ahead is not None:
            start += self.days_ahead
        elif self.period:
            unit, ahead = self.period
            first = start - timedelta(start.weekday()) if unit == "week" else start.replace(day=1)
            start, fixed = first + relativedelta(**{f"{unit}s": ahead}), True  # type: ignore[arg-type]
        elif self.skips_today:
            start += timedelta(days=1)
        if fixed and not self.period:
            if self.weekdays and start.weekday() not in self.weekdays:
                raise ValueError
            # "Tonight at midnight" belongs to the next day.
            return start + timedelta(days=bool((self.part_of_day or 0) >= NIGHT and clock.hour < 5))
        if self.month and self.position:
            date(2024, self.month, self.position)  # Raises for a day that no year has.
        if self.weekdays and self.position and not self.month and self.position <= 4:
            rule = rrule.rrule(rrule.MONTHLY, start, byweekday=self.weekdays, bysetpos=self.position)
        else:
            rule = rrule.rrule(rrule.DAILY, start, bymonth=self.month, bymonthday=self.position)
            rule = rule if self.position else rule.replace(byweekday=self.weekdays)
        found: datetime | None = rule[0] if fixed else rule.after(wall)
        if found is None or (self.weekdays and found.weekday() not in self.weekdays):
            raise ValueError
        return found

    def _recurrence(self, wall: datetime, clock: time) -> Recurrence:
        assert self.every
        unit, interval = self.every
        if self.delay or not interval or (self.weekdays and unit in ("minute", "hour")):
            raise ValueError
        if self.weekdays and (self.position or unit == "day"):
            unit = "month" if self.position and not self.month else "week"
        is_by_month = unit in ("month", "year")
        if unit in ("minute", "hour") and not (self.names_day or self._clock()):
            start = wall
        elif is_by_month and not self.month:
            start = replace(self, weekdays=None, position=None)._first_after(wall - timedelta(days=1), clock)
            start = max(start, datetime.combine(wall, clock))
        else:
            start = self._first_after(wall, clock)
        recurrence = Recurrence(
            start=start,
            unit=unit,
            interval=interval,
            weekdays=self.weekdays or (),
            position=(self.position or 0) if is_by_month else 0,
            until=self.until._first_after(wall, time(23, 59, 59)).date() if self.until else None,
        )
        if recurrence.is_too_frequent:
            raise MemoryRefusal(Reason.REPEATS_TOO_OFTEN, limit=str(MIN_INTERVAL_MINUTES))
        return recurrence
