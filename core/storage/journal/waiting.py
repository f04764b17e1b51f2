"""The messages of a conversation that wait for an answer, of which one turn may answer several."""

from contextlib import suppress
from datetime import datetime
from itertools import takewhile
from typing import Any

from pydantic import ValidationError
from sqlalchemy import bindparam, delete, select, update

from core.domain.jobs import ReplyJob, ReplyPayload, WaitingMessage
from core.domain.records import Message, MessageKind
from core.storage.journal import jobs, messages, prepared, schema
from core.storage.journal.database import Db
from core.storage.journal.locking import concurrent, short

_JOB, _OWN = schema.jobs.c, schema.jobs.alias().c
_IN_LANE = (
    select(_JOB.id, _JOB.message_id, _JOB.payload, _JOB.due_at)
    .where(_JOB.queue == select(_OWN.queue).where(_OWN.id == bindparam("job_id")).scalar_subquery())
    .where(~_JOB.set_aside, _JOB.lane == bindparam("lane"))
    .order_by(_JOB.id)
)
_FROM_JOB = _IN_LANE.where(_JOB.id >= bindparam("job_id")).limit(bindparam("most"))
_MESSAGES_BEFORE = _IN_LANE.where(_JOB.id < bindparam("job_id"), _JOB.message_id.is_not(None))
_PAYLOAD = select(_JOB.payload).where(_JOB.id == bindparam("job_id"))


@short
def from_job(db: Db, job: ReplyJob, limit: int) -> list[WaitingMessage]:
    """Return the job's message and those behind it, up to the next command. Empty if it was erased or edited."""
    rows = prepared.rows(db, _FROM_JOB, {"job_id": job.id, "lane": job.lane, "most": limit})
    if not rows or rows[0].message_id != job.message_id:
        return []
    stored = {message.id: message for message in messages.by_ids(db, {row.message_id or 0 for row in rows})}
    found = []
    with suppress(ValidationError):  # A job with an unreadable payload is set aside when its turn comes.
        for row in takewhile(lambda row: row.message_id in stored, rows):
            payload = jobs.parse_payload(ReplyPayload, row.payload)
            is_answered = row.id == job.id and messages.answer_to(db, row.message_id) is not None
            found.append(WaitingMessage(stored[row.message_id], payload, row.due_at, is_answered))
    return found


def last_arrival_before(db: Db, command: ReplyJob) -> datetime | None:
    """When the latest message arrived that came before a command and is still unanswered."""
    return max((row.due_at for row in db.execute(_MESSAGES_BEFORE, _position(command))), default=None)


@concurrent
def record_command(db: Db, command: ReplyJob, ends_conversation: bool) -> None:
    """Note on the waiting messages that a command passed them, because its own job will be gone before theirs."""
    rows = db.execute(_MESSAGES_BEFORE.with_for_update(of=schema.jobs), _position(command)).all()
    marks = {"ends_burst": True} | ({"ends_conversation": True} if ends_conversation else {})
    for row in rows if ends_conversation else rows[-1:]:
        db.execute(update(schema.jobs).where(_JOB.id == row.id).values(payload=row.payload | marks))


@short
def stored_payload(db: Db, job: ReplyJob) -> ReplyPayload:
    stored = prepared.value(db, _PAYLOAD, {"job_id": job.id})
    return job.payload if stored is None else jobs.parse_payload(ReplyPayload, stored)


def finish_fragments(db: Db, payload: ReplyPayload) -> None:
    """Finish the jobs of the later messages that an answer covers, and let learning from them begin."""
    for message_id in payload.fragments:
        db.execute(delete(schema.jobs).where(_JOB.message_id == message_id, _JOB.queue.not_in(jobs.OWN_QUEUES)))
        jobs.make_due(db, jobs.LEARN, message_id)


def is_fragment(db: Db, source: Message, question: Message) -> bool:
    """Whether a message in the prompt of the answer to `question` was answered together with that question."""
    is_same_speaker = (source.account_id, source.conversation) == (question.account_id, question.conversation)
    is_later = source.kind is MessageKind.SAID and source.said_at >= question.said_at
    return is_same_speaker and is_later and messages.answer_to(db, source.id) is None


def _position(job: ReplyJob) -> dict[str, Any]:
    return {"job_id": job.id, "lane": job.lane}
