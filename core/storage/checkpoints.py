"""LangGraph's checkpoints, stored in the same kind of database as the journal.

Each conversation keeps only its latest checkpoint, which holds message ids and no text.
"""

import asyncio
import sqlite3
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import (
    AbstractAsyncContextManager,
    AbstractContextManager,
    asynccontextmanager,
    contextmanager,
    nullcontext,
)
from pathlib import Path
from typing import Any

from filelock import FileLock
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import BaseCheckpointSaver, CheckpointTuple
from langgraph.checkpoint.sqlite import SqliteSaver

from core.config.settings import Settings
from core.domain.errors import SetupError
from core.storage.journal.locking import advisory_lock_id

_SETUP_LOCK = advisory_lock_id("whilom checkpoints")
_SETUP_POLL_SECONDS = 0.05
_PRUNE_ON_INSERT = """
    CREATE TEMP TRIGGER prune AFTER INSERT ON main.checkpoints BEGIN
        DELETE FROM checkpoints WHERE thread_id = new.thread_id AND checkpoint_id != new.checkpoint_id;
    END"""
"""SqliteSaver does not implement `prune`, and this needs no second commit."""
_PRUNE_IN_POSTGRES = """
    WITH latest AS (
        SELECT checkpoint_id AS id, checkpoint -> 'channel_versions' AS versions FROM checkpoints
        WHERE thread_id = %(thread)s ORDER BY checkpoint_id DESC LIMIT 1
    ), earlier AS (
        DELETE FROM checkpoints WHERE thread_id = %(thread)s AND checkpoint_id < (SELECT id FROM latest)
        RETURNING checkpoint -> 'channel_versions' AS versions
    )
    DELETE FROM checkpoint_blobs WHERE thread_id = %(thread)s
        AND version IN (SELECT versions ->> channel FROM earlier EXCEPT SELECT versions ->> channel FROM latest)"""
"""PostgresSaver's `prune` takes a dozen statements, for subgraphs and pending writes that never occur here."""


# LangGraph's async savers hold one lock across several trips through the event loop. On a busy loop, 20 simultaneous
# turns measured about ten times slower with them than with this class. They also store the text of a failed step's
# exception, and the PostgreSQL one refuses Windows's default event loop.
class ThreadedSaver(BaseCheckpointSaver[str]):
    """Runs one of LangGraph's blocking savers in threads."""

    def __init__(
        self,
        saver: BaseCheckpointSaver[str],
        translate_errors: Callable[[], AbstractContextManager[None]] = nullcontext,
        prune: Callable[[str], None] = lambda thread_id: None,
    ) -> None:
        """`prune` deletes a conversation's earlier checkpoints, unless the database does that itself."""
        super().__init__(serde=saver.serde)
        self._saver = saver
        self._translate_errors = translate_errors
        self._prune = prune

    def get_next_version(self, current: str | None, channel: None) -> str:
        return self._saver.get_next_version(current, channel)

    async def aget_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        with self._translate_errors():
            return await asyncio.to_thread(self._saver.get_tuple, config)

    async def aput(self, config: RunnableConfig, *args: Any, **kwargs: Any) -> RunnableConfig:
        with self._translate_errors():
            return await asyncio.to_thread(self._replace_checkpoint, config, *args, **kwargs)

    async def aput_writes(self, *args: Any, **kwargs: Any) -> None:
        """Store nothing. A turn is never resumed halfway, and an exception's text may quote a person."""

    async def adelete_thread(self, thread_id: str) -> None:
        with self._translate_errors():
            await asyncio.to_thread(self._saver.delete_thread, thread_id)

    def _replace_checkpoint(self, config: RunnableConfig, *args: Any, **kwargs: Any) -> RunnableConfig:
        saved = self._saver.put(config, *args, **kwargs)
        self._prune(saved["configurable"]["thread_id"])
        return saved


class _SqliteFileSaver(ThreadedSaver):
    """Reads on the event loop, which is quicker than changing threads. A read never waits for a write here."""

    def __init__(self, writer: SqliteSaver, reader: SqliteSaver) -> None:
        super().__init__(writer)
        self._reader = reader

    async def aget_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        return self._reader.get_tuple(config)


def open_checkpoints(settings: Settings) -> AbstractAsyncContextManager[BaseCheckpointSaver[str]]:
    """Open the checkpoint store and create its tables if needed. Several processes may do this at once."""
    if settings.database_url:
        return _open_postgres(settings.database_url)
    return _open_sqlite(settings.whilom_data_dir / "checkpoints.db")


@asynccontextmanager
async def _open_sqlite(path: Path) -> AsyncIterator[ThreadedSaver]:
    writer = await asyncio.to_thread(_set_up_sqlite, path)
    reader = await asyncio.to_thread(_set_up_sqlite, path)

    def close() -> None:
        reader.conn.close()
        with writer.lock:  # A cancelled turn's thread may still be writing.
            writer.conn.close()

    try:
        yield _SqliteFileSaver(writer, reader)
    finally:
        await asyncio.to_thread(close)


def _set_up_sqlite(path: Path) -> SqliteSaver:
    path.touch(mode=0o600)
    saver = SqliteSaver(sqlite3.connect(path, timeout=30, check_same_thread=False))
    try:
        with FileLock(path.with_suffix(".lock")):
            saver.setup()
        # A power cut may then lose the list of a conversation's last turns, whose messages are safe in the journal.
        saver.conn.execute("PRAGMA synchronous=NORMAL")
        saver.conn.execute(_PRUNE_ON_INSERT)
    except sqlite3.DatabaseError as error:
        saver.conn.close()
        raise SetupError(
            f"{path.name} in WHILOM_DATA_DIR cannot be used ({error}). Delete it: it holds no memory, "
            "only the list of recent turns in each conversation."
        ) from None
    return saver


@asynccontextmanager
async def _open_postgres(url: str) -> AsyncIterator[ThreadedSaver]:
    # Imported here so that an installation on SQLite does not pay for loading the driver.
    import psycopg
    from langgraph.checkpoint.postgres import PostgresSaver
    from psycopg.rows import DictRow, dict_row
    from psycopg_pool import ConnectionPool

    from core.storage.journal import postgres

    conninfo = postgres.connection_string(url)

    @contextmanager
    def translate_errors() -> Iterator[None]:
        try:
            yield
        except psycopg.Error as error:
            raise postgres.to_outage(error) from None

    def try_set_up() -> bool:
        # The lock is polled: waiting for it inside a statement would deadlock its holder's CREATE INDEX CONCURRENTLY.
        with translate_errors(), psycopg.connect(conninfo, autocommit=True, row_factory=dict_row) as connection:
            row = connection.execute("SELECT pg_try_advisory_lock(%s) AS locked", [_SETUP_LOCK]).fetchone()
            if row != {"locked": True}:
                return False
            PostgresSaver(connection).setup()
            return True

    while not await asyncio.to_thread(try_set_up):  # noqa: ASYNC110
        await asyncio.sleep(_SETUP_POLL_SECONDS)
    pool = ConnectionPool[psycopg.Connection[DictRow]](
        conninfo,
        kwargs={"autocommit": True, "row_factory": dict_row},
        min_size=1,
        open=True,
        timeout=10,
        check=ConnectionPool.check_connection,
    )

    def prune(thread_id: str) -> None:
        with pool.connection() as connection:
            connection.execute(_PRUNE_IN_POSTGRES, {"thread": thread_id})

    try:
        yield ThreadedSaver(PostgresSaver(pool), translate_errors, prune)
    finally:
        await asyncio.to_thread(pool.close)
