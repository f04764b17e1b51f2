"""Rooms as numbered audiences, with their conversations and their notes."""

from collections.abc import Collection, Mapping
from datetime import datetime
from typing import Any

from sqlalchemy import Row, bindparam, insert, select, update

from core.domain.accounts import Account
from core.domain.audience import RESTRICTED_KINDS, Audience, Room, RoomKind, may_use
from core.domain.readers import DEFAULT_READERS, Readers
from core.domain.records import Message
from core.storage.journal import locking, messages, prepared
from core.storage.journal.database import Db, insert_or_ignore
from core.storage.journal.schema import AUDIENCE_READERS, READERS_KEY_PREFIX, accounts, audiences, conversations, kept

_AUDIENCES = select(audiences, AUDIENCE_READERS).order_by(audiences.c.id)
_OF_ROOM = _AUDIENCES.where(audiences.c.room == bindparam("room"))
_ADD_AUDIENCE = insert(audiences).returning(audiences.c.id)
_THIS_CONVERSATION = conversations.c.key == bindparam("conversation")
_SOLE_ASKER = select(conversations.c.sole_asker_id).where(_THIS_CONVERSATION)
_SOLE_ASKER_KEY = select(accounts.c.key).join(conversations).where(_THIS_CONVERSATION)
_ADD_CONVERSATION = insert(conversations)
_UPDATE_CONVERSATION = update(conversations).where(_THIS_CONVERSATION)


def get_or_create_audience(db: Db, room: Room) -> Audience:
    """Return the room's audience. A room that returns to an earlier kind and readers gets their number back."""
    if (existing := peek_audience(db, room)).number:
        return existing
    locking.acquire_locks(db, f"room {room.id}")
    if (existing := peek_audience(db, room)).number:
        return existing
    return add_audience(db, room)


def add_audience(db: Db, room: Room) -> Audience:
    number = prepared.value(db, _ADD_AUDIENCE, {"room": room.id, "space": room.space, "kind": room.kind})
    audience = as_audience(number, room)
    if readers := audience.readers.to_text():
        _store_readers(db, number, readers)
    return audience


def peek_audience(db: Db, room: Room) -> Audience:
    """Like `get_or_create_audience`, but read-only: an audience that is not stored yet has the number 0."""
    for stored in reversed(audiences_of(db, room.id)):
        if stored == as_audience(stored.number, room):
            return stored
    return as_audience(0, room)


def audiences_of(db: Db, room_id: str) -> list[Audience]:
    """Return every audience that a room has had, oldest first."""
    return list(map(audience_from_row, prepared.rows(db, _OF_ROOM, {"room": room_id})))


def audience_by_id(db: Db, number: int) -> Audience:
    return audience_from_row(db.execute(_AUDIENCES.where(audiences.c.id == number)).one())


def original_audience(db: Db, message: Message) -> Audience:
    """Return the audience that a message was said to, even if it was shared or made private since."""
    return audience_by_id(db, messages.original_audience_id(db, message.id))


def audiences_by_ids(db: Db, numbers: Collection[int]) -> list[Audience]:
    return list(map(audience_from_row, db.execute(_AUDIENCES.where(audiences.c.id.in_(numbers)))))


def rooms_without_readers(db: Db, space: str) -> set[str]:
    """Return the closed rooms, and those with outsiders, for which no readers were ever recorded."""
    rows = db.execute(_AUDIENCES.where(audiences.c.space == space, audiences.c.kind.in_(RESTRICTED_KINDS))).all()
    return {row.room for row in rows} - {row.room for row in rows if row.readers is not None}


def record_first_readers(db: Db, current: Mapping[str, Room | None]) -> None:
    """Take each room's present readers to be those of its latest audience, unless its kind has changed since.

    Its other audiences are recorded as having no known readers, so that a later state is never taken for theirs.
    """
    for room_id, room in current.items():
        known = [audience for audience in audiences_of(db, room_id) if audience.kind is not RoomKind.UNKNOWN]
        for audience in known:
            if audience.kind in RESTRICTED_KINDS:
                is_current = audience is known[-1] and room is not None and room.kind is audience.kind
                _store_readers(db, audience.number, room.readers.to_text() if room and is_current else "")


def _store_readers(db: Db, number: int, readers: str) -> None:
    db.execute(insert_or_ignore(db, kept), {"key": f"{READERS_KEY_PREFIX}{number}", "value": readers})


def as_audience(number: int, room: Room) -> Audience:
    readers = room.readers if room.kind in RESTRICTED_KINDS else DEFAULT_READERS
    return Audience(number, room.space, room.kind, room.id, readers)


def audience_from_row(row: Row[Any]) -> Audience:
    return Audience(row.id, row.space, RoomKind(row.kind), row.room, Readers.from_text(row.readers))


def workspace_audience(db: Db, space: str) -> Audience:
    """Return the audience of memories that their owners shared with a whole workspace or server."""
    return get_or_create_audience(db, Room(space, workspace_room_id(space), RoomKind.OPEN))


def workspace_room_id(space: str) -> str:
    return f"{space}:*"


def private_audience(db: Db) -> Audience:
    """Return the audience of memories that their owners made private."""
    return get_or_create_audience(db, Room("", "private", RoomKind.DM))


def join_conversation(db: Db, key: str, account_id: int) -> None:
    rows = prepared.rows(db, _SOLE_ASKER, {"conversation": key})
    if not rows:
        prepared.change(db, _ADD_CONVERSATION, {"key": key, "sole_asker_id": account_id})
    elif rows[0].sole_asker_id not in (None, account_id):
        mark_shared(db, key)


@locking.concurrent
def mark_shared(db: Db, key: str) -> None:
    prepared.change(db, _UPDATE_CONVERSATION, {"conversation": key, "sole_asker_id": None})


@locking.short
def sole_asker(db: Db, key: str) -> Account | None:
    account_key = prepared.value(db, _SOLE_ASKER_KEY, {"conversation": key})
    return Account.from_key(account_key) if account_key else None


@locking.concurrent
def set_active(db: Db, key: str, at: datetime | None) -> None:
    prepared.change(db, _UPDATE_CONVERSATION, {"conversation": key, "active_at": at})


def idle_conversations(db: Db, since: datetime) -> list[str]:
    return list(db.scalars(select(conversations.c.key).where(conversations.c.active_at < since)))


@locking.short
def visible_room_notes(db: Db, here: Audience) -> list[Message]:
    """Return the notes of this room and its workspace, oldest first. An open channel's notes stay in that channel."""
    notes = messages.room_notes_of(db, here.number, workspace_room_id(here.space))
    return [note for note in notes if may_use(note.audience, here)]


def find_workspace_audience_id(db: Db, space: str) -> int | None:
    """The number of the audience that marks a note as the whole workspace's."""
    return db.execute(select(audiences.c.id).where(audiences.c.room == workspace_room_id(space))).scalar()
