"""Reminders: each is a message with its text, and a job in the `REMIND` queue that is deleted with that message."""

from collections.abc import Collection
from datetime import timedelta

from sqlalchemy import ColumnElement, delete, select, update

from core.domain.audience import RoomKind, may_use
from core.domain.clock import now
from core.domain.jobs import ReplyPayload
from core.domain.reminders import DueReminder, Reminder, ReminderPayload
from core.storage.journal import accounts, jobs, messages, rooms, schema
from core.storage.journal.database import Db

FINISHED_LIFETIME = timedelta(days=7)
"""For this long, a reminder that was sent or cancelled can be snoozed or moved. Then it is erased."""

_JOB = schema.jobs.c


def of_accounts(db: Db, account_ids: Collection[int]) -> list[Reminder]:
    return _where(db, _JOB.account_id.in_(account_ids))


def of_person(db: Db, account_id: int) -> list[Reminder]:
    """Return the reminders of an account and of those that are linked with it."""
    return of_accounts(db, accounts.linked_ids(db, account_id))


def by_ids(db: Db, message_ids: Collection[int]) -> list[Reminder]:
    return _where(db, _JOB.message_id.in_(message_ids))


def _where(db: Db, condition: ColumnElement[bool]) -> list[Reminder]:
    """Return the matching reminders, the earliest first."""
    rows = db.execute(select(_JOB.message_id, _JOB.payload).where(_JOB.queue == jobs.REMIND, condition))
    details = {row.message_id: jobs.parse_payload(ReminderPayload, row.payload) for row in rows}
    found = (Reminder(message, details[message.id]) for message in messages.by_ids(db, details))
    return sorted(found, key=lambda reminder: reminder.details.schedule.at)


def may_be_said_in_its_room(db: Db, reminder: Reminder) -> bool:
    """False if the reminder was set where the readers are unknown, or has been made private since."""
    room = rooms.original_audience(db, reminder.message)
    return room.kind is not RoomKind.UNKNOWN and not room.is_private and may_use(reminder.message.audience, room)


def save(db: Db, reminder: Reminder) -> None:
    """Replace the reminder's job. A worker that holds the old one loses its lease, and so sends nothing."""
    message, details = reminder.message, reminder.details
    own_job = (_JOB.queue == jobs.REMIND, _JOB.message_id == message.id)
    delay = details.schedule.at - now() if reminder.is_active else FINISHED_LIFETIME
    db.execute(delete(schema.jobs).where(*own_job))
    jobs.add(db, jobs.REMIND, _lane(message.id), message.account_id, [details], message_id=message.id, delay=delay)
    if reminder.is_paused:
        db.execute(update(schema.jobs).where(*own_job).values(set_aside=True))


def queue_delivery(db: Db, reminder: Reminder, due: DueReminder) -> None:
    """Give an outlet the job of sending a reminder, in a lane of its own, unless the last one is still unsent."""
    details = reminder.details
    assert details.destinations
    to = details.destinations.private if due.is_private else details.destinations.room
    lane = f"{_lane(due.message_id)} {due.question}".strip()
    if not jobs.has_lane(db, to.outlet, lane):
        payload = ReplyPayload(
            id=f"reminder:{accounts.random_id()}", address=to.address, locale=details.locale, reminder=due
        )
        jobs.add(db, to.outlet, lane, reminder.message.account_id, [payload])


def drop_unsent(db: Db, reminder: Reminder) -> None:
    """Delete the deliveries that no worker has, which a change of the reminder has made out of date."""
    is_delivery = _JOB.payload["reminder"]["message_id"].as_integer() == reminder.message.id
    own = (_JOB.account_id == reminder.message.account_id, _JOB.worker.is_(None))
    db.execute(delete(schema.jobs).where(*own, is_delivery))


def _lane(message_id: int) -> str:
    return f"{jobs.REMINDER_LANE_PREFIX}{message_id}"
