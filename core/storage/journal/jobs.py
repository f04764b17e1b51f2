"""The job table. A worker leases a job, and the jobs of one lane run one at a time, in order.

In a queue of replies, a command waits only for the commands before it, and so passes a slow answer.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import cache
from typing import Any

from pydantic import TypeAdapter
from sqlalchemy import (
    ColumnElement,
    Select,
    bindparam,
    case,
    delete,
    exists,
    func,
    insert,
    literal,
    or_,
    select,
    update,
)

from core.domain.clock import now
from core.domain.errors import LeaseLost
from core.domain.jobs import HistoryPayload, Job, LearnPayload, Payload
from core.storage.journal import prepared
from core.storage.journal.database import Db
from core.storage.journal.locking import concurrent, short
from core.storage.journal.schema import jobs

LEARN = "learn"
HELD = "held"
"""Learning jobs that await the person's consent, in one lane per import. No worker reads this queue."""
ERASE = "erase"
PURGE = "purge"
"""The graph's part of an erasure. A separate queue keeps an unavailable graph from delaying the other parts."""
SCRUB = "scrub"
"""The part of an erasure that clears the deleted text from the journal's files."""
REMIND = "remind"
"""Reminders, each in its own lane. They wait outside the queues of replies, whose every poll reads all lanes."""
OWN_QUEUES = (LEARN, HELD, ERASE, PURGE, SCRUB, REMIND)
"""The internal queues. Every other queue holds replies, and is named after its outlet."""
REMINDER_LANE_PREFIX = "reminder "
IS_REMINDER = jobs.c.lane.startswith(REMINDER_LANE_PREFIX)
"""True for the jobs that wait for a reminder's time and for those that send it. Neither kind is a backlog."""
HISTORY_PREFIX = "history of "
"""Starts the name of an outlet's queue of rooms whose past messages are to be read. Those queues hold no replies."""

_OTHER = jobs.alias().c
LANE_HEADS = (
    select(func.min(_OTHER.id)).where(_OTHER.queue == bindparam("queue"), ~_OTHER.set_aside).group_by(_OTHER.lane)
)
_FIELDS = [jobs.c[name] for name in Job.__slots__]
# Only a due job is ever leased, so it stays due even if the clock has been set back since.
_IS_DUE = (jobs.c.due_at <= bindparam("now")) | jobs.c.worker.is_not(None)
_COMMAND_HEADS = LANE_HEADS.where(_OTHER.message_id.is_(None))
_RUNNABLE = (
    select(*_FIELDS, jobs.c.leased_until)
    .where(jobs.c.id.not_in(bindparam("running", expanding=True)))
    .where(_IS_DUE)
    .where(or_(jobs.c.worker.is_(None), jobs.c.worker == bindparam("worker"), jobs.c.leased_until < bindparam("now")))
    .order_by(jobs.c.due_at, jobs.c.id)
    .limit(bindparam("most"))
)
_READY = _RUNNABLE.where(jobs.c.id.in_(LANE_HEADS))
_READY_REPLIES = _RUNNABLE.where(jobs.c.id.in_(LANE_HEADS.union_all(_COMMAND_HEADS)))
_READY_COMMANDS = _RUNNABLE.where(jobs.c.id.in_(_COMMAND_HEADS))
_LOCKING = {each: each.with_for_update(skip_locked=True, of=jobs) for each in (_READY, _READY_REPLIES, _READY_COMMANDS)}
_IS_UNSTARTED = (jobs.c.worker == bindparam("claimant")) & (jobs.c.id > bindparam("after"))
_CLAIM = (
    update(jobs)
    .where(jobs.c.id.in_(bindparam("ids", expanding=True)))
    .values(claims=jobs.c.claims + case((_IS_UNSTARTED, 0), else_=1))
    .returning(*_FIELDS)
)
_INSERT = insert(jobs)
_ID_MATCHES = jobs.c.id == bindparam("job_id")
_UPDATE_LEASED = update(jobs).where(_ID_MATCHES, jobs.c.worker == bindparam("holder"))
_PAYLOAD = select(jobs.c.payload).where(_ID_MATCHES)
_FINISH = delete(jobs).where(_ID_MATCHES).returning(jobs.c.queue)
_LANE_HEAD = select(func.min(jobs.c.id)).where(
    jobs.c.queue == bindparam("queue"), ~jobs.c.set_aside, jobs.c.lane == bindparam("lane")
)
_NEXT_IN_LANE = _LANE_HEAD.where(jobs.c.id > bindparam("job_id")).correlate(None).scalar_subquery()
_NEXT_IS_DUE = select(_IS_DUE).where(jobs.c.id == _NEXT_IN_LANE)
_UPDATE_OVERDUE = update(jobs).where(_ID_MATCHES, jobs.c.due_at < bindparam("now"))
_MAKE_DUE = (
    update(jobs)
    .where(jobs.c.queue == bindparam("of_queue"), jobs.c.due_at > bindparam("now"))
    .values(due_at=bindparam("now"), leased_until=bindparam("lease_end"))
)
_MAKE_MESSAGE_DUE = _MAKE_DUE.where(jobs.c.message_id == bindparam("of_message"))
_BEYOND_SHORT_QUEUE = select(jobs.c.id).where(jobs.c.queue == bindparam("queue")).offset(1000).limit(1)
_HAS_LEASES = select(exists().where(jobs.c.worker == bindparam("worker")))
_IN_LANE = exists().where(jobs.c.queue == bindparam("queue"), jobs.c.lane == bindparam("lane"))
_HAS_LANE = select(_IN_LANE)
_HAS_ATTEMPTS_LEFT = select(_IN_LANE.where(jobs.c.attempts < bindparam("attempts")))

LEASE = timedelta(seconds=6)
"""How long the jobs of a process that died wait before another takes them.

Whatever sets `due_at` must also set `leased_until`, from which `clock_changes` reads when that was.
"""
_adapter: Callable[[type], TypeAdapter[Any]] = cache(TypeAdapter)


@dataclass(frozen=True)
class Backlog:
    waiting: int
    set_aside: int


def parse_payload[P](payload_type: type[P], stored: object) -> P:
    payload: P = _adapter(payload_type).validate_python(stored)
    return payload


def _dump(payload: object) -> object:
    return _adapter(type(payload)).dump_python(payload, mode="json", exclude_defaults=True)


def add(
    db: Db,
    queue: str,
    lane: str,
    account_id: int,
    payloads: Sequence[Payload],
    *,
    message_id: int | None = None,
    worker: str | None = None,
    delay: timedelta = timedelta(),
) -> None:
    """Add a job for each payload. With `worker`, they start out leased to that worker."""
    row = {"queue": queue, "lane": lane, "account_id": account_id, "message_id": message_id}
    timing = {"due_at": now() + delay, "worker": worker, "leased_until": now() + LEASE, "claims": int(bool(worker))}
    prepared.change_each(db, _INSERT, [row | timing | {"payload": _dump(payload)} for payload in payloads])


def history_queue(outlet: str) -> str:
    return HISTORY_PREFIX + outlet


def add_history(db: Db, outlet: str, account_id: int, payload: HistoryPayload) -> None:
    add(db, history_queue(outlet), payload.room, account_id, [payload])


def history_payload(db: Db, outlet: str, room_id: str) -> HistoryPayload | None:
    """Return how far the reading of a room's history has got, if it is under way."""
    lane = select(jobs.c.payload).filter_by(queue=history_queue(outlet), lane=room_id, set_aside=False)
    stored = db.scalar(lane.order_by(jobs.c.id).limit(1))
    return parse_payload(HistoryPayload, stored) if stored else None


def learning_in_lane(db: Db, lane: str) -> tuple[bool, set[int]]:
    """Return whether a lane has learning jobs waiting, and the messages of those that were set aside."""
    rows = db.execute(select(*jobs.c["set_aside", "payload"]).filter_by(queue=LEARN, lane=lane)).all()
    set_aside = {number for row in rows if row.set_aside for number in row.payload.get("messages", ())}
    return not all(row.set_aside for row in rows), set_aside


def learn_together(db: Db, message_id: int, other_id: int) -> None:
    """Add another message to a message's learning job, unless a worker has taken that job already."""
    waiting = (jobs.c.queue == LEARN, jobs.c.message_id == message_id, jobs.c.worker.is_(None))
    for job_id, stored in db.execute(select(jobs.c.id, jobs.c.payload).where(*waiting)).all():
        payload = parse_payload(LearnPayload, stored)
        extended = replace(payload, messages=[*payload.messages, other_id])
        db.execute(update(jobs).where(jobs.c.id == job_id).values(payload=_dump(extended)))


def ready(
    db: Db, queue: str, worker: str, running: Collection[int], limit: int, after: int, only_commands: bool = False
) -> tuple[list[Job[object]], bool]:
    """Return the runnable jobs that this worker already leases, and whether there are others to claim.

    Jobs with an id up to `after` may have been started before, so they always need a new claim.
    """
    rows = prepared.rows(db, _ready_query(queue, only_commands), _ready_params(queue, worker, running, limit))
    min_lease_end = now() + LEASE / 2
    leased = [
        Job(*row[:-1]) for row in rows if row.id > after and row.worker == worker and row.leased_until > min_lease_end
    ]
    return leased, len(leased) < len(rows)


@short
def is_short_queue(db: Db, queue: str) -> bool:
    """Whether `ready` and `claim`, which read the whole queue, are quick enough for the event loop."""
    return not prepared.rows(db, _BEYOND_SHORT_QUEUE, {"queue": queue})


def _ready_query(queue: str, only_commands: bool) -> Select[*tuple[Any, ...]]:
    if queue in OWN_QUEUES:
        return _READY
    return _READY_COMMANDS if only_commands else _READY_REPLIES


def _ready_params(queue: str, worker: str, running: Collection[int], limit: int) -> dict[str, object]:
    return {"queue": queue, "worker": worker, "running": list(running), "now": now(), "most": limit}


@concurrent
def claim(
    db: Db, queue: str, worker: str, running: Collection[int], limit: int, after: int, only_commands: bool = False
) -> list[Job[object]]:
    """Lease runnable jobs. The worker's own jobs with an id above `after` never started, so no claim is counted."""
    query = _LOCKING[_ready_query(queue, only_commands)]
    ids = [row.id for row in prepared.rows(db, query, _ready_params(queue, worker, running, limit))]
    lease = {"worker": worker, "leased_until": now() + LEASE}
    rows = prepared.rows(db, _CLAIM, {"ids": ids, "claimant": worker, "after": after} | lease)
    return sorted((Job(*row) for row in rows), key=lambda job: job.id)


@short
def has_leases(db: Db, worker: str) -> bool:
    return bool(prepared.value(db, _HAS_LEASES, {"worker": worker}))


@concurrent
@short
def renew(db: Db, worker: str) -> None:
    # A locked row is being updated or finished right now, so it needs no renewal.
    leased = select(jobs.c.id).where(jobs.c.worker == worker).with_for_update(skip_locked=True)
    db.execute(update(jobs).where(jobs.c.id.in_(leased)).values(leased_until=now() + LEASE))


@concurrent
def release(db: Db, worker: str) -> None:
    due_at = case((jobs.c.due_at > now(), literal(now(), jobs.c.due_at.type)), else_=jobs.c.due_at)
    db.execute(update(jobs).where(jobs.c.worker == worker).values(worker=None, due_at=due_at))


def update_leased(db: Db, job: Job[Any], **changes: Any) -> None:
    """Update a job and renew its lease. Raises `LeaseLost`, which rolls back, if the worker no longer holds it."""
    lease = {"job_id": job.id, "holder": job.worker, "leased_until": now() + LEASE}
    if not prepared.change(db, _UPDATE_LEASED, lease | changes):
        raise LeaseLost


@concurrent
def set_payload[P](db: Db, job: Job[P], payload: P) -> None:
    update_leased(db, job, payload=_dump(payload))


def current_payload[P](db: Db, job: Job[P]) -> P:
    """Reload a job's payload, including what an earlier step or attempt saved in it."""
    update_leased(db, job)
    return parse_payload(type(job.payload), prepared.value(db, _PAYLOAD, {"job_id": job.id}))


@concurrent
def postpone(db: Db, job: Job[Any], seconds: float, failure: str | None = None) -> None:
    """Release the job and make it due later. Only a `failure` counts as an attempt."""
    attempts = job.attempts + (failure is not None)
    update_leased(db, job, worker=None, due_at=now() + timedelta(seconds=seconds), attempts=attempts, failure=failure)


@concurrent
def set_aside(db: Db, job: Job[Any], failure: str) -> None:
    """Dead-letter a job: no worker takes it until it is requeued."""
    update_leased(db, job, worker=None, set_aside=True, attempts=job.attempts + 1, failure=failure)


@concurrent
@short
def finish(db: Db, job: Job[Any]) -> None:
    queue = prepared.value(db, _FINISH, {"job_id": job.id})
    if queue == LEARN:
        # The lane goes to the back, so that one person's long backlog takes turns with everybody else's.
        head = {"job_id": prepared.value(db, _LANE_HEAD, {"queue": queue, "lane": job.lane}), "now": now()}
        prepared.change(db, _UPDATE_OVERDUE, head | {"due_at": now(), "leased_until": now() + LEASE})


def waiting_payloads(db: Db, queue: str) -> dict[int, object]:
    """Return the stored payloads of the queue's jobs by id, whether or not they are due."""
    rows = db.execute(select(*jobs.c["id", "payload"]).where(jobs.c.queue == queue, ~jobs.c.set_aside))
    return {row.id: row.payload for row in rows}


def finish_all(db: Db, ids: Collection[int]) -> None:
    if ids:
        db.execute(delete(jobs).where(_ID_MATCHES), [{"job_id": job_id} for job_id in ids])


@concurrent
def make_due(db: Db, queue: str, message_id: int | None = None) -> None:
    """Make the queue's jobs due now: all of them, or those of one message."""
    params = {"of_queue": queue, "now": now(), "lease_end": now() + LEASE}
    if message_id is None:
        db.execute(_MAKE_DUE, params)
    else:
        prepared.change(db, _MAKE_MESSAGE_DUE, params | {"of_message": message_id})


def requeue_set_aside(db: Db, queue: str) -> None:
    _move_to_learner(db, jobs.c.queue == queue, jobs.c.set_aside)


def release_held(db: Db, lane: str) -> int:
    return _move_to_learner(db, jobs.c.queue == HELD, jobs.c.lane == lane)


def _move_to_learner(db: Db, *conditions: ColumnElement[bool]) -> int:
    """Requeue jobs as new rows. With its old id, a job could overtake a running one and run at the same time."""
    rows = db.execute(select(jobs).where(*conditions).order_by(jobs.c.id)).all()
    db.execute(delete(jobs).where(*conditions))
    for row in rows:
        add(
            db,
            LEARN,
            str(row.account_id),
            row.account_id,
            [parse_payload(LearnPayload, row.payload)],
            message_id=row.message_id,
        )
    return len(rows)


def drop_lane(db: Db, queue: str, lane: str, *, unless_due: bool = False) -> None:
    statement = delete(jobs).where(jobs.c.queue == queue, jobs.c.lane == lane)
    db.execute(statement.where(jobs.c.due_at > now(), jobs.c.claims == 0) if unless_due else statement)


def drop_command(db: Db, platform_id: str) -> None:
    """Delete the job of a command that has not been answered yet."""
    commands = (jobs.c.queue.not_in(OWN_QUEUES), jobs.c.message_id.is_(None))
    db.execute(delete(jobs).where(*commands, jobs.c.payload["id"].as_string() == platform_id))


def has_lane(db: Db, queue: str, lane: str) -> bool:
    return bool(db.scalar(_HAS_LANE, {"queue": queue, "lane": lane}))


def has_successor(db: Db, job: Job[Any]) -> bool:
    """Whether another job waits behind this one in its lane."""
    queue = select(_OTHER.queue).where(_OTHER.id == job.id).scalar_subquery()
    behind = (jobs.c.queue == queue, ~jobs.c.set_aside, jobs.c.lane == job.lane, jobs.c.id > job.id)
    return db.scalar(select(jobs.c.id).where(*behind).limit(1)) is not None


@short
def is_next_in_lane_due(db: Db, queue: str, job: Job[Any]) -> bool:
    return bool(prepared.value(db, _NEXT_IS_DUE, {"queue": queue, "lane": job.lane, "job_id": job.id, "now": now()}))


def has_attempts_left(db: Db, queue: str, lane: str, attempts: int) -> bool:
    """Whether the lane has a job that has failed fewer than `attempts` times."""
    return bool(db.scalar(_HAS_ATTEMPTS_LEFT, {"queue": queue, "lane": lane, "attempts": attempts}))


def any_due(db: Db, queues: Collection[str]) -> bool:
    is_due = exists().where(jobs.c.queue.in_(queues), ~jobs.c.set_aside, _IS_DUE)
    return bool(db.scalar(select(is_due), {"now": now()}))


def unanswered(db: Db, account_ids: Collection[int], after_job: int = 0) -> set[int]:
    """Return the ids of the accounts' messages whose answers have not been sent yet."""
    waiting = (jobs.c.account_id.in_(account_ids), jobs.c.queue.not_in(OWN_QUEUES), jobs.c.id > after_job)
    return set(db.scalars(select(jobs.c.message_id).where(*waiting, jobs.c.message_id.is_not(None))))


def reassign_reply(db: Db, message_id: int, other_id: int) -> None:
    unsent = (jobs.c.message_id == message_id, jobs.c.queue.not_in(OWN_QUEUES), jobs.c.parts_sent == 0)
    db.execute(update(jobs).where(*unsent).values(message_id=other_id))


def backlog(db: Db, queue: str) -> Backlog:
    rows = db.execute(select(jobs.c.set_aside, func.count()).where(jobs.c.queue == queue).group_by(jobs.c.set_aside))
    counts = {row[0]: row[1] for row in rows}
    return Backlog(counts.get(False, 0), counts.get(True, 0))
