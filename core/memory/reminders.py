"""Set, change and fire reminders, as `MemoryService.reminders` offers them.

When a reminder's job is due, one transaction schedules the next time and gives the outlet a job that sends this one.
A reminder therefore fires once, however many workers there are and wherever one of them crashes.
"""

from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from core.config.settings import Settings
from core.domain.accounts import Account
from core.domain.audience import PRIVATE_AUDIENCE, TERMINAL, RoomKind, may_use
from core.domain.channels import FindReadable
from core.domain.clock import now
from core.domain.jobs import Job, Targets
from core.domain.memories import MemoryRefusal, Reason, Scope
from core.domain.messages import Incoming
from core.domain.records import MessageKind
from core.domain.reminders import (
    MAX_REMINDER_CHARS,
    MAX_REMINDERS,
    Destinations,
    DueReminder,
    Reminder,
    ReminderPayload,
    ReminderState,
    Schedule,
)
from core.domain.secrets import sanitize
from core.memory import allow_lists, notes, provenance
from core.memory.erasure import queue_erasure
from core.storage.journal import Db, Journal, accounts, jobs, messages, reminders, rooms, source_links, third_party
from core.storage.queue import Worker

_CONCURRENCY = 8
_FIRST_DIGEST_SPAN = timedelta(days=1)


@dataclass(frozen=True, kw_only=True)
class NewReminder:
    text: str
    schedule: Schedule
    destinations: Destinations
    locale: str
    number: int = 0
    """Tells apart the reminders of one message, so that answering it again after a crash sets none twice."""
    source_ids: frozenset[int] = frozenset()
    """The messages that the model had read when it wrote the text."""
    is_digest: bool = False


class Reminders:
    def __init__(self, journal: Journal, settings: Settings) -> None:
        self._journal = journal
        self._settings = settings
        self.retention_days = settings.whilom_retention_days
        """After this many days a reminder is erased like any other message, even if it repeats."""

    async def add(self, scope: Scope, new: NewReminder) -> Reminder:
        text = sanitize(new.text).strip()
        if not text:
            raise MemoryRefusal(Reason.REMINDER_HAS_NO_TEXT)
        if len(text) > MAX_REMINDER_CHARS:
            raise MemoryRefusal(Reason.REMINDER_IS_TOO_LONG, limit=str(MAX_REMINDER_CHARS))
        self._require_kept(scope.time, new.schedule)
        return await self._journal.write(_add, scope, replace(new, text=text))

    async def find(self, scope: Scope, *, finished_too: bool = False) -> list[Reminder]:
        """Return the person's reminders that the scope may see, the earliest first."""
        return [each for each in await self._journal.read(_visible, scope) if finished_too or each.is_pending]

    async def reschedule(
        self, scope: Scope, reminder: Reminder, schedule: Schedule, destinations: Destinations, locale: str
    ) -> Reminder:
        """Make a reminder active at a new time. `destinations` and `locale` are for an imported one, which has none."""
        self._require_kept(reminder.message.said_at, schedule)
        if not reminder.details.destinations:
            reminder = reminder.with_details(destinations=destinations, locale=locale)
        reminder = reminder.with_details(schedule=schedule, state=ReminderState.ACTIVE)
        return await self._journal.write(_change, scope, reminder)

    async def cancel(self, scope: Scope, reminder: Reminder) -> Reminder:
        return await self._journal.write(_change, scope, reminder.with_details(state=ReminderState.CANCELLED))

    async def load_due(self, due: DueReminder, find_readable: FindReadable | None) -> tuple[Reminder, bool] | None:
        """Return a reminder to send, and whether its room may still hear it. None if it was erased or cancelled."""
        if (loaded := await self._journal.read(_load_due, due)) is None:
            return None
        reminder, is_for_room = loaded
        audience = reminder.message.audience
        if is_for_room and not due.is_private and audience.kind is RoomKind.CLOSED and find_readable:
            # Somebody who has left a closed room would never see a reminder there.
            owner = await self._journal.read(accounts.get, reminder.message.account_id)
            room = audience.as_room()
            is_for_room = room.id in await find_readable(Account.from_key(owner.key), [room])
        return reminder, is_for_room

    def working(self, on_fired: Callable[[], None]) -> AbstractAsyncContextManager[None]:
        """Hand each reminder to its outlet when it is due, while the context is open."""

        async def fire(job: Job[ReminderPayload]) -> None:
            await self._journal.write(_fire, job, self._settings)
            on_fired()

        return Worker(self._journal, jobs.REMIND, ReminderPayload, fire, _CONCURRENCY).working()

    def _require_kept(self, stored_at: datetime, schedule: Schedule) -> None:
        if self.retention_days and schedule.at > stored_at + timedelta(days=self.retention_days):
            raise MemoryRefusal(Reason.TIME_IS_PAST_RETENTION, days=f"{self.retention_days:g}")


def _visible(db: Db, scope: Scope) -> list[Reminder]:
    owners = accounts.readable_accounts(db, scope.account_id, scope.audience)
    return [each for each in reminders.of_accounts(db, [owner.id for owner in owners]) if scope.may_see(each.message)]


def _add(db: Db, scope: Scope, new: NewReminder) -> Reminder:
    notes.require_writable(db, scope)
    origin, job = scope.origin, scope.origin.job
    key = f"reminder {new.number} of {origin.id or accounts.random_id()}"
    if job and job.message_id:  # An edited message keeps its platform id, and may be answered anew.
        key += f" {job.message_id}"
    existing = reminders.of_person(db, scope.account_id)
    here = [each for each in existing if each.is_pending and each.message.audience.room == scope.room.room]
    same = [each for each in here if (each.message.text, each.details.schedule) == (new.text, new.schedule)]
    if earlier := [each for each in existing if each.message.platform_id == key] or same:
        return earlier[0]
    _require_below_limit(existing)
    for old in here:
        if new.is_digest and old.details.is_digest:
            reminders.save(db, old.with_details(state=ReminderState.CANCELLED))
    said = (MessageKind.REMINDER, new.text, scope.time, scope.zone)
    message_id = messages.add(
        db, scope.account_id, scope.room, origin.conversation, *said, platform_id=key, link=origin.link, indexed=False
    )
    if job and job.message_id:
        asking = messages.by_ids(db, [job.message_id, *job.payload.fragments])
        read = provenance.with_fact_texts(db, messages.by_ids(db, new.source_ids))
        quoted = provenance.quoted_sources(new.text, [message.text for message in asking], read)
        source_links.add_prompt_sources(db, message_id, [source.id for source in (*asking, *quoted)])
    elif origin.id:  # A command is not stored, but editing or deleting it has to reach the reminder.
        third_party.record_overheard(db, message_id, [origin.id])
    details = ReminderPayload(
        schedule=new.schedule,
        destinations=new.destinations,
        locale=new.locale,
        changed_at=scope.time,
        is_digest=new.is_digest,
    )
    reminder = Reminder(messages.by_ids(db, [message_id])[0], details)
    reminders.save(db, reminder)
    return reminder


def _change(db: Db, scope: Scope, changed: Reminder) -> Reminder:
    if scope.origin.job:
        jobs.update_leased(db, scope.origin.job)
    stored = next((each for each in _visible(db, scope) if each.id == changed.id), None)
    if stored is None:
        raise MemoryRefusal(Reason.UNKNOWN_REMINDER)
    if changed.is_pending and not stored.is_active:
        _require_below_limit(reminders.of_person(db, scope.account_id))
    changed = Reminder(stored.message, replace(changed.details, changed_at=scope.time, sent_at=stored.details.sent_at))
    reminders.save(db, changed)
    reminders.drop_unsent(db, changed)
    return changed


def _require_below_limit(existing: Sequence[Reminder]) -> None:
    if sum(each.is_active for each in existing) >= MAX_REMINDERS:
        raise MemoryRefusal(Reason.TOO_MANY_REMINDERS, limit=str(MAX_REMINDERS))


def _fire(db: Db, job: Job[ReminderPayload], settings: Settings) -> None:
    jobs.update_leased(db, job)
    assert job.message_id
    [reminder] = reminders.by_ids(db, [job.message_id])
    details = reminder.details
    if not reminder.is_active:
        queue_erasure(db, Targets(messages=[job.message_id]))
        jobs.finish(db, job)
        return
    since = details.sent_at or min(reminder.message.said_at, now() - _FIRST_DIGEST_SPAN)
    due = DueReminder(
        message_id=job.message_id,
        due=details.schedule.at,
        since=since if details.is_digest else None,
        is_private=details.is_digest or not reminders.may_be_said_in_its_room(db, reminder),
    )
    if _is_served(db, reminder, settings):
        reminders.queue_delivery(db, reminder, due)
    # The times that were missed while Whilom was down are skipped, so the reminder comes once for all of them.
    following = details.schedule.following(max(now(), details.schedule.at))
    state = ReminderState.ACTIVE if following else ReminderState.SENT
    reminders.save(db, reminder.with_details(schedule=following or details.schedule, state=state, sent_at=now()))


def _is_served(db: Db, reminder: Reminder, settings: Settings) -> bool:
    """Whether the owner could still set the reminder there. Somebody who is blocked cannot even cancel it."""
    message = reminder.message
    account = Account.from_key(accounts.get(db, message.account_id).key)
    room = rooms.original_audience(db, message).as_room()
    is_local = TERMINAL in (account.platform, room.space)
    request = Incoming(
        id="", account=account, room=room, text="", time=now(), local=is_local, conversation="", outlet="", address={}
    )
    return allow_lists.allows_message(db, request, settings)


def _load_due(db: Db, due: DueReminder) -> tuple[Reminder, bool] | None:
    for reminder in reminders.by_ids(db, [due.message_id]):
        is_being_erased = not may_use(reminder.message.audience, PRIVATE_AUDIENCE)
        if not (is_being_erased or reminder.details.state is ReminderState.CANCELLED):
            return reminder, reminders.may_be_said_in_its_room(db, reminder)
    return None
