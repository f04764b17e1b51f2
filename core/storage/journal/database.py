"""Opening the journal, and running a query as a transaction."""

import asyncio
import sys
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractAsyncContextManager, AbstractContextManager, asynccontextmanager
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Concatenate, Protocol

from sqlalchemy import Connection, Insert, Table
from sqlalchemy.dialects import sqlite
from sqlalchemy.exc import DBAPIError, IntegrityError

from core.domain.errors import Outage, SetupError
from core.storage.journal import locking
from core.storage.journal.migrations import migrate
from core.storage.journal.sqlite import Sqlite

type Db = Connection

_READERS = 4
_TRIES = 5


class Backend(Protocol):
    writers: int

    def reading(self) -> AbstractContextManager[Db]:
        """A transaction that sees one moment."""

    def writing(self, *, alone: bool) -> AbstractContextManager[Db]: ...

    def migrating(self) -> AbstractContextManager[Db]: ...

    def is_conflict(self, error: DBAPIError) -> bool:
        """Whether the transaction only lost against another, and can be run again."""

    def outage(self, error: DBAPIError) -> Outage: ...

    def lock(self, name: str) -> AbstractAsyncContextManager[object]: ...

    def rewrite_text_tables(self) -> None: ...

    def truncate_wal(self) -> bool: ...

    def close(self) -> None: ...


class Journal:
    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._writers = ThreadPoolExecutor(backend.writers, "journal-write")
        self._readers = ThreadPoolExecutor(_READERS, "journal-read")

    @classmethod
    @asynccontextmanager
    async def open(cls, folder: Path, url: str | None = None) -> AsyncIterator["Journal"]:
        """In the folder, or with `url` in PostgreSQL."""
        journal = cls(await asyncio.to_thread(_prepare, folder, url))
        try:
            yield journal
        finally:
            await asyncio.to_thread(journal._close)

    async def read[**P, T](self, query: Callable[Concatenate[Db, P], T], *args: P.args, **kwargs: P.kwargs) -> T:
        return await self._run(self._readers, self._backend.reading, lambda db: query(db, *args, **kwargs))

    async def write[**P, T](self, change: Callable[Concatenate[Db, P], T], *args: P.args, **kwargs: P.kwargs) -> T:
        """No other write runs meanwhile, unless both are marked `locking.concurrent`."""
        alone = not locking.is_concurrent(change)
        return await self._run(
            self._writers, lambda: self._backend.writing(alone=alone), lambda db: change(db, *args, **kwargs)
        )

    async def compact(self) -> None:
        """Leave no deleted text in the journal's files, where they are Whilom's own."""
        await asyncio.get_running_loop().run_in_executor(self._writers, self._backend.rewrite_text_tables)
        await self.truncate_wal()

    async def truncate_wal(self, tries: int = sys.maxsize) -> None:
        """The write-ahead log holds each page as it was before a deletion."""
        for _ in range(tries):
            if await asyncio.to_thread(self._backend.truncate_wal):
                return
            await asyncio.sleep(0.05)

    def lock(self, name: str) -> AbstractAsyncContextManager[object]:
        """Held by one task of one process at a time. Now and then two names share a lock, so take only one."""
        return self._backend.lock(name)

    async def _run[T](
        self, threads: ThreadPoolExecutor, begin: Callable[[], AbstractContextManager[Db]], work: Callable[[Db], T]
    ) -> T:
        def transact(tries: int) -> T:
            try:
                with begin() as db:
                    return work(db)
            except DBAPIError as error:
                if tries > 1 and self._backend.is_conflict(error):
                    return transact(tries - 1)
                if isinstance(error, IntegrityError):
                    raise
                raise self._backend.outage(error) from None

        return await asyncio.get_running_loop().run_in_executor(threads, transact, _TRIES)

    def _close(self) -> None:
        self._writers.shutdown()
        self._readers.shutdown()
        self._backend.close()


def _prepare(folder: Path, url: str | None) -> Backend:
    backend: Backend | None = None
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if url:
            from core.storage.journal.postgres import Postgres

        backend = Postgres(url) if url else Sqlite(folder)
        migrate(folder, backend.migrating)
    except BaseException as error:
        if backend:
            backend.close()
            if isinstance(error, DBAPIError):
                raise backend.outage(error) from None
        if isinstance(error, OSError):
            cause = f"cannot use {folder} ({error.strerror})"
            raise SetupError(f"WHILOM_DATA_DIR: {cause}. Name a folder that you can write to.") from None
        raise
    return backend


if TYPE_CHECKING:
    from sqlalchemy.dialects import postgresql


def insert_or_ignore(db: Connection, table: Table) -> Insert:
    """Its `rowcount` tells whether it inserted."""
    return _ignoring(db.dialect.name, table)


def dialect_insert(dialect: str, table: Table) -> "postgresql.Insert | sqlite.Insert":
    if dialect == "postgresql":
        from sqlalchemy.dialects import postgresql

        return postgresql.insert(table)
    return sqlite.insert(table)


@cache
def _ignoring(dialect: str, table: Table) -> Insert:
    return dialect_insert(dialect, table).on_conflict_do_nothing().execution_options(preserve_rowcount=True)
