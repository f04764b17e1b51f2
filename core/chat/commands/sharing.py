"""`/memory share` and `/memory private`."""

from core.chat.commands.context import CommandContext, CommandError
from core.chat.results import Result
from core.domain.audience import Audience, RoomKind, may_use
from core.domain.records import Fact, Message, MessageKind
from core.memory import sharing
from core.memory.visible import resolve_ids, short_id
from core.storage.journal import Db, accounts, jobs, messages, rooms


async def share(request: CommandContext, rest: str) -> Result:
    return await request.journal.write(_share, request, short_id(await request.one(rest, "share_usage")))


async def private(request: CommandContext, rest: str) -> Result:
    return await request.journal.write(_make_private, request, short_id(await request.one(rest, "private_usage")))


def _share(db: Db, request: CommandContext, typed: str) -> Result:
    entry, worded = _current(db, request, typed)
    if worded.kind is MessageKind.ROOM_NOTE:
        if not request.moderator:
            raise CommandError("note_needs_moderator")
        if not request.audience.space or worded.audience.space != request.audience.space:
            raise CommandError("share_where")
        sharing.move_room_note(db, worded, rooms.workspace_audience(db, worded.audience.space))
        return Result("note_widened", {"id": typed}, private=True)
    if worded.kind in (MessageKind.REPLY, MessageKind.NOTICE) or worded.fleeting:
        raise CommandError("share_not_this", id=typed)
    if worded.kind is MessageKind.FORWARDED or (worded.kind is MessageKind.HEARD and not worded.import_id):
        raise CommandError("share_others_words", id=typed)
    if worded.account_id != request.account_id:
        raise CommandError("share_other_account", id=typed)
    audience, loses = _wider(db, request.audience), False
    if not may_use(worded.audience, audience):
        _require_answered(db, [worded])
        sharing.share_memory(db, entry, audience)
        loses = worded.audience.kind is not RoomKind.UNKNOWN and not may_use(audience, worded.audience)
    return Result(f"shared_{audience.kind}", {"id": typed}, private=True, notices=(Result("shared_instead"),) * loses)


def _make_private(db: Db, request: CommandContext, typed: str) -> Result:
    entry, worded = _current(db, request, typed)
    if worded.kind is MessageKind.ROOM_NOTE:
        person = [account.id for account in accounts.linked_accounts(db, request.account_id)]
        if worded.account_id not in person and not request.moderator:
            raise CommandError("note_not_yours", id=typed)
        sharing.move_room_note(db, worded, rooms.audience_by_id(db, messages.original_audience_id(db, worded.id)))
        return Result("note_narrowed", {"id": typed}, private=True)
    stating = messages.by_ids(db, entry.sources) if isinstance(entry, Fact) else [worded]
    _require_answered(db, stating)
    sharing.make_private(db, stating)
    return Result("private_fact" if isinstance(entry, Fact) else "private_message", {"id": typed}, private=True)


def _current(db: Db, request: CommandContext, typed: str) -> tuple[Message | Fact, Message]:
    """The memory, and the message that gives it its audience, as they stand in this transaction."""
    named = resolve_ids(db, request.viewer, [typed])
    if named.unknown:
        raise CommandError("unknown_id", ids=typed)
    if named.facts:
        return named.facts[0], messages.by_ids(db, [named.facts[0].message_id])[0]
    return named.messages[0], named.messages[0]


def _wider(db: Db, here: Audience) -> Audience:
    """From a room, that room. From a DM, the workspace that the DM is in."""
    if here.kind is RoomKind.UNKNOWN or (here.is_private and not here.space):
        raise CommandError("share_where")
    return rooms.workspace_audience(db, here.space) if here.is_private else here


def _require_answered(db: Db, moved: list[Message]) -> None:
    """A turn takes its room from its message, so one made private would be answered from all of the memory."""
    if jobs.unanswered(db, {message.account_id for message in moved}) & {message.id for message in moved}:
        raise CommandError("still_answering")
