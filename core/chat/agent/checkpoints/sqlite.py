"""The checkpoints as a file in the data folder."""

import asyncio
import sqlite3
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from filelock import FileLock
from langgraph.checkpoint.base import Checkpoint
from langgraph.checkpoint.sqlite import SqliteSaver

from core.chat.agent.checkpoints.latest import LatestOnlySaver
from core.domain.errors import SetupError


class SqliteCheckpoints(LatestOnlySaver, SqliteSaver):
    def drop_earlier(self, conversation: str, latest: Checkpoint) -> None:
        with self.cursor() as cursor:
            cursor.execute(
                "DELETE FROM checkpoints WHERE thread_id = ? AND checkpoint_id != ?", (conversation, latest["id"])
            )

    def close(self) -> None:
        with self.lock:
            self.conn.close()


@asynccontextmanager
async def open_sqlite_checkpoints(path: Path) -> AsyncIterator[SqliteCheckpoints]:
    checkpoints = await asyncio.to_thread(_set_up, path)
    try:
        yield checkpoints
    finally:
        await asyncio.to_thread(checkpoints.close)


def _set_up(path: Path) -> SqliteCheckpoints:
    path.touch(mode=0o600)
    checkpoints = SqliteCheckpoints(sqlite3.connect(path, timeout=30, check_same_thread=False))
    try:
        with FileLock(path.with_suffix(".lock")):
            checkpoints.setup()
    except sqlite3.DatabaseError as error:
        checkpoints.close()
        raise SetupError(
            f"{path.name} in WHILOM_DATA_DIR cannot be used ({error}). Delete it: it holds no memory, "
            "only where each running conversation stands."
        ) from None
    return checkpoints
