"""The vectors of messages and facts, by embedding model. A vector is deleted with its text."""

from collections.abc import Mapping, Sequence
from itertools import batched
from typing import Literal

from sqlalchemy import Select, Table, bindparam, delete, exists, func, select

from core.domain.records import MessageKind
from core.storage.journal import prepared
from core.storage.journal.database import Db, insert_or_ignore
from core.storage.journal.locking import concurrent
from core.storage.journal.messages import IDS_PER_QUERY
from core.storage.journal.schema import fact_vectors, facts, message_vectors, messages

type VectorKind = Literal["message", "fact"]

_TABLES: dict[VectorKind, tuple[Table, Table]] = {"message": (messages, message_vectors), "fact": (facts, fact_vectors)}
_LOAD = {
    of: select(*table.c["id", "vector"]).where(
        table.c.model == bindparam("model"), table.c.id.in_(bindparam("ids", expanding=True))
    )
    for of, (_, table) in _TABLES.items()
}


def _select_missing(of: VectorKind) -> Select[int, str]:
    owner, table = _TABLES[of]
    stored = exists().where(table.c.id == owner.c.id, table.c.model == bindparam("model"))
    query = select(*owner.c["id", "text"]).where(owner.c.id > bindparam("after"), ~stored)
    if of == "message":
        query = query.where(messages.c.indexed | (messages.c.kind == MessageKind.ROOM_NOTE))
    return query.order_by(owner.c.id).limit(bindparam("most"))


_MISSING = {of: _select_missing(of) for of in _TABLES}
_LAST_ID = {of: select(func.max(owner.c.id)) for of, (owner, _) in _TABLES.items()}


def load(db: Db, of: VectorKind, model: str, ids: Sequence[int]) -> dict[int, bytes]:
    parts = (prepared.rows(db, _LOAD[of], {"model": model, "ids": part}) for part in batched(ids, IDS_PER_QUERY))
    return {row_id: vector for rows in parts for row_id, vector in rows}


@concurrent
def save(db: Db, of: VectorKind, model: str, vectors: Mapping[int, bytes]) -> None:
    owner, table = _TABLES[of]
    stored = exists().where(table.c.id == owner.c.id, table.c.model == model)
    missing_ids = db.scalars(select(owner.c.id).where(owner.c.id.in_(vectors), ~stored)).all()
    if missing_ids:
        db.execute(
            insert_or_ignore(db, table),
            [{"id": row_id, "model": model, "vector": vectors[row_id]} for row_id in missing_ids],
        )


def missing(db: Db, of: VectorKind, model: str, after_id: int, limit: int) -> tuple[list[tuple[int, str]], int]:
    """Return the next ids and texts that have no vector, and the `after_id` for the next call."""
    rows = prepared.rows(db, _MISSING[of], {"model": model, "after": after_id, "most": limit})
    return list(rows), rows[-1].id if rows else prepared.value(db, _LAST_ID[of], {}) or after_id


def last_id(db: Db, of: VectorKind, model: str) -> int:
    """Return the highest id that has a vector from the model, or 0."""
    _, table = _TABLES[of]
    return db.scalar(select(table.c.id).where(table.c.model == model).order_by(table.c.id.desc()).limit(1)) or 0


def other_models(db: Db, model: str, message_ids: Sequence[int]) -> list[str]:
    query = select(message_vectors.c.model).where(message_vectors.c.id.in_(message_ids[:IDS_PER_QUERY]))
    return list(db.scalars(query.where(message_vectors.c.model != model).distinct()))


@concurrent
def drop_other_models(db: Db, model: str) -> None:
    for _, table in _TABLES.values():
        db.execute(delete(table).where(table.c.model != model))
