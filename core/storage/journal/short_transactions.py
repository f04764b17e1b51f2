"""Runs SQLite's short transactions on the event loop, and commits the writes that arrive together as one.

SQLite's driver gives up Python's global lock at every step, so in a thread beside a busy event loop a short
transaction spends most of its time changing threads. Only what can wait is left to a thread here: the commit, which
waits for the disk, and a write that finds another writer at work.
"""

import asyncio
import sqlite3
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection
from sqlalchemy.exc import OperationalError

from core.storage.journal.page_scrubber import BUSY_TIMEOUT_SECONDS
from core.storage.journal.prepared import driver_of, execute
from core.storage.journal.sqlite import Sqlite

_MAX_WRITES_PER_COMMIT = 64


@dataclass
class _Write:
    change: Callable[[Connection], Any]
    committed: asyncio.Future[Any]
    result: Any = None
    error: Exception | None = None


class ShortTransactions:
    def __init__(self, database: Sqlite, writer_thread: Executor) -> None:
        """`writer_thread` runs the journal's other writes. A group that has to wait takes its turn among them."""
        self._database = database
        self._writer_thread = writer_thread
        self._commit_thread = ThreadPoolExecutor(1, "journal-commit")
        self._reader, self._writer = database.connect(), database.connect()
        execute(self._writer, "PRAGMA busy_timeout=0")
        # A savepoint keeps the pages as they were, which must not leave people's text in a temporary file.
        execute(self._writer, "PRAGMA temp_store=MEMORY")
        self._waiting: deque[_Write] = deque()
        self._committer: asyncio.Task[None] | None = None
        self._other_writes = 0

    def read[T](self, query: Callable[[Connection], T]) -> T:
        self._database.require_same_file()
        execute(self._reader, "BEGIN")
        try:
            return query(self._reader)
        finally:
            driver_of(self._reader).rollback()

    async def write[T](self, change: Callable[[Connection], T]) -> T:
        """Return once the change is on the disk. If it raises, it is undone, and the rest of its group is kept."""
        committed: asyncio.Future[T] = asyncio.get_running_loop().create_future()
        self._waiting.append(_Write(change, committed))
        if self._committer is None or self._committer.done():
            self._committer = asyncio.create_task(self._commit_waiting())
        return await committed

    @contextmanager
    def giving_way(self) -> Iterator[None]:
        """Make new groups queue behind a write in the writer thread, which only polls for the lock and could starve."""
        self._other_writes += 1
        try:
            yield
        finally:
            self._other_writes -= 1

    async def drain(self) -> None:
        if self._committer:
            await asyncio.wait([self._committer])

    def close(self) -> None:
        self._commit_thread.shutdown()
        self._reader.close()
        self._writer.close()

    async def _commit_waiting(self) -> None:
        while self._waiting:
            group = [self._waiting.popleft() for _ in range(min(len(self._waiting), _MAX_WRITES_PER_COMMIT))]
            try:
                await self._transact(group)
            except Exception as error:
                driver_of(self._writer).rollback()
                for write in group:
                    write.error = error
            for write in group:
                if write.committed.cancelled():
                    continue
                if write.error:
                    write.committed.set_exception(write.error)
                else:
                    write.committed.set_result(write.result)

    async def _transact(self, group: list[_Write]) -> None:
        loop = asyncio.get_running_loop()
        if not self._other_writes and self._try_to_begin():
            self._apply(group)
            await loop.run_in_executor(self._commit_thread, self._commit)
        else:
            await loop.run_in_executor(self._writer_thread, self._wait_and_transact, group)

    def _try_to_begin(self) -> bool:
        self._database.require_same_file()
        try:
            execute(self._writer, "BEGIN IMMEDIATE")
        except OperationalError as error:
            if getattr(error.orig, "sqlite_errorcode", 0) & 0xFF != sqlite3.SQLITE_BUSY:
                raise
            return False
        return True

    def _wait_and_transact(self, group: list[_Write]) -> None:
        self._database.require_same_file()
        execute(self._writer, f"PRAGMA busy_timeout={BUSY_TIMEOUT_SECONDS * 1000}")
        try:
            execute(self._writer, "BEGIN IMMEDIATE")
        finally:
            execute(self._writer, "PRAGMA busy_timeout=0")
        self._apply(group)
        self._commit()

    def _apply(self, group: list[_Write]) -> None:
        for write in group:
            if write.committed.cancelled():
                continue
            execute(self._writer, "SAVEPOINT one")
            try:
                write.result = write.change(self._writer)
            except Exception as error:
                if not driver_of(self._writer).in_transaction:
                    raise  # After an error such as a full disk, SQLite has undone the whole group.
                write.error = error
                execute(self._writer, "ROLLBACK TO one")
            execute(self._writer, "RELEASE one")

    def _commit(self) -> None:
        execute(self._writer, "COMMIT")
        self._database.require_same_file()
