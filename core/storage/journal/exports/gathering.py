"""A person's rows as the lines of an export, still under the journal's own ids."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, Row, Table, select

from core.domain.accounts import user_node_uuid
from core.domain.audience import RoomKind
from core.domain.records import AccountRow, MessageKind
from core.storage.journal import accounts, facts, schema
from core.storage.journal.database import Db
from core.storage.journal.exports import ledger
from core.storage.journal.exports.lines import (
    AccountLine,
    AudienceLine,
    EndingLine,
    EntityLine,
    Export,
    FactLine,
    MessageLine,
)
from core.storage.journal.schema import ORIGINAL_AUDIENCE_ID, audiences, endings, entities, messages

_LINKS = {
    "drew_on": schema.prompt_sources,
    "read": schema.extraction_sources,
    "parts": schema.sent_parts,
    "copies": schema.overheard,
}


@dataclass(frozen=True)
class ExportSnapshot:
    export: Export
    withheld: set[int]
    """The messages of a pause, and those that copy or drew on another person's words."""
    stored: dict[str, ledger.StoredMessage]


def load_export_snapshot(db: Db, account_id: int) -> ExportSnapshot:
    first, *others = accounts.linked_accounts(db, account_id)
    person = [first, *sorted(others, key=lambda account: account.key)]
    theirs = messages.c.account_id.in_([account.id for account in person])
    rows = db.execute(select(messages).where(theirs).order_by(messages.c.id)).all()
    linked = {name: _linked(db, table, theirs) for name, table in _LINKS.items()}
    stored = ledger.messages_by_export_key(db, [account.id for account in person])
    keys = {message.id: key for key, message in stored.items()}
    said = [
        _message(row, keys[row.id], {name: tuple(each.get(row.id, ())) for name, each in linked.items()})
        for row in rows
    ]
    own = {row.id for row in rows}
    withheld = {row.id for row in rows if row.fleeting or row.borrowed}
    withheld |= {m.id for m in said if not own.issuperset(m.drew_on) or (m.kind is MessageKind.HEARD and m.copies)}
    profiles = [
        AccountLine(id=a.id, key=a.key, name=a.name, zone=a.zone, zone_chosen=a.zone_chosen, locale=a.locale)
        for a in person
    ]
    return ExportSnapshot(Export(profiles, _audiences(db, theirs), said, *_graph(db, person)), withheld, stored)


def _linked(db: Db, table: Table, theirs: ColumnElement[bool]) -> dict[int, list[Any]]:
    [other] = [column for column in table.primary_key if column.name != "message_id"]
    pairs = select(table.c.message_id, other).join(messages, messages.c.id == table.c.message_id).where(theirs)
    found = defaultdict(list)
    for message_id, value in db.execute(pairs.order_by(other)):
        found[message_id].append(value)
    return found


def _message(row: Row[Any], key: str, links: dict[str, Any]) -> MessageLine:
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
        platform_id=None if (row.platform_id or "").startswith(ledger.EXPORT_RECEIPT_PREFIX) else row.platform_id,
        answers=row.answers_id,
        follows=row.follows_id,
        corrected_by=row.corrected_by_id,
        indexed=row.indexed,
        learned=row.learned is not None,
        settled=row.settled,
        **links,
    )


def _audiences(db: Db, theirs: ColumnElement[bool]) -> list[AudienceLine]:
    """All that each room has had, since only the last of them hears what a closed room was told."""
    heard = (messages.c.audience_id, ORIGINAL_AUDIENCE_ID)
    chosen = audiences.c.id.in_(select(heard[0]).where(theirs)) | audiences.c.id.in_(select(heard[1]).where(theirs))
    rooms = select(audiences.c.room).where(chosen).correlate(None)
    rows = sorted(db.execute(select(audiences).where(audiences.c.room.in_(rooms))), key=lambda row: (row.room, row.id))
    return [AudienceLine(id=row.id, room=row.room, space=row.space, kind=RoomKind(row.kind)) for row in rows]


def _graph(db: Db, person: list[AccountRow]) -> tuple[list[EntityLine], list[FactLine], list[EndingLine]]:
    ids = [account.id for account in person]
    user_nodes = {user_node_uuid(account.group_id) for account in person}
    named = {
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
    theirs = schema.facts.c.account_id.in_(ids)
    stated = [
        FactLine(
            id=fact.id,
            text=fact.text,
            subject=named[fact.subject].id,
            relation=fact.relation,
            object=named[fact.object].id,
            attributes=dict(fact.attributes),
            valid_at=fact.valid_at,
            until=fact.until,
            learned_at=fact.learned_at,
            message=fact.message_id,
            sources=fact.sources,
        )
        for fact in facts.where(db, theirs)
    ]
    rows = db.execute(select(endings).join(schema.facts, schema.facts.c.id == endings.c.fact_id).where(theirs))
    ended = [
        EndingLine(fact=row.fact_id, by_fact=row.by_fact_id, message=row.message_id, at=row.at, undone=row.undone)
        for row in rows
    ]
    return list(named.values()), stated, ended
