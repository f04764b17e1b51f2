"""Rooms as numbered audiences, and the conversations in them."""

from datetime import datetime

from sqlalchemy import insert, select, update

from core.audience import Audience, Room, RoomKind
from core.identity import Account
from core.journal import locking
from core.journal.database import Db
from core.journal.schema import accounts, audiences, conversations


def audience_of(db: Db, room: Room) -> Audience:
    """The room's audience now. It is a new one if the room's kind has changed."""
    if (known := peek_audience(db, room)).number:
        return known
    locking.take(db, f"room {room.id}")
    if (known := peek_audience(db, room)).number:
        return known
    new = insert(audiences).values(room=room.id, space=room.space, kind=room.kind)
    return Audience(db.execute(new.returning(audiences.c.id)).scalar_one(), room.space, room.kind)


def peek_audience(db: Db, room: Room) -> Audience:
    """As `audience_of`, but an audience that has heard nothing yet is not stored, and has the number 0."""
    # A failed look-up of the kind is no change of kind, so the unknown audience stands apart.
    same_track = (audiences.c.kind == RoomKind.UNKNOWN) == (room.kind is RoomKind.UNKNOWN)
    latest = select(audiences).where(audiences.c.room == room.id, same_track).order_by(audiences.c.id.desc())
    row = db.execute(latest.limit(1)).first()
    unchanged = row is not None and (row.space, row.kind) == (room.space, room.kind)
    return Audience(row.id if row and unchanged else 0, room.space, room.kind)


def numbered(db: Db, number: int) -> Audience:
    row = db.execute(select(audiences).where(audiences.c.id == number)).one()
    return Audience(number, row.space, RoomKind(row.kind))


def whole_workspace(db: Db, space: str) -> Audience:
    """The audience of what its owner has shared with a workspace or server."""
    return audience_of(db, Room(space, workspace_room(space), RoomKind.OPEN))


def workspace_room(space: str) -> str:
    return f"{space}:*"


def owner_alone(db: Db) -> Audience:
    """The audience of what its owner has made private."""
    return audience_of(db, Room("", "private", RoomKind.DM))


def join_conversation(db: Db, key: str, account_id: int) -> None:
    row = db.execute(select(conversations.c.sole_asker_id).where(conversations.c.key == key)).first()
    if row is None:
        db.execute(insert(conversations).values(key=key, sole_asker_id=account_id))
    elif row.sole_asker_id not in (None, account_id):
        mark_shared(db, key)


@locking.concurrent
def mark_shared(db: Db, key: str) -> None:
    db.execute(update(conversations).where(conversations.c.key == key).values(sole_asker_id=None))


def sole_asker(db: Db, key: str) -> Account | None:
    found = db.scalar(select(accounts.c.key).join(conversations).where(conversations.c.key == key))
    return Account(*found.split(":", 1)) if found else None


@locking.concurrent
def set_active(db: Db, key: str, at: datetime | None) -> None:
    db.execute(update(conversations).where(conversations.c.key == key).values(active_at=at))


def idle_conversations(db: Db, since: datetime) -> list[str]:
    return list(db.scalars(select(conversations.c.key).where(conversations.c.active_at < since)))
