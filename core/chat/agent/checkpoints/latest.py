"""Keeping only the latest checkpoint of each conversation."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import BaseCheckpointSaver, Checkpoint, CheckpointTuple


class LatestOnlySaver(BaseCheckpointSaver[str], ABC):
    """Runs one of LangGraph's blocking checkpointers in threads.

    Its async one for SQLite changes threads for each statement, and that for PostgreSQL does not run on Windows.
    """

    @abstractmethod
    def drop_earlier(self, conversation: str, latest: Checkpoint) -> None: ...

    async def in_thread[T](self, work: Callable[[], T]) -> T:
        return await asyncio.to_thread(work)

    async def aget_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        return await self.in_thread(lambda: self.get_tuple(config))

    async def aput(self, config: RunnableConfig, checkpoint: Checkpoint, *args: Any, **kwargs: Any) -> RunnableConfig:
        def put_alone() -> RunnableConfig:
            saved = self.put(config, checkpoint, *args, **kwargs)
            self.drop_earlier(saved["configurable"]["thread_id"], checkpoint)
            return saved

        return await self.in_thread(put_alone)

    async def aput_writes(self, *args: Any, **kwargs: Any) -> None:
        """No turn is resumed halfway, and a failed step's write would hold the error's text."""

    async def adelete_thread(self, thread_id: str) -> None:
        await self.in_thread(lambda: self.delete_thread(thread_id))
