"""The journal's copy of each graph: entities, facts, their sources and their endings."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import asdict, dataclass
from datetime import datetime
from functools import partial
from itertools import batched

from sqlalchemy import ColumnElement, bindparam, delete, exists, func, insert, select, tuple_, update

from core.domain.channels import is_room_account
from core.domain.jobs import Job, LearnPayload
from core.domain.records import AccountRow, Ending, EndReason, Entity, ExtractionResult, Fact, FactKind, Message
from core.storage.journal import accounts, jobs, messages, prepared, schema, segments
from core.storage.journal.database import Db, insert_or_ignore
from core.storage.journal.locking import concurrent
from core.storage.journal.schema import endings, entities, extraction_sources, fact_sources, facts

_STORED_FIELDS = [name for name in Fact.__slots__ if name not in ("sources", "endings")]
_ADD_ENTITY, _ADD_FACT = insert(entities), insert(facts)
_UPDATE_ENTITY = update(entities).where(entities.c.uuid == bindparam("of_uuid"))
_HAS_UUID = facts.c.uuid.in_(bindparam("uuids", expanding=True))
_UPDATE_BY_UUID = update(facts).where(_HAS_UUID)
_IDS_BY_UUID = select(*facts.c["uuid", "id"]).where(_HAS_UUID)


@dataclass(frozen=True)
class GraphChanges:
    """What changed in an account's graph after some revision, up to `account.revision`."""

    account: AccountRow
    episodes: list[Message]
    entities: list[Entity]
    facts: list[Fact]


@concurrent
def add_extraction(
    db: Db, job: Job[LearnPayload], account: AccountRow, learned: Collection[int], extraction: ExtractionResult
) -> None:
    """Store an extraction result and mark its messages as learned. Raises `SourcesChanged` if a source was erased."""
    jobs.update_leased(db, job)
    accounts.require_generation(db, account)
    messages.require(db, {*learned, *extraction.read})
    stamp = {"account_id": account.id, "revision": accounts.bump_revision(db, account.id)}
    for entity in extraction.entities:
        row = asdict(entity) | stamp
        if not prepared.change(db, _UPDATE_ENTITY, row | {"of_uuid": entity.uuid}):
            prepared.change(db, _ADD_ENTITY, row)
    for fact in extraction.facts:
        prepared.change(db, _ADD_FACT, {name: getattr(fact, name) for name in _STORED_FIELDS if name != "id"} | stamp)
    changed = {uuid for uuid, _ in extraction.sources} | {ending.fact for ending in extraction.endings}
    if changed:
        prepared.change(db, _UPDATE_BY_UUID, {"uuids": list(changed), "revision": stamp["revision"]})
        _add_sources_and_endings(db, extraction, changed | {ending.by_fact for ending in extraction.endings})
    # A channel's batch is large, and most of its messages state nothing.
    stating = {message_id for _, message_id in extraction.sources} if is_room_account(account.key) else learned
    for message_id in stating:
        messages.add_sources(db, extraction_sources, message_id, extraction.read)
    messages.update_fields(db, learned, learned=stamp["revision"])
    _requeue_restatements(db, account.id, _restatements_after_ending(db, extraction))


def _restatements_after_ending(db: Db, extraction: ExtractionResult) -> set[tuple[int, int]]:
    """Find the (fact id, message id) pairs where a message restated a fact after a newly learned ending."""
    if not extraction.endings:
        return set()
    restating, ending = schema.messages.alias(), schema.messages.alias()
    rows = db.execute(
        select(facts.c.uuid, ending.c.id, facts.c.id, restating.c.id)
        .join_from(facts, fact_sources, fact_sources.c.fact_id == facts.c.id)
        .join(restating, (restating.c.id == fact_sources.c.message_id) & (restating.c.id != facts.c.message_id))
        .join(endings, endings.c.fact_id == facts.c.id)
        .join(ending, ending.c.id == endings.c.message_id)
        .where(facts.c.uuid.in_({item.fact for item in extraction.endings}))
        .where(tuple_(restating.c.said_at, restating.c.id) > tuple_(ending.c.said_at, ending.c.id))
    )
    new_endings = {(item.fact, item.message_id) for item in extraction.endings}
    return {(fact_id, message_id) for uuid, ending_id, fact_id, message_id in rows if (uuid, ending_id) in new_endings}


def _requeue_restatements(db: Db, account_id: int, restatements: set[tuple[int, int]]) -> None:
    """Learn these messages again: the fact may be true once more, and only a model can give it a new text and date."""
    if not restatements:
        return
    for fact_id, message_id in restatements:
        db.execute(delete(fact_sources).filter_by(fact_id=fact_id, message_id=message_id))
    message_ids = sorted({message_id for _, message_id in restatements})
    messages.update_fields(db, message_ids, learned=None)
    for message_id in message_ids:
        jobs.add(db, jobs.LEARN, str(account_id), account_id, [LearnPayload([message_id])], message_id=message_id)
    accounts.bump_generation(db, account_id)


def _add_sources_and_endings(db: Db, extraction: ExtractionResult, uuids: set[str]) -> None:
    ids = {row.uuid: row.id for row in prepared.rows(db, _IDS_BY_UUID, {"uuids": list(uuids)})}
    for uuid, message_id in set(extraction.sources):
        add_source(db, ids[uuid], message_id)
    for ending in extraction.endings:
        add_ending(db, ids[ending.fact], ids[ending.by_fact], ending.message_id, ending.at, ending.reason)
    # The person may have corrected a message before it was learned.
    correction_ids = {
        message.id: message.corrected_by_id
        for message in messages.by_ids(db, {fact.message_id for fact in extraction.facts})
    }
    for fact in extraction.facts:
        if note_id := correction_ids[fact.message_id]:
            add_ending(db, ids[fact.uuid], ids[fact.uuid], note_id, fact.valid_at, EndReason.WRONG)


def add_source(db: Db, fact_id: int, message_id: int) -> None:
    prepared.change(db, insert_or_ignore(db, fact_sources), {"fact_id": fact_id, "message_id": message_id})


def add_ending(
    db: Db, fact_id: int, by_fact_id: int, message_id: int, at: datetime, reason: EndReason, *, undone: bool = False
) -> None:
    row = {"fact_id": fact_id, "by_fact_id": by_fact_id, "message_id": message_id, "at": at, "reason": reason}
    prepared.change(db, insert_or_ignore(db, endings), row | {"undone": undone})


def update_fields(db: Db, ids: Iterable[int], **values: object) -> None:
    for part in batched(ids, messages.IDS_PER_QUERY):
        db.execute(update(facts).where(facts.c.id.in_(part)).values(values))


def touch(db: Db, account_id: int, ids: Iterable[int], revision: int) -> None:
    """Mark facts as changed, so that the next sync rewrites them in the graph. Other accounts' facts are skipped."""
    for part in batched(ids, messages.IDS_PER_QUERY):
        db.execute(
            update(facts).where(facts.c.account_id == account_id, facts.c.id.in_(part)).values(revision=revision)
        )


def reassign_to_note(db: Db, fact: Fact, note_id: int, revision: int) -> None:
    """Make a note the fact's primary source, which decides its audience. The earlier sources are kept."""
    segments.invalidate(db, "fact", [fact.id])
    update_fields(db, [fact.id], message_id=note_id, revision=revision)
    add_source(db, fact.id, note_id)
    ended = (endings.c.by_fact_id == fact.id, endings.c.fact_id != fact.id, endings.c.message_id == fact.message_id)
    db.execute(update(endings).where(*ended).values(message_id=note_id))
    messages.update_fields(db, [note_id], learned=revision)
    messages.update_fields(db, [note_id, *fact.sources], settled=True)


class _FactQuery:
    """Loads facts with their sources and endings. Reuse an instance: building its statements is the slow part."""

    def __init__(self, *conditions: ColumnElement[bool]) -> None:
        by = facts.alias()
        self._rows = select(*(facts.c[name] for name in _STORED_FIELDS)).where(*conditions).order_by(facts.c.id)
        self._sources = select(fact_sources).join(facts).where(*conditions).order_by(fact_sources.c.message_id)
        self._endings = (
            select(facts.c.uuid, by.c.uuid, *endings.c["message_id", "at", "reason"])
            .join_from(endings, facts, facts.c.id == endings.c.fact_id)
            .join(by, by.c.id == endings.c.by_fact_id)
            .where(~endings.c.undone, *conditions)
        )

    def __call__(self, db: Db, **values: object) -> list[Fact]:
        # A query without parameters has its values built in, and so is used only once.
        run = partial(prepared.rows, db) if values else lambda statement, _: db.execute(statement).all()
        if not (rows := run(self._rows, values)):
            return []
        sources, ended = defaultdict(list), defaultdict(list)
        for fact_id, message_id in run(self._sources, values):
            sources[fact_id].append(message_id)
        for uuid, *ending in run(self._endings, values):
            ended[uuid].append(Ending(uuid, *ending))
        return [Fact(**row._asdict(), sources=tuple(sources[row.id]), endings=tuple(ended[row.uuid])) for row in rows]


_BY_IDS = _FactQuery(facts.c.id.in_(bindparam("ids", expanding=True)))
_BY_PRIMARY_SOURCE = _FactQuery(facts.c.message_id.in_(bindparam("ids", expanding=True)))
_REVISED = _FactQuery(facts.c.account_id == bindparam("account"), facts.c.revision > bindparam("after"))
_TEXTS = select(*facts.c["id", "text"]).where(facts.c.account_id == bindparam("account")).limit(bindparam("most"))
_ENTITIES = select(*(entities.c[name] for name in Entity.__slots__))
_REVISED_ENTITIES = _ENTITIES.where(
    entities.c.account_id == bindparam("account"), entities.c.revision > bindparam("after")
)
_ENTITIES_BY_UUID = _ENTITIES.where(entities.c.uuid.in_(bindparam("uuids", expanding=True)))
_ENTITIES_NAMED = _ENTITIES.where(
    entities.c.account_id == bindparam("account"),
    entities.c.name.in_(bindparam("names", expanding=True))
    | func.lower(entities.c.name).in_(bindparam("lowered", expanding=True)),
)
_IS_CORE = (
    facts.c.core | (facts.c.kind == FactKind.INSTRUCTION) | facts.c.relation.in_(bindparam("relations", expanding=True))
)
_CORE_AND_PLANS = (
    select(facts.c.id)
    .where(facts.c.account_id == bindparam("account"))
    .where((_IS_CORE & facts.c.until.is_(None)) | (facts.c.until > bindparam("lapsed_after")))
    .order_by(exists().where(endings.c.fact_id == facts.c.id, ~endings.c.undone), facts.c.id.desc())
    .limit(bindparam("most"))
)


def where(db: Db, *conditions: ColumnElement[bool]) -> list[Fact]:
    return _FactQuery(*conditions)(db)


def by_ids(db: Db, ids: Iterable[int]) -> list[Fact]:
    return [row for part in batched(sorted(ids), messages.IDS_PER_QUERY) for row in _BY_IDS(db, ids=part)]


def some_texts(db: Db, account_id: int, limit: int) -> dict[int, str]:
    """Return the texts of at most `limit` of the account's facts, by id."""
    return {row.id: row.text for row in prepared.rows(db, _TEXTS, {"account": account_id, "most": limit})}


def linked_by_endings(db: Db, ids: Collection[int]) -> set[int]:
    """Return these facts' ids with those of the facts that ended them or that they ended."""
    pairs = select(*endings.c["fact_id", "by_fact_id"]).where(
        endings.c.fact_id.in_(ids) | endings.c.by_fact_id.in_(ids)
    )
    return {fact_id for pair in db.execute(pairs) for fact_id in pair}


def latest_containing(db: Db, account_ids: Collection[int], parts: Iterable[str], limit: int) -> list[Fact]:
    """Return the newest facts whose text contains every part, newest first."""
    contains_parts = (facts.c.text.icontains(part, autoescape=True) for part in parts)
    query = select(facts.c.id).where(facts.c.account_id.in_(account_ids), *contains_parts)
    return by_ids(db, db.scalars(query.order_by(facts.c.id.desc()).limit(limit)))[::-1]


def with_texts(db: Db, account_ids: Collection[int], texts: Iterable[str]) -> list[Fact]:
    """Return the facts that have one of these texts, apart from case and a final full stop."""
    stored, wanted = func.rtrim(facts.c.text, ".。"), {text.rstrip(".。") for text in texts}
    conditions = (_equals_any(stored, part) for part in batched(wanted, messages.IDS_PER_QUERY // 2))
    return [fact for has_text in conditions for fact in where(db, facts.c.account_id.in_(account_ids), has_text)]


def _equals_any(column: ColumnElement[str], texts: Collection[str]) -> ColumnElement[bool]:
    # SQLite lowers only ASCII letters, so the texts are also compared as they are.
    return column.in_(texts) | func.lower(column).in_([text.lower() for text in texts])


def by_primary_source(db: Db, message_ids: Iterable[int]) -> list[Fact]:
    parts = batched(message_ids, messages.IDS_PER_QUERY)
    return [row for part in parts for row in _BY_PRIMARY_SOURCE(db, ids=part)]


def graph_contents(db: Db, account_id: int) -> tuple[set[int], set[str]]:
    """Return what the account's graph should hold: learned message ids, and the UUIDs of entities and facts."""
    columns = schema.messages.c
    learned = select(columns.id).where(columns.account_id == account_id, columns.learned.is_not(None))
    queries = (select(table.c.uuid).where(table.c.account_id == account_id) for table in (entities, facts))
    return set(db.scalars(learned)), {uuid for query in queries for uuid in db.scalars(query)}


def has_learned(db: Db, account_id: int) -> bool:
    columns = schema.messages.c
    return bool(db.scalar(select(columns.id).where(columns.account_id == account_id, columns.learned >= 0).limit(1)))


def revised_after(db: Db, account_id: int, revision: int) -> tuple[list[Entity], list[Fact]]:
    since = {"account": account_id, "after": revision}
    return [Entity(*row) for row in prepared.rows(db, _REVISED_ENTITIES, since)], _REVISED(db, **since)


def changes_after(db: Db, account_id: int, revision: int) -> GraphChanges:
    learned = messages.episodes_after(db, account_id, revision)
    return GraphChanges(accounts.get(db, account_id), learned, *revised_after(db, account_id, revision))


def core_and_plans(
    db: Db, account_id: int, relations: Collection[str], lapsed_after: datetime, limit: int
) -> list[Fact]:
    """Return the newest core facts, instructions and facts with these relations, and those that end by themselves."""
    params = {"account": account_id, "relations": list(relations), "lapsed_after": lapsed_after, "most": limit}
    return by_ids(db, (row.id for row in prepared.rows(db, _CORE_AND_PLANS, params)))


def entities_by_uuid(db: Db, uuids: Collection[str]) -> dict[str, Entity]:
    parts = batched(uuids, messages.IDS_PER_QUERY)
    return {row.uuid: Entity(*row) for part in parts for row in prepared.rows(db, _ENTITIES_BY_UUID, {"uuids": part})}


def entities_named(db: Db, account_id: int, names: Collection[str]) -> list[Entity]:
    params = {"account": account_id, "names": list(names), "lowered": [name.lower() for name in names]}
    return [Entity(*row) for row in prepared.rows(db, _ENTITIES_NAMED, params)]
