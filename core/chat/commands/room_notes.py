"""`/memory note` and `/memory notes`."""

from dataclasses import replace

from core.chat.commands.context import CommandContext, CommandError
from core.chat.items import message_item, paginate, split_page, with_buttons
from core.chat.results import Item, Result
from core.domain.audience import RoomKind
from core.domain.records import MessageKind
from core.storage.journal import Db, accounts, messages, rooms

MAX_ROOM_NOTE_CHARS = 2000
MAX_NOTES_PER_ROOM = 500


async def add_room_note(request: CommandContext, text: str) -> Result:
    if not text:
        return await list_room_notes(request, "")
    if request.audience.kind in (RoomKind.DM, RoomKind.UNKNOWN):
        raise CommandError(f"note_in_{request.audience.kind}")
    if len(text) > MAX_ROOM_NOTE_CHARS:
        raise CommandError("note_too_long", limit=f"{MAX_ROOM_NOTE_CHARS:,}")
    request.require_not_paused()
    return Result("noted_for_room", {"id": f"m{await request.journal.write(_save, request, text)}"})


async def list_room_notes(request: CommandContext, rest: str) -> Result:
    items = await request.journal.read(_list, request)
    if not items:
        return Result("notes_none", private=True)
    return paginate("notes", items, lambda item: item, split_page(rest)[1], "/memory notes")


def _save(db: Db, request: CommandContext, text: str) -> int:
    request.require_not_deleted(db)
    if earlier := messages.by_platform_id(db, request.id):
        return earlier.id
    if len(rooms.visible_room_notes(db, request.audience)) >= MAX_NOTES_PER_ROOM:
        raise CommandError("note_room_full", limit=str(MAX_NOTES_PER_ROOM))
    saved = (request.audience, request.conversation, MessageKind.ROOM_NOTE, text, request.time, request.zone)
    return messages.add(db, request.account_id, *saved, platform_id=request.id, link=request.link, indexed=False)


def _list(db: Db, request: CommandContext) -> list[Item]:
    everywhere = rooms.find_workspace_audience_id(db, request.audience.space)
    return [
        replace(
            with_buttons(message_item(each, request.zone)),
            speaker=accounts.get(db, each.account_id).name,
            labels=(Result("label_workspace_wide"),) * (each.audience.number == everywhere),
        )
        for each in reversed(rooms.visible_room_notes(db, request.audience))
    ]
