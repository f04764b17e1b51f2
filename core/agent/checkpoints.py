"""LangGraph's SQLite checkpointer, keeping only the latest checkpoint of each conversation."""

import sqlite3
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from pathlib import Path
from typing import Any

import aiosqlite
from filelock import AsyncFileLock
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver

from core.errors import SetupError
from core.settings import Settings


class LatestCheckpoints(AsyncSqliteSaver):
    async def aput(self, *args: Any, **kwargs: Any) -> RunnableConfig:
        saved = await super().aput(*args, **kwargs)
        latest = (saved["configurable"]["thread_id"], saved["configurable"]["checkpoint_id"])
        async with self.lock:
            await self.conn.execute("DELETE FROM checkpoints WHERE thread_id = ? AND checkpoint_id != ?", latest)
            await self.conn.commit()
        return saved

    async def aput_writes(self, *args: Any, **kwargs: Any) -> None:
        """No turn is resumed halfway, and a failed step's write would hold the error's text."""


def open_checkpoints(settings: Settings) -> AbstractAsyncContextManager[BaseCheckpointSaver[str]]:
    """In the same kind of database as the journal."""
    if settings.database_url:
        from core.agent import postgres_checkpoints

        return postgres_checkpoints.open_checkpoints(settings.database_url)
    return _open_file(settings.whilom_data_dir / "checkpoints.db")


@asynccontextmanager
async def _open_file(path: Path) -> AsyncIterator[LatestCheckpoints]:
    path.touch(mode=0o600)  # noqa: ASYNC240
    async with aiosqlite.connect(path, timeout=30) as connection:
        checkpoints = LatestCheckpoints(connection)
        try:
            async with AsyncFileLock(path.with_suffix(".lock")):
                await checkpoints.setup()
        except sqlite3.DatabaseError as error:
            raise SetupError(
                f"{path.name} in WHILOM_DATA_DIR cannot be used ({error}). Delete it: it holds no memory, "
                "only where each running conversation stands."
            ) from None
        yield checkpoints
