"""Stored messages (the person's words, notes and replies), and the sources that each one used."""

from collections.abc import Collection, Iterable, Sequence
from datetime import datetime
from itertools import batched
from typing import Any

from sqlalchemy import ColumnElement, Table, bindparam, exists, func, insert, select, update

from core.domain.audience import Audience, RoomKind
from core.domain.clock import now
from core.domain.errors import SourcesChanged
from core.domain.messages import Attachment
from core.domain.readers import Readers
from core.domain.records import BOT_KINDS, Message, MessageKind
from core.storage.journal import accounts, prepared, segments
from core.storage.journal.database import Db, insert_or_ignore
from core.storage.journal.locking import short
from core.storage.journal.schema import (
    AUDIENCE_READERS,
    ORIGINAL_AUDIENCE_ID,
    audiences,
    fact_sources,
    messages,
    prompt_sources,
    receipts,
    sent_parts,
)

IDS_PER_QUERY = 5000

_ALL = (
    select(*messages.c["id", "account_id", "audience_id", "conversation", "kind"], *audiences.c["space", "kind"])
    .add_columns(audiences.c.room, AUDIENCE_READERS)
    .add_columns(*(messages.c[name] for name in Message.__slots__[5:]))
    .join(audiences, audiences.c.id == messages.c.audience_id)
    .order_by(messages.c.id)
)
_BY_IDS = _ALL.where(messages.c.id.in_(bindparam("ids", expanding=True)))
_ANSWER_TO = _ALL.where(messages.c.answers_id == bindparam("id"))
_NOTICES_FOR = _ALL.where(messages.c.follows_id == bindparam("id"), messages.c.kind == MessageKind.NOTICE)
_FORWARDS_OF = _ALL.where(
    messages.c.follows_id.in_(bindparam("ids", expanding=True)), messages.c.kind == MessageKind.FORWARDED
)
_ANSWER_ID = select(messages.c.id).where(messages.c.answers_id == bindparam("id"))
_QUESTION_ID = select(messages.c.answers_id).where(messages.c.id == bindparam("id"))
_EXISTING = select(messages.c.id).where(messages.c.id.in_(bindparam("ids", expanding=True)))
_CONVERSATION_OF_PART = (
    select(messages.c.conversation).join(sent_parts).where(sent_parts.c.platform_id == bindparam("part"))
)
_INDEXED_AFTER = _ALL.where(
    messages.c.account_id == bindparam("account_id"), messages.c.id > bindparam("id"), messages.c.indexed
).limit(bindparam("limit"))
_IN_AUDIENCES = messages.c.audience_id.in_(bindparam("audiences", expanding=True))
_HEARD_AFTER = _INDEXED_AFTER.where(_IN_AUDIENCES)
# Most of what is said in a channel states no fact, and would only fill the graph.
IS_EPISODE = messages.c.author_id.is_(None) | exists().where(fact_sources.c.message_id == messages.c.id)
_EPISODES_AFTER = _ALL.where(
    messages.c.account_id == bindparam("account_id"), messages.c.learned > bindparam("revision"), IS_EPISODE
)
_HERE = audiences.alias()
_THIS_ROOM = select(_HERE.c.room).where(_HERE.c.id == bindparam("audience_id")).scalar_subquery()
_ROOM_NOTES = _ALL.where(
    messages.c.kind == MessageKind.ROOM_NOTE, audiences.c.room.in_([_THIS_ROOM, bindparam("workspace")])
)
_INSERT = insert(messages).returning(messages.c.id)
_UPDATE = update(messages).where(messages.c.id.in_(bindparam("ids", expanding=True)))


def add_receipt(db: Db, platform_id: str) -> bool:
    """Record that a platform id was received. Returns False for a duplicate."""
    row = {"platform_id": platform_id, "received_at": now()}
    return bool(prepared.change(db, insert_or_ignore(db, receipts), row))


def add(
    db: Db,
    account_id: int,
    audience: Audience,
    conversation: str,
    kind: MessageKind,
    text: str,
    said_at: datetime,
    zone: str,
    **more: Any,
) -> int:
    accounts.bump_revision(db, account_id)
    owner = {"account_id": account_id, "audience_id": audience.number, "conversation": conversation}
    row = {"kind": kind, "text": text, "said_at": said_at, "zone": zone} | owner | more
    return int(prepared.value(db, _INSERT, row))


def where(db: Db, *conditions: ColumnElement[bool]) -> list[Message]:
    return _to_messages(db.execute(_ALL.where(*conditions)))


def _to_messages(rows: Iterable[Sequence[Any]]) -> list[Message]:
    audiences_by_id: dict[int, Audience] = {}
    result = []
    for message_id, account_id, audience_id, conversation, kind, space, room_kind, room, readers, *rest, files in rows:
        if audience_id not in audiences_by_id:
            audiences_by_id[audience_id] = Audience(
                audience_id, space, RoomKind(room_kind), room, Readers.from_text(readers)
            )
        rest.append([Attachment(**file) for file in files] if files else ())
        result.append(
            Message(message_id, account_id, audiences_by_id[audience_id], conversation, MessageKind(kind), *rest)
        )
    return result


def by_ids(db: Db, ids: Iterable[int]) -> list[Message]:
    return [
        row
        for part in batched(sorted(ids), IDS_PER_QUERY)
        for row in _to_messages(prepared.rows(db, _BY_IDS, {"ids": part}))
    ]


def answer_to(db: Db, message_id: int) -> Message | None:
    return next(iter(_to_messages(prepared.rows(db, _ANSWER_TO, {"id": message_id}))), None)


def indexed_after(
    db: Db, account_id: int, last_id: int, limit: int, audience_ids: Collection[int] | None = None
) -> list[Message]:
    values = {"account_id": account_id, "id": last_id, "limit": limit, "audiences": list(audience_ids or ())}
    return _to_messages(prepared.rows(db, _INDEXED_AFTER if audience_ids is None else _HEARD_AFTER, values))


def episodes_after(db: Db, account_id: int, revision: int) -> list[Message]:
    return _to_messages(prepared.rows(db, _EPISODES_AFTER, {"account_id": account_id, "revision": revision}))


def by_platform_id(db: Db, platform_id: str) -> Message | None:
    return next(iter(where(db, messages.c.platform_id == platform_id)), None)


def edited_before(db: Db, incoming: Message, after_id: int, since: datetime) -> list[Message]:
    """Return the conversation's earlier messages that were edited after the message `after_id` was stored."""
    same = (messages.c.conversation == incoming.conversation, messages.c.kind == MessageKind.SAID)
    edited = (messages.c.id > after_id, messages.c.said_to_id.is_not(None))
    return where(db, *same, *edited, messages.c.said_at >= since, messages.c.said_at < incoming.said_at)


def of_accounts(db: Db, account_ids: Collection[int]) -> list[Message]:
    return where(db, messages.c.account_id.in_(account_ids))


def last_answer(db: Db, account_id: int, conversation: str | None) -> Message | None:
    """The latest answer to the account, in one conversation or in any."""
    latest = select(func.max(messages.c.id)).where(messages.c.account_id == account_id)
    latest = latest.where(messages.c.answers_id.is_not(None))
    if conversation:
        latest = latest.where(messages.c.conversation == conversation)
    return next(iter(where(db, messages.c.id == db.scalar(latest))), None)


def room_notes_of(db: Db, audience_id: int, workspace_room: str) -> list[Message]:
    """Return the notes of the audience's room, including those from when it had another kind, and of its workspace."""
    return _to_messages(prepared.rows(db, _ROOM_NOTES, {"audience_id": audience_id, "workspace": workspace_room}))


@short
def notices_for(db: Db, answer_id: int) -> list[Message]:
    return _to_messages(prepared.rows(db, _NOTICES_FOR, {"id": answer_id}))


def forwards_of(db: Db, message_ids: Collection[int]) -> list[Message]:
    return _to_messages(prepared.rows(db, _FORWARDS_OF, {"ids": message_ids}))


def latest_containing(db: Db, account_ids: Collection[int], parts: Iterable[str], limit: int) -> list[Message]:
    """Return the newest messages that contain every part, newest first, without the bot's replies and notices."""
    contains_parts = (messages.c.text.icontains(part, autoescape=True) for part in parts)
    own = (messages.c.account_id.in_(account_ids), messages.c.kind.not_in(BOT_KINDS))
    return by_ids(
        db, db.scalars(select(messages.c.id).where(*own, *contains_parts).order_by(messages.c.id.desc()).limit(limit))
    )[::-1]


def latest_typed(db: Db, account_id: int, until: datetime, limit: int) -> list[Message]:
    """Return the last messages and notes that the account had sent in a chat by that time, oldest first."""
    typed = (messages.c.kind.in_([MessageKind.SAID, MessageKind.NOTE]), messages.c.platform_id.is_not(None))
    query = select(messages.c.id).where(messages.c.account_id == account_id, messages.c.said_at <= until, *typed)
    latest = by_ids(
        db, db.scalars(query.where(messages.c.import_id.is_(None)).order_by(messages.c.id.desc()).limit(limit))
    )
    return sorted(latest, key=lambda message: message.said_at)


def latest_texts(db: Db, limit: int) -> list[str]:
    """Return the texts of the newest messages that people wrote, in any account."""
    written = select(messages.c.text).where(messages.c.kind.not_in(BOT_KINDS))
    return list(db.scalars(written.order_by(messages.c.id.desc()).limit(limit)))


def last_id(db: Db) -> int:
    return db.scalar(select(func.max(messages.c.id))) or 0


def update_fields(db: Db, ids: Iterable[int], **values: object) -> None:
    for part in batched(ids, IDS_PER_QUERY):
        prepared.change(db, _UPDATE, {"ids": part} | values)


def original_audience_id(db: Db, message_id: int) -> int:
    """Return the id of the audience that a message was said to, even if it was shared or made private since."""
    return int(db.execute(select(ORIGINAL_AUDIENCE_ID).where(messages.c.id == message_id)).scalar_one())


def set_audience(db: Db, ids: Iterable[int], audience: Audience) -> None:
    for part in batched(ids, IDS_PER_QUERY):
        segments.invalidate(db, "message", part)
        db.execute(_UPDATE.values(said_to_id=ORIGINAL_AUDIENCE_ID, audience_id=audience.number), {"ids": part})


def existing_ids(db: Db, ids: Iterable[int]) -> set[int]:
    return {row.id for part in batched(ids, IDS_PER_QUERY) for row in prepared.rows(db, _EXISTING, {"ids": part})}


def require(db: Db, ids: Collection[int]) -> None:
    """Raise `SourcesChanged` unless all the messages still exist. An edit gives a new id, so it is detected too."""
    if not existing_ids(db, ids).issuperset(ids):
        raise SourcesChanged


def add_sources(db: Db, table: Table, message_id: int, sources: Iterable[int]) -> None:
    rows = [{"message_id": message_id, "source_id": source} for source in set(sources) - {message_id}]
    prepared.change_each(db, insert_or_ignore(db, table), rows)


def sources_of(db: Db, table: Table, message_id: int) -> set[int]:
    return set(db.scalars(select(table.c.source_id).where(table.c.message_id == message_id)))


def prompt_sources_of(db: Db, message_id: int) -> list[Message]:
    return by_ids(db, sources_of(db, prompt_sources, message_id))


def dependents(db: Db, ids: Collection[int]) -> set[int]:
    """The replies and notes that had one of these in their prompt, directly or through another."""
    dependent_ids: set[int] = set()
    for part in batched(ids, IDS_PER_QUERY):
        derived = select(prompt_sources.c.message_id).where(prompt_sources.c.source_id.in_(part)).cte(recursive=True)
        derived = derived.union(
            select(prompt_sources.c.message_id).join(derived, prompt_sources.c.source_id == derived.c[0])
        )
        dependent_ids.update(db.scalars(select(derived)))
    return dependent_ids - set(ids)


def depends_on(db: Db, message_id: int, ids: set[int]) -> bool:
    """Whether a message is among the `dependents` of these. It has few sources, while they may have many readers."""
    seen, pending = set[int](), {message_id}
    while pending and seen.isdisjoint(ids):
        query = select(prompt_sources.c.source_id)
        parts = (query.where(prompt_sources.c.message_id.in_(part)) for part in batched(pending, IDS_PER_QUERY))
        pending = {number for part in parts for number in db.scalars(part)} - seen
        seen |= pending
    return not seen.isdisjoint(ids)


def add_sent_part(db: Db, answered_id: int, platform_id: str) -> None:
    if answer_id := prepared.value(db, _ANSWER_ID, {"id": answered_id}):
        prepared.change(db, insert_or_ignore(db, sent_parts), {"platform_id": platform_id, "message_id": answer_id})


def reply_of_part(db: Db, platform_id: str) -> int | None:
    return db.execute(select(sent_parts.c.message_id).where(sent_parts.c.platform_id == platform_id)).scalar()


@short
def conversation_of_part(db: Db, platform_id: str) -> str | None:
    conversation: str | None = prepared.value(db, _CONVERSATION_OF_PART, {"part": platform_id})
    return conversation


def question_of(db: Db, answer_id: int) -> Message | None:
    question_id = prepared.value(db, _QUESTION_ID, {"id": answer_id})
    return next(iter(by_ids(db, [question_id] if question_id else [])), None)
