"""The queries of an erasure. `core.memory.erasure` decides what is deleted."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from datetime import datetime
from itertools import batched

from sqlalchemy import ColumnElement, Select, delete, exists, func, or_, select, true, update

from core.domain.export import EndingLine
from core.domain.jobs import Targets
from core.domain.records import Entity, Fact
from core.storage.journal import accounts, facts, jobs, moderation, schema, segments
from core.storage.journal.database import Db
from core.storage.journal.export_rows import ending_line
from core.storage.journal.messages import IDS_PER_QUERY
from core.storage.journal.schema import (
    IS_ORPHAN_ENTITY,
    ORIGINAL_AUDIENCE_ID,
    audiences,
    endings,
    entities,
    extraction_sources,
    fact_sources,
    messages,
)


def next_messages(db: Db, targets: Targets, limit: int) -> list[int]:
    """Return the next targeted messages, newest first, so that few are relearned only to be erased later."""
    by_id = (messages.c.id.in_(part) for part in batched(sorted(targets.messages, reverse=True), IDS_PER_QUERY))
    for condition in (*by_id, *_bulk_conditions(targets)):
        if ids := db.scalars(select(messages.c.id).where(condition).order_by(messages.c.id.desc()).limit(limit)).all():
            return list(ids)
    return []


def _bulk_conditions(targets: Targets) -> Iterable[ColumnElement[bool]]:
    yield from (messages.c.import_id == import_id for import_id in targets.imports)
    is_covered = true() if targets.up_to is None else messages.c.id <= targets.up_to
    for account_id in targets.accounts:
        yield (messages.c.account_id == account_id) & messages.c.id.not_in(targets.spared) & is_covered
    for author_id in targets.authors:
        in_space = _said_in(targets.authors_space) if targets.authors_space else true()
        yield (messages.c.author_id == author_id) & in_space & is_covered
    if targets.channel:
        yield (messages.c.account_id == targets.channel) & messages.c.author_id.is_not(None) & is_covered
    if targets.space:
        yield _said_in(targets.space)


def _said_in(space: str) -> ColumnElement[bool]:
    return ORIGINAL_AUDIENCE_ID.in_(select(audiences.c.id).where(audiences.c.space == space))


def with_workspace_accounts(db: Db, targets: Targets) -> Targets:
    """Add the accounts of a targeted Slack workspace. A Discord account belongs to no server, so it stays."""
    own = accounts.list_all(db, f"{targets.space}:") if targets.space else []
    return replace(targets, accounts=sorted({*targets.accounts, *(account.id for account in own)}))


def expired_paused_message_ids(db: Db, idle_since: datetime) -> list[int]:
    """Return the messages of each pause that has ended or been idle since `idle_since`, except unanswered ones."""
    with_paused_messages = select(messages.c.account_id).join(schema.accounts).where(messages.c.fleeting)
    expired = or_(~schema.accounts.c.paused, func.max(messages.c.said_at) < idle_since)
    owners = db.scalars(
        with_paused_messages.group_by(messages.c.account_id, schema.accounts.c.paused).having(expired)
    ).all()
    ids = db.scalars(select(messages.c.id).where(messages.c.fleeting, messages.c.account_id.in_(owners)))
    return sorted(set(ids) - jobs.unanswered(db, owners))


def facts_with_context(db: Db, ids: Collection[int]) -> list[Fact]:
    """Return the facts of other messages whose extraction had one of these messages as context."""
    extracted = select(extraction_sources.c.message_id).where(extraction_sources.c.source_id.in_(ids))
    return facts.by_primary_source(db, set(db.scalars(extracted)) - set(ids))


def facts_stated_in(db: Db, ids: Collection[int]) -> list[Fact]:
    return facts.by_ids(db, set(db.scalars(select(fact_sources.c.fact_id).where(fact_sources.c.message_id.in_(ids)))))


def facts_about(db: Db, entity: str) -> list[Fact]:
    return facts.where(db, or_(schema.facts.c.subject == entity, schema.facts.c.object == entity))


def facts_ended_in(db: Db, message_ids: Collection[int]) -> set[int]:
    return set(db.scalars(select(endings.c.fact_id).where(endings.c.message_id.in_(message_ids))))


def endings_involving(db: Db, fact_ids: Collection[int]) -> list[EndingLine]:
    """Return the endings of these facts, and the endings that they caused."""
    by_key = {}
    for part in batched(sorted(fact_ids), IDS_PER_QUERY):
        for row in db.execute(select(endings).where(endings.c.fact_id.in_(part) | endings.c.by_fact_id.in_(part))):
            by_key[row.fact_id, row.by_fact_id, row.message_id] = ending_line(row)
    return list(by_key.values())


def delete_facts(db: Db, ids: Collection[int]) -> None:
    for part in batched(ids, IDS_PER_QUERY):
        segments.remove(db, "fact", part)
        db.execute(delete(schema.facts).where(schema.facts.c.id.in_(part)))


def delete_messages(db: Db, ids: Collection[int]) -> None:
    """Delete messages with their vectors, provenance and jobs. Their receipts stay as tombstones."""
    segments.remove(db, "message", ids)
    db.execute(delete(messages).where(messages.c.id.in_(ids)))


def drop_import_receipts(db: Db, ids: Collection[int], targets: Targets) -> None:
    """Delete the receipts of an import that is erased as a whole, so that its file can be imported again."""
    targeted = messages.c.import_id.in_(targets.imports) | messages.c.account_id.in_(targets.accounts)
    imported = select(messages.c.platform_id).where(messages.c.id.in_(ids), messages.c.import_id.is_not(None), targeted)
    db.execute(delete(schema.receipts).where(schema.receipts.c.platform_id.in_(imported)))


def prune_entities(db: Db, uuids: Collection[str]) -> list[Entity]:
    """Delete those of the entities that no fact refers to any more, and return the rest."""
    remaining = []
    for part in batched(uuids, IDS_PER_QUERY):
        db.execute(delete(entities).where(entities.c.uuid.in_(part), IS_ORPHAN_ENTITY))
        rows = db.execute(select(*(entities.c[name] for name in Entity.__slots__)).where(entities.c.uuid.in_(part)))
        remaining += [Entity(*row) for row in rows]
    return remaining


def strip_entity(db: Db, uuid: str, name: str) -> None:
    """Rename an entity and clear its attributes."""
    revision: Select[int] = select(schema.accounts.c.revision).where(schema.accounts.c.id == entities.c.account_id)
    stripped = {"name": name, "attributes": {}, "revision": revision.scalar_subquery()}
    db.execute(update(entities).where(entities.c.uuid == uuid).values(stripped))


def clean_up(db: Db, targets: Targets) -> None:
    """Delete what remains of the targets after their messages. An account's row is kept, with only its ids."""
    emptied = ~exists().where(messages.c.import_id == schema.imports.c.id)
    targeted = schema.imports.c.id.in_(targets.imports) | schema.imports.c.account_id.in_(targets.accounts)
    for import_id in db.scalars(delete(schema.imports).where(targeted, emptied).returning(schema.imports.c.id)).all():
        jobs.drop_lane(db, jobs.HELD, str(import_id))
    for account_id in targets.accounts:
        accounts.update_fields(db, [account_id], name="", zone="", locale="", zone_chosen=False)
        for table in (schema.confirmations, schema.link_codes, schema.removals):
            db.execute(delete(table).where(table.c.account_id == account_id))
        if not db.scalar(select(exists().where(messages.c.account_id == account_id))):
            jobs.drop_lane(db, jobs.LEARN, str(account_id))
    if targets.space:
        db.execute(
            delete(schema.jobs).where(schema.jobs.c.queue.in_([targets.space, jobs.history_queue(targets.space)]))
        )
        moderation.drop_space(db, targets.space)
