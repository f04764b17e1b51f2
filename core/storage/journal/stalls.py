"""Records why learning is waiting, and for how long nothing has been learned."""

from collections.abc import Iterable
from datetime import datetime

from sqlalchemy import Select, delete, func, select, update

from core.domain.clock import now
from core.domain.jobs import Job, LearnPayload
from core.storage.journal import jobs, prepared, schema
from core.storage.journal.database import Db, insert_or_ignore
from core.storage.journal.locking import concurrent, short
from core.storage.journal.schema import stalls

PERSON_BUDGET_SPENT = (
    "Learning's share of a person's WHILOM_PERSON_TOKENS_PER_DAY is spent. "
    "It goes on at midnight UTC, or now with `whilom learn`."
)
TOTAL_BUDGET_SPENT = (
    "Learning's share of WHILOM_TOTAL_TOKENS_PER_DAY is spent. Raise it, or learning goes on at midnight UTC."
)
CHANNEL_BUDGET_SPENT = (
    "WHILOM_CHANNEL_TOKENS_PER_DAY is spent. Raise it, or channels are learned again at midnight UTC."
)
BUDGET_CAUSES = {
    "person_budget": PERSON_BUDGET_SPENT,
    "channel_budget": CHANNEL_BUDGET_SPENT,
    "total_budget": TOTAL_BUDGET_SPENT,
}

_CLEAR = delete(stalls)
_IS_PENDING_LEARNING = (schema.jobs.c.queue == jobs.LEARN, ~schema.jobs.c.set_aside)


@concurrent
def postpone_with_cause(db: Db, job: Job[LearnPayload], seconds: float, cause: str) -> None:
    """Postpone a job without counting an attempt, and store the cause so that any process can show it."""
    jobs.postpone(db, job, seconds)
    db.execute(update(schema.jobs).where(schema.jobs.c.id == job.id).values(failure=cause))


def count_budget_blocked(db: Db) -> int:
    """Count the jobs that wait for a budget, or are queued behind a job that does."""
    lanes = _lanes_blocked_by(BUDGET_CAUSES.values()).where(schema.jobs.c.due_at > now())
    return db.execute(select(func.count()).where(*_IS_PENDING_LEARNING, schema.jobs.c.lane.in_(lanes))).scalar_one()


@concurrent
def update_stall(db: Db) -> datetime | None:
    """Start or clear the stall record, and return the start of a stall that was already recorded and continues.

    Waiting for one person's budget, or for the channels', does not count as a stall.
    """
    others = schema.jobs.c.lane.not_in(_lanes_blocked_by((PERSON_BUDGET_SPENT, CHANNEL_BUDGET_SPENT)))
    has_waiting = db.scalar(select(schema.jobs.c.id).where(*_IS_PENDING_LEARNING, others).limit(1)) is not None
    set_aside = jobs.backlog(db, jobs.LEARN).set_aside
    stall = db.execute(select(stalls)).first()
    if stall is None:
        if has_waiting:
            db.execute(insert_or_ignore(db, stalls).values(id=1, since=now(), set_aside=set_aside))
        return None
    if not has_waiting and set_aside <= stall.set_aside:
        clear_stall(db)
        return None
    since: datetime = stall.since
    return since


def stall_started_at(db: Db) -> datetime | None:
    since: datetime | None = db.scalar(select(stalls.c.since))
    return since


@concurrent
@short
def clear_stall(db: Db) -> None:
    prepared.change(db, _CLEAR, {})


@concurrent
def claim_stall_alert(db: Db, since: datetime) -> bool:
    """Return True to exactly one caller per stall, which then sends the alert."""
    return bool(db.execute(update(stalls).where(stalls.c.since == since, ~stalls.c.told).values(told=True)).rowcount)


def _lanes_blocked_by(causes: Iterable[str]) -> Select[str]:
    return (
        select(schema.jobs.c.lane).where(*_IS_PENDING_LEARNING, schema.jobs.c.failure.in_(list(causes))).correlate(None)
    )
