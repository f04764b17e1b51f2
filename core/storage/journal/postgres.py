"""The journal in PostgreSQL, which several machines can share."""

import asyncio
import re
from collections.abc import AsyncIterator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, asynccontextmanager, contextmanager, suppress
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict, make_conninfo
from sqlalchemy import Connection, Engine, create_engine, func, select
from sqlalchemy.exc import DBAPIError

from core.domain.errors import JournalOutage, Outage, SetupError
from core.storage.journal.locking import advisory_lock_id

_WRITE_LOCK_ID = advisory_lock_id("whilom writes")
_KEPT_CONNECTIONS = 10
_CONFLICT_SQLSTATES = ("40001", "40P01", "23505")
"""A serialisation failure, a deadlock, and a duplicate of a row that another transaction has just inserted."""
_DEFAULTS = {"connect_timeout": 5, "application_name": "whilom", "keepalives_idle": 30, "tcp_user_timeout": 60_000}
_FIX_BY_ERROR_PATTERN = {
    "password|authentication|role .* does not exist|pg_hba": "It refused the login. Correct the user and password.",
    "database .* does not exist": "It has no such database. Create it, or correct its name.",
    "permission denied": "Its user may not create or use Whilom's tables. Make that user the database's owner.",
    "too many (clients|connections)|connection slots": "It has no free connection. Raise its max_connections.",
    "disk full|no space": "Its disk is full.",
}


def connection_string(url: str) -> str:
    try:
        params = conninfo_to_dict(re.sub(r"^(postgres(?:ql)?)\+\w+", r"\1", url))
        return make_conninfo("", **(_DEFAULTS | params | {"client_encoding": "UTF8"}))  # type: ignore[arg-type]
    except psycopg.Error:
        raise SetupError(
            "WHILOM_DATABASE_URL is not valid. Write it as postgresql://USER:PASSWORD@HOST:5432/DATABASE, "
            "with special characters in the password percent-encoded."
        ) from None


def to_outage(error: BaseException | None) -> Outage:
    """Turn a driver error into an `Outage` with a fix. The server's message may quote a row, so it is left out."""
    first_line = str(error).partition("\n")[0]
    fix = next((fix for pattern, fix in _FIX_BY_ERROR_PATTERN.items() if re.search(pattern, first_line, re.I)), None)
    return JournalOutage(
        f"PostgreSQL at WHILOM_DATABASE_URL cannot be used ({type(error).__name__}). "
        + (fix or "Start the server, or correct the URL.")
    )


def require_utf8(db: Connection) -> None:
    if db.exec_driver_sql("SHOW server_encoding").scalar() != "UTF8":
        raise SetupError("The database at WHILOM_DATABASE_URL is not in UTF-8. Create it with ENCODING 'UTF8'.")


class Postgres:
    writers = 4

    def __init__(self, url: str) -> None:
        conninfo = connection_string(url)
        # With `autocommit`, the driver sends no BEGIN of its own. It still commits and rolls back when asked.
        self._transactions = _create_engine(conninfo, autocommit=True, pool_size=_KEPT_CONNECTIONS)
        self._locks = _create_engine(conninfo, pool_size=2, pool_pre_ping=True)

    def reading(self) -> AbstractContextManager[Connection]:
        return self._transaction("BEGIN ISOLATION LEVEL REPEATABLE READ")

    def writing(self, *, alone: bool) -> AbstractContextManager[Connection]:
        lock = f"pg_advisory_xact_lock{'' if alone else '_shared'}({_WRITE_LOCK_ID})"
        return self._transaction(f"BEGIN ISOLATION LEVEL READ COMMITTED; SELECT {lock}")

    @contextmanager
    def migrating(self) -> Iterator[Connection]:
        with self.writing(alone=True) as db:
            require_utf8(db)
            yield db

    def is_conflict(self, error: DBAPIError) -> bool:
        return getattr(error.orig, "sqlstate", None) in _CONFLICT_SQLSTATES

    def outage(self, error: DBAPIError) -> Outage:
        return to_outage(error.orig)

    @asynccontextmanager
    async def lock(self, name: str) -> AsyncIterator[None]:
        # A single thread makes the release run after any step that is still running when the task is cancelled.
        thread, stack, loop = ThreadPoolExecutor(1, "journal-lock"), ExitStack(), asyncio.get_running_loop()

        def release() -> None:
            with suppress(DBAPIError):  # A lost connection has already released its lock.
                stack.close()

        try:
            db = await loop.run_in_executor(thread, lambda: stack.enter_context(self._locks.connect()))
            try_lock = select(func.pg_try_advisory_xact_lock(advisory_lock_id(name)))
            while not await loop.run_in_executor(thread, db.scalar, try_lock):  # noqa: ASYNC110
                await asyncio.sleep(0.05)
            yield
        except DBAPIError as error:
            raise self.outage(error) from None
        finally:
            thread.submit(release)
            thread.shutdown(wait=False)

    async def scrub_pages(self) -> None:
        """Do nothing: a PostgreSQL server's files are managed by its operator."""

    def truncate_wal(self) -> bool:
        return True

    def close(self) -> None:
        self._transactions.dispose()
        self._locks.dispose()

    @contextmanager
    def _transaction(self, opening: str) -> Iterator[Connection]:
        """`opening` is the SQL that begins the transaction. It also finds a dropped connection, which saves a ping."""
        with self._transactions.connect() as db:
            try:
                db.exec_driver_sql(opening)
            except DBAPIError as error:
                if not error.connection_invalidated:
                    raise
                db.rollback()
                db.exec_driver_sql(opening)
            yield db
            db.commit()


def _create_engine(conninfo: str, *, autocommit: bool = False, **options: Any) -> Engine:
    return create_engine(
        "postgresql+psycopg://",
        creator=lambda: psycopg.connect(conninfo, autocommit=autocommit),
        max_overflow=-1,
        hide_parameters=True,
        **options,
    )
