"""Small values that an adapter has to keep across restarts, such as a workspace's encrypted token."""

from sqlalchemy import bindparam, delete, insert, select

from core.storage.journal import locking, prepared
from core.storage.journal.database import Db
from core.storage.journal.schema import kept

_FROM_KEY = select(kept).where(kept.c.key >= bindparam("prefix"), kept.c.key < bindparam("end"))


@locking.concurrent
def put_value(db: Db, key: str, value: str | None) -> str | None:
    """Store a value, or delete it if None. Returns the previous value."""
    locking.acquire_locks(db, f"kept {key}")
    previous = db.execute(delete(kept).where(kept.c.key == key).returning(kept.c.value)).scalar()
    if value is not None:
        db.execute(insert(kept).values(key=key, value=value))
    return previous


@locking.short
def values_with_prefix(db: Db, prefix: str) -> dict[str, str]:
    if db.dialect.name == "sqlite":  # Its LIKE would read the whole table. PostgreSQL may not sort by code point.
        rows = prepared.rows(db, _FROM_KEY, {"prefix": prefix, "end": f"{prefix}\U0010ffff"})
    else:
        rows = db.execute(select(kept).where(kept.c.key.startswith(prefix, autoescape=True))).all()
    return {row.key: row.value for row in rows if row.key.startswith(prefix)}
