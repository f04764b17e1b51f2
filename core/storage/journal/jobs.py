"""The one queue: leased rows, done in order within a lane."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import cache
from typing import Any

from pydantic import TypeAdapter
from sqlalchemy import ColumnElement, bindparam, case, delete, exists, func, insert, or_, select, update

from core.domain.clock import now
from core.domain.errors import LeaseLost
from core.domain.jobs import Job, LearnPayload, Payload
from core.storage.journal.database import Db
from core.storage.journal.locking import concurrent
from core.storage.journal.schema import jobs

LEARN = "learn"
HELD = "held"
"""Learning that waits for the person's consent, in a lane for each import. No worker takes from it."""
ERASE = "erase"
PURGE = "purge"
"""The graph's part of an erasure. It has a queue of its own, so that a graph that is away holds up no other part."""
OWN_QUEUES = (LEARN, HELD, ERASE, PURGE)
"""Every other queue is named after the outlet that it answers through."""

_EACH = jobs.alias().c
_HEADS = select(func.min(_EACH.id)).where(_EACH.queue == bindparam("queue"), ~_EACH.set_aside).group_by(_EACH.lane)
_FIELDS = [jobs.c[name] for name in Job.__slots__]
_READY = (
    select(*_FIELDS, jobs.c.leased_until)
    .where(jobs.c.id.in_(_HEADS), jobs.c.id.not_in(bindparam("running", expanding=True)))
    .where(jobs.c.due_at <= bindparam("now"))
    .where(or_(jobs.c.worker.is_(None), jobs.c.worker == bindparam("worker"), jobs.c.leased_until < bindparam("now")))
    .order_by(jobs.c.due_at, jobs.c.id)
    .limit(bindparam("most"))
)
_READY_AND_LOCKED = _READY.with_for_update(skip_locked=True, of=jobs)
_IS_UNTRIED = (jobs.c.worker == bindparam("claimant")) & (jobs.c.id > bindparam("after"))
_CLAIM = (
    update(jobs)
    .where(jobs.c.id.in_(bindparam("ids", expanding=True)))
    .values(claims=jobs.c.claims + case((_IS_UNTRIED, 0), else_=1))
    .returning(*_FIELDS)
)
_ADD = insert(jobs)
_THIS_ONE = jobs.c.id == bindparam("job_id")
_HOLD = update(jobs).where(_THIS_ONE, jobs.c.worker == bindparam("holder"))
_PAYLOAD = select(jobs.c.payload).where(_THIS_ONE)
_FINISH = delete(jobs).where(_THIS_ONE).returning(jobs.c.queue)
_HASTEN = (
    update(jobs)
    .where(jobs.c.queue == bindparam("of_queue"), jobs.c.due_at > bindparam("now"))
    .values(due_at=bindparam("now"))
)
_HASTEN_ONE = _HASTEN.where(jobs.c.message_id == bindparam("of_message"))
_HOLDS_ANY = select(exists().where(jobs.c.worker == bindparam("worker")))
_IN_LANE = exists().where(jobs.c.queue == bindparam("queue"), jobs.c.lane == bindparam("lane"))
_HAS_LANE = select(_IN_LANE)
_IS_UNTROUBLED = select(_IN_LANE.where(jobs.c.attempts < bindparam("attempts")))

LEASE = timedelta(seconds=6)
"""How long the jobs of a process that died wait before another takes them."""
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
    """Add a job for each payload. With `worker`, nobody else takes them while that process lives."""
    row = {"queue": queue, "lane": lane, "account_id": account_id, "message_id": message_id}
    timing = {"due_at": now() + delay, "worker": worker, "leased_until": now() + LEASE, "claims": int(bool(worker))}
    if payloads:
        db.execute(_ADD, [row | timing | {"payload": _dump(payload)} for payload in payloads])


def ready(
    db: Db, queue: str, worker: str, running: Collection[int], most: int, after: int
) -> tuple[list[Job[object]], bool]:
    """The jobs after that id which can begin and are this worker's already, and whether there are others to claim."""
    rows = db.execute(_READY, _asking(queue, worker, running, most)).all()
    safe = now() + LEASE / 2
    own = [Job(*row[:-1]) for row in rows if row.id > after and row.worker == worker and row.leased_until > safe]
    return own, len(own) < len(rows)


def _asking(queue: str, worker: str, running: Collection[int], most: int) -> dict[str, object]:
    return {"queue": queue, "worker": worker, "running": list(running), "now": now(), "most": most}


@concurrent
def claim(db: Db, queue: str, worker: str, running: Collection[int], most: int, after: int) -> list[Job[object]]:
    """One of the worker's own after that id only has its lease renewed: nobody has begun it."""
    ids = db.scalars(_READY_AND_LOCKED, _asking(queue, worker, running, most)).all()
    lease = {"worker": worker, "leased_until": now() + LEASE}
    rows = db.execute(_CLAIM, {"ids": ids, "claimant": worker, "after": after} | lease)
    return sorted((Job(*row) for row in rows), key=lambda job: job.id)


def has_leases(db: Db, worker: str) -> bool:
    return bool(db.scalar(_HOLDS_ANY, {"worker": worker}))


@concurrent
def renew(db: Db, worker: str) -> None:
    # A row that is locked is being held or finished at this moment.
    held = select(jobs.c.id).where(jobs.c.worker == worker).with_for_update(skip_locked=True)
    db.execute(update(jobs).where(jobs.c.id.in_(held)).values(leased_until=now() + LEASE))


@concurrent
def release(db: Db, worker: str) -> None:
    db.execute(update(jobs).where(jobs.c.worker == worker).values(worker=None))


def update_leased(db: Db, job: Job[Any], **changes: Any) -> None:
    """Change a job that this process still holds, or raise `LeaseLost` and so undo the transaction."""
    if not db.execute(
        _HOLD, {"job_id": job.id, "holder": job.worker, "leased_until": now() + LEASE} | changes
    ).rowcount:
        raise LeaseLost


@concurrent
def set_payload[P](db: Db, job: Job[P], payload: P) -> None:
    update_leased(db, job, payload=_dump(payload))


def current_payload[P](db: Db, job: Job[P]) -> P:
    """With what an earlier step, or an earlier attempt, has noted in it."""
    update_leased(db, job)
    return parse_payload(type(job.payload), db.execute(_PAYLOAD, {"job_id": job.id}).scalar_one())


@concurrent
def postpone(db: Db, job: Job[Any], seconds: float, failure: str | None = None) -> None:
    """Give the job back until later. Only a `failure` counts as an attempt."""
    attempts = job.attempts + (failure is not None)
    update_leased(db, job, worker=None, due_at=now() + timedelta(seconds=seconds), attempts=attempts, failure=failure)


@concurrent
def set_aside(db: Db, job: Job[Any], failure: str) -> None:
    update_leased(db, job, worker=None, set_aside=True, attempts=job.attempts + 1, failure=failure)


@concurrent
def finish(db: Db, job: Job[Any]) -> None:
    queue = db.scalar(_FINISH, {"job_id": job.id})
    if queue == LEARN:
        # The lane goes to the back, so that one person's long backlog takes turns with everybody else's.
        head = select(func.min(jobs.c.id)).where(jobs.c.queue == queue, ~jobs.c.set_aside, jobs.c.lane == job.lane)
        db.execute(update(jobs).where(jobs.c.id == db.scalar(head), jobs.c.due_at < now()).values(due_at=now()))


@concurrent
def make_due(db: Db, queue: str, message_id: int | None = None) -> None:
    """Make the queue's jobs due now: all of them, or those of one message."""
    if message_id is None:
        db.execute(_HASTEN, {"of_queue": queue, "now": now()})
    else:
        db.execute(_HASTEN_ONE, {"of_queue": queue, "now": now(), "of_message": message_id})


def requeue_set_aside(db: Db, queue: str) -> None:
    _move_to_learner(db, jobs.c.queue == queue, jobs.c.set_aside)


def release_held(db: Db, lane: str) -> int:
    return _move_to_learner(db, jobs.c.queue == HELD, jobs.c.lane == lane)


def _move_to_learner(db: Db, *chosen: ColumnElement[bool]) -> int:
    """As new rows: one that came to stand before a running job would be done at the same time."""
    rows = db.execute(select(jobs).where(*chosen).order_by(jobs.c.id)).all()
    db.execute(delete(jobs).where(*chosen))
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
    chosen = delete(jobs).where(jobs.c.queue == queue, jobs.c.lane == lane)
    db.execute(chosen.where(jobs.c.due_at > now()) if unless_due else chosen)


def drop_command(db: Db, platform_id: str) -> None:
    """One that has not been answered yet."""
    commands = (jobs.c.queue.not_in(OWN_QUEUES), jobs.c.message_id.is_(None))
    db.execute(delete(jobs).where(*commands, jobs.c.payload["id"].as_string() == platform_id))


def has_lane(db: Db, queue: str, lane: str) -> bool:
    return bool(db.scalar(_HAS_LANE, {"queue": queue, "lane": lane}))


def has_attempts_left(db: Db, queue: str, lane: str, attempts: int) -> bool:
    """Whether the lane has a job that has failed fewer times than that."""
    return bool(db.scalar(_IS_UNTROUBLED, {"queue": queue, "lane": lane, "attempts": attempts}))


def any_due(db: Db, queues: Collection[str]) -> bool:
    return bool(db.scalar(select(exists().where(jobs.c.queue.in_(queues), jobs.c.due_at <= now()))))


def unanswered(db: Db, account_ids: Collection[int], after_job: int = 0) -> set[int]:
    """The accounts' messages whose answers are still to be sent."""
    waiting = (jobs.c.account_id.in_(account_ids), jobs.c.queue.not_in(OWN_QUEUES), jobs.c.id > after_job)
    return set(db.scalars(select(jobs.c.message_id).where(*waiting, jobs.c.message_id.is_not(None))))


def reassign_reply(db: Db, message_id: int, other_id: int) -> None:
    unsent = (jobs.c.message_id == message_id, jobs.c.queue.not_in(OWN_QUEUES), jobs.c.parts_sent == 0)
    db.execute(update(jobs).where(*unsent).values(message_id=other_id))


def backlog(db: Db, queue: str) -> Backlog:
    rows = db.execute(select(jobs.c.set_aside, func.count()).where(jobs.c.queue == queue).group_by(jobs.c.set_aside))
    counts = {row[0]: row[1] for row in rows}
    return Backlog(counts.get(False, 0), counts.get(True, 0))
