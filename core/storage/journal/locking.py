"""Decides which writes may run at the same time, and which transactions need no thread.

SQLite runs one write at a time, and most transactions rely on that. On PostgreSQL a write therefore also runs alone,
unless it is marked `concurrent`. The writes that every message needs are marked, because they must scale.
"""

import hashlib
from collections.abc import Callable
from functools import partial
from typing import cast

from sqlalchemy import Connection, func, select

_concurrent: set[object] = set()
_short: set[object] = set()


def concurrent[F: Callable[..., object]](change: F) -> F:
    """Mark a write that may overlap with other marked writes.

    The write must be correct under READ COMMITTED, and must not erase anything or narrow an audience.
    """
    _concurrent.add(change)
    return change


def is_concurrent(change: object) -> bool:
    return (change.func if isinstance(change, _ShortCall) else change) in _concurrent


def short[F: Callable[..., object]](query: F) -> F:
    """Mark a read or write that SQLite runs on the event loop. It must touch few rows, however large the journal is."""
    _short.add(query)
    return query


class _ShortCall(partial[object]):
    pass


def short_if[F: Callable[..., object]](is_small: bool, query: F) -> F:
    """Like `short`, for one call of a query whose caller knows whether it will touch few rows."""
    return cast(F, _ShortCall(query)) if is_small else query


def is_short(query: object) -> bool:
    return isinstance(query, _ShortCall) or getattr(query, "__func__", query) in _short


def acquire_locks(db: Connection, *names: str) -> None:
    """Take named locks until the transaction ends. SQLite needs none, because it has a single writer."""
    if db.dialect.name == "postgresql":
        db.execute(select(*(func.pg_advisory_xact_lock(advisory_lock_id(name)) for name in names)))


def advisory_lock_id(name: str) -> int:
    return int.from_bytes(hashlib.sha256(name.encode()).digest()[:8], signed=True)
