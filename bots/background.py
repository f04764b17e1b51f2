"""Run an adapter's background tasks, which must not delay an acknowledgement or an answer."""

import asyncio
import logging
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any

from core import describe

log = logging.getLogger(__name__)


def eager[T](work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
    """Start a task at once. A look-up that a cache answers then finishes without a trip through the event loop."""
    return asyncio.eager_task_factory(asyncio.get_running_loop(), work)


async def is_set_within(event: asyncio.Event, seconds: float) -> bool:
    """Sleep until the event is set or the time is up, and return whether it is set."""
    with suppress(TimeoutError):
        await asyncio.wait_for(event.wait(), seconds)
    return event.is_set()


class Background:
    """Keeps a reference to each running task, logs its failure, and cancels it at shutdown."""

    def __init__(self, platform: str) -> None:
        self._platform = platform
        self._tasks: set[asyncio.Task[Any]] = set()

    def start[T](self, work: Coroutine[Any, Any, T], what: str = "") -> asyncio.Task[T]:
        """Start a task. A failure is logged under `what` or the coroutine's name, and raised to any awaiter."""
        task = asyncio.create_task(work, name=what or getattr(work, "__qualname__", None))
        self._tasks.add(task)
        task.add_done_callback(self._on_done)
        return task

    async def aclose(self, grace: float = 0) -> None:
        """Give the tasks `grace` seconds to finish, then cancel the rest."""
        try:
            if grace and self._tasks:
                await asyncio.wait(self._tasks, timeout=grace)
        finally:
            for task in self._tasks:
                task.cancel()
            await asyncio.gather(*self._tasks, return_exceptions=True)

    def _on_done(self, task: asyncio.Task[Any]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()):
            log.warning("%s: %s failed (%s).", self._platform, task.get_name(), describe(error))
