"""Store an import in one transaction: its messages, their receipts and their learning jobs, in bulk."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from itertools import batched
from typing import Any

from sqlalchemy import ColumnDefault, Table, bindparam, func, insert, select, update
from sqlalchemy.exc import IntegrityError

from core.domain.accounts import Account
from core.domain.audience import Audience, Room, RoomKind
from core.domain.clock import now
from core.domain.errors import SourcesChanged
from core.domain.jobs import LearnPayload
from core.domain.records import ImportRow, MessageKind
from core.storage.journal import accounts, jobs, locking, rooms
from core.storage.journal.database import Db
from core.storage.journal.messages import IDS_PER_QUERY
from core.storage.journal.schema import imports, message_vectors, messages, prompt_sources, receipts

type ProgressCallback = Callable[[int, int], None]
"""Called with the amount done and the total, off the event loop."""

EXPORT_LEDGER_FORMAT = "sent"
"""The `format` of a row in `imports` that is not an import, but holds the receipts of an account's exports."""
_CACHE_KILOBYTES = 64_000
_ROW_COLUMNS = ("platform_id", "conversation", "kind", "source_id", "speaker", "text", "said_at")


@dataclass(frozen=True, slots=True, eq=False)
class ImportedMessage:
    platform_id: str
    conversation: str
    kind: MessageKind
    source_id: str | None
    speaker: str
    text: str
    said_at: datetime
    after: "ImportedMessage | None" = field(repr=False)
    """The previous turn of the conversation."""


@dataclass(frozen=True)
class ImportPlan:
    account: Account
    name: str
    format: str
    zone: str
    turns: Sequence[ImportedMessage]
    """The turns that are not stored yet."""
    rows: Sequence[tuple[Any, ...]]
    """The same turns, from `to_rows`."""
    batches: Sequence[Sequence[ImportedMessage]]
    seen: Mapping[str, int | None]
    """From `find_already_imported`."""
    awaiting_consent: bool
    import_id: int | None = None
    """The import that holds the file's earlier parts."""
    is_learned: bool = False
    """Whether the turns are facts already, and so are never given to the model."""


def of_accounts(db: Db, account_ids: Collection[int]) -> list[ImportRow]:
    size = select(func.count()).where(messages.c.import_id == imports.c.id).scalar_subquery()
    rows = select(imports.c.id, imports.c.format, imports.c.imported_at, size).where(
        imports.c.account_id.in_(account_ids), imports.c.format != EXPORT_LEDGER_FORMAT
    )
    return [ImportRow(*row) for row in db.execute(rows.order_by(imports.c.id))]


def find_already_imported(db: Db, turns: Sequence[ImportedMessage]) -> dict[str, int | None]:
    """Map each platform id that has a receipt to its message's id, or to None if the message was erased."""
    query = select(receipts.c.platform_id, messages.c.id)
    query = query.outerjoin(messages, messages.c.platform_id == receipts.c.platform_id)
    parts = batched((turn.platform_id for turn in turns), IDS_PER_QUERY)
    return {
        key: message_id
        for part in parts
        for key, message_id in db.execute(query.where(receipts.c.platform_id.in_(part)))
    }


def to_rows(db: Db, turns: Sequence[ImportedMessage]) -> list[tuple[Any, ...]]:
    """Convert turns to rows for the database driver, so that this can be done before the write lock is taken."""
    bind_time = messages.c.said_at.type.dialect_impl(db.dialect).bind_processor(db.dialect)
    assert bind_time
    return [
        (
            turn.platform_id,
            turn.conversation,
            turn.kind.value,
            turn.source_id,
            turn.speaker,
            turn.text,
            bind_time(turn.said_at),
        )
        for turn in turns
    ]


@locking.concurrent
def add(db: Db, plan: ImportPlan, report: ProgressCallback) -> int:
    """Store the turns as private messages, queue each batch for learning, and return the import's id.

    Raises `SourcesChanged` if another import or an erasure has made the plan out of date.
    """
    locking.acquire_locks(db, f"account {plan.account.key}")
    account = accounts.find(db, plan.account) or accounts.upsert(db, plan.account, plan.name)
    # First, so that no later id of the account is committed before these.
    revision = accounts.bump_revision(db, account.id)
    import_id = plan.import_id or create(db, account.id, plan.format)
    audience = audience_for(db, plan.account)
    common = {"account_id": account.id, "audience_id": audience.number, "import_id": import_id, "zone": plan.zone}
    if plan.is_learned:
        common |= {"learned": revision, "settled": True}
    try:
        with _larger_cache(db):
            ids = _add_messages(db, common, plan.rows, report)
            _link_replies(db, plan.turns, ids)
            _link_batches(db, plan.batches, {**plan.seen, **ids})
    except IntegrityError:
        raise SourcesChanged from None
    batches = [[ids[turn.platform_id] for turn in batch] for batch in plan.batches]
    queue_learning(db, account.id, import_id, batches, plan.awaiting_consent)
    return import_id


def create(db: Db, account_id: int, format: str) -> int:
    new = insert(imports).values(account_id=account_id, format=format, imported_at=now())
    return int(db.execute(new.returning(imports.c.id)).scalar_one())


def audience_for(db: Db, account: Account) -> Audience:
    return rooms.get_or_create_audience(db, Room("import", f"import:{account.key}", RoomKind.DM))


def queue_learning(
    db: Db, account_id: int, import_id: int, batches: Sequence[Sequence[int]], needs_consent: bool
) -> None:
    queue, lane = (jobs.HELD, import_id) if needs_consent else (jobs.LEARN, account_id)
    jobs.add(db, queue, str(lane), account_id, [LearnPayload(batch) for batch in batches])


def awaiting_consent(db: Db, account_ids: Collection[int]) -> list[int]:
    """Return the ids of the imports whose learning waits for consent, oldest first."""
    return [row.id for row in of_accounts(db, account_ids) if jobs.has_lane(db, jobs.HELD, str(row.id))]


def existing_platform_ids(db: Db, table: Table, platform_ids: Collection[str]) -> set[str]:
    column = table.c.platform_id
    parts = batched(platform_ids, IDS_PER_QUERY)
    return {platform_id for part in parts for platform_id in db.scalars(select(column).where(column.in_(part)))}


def count_without_vectors(db: Db, model: str) -> int:
    embedded = select(message_vectors.c.id).where(message_vectors.c.model == model)
    return db.execute(select(func.count()).where(messages.c.indexed, messages.c.id.not_in(embedded))).scalar_one()


@contextmanager
def _larger_cache(db: Db) -> Iterator[None]:
    """Enlarge SQLite's 2 MB cache. Platform ids are digests, so inserting them touches pages all over their indexes."""
    if db.dialect.name != "sqlite":
        yield
        return
    usual = db.exec_driver_sql("PRAGMA cache_size").scalar_one()
    db.exec_driver_sql(f"PRAGMA cache_size = -{_CACHE_KILOBYTES}")
    try:
        yield
    finally:
        db.exec_driver_sql(f"PRAGMA cache_size = {usual}")


def _add_messages(
    db: Db, common: Mapping[str, Any], rows: Sequence[tuple[Any, ...]], report: ProgressCallback
) -> dict[str, int]:
    defaults = {column.name: column.default.arg for column in messages.c if isinstance(column.default, ColumnDefault)}
    shared = {name: value for name, value in {**defaults, **common}.items() if name not in _ROW_COLUMNS}
    shared_values = tuple(shared.values())
    last_id = db.scalar(select(func.max(messages.c.id))) or 0
    for done in range(0, len(rows), IDS_PER_QUERY):
        part = rows[done : done + IDS_PER_QUERY]
        insert_rows(db, messages, [*_ROW_COLUMNS, *shared], [row + shared_values for row in part])
        report(done + len(part), len(rows))
    in_import = (messages.c.import_id == common["import_id"]) & (messages.c.id > last_id)
    receipt_rows = select(messages.c.platform_id, imports.c.imported_at).join(imports).where(in_import)
    db.execute(insert(receipts).from_select(["platform_id", "received_at"], receipt_rows))
    return dict(db.execute(select(messages.c.platform_id, messages.c.id).where(in_import)).all())


def _link_replies(db: Db, turns: Sequence[ImportedMessage], ids: Mapping[str, int]) -> None:
    """Link each reply to the message that it answers. It may repeat that message, so it is erased with it."""
    pairs = [
        (ids[turn.platform_id], ids[turn.after.platform_id])
        for turn in turns
        if turn.kind is MessageKind.REPLY and turn.after and turn.after.platform_id in ids
    ]
    insert_rows(db, prompt_sources, ["message_id", "source_id"], pairs)


def _link_batches(db: Db, batches: Sequence[Sequence[ImportedMessage]], ids: Mapping[str, int | None]) -> None:
    link = update(messages).where(messages.c.id == bindparam("first")).values(follows_id=bindparam("before"))
    firsts = (batch[0] for batch in batches)
    rows = ({"first": ids[turn.platform_id], "before": ids[turn.after.platform_id]} for turn in firsts if turn.after)
    for part in batched(rows, IDS_PER_QUERY):
        db.execute(link, list(part))


def insert_rows(db: Db, table: Table, names: Sequence[str], rows: Sequence[tuple[Any, ...]]) -> None:
    """Insert through the driver directly, because SQLAlchemy's work on each row takes longer than the database's."""
    columns = ", ".join(map(db.dialect.identifier_preparer.quote, names))
    placeholders = ", ".join(["?" if db.dialect.paramstyle == "qmark" else "%s"] * len(names))
    if rows:
        db.exec_driver_sql(f"INSERT INTO {table.name} ({columns}) VALUES ({placeholders})", rows)
