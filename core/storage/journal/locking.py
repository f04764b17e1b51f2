"""Which writes may run at the same time.

SQLite runs one write at a time, and most transactions count on that. So on PostgreSQL too a write runs
alone, unless it is marked `concurrent`. The marked ones are those of every message: they are what has to scale.
"""

import hashlib
from collections.abc import Callable

from sqlalchemy import Connection, func, select

_concurrent: set[object] = set()


def concurrent[F: Callable[..., object]](change: F) -> F:
    """It is right under READ COMMITTED beside every other marked write, and it erases and narrows nothing."""
    _concurrent.add(change)
    return change


def is_concurrent(change: object) -> bool:
    return change in _concurrent


def acquire_locks(db: Connection, *names: str) -> None:
    """Until the transaction ends, keep out every other that takes one of these names."""
    if db.dialect.name == "postgresql":
        db.execute(select(*(func.pg_advisory_xact_lock(advisory_lock_id(name)) for name in names)))


def advisory_lock_id(name: str) -> int:
    return int.from_bytes(hashlib.sha256(name.encode()).digest()[:8], signed=True)
