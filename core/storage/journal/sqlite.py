"""The journal as an SQLite file in the data folder."""

import asyncio
import os
import sqlite3
import sys
import zlib
from collections.abc import Iterator
from contextlib import AbstractAsyncContextManager, AbstractContextManager, closing, contextmanager, suppress
from pathlib import Path
from subprocess import DEVNULL, PIPE
from typing import Any

from sqlalchemy import URL, Connection, Engine, NullPool, create_engine, event
from sqlalchemy.exc import DBAPIError

from core.domain.errors import JournalOutage, Outage
from core.storage.journal import page_scrubber
from core.storage.journal.page_scrubber import BUSY_TIMEOUT_SECONDS
from core.storage.journal.prepared import execute

_LOCK_FILE_COUNT = 1024
_READER_WAIT_MS = 20
_CACHED_STATEMENTS = 128
_CACHED_STATEMENTS_IN_POOL = 40
"""A cached statement takes about 8 KB, and the threads' rare queries would slowly fill a cache on each connection."""


class Sqlite:
    writers = 1

    def __init__(self, folder: Path) -> None:
        self._path, self._locks = folder / "journal.db", folder / "locks"
        self._locks.mkdir(mode=0o700, exist_ok=True)
        if not self._path.exists():
            self._path.touch(mode=0o600)
        self._file_name, self._opened_file = str(self._path), self._path.stat()
        self._has_content = False
        # Each connection caches pages and statements, so a light load should keep to as few of them as it can.
        self._engine = _create_engine(self._path, _CACHED_STATEMENTS_IN_POOL, pool_use_lifo=True)
        self._unpooled = _create_engine(self._path, _CACHED_STATEMENTS, poolclass=NullPool)

    def connect(self) -> Connection:
        """Return a connection on which the caller begins and ends the transactions, and which the caller closes."""
        return self._unpooled.connect()

    def reading(self) -> AbstractContextManager[Connection]:
        return self._transaction("BEGIN")

    def writing(self, *, alone: bool) -> AbstractContextManager[Connection]:
        # IMMEDIATE waits for the write lock. A read that later turns into a write would fail at once.
        return self._transaction("BEGIN IMMEDIATE")

    @contextmanager
    def migrating(self) -> Iterator[Connection]:
        from filelock import FileLock

        # Two commands that start at once on a new folder would both switch it to WAL, and one would fail.
        with FileLock(self._locks / "migration", mode=0o600):
            # SQLite alters a table by recreating it, and dropping the old one would cascade to the rows that refer to
            # it.
            with self._transaction("PRAGMA foreign_keys=OFF", "BEGIN IMMEDIATE") as db:
                yield db
            self._engine.dispose()

    def is_conflict(self, error: DBAPIError) -> bool:
        return False

    def outage(self, error: DBAPIError) -> Outage:
        return _to_outage(error.orig)

    def lock(self, name: str) -> AbstractAsyncContextManager[object]:
        from filelock import AsyncFileLock

        self.require_same_file()  # Taking the lock would create the folder again.
        path = self._locks / f"{zlib.crc32(name.encode()) % _LOCK_FILE_COUNT}"
        return AsyncFileLock(path, mode=0o600, run_in_executor=False)  # It is polled, so no attempt blocks.

    async def scrub_pages(self) -> None:
        self.require_same_file()
        command = [sys.executable, "-I", "-S", page_scrubber.__file__, str(self._path)]
        # A new session keeps Ctrl-C from the scrubber, which a clean stop waits for.
        run = await asyncio.create_subprocess_exec(*command, stdin=DEVNULL, stderr=PIPE, start_new_session=True)
        try:
            _, errors = await run.communicate()
        finally:
            with suppress(ProcessLookupError):
                run.kill()
            await run.wait()
        if run.returncode:
            cause = errors.decode(errors="replace").strip().rpartition("\n")[2]
            raise _to_outage(cause or f"scrubbing ended with status {run.returncode}")

    def truncate_wal(self) -> bool:
        self.require_same_file()
        try:
            with closing(sqlite3.connect(self._path, timeout=BUSY_TIMEOUT_SECONDS, isolation_level=None)) as connection:
                return empty_log(connection)
        except sqlite3.DatabaseError as error:
            raise _to_outage(error) from None

    def close(self) -> None:
        self._engine.dispose()

    @contextmanager
    def _transaction(self, *opening: str) -> Iterator[Connection]:
        self.require_same_file()
        with self._engine.begin() as db:
            for statement in opening:
                execute(db, statement)
            yield db
        self.require_same_file()

    def require_same_file(self) -> None:
        """SQLite goes on writing to an open file that has been moved or deleted, where no restart would find it."""
        had_content = self._has_content
        try:
            found = os.stat(self._file_name)  # noqa: PTH116
        except (FileNotFoundError, NotADirectoryError):
            found = None
        except OSError as error:
            raise _to_outage(error) from None
        if not (found and os.path.samestat(found, self._opened_file)) or (had_content and not found.st_size):
            raise JournalOutage(
                f"The journal {self._path} was moved, deleted or replaced while Whilom was running, so nothing can "
                "be stored. Move it back, or stop Whilom and correct WHILOM_DATA_DIR or run `whilom restore FILE`."
            )
        if found.st_size:
            self._has_content = True


def _to_outage(cause: object) -> Outage:
    return JournalOutage(
        f"The journal in WHILOM_DATA_DIR cannot be used ({cause}). "
        "Check the folder's free space and permissions, or restore a backup into a new folder."
    )


def _create_engine(path: Path, cached_statements: int, **pool_options: Any) -> Engine:
    url = URL.create("sqlite", database=str(path))
    options = {"timeout": BUSY_TIMEOUT_SECONDS, "cached_statements": cached_statements, "check_same_thread": False}
    engine = create_engine(url, connect_args=options, hide_parameters=True, **pool_options)
    event.listen(engine, "connect", _configure)
    return engine


def _configure(connection: sqlite3.Connection, _record: Any) -> None:
    connection.isolation_level = None
    for pragma in ("journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON", "secure_delete=ON"):
        connection.execute(f"PRAGMA {pragma}")


def empty_log(connection: sqlite3.Connection) -> bool:
    """Truncate the write-ahead log, or return False if a reader needs it. This blocks writers, so it gives up
    quickly.
    """
    connection.execute(f"PRAGMA busy_timeout={_READER_WAIT_MS}")
    connection.execute("PRAGMA wal_checkpoint(PASSIVE)")
    busy, _, _ = connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
    return not busy
