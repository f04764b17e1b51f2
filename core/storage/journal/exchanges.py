"""The transactions of an exchange: a message comes in, is answered, and the answer is sent."""

from collections.abc import Callable, Collection
from dataclasses import asdict, replace
from datetime import datetime, timedelta
from typing import Any

from core.domain.audience import Audience, may_use
from core.domain.clock import now
from core.domain.errors import SourcesChanged
from core.domain.jobs import Job, LearnPayload, QueuedCommand, ReplyJob, ReplyPayload
from core.domain.messages import Incoming, TextClassification
from core.domain.records import AccountRow, Message, MessageKind, NewAnswer
from core.storage.journal import accounts, confirmations, jobs, locking, messages, rooms, third_party
from core.storage.journal import third_party as overheard
from core.storage.journal.database import Db
from core.storage.journal.schema import prompt_sources

_ANSWER_WAIT = timedelta(minutes=10)
"""The learner waits for a message's turn, which finds its context, but not for an adapter that is gone."""


@locking.concurrent
def store_incoming(
    db: Db,
    incoming: Incoming,
    worker: str | None,
    default_zone: str,
    reading: TextClassification,
    past_rate: Callable[[int], str] = lambda _: "",
) -> bool:
    """Store what came and queue its answer. A command's text stands in its job alone, and goes with it."""
    # So that a lane's jobs are committed in the order of their ids.
    locking.acquire_locks(db, f"conversation {incoming.conversation}", f"account {incoming.account.key}")
    if not messages.add_receipt(db, incoming.id):
        return False
    account = accounts.upsert(db, incoming.account, incoming.name, incoming.zone, incoming.locale)
    audience, zone = rooms.get_or_create_audience(db, incoming.room), account.zone or default_zone
    rooms.join_conversation(db, incoming.conversation, account.id)
    if reading.pauses is not None:
        accounts.update_fields(
            db, [each.id for each in accounts.linked_accounts(db, account.id)], paused=reading.pauses
        )
    if not account.introduced:
        accounts.update_fields(db, [account.id], introduced=True)
    notices = [*reading.notices, *([] if account.introduced else ["introduction"])]
    payload = ReplyPayload(
        id=incoming.id, address=incoming.address, locale=account.locale or reading.locale, notices=notices
    )
    command = (
        incoming.text if reading.is_command else confirmations.resolve_yes_no(db, account.id, audience, reading.verdict)
    )
    message_id = _add_said(db, incoming, account, audience, zone) if command is None else None
    if command is not None:
        payload = _with_command(payload, replace(incoming, text=command), account, audience, zone)
    elif rate := past_rate(account.id):
        payload = replace(payload, past_rate=rate)
    jobs.add(db, incoming.outlet, incoming.conversation, account.id, [payload], message_id=message_id, worker=worker)
    return True


def build_transient_job(db: Db, command: Incoming, default_zone: str) -> ReplyJob | None:
    """The job that the command would be given. None if its account has never been met."""
    account = accounts.find(db, command.account)
    if account is None:
        return None
    zone = (account.zone if account.zone_chosen else command.zone or account.zone) or default_zone
    payload = ReplyPayload(id=command.id, address=command.address, locale=command.locale or account.locale)
    payload = _with_command(payload, command, account, rooms.peek_audience(db, command.room), zone)
    return Job(0, command.conversation, account.id, None, payload, 0, 0, "", 1)


def _with_command(
    payload: ReplyPayload, incoming: Incoming, account: AccountRow, audience: Audience, zone: str
) -> ReplyPayload:
    command = QueuedCommand(
        text=incoming.text,
        link=incoming.link,
        can_whisper=incoming.can_whisper,
        moderator=incoming.moderator,
        audience=(audience.number, audience.space, audience.kind),
        time=incoming.time,
        zone=zone,
        paused=account.paused,
    )
    return replace(
        payload, command=command, attachments=incoming.attachments, forwarded=incoming.forwarded, quoted=incoming.quoted
    )


def _add_said(db: Db, incoming: Incoming, account: AccountRow, audience: Audience, zone: str) -> int:
    said = (incoming.conversation, MessageKind.SAID, incoming.text, incoming.time, zone)
    more: dict[str, Any] = {"platform_id": incoming.id, "link": incoming.link}
    more |= {"attachments": [asdict(each) for each in incoming.attachments] or None}
    message_id = messages.add(
        db, account.id, audience, *said, fleeting=account.paused, indexed=not account.paused, **more
    )
    third_party.add_forwards(db, message_id, incoming.forwarded)
    if not account.paused:
        queue_learning(db, account.id, message_id, _ANSWER_WAIT)
    return message_id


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
) -> int:
    if platform_id and (earlier := messages.by_platform_id(db, platform_id)):
        return earlier.id
    note = (conversation, MessageKind.NOTE, text, time, zone)
    note_id = messages.add(db, account_id, audience, *note, platform_id=platform_id, link=link)
    messages.add_sources(db, prompt_sources, note_id, sources)
    queue_learning(db, account_id, note_id)
    return note_id


def require_usable(db: Db, asked: Message, sources: Collection[int], read: Collection[str] = ()) -> None:
    """Raise `SourcesChanged` if one has been erased, made private or unlinked since the turn read it."""
    found = messages.by_ids(db, {asked.id, *sources})
    person = {account.id for account in accounts.readable_accounts(db, asked.account_id, asked.audience)}
    notes = (
        rooms.visible_room_notes(db, asked.audience)
        if any(each.kind is MessageKind.ROOM_NOTE for each in found)
        else []
    )

    def usable(source: Message) -> bool:
        if source.kind is MessageKind.ROOM_NOTE:
            return source in notes
        heard = source.account_id in person or source.audience == asked.audience
        is_asked = source.id == asked.id or third_party.is_forward_of(source, asked)
        return is_asked or (heard and may_use(source.audience, asked.audience))

    deleted = read and None in overheard.find_seen_messages(db, read).values()
    if deleted or sum(map(usable, found)) != len({asked.id, *sources}):
        raise SourcesChanged


@locking.concurrent
def add_answer(db: Db, job: ReplyJob, asked: Message, answer: NewAnswer) -> Message:
    """Journal the answer, if all that it drew on may still be used."""
    jobs.update_leased(db, job)
    if earlier := messages.answer_to(db, asked.id):
        return earlier
    sources = {asked.id, *answer.sources}
    require_usable(db, asked, sources, answer.overheard)
    place = (asked.account_id, asked.audience, asked.conversation)
    standing: dict[str, Any] = {"answers_id": asked.id, "borrowed": answer.borrowed, "indexed": answer.indexed}
    standing["fleeting"] = asked.fleeting
    answer_id = messages.add(db, *place, answer.kind, answer.text, now(), asked.zone, **standing)
    messages.add_sources(db, prompt_sources, answer_id, sources)
    overheard.record_overheard(db, answer_id, answer.overheard)
    messages.update_fields(db, [asked.id], follows_id=answer.follows_id)
    rooms.set_active(db, asked.conversation, now())
    return messages.by_ids(db, [answer_id])[0]


def add_notice(db: Db, answer: Message, result: str) -> int:
    """Whilom's own words after an answer. They are erased with it."""
    place = (
        answer.account_id,
        answer.audience,
        answer.conversation,
        MessageKind.NOTICE,
        result,
        answer.said_at,
        answer.zone,
    )
    remark_id = messages.add(db, *place, follows_id=answer.id, indexed=False, borrowed=True, fleeting=answer.fleeting)
    messages.add_sources(db, prompt_sources, remark_id, [answer.id])
    return remark_id


@locking.concurrent
def record_part(db: Db, job: ReplyJob, count: int, platform_id: str) -> None:
    jobs.update_leased(db, job, parts_sent=count)
    if platform_id and job.message_id is not None:
        messages.add_sent_part(db, job.message_id, platform_id)


@locking.concurrent
def finish(db: Db, job: ReplyJob) -> None:
    jobs.finish(db, job)
    if job.message_id is not None:
        jobs.make_due(db, jobs.LEARN, job.message_id)


def queue_learning(db: Db, account_id: int, message_id: int, delay: timedelta = timedelta()) -> None:
    payload = LearnPayload([message_id])
    jobs.add(db, jobs.LEARN, str(account_id), account_id, [payload], message_id=message_id, delay=delay)
