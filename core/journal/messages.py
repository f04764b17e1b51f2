"""Messages: the person's words, notes and replies, with what each drew on."""

from collections.abc import Collection, Iterable
from datetime import datetime
from itertools import batched
from typing import Any

from sqlalchemy import ColumnElement, Table, func, insert, select, update

from core.audience import Audience, RoomKind
from core.clock import now
from core.errors import SourcesChanged
from core.journal import accounts
from core.journal.database import Db
from core.journal.records import Kind, Message
from core.journal.schema import audiences, messages, receipts, sent_parts

IDS_PER_QUERY = 5000


def take_receipt(db: Db, platform_id: str) -> bool:
    """Note that a platform id was taken in. False if it had been before."""
    if db.scalar(select(receipts.c.platform_id).where(receipts.c.platform_id == platform_id)):
        return False
    db.execute(insert(receipts).values(platform_id=platform_id, received_at=now()))
    return True


def add(
    db: Db,
    account_id: int,
    audience: Audience,
    conversation: str,
    kind: Kind,
    text: str,
    said_at: datetime,
    zone: str,
    **more: Any,
) -> int:
    accounts.revise(db, account_id)
    place = {"account_id": account_id, "audience_id": audience.number, "conversation": conversation}
    new = insert(messages).values(kind=kind, text=text, said_at=said_at, zone=zone, **place, **more)
    return int(db.execute(new.returning(messages.c.id)).scalar_one())


def where(db: Db, *conditions: ColumnElement[bool], limit: int | None = None) -> list[Message]:
    columns = [messages.c[name] for name in Message.__slots__[5:]]
    head = select(*messages.c["id", "account_id", "audience_id", "conversation", "kind"], *audiences.c["space", "kind"])
    query = head.add_columns(*columns).join(audiences).where(*conditions).order_by(messages.c.id).limit(limit)
    heard_by: dict[int, Audience] = {}
    found = []
    for number, account_id, audience_id, conversation, kind, space, room_kind, *rest in db.execute(query):
        if audience_id not in heard_by:
            heard_by[audience_id] = Audience(audience_id, space, RoomKind(room_kind))
        found.append(Message(number, account_id, heard_by[audience_id], conversation, Kind(kind), *rest))
    return found


def by_ids(db: Db, ids: Iterable[int]) -> list[Message]:
    return [row for part in batched(sorted(ids), IDS_PER_QUERY) for row in where(db, messages.c.id.in_(part))]


def answer_to(db: Db, message_id: int) -> Message | None:
    return next(iter(where(db, messages.c.answers_id == message_id)), None)


def indexed_after(db: Db, account_id: int, last_id: int) -> list[Message]:
    return where(db, messages.c.account_id == account_id, messages.c.id > last_id, messages.c.indexed)


def has_platform_id(db: Db, platform_id: str) -> bool:
    return db.scalar(select(messages.c.id).where(messages.c.platform_id == platform_id)) is not None


def set_follows(db: Db, message_id: int, follows_id: int | None) -> None:
    db.execute(update(messages).where(messages.c.id == message_id).values(follows_id=follows_id))


def require(db: Db, ids: Collection[int]) -> None:
    """Raise `SourcesChanged` unless all still exist. Text never changes under an id, so they are unedited."""
    counts = (select(func.count()).where(messages.c.id.in_(part)) for part in batched(ids, IDS_PER_QUERY))
    if sum(db.execute(count).scalar_one() for count in counts) != len(ids):
        raise SourcesChanged


def add_sources(db: Db, table: Table, message_id: int, sources: Iterable[int]) -> None:
    rows = [{"message_id": message_id, "source_id": source} for source in sources if source != message_id]
    if rows:
        db.execute(insert(table), rows)


def add_sent_part(db: Db, answered_id: int, platform_id: str) -> None:
    answer = answer_to(db, answered_id)
    if answer and conversation_of_part(db, platform_id) is None:
        db.execute(insert(sent_parts).values(platform_id=platform_id, message_id=answer.id))


def conversation_of_part(db: Db, platform_id: str) -> str | None:
    found = select(messages.c.conversation).join(sent_parts).where(sent_parts.c.platform_id == platform_id)
    return db.execute(found).scalar()


def question_of(db: Db, answer_id: int) -> Message | None:
    asked = db.scalar(select(messages.c.answers_id).where(messages.c.id == answer_id))
    return next(iter(where(db, messages.c.id == asked)), None)
