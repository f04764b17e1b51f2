"""The rooms that have a memory, and the messages in it."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import fields
from datetime import datetime
from typing import Any

from sqlalchemy import bindparam, delete, exists, func, insert, select, update

from core.domain.audience import Audience, Room, RoomKind
from core.domain.channels import Channel, for_past_messages, room_account
from core.domain.clock import now
from core.domain.readers import Readers
from core.domain.records import Message
from core.storage.journal import accounts, locking, messages, prepared, rooms, schema, segments
from core.storage.journal.database import Db, insert_or_ignore
from core.storage.journal.schema import AUDIENCE_READERS, IN_CHANNEL_MEMORY, IS_IMPORTED, audiences, channels, receipts
from core.storage.journal.third_party import overheard_receipt

_MESSAGE = schema.messages.c
_UNLEARNED = (IN_CHANNEL_MEMORY, _MESSAGE.learned.is_(None))
_MESSAGES_SEARCHED_FOR_SPEAKERS = 2000
_SETTINGS = tuple(field.name for field in fields(Channel) if field.name not in ("name", "audience"))
_ALL = (
    select(
        *audiences.c["id", "space", "kind", "room"], AUDIENCE_READERS, schema.accounts.c.name, *channels.c[_SETTINGS]
    )
    .join_from(channels, audiences)
    .join(schema.accounts, schema.accounts.c.id == channels.c.account_id)
    .order_by(channels.c.account_id)
)
_BY_ROOM = _ALL.where(channels.c.room == bindparam("room"))
_BY_ACCOUNTS = _ALL.where(channels.c.account_id.in_(bindparam("ids", expanding=True)))
_IN_SPACE = _ALL.where(channels.c.space == bindparam("space"))
_ANY = select(channels.c.account_id).limit(1)
_AUDIENCES = (
    select(audiences, AUDIENCE_READERS)
    .join(channels, channels.c.room == audiences.c.room)
    .where(channels.c.account_id.in_(bindparam("ids", expanding=True)))
)
_RECEIVED = select(receipts.c.platform_id).where(receipts.c.platform_id.in_(bindparam("keys", expanding=True)))
_ADD_RECEIPTS = insert(receipts)
_ADD_MESSAGES = insert(schema.messages)
_MOVE_TO_THREAD = (
    update(schema.messages)
    .where(_MESSAGE.platform_id == bindparam("first_id"), _MESSAGE.conversation == bindparam("room"), IN_CHANNEL_MEMORY)
    .values(conversation=bindparam("thread"))
)


@locking.short
def find(db: Db, room_id: str) -> Channel | None:
    return next(iter(_to_channels(prepared.rows(db, _BY_ROOM, {"room": room_id}))), None)


def by_accounts(db: Db, account_ids: Collection[int]) -> list[Channel]:
    return _to_channels(prepared.rows(db, _BY_ACCOUNTS, {"ids": list(account_ids)}))


def in_space(db: Db, space: str) -> list[Channel]:
    return _to_channels(prepared.rows(db, _IN_SPACE, {"space": space}))


def list_all(db: Db) -> list[Channel]:
    return _to_channels(db.execute(_ALL))


@locking.short
def any_exist(db: Db) -> bool:
    return prepared.value(db, _ANY, {}) is not None


def _to_channels(rows: Iterable[Sequence[Any]]) -> list[Channel]:
    return [
        Channel(
            audience=Audience(number, space, RoomKind(kind), room, Readers.from_text(readers)),
            name=name,
            **dict(zip(_SETTINGS, settings, strict=True)),
        )
        for number, space, kind, room, readers, name, *settings in rows
    ]


def past_audiences(db: Db, account_ids: Collection[int]) -> list[Audience]:
    """Return every audience that these channels have had."""
    return list(map(rooms.audience_from_row, prepared.rows(db, _AUDIENCES, {"ids": list(account_ids)})))


def get_or_create(db: Db, room: Room, name: str, *, is_assumed: bool = False) -> Channel:
    if channel := find(db, room.id):
        return channel
    row = {"room": room.id, "space": room.space, "account_id": accounts.upsert(db, room_account(room.id), name).id}
    state = {"audience_id": rooms.get_or_create_audience(db, room).number, "is_assumed": is_assumed}
    db.execute(insert_or_ignore(db, channels), row | state)
    return _to_channels(prepared.rows(db, _BY_ROOM, {"room": room.id}))[0]


def record_state(db: Db, channel: Channel, room: Room, name: str = "") -> Audience:
    """Record a room's present name, kind and readers, and return its audience.

    Imported messages whose audience was only assumed get the first real one.
    """
    if name and name != channel.name:
        accounts.update_fields(db, [channel.account_id], name=name)
    if rooms.as_audience(channel.audience.number, room) == channel.audience and not channel.is_assumed:
        return channel.audience
    if channel.is_assumed and room.kind is RoomKind.UNKNOWN:
        return channel.audience
    audience = rooms.get_or_create_audience(db, room)
    update_fields(db, channel, audience_id=audience.number, is_assumed=False)
    if channel.listening and channel.audience.kind is RoomKind.OUTSIDERS:
        update_fields(db, channel, listening_since=now())  # What outsiders could read is not caught up on later.
    if channel.is_assumed:
        imported = update(schema.messages).filter_by(account_id=channel.account_id, audience_id=channel.audience.number)
        db.execute(imported.values(audience_id=rooms.get_or_create_audience(db, for_past_messages(room)).number))
        segments.drop(db, channel.account_id)
        accounts.bump_generation(db, channel.account_id)
    return audience


def update_fields(db: Db, channel: Channel, **values: object) -> None:
    db.execute(update(channels).where(channels.c.account_id == channel.account_id).values(values))


def received(db: Db, keys: Collection[str]) -> set[str]:
    return {key for (key,) in prepared.rows(db, _RECEIVED, {"keys": list(keys)})}


def add_receipts(db: Db, platform_ids: Iterable[str]) -> None:
    """Record that these messages were overheard, so that they are never stored a second time."""
    time = now()
    rows = [{"platform_id": overheard_receipt(key), "received_at": time} for key in platform_ids]
    prepared.change_each(db, _ADD_RECEIPTS, rows)


def drop_receipts(db: Db, message_ids: Collection[int]) -> None:
    """Let these messages of a channel be read or imported again."""
    stored = (message.platform_id for message in messages.by_ids(db, message_ids) if message.is_channel_memory)
    keys = [overheard_receipt(original_id(key)) for key in stored if key]
    db.execute(delete(receipts).where(receipts.c.platform_id.in_(keys)))


def add_messages(db: Db, channel: Channel, rows: Sequence[Mapping[str, object]]) -> None:
    """Store rows of the messages table. A thread's first message joins its thread when the first reply arrives."""
    accounts.bump_revision(db, channel.account_id)
    prepared.change_each(db, _ADD_MESSAGES, [{"account_id": channel.account_id, **row} for row in rows])
    room_id = channel.audience.room
    if threads := {str(row["conversation"]) for row in rows} - {room_id}:
        prepared.change_each(
            db, _MOVE_TO_THREAD, [{"first_id": thread, "room": room_id, "thread": thread} for thread in threads]
        )


def copy_id(platform_id: str) -> str:
    """Return the platform id of a room's copy of a message that was addressed to the bot."""
    return f"{platform_id} in room"


def is_copy(message: Message) -> bool:
    return (message.platform_id or "").endswith(copy_id(""))


def original_id(platform_id: str) -> str:
    return platform_id.removesuffix(copy_id(""))


def count_messages(db: Db, channel: Channel) -> tuple[int, datetime | None]:
    """Return the number of a channel's messages, and the time of its first."""
    summary = select(func.count(), func.min(_MESSAGE.said_at))
    count, first = db.execute(summary.where(_MESSAGE.account_id == channel.account_id, IN_CHANNEL_MEMORY)).one()
    return count, first


def reply_ids(db: Db, room_id: str, thread: str) -> list[str]:
    in_room = _MESSAGE.account_id.in_(select(channels.c.account_id).filter_by(room=room_id))
    stored = db.scalars(select(_MESSAGE.platform_id).where(in_room, _MESSAGE.conversation == thread, IN_CHANNEL_MEMORY))
    return sorted({original_id(platform_id) for platform_id in stored if platform_id} - {thread})


def last_heard_time(db: Db, channel: Channel, after: datetime, before: datetime) -> datetime | None:
    """Return the time of the last message in this period that came from the platform, and not from an import."""
    latest = select(_MESSAGE.said_at).where(_MESSAGE.account_id == channel.account_id, IN_CHANNEL_MEMORY, ~IS_IMPORTED)
    latest = latest.where(_MESSAGE.said_at > after, _MESSAGE.said_at < before)
    time: datetime | None = db.scalar(latest.order_by(_MESSAGE.said_at.desc()).limit(1))
    return time


def count_facts(db: Db, channel: Channel) -> int:
    return db.execute(select(func.count()).where(schema.facts.c.account_id == channel.account_id)).scalar_one()


def latest_fact_ids(db: Db, account_id: int, limit: int) -> list[int]:
    facts = schema.facts.c
    return list(
        db.scalars(select(facts.id).where(facts.account_id == account_id).order_by(facts.id.desc()).limit(limit))
    )


def with_unlearned(db: Db) -> list[Channel]:
    return _to_channels(
        db.execute(_ALL.where(exists().where(_MESSAGE.account_id == channels.c.account_id, *_UNLEARNED)))
    )


def unlearned(db: Db, channel: Channel, limit: int) -> list[Message]:
    """Return the oldest messages that are yet to be learned, without those that were made private."""
    heard = [a.number for a in past_audiences(db, [channel.account_id]) if a.kind is not RoomKind.UNKNOWN]
    conditions = (_MESSAGE.account_id == channel.account_id, *_UNLEARNED, _MESSAGE.audience_id.in_(heard))
    ids = db.scalars(select(_MESSAGE.id).where(*conditions).order_by(_MESSAGE.said_at).limit(limit))
    return sorted(messages.by_ids(db, ids), key=lambda message: message.position)


def threads_since(db: Db, channel: Channel, time: datetime) -> set[str]:
    recent = (_MESSAGE.account_id == channel.account_id, IN_CHANNEL_MEMORY, _MESSAGE.said_at > time)
    return set(db.scalars(select(_MESSAGE.conversation).where(*recent).distinct()))


def recent_speakers(db: Db, account_id: int) -> set[str]:
    latest = select(_MESSAGE.speaker).where(_MESSAGE.account_id == account_id, IN_CHANNEL_MEMORY)
    return set(db.scalars(latest.order_by(_MESSAGE.said_at.desc()).limit(_MESSAGES_SEARCHED_FOR_SPEAKERS)))


def lead_up_to(db: Db, message: Message, count: int) -> list[Message]:
    """Return the last messages before this one in its thread, and the one that began the thread."""
    before = (_MESSAGE.conversation == message.conversation, IN_CHANNEL_MEMORY, _MESSAGE.said_at < message.said_at)
    earlier = select(_MESSAGE.id).where(*before)
    ids = set(db.scalars(earlier.order_by(_MESSAGE.said_at.desc()).limit(count)))
    if message.conversation != message.audience.room:
        ids.update(db.scalars(earlier.order_by(_MESSAGE.said_at).limit(1)))
    return [found for found in messages.by_ids(db, ids) if found.account_id == message.account_id]


def written_by(db: Db, author_ids: Collection[int]) -> list[Message]:
    return messages.where(db, _MESSAGE.author_id.in_(author_ids))


def spaces_as_member(db: Db, account_id: int) -> set[str]:
    """Return the spaces in which the account has said something that no guest could have said."""
    said = select(schema.ORIGINAL_AUDIENCE_ID).where(
        (_MESSAGE.account_id == account_id) | (_MESSAGE.author_id == account_id)
    )
    for_members = audiences.c.kind.in_([RoomKind.DM, RoomKind.OPEN, RoomKind.CLOSED])
    return set(db.scalars(select(audiences.c.space).where(audiences.c.id.in_(said), for_members)))
