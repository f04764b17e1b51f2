"""Opening the journal, and running a query as a transaction."""

import asyncio
import sqlite3
import sys
import zlib
from collections.abc import AsyncIterator, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractAsyncContextManager, asynccontextmanager, closing, contextmanager
from pathlib import Path
from typing import Any, Concatenate

from filelock import AsyncFileLock
from sqlalchemy import URL, Connection, create_engine, event
from sqlalchemy.exc import DatabaseError, IntegrityError

from core.errors import Outage, SetupError
from core.journal import compaction
from core.journal.migrations import migrate

type Db = Connection

_BUSY_SECONDS = 30
_READERS = 4
_LOCKS = 1024


class Journal:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._engine = create_engine(
            URL.create("sqlite", database=str(path)),
            connect_args={"timeout": _BUSY_SECONDS},
            hide_parameters=True,
        )
        event.listen(self._engine, "connect", _configure)
        self._writer = ThreadPoolExecutor(1, "journal-write")
        self._readers = ThreadPoolExecutor(_READERS, "journal-read")

    @classmethod
    @asynccontextmanager
    async def open(cls, folder: Path) -> AsyncIterator["Journal"]:
        journal = cls(folder / "journal.db")
        try:
            await asyncio.to_thread(journal._prepare, folder)
            yield journal
        finally:
            await asyncio.to_thread(journal._close)

    async def read[**P, T](self, query: Callable[Concatenate[Db, P], T], *args: P.args, **kwargs: P.kwargs) -> T:
        return await self._run(self._readers, "BEGIN", lambda db: query(db, *args, **kwargs))

    async def write[**P, T](self, change: Callable[Concatenate[Db, P], T], *args: P.args, **kwargs: P.kwargs) -> T:
        # IMMEDIATE waits for the write lock. A read that later turns into a write would fail at once.
        return await self._run(self._writer, "BEGIN IMMEDIATE", lambda db: change(db, *args, **kwargs))

    async def compact(self) -> None:
        """Leave no deleted text in the journal's files."""
        await asyncio.get_running_loop().run_in_executor(self._writer, self._unmanaged, compaction.rewrite_text)
        await self.empty_log()

    async def empty_log(self, tries: int = sys.maxsize) -> None:
        """The write-ahead log holds each page as it was before a deletion."""
        for _ in range(tries):
            if await asyncio.to_thread(self._unmanaged, compaction.empty_log):
                return
            await asyncio.sleep(0.05)

    def lock(self, name: str) -> AbstractAsyncContextManager[object]:
        """Held by one task of one process at a time. Now and then two names share a lock, so take only one."""
        return AsyncFileLock(self._path.with_name("locks") / f"{zlib.crc32(name.encode()) % _LOCKS}", mode=0o600)

    def _unmanaged[T](self, work: Callable[[sqlite3.Connection], T]) -> T:
        """On a connection of its own, which enforces no foreign key."""
        try:
            with closing(sqlite3.connect(self._path, timeout=_BUSY_SECONDS, isolation_level=None)) as connection:
                return work(connection)
        except sqlite3.DatabaseError as error:
            raise _unusable(error) from None

    async def _run[T](self, threads: ThreadPoolExecutor, begin: str, work: Callable[[Db], T]) -> T:
        def transact() -> T:
            with self._transaction(begin) as db:
                return work(db)

        return await asyncio.get_running_loop().run_in_executor(threads, transact)

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[Db]:
        try:
            with self._engine.begin() as db:
                db.exec_driver_sql(begin)
                yield db
        except IntegrityError:
            raise
        except DatabaseError as error:
            raise _unusable(error.orig) from None

    def _prepare(self, folder: Path) -> None:
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            (folder / "locks").mkdir(mode=0o700, exist_ok=True)
            (folder / "journal.db").touch(mode=0o600)
            migrate(folder, lambda: self._transaction("BEGIN IMMEDIATE"))
        except OSError as error:
            raise SetupError(
                f"WHILOM_DATA_DIR: cannot use {folder} ({error.strerror}). Name a folder that you can write to."
            ) from None

    def _close(self) -> None:
        self._writer.shutdown()
        self._readers.shutdown()
        self._engine.dispose()


def _unusable(cause: BaseException | None) -> Outage:
    return Outage(
        f"The journal in WHILOM_DATA_DIR cannot be used ({cause}). "
        "Check the folder's free space and permissions, or restore journal.db from a copy."
    )


def _configure(connection: sqlite3.Connection, _record: Any) -> None:
    connection.isolation_level = None
    for pragma in ("journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON", "secure_delete=ON"):
        connection.execute(f"PRAGMA {pragma}")
