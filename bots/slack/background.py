"""Work that no acknowledgement and no answer waits for."""

import asyncio
import logging
import traceback
from collections.abc import Coroutine
from pathlib import Path
from typing import Any

from bots.slack.api import SlackError
from core import SetupError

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
    if isinstance(error, SlackError | SetupError):
        return str(error)
    places = [f" at {Path(frame.filename).name}:{frame.lineno}" for frame in traceback.extract_tb(error.__traceback__)]
    return type(error).__name__ + "".join(places[-1:])
