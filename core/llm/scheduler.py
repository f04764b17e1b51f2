"""Give replies priority over extraction on a server that both use."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

_MIN_QUIET_SECONDS = 1.0
_MAX_QUIET_SECONDS = 60.0


class RequestScheduler:
    """Keeps extraction from delaying replies on a server that may handle only one request at a time.

    With `interrupts`, extraction starts only after a quiet period, and a reply cancels its requests, which are sent
    again later. The period grows with each interruption, because a server that keeps working on a cancelled request
    would otherwise delay every reply. Without `interrupts`, the two run independently.
    """

    def __init__(self, *, interrupts: bool) -> None:
        self._interrupts = interrupts
        self._active_replies = 0
        self._last_reply_at = -_MAX_QUIET_SECONDS
        self._quiet_seconds = _MIN_QUIET_SECONDS
        self._changed = asyncio.Event()
        self._in_flight: set[asyncio.Future[Any]] = set()

    @contextmanager
    def replying(self) -> Iterator[None]:
        """Hold back background requests for the duration of a reply."""
        self._active_replies += 1
        cancelled = [request for request in self._in_flight if request.cancel()]
        if cancelled:
            self._quiet_seconds = min(self._quiet_seconds * 4, _MAX_QUIET_SECONDS)
        try:
            yield
        finally:
            self._active_replies -= 1
            self._last_reply_at = time.monotonic()
            self._changed.set()

    def skip_quiet_period(self) -> None:
        """Let background requests start at once, for when no more replies are expected."""
        self._last_reply_at = -_MAX_QUIET_SECONDS
        self._changed.set()

    async def in_background[T](self, send: Callable[[], Awaitable[T]]) -> T:
        """Call `send` once no reply needs the server, and again whenever a reply cancels it."""
        if not self._interrupts:
            return await send()
        while True:
            await self._wait_until_quiet()
            request = asyncio.ensure_future(send())
            self._in_flight.add(request)
            try:
                await asyncio.wait([request])
            finally:
                self._in_flight.discard(request)
                request.cancel()
            if not request.cancelled():
                self._quiet_seconds = max(self._quiet_seconds / 2, _MIN_QUIET_SECONDS)
                return request.result()

    async def _wait_until_quiet(self) -> None:
        while (remaining := self._last_reply_at + self._quiet_seconds - time.monotonic()) > 0 or self._active_replies:
            self._changed.clear()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._changed.wait(), None if self._active_replies else remaining)
