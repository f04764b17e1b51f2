"""Statistics about the journal and its queues. Nothing here reads a message's text."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import ColumnElement, case, exists, func, select

from core.domain.clock import now
from core.domain.records import BOT_KINDS
from core.storage.journal.database import Db
from core.storage.journal.jobs import ERASE, HELD, HISTORY_PREFIX, IS_REMINDER, LEARN, PURGE, SCRUB
from core.storage.journal.schema import (
    IN_CHANNEL_MEMORY,
    IS_IMPORTED,
    ORIGINAL_AUDIENCE_ID,
    OVERHEARD_RECEIPT_SUFFIX,
    accounts,
    audiences,
    channels,
    facts,
    imports,
    jobs,
    messages,
    receipts,
)

REPLIES_QUEUE, LEARNING_QUEUE, ERASURES_QUEUE, UNCONFIRMED = "replies", "learning", "erasures", "unconfirmed_imports"
_DISPLAY_NAMES = {LEARN: LEARNING_QUEUE, HELD: UNCONFIRMED} | dict.fromkeys((ERASE, PURGE, SCRUB), ERASURES_QUEUE)


@dataclass
class QueueStats:
    waiting: int = 0
    set_aside: int = 0
    oldest_seconds: float = 0


@dataclass(frozen=True)
class FailureStats:
    queue: str
    cause: str
    jobs: int
    set_aside: bool


def empty_queue_stats() -> dict[str, QueueStats]:
    return {name: QueueStats() for name in (REPLIES_QUEUE, LEARNING_QUEUE, ERASURES_QUEUE, UNCONFIRMED)}


def _display_name(queue: str) -> str:
    return "channel_histories" if queue.startswith(HISTORY_PREFIX) else _DISPLAY_NAMES.get(queue, REPLIES_QUEUE)


def queue_stats(db: Db) -> dict[str, QueueStats]:
    stats = empty_queue_stats()
    # An erasure in its grace period is not late, and must not hide the age of the erasures that were queued after it.
    is_in_grace = (jobs.c.queue == ERASE) & (jobs.c.due_at > now()) & (jobs.c.attempts == 0)
    oldest = func.min(case((~is_in_grace, jobs.c.id)))
    groups = select(jobs.c.queue, jobs.c.set_aside, func.count(), oldest).where(~IS_REMINDER)
    for name, set_aside, count, oldest_id in db.execute(groups.group_by(jobs.c.queue, jobs.c.set_aside)).all():
        queue = stats.setdefault(_display_name(name), QueueStats())
        if set_aside:
            queue.set_aside += count
        else:
            queue.waiting += count
            queue.oldest_seconds = max(
                queue.oldest_seconds, round((now() - _arrival_time(db, oldest_id)).total_seconds(), 1)
            )
    return stats


def failure_stats(db: Db) -> list[FailureStats]:
    """Count the failed and blocked jobs by their latest cause, most frequent first."""
    group_columns = (jobs.c.queue, jobs.c.failure, jobs.c.set_aside)
    rows = db.execute(select(*group_columns, func.count()).where(jobs.c.failure.is_not(None)).group_by(*group_columns))
    failures = (FailureStats(_display_name(queue), cause, count, aside) for queue, cause, aside, count in rows)
    return sorted(failures, key=lambda failure: (-failure.jobs, failure.cause))


def count_messages_by_account(db: Db) -> dict[int, int]:
    counts = select(messages.c.account_id, func.count()).where(messages.c.kind.not_in(BOT_KINDS))
    return dict(db.execute(counts.group_by(messages.c.account_id)).all())


def count_facts_by_account(db: Db) -> dict[int, int]:
    return dict(db.execute(select(facts.c.account_id, func.count()).group_by(facts.c.account_id)).all())


def list_channels(db: Db) -> list[tuple[int, str, str, bool, bool]]:
    """Return each channel's account id, room id and name, and whether it has its memory on, and instructions."""
    columns = (channels.c.account_id, channels.c.room, accounts.c.name)
    flags = (column.is_not(None) for column in channels.c["listening_since", "instructions_id"])
    return list(db.execute(select(*columns, *flags).join_from(channels, accounts).order_by(channels.c.account_id)))


def channel_author_ids(db: Db) -> set[int]:
    return set(db.scalars(select(messages.c.author_id).where(messages.c.author_id.is_not(None)).distinct()))


def spaces_of_account(db: Db, account_id: int) -> Collection[str]:
    """The workspaces and servers in which the account has said something."""
    audience_ids = select(ORIGINAL_AUDIENCE_ID).where(messages.c.account_id == account_id)
    return set(db.scalars(select(audiences.c.space).where(audiences.c.id.in_(audience_ids))))


def message_ids_stored_before(db: Db, time: datetime, limit: int) -> list[int]:
    # An import into a room has no row in `imports`, so its messages count from their receipts.
    is_receipt = receipts.c.platform_id == messages.c.platform_id + OVERHEARD_RECEIPT_SUFFIX
    imported_since = exists().where(IN_CHANNEL_MEMORY, IS_IMPORTED, is_receipt, receipts.c.received_at >= time)
    old = select(messages.c.id).outerjoin(imports).where(_stored_at() < time, ~imported_since)
    return list(db.scalars(old.order_by(messages.c.id).limit(limit)))


def _stored_at() -> ColumnElement[datetime]:
    return case((messages.c.import_id.is_(None), messages.c.said_at), else_=imports.c.imported_at)


def _arrival_time(db: Db, job_id: int | None) -> datetime:
    """Return when the job's message arrived. The job itself only records when it is next due."""
    job = db.execute(select(jobs.c.payload, jobs.c.due_at).where(jobs.c.id == job_id)).first()
    if job is None:
        return now()
    if "messages" in job.payload:
        stored = select(func.min(_stored_at())).select_from(messages.outerjoin(imports))
        received_at = db.scalar(stored.where(messages.c.id.in_(job.payload["messages"])))
    else:
        received_at = db.scalar(
            select(receipts.c.received_at).where(receipts.c.platform_id == job.payload.get("id", ""))
        )
    arrival: datetime = received_at or job.due_at
    return arrival
