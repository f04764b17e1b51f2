"""Insert the new rows of an export. They get this journal's own ids and UUIDs, so they cannot refer to other rows."""

import uuid
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import batched
from typing import Any

from sqlalchemy import Table, bindparam, insert, select, update

from core.domain.accounts import USER_LABEL, user_node_uuid
from core.domain.audience import Room
from core.domain.clock import now
from core.domain.export import AudienceLine, EndingLine, EntityLine, FactLine, MessageLine
from core.domain.readers import Readers
from core.domain.records import AccountRow
from core.domain.reminders import Destinations, Reminder, ReminderPayload, ReminderState
from core.storage.journal import export_rows, imports, reminders, rooms, schema
from core.storage.journal import facts as journal_facts
from core.storage.journal import messages as journal_messages
from core.storage.journal.database import Db, insert_or_ignore
from core.storage.journal.export_rows import StoredMessage
from core.storage.journal.schema import endings, entities, facts, messages

_BATCH_SIZE = 5000


@dataclass(frozen=True, slots=True)
class StoredFact:
    id: int
    account_id: int
    subject: str
    object: str


def facts_by_text(db: Db, account_ids: Collection[int]) -> dict[tuple[str, datetime], StoredFact]:
    columns = facts.c["text", "learned_at", "id", "account_id", "subject", "object"]
    rows = db.execute(select(*columns).where(facts.c.account_id.in_(account_ids)))
    return {(row.text, row.learned_at): StoredFact(*row[2:]) for row in rows}


def unlearned_texts(db: Db, account_ids: Collection[int]) -> dict[int, str]:
    unlearned = (messages.c.account_id.in_(account_ids), messages.c.learned.is_(None), messages.c.indexed)
    return dict(db.execute(select(messages.c.id, messages.c.text).where(*unlearned)).all())


def insert_message_lines(
    db: Db,
    lines: Sequence[MessageLine],
    accounts_by_line_id: Mapping[int, AccountRow],
    audiences: Mapping[int, int],
    import_id: int,
    report: imports.ProgressCallback,
) -> dict[int, StoredMessage]:
    """Insert new messages. One keeps its platform id, by which edits and deletions find it, only if that id is free."""
    free = _unused_platform_ids(db, {line.platform_id for line in lines if line.platform_id})
    export_rows.insert_receipts(db, [*free, *(export_rows.export_receipt_id(import_id, line.key) for line in lines)])
    for done in range(0, len(lines), _BATCH_SIZE):
        rows = [
            {name: getattr(line, name) for name in ("conversation", "kind", "source_id", "speaker", "text", "zone")}
            | {
                "account_id": accounts_by_line_id[line.account].id,
                "audience_id": audiences[line.audience],
                "said_to_id": line.said_to and audiences[line.said_to],
                "platform_id": line.platform_id
                if line.platform_id in free
                else export_rows.export_receipt_id(import_id, line.key),
                "import_id": import_id,
                "said_at": line.time,
                "link": line.link,
                "indexed": line.indexed,
                "settled": line.settled,
            }
            for line in lines[done : done + _BATCH_SIZE]
        ]
        db.execute(insert(messages), rows)
        report(done + len(rows), len(lines))
    message_ids = db.scalars(select(messages.c.id).where(messages.c.import_id == import_id).order_by(messages.c.id))
    return {
        line.id: StoredMessage(message_id, accounts_by_line_id[line.account].id)
        for line, message_id in zip(lines, message_ids, strict=True)
    }


def insert_reminders(
    db: Db, lines: Sequence[MessageLine], stored: Mapping[int, StoredMessage], owners: Mapping[int, AccountRow]
) -> None:
    """Schedule the reminders among new messages. They come by DM, and are paused if the line has no address for one."""
    for line in lines:
        if exported := line.reminder:
            [message] = journal_messages.by_ids(db, [stored[line.id].id])
            is_paused = exported.state is ReminderState.ACTIVE and not exported.dm
            details = ReminderPayload(
                schedule=exported.schedule,
                state=ReminderState.PAUSED if is_paused else exported.state,
                destinations=Destinations(exported.dm, exported.dm) if exported.dm else None,
                locale=owners[message.account_id].locale,
                changed_at=now(),
            )
            reminders.save(db, Reminder(message, details))


def link_message_lines(
    db: Db, lines: Sequence[MessageLine], new: Collection[int], stored: Mapping[int, StoredMessage]
) -> None:
    """Insert the links that involve a new message. Links between existing ones keep the person's changes."""
    added = [line for line in lines if line.id in new]
    corrected = [line for line in lines if line.corrected_by and (line.id in new or line.corrected_by in new)]
    answering = [line for line in added if line.answers in new]
    for name, linking in (("answers", answering), ("follows", added), ("corrected_by", corrected)):
        link = update(messages).where(messages.c.id == bindparam("own")).values({f"{name}_id": bindparam("other")})
        pairs = ((line.id, getattr(line, name)) for line in linking)
        rows = ({"own": stored[own].id, "other": stored[other].id} for own, other in pairs if other)
        for part in batched(rows, _BATCH_SIZE):
            db.execute(link, list(part))
    journal_messages.update_fields(db, [stored[line.id].id for line in corrected if line.settled], settled=True)
    sources = [(stored[line.id].id, stored[source].id) for line in added for source in set(line.drew_on)]
    imports.insert_rows(db, schema.prompt_sources, ["message_id", "source_id"], sources)
    copies = [(stored[line.id].id, copied) for line in added for copied in set(line.copies)]
    imports.insert_rows(db, schema.overheard, ["message_id", "platform_id"], copies)
    parts = {part: stored[line.id].id for line in added for part in line.parts}
    free_parts = [(part, parts[part]) for part in sorted(_unused_platform_ids(db, set(parts)))]
    imports.insert_rows(db, schema.sent_parts, ["platform_id", "message_id"], free_parts)


def _unused_platform_ids(db: Db, ids: set[str]) -> set[str]:
    tables = (schema.receipts, schema.sent_parts)
    return ids.difference(*(imports.existing_platform_ids(db, table, ids) for table in tables))


def mark_learned(
    db: Db, lines: Sequence[MessageLine], stored: Mapping[int, StoredMessage], owners: Mapping[int, AccountRow]
) -> None:
    for account in owners.values():
        message_ids = (
            stored[line.id].id for line in lines if line.learned and stored[line.id].account_id == account.id
        )
        journal_messages.update_fields(db, message_ids, learned=account.revision)
    context = {(stored[line.id].id, stored[source].id) for line in lines for source in line.read}
    _add_pairs(db, schema.extraction_sources, context)


def insert_fact_lines(
    db: Db,
    lines: Sequence[FactLine],
    entity_lines: Sequence[EntityLine],
    existing: Mapping[int, StoredFact],
    stored: Mapping[int, StoredMessage],
    owners: Mapping[int, AccountRow],
) -> dict[int, StoredFact]:
    """Insert the facts that are not in `existing`, with their entities. Return all the facts by their line's id."""
    resolver = _EntityResolver(db, entity_lines, owners)
    for line in lines:
        if fact := existing.get(line.id):
            resolver.uuids |= {
                (fact.account_id, line.subject): fact.subject,
                (fact.account_id, line.object): fact.object,
            }
    rows: dict[int, dict[str, Any]] = {}
    for line in lines:
        if line.id not in existing:
            owner = owners[stored[line.message].account_id]
            row = {
                name: getattr(line, name)
                for name in ("relation", "text", "attributes", "valid_at", "until", "kind", "core")
            }
            row |= {"subject": resolver.uuid(owner, line.subject), "object": resolver.uuid(owner, line.object)}
            row |= {"message_id": stored[line.message].id, "learned_at": line.learned_at}
            rows[line.id] = row | {"uuid": str(uuid.uuid4()), "account_id": owner.id, "revision": owner.revision}
    for table, new in ((entities, resolver.rows), (facts, list(rows.values()))):
        for part in batched(new, _BATCH_SIZE):
            db.execute(insert(table), list(part))
    ids = dict(db.execute(select(facts.c.uuid, facts.c.id).where(facts.c.account_id.in_(owners))).all())
    added = {
        line_id: StoredFact(ids[row["uuid"]], row["account_id"], row["subject"], row["object"])
        for line_id, row in rows.items()
    }
    return {**existing, **added}


def link_fact_lines(
    db: Db,
    sources: Sequence[tuple[StoredFact, StoredMessage]],
    ended: Sequence[tuple[EndingLine, StoredFact, StoredFact, StoredMessage]],
    owners: Mapping[int, AccountRow],
) -> None:
    """Insert sources and endings, but never across two accounts: an earlier import may have mapped them differently."""
    _add_pairs(
        db,
        schema.fact_sources,
        {(fact.id, message.id) for fact, message in sources if fact.account_id == message.account_id},
    )
    rows = [
        {
            "fact_id": fact.id,
            "by_fact_id": by_fact.id,
            "message_id": message.id,
            "at": line.at,
            "undone": line.undone,
            "reason": line.effective_reason,
        }
        for line, fact, by_fact, message in ended
        if fact.account_id == by_fact.account_id == message.account_id
    ]
    if rows:
        db.execute(insert_or_ignore(db, endings), rows)
    changed = {fact.id for fact, _ in sources} | {fact.id for _, fact, _, _ in ended}
    for owner in owners.values():
        journal_facts.touch(db, owner.id, changed, owner.revision)


def _add_pairs(db: Db, table: Table, pairs: set[tuple[int, int]]) -> None:
    first, second = table.c
    for part in batched({first_id for first_id, _ in pairs}, _BATCH_SIZE):
        pairs = pairs.difference(map(tuple, db.execute(select(first, second).where(first.in_(part)))))
    imports.insert_rows(db, table, [first.name, second.name], sorted(pairs))


class _EntityResolver:
    """Maps an export's entities to the account's entities of the same name, and collects rows for the new ones."""

    def __init__(self, db: Db, lines: Sequence[EntityLine], owners: Collection[int]) -> None:
        existing = db.execute(
            select(*entities.c["uuid", "account_id", "name"]).where(entities.c.account_id.in_(owners))
        ).all()
        self._lines = {line.id: line for line in lines}
        self._stored = {row.uuid for row in existing}
        self._by_name = {(row.account_id, row.name.casefold()): row.uuid for row in existing}
        self.uuids: dict[tuple[int, int], str] = {}
        self.rows: list[dict[str, Any]] = []

    def uuid(self, owner: AccountRow, line_id: int) -> str:
        if (owner.id, line_id) not in self.uuids:
            line = self._lines[line_id]
            existing_uuid = (
                user_node_uuid(owner.group_id)
                if line.is_person
                else self._by_name.get((owner.id, line.name.casefold()))
            )
            entity_uuid = self.uuids[owner.id, line_id] = existing_uuid or str(uuid.uuid4())
            if entity_uuid not in self._stored:
                self._stored.add(entity_uuid)
                row = {"uuid": entity_uuid, "account_id": owner.id, "name": USER_LABEL if line.is_person else line.name}
                self.rows.append(
                    row | {"labels": line.labels, "attributes": line.attributes, "revision": owner.revision}
                )
        return self.uuids[owner.id, line_id]


def map_audiences(db: Db, lines: Sequence[AudienceLine], needed: Collection[int]) -> dict[int, int]:
    """Map each needed audience id of an export to one in this journal, without changing any existing room."""
    by_room = defaultdict(list)
    for line in lines:
        by_room[line.room].append(line)
    audience_ids: dict[int, int] = {}
    for room, history in by_room.items():
        if any(line.id in needed for line in history):
            audience_ids |= _map_room_audiences(db, room, history)
    return audience_ids


def _map_room_audiences(db: Db, room: str, history: list[AudienceLine]) -> dict[int, int]:
    """Map one room's audiences. A room that is new here gets all of them in order, so that it exports the same."""
    states = {line.id: Room(line.space, room, line.kind, Readers.from_text(line.readers)) for line in history}
    store = rooms.get_or_create_audience if rooms.audiences_of(db, room) else rooms.add_audience
    return {line_id: store(db, state).number for line_id, state in states.items()}
