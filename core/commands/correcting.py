"""`/memory correct` and `/memory restore`."""

from core.audience import may_use
from core.commands.request import Refusal, Request
from core.journal import Db, corrections, exchanges, facts, messages, rooms
from core.journal.records import Fact, Kind, Message
from core.memory.listing.known import id_of
from core.results import Result


async def correct(request: Request, rest: str) -> Result:
    typed, text = split(rest)
    if not text:
        raise Refusal("correct_usage")
    entry = await request.one(typed.rstrip(":"), "correct_usage")
    request.require_unpaused()
    return await request.journal.write(_correct, request, entry, text)


def split(rest: str) -> tuple[str, str]:
    """The id, and the words that set it right."""
    typed, text = [*rest.split(maxsplit=1), "", ""][:2]
    return typed, text


async def restore(request: Request, rest: str) -> Result:
    entry = await request.one(rest, "restore_usage")
    known = (await request.lister()).known
    stated = [entry] if isinstance(entry, Fact) else [f for f in known.facts.values() if f.message_id == entry.id]
    if not (known.correction(entry) or any(map(known.end, stated))):
        raise Refusal("restore_nothing", id=id_of(entry))
    await request.journal.write(_restore, entry)
    return Result("restored", {"id": id_of(entry)}, private=True)


def _correct(db: Db, request: Request, entry: Message | Fact, text: str) -> Result:
    request.require_undeleted(db)
    worded = _worded(db, entry)
    if worded.kind in (Kind.ROOM_NOTE, Kind.NOTICE):
        raise Refusal("correct_not_this", id=id_of(entry))
    # The new words were said here, and may repeat the old ones: they reach nobody who did not hear both.
    audience = request.audience if may_use(worded.audience, request.audience) else rooms.owner_alone(db)
    note = (worded.account_id, request.audience, request.conversation, text, request.time, request.zone)
    note_id = exchanges.add_note(db, *note, platform_id=request.id, link=request.link)
    if audience != request.audience:
        messages.set_audience(db, [note_id], audience)
    corrections.correct(db, entry, worded.account_id, note_id)
    ids = {"id": id_of(entry), "note": f"m{note_id}"}
    partly = audience.kind is not worded.audience.kind and not worded.audience.is_private
    return Result("corrected", ids, private=True, notices=(Result("corrected_partly", ids),) * partly)


def _restore(db: Db, entry: Message | Fact) -> None:
    corrections.restore(db, entry, _worded(db, entry).account_id)


def _worded(db: Db, entry: Message | Fact) -> Message:
    """Read anew, since it may have been erased since its id was checked."""
    ids = [fact.message_id for fact in facts.by_ids(db, [entry.id])] if isinstance(entry, Fact) else [entry.id]
    for message in messages.by_ids(db, ids):
        return message
    raise Refusal("unknown_id", ids=id_of(entry))
