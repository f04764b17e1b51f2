"""`/memory correct` and `/memory restore`."""

from core.chat.commands.context import CommandContext, CommandError
from core.chat.results import Result
from core.domain.audience import may_use
from core.domain.records import Fact, Message, MessageKind
from core.memory.visible import short_id
from core.storage.journal import Db, edits, exchanges, facts, messages, rooms


async def correct(request: CommandContext, rest: str) -> Result:
    typed, text = split_correction(rest)
    if not text:
        raise CommandError("correct_usage")
    entry = await request.one(typed.rstrip(":"), "correct_usage")
    request.require_not_paused()
    return await request.journal.write(_correct, request, entry, text)


def split_correction(rest: str) -> tuple[str, str]:
    """The id, and the words that set it right."""
    typed, text = [*rest.split(maxsplit=1), "", ""][:2]
    return typed, text


async def restore(request: CommandContext, rest: str) -> Result:
    entry = await request.one(rest, "restore_usage")
    known = (await request.load_formatter()).known
    stated = [entry] if isinstance(entry, Fact) else [f for f in known.facts.values() if f.message_id == entry.id]
    if not (known.correction(entry) or any(map(known.end, stated))):
        raise CommandError("restore_nothing", id=short_id(entry))
    await request.journal.write(_restore, entry)
    return Result("restored", {"id": short_id(entry)}, private=True)


def _correct(db: Db, request: CommandContext, entry: Message | Fact, text: str) -> Result:
    request.require_not_deleted(db)
    worded = _worded(db, entry)
    if worded.kind in (MessageKind.ROOM_NOTE, MessageKind.NOTICE):
        raise CommandError("correct_not_this", id=short_id(entry))
    # The new words were said here, and may repeat the old ones: they reach nobody who did not hear both.
    audience = request.audience if may_use(worded.audience, request.audience) else rooms.private_audience(db)
    note = (worded.account_id, request.audience, request.conversation, text, request.time, request.zone)
    note_id = exchanges.add_note(db, *note, platform_id=request.id, link=request.link)
    if audience != request.audience:
        messages.set_audience(db, [note_id], audience)
    edits.apply_correction(db, entry, worded.account_id, note_id)
    ids = {"id": short_id(entry), "note": f"m{note_id}"}
    partly = audience.kind is not worded.audience.kind and not worded.audience.is_private
    return Result("corrected", ids, private=True, notices=(Result("corrected_partly", ids),) * partly)


def _restore(db: Db, entry: Message | Fact) -> None:
    edits.restore_memory(db, entry, _worded(db, entry).account_id)


def _worded(db: Db, entry: Message | Fact) -> Message:
    """Read anew, since it may have been erased since its id was checked."""
    ids = [fact.message_id for fact in facts.by_ids(db, [entry.id])] if isinstance(entry, Fact) else [entry.id]
    for message in messages.by_ids(db, ids):
        return message
    raise CommandError("unknown_id", ids=short_id(entry))
