"""The audiences here that stand for those of an export. Nobody's room is changed by it."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from sqlalchemy import insert, select

from core.domain.audience import Room, RoomKind
from core.storage.journal import rooms
from core.storage.journal.database import Db
from core.storage.journal.exports.lines import AudienceLine
from core.storage.journal.schema import audiences


def map_audiences(db: Db, lines: Sequence[AudienceLine], needed: Collection[int]) -> dict[int, int]:
    """The journal's number for each needed id."""
    by_room = defaultdict(list)
    for line in lines:
        by_room[line.room].append(line)
    numbers: dict[int, int] = {}
    for room, history in by_room.items():
        if any(line.id in needed for line in history):
            numbers |= _place_room(db, room, history)
    return numbers


def _place_room(db: Db, room: str, history: list[AudienceLine]) -> dict[int, int]:
    """A room's latest audience is its current one, so a room that is known here gets no further one."""
    theirs = select(audiences).where(audiences.c.room == room).order_by(audiences.c.id)
    if db.execute(theirs).first() is None:
        db.execute(insert(audiences), [{"room": room, "space": line.space, "kind": line.kind} for line in history])
    here = db.execute(theirs).all()
    if [(row.space, row.kind) for row in here[: len(history)]] == [(line.space, line.kind) for line in history]:
        return {line.id: row.id for line, row in zip(history, here, strict=False)}
    latest = {line.kind is RoomKind.UNKNOWN: line for line in history}.values()
    current = {line.id: rooms.peek_audience(db, Room(line.space, room, line.kind)).number for line in latest}
    return {
        line.id: current.get(line.id)
        or rooms.get_or_create_audience(db, Room(line.space, f"earlier:{at}:{room}", line.kind)).number
        for at, line in enumerate(history)
    }
