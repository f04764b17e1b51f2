"""The transactions of an exchange: a message comes in, is answered, and the answer is sent."""

from collections.abc import Callable, Collection
from dataclasses import asdict, replace
from datetime import datetime, timedelta
from itertools import pairwise

from core.domain.audience import Audience, may_use, was_heard_in
from core.domain.channels import may_use_channel_memory
from core.domain.clock import now
from core.domain.errors import SourcesChanged
from core.domain.jobs import Job, LearnPayload, QueuedCommand, ReplyJob, ReplyPayload
from core.domain.messages import Incoming, TextClassification
from core.domain.records import AccountRow, Message, MessageKind, NewAnswer
from core.storage.journal import accounts, channels, confirmations, jobs, locking, messages, rooms, third_party, waiting
from core.storage.journal.database import Db
from core.storage.journal.schema import prompt_sources

_MAX_LEARNING_DELAY = timedelta(minutes=10)
"""Learning waits for the answer, which sets the message's context, but not forever: the adapter may be gone."""


@locking.concurrent
def store_incoming(
    db: Db,
    incoming: Incoming,
    worker: str | None,
    default_zone: str,
    classification: TextClassification,
    past_rate: Callable[[int], tuple[str, bool]] = lambda _: ("", False),
) -> bool:
    """Store a message and queue its answer. Returns False for a duplicate.

    A command's text is stored only in its job, and is deleted with the job. `past_rate` counts the message against
    an account's rate limits, and returns the payload's `past_rate` and `is_repeat`.
    """
    # The locks make a lane's jobs commit in the order of their ids.
    locking.acquire_locks(db, f"conversation {incoming.conversation}", f"account {incoming.account.key}")
    if not messages.add_receipt(db, incoming.id):
        return False
    account = accounts.upsert(db, incoming.account, incoming.name, incoming.zone, incoming.locale)
    audience, zone = rooms.get_or_create_audience(db, incoming.room), account.zone or default_zone
    rooms.join_conversation(db, incoming.conversation, account.id)
    if classification.pauses is not None:
        accounts.update_fields(db, accounts.linked_ids(db, account.id), paused=classification.pauses)
    notices = list(classification.notices)
    if not account.introduced:
        accounts.update_fields(db, [account.id], introduced=True)
        notices.append("introduction")
    payload = ReplyPayload(
        id=incoming.id, address=incoming.address, locale=account.locale or classification.locale, notices=notices
    )
    command = (
        incoming.text
        if classification.is_command
        else confirmations.resolve_yes_no(db, account.id, audience, classification.verdict)
    )
    message_id = _add_user_message(db, incoming, account, audience, zone) if command is None else None
    is_counted = command is None or classification.is_rate_limited
    rate, is_repeat = past_rate(account.id) if is_counted else ("", False)
    if rate:
        payload = replace(payload, past_rate=rate, is_repeat=is_repeat)
    elif command is not None:
        payload = _with_command(payload, replace(incoming, text=command), account, audience, zone)
    elif any(file.is_voice for file in incoming.attachments):
        payload = replace(payload, has_voice=True)
    jobs.add(db, incoming.outlet, incoming.conversation, account.id, [payload], message_id=message_id, worker=worker)
    return True


def build_transient_job(db: Db, command: Incoming, default_zone: str) -> ReplyJob | None:
    """Build a command's job without storing anything. Returns None for an unknown account."""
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
        room=audience.room,
        readers=audience.readers.to_text(),
        time=incoming.time,
        zone=zone,
        paused=account.paused,
        room_name=incoming.room_name,
        mentions=incoming.mentions,
        local=incoming.local,
    )
    return replace(
        payload, command=command, attachments=incoming.attachments, forwarded=incoming.forwarded, quoted=incoming.quoted
    )


def _add_user_message(db: Db, incoming: Incoming, account: AccountRow, audience: Audience, zone: str) -> int:
    message_id = messages.add(
        db,
        account.id,
        audience,
        incoming.conversation,
        MessageKind.SAID,
        incoming.text,
        incoming.time,
        zone,
        platform_id=incoming.id,
        link=incoming.link,
        attachments=[asdict(attachment) for attachment in incoming.attachments] or None,
        fleeting=account.paused,
        indexed=not account.paused,
    )
    third_party.add_forwards(db, message_id, incoming.forwarded)
    if not account.paused:
        queue_learning(db, account.id, message_id, _MAX_LEARNING_DELAY)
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
    """Store a note and queue it for learning. A repeated `platform_id` returns the existing note's id."""
    if platform_id and (existing := messages.by_platform_id(db, platform_id)):
        return existing.id
    note_id = messages.add(
        db, account_id, audience, conversation, MessageKind.NOTE, text, time, zone, platform_id=platform_id, link=link
    )
    messages.add_sources(db, prompt_sources, note_id, sources)
    queue_learning(db, account_id, note_id)
    return note_id


def add_model_note(
    db: Db, job: ReplyJob, message: Message, account_id: int, text: str, quoted_ids: Collection[int]
) -> int:
    """Store a note that the model wrote while answering a message, with that message's audience and time."""
    where = (message.audience, message.conversation)
    sources = {message.id, *job.payload.fragments, *quoted_ids}
    return add_note(db, account_id, *where, text, message.said_at, message.zone, link=message.link, sources=sources)


@locking.short
def require_usable(
    db: Db, job: ReplyJob, incoming: Message, sources: Collection[int], read: Collection[str] = ()
) -> list[Message]:
    """Load a turn's sources. Raises `SourcesChanged` if one was erased, made private or unlinked since it was read."""
    own_ids = {incoming.id, *job.payload.fragments}
    stored = messages.by_ids(db, {*own_ids, *sources})
    account_ids = {account.id for account in accounts.readable_accounts(db, incoming.account_id, incoming.audience)}
    notes = (
        rooms.visible_room_notes(db, incoming.audience)
        if any(message.kind is MessageKind.ROOM_NOTE for message in stored)
        else []
    )

    room_ids = {message.account_id for message in stored if message.is_channel_memory}
    source_channels = channels.by_accounts(db, room_ids) if room_ids else []

    def usable(source: Message) -> bool:
        if source.kind is MessageKind.ROOM_NOTE:
            return source in notes
        if source.is_channel_memory:
            # The platform said at the start of the turn whether the person can read the room.
            room = [channel for channel in source_channels if channel.account_id == source.account_id]
            return any(may_use_channel_memory(source.audience, c, incoming.audience, reads_history=True) for c in room)
        is_visible = source.account_id in account_ids or was_heard_in(source.audience, incoming.audience)
        is_incoming = source.id in own_ids or third_party.is_forward_of(source, own_ids, incoming.audience)
        return is_incoming or (is_visible and may_use(source.audience, incoming.audience))

    deleted = read and None in third_party.find_seen_messages(db, read).values()
    if deleted or sum(map(usable, stored)) != len({*own_ids, *sources}):
        raise SourcesChanged
    return stored


@locking.concurrent
def add_answer(db: Db, job: ReplyJob, incoming: Message, answer: NewAnswer) -> Message:
    """Store an answer, provided that all of its sources may still be used. A retry returns the stored answer."""
    payload = jobs.current_payload(db, job)
    if existing := messages.answer_to(db, incoming.id):
        return existing
    if list(payload.fragments) != list(job.payload.fragments):
        jobs.set_payload(db, job, replace(payload, fragments=job.payload.fragments))
    sources = require_usable(db, job, incoming, answer.sources, answer.overheard)
    if any(source.kind is MessageKind.ROOM_NOTE or source.is_channel_memory for source in sources):
        answer = replace(answer, borrowed=True, indexed=False)
    answer_id = messages.add(
        db,
        incoming.account_id,
        incoming.audience,
        incoming.conversation,
        answer.kind,
        answer.text,
        now(),
        incoming.zone,
        answers_id=incoming.id,
        borrowed=answer.borrowed,
        indexed=answer.indexed,
        fleeting=incoming.fleeting,
    )
    messages.add_sources(db, prompt_sources, answer_id, [source.id for source in sources])
    third_party.record_overheard(db, answer_id, answer.overheard)
    messages.update_fields(db, [incoming.id], follows_id=answer.follows_id)
    for earlier_id, later_id in pairwise([incoming.id, *job.payload.fragments]):
        messages.update_fields(db, [later_id], follows_id=earlier_id)
    rooms.set_active(db, incoming.conversation, now())
    return messages.by_ids(db, [answer_id])[0]


def add_notice(db: Db, answer: Message, result: str) -> int:
    """Store a notice that follows an answer. The notice is erased with the answer."""
    notice_id = messages.add(
        db,
        answer.account_id,
        answer.audience,
        answer.conversation,
        MessageKind.NOTICE,
        result,
        answer.said_at,
        answer.zone,
        follows_id=answer.id,
        indexed=False,
        borrowed=True,
        fleeting=answer.fleeting,
    )
    messages.add_sources(db, prompt_sources, notice_id, [answer.id])
    return notice_id


@locking.concurrent
@locking.short
def record_part(db: Db, job: ReplyJob, count: int, platform_id: str) -> None:
    jobs.update_leased(db, job, parts_sent=count)
    if platform_id and job.message_id is not None:
        messages.add_sent_part(db, job.message_id, platform_id)


@locking.concurrent
@locking.short
def finish(db: Db, job: ReplyJob) -> bool:
    """Finish a reply job, and let learning from its messages begin. Returns whether they were said during a pause."""
    payload = waiting.stored_payload(db, job)
    jobs.finish(db, job)
    if job.message_id is None:
        return False
    waiting.finish_fragments(db, payload)
    jobs.make_due(db, jobs.LEARN, job.message_id)
    return any(message.fleeting for message in messages.by_ids(db, [job.message_id]))


@locking.concurrent
def move_to_own_lane(db: Db, job: ReplyJob) -> None:
    jobs.update_leased(db, job, lane=f"unsent reply {job.id}")
    waiting.finish_fragments(db, waiting.stored_payload(db, job))


def queue_learning(db: Db, account_id: int, message_id: int, delay: timedelta = timedelta()) -> None:
    payload = LearnPayload([message_id])
    jobs.add(db, jobs.LEARN, str(account_id), account_id, [payload], message_id=message_id, delay=delay)
