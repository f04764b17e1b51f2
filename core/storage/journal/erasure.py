"""The queries of an erasure. `core.memory.erasure` decides what goes."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from datetime import datetime
from itertools import batched

from sqlalchemy import ColumnElement, Select, delete, exists, func, or_, select, update

from core.domain.jobs import Targets
from core.domain.records import Entity, Fact
from core.storage.journal import accounts, facts, jobs, schema
from core.storage.journal.database import Db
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


def next_messages(db: Db, targets: Targets, most: int) -> list[int]:
    """The latest first, so that little is learned again only to be erased in its turn."""
    named = (messages.c.id.in_(part) for part in batched(sorted(targets.messages, reverse=True), IDS_PER_QUERY))
    for chosen in (*named, *_in_bulk(targets)):
        if found := db.scalars(select(messages.c.id).where(chosen).order_by(messages.c.id.desc()).limit(most)).all():
            return list(found)
    return []


def _in_bulk(targets: Targets) -> Iterable[ColumnElement[bool]]:
    yield from (messages.c.import_id == number for number in targets.imports)
    for number in targets.accounts:
        whole = (messages.c.account_id == number) & messages.c.id.not_in(targets.spared)
        yield whole if targets.up_to is None else whole & (messages.c.id <= targets.up_to)
    if targets.space:
        there = select(audiences.c.id).where(audiences.c.space == targets.space)
        yield ORIGINAL_AUDIENCE_ID.in_(there)


def with_workspace_accounts(db: Db, targets: Targets) -> Targets:
    """A Slack account belongs to its workspace, and goes with it. A Discord account belongs to no server."""
    own = accounts.list_all(db, f"{targets.space}:") if targets.space else []
    return replace(targets, accounts=sorted({*targets.accounts, *(account.id for account in own)}))


def expired_paused_message_ids(db: Db, idle_since: datetime) -> list[int]:
    """What was said in a pause that has ended, or has been idle since then. A message is answered first."""
    mine = select(messages.c.account_id).join(schema.accounts).where(messages.c.fleeting)
    over = or_(~schema.accounts.c.paused, func.max(messages.c.said_at) < idle_since)
    owners = db.scalars(mine.group_by(messages.c.account_id, schema.accounts.c.paused).having(over)).all()
    found = db.scalars(select(messages.c.id).where(messages.c.fleeting, messages.c.account_id.in_(owners)))
    return sorted(set(found) - jobs.unanswered(db, owners))


def facts_with_context(db: Db, ids: Collection[int]) -> list[Fact]:
    """The facts of other messages, whose extraction read one of these."""
    readers = select(extraction_sources.c.message_id).where(extraction_sources.c.source_id.in_(ids))
    return facts.by_primary_source(db, set(db.scalars(readers)) - set(ids))


def facts_stated_in(db: Db, ids: Collection[int]) -> list[Fact]:
    return facts.by_ids(db, set(db.scalars(select(fact_sources.c.fact_id).where(fact_sources.c.message_id.in_(ids)))))


def facts_about(db: Db, entity: str) -> list[Fact]:
    return facts.where(db, or_(schema.facts.c.subject == entity, schema.facts.c.object == entity))


def delete_facts_and_relink_endings(db: Db, gone: Collection[int], message_ids: Collection[int]) -> set[int]:
    """What these facts ended is ended by what ended them: Seoul by Tokyo, once Busan goes. Returns those facts."""
    ended = set(db.scalars(select(endings.c.fact_id).where(endings.c.message_id.in_(message_ids))))
    for fact_id in gone:
        others = select(endings).where(endings.c.fact_id != endings.c.by_fact_id)
        later = db.execute(others.where(endings.c.fact_id == fact_id)).all()
        for earlier in db.execute(others.where(endings.c.by_fact_id == fact_id)).all():
            ended.add(earlier.fact_id)
            for ending in later:
                if ending.by_fact_id != earlier.fact_id:
                    # A restore goes with the fact that was restored, and stays with one that stays.
                    passed_on = (ending.by_fact_id, ending.message_id, ending.at)
                    facts.add_ending(db, earlier.fact_id, *passed_on, undone=earlier.undone)
        db.execute(delete(schema.facts).where(schema.facts.c.id == fact_id))
    return ended - set(gone)


def delete_messages(db: Db, ids: Collection[int]) -> None:
    """With their vectors, provenance and jobs. Their receipts stay, as tombstones."""
    db.execute(delete(messages).where(messages.c.id.in_(ids)))


def drop_import_receipts(db: Db, ids: Collection[int], targets: Targets) -> None:
    """A file whose whole import was erased can be imported again on purpose."""
    whole = messages.c.import_id.in_(targets.imports) | messages.c.account_id.in_(targets.accounts)
    imported = select(messages.c.platform_id).where(messages.c.id.in_(ids), messages.c.import_id.is_not(None), whole)
    db.execute(delete(schema.receipts).where(schema.receipts.c.platform_id.in_(imported)))


def prune_entities(db: Db, uuids: Collection[str]) -> list[Entity]:
    """Delete those that no fact names any more, and return the rest."""
    left = []
    for part in batched(uuids, IDS_PER_QUERY):
        db.execute(delete(entities).where(entities.c.uuid.in_(part), IS_ORPHAN_ENTITY))
        rows = db.execute(select(*(entities.c[name] for name in Entity.__slots__)).where(entities.c.uuid.in_(part)))
        left += [Entity(*row) for row in rows]
    return left


def strip_entity(db: Db, uuid: str, name: str) -> None:
    revision: Select[int] = select(schema.accounts.c.revision).where(schema.accounts.c.id == entities.c.account_id)
    stripped = {"name": name, "attributes": {}, "revision": revision.scalar_subquery()}
    db.execute(update(entities).where(entities.c.uuid == uuid).values(stripped))


def clean_up(db: Db, targets: Targets) -> None:
    """Once the messages are gone. An account's row stays, for its ids alone."""
    emptied = ~exists().where(messages.c.import_id == schema.imports.c.id)
    whole = schema.imports.c.id.in_(targets.imports) | schema.imports.c.account_id.in_(targets.accounts)
    for number in db.scalars(delete(schema.imports).where(whole, emptied).returning(schema.imports.c.id)).all():
        jobs.drop_lane(db, jobs.HELD, str(number))
    for account_id in targets.accounts:
        accounts.update_fields(db, [account_id], name="", zone="", locale="", zone_chosen=False)
        for table in (schema.confirmations, schema.link_codes):
            db.execute(delete(table).where(table.c.account_id == account_id))
        if not db.scalar(select(exists().where(messages.c.account_id == account_id))):
            jobs.drop_lane(db, jobs.LEARN, str(account_id))
    if targets.space:
        db.execute(delete(schema.jobs).where(schema.jobs.c.queue == targets.space))
