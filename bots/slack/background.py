"""Work that no acknowledgement and no answer waits for."""

import asyncio
import logging
from collections.abc import Coroutine
from typing import Any

from bots.slack.api import SlackError

log = logging.getLogger(__name__)


class Background:
    def __init__(self) -> None:
        self._tasks: set[asyncio.Task[Any]] = set()

    def start[T](self, what: str, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        """A failure is logged under `what`, and raised to whoever awaits the task."""

        def ended(task: asyncio.Task[T]) -> None:
            self._tasks.discard(task)
            if not task.cancelled() and (error := task.exception()):
                log.warning("%s failed (%s).", what, cause(error))

        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(ended)
        return task

    async def aclose(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)


def cause(error: BaseException) -> str:
    """A database's error can quote the text that it failed to store."""
    return str(error) if isinstance(error, SlackError) else type(error).__name__
