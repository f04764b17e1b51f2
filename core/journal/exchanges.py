"""The transactions of an exchange: a message comes in, is answered, and the answer is sent."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from core.audience import Audience
from core.clock import now
from core.journal import accounts, jobs, messages, rooms
from core.journal.database import Db
from core.journal.records import Job, Kind, Message
from core.journal.schema import prompt_sources
from core.messages import Incoming

_ANSWER_WAIT = timedelta(minutes=10)
"""The learner waits for a message's turn, which finds its context, but not for an adapter that is gone."""


@dataclass(frozen=True)
class Answer:
    kind: Kind
    text: str
    sources: Collection[int]
    """Every message that was in the prompt, itself or through a fact."""
    notes: Sequence[str] = ()
    follows_id: int | None = None
    borrowed: bool = False
    indexed: bool = False


def take_in(db: Db, incoming: Incoming, worker: str | None, default_zone: str, as_command: bool) -> bool:
    """Store what came and queue its answer. A command's text stands in its job alone, and goes with it."""
    if not messages.take_receipt(db, incoming.id):
        return False
    account = accounts.meet(db, incoming.account, incoming.name, incoming.zone, incoming.locale)
    audience = rooms.audience_of(db, incoming.room)
    rooms.join_conversation(db, incoming.conversation, account.id)
    zone = account.zone or default_zone
    payload: dict[str, object] = {"id": incoming.id, "address": dict(incoming.address)}
    message_id = None
    if as_command:
        payload["command"] = {
            "text": incoming.text,
            "audience": [audience.number, audience.space, audience.kind],
            "time": incoming.time.isoformat(),
            "zone": zone,
            "link": incoming.link,
            "can_whisper": incoming.can_whisper,
        }
    else:
        said = (incoming.conversation, Kind.SAID, incoming.text, incoming.time, zone)
        message_id = messages.add(db, account.id, audience, *said, platform_id=incoming.id, link=incoming.link)
        _queue_learning(db, account.id, message_id, _ANSWER_WAIT)
    jobs.add(
        db,
        incoming.outlet,
        incoming.conversation,
        account.id,
        [payload],
        message_id=message_id,
        worker=worker,
    )
    return True


def add_note(
    db: Db,
    account_id: int,
    audience: Audience,
    conversation: str,
    text: str,
    time: datetime,
    zone: str,
    *,
    platform_id: str | None = None,
    link: str = "",
    sources: Collection[int] = (),
) -> None:
    if platform_id and messages.has_platform_id(db, platform_id):
        return
    note = (conversation, Kind.NOTE, text, time, zone)
    note_id = messages.add(db, account_id, audience, *note, platform_id=platform_id, link=link)
    messages.add_sources(db, prompt_sources, note_id, sources)
    _queue_learning(db, account_id, note_id)


def add_answer(db: Db, job: Job, asked: Message, answer: Answer) -> Message:
    """Journal the answer and its notes, if all that it drew on still exists."""
    jobs.hold(db, job)
    if earlier := messages.answer_to(db, asked.id):
        return earlier
    sources = {asked.id, *answer.sources}
    messages.require(db, sources)
    place = (asked.account_id, asked.audience, asked.conversation)
    for note in answer.notes:
        add_note(db, *place, note, asked.said_at, asked.zone, sources=sources)
    standing: dict[str, Any] = {"answers_id": asked.id, "borrowed": answer.borrowed, "indexed": answer.indexed}
    answer_id = messages.add(db, *place, answer.kind, answer.text, now(), asked.zone, **standing)
    messages.add_sources(db, prompt_sources, answer_id, sources)
    messages.set_follows(db, asked.id, answer.follows_id)
    rooms.set_active(db, asked.conversation, now())
    return messages.by_ids(db, [answer_id])[0]


def record_part(db: Db, job: Job, count: int, platform_id: str) -> None:
    jobs.hold(db, job, parts_sent=count)
    if platform_id and job.message_id is not None:
        messages.add_sent_part(db, job.message_id, platform_id)


def close(db: Db, job: Job) -> None:
    jobs.finish(db, job)
    if job.message_id is not None:
        jobs.hasten(db, jobs.LEARN, job.message_id)


def _queue_learning(db: Db, account_id: int, message_id: int, delay: timedelta = timedelta()) -> None:
    payload = {"messages": [message_id]}
    jobs.add(db, jobs.LEARN, str(account_id), account_id, [payload], message_id=message_id, delay=delay)
