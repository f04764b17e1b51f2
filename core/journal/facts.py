"""The journal's copy of each graph: entities, facts, their sources and their endings."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import asdict, dataclass

from sqlalchemy import ColumnElement, insert, select, update

from core.errors import SourcesChanged
from core.journal import accounts, jobs, messages, schema
from core.journal.database import Db
from core.journal.records import AccountRow, Ending, Entity, Fact, Job, Lesson, Message
from core.journal.schema import endings, entities, extraction_sources, fact_sources, facts

_STORED = Fact.__slots__[:-2]


@dataclass(frozen=True)
class Changes:
    """What changed in an account's graph after some revision, up to `account.revision`."""

    account: AccountRow
    episodes: list[Message]
    entities: list[Entity]
    facts: list[Fact]


def add_lesson(db: Db, job: Job, account: AccountRow, learned: Collection[int], lesson: Lesson) -> None:
    """Copy in what Graphiti made of the messages, and mark them learned, if nothing it read has gone."""
    jobs.hold(db, job)
    if accounts.get(db, account.id).generation != account.generation:
        raise SourcesChanged
    messages.require(db, {*learned, *lesson.read})
    stamp = {"account_id": account.id, "revision": accounts.revise(db, account.id)}
    for entity in lesson.entities:
        row = asdict(entity) | stamp
        if not db.execute(update(entities).where(entities.c.uuid == entity.uuid).values(row)).rowcount:
            db.execute(insert(entities).values(row))
    for fact in lesson.facts:
        db.execute(insert(facts).values({name: getattr(fact, name) for name in _STORED[1:]} | stamp))
    changed = {uuid for uuid, _ in lesson.sources} | {ending.fact for ending in lesson.endings}
    db.execute(update(facts).where(facts.c.uuid.in_(changed)).values(revision=stamp["revision"]))
    _link(db, lesson, changed | {ending.by_fact for ending in lesson.endings})
    for message_id in learned:
        messages.add_sources(db, extraction_sources, message_id, lesson.read)
    db.execute(update(schema.messages).where(schema.messages.c.id.in_(learned)).values(learned=stamp["revision"]))


def _link(db: Db, lesson: Lesson, uuids: set[str]) -> None:
    ids = {row.uuid: row.id for row in db.execute(select(*facts.c["uuid", "id"]).where(facts.c.uuid.in_(uuids)))}
    for uuid, message_id in set(lesson.sources):
        db.execute(insert(fact_sources).values(fact_id=ids[uuid], message_id=message_id))
    for ending in lesson.endings:
        pair = {"fact_id": ids[ending.fact], "by_fact_id": ids[ending.by_fact]}
        if db.execute(select(endings).filter_by(**pair)).first() is None:
            db.execute(insert(endings).values(message_id=ending.message_id, at=ending.at, **pair))


def where(db: Db, *conditions: ColumnElement[bool]) -> list[Fact]:
    sources = defaultdict(list)
    stated = select(fact_sources).join(facts).where(*conditions).order_by(fact_sources.c.message_id)
    for fact_id, message_id in db.execute(stated):
        sources[fact_id].append(message_id)
    by = facts.alias()
    ended = defaultdict(list)
    query = select(facts.c.uuid, by.c.uuid, endings.c.message_id, endings.c.at).select_from(endings)
    query = query.join(facts, facts.c.id == endings.c.fact_id).join(by, by.c.id == endings.c.by_fact_id)
    for row in db.execute(query.where(*conditions)):
        ended[row[0]].append(Ending(*row))
    rows = db.execute(select(*(facts.c[name] for name in _STORED)).where(*conditions).order_by(facts.c.id))
    return [Fact(**row._asdict(), sources=tuple(sources[row.id]), endings=tuple(ended[row.uuid])) for row in rows]


def revised_after(db: Db, account_id: int, revision: int) -> tuple[list[Entity], list[Fact]]:
    query = select(*(entities.c[name] for name in Entity.__slots__))
    rows = db.execute(query.where(entities.c.account_id == account_id, entities.c.revision > revision))
    return [Entity(*row) for row in rows], where(db, facts.c.account_id == account_id, facts.c.revision > revision)


def changes_after(db: Db, account_id: int, revision: int) -> Changes:
    learned = (schema.messages.c.account_id == account_id, schema.messages.c.learned > revision)
    return Changes(accounts.get(db, account_id), messages.where(db, *learned), *revised_after(db, account_id, revision))


def with_said_times(db: Db, account_id: int, uuids: Collection[str]) -> dict[str, tuple[Fact, Message]]:
    """Each of these facts with the message that gave it its wording."""
    found = where(db, facts.c.account_id == account_id, facts.c.uuid.in_(uuids))
    worded = {message.id: message for message in messages.by_ids(db, {fact.message_id for fact in found})}
    return {fact.uuid: (fact, worded[fact.message_id]) for fact in found}
