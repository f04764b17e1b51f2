"""`/memory note` and `/memory notes`."""

from dataclasses import replace

from core.audience import RoomKind
from core.commands.paging import paged, split_page
from core.commands.request import Refusal, Request
from core.journal import Db, accounts, messages, room_notes
from core.journal.records import Kind
from core.memory.listing.items import of_message, with_buttons
from core.results import Item, Result

MOST_CHARS = 2000
MOST_IN_A_ROOM = 500


async def note(request: Request, text: str) -> Result:
    if not text:
        return await notes(request, "")
    if request.audience.kind in (RoomKind.DM, RoomKind.UNKNOWN):
        raise Refusal(f"note_in_{request.audience.kind}")
    if len(text) > MOST_CHARS:
        raise Refusal("note_too_long", limit=f"{MOST_CHARS:,}")
    request.require_unpaused()
    return Result("noted_for_room", {"id": f"m{await request.journal.write(_save, request, text)}"})


async def notes(request: Request, rest: str) -> Result:
    items = await request.journal.read(_list, request)
    if not items:
        return Result("notes_none", private=True)
    return paged("notes", items, lambda item: item, split_page(rest)[1], "/memory notes")


def _save(db: Db, request: Request, text: str) -> int:
    request.require_undeleted(db)
    if earlier := messages.by_platform_id(db, request.id):
        return earlier.id
    if len(room_notes.usable(db, request.audience)) >= MOST_IN_A_ROOM:
        raise Refusal("note_room_full", limit=str(MOST_IN_A_ROOM))
    saved = (request.audience, request.conversation, Kind.ROOM_NOTE, text, request.time, request.zone)
    return messages.add(db, request.account_id, *saved, platform_id=request.id, link=request.link, indexed=False)


def _list(db: Db, request: Request) -> list[Item]:
    everywhere = room_notes.workspace_wide(db, request.audience.space)
    return [
        replace(
            with_buttons(of_message(each, request.zone)),
            speaker=accounts.get(db, each.account_id).name,
            labels=(Result("label_workspace_wide"),) * (each.audience.number == everywhere),
        )
        for each in reversed(room_notes.usable(db, request.audience))
    ]
