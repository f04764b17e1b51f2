"""Notes that were saved for a room, or for a whole workspace, on purpose."""

from sqlalchemy import select

from core.audience import Audience, may_use
from core.journal import messages, rooms
from core.journal.database import Db
from core.journal.records import Message
from core.journal.schema import audiences


def usable(db: Db, here: Audience) -> list[Message]:
    """This room's own notes and its workspace's, oldest first. An open channel's notes stay in that channel."""
    notes = messages.room_notes_of(db, here.number, rooms.workspace_room(here.space))
    return [note for note in notes if may_use(note.audience, here)]


def workspace_wide(db: Db, space: str) -> int | None:
    """The number of the audience that marks a note as the whole workspace's."""
    return db.execute(select(audiences.c.id).where(audiences.c.room == rooms.workspace_room(space))).scalar()
