"""`/memory share` and `/memory private`."""

from core.audience import Audience, RoomKind, may_use
from core.commands.request import Refusal, Request
from core.journal import Db, accounts, jobs, messages, rooms
from core.journal.records import Fact, Kind, Message
from core.memory import audiences
from core.memory.listing.known import id_of, look_up
from core.results import Result


async def share(request: Request, rest: str) -> Result:
    return await request.journal.write(_share, request, id_of(await request.one(rest, "share_usage")))


async def private(request: Request, rest: str) -> Result:
    return await request.journal.write(_make_private, request, id_of(await request.one(rest, "private_usage")))


def _share(db: Db, request: Request, typed: str) -> Result:
    entry, worded = _current(db, request, typed)
    if worded.kind is Kind.ROOM_NOTE:
        if not request.moderator:
            raise Refusal("note_needs_moderator")
        if not request.audience.space or worded.audience.space != request.audience.space:
            raise Refusal("share_where")
        audiences.move_room_note(db, worded, rooms.whole_workspace(db, worded.audience.space))
        return Result("note_widened", {"id": typed}, private=True)
    if worded.kind in (Kind.REPLY, Kind.NOTICE) or worded.fleeting:
        raise Refusal("share_not_this", id=typed)
    if worded.kind is Kind.FORWARDED or (worded.kind is Kind.HEARD and not worded.import_id):
        raise Refusal("share_others_words", id=typed)
    if worded.account_id != request.account_id:
        raise Refusal("share_other_account", id=typed)
    audience, loses = _wider(db, request.audience), False
    if not may_use(worded.audience, audience):
        _require_answered(db, [worded])
        audiences.share(db, entry, audience)
        loses = worded.audience.kind is not RoomKind.UNKNOWN and not may_use(audience, worded.audience)
    return Result(f"shared_{audience.kind}", {"id": typed}, private=True, notices=(Result("shared_instead"),) * loses)


def _make_private(db: Db, request: Request, typed: str) -> Result:
    entry, worded = _current(db, request, typed)
    if worded.kind is Kind.ROOM_NOTE:
        person = [account.id for account in accounts.of_person(db, request.account_id)]
        if worded.account_id not in person and not request.moderator:
            raise Refusal("note_not_yours", id=typed)
        audiences.move_room_note(db, worded, rooms.numbered(db, messages.said_to(db, worded.id)))
        return Result("note_narrowed", {"id": typed}, private=True)
    stating = messages.by_ids(db, entry.sources) if isinstance(entry, Fact) else [worded]
    _require_answered(db, stating)
    audiences.make_private(db, stating)
    return Result("private_fact" if isinstance(entry, Fact) else "private_message", {"id": typed}, private=True)


def _current(db: Db, request: Request, typed: str) -> tuple[Message | Fact, Message]:
    """The memory, and the message that gives it its audience, as they stand in this transaction."""
    named = look_up(db, request.asker, [typed])
    if named.unknown:
        raise Refusal("unknown_id", ids=typed)
    if named.facts:
        return named.facts[0], messages.by_ids(db, [named.facts[0].message_id])[0]
    return named.messages[0], named.messages[0]


def _wider(db: Db, here: Audience) -> Audience:
    """From a room, that room. From a DM, the workspace that the DM is in."""
    if here.kind is RoomKind.UNKNOWN or (here.is_private and not here.space):
        raise Refusal("share_where")
    return rooms.whole_workspace(db, here.space) if here.is_private else here


def _require_answered(db: Db, moved: list[Message]) -> None:
    """A turn takes its room from its message, so one made private would be answered from all of the memory."""
    if jobs.unanswered(db, {message.account_id for message in moved}) & {message.id for message in moved}:
        raise Refusal("still_answering")
