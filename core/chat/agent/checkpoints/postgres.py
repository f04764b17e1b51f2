"""The checkpoints in PostgreSQL."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

import psycopg
from langgraph.checkpoint.base import Checkpoint
from langgraph.checkpoint.postgres import PostgresSaver
from psycopg.rows import DictRow, dict_row
from psycopg_pool import ConnectionPool

from core.chat.agent.checkpoints.latest import LatestOnlySaver
from core.storage.journal import postgres
from core.storage.journal.locking import advisory_lock_id

_SET_UP = advisory_lock_id("whilom checkpoints")
_DROP_EARLIER = """
WITH dropped AS (DELETE FROM checkpoints WHERE thread_id = %(thread)s AND checkpoint_id != %(id)s)
DELETE FROM checkpoint_blobs WHERE thread_id = %(thread)s AND version != ALL(%(versions)s)
"""


class PostgresCheckpoints(LatestOnlySaver, PostgresSaver):
    def drop_earlier(self, conversation: str, latest: Checkpoint) -> None:
        versions = [str(version) for version in latest["channel_versions"].values()]
        with self._cursor() as cursor:
            cursor.execute(_DROP_EARLIER, {"thread": conversation, "id": latest["id"], "versions": versions})

    async def in_thread[T](self, work: Callable[[], T]) -> T:
        return await _in_thread(work)


@asynccontextmanager
async def open_postgres_checkpoints(url: str) -> AsyncIterator[PostgresCheckpoints]:
    target, options = postgres.connection_string(url), {"autocommit": True, "row_factory": dict_row}
    pool = ConnectionPool[psycopg.Connection[DictRow]](
        target, kwargs=options, min_size=1, open=False, timeout=10, check=ConnectionPool.check_connection
    )
    while not await _in_thread(lambda: _set_up(target)):  # noqa: ASYNC110
        await asyncio.sleep(0.05)
    pool.open()
    try:
        yield PostgresCheckpoints(pool)
    finally:
        await asyncio.to_thread(pool.close)


def _set_up(target: str) -> bool:
    """False if another process is at it. Waiting inside a statement would deadlock its CREATE INDEX CONCURRENTLY."""
    with psycopg.connect(target, autocommit=True, row_factory=dict_row) as connection:
        if connection.execute("SELECT pg_try_advisory_lock(%s) AS mine", [_SET_UP]).fetchone() != {"mine": True}:
            return False
        PostgresSaver(connection).setup()
        return True


async def _in_thread[T](work: Callable[[], T]) -> T:
    try:
        return await asyncio.to_thread(work)
    except psycopg.Error as error:
        raise postgres.to_outage(error) from None
