"""Repairs the stored times that lie in the future because the system clock was set back.

Every write of a job sets `leased_until` to the time of that write plus `LEASE`, even if no worker holds the job. A
lease that ends later than a new one would therefore shows that the clock went back, and by at least how much.
"""

from collections.abc import Iterator
from datetime import datetime, timedelta

from sqlalchemy import Column, bindparam, exists, or_, select, update

from core.domain.clock import CLOCK_TOLERANCE, now
from core.storage.journal import confirmations, jobs, links, prepared, schema
from core.storage.journal.database import Db

_MAX_MOVED_DELAY = timedelta(minutes=15)
"""A job with a longer delay, such as the erasure after a removal, keeps its date. If the clock is wrong now and is
corrected later, moving that job would cut its grace period short.
"""
_MAX_AHEAD: tuple[tuple[Column[datetime], timedelta], ...] = (
    (schema.confirmations.c.expires_at, confirmations.LIFETIME),
    (schema.link_codes.c.expires_at, links.CODE_LIFETIME),
    (schema.link_failures.c.at, timedelta()),
    (schema.stalls.c.since, timedelta()),
)
"""How far ahead of the clock each column is when it is written."""

_JOB = schema.jobs.c
_FUTURE_JOBS = select(_JOB.id, _JOB.due_at, _JOB.leased_until).where(
    _JOB.queue == bindparam("queue"), _JOB.leased_until > bindparam("latest")
)
_FUTURE_LANE_HEADS = _FUTURE_JOBS.where(_JOB.id.in_(jobs.LANE_HEADS))
_HAS_FUTURE_ROWS = select(or_(*(exists().where(column > bindparam(column.table.name)) for column, _ in _MAX_AHEAD)))


def needs_repair(db: Db, queue: str) -> bool:
    """Whether a time from before a change of the clock holds up the queue, or prolongs a code, question or lockout."""
    time = now()
    limits = {column.table.name: time + ahead + CLOCK_TOLERANCE for column, ahead in _MAX_AHEAD}
    return bool(prepared.value(db, _HAS_FUTURE_ROWS, limits)) or any(_moved_jobs(db, queue, time, only_lane_heads=True))


def repair(db: Db, queue: str) -> None:
    """Treat what was written in the future as written now. Nothing then waits for longer than it was meant to."""
    time = now()
    for column, ahead in _MAX_AHEAD:
        db.execute(update(column.table).where(column > time + ahead).values({column: time + ahead}))
    if moved := list(_moved_jobs(db, queue, time, only_lane_heads=False)):
        db.execute(update(schema.jobs).where(_JOB.id == bindparam("job_id")), moved)


def _moved_jobs(db: Db, queue: str, time: datetime, *, only_lane_heads: bool) -> Iterator[dict[str, object]]:
    """Yield the new times of the jobs that were last written after `time`."""
    query = _FUTURE_LANE_HEADS if only_lane_heads else _FUTURE_JOBS
    for row in prepared.rows(db, query, {"queue": queue, "latest": time + jobs.LEASE + CLOCK_TOLERANCE}):
        delay = row.due_at - (row.leased_until - jobs.LEASE)
        if delay <= _MAX_MOVED_DELAY:
            yield {"job_id": row.id, "due_at": time + delay, "leased_until": time + jobs.LEASE}
