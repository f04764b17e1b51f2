"""Read a person's rows for an export, and keep the ledger of exported messages.

The ledger records which of an export's messages a person has, or once had. Each message that is exported or imported
leaves a receipt with its key, which counts for as long as its row in `imports` exists. As a result, a message that was
erased on its own is not imported again, while an import or a person that was erased as a whole can be restored.
"""

import hashlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import batched
from typing import Any

from sqlalchemy import ColumnElement, Row, Table, insert, or_, select

from core.domain.accounts import user_node_uuid
from core.domain.audience import BEING_ERASED, RoomKind
from core.domain.clock import now
from core.domain.export import (
    AccountLine,
    AudienceLine,
    ChannelMessageLine,
    EndingLine,
    EntityLine,
    Export,
    ExportedReminder,
    FactLine,
    MessageLine,
)
from core.domain.records import AccountRow, MessageKind
from core.domain.reminders import ReminderPayload
from core.storage.journal import accounts, channels, facts, imports, reminders, schema
from core.storage.journal.database import Db
from core.storage.journal.schema import ORIGINAL_AUDIENCE_ID, audiences, endings, entities, messages, receipts

EXPORT_RECEIPT_PREFIX = "export:"
_IMPORTS_PER_QUERY = 200

_LINK_TABLES = {
    "drew_on": schema.prompt_sources,
    "read": schema.extraction_sources,
    "parts": schema.sent_parts,
    "copies": schema.overheard,
}


@dataclass(frozen=True, slots=True)
class StoredMessage:
    id: int
    account_id: int
    import_id: int | None = None


def export_key(platform_id: str) -> str:
    if platform_id.startswith(EXPORT_RECEIPT_PREFIX):
        return platform_id.rpartition(":")[2]
    return hashlib.sha256(platform_id.encode()).hexdigest()[:32]


def export_receipt_id(import_id: int, key: str) -> str:
    return f"{EXPORT_RECEIPT_PREFIX}{import_id}:{key}"


def messages_by_export_key(db: Db, account_ids: Collection[int]) -> dict[str, StoredMessage]:
    """Return the accounts' messages by key. A key outlives its message, so it is never derived from the text."""
    columns = messages.c["id", "platform_id", "said_at", "account_id", "import_id"]
    by_key: dict[str, StoredMessage] = {}
    for row in db.execute(select(*columns).where(messages.c.account_id.in_(account_ids)).order_by(messages.c.id)):
        key = export_key(row.platform_id or f"{row.id} {row.said_at.isoformat()}")
        while key in by_key:  # One account imported the other's export before they were linked.
            key = export_key(key)
        by_key[key] = StoredMessage(row.id, row.account_id, row.import_id)
    return by_key


def recorded_export_keys(db: Db, account_ids: Collection[int]) -> set[str]:
    import_ids = db.scalars(select(schema.imports.c.id).where(schema.imports.c.account_id.in_(account_ids))).all()
    conditions = (
        or_(*(receipts.c.platform_id.like(export_receipt_id(import_id, "%")) for import_id in part))
        for part in batched(import_ids, _IMPORTS_PER_QUERY)
    )
    return {
        export_key(receipt)
        for condition in conditions
        for receipt in db.scalars(select(receipts.c.platform_id).where(condition))
    }


def insert_receipts(db: Db, platform_ids: Iterable[str]) -> None:
    time = now()
    if rows := [{"platform_id": platform_id, "received_at": time} for platform_id in sorted(platform_ids)]:
        db.execute(insert(receipts), rows)


def record_exported(db: Db, account_ids: Collection[int], exported: Mapping[str, StoredMessage]) -> None:
    """Add a receipt for each exported message: under its import, or else under its account's ledger row."""
    recorded = recorded_export_keys(db, account_ids)
    new = {key: message for key, message in exported.items() if key not in recorded}
    rows = {
        account_id: _ledger_row_id(db, account_id)
        for account_id in {message.account_id for message in new.values() if not message.import_id}
    }
    receipt_ids = {
        export_receipt_id(message.import_id or rows[message.account_id], key) for key, message in new.items()
    }
    insert_receipts(db, receipt_ids - imports.existing_platform_ids(db, receipts, receipt_ids))


def _ledger_row_id(db: Db, account_id: int) -> int:
    row = {"account_id": account_id, "format": imports.EXPORT_LEDGER_FORMAT}
    return db.scalar(select(schema.imports.c.id).filter_by(**row)) or imports.create(
        db, account_id, imports.EXPORT_LEDGER_FORMAT
    )


@dataclass(frozen=True)
class ExportSnapshot:
    """A person's rows as the lines of an export, still with the journal's own ids."""

    export: Export
    withheld: set[int]
    """Messages that must not be exported: those from a pause, and those based on untrusted or others' words."""
    stored: dict[str, StoredMessage]


def load_export_snapshot(db: Db, account_id: int) -> ExportSnapshot:
    first, *others = accounts.linked_accounts(db, account_id)
    person = [first, *sorted(others, key=lambda account: account.key)]
    owned = messages.c.account_id.in_([account.id for account in person])
    rows = db.execute(select(messages).where(owned).order_by(messages.c.id)).all()
    links = {name: _load_links(db, table, owned) for name, table in _LINK_TABLES.items()}
    stored = messages_by_export_key(db, [account.id for account in person])
    keys = {message.id: key for key, message in stored.items()}
    lines = [
        _message_line(
            row, keys[row.id], {name: tuple(by_message.get(row.id, ())) for name, by_message in links.items()}
        )
        for row in rows
    ]
    scheduled = {each.message.id: each.details for each in reminders.of_accounts(db, [each.id for each in person])}
    lines = [_with_reminder(line, scheduled[line.id]) if line.id in scheduled else line for line in lines]
    own_ids = {row.id for row in rows}
    hidden = db.scalar(select(audiences.c.id).where(audiences.c.room == BEING_ERASED.id))
    withheld = {row.id for row in rows if row.fleeting or row.borrowed or row.audience_id == hidden}
    withheld |= {
        line.id
        for line in lines
        if not own_ids.issuperset(line.drew_on) or (line.kind is MessageKind.HEARD and line.copies)
    }
    # A digest reads a room, to which a file must not give access.
    withheld |= {line.id for line in lines if line.kind is MessageKind.REMINDER and not line.reminder}
    profiles = [
        AccountLine(
            id=account.id,
            key=account.key,
            name=account.name,
            zone=account.zone,
            zone_chosen=account.zone_chosen,
            locale=account.locale,
        )
        for account in person
    ]
    export = Export(profiles, _audience_lines(db, owned), _sources_first(lines), *_graph_lines(db, person))
    return ExportSnapshot(replace(export, channel_messages=_channel_lines(db, person)), withheld, stored)


def _channel_lines(db: Db, person: list[AccountRow]) -> list[ChannelMessageLine]:
    return [
        ChannelMessageLine(
            id=post.id,
            account=account.id,
            room=post.audience.room,
            time=post.said_at,
            speaker=post.speaker,
            text=post.text,
            link=post.link,
        )
        for account in person
        for post in channels.written_by(db, [account.id])
        if post.audience.room != BEING_ERASED.id
    ]


def _sources_first(lines: list[MessageLine]) -> list[MessageLine]:
    """Order the lines as a file must have them. An edited message has a later id than the replies that used it."""
    unvisited = {line.id: line for line in lines}
    ordered: dict[int, MessageLine] = {}
    stack = lines[::-1]
    while stack:
        line = stack.pop()
        if unvisited.pop(line.id, None):
            stack += [line, *(unvisited[source_id] for source_id in reversed(line.drew_on) if source_id in unvisited)]
        else:
            ordered.setdefault(line.id, line)
    return list(ordered.values())


def _load_links(db: Db, table: Table, owned: ColumnElement[bool]) -> dict[int, list[Any]]:
    [other] = [column for column in table.primary_key if column.name != "message_id"]
    pairs = select(table.c.message_id, other).join(messages, messages.c.id == table.c.message_id).where(owned)
    by_message = defaultdict(list)
    for message_id, value in db.execute(pairs.order_by(other)):
        by_message[message_id].append(value)
    return by_message


def _message_line(row: Row[Any], key: str, links: dict[str, Any]) -> MessageLine:
    return MessageLine(
        id=row.id,
        key=key,
        account=row.account_id,
        kind=MessageKind(row.kind),
        time=row.said_at,
        zone=row.zone,
        speaker=row.speaker,
        text=row.text,
        audience=row.audience_id,
        said_to=row.said_to_id,
        conversation=row.conversation,
        link=row.link,
        source_id=row.source_id,
        platform_id=None if (row.platform_id or "").startswith(EXPORT_RECEIPT_PREFIX) else row.platform_id,
        answers=row.answers_id,
        follows=row.follows_id,
        corrected_by=row.corrected_by_id,
        indexed=row.indexed,
        learned=row.learned is not None,
        settled=row.settled,
        **links,
    )


def _with_reminder(line: MessageLine, details: ReminderPayload) -> MessageLine:
    dm = details.destinations.private if details.destinations else None
    exported = ExportedReminder(schedule=details.schedule, state=details.state, dm=dm)
    return line if details.is_digest else replace(line, reminder=exported)


def _audience_lines(db: Db, owned: ColumnElement[bool]) -> list[AudienceLine]:
    """Return every audience that each room has had, oldest first."""
    current = select(messages.c.audience_id).where(owned)
    original = select(ORIGINAL_AUDIENCE_ID).where(owned)
    used = audiences.c.id.in_(current) | audiences.c.id.in_(original)
    rooms = select(audiences.c.room).where(used).correlate(None)
    query = select(audiences, schema.AUDIENCE_READERS).where(audiences.c.room.in_(rooms))
    rows = sorted(db.execute(query), key=lambda row: (row.room, row.id))
    return [
        AudienceLine(id=row.id, room=row.room, space=row.space, kind=RoomKind(row.kind), readers=row.readers or "")
        for row in rows
    ]


def _graph_lines(db: Db, person: list[AccountRow]) -> tuple[list[EntityLine], list[FactLine], list[EndingLine]]:
    ids = [account.id for account in person]
    user_nodes = {user_node_uuid(account.group_id) for account in person}
    entity_lines = {
        row.uuid: EntityLine(
            id=number,
            account=row.account_id,
            is_person=row.uuid in user_nodes,
            name=row.name,
            labels=tuple(row.labels),
            attributes=row.attributes,
        )
        for number, row in enumerate(db.execute(select(entities).where(entities.c.account_id.in_(ids))), 1)
    }
    owned = schema.facts.c.account_id.in_(ids)
    fact_lines = [
        FactLine(
            id=fact.id,
            text=fact.text,
            subject=entity_lines[fact.subject].id,
            relation=fact.relation,
            object=entity_lines[fact.object].id,
            attributes=dict(fact.attributes),
            valid_at=fact.valid_at,
            until=fact.until,
            learned_at=fact.learned_at,
            kind=fact.kind,
            core=fact.core,
            message=fact.message_id,
            sources=fact.sources,
        )
        for fact in facts.where(db, owned)
    ]
    rows = db.execute(select(endings).join(schema.facts, schema.facts.c.id == endings.c.fact_id).where(owned))
    return list(entity_lines.values()), fact_lines, [ending_line(row) for row in rows]


def ending_line(row: Row[Any]) -> EndingLine:
    return EndingLine(
        fact=row.fact_id,
        by_fact=row.by_fact_id,
        message=row.message_id,
        at=row.at,
        undone=row.undone,
        reason=row.reason,
    )
