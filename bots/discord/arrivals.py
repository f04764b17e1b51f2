"""Keeps what arrives in order until it is journalled. Discord takes no ack, so it sends nothing again."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable

from bots.background import Background
from core import describe

log = logging.getLogger(__name__)

PATIENCE_SECONDS = 120.0
_LONGEST_PAUSE_SECONDS = 5.0

type Step = Callable[[], Awaitable[object]]


class Arrivals:
    def __init__(self, background: Background, patience: float = PATIENCE_SECONDS) -> None:
        self._background = background
        self._patience = patience
        self._latest: dict[int, asyncio.Task[None]] = {}

    def add(self, lanes: set[int], store: Step, apologise: Step | None = None) -> None:
        """Run `store` after all that came earlier in any of these lanes: a channel's, and an author's."""
        earlier = [self._latest[lane] for lane in lanes if lane in self._latest]
        task = self._background.start(self._run(earlier, store, apologise, time.monotonic() + self._patience))
        self._latest |= dict.fromkeys(lanes, task)

        def leave(_: object) -> None:
            for lane in lanes:
                if self._latest.get(lane) is task:
                    del self._latest[lane]

        task.add_done_callback(leave)

    async def _run(self, earlier: list[asyncio.Task[None]], store: Step, apologise: Step | None, end: float) -> None:
        if earlier:
            await asyncio.wait(earlier)
            earlier.clear()
        pause = 0.1
        while True:
            try:
                await store()
                return
            except Exception as error:
                cause = describe(error)
            if time.monotonic() >= end:
                break
            log.warning("The journal did not take a Discord event (%s). Trying again.", cause)
            await asyncio.sleep(pause)
            pause = min(pause * 2, _LONGEST_PAUSE_SECONDS)
        log.error("The journal did not take a Discord event (%s), and it is given up.", cause)
        if apologise:
            await apologise()
