"""Rooms as numbered audiences, with their conversations and their notes."""

from datetime import datetime

from sqlalchemy import bindparam, insert, select, update

from core.domain.accounts import Account
from core.domain.audience import Audience, Room, RoomKind, may_use
from core.domain.records import Message
from core.storage.journal import locking, messages
from core.storage.journal.database import Db
from core.storage.journal.schema import accounts, audiences, conversations

# A failed look-up of a room's kind is not a change of kind, so the unknown audience is tracked separately.
_UNKNOWN_MATCHES = (audiences.c.kind == RoomKind.UNKNOWN) == bindparam("unknown")
_LATEST = (
    select(audiences)
    .where(audiences.c.room == bindparam("room"), _UNKNOWN_MATCHES)
    .order_by(audiences.c.id.desc())
    .limit(1)
)
_ADD_AUDIENCE = insert(audiences).returning(audiences.c.id)
_THIS_CONVERSATION = conversations.c.key == bindparam("conversation")
_SOLE_ASKER = select(conversations.c.sole_asker_id).where(_THIS_CONVERSATION)
_UPDATE_CONVERSATION = update(conversations).where(_THIS_CONVERSATION)


def get_or_create_audience(db: Db, room: Room) -> Audience:
    """Return the room's current audience, creating a new one if the room's kind has changed."""
    if (existing := peek_audience(db, room)).number:
        return existing
    locking.acquire_locks(db, f"room {room.id}")
    if (existing := peek_audience(db, room)).number:
        return existing
    number = db.execute(_ADD_AUDIENCE, {"room": room.id, "space": room.space, "kind": room.kind}).scalar_one()
    return Audience(number, room.space, room.kind)


def peek_audience(db: Db, room: Room) -> Audience:
    """Like `get_or_create_audience`, but read-only: an audience that is not stored yet has the number 0."""
    row = db.execute(_LATEST, {"room": room.id, "unknown": room.kind is RoomKind.UNKNOWN}).first()
    unchanged = row is not None and (row.space, row.kind) == (room.space, room.kind)
    return Audience(row.id if row and unchanged else 0, room.space, room.kind)


def audience_by_id(db: Db, number: int) -> Audience:
    row = db.execute(select(audiences).where(audiences.c.id == number)).one()
    return Audience(number, row.space, RoomKind(row.kind))


def workspace_audience(db: Db, space: str) -> Audience:
    """Return the audience of memories that their owners shared with a whole workspace or server."""
    return get_or_create_audience(db, Room(space, workspace_room_id(space), RoomKind.OPEN))


def workspace_room_id(space: str) -> str:
    return f"{space}:*"


def private_audience(db: Db) -> Audience:
    """Return the audience of memories that their owners made private."""
    return get_or_create_audience(db, Room("", "private", RoomKind.DM))


def join_conversation(db: Db, key: str, account_id: int) -> None:
    row = db.execute(_SOLE_ASKER, {"conversation": key}).first()
    if row is None:
        db.execute(insert(conversations), {"key": key, "sole_asker_id": account_id})
    elif row.sole_asker_id not in (None, account_id):
        mark_shared(db, key)


@locking.concurrent
def mark_shared(db: Db, key: str) -> None:
    db.execute(_UPDATE_CONVERSATION, {"conversation": key, "sole_asker_id": None})


def sole_asker(db: Db, key: str) -> Account | None:
    account_key = db.scalar(select(accounts.c.key).join(conversations).where(conversations.c.key == key))
    return Account.from_key(account_key) if account_key else None


@locking.concurrent
def set_active(db: Db, key: str, at: datetime | None) -> None:
    db.execute(_UPDATE_CONVERSATION, {"conversation": key, "active_at": at})


def idle_conversations(db: Db, since: datetime) -> list[str]:
    return list(db.scalars(select(conversations.c.key).where(conversations.c.active_at < since)))


def visible_room_notes(db: Db, here: Audience) -> list[Message]:
    """Return the notes of this room and its workspace, oldest first. An open channel's notes stay in that channel."""
    notes = messages.room_notes_of(db, here.number, workspace_room_id(here.space))
    return [note for note in notes if may_use(note.audience, here)]


def find_workspace_audience_id(db: Db, space: str) -> int | None:
    """The number of the audience that marks a note as the whole workspace's."""
    return db.execute(select(audiences.c.id).where(audiences.c.room == workspace_room_id(space))).scalar()
