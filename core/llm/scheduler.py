"""Replies go before extraction on a server that both use."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

_SHORTEST_QUIET = 1.0
_LONGEST_QUIET = 60.0


class RequestScheduler:
    """Replies never queue behind extraction inside Whilom: each has its own limit on concurrency.

    `interrupts` is for a server that may take one request at a time. Extraction then starts only after
    a quiet spell, and a reply cancels its requests, which are sent again later. The spell grows with
    each interruption: a server that works on after a cancel would otherwise hold up every reply.
    """

    def __init__(self, *, interrupts: bool) -> None:
        self._interrupts = interrupts
        self._replies = 0
        self._last_reply = -_LONGEST_QUIET
        self._quiet = _SHORTEST_QUIET
        self._changed = asyncio.Event()
        self._under_way: set[asyncio.Future[Any]] = set()

    @contextmanager
    def replying(self) -> Iterator[None]:
        self._replies += 1
        if [request for request in self._under_way if request.cancel()]:
            self._quiet = min(self._quiet * 4, _LONGEST_QUIET)
        try:
            yield
        finally:
            self._replies -= 1
            self._last_reply = time.monotonic()
            self._changed.set()

    def skip_quiet_period(self) -> None:
        """No more replies are expected, so there is no quiet spell to wait for."""
        self._last_reply = -_LONGEST_QUIET
        self._changed.set()

    async def in_background[T](self, send: Callable[[], Awaitable[T]]) -> T:
        if not self._interrupts:
            return await send()
        while True:
            await self._until_quiet()
            request = asyncio.ensure_future(send())
            self._under_way.add(request)
            try:
                await asyncio.wait([request])
            finally:
                self._under_way.discard(request)
                request.cancel()
            if not request.cancelled():
                self._quiet = max(self._quiet / 2, _SHORTEST_QUIET)
                return request.result()

    async def _until_quiet(self) -> None:
        while (left := self._last_reply + self._quiet - time.monotonic()) > 0 or self._replies:
            self._changed.clear()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._changed.wait(), None if self._replies else left)
