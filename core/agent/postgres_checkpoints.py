"""LangGraph's PostgreSQL checkpointer, keeping only the latest checkpoint of each conversation."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Any

import psycopg
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import Checkpoint, CheckpointTuple
from langgraph.checkpoint.postgres import PostgresSaver
from psycopg.rows import DictRow, dict_row
from psycopg_pool import ConnectionPool

from core.journal import postgres
from core.journal.locking import number_of

_SET_UP = number_of("whilom checkpoints")
_DROP_EARLIER = """
WITH dropped AS (DELETE FROM checkpoints WHERE thread_id = %(thread)s AND checkpoint_id != %(id)s)
DELETE FROM checkpoint_blobs WHERE thread_id = %(thread)s AND version != ALL(%(versions)s)
"""


class LatestPostgresCheckpoints(PostgresSaver):
    """The blocking one in threads: psycopg's async connections do not run on the event loop of Windows."""

    async def aget_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        return await _in_thread(lambda: self.get_tuple(config))

    async def aput(self, config: RunnableConfig, checkpoint: Checkpoint, *args: Any, **kwargs: Any) -> RunnableConfig:
        def put_alone() -> RunnableConfig:
            saved = self.put(config, checkpoint, *args, **kwargs)
            latest = {"thread": saved["configurable"]["thread_id"], "id": checkpoint["id"]}
            with self._cursor() as cursor:
                cursor.execute(
                    _DROP_EARLIER, latest | {"versions": [*map(str, checkpoint["channel_versions"].values())]}
                )
            return saved

        return await _in_thread(put_alone)

    async def aput_writes(self, *args: Any, **kwargs: Any) -> None:
        """No turn is resumed halfway, and a failed step's write would hold the error's text."""

    async def adelete_thread(self, thread_id: str) -> None:
        await _in_thread(lambda: self.delete_thread(thread_id))


@asynccontextmanager
async def open_checkpoints(url: str) -> AsyncIterator[LatestPostgresCheckpoints]:
    target, options = postgres.connection_string(url), {"autocommit": True, "row_factory": dict_row}
    pool = ConnectionPool[psycopg.Connection[DictRow]](
        target, kwargs=options, min_size=1, open=False, timeout=10, check=ConnectionPool.check_connection
    )
    while not await _in_thread(lambda: _set_up(target)):  # noqa: ASYNC110
        await asyncio.sleep(0.05)
    pool.open()
    try:
        yield LatestPostgresCheckpoints(pool)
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
        raise postgres.unusable(error) from None
