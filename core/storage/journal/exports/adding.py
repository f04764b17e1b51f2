"""Writing the new rows of an export. They get ids and UUIDs of this journal's own, so they can reach no other row."""

import uuid
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import batched
from typing import Any

from sqlalchemy import Table, bindparam, insert, select, update

from core.domain.accounts import USER_LABEL, user_node_uuid
from core.domain.records import AccountRow
from core.storage.journal import facts as journal_facts
from core.storage.journal import imports, schema
from core.storage.journal import messages as journal_messages
from core.storage.journal.database import Db
from core.storage.journal.exports import ledger
from core.storage.journal.exports.ledger import StoredMessage
from core.storage.journal.exports.lines import EndingLine, EntityLine, FactLine, MessageLine
from core.storage.journal.schema import endings, entities, facts, messages

_AT_ONCE = 5000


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
    waiting = (messages.c.account_id.in_(account_ids), messages.c.learned.is_(None), messages.c.indexed)
    return dict(db.execute(select(messages.c.id, messages.c.text).where(*waiting)).all())


def insert_message_lines(
    db: Db,
    lines: Sequence[MessageLine],
    homes: Mapping[int, AccountRow],
    audiences: Mapping[int, int],
    import_id: int,
    report: imports.ProgressCallback,
) -> dict[int, StoredMessage]:
    """A message keeps its platform's id, by which an edit or a deletion finds it, only if that id is free."""
    named = {line.platform_id for line in lines if line.platform_id}
    free = (
        named
        - imports.existing_platform_ids(db, schema.receipts, named)
        - imports.existing_platform_ids(db, schema.sent_parts, named)
    )
    ledger.insert_receipts(db, [*free, *(ledger.export_receipt_id(import_id, line.key) for line in lines)])
    for done in range(0, len(lines), _AT_ONCE):
        rows = [
            {name: getattr(line, name) for name in ("conversation", "kind", "source_id", "speaker", "text", "zone")}
            | {
                "account_id": homes[line.account].id,
                "audience_id": audiences[line.audience],
                "said_to_id": line.said_to and audiences[line.said_to],
                "platform_id": line.platform_id
                if line.platform_id in free
                else ledger.export_receipt_id(import_id, line.key),
                "import_id": import_id,
                "said_at": line.time,
                "link": line.link,
                "indexed": line.indexed,
                "settled": line.settled,
            }
            for line in lines[done : done + _AT_ONCE]
        ]
        db.execute(insert(messages), rows)
        report(done + len(rows), len(lines))
    numbers = db.scalars(select(messages.c.id).where(messages.c.import_id == import_id).order_by(messages.c.id))
    return {line.id: StoredMessage(number, homes[line.account].id) for line, number in zip(lines, numbers, strict=True)}


def link_message_lines(
    db: Db, lines: Sequence[MessageLine], new: Collection[int], stored: Mapping[int, StoredMessage]
) -> None:
    """Only links with a new end: among the others, what the person has changed here stands."""
    added = [line for line in lines if line.id in new]
    corrected = [line for line in lines if line.corrected_by and (line.id in new or line.corrected_by in new)]
    answering = [line for line in added if line.answers in new]
    for name, chosen in (("answers", answering), ("follows", added), ("corrected_by", corrected)):
        link = update(messages).where(messages.c.id == bindparam("own")).values({f"{name}_id": bindparam("other")})
        pairs = ((line.id, getattr(line, name)) for line in chosen)
        rows = ({"own": stored[own].id, "other": stored[other].id} for own, other in pairs if other)
        for part in batched(rows, _AT_ONCE):
            db.execute(link, list(part))
    journal_messages.update_fields(db, [stored[line.id].id for line in corrected if line.settled], settled=True)
    drew = [(stored[line.id].id, stored[source].id) for line in added for source in set(line.drew_on)]
    imports.insert_rows(db, schema.prompt_sources, ["message_id", "source_id"], drew)
    copies = [(stored[line.id].id, copied) for line in added for copied in set(line.copies)]
    imports.insert_rows(db, schema.overheard, ["message_id", "platform_id"], copies)
    parts = {part: stored[line.id].id for line in added for part in line.parts}
    taken = imports.existing_platform_ids(db, schema.sent_parts, parts) | imports.existing_platform_ids(
        db, schema.receipts, parts
    )
    imports.insert_rows(
        db, schema.sent_parts, ["platform_id", "message_id"], [p for p in parts.items() if p[0] not in taken]
    )


def mark_learned(
    db: Db, lines: Sequence[MessageLine], stored: Mapping[int, StoredMessage], owners: Mapping[int, AccountRow]
) -> None:
    for account in owners.values():
        theirs = (stored[line.id].id for line in lines if line.learned and stored[line.id].account_id == account.id)
        journal_messages.update_fields(db, theirs, learned=account.revision)
    read = {(stored[line.id].id, stored[source].id) for line in lines for source in line.read}
    _add_pairs(db, schema.extraction_sources, read)


def insert_fact_lines(
    db: Db,
    lines: Sequence[FactLine],
    named: Sequence[EntityLine],
    known: Mapping[int, StoredFact],
    stored: Mapping[int, StoredMessage],
    owners: Mapping[int, AccountRow],
) -> dict[int, StoredFact]:
    """Add those that are not `known`, and return all."""
    ends = _Entities(db, named, owners)
    for line in lines:
        if fact := known.get(line.id):
            ends.uuids |= {(fact.account_id, line.subject): fact.subject, (fact.account_id, line.object): fact.object}
    rows: dict[int, dict[str, Any]] = {}
    for line in lines:
        if line.id not in known:
            owner = owners[stored[line.message].account_id]
            row = {name: getattr(line, name) for name in ("relation", "text", "attributes", "valid_at", "until")}
            row |= {"subject": ends.uuid(owner, line.subject), "object": ends.uuid(owner, line.object)}
            row |= {"message_id": stored[line.message].id, "learned_at": line.learned_at}
            rows[line.id] = row | {"uuid": str(uuid.uuid4()), "account_id": owner.id, "revision": owner.revision}
    for table, new in ((entities, ends.rows), (facts, list(rows.values()))):
        for part in batched(new, _AT_ONCE):
            db.execute(insert(table), list(part))
    ids = dict(db.execute(select(facts.c.uuid, facts.c.id).where(facts.c.account_id.in_(owners))).all())
    added = {
        n: StoredFact(ids[row["uuid"]], row["account_id"], row["subject"], row["object"]) for n, row in rows.items()
    }
    return {**known, **added}


def link_fact_lines(
    db: Db,
    sources: Sequence[tuple[StoredFact, StoredMessage]],
    ended: Sequence[tuple[EndingLine, StoredFact, StoredFact, StoredMessage]],
    owners: Mapping[int, AccountRow],
) -> None:
    """Never across two accounts, which an earlier import may have placed in another way."""
    _add_pairs(db, schema.fact_sources, {(f.id, m.id) for f, m in sources if f.account_id == m.account_id})
    pairs = select(*endings.c["fact_id", "by_fact_id"]).join(facts, facts.c.id == endings.c.fact_id)
    there = {tuple(row) for row in db.execute(pairs.where(facts.c.account_id.in_(owners)))}
    rows = {
        (fact.id, by.id): {
            "fact_id": fact.id,
            "by_fact_id": by.id,
            "message_id": said.id,
            "at": line.at,
            "undone": line.undone,
        }
        for line, fact, by, said in ended
        if fact.account_id == by.account_id == said.account_id and (fact.id, by.id) not in there
    }
    if rows:
        db.execute(insert(endings), list(rows.values()))
    changed = {fact.id for fact, _ in sources} | {fact_id for fact_id, _ in rows}
    for owner in owners.values():
        journal_facts.touch(db, owner.id, changed, owner.revision)


def _add_pairs(db: Db, table: Table, pairs: set[tuple[int, int]]) -> None:
    first, second = table.c
    for part in batched({one for one, _ in pairs}, _AT_ONCE):
        pairs = pairs.difference(map(tuple, db.execute(select(first, second).where(first.in_(part)))))
    imports.insert_rows(db, table, [first.name, second.name], sorted(pairs))


class _Entities:
    """An entity is the one of its name that the account has already, or else a new one."""

    def __init__(self, db: Db, lines: Sequence[EntityLine], owners: Collection[int]) -> None:
        here = db.execute(
            select(*entities.c["uuid", "account_id", "name"]).where(entities.c.account_id.in_(owners))
        ).all()
        self._lines = {line.id: line for line in lines}
        self._stored = {row.uuid for row in here}
        self._by_name = {(row.account_id, row.name.casefold()): row.uuid for row in here}
        self.uuids: dict[tuple[int, int], str] = {}
        self.rows: list[dict[str, Any]] = []

    def uuid(self, owner: AccountRow, number: int) -> str:
        if (owner.id, number) not in self.uuids:
            line = self._lines[number]
            same = (
                user_node_uuid(owner.group_id)
                if line.is_person
                else self._by_name.get((owner.id, line.name.casefold()))
            )
            found = self.uuids[owner.id, number] = same or str(uuid.uuid4())
            if found not in self._stored:
                self._stored.add(found)
                row = {"uuid": found, "account_id": owner.id, "name": USER_LABEL if line.is_person else line.name}
                self.rows.append(
                    row | {"labels": line.labels, "attributes": line.attributes, "revision": owner.revision}
                )
        return self.uuids[owner.id, number]
