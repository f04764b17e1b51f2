"""Messages: the person's words, notes and replies, with what each drew on."""

from collections.abc import Collection, Iterable, Sequence
from datetime import datetime
from itertools import batched
from typing import Any

from sqlalchemy import ColumnElement, Table, bindparam, func, insert, select, update

from core.domain.audience import Audience, RoomKind
from core.domain.clock import now
from core.domain.errors import SourcesChanged
from core.domain.messages import Attachment
from core.domain.records import Message, MessageKind
from core.storage.journal import accounts
from core.storage.journal.database import Db, insert_or_ignore
from core.storage.journal.schema import ORIGINAL_AUDIENCE_ID, audiences, messages, prompt_sources, receipts, sent_parts

IDS_PER_QUERY = 5000

_ALL = (
    select(*messages.c["id", "account_id", "audience_id", "conversation", "kind"], *audiences.c["space", "kind"])
    .add_columns(*(messages.c[name] for name in Message.__slots__[5:]))
    .join(audiences, audiences.c.id == messages.c.audience_id)
    .order_by(messages.c.id)
)
_BY_IDS = _ALL.where(messages.c.id.in_(bindparam("ids", expanding=True)))
_ANSWER_TO = _ALL.where(messages.c.answers_id == bindparam("id"))
_REMARKS_ON = _ALL.where(messages.c.follows_id == bindparam("id"), messages.c.kind == MessageKind.NOTICE)
_INDEXED_AFTER = _ALL.where(
    messages.c.account_id == bindparam("account_id"), messages.c.id > bindparam("id"), messages.c.indexed
)
_HERE = audiences.alias()
_THIS_ROOM = select(_HERE.c.room).where(_HERE.c.id == bindparam("audience_id")).scalar_subquery()
_ROOM_NOTES = _ALL.where(
    messages.c.kind == MessageKind.ROOM_NOTE, audiences.c.room.in_([_THIS_ROOM, bindparam("workspace")])
)
_ADD = insert(messages).returning(messages.c.id)
_CHANGE = update(messages).where(messages.c.id.in_(bindparam("ids", expanding=True)))


def add_receipt(db: Db, platform_id: str) -> bool:
    """Note that a platform id was taken in. False if it had been before."""
    row = {"platform_id": platform_id, "received_at": now()}
    return bool(db.execute(insert_or_ignore(db, receipts), row).rowcount)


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
    place = {"account_id": account_id, "audience_id": audience.number, "conversation": conversation}
    row = {"kind": kind, "text": text, "said_at": said_at, "zone": zone} | place | more
    return int(db.execute(_ADD, row).scalar_one())


def where(db: Db, *conditions: ColumnElement[bool]) -> list[Message]:
    return _read(db.execute(_ALL.where(*conditions)))


def _read(rows: Iterable[Sequence[Any]]) -> list[Message]:
    heard_by: dict[int, Audience] = {}
    found = []
    for number, account_id, audience_id, conversation, kind, space, room_kind, *rest, files in rows:
        if audience_id not in heard_by:
            heard_by[audience_id] = Audience(audience_id, space, RoomKind(room_kind))
        rest.append([Attachment(**each) for each in files] if files else ())
        found.append(Message(number, account_id, heard_by[audience_id], conversation, MessageKind(kind), *rest))
    return found


def by_ids(db: Db, ids: Iterable[int]) -> list[Message]:
    return [row for part in batched(sorted(ids), IDS_PER_QUERY) for row in _read(db.execute(_BY_IDS, {"ids": part}))]


def answer_to(db: Db, message_id: int) -> Message | None:
    return next(iter(_read(db.execute(_ANSWER_TO, {"id": message_id}))), None)


def indexed_after(db: Db, account_id: int, last_id: int) -> list[Message]:
    return _read(db.execute(_INDEXED_AFTER, {"account_id": account_id, "id": last_id}))


def by_platform_id(db: Db, platform_id: str) -> Message | None:
    return next(iter(where(db, messages.c.platform_id == platform_id)), None)


def edited_before(db: Db, asked: Message, after_id: int, since: datetime) -> list[Message]:
    """The earlier messages of the conversation that an edit has stored again since `after_id`."""
    same = (messages.c.conversation == asked.conversation, messages.c.kind == MessageKind.SAID)
    edited = (messages.c.id > after_id, messages.c.said_to_id.is_not(None))
    return where(db, *same, *edited, messages.c.said_at >= since, messages.c.said_at < asked.said_at)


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
    """Those of that audience's room, of whatever kind it was, and those of its workspace."""
    return _read(db.execute(_ROOM_NOTES, {"audience_id": audience_id, "workspace": workspace_room}))


def notices_for(db: Db, answer_id: int) -> list[Message]:
    return _read(db.execute(_REMARKS_ON, {"id": answer_id}))


def latest_containing(db: Db, account_ids: Collection[int], parts: Iterable[str], most: int) -> list[Message]:
    holding = (messages.c.text.icontains(part, autoescape=True) for part in parts)
    own = (messages.c.account_id.in_(account_ids), messages.c.kind.not_in([MessageKind.REPLY, MessageKind.NOTICE]))
    return by_ids(
        db, db.scalars(select(messages.c.id).where(*own, *holding).order_by(messages.c.id.desc()).limit(most))
    )[::-1]


def last_id(db: Db) -> int:
    return db.scalar(select(func.max(messages.c.id))) or 0


def update_fields(db: Db, ids: Iterable[int], **values: object) -> None:
    for part in batched(ids, IDS_PER_QUERY):
        db.execute(_CHANGE, {"ids": part} | values)


def original_audience_id(db: Db, message_id: int) -> int:
    """The number of the audience that heard it, whatever audience it has now."""
    return int(db.execute(select(ORIGINAL_AUDIENCE_ID).where(messages.c.id == message_id)).scalar_one())


def set_audience(db: Db, ids: Iterable[int], audience: Audience) -> None:
    for part in batched(ids, IDS_PER_QUERY):
        db.execute(_CHANGE.values(said_to_id=ORIGINAL_AUDIENCE_ID, audience_id=audience.number), {"ids": part})


def require(db: Db, ids: Collection[int]) -> None:
    """Raise `SourcesChanged` unless all still exist. Text never changes under an id, so they are unedited."""
    counts = (select(func.count()).where(messages.c.id.in_(part)) for part in batched(ids, IDS_PER_QUERY))
    if sum(db.execute(count).scalar_one() for count in counts) != len(ids):
        raise SourcesChanged


def add_sources(db: Db, table: Table, message_id: int, sources: Iterable[int]) -> None:
    if new := set(sources) - {message_id}:
        db.execute(insert_or_ignore(db, table), [{"message_id": message_id, "source_id": source} for source in new])


def sources_of(db: Db, table: Table, message_id: int) -> set[int]:
    return set(db.scalars(select(table.c.source_id).where(table.c.message_id == message_id)))


def prompt_sources_of(db: Db, message_id: int) -> list[Message]:
    return by_ids(db, sources_of(db, prompt_sources, message_id))


def dependents(db: Db, ids: Collection[int]) -> set[int]:
    """The replies and notes that had one of these in their prompt, directly or through another."""
    found: set[int] = set()
    for part in batched(ids, IDS_PER_QUERY):
        drew = select(prompt_sources.c.message_id).where(prompt_sources.c.source_id.in_(part)).cte(recursive=True)
        drew = drew.union(select(prompt_sources.c.message_id).join(drew, prompt_sources.c.source_id == drew.c[0]))
        found.update(db.scalars(select(drew)))
    return found - set(ids)


def add_sent_part(db: Db, answered_id: int, platform_id: str) -> None:
    if answer := answer_to(db, answered_id):
        db.execute(insert_or_ignore(db, sent_parts), {"platform_id": platform_id, "message_id": answer.id})


def reply_of_part(db: Db, platform_id: str) -> int | None:
    return db.execute(select(sent_parts.c.message_id).where(sent_parts.c.platform_id == platform_id)).scalar()


def conversation_of_part(db: Db, platform_id: str) -> str | None:
    found = select(messages.c.conversation).join(sent_parts).where(sent_parts.c.platform_id == platform_id)
    return db.execute(found).scalar()


def question_of(db: Db, answer_id: int) -> Message | None:
    asked = db.scalar(select(messages.c.answers_id).where(messages.c.id == answer_id))
    return next(iter(where(db, messages.c.id == asked)), None)
