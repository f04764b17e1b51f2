"""Opens and upgrades the journal, and runs each query as a transaction."""

import asyncio
import logging
import sys
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractAsyncContextManager, AbstractContextManager, asynccontextmanager, nullcontext
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Concatenate, Protocol

from sqlalchemy import Connection, Insert, Table
from sqlalchemy.dialects import sqlite
from sqlalchemy.exc import DBAPIError, IntegrityError

from core.domain.errors import Outage, SetupError, describe
from core.storage.journal import backups, locking, lost_journal, migrations, scratch
from core.storage.journal.short_transactions import ShortTransactions
from core.storage.journal.sqlite import Sqlite

if TYPE_CHECKING:
    from sqlalchemy.dialects import postgresql

log = logging.getLogger(__name__)

type Db = Connection

_READER_THREADS = 4
_MAX_CONFLICT_ATTEMPTS = 5


class Backend(Protocol):
    """What the journal needs from a database. `Sqlite` and `Postgres` implement it."""

    writers: int

    def reading(self) -> AbstractContextManager[Db]:
        """Begin a transaction that reads one consistent snapshot."""

    def writing(self, *, alone: bool) -> AbstractContextManager[Db]: ...

    def migrating(self) -> AbstractContextManager[Db]: ...

    def is_conflict(self, error: DBAPIError) -> bool:
        """Whether the transaction only lost a race with another one, and can be retried."""

    def outage(self, error: DBAPIError) -> Outage: ...

    def lock(self, name: str) -> AbstractAsyncContextManager[object]: ...

    async def scrub_pages(self) -> None: ...

    def truncate_wal(self) -> bool: ...

    def close(self) -> None: ...


class Journal:
    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._writers = ThreadPoolExecutor(backend.writers, "journal-write")
        self._readers = ThreadPoolExecutor(_READER_THREADS, "journal-read")
        self._short = ShortTransactions(backend, self._writers) if isinstance(backend, Sqlite) else None

    @classmethod
    @asynccontextmanager
    async def open(cls, folder: Path, url: str | None = None) -> AsyncIterator["Journal"]:
        """Open the SQLite journal in `folder`, or the PostgreSQL journal at `url` if one is given."""
        journal = cls(await asyncio.to_thread(_open_backend, folder, url))
        try:
            yield journal
        finally:
            try:
                if journal._short:
                    await journal._short.drain()
            finally:
                await asyncio.to_thread(journal._close)

    async def read[**P, T](self, query: Callable[Concatenate[Db, P], T], *args: P.args, **kwargs: P.kwargs) -> T:
        def work(db: Db) -> T:
            return query(db, *args, **kwargs)

        try:
            if self._short and locking.is_short(query):
                return self._short.read(work)
            return await self._run(self._readers, self._backend.reading, work)
        except DBAPIError as error:
            raise self._translate(error) from None

    async def write[**P, T](self, change: Callable[Concatenate[Db, P], T], *args: P.args, **kwargs: P.kwargs) -> T:
        """Run `change` as a transaction. Two writes overlap only if both are marked `locking.concurrent`."""

        def work(db: Db) -> T:
            return change(db, *args, **kwargs)

        try:
            if self._short and locking.is_short(change):
                return await self._short.write(work)
            alone = not locking.is_concurrent(change)
            with self._short.giving_way() if self._short else nullcontext():
                return await self._run(self._writers, lambda: self._backend.writing(alone=alone), work)
        except DBAPIError as error:
            raise self._translate(error) from None

    async def compact(self) -> None:
        """Remove the remains of deleted text from SQLite's files. PostgreSQL's files are left to its operator."""
        await self._backend.scrub_pages()
        await self.truncate_wal()

    async def truncate_wal(self, tries: int = sys.maxsize) -> None:
        """Empty the write-ahead log, which still holds pages as they were before a deletion."""
        for _ in range(tries):
            if await asyncio.to_thread(self._backend.truncate_wal):
                return
            await asyncio.sleep(0.05)

    def lock(self, name: str) -> AbstractAsyncContextManager[object]:
        """Return a lock shared by all tasks and processes. Two names may map to one lock, so never nest them."""
        return self._backend.lock(name)

    async def _run[T](
        self, threads: ThreadPoolExecutor, begin: Callable[[], AbstractContextManager[Db]], work: Callable[[Db], T]
    ) -> T:
        def transact() -> T:
            attempts_left = _MAX_CONFLICT_ATTEMPTS
            while True:
                attempts_left -= 1
                try:
                    with begin() as db:
                        return work(db)
                except DBAPIError as error:
                    if not (attempts_left and self._backend.is_conflict(error)):
                        raise

        return await asyncio.get_running_loop().run_in_executor(threads, transact)

    def _translate(self, error: DBAPIError) -> Exception:
        return error if isinstance(error, IntegrityError) else self._backend.outage(error)

    def _close(self) -> None:
        self._writers.shutdown()
        self._readers.shutdown()
        if self._short:
            self._short.close()
        self._backend.close()


def _open_backend(folder: Path, url: str | None) -> Backend:
    backend: Backend | None = None
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if url:
            from core.storage.journal.postgres import Postgres
        else:
            lost_journal.require_not_lost(folder)

        backend = Postgres(url) if url else Sqlite(folder)
        scratch.remove_abandoned(folder)
        _migrate(folder, backend)
        if not url:
            lost_journal.mark_created(folder)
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


def _migrate(folder: Path, backend: Backend) -> None:
    """Upgrade the schema in one transaction, after writing a backup that is kept only if the upgrade fails."""
    backup = folder / "before-upgrade.backup"
    with backend.migrating() as db:
        version = migrations.require_known(migrations.version_of(db), "The journal")
        if version and version != migrations.HEAD:
            log.warning("Upgrading the journal from format %s to %s, after a backup.", version, migrations.HEAD)
            backups.write_backup(db, backup)
        try:
            if version != migrations.HEAD:
                migrations.upgrade(db, migrations.HEAD)
        except Exception as error:
            if not version:
                raise
            raise SetupError(
                f"The journal could not be upgraded ({describe(error)}), and is unchanged: the earlier Whilom "
                f"still opens it. {backup} is a backup of it, for `whilom restore`."
            ) from None
    # A leftover backup would keep data that people erase later.
    backup.unlink(missing_ok=True)


def insert_or_ignore(db: Connection, table: Table) -> Insert:
    """Build an INSERT that skips duplicates. The result's `rowcount` tells whether a row was inserted."""
    return _insert_or_ignore_statement(db.dialect.name, table)


def dialect_insert(dialect: str, table: Table) -> "postgresql.Insert | sqlite.Insert":
    if dialect == "postgresql":
        from sqlalchemy.dialects import postgresql

        return postgresql.insert(table)
    return sqlite.insert(table)


@cache
def _insert_or_ignore_statement(dialect: str, table: Table) -> Insert:
    return dialect_insert(dialect, table).on_conflict_do_nothing().execution_options(preserve_rowcount=True)
