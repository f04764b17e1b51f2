"""What the bot does and says about reminders. The commands and the agent's tool both use it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from core.chat.adapter import Readdress
from core.chat.items import shorten
from core.chat.results import Action, Item, Result, translate
from core.domain import words
from core.domain.audience import RoomKind
from core.domain.clock import local
from core.domain.jobs import ReplyPayload
from core.domain.memories import MemoryRefusal, Reason, Scope, parse_ids
from core.domain.reminders import LAST, MAX_REMINDER_CHARS, Destination, Destinations, Recurrence, Reminder, Schedule
from core.domain.when import When
from core.domain.when_parser import parse_when
from core.domain.when_words import WEEKDAYS
from core.domain.zones import describe_zone
from core.memory.reminders import NewReminder
from core.memory.service import MemoryService

_DEFAULT_SNOOZE = "10 minutes"
_COUNTS_FROM_OLD_TIME = re.compile(r"^by |later\W*$", re.IGNORECASE)
_NAMES_NO_REMINDER = re.compile(r"\b(?:reminders?|it|that|this|one|last)\b|알림|리마인더", re.IGNORECASE)


@dataclass(frozen=True)
class ReminderEditor:
    """Sets and changes reminders for one message or command. Each method may raise `MemoryRefusal`."""

    memory: MemoryService
    scope: Scope
    payload: ReplyPayload
    readdress: Readdress

    async def add(self, when: When, text: str, number: int = 0, source_ids: frozenset[int] = frozenset()) -> Reminder:
        new = self._draft(when, text)
        return await self.memory.reminders.add(self.scope, replace(new, number=number, source_ids=source_ids))

    async def add_digest(self, when: When, channel_name: str) -> Reminder:
        """Schedule a catch-up of this room or, in a DM, of all channels. It replaces the person's earlier one here."""
        if not (when.every or when.delay or when.names_day):
            when = replace(when, every=("day", 1))
        text = translate("digest_name", self._locale) + (f" #{channel_name}" if channel_name else "")
        return await self.memory.reminders.add(self.scope, replace(self._draft(when, text), is_digest=True))

    def _draft(self, when: When, text: str) -> NewReminder:
        schedule = when.schedule(self.scope.time, self.scope.zone)
        return NewReminder(text=text, schedule=schedule, destinations=self._destinations, locale=self.payload.locale)

    async def matching(self, name: str) -> list[Reminder]:
        """Find reminders by id or by their words. Without either, find the one that was last set, changed or sent."""
        reminders = await self.memory.reminders.find(self.scope, finished_too=True)
        if ids := parse_ids(name):
            return [each for each in reminders if each.id in ids]
        if not (terms := set(words.tokenize(_NAMES_NO_REMINDER.sub(" ", name)))):
            return sorted(reminders, key=_last_activity)[-1:]
        scores = {each.id: len(terms.intersection(words.tokenize(each.message.text))) for each in reminders}
        needed = max([*scores.values(), len(terms) / 2])  # The best match must have at least half of the words.
        best = [each for each in reminders if scores[each.id] >= needed]
        return [each for each in best if each.is_pending] or sorted(best, key=_last_activity)[-1:]

    async def move(self, reminder: Reminder, phrase: str) -> Reminder:
        when, old, start = parse_when(phrase), reminder.details.schedule, self.scope.time
        if (when.delay or when.keeps_time_of_day) and _COUNTS_FROM_OLD_TIME.search(phrase):
            if reminder.details.changed_at == start:  # This very request is being answered again.
                return reminder
            start = max(start, old.at)
        return await self._reschedule(reminder, when.schedule(start, self.scope.zone, old))

    async def snooze(self, reminder: Reminder, phrase: str) -> Reminder:
        """Put off the next time alone. A length counts from now, unless the reminder would then come sooner."""
        details, when = reminder.details, parse_when(phrase or _DEFAULT_SNOOZE)
        if details.changed_at == self.scope.time:  # This very request is being answered again.
            return reminder
        if when.every:
            raise MemoryRefusal(Reason.TIME_IS_UNREADABLE)
        old = replace(details.schedule, recurrence=None)
        at = when.schedule(self.scope.time, self.scope.zone, old if when.names_day else None).at
        if at <= old.at and not details.sent_at and (when.delay or when.keeps_time_of_day):
            at = when.schedule(old.at, old.zone, old).at
        return await self._reschedule(reminder, replace(details.schedule, at=at))

    async def resume(self, reminder: Reminder) -> Reminder:
        schedule = reminder.details.schedule
        if schedule.at <= self.scope.time:
            schedule = schedule.following(self.scope.time) or schedule
        return await self._reschedule(reminder, schedule)

    async def cancel(self, reminder: Reminder) -> Reminder:
        return await self.memory.reminders.cancel(self.scope, reminder)

    def confirmation(self, key: str, reminder: Reminder) -> Result:
        """Say exactly when the reminder is due, whatever the person or the model thought."""
        schedule, notices = reminder.details.schedule, []
        if schedule.recurrence:
            notices.append(Result("reminder_repeats", {"rule": describe_recurrence(schedule.recurrence, self._locale)}))
            if days := self.memory.reminders.retention_days:
                notices.append(Result("reminder_ends_with_retention", {"days": f"{days:g}"}))
        if key == "reminder_set" and self.scope.room.kind is not RoomKind.DM:
            is_unknown = self.scope.room.kind is RoomKind.UNKNOWN
            notices.append(Result("reminder_comes_by_dm" if is_unknown else "reminder_comes_here"))
        return Result(key, describe_reminder(reminder, self._locale), notices=tuple(notices))

    def cancellation(self, reminder: Reminder) -> Result:
        return Result("reminder_cancelled", describe_reminder(reminder, self._locale))

    def item(self, reminder: Reminder) -> Item:
        schedule = reminder.details.schedule
        labels = [Result("label_paused")] if reminder.is_paused else []
        if schedule.recurrence:
            labels.insert(0, Result("label_repeats", {"rule": describe_recurrence(schedule.recurrence, self._locale)}))
        when = describe_time(schedule.at, schedule.zone, self._locale).replace("_", " ")
        return Item(reminder.id, shorten(reminder.message.text), when, labels=tuple(labels))

    def choice(self, found: Sequence[Reminder]) -> Result:
        """Say that the words named no reminder, or several."""
        return Result("reminder_which" if found else "reminder_unknown", items=tuple(map(self.item, found[:10])))

    async def _reschedule(self, reminder: Reminder, schedule: Schedule) -> Reminder:
        return await self.memory.reminders.reschedule(self.scope, reminder, schedule, self._destinations, self._locale)

    @property
    def _locale(self) -> str:
        return self.payload.locale

    @property
    def _destinations(self) -> Destinations:
        room, private = (Destination(*self.readdress(self.payload.address, by_dm)) for by_dm in (False, True))
        return Destinations(room, private)


def cancel_button(reminder: Reminder) -> Action:
    return Action(Result("button_cancel_reminder"), f"/memory reminders cancel {reminder.id}", dangerous=True)


def describe_time(time: datetime, zone: str, locale: str) -> str:
    there = local(time, zone)
    seconds = f":{there:%S}" if there.second else ""
    weekday = translate("weekday_names", locale).split()[there.weekday()]
    return f"{weekday} {there:%Y-%m-%d %H:%M}{seconds} {describe_zone(zone)}"


def describe_recurrence(rule: Recurrence, locale: str) -> str:
    def phrase(key: str, **details: object) -> str:
        return translate(key, locale).format_map(details)

    parts = [phrase(f"every_{rule.unit}" if rule.interval == 1 else f"every_{rule.unit}s", count=rule.interval)]
    days = ", ".join(phrase("weekday_names").split()[day] for day in rule.weekdays)
    if (rule.unit, rule.interval, rule.weekdays) == ("week", 1, WEEKDAYS["weekday"]):
        parts = [phrase("every_weekday")]
    elif days and rule.unit in ("month", "year"):
        nth = phrase("position_names").split()[min(rule.position or 1, 5) - 1 if rule.position != LAST else LAST]
        days = phrase("any_weekday") if rule.weekdays == WEEKDAYS["weekday"] else days
        parts.append(phrase("on_nth_weekday", nth=nth, days=days))
    elif days:
        parts.append(phrase("on_weekdays", days=days))
    elif rule.position and rule.unit == "month":
        parts.append(phrase("on_last_day" if rule.position == LAST else "on_day", day=rule.position))
    if rule.unit not in ("minute", "hour"):
        parts.append(phrase("at_time", time=f"{rule.start:%H:%M}"))
    if rule.until:
        parts.append(phrase("until_date", date=rule.until))
    return " ".join(parts)


def describe_reminder(reminder: Reminder, locale: str) -> dict[str, str]:
    """Return the arguments of a sentence about a reminder."""
    schedule, text = reminder.details.schedule, shorten(reminder.message.text, MAX_REMINDER_CHARS)
    return {"id": reminder.id, "text": text, "time": describe_time(schedule.at, schedule.zone, locale)}


def _last_activity(reminder: Reminder) -> datetime:
    details = reminder.details
    return max(details.changed_at, details.sent_at or details.changed_at)
