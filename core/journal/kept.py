"""Small values that an adapter has to keep across restarts, such as a workspace's encrypted token."""

from sqlalchemy import delete, insert, select

from core.journal import locking
from core.journal.database import Db
from core.journal.schema import kept


@locking.concurrent
def put(db: Db, key: str, value: str | None) -> str | None:
    locking.take(db, f"kept {key}")
    before = db.execute(delete(kept).where(kept.c.key == key).returning(kept.c.value)).scalar()
    if value is not None:
        db.execute(insert(kept).values(key=key, value=value))
    return before


def under(db: Db, prefix: str) -> dict[str, str]:
    rows = db.execute(select(kept).where(kept.c.key.startswith(prefix, autoescape=True)))
    return {row.key: row.value for row in rows if row.key.startswith(prefix)}
