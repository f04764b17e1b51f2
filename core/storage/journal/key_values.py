"""Small values that an adapter has to keep across restarts, such as a workspace's encrypted token."""

from sqlalchemy import delete, insert, select

from core.storage.journal import locking
from core.storage.journal.database import Db
from core.storage.journal.schema import kept


@locking.concurrent
def put_value(db: Db, key: str, value: str | None) -> str | None:
    """Store a value, or delete it if None. Returns the previous value."""
    locking.acquire_locks(db, f"kept {key}")
    previous = db.execute(delete(kept).where(kept.c.key == key).returning(kept.c.value)).scalar()
    if value is not None:
        db.execute(insert(kept).values(key=key, value=value))
    return previous


def values_with_prefix(db: Db, prefix: str) -> dict[str, str]:
    rows = db.execute(select(kept).where(kept.c.key.startswith(prefix, autoescape=True)))
    return {row.key: row.value for row in rows if row.key.startswith(prefix)}
