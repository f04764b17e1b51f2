"""The transactions of an exchange: a message comes in, is answered, and the answer is sent."""

from collections.abc import Callable, Collection
from dataclasses import asdict, astuple, dataclass, replace
from datetime import datetime, timedelta
from typing import Any

from core.domain.audience import Audience, may_use
from core.domain.clock import now
from core.domain.errors import SourcesChanged
from core.domain.messages import Incoming
from core.domain.records import AccountRow, Job, Message, MessageKind
from core.storage.journal import accounts, confirmations, jobs, locking, messages, rooms, third_party
from core.storage.journal import third_party as overheard
from core.storage.journal.database import Db
from core.storage.journal.schema import prompt_sources

_ANSWER_WAIT = timedelta(minutes=10)
"""The learner waits for a message's turn, which finds its context, but not for an adapter that is gone."""


@dataclass(frozen=True, kw_only=True)
class NewAnswer:
    kind: MessageKind
    text: str
    sources: Collection[int] = ()
    """Every message that was in the prompt, itself or through a fact."""
    overheard: Collection[str] = ()
    follows_id: int | None = None
    borrowed: bool = False
    indexed: bool = False


@dataclass(frozen=True)
class TextClassification:
    """What has to be known of a text when it arrives, since the next may be stored before this one is answered."""

    is_command: bool = False
    pauses: bool | None = None
    verdict: str = ""
    """`yes` or `no`, if it could answer a question of Whilom's own."""
    notices: tuple[str, ...] = ()
    """Catalogue keys of what the answer has to mention."""
    locale: str = ""
    """What its script suggests, in case the platform has named none."""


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
    payload = _envelope(incoming, account.locale or reading.locale, notices)
    command = (
        incoming.text if reading.is_command else confirmations.resolve_yes_no(db, account.id, audience, reading.verdict)
    )
    message_id = _add_said(db, incoming, account, audience, zone) if command is None else None
    if command is not None:
        payload |= _command(replace(incoming, text=command), account, audience, zone)
    elif rate := past_rate(account.id):
        payload["past_rate"] = rate
    jobs.add(db, incoming.outlet, incoming.conversation, account.id, [payload], message_id=message_id, worker=worker)
    return True


def build_transient_job(db: Db, command: Incoming, default_zone: str) -> Job | None:
    """The job that the command would be given. None if its account has never been met."""
    account = accounts.find(db, command.account)
    if account is None:
        return None
    zone = (account.zone if account.zone_chosen else command.zone or account.zone) or default_zone
    payload = _envelope(command, command.locale or account.locale, [])
    payload |= _command(command, account, rooms.peek_audience(db, command.room), zone)
    return Job(0, command.conversation, account.id, None, payload, 0, 0, "", 1)


def _envelope(incoming: Incoming, locale: str, notices: list[str]) -> dict[str, Any]:
    return {"id": incoming.id, "address": dict(incoming.address), "locale": locale, "notices": notices}


def _command(incoming: Incoming, account: AccountRow, audience: Audience, zone: str) -> dict[str, Any]:
    command = {name: getattr(incoming, name) for name in ("text", "link", "can_whisper", "moderator")}
    command |= {
        "audience": astuple(audience),
        "time": incoming.time.isoformat(),
        "zone": zone,
        "paused": account.paused,
    }
    quoted = incoming.quoted and asdict(incoming.quoted) | {"time": incoming.quoted.time.isoformat()}
    return {
        "command": command,
        "attachments": [asdict(each) for each in incoming.attachments],
        "forwarded": [asdict(each) for each in incoming.forwarded],
        "quoted": quoted,
    }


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
def add_answer(db: Db, job: Job, asked: Message, answer: NewAnswer) -> Message:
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
def record_part(db: Db, job: Job, count: int, platform_id: str) -> None:
    jobs.update_leased(db, job, parts_sent=count)
    if platform_id and job.message_id is not None:
        messages.add_sent_part(db, job.message_id, platform_id)


@locking.concurrent
def finish(db: Db, job: Job) -> None:
    jobs.finish(db, job)
    if job.message_id is not None:
        jobs.make_due(db, jobs.LEARN, job.message_id)


def queue_learning(db: Db, account_id: int, message_id: int, delay: timedelta = timedelta()) -> None:
    payload = {"messages": [message_id]}
    jobs.add(db, jobs.LEARN, str(account_id), account_id, [payload], message_id=message_id, delay=delay)
