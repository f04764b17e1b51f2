"""Keep one person from using up the rate limits that a whole workspace shares."""

import asyncio
import time
from collections import Counter, deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from weakref import WeakValueDictionary

OWN_CALLS_PER_MINUTE = 10
_MAX_UNPACED_POSTS = 3
_PACE_SECONDS = 1.5
"""Slack allows about one post a second in a channel, so this leaves a third of them to other people."""


class Allowance:
    """How often each person may cause one kind of look-up.

    Everybody has a few calls a minute of their own. Those who need more share `extra_per_minute`, which is set well
    below Slack's limit, so that other people's own calls still succeed.
    """

    def __init__(self, extra_per_minute: int) -> None:
        self._extra_per_minute = extra_per_minute
        self._calls: deque[tuple[float, str | None]] = deque()
        """When each call was made and by whom, with None for an extra one."""

    def try_acquire(self, user: str) -> bool:
        now = time.monotonic()
        while self._calls and self._calls[0][0] < now - 60:
            self._calls.popleft()
        used = Counter(caller for _, caller in self._calls)
        is_own = used[user] < OWN_CALLS_PER_MINUTE
        if is_allowed := is_own or used[None] < self._extra_per_minute:
            self._calls.append((now, user if is_own else None))
        return is_allowed


class PostPacer:
    """Sends one person's answers in a channel one at a time, and slowly while many of them wait."""

    def __init__(self) -> None:
        self._locks: WeakValueDictionary[tuple[str, str], asyncio.Lock] = WeakValueDictionary()
        self._waiting: Counter[tuple[str, str]] = Counter()

    @asynccontextmanager
    async def turn(self, channel: str, user: str) -> AsyncIterator[None]:
        key = channel, user
        self._waiting[key] += 1
        is_paced = self._waiting[key] > _MAX_UNPACED_POSTS
        try:
            async with self._locks.setdefault(key, asyncio.Lock()):
                if is_paced:
                    await asyncio.sleep(_PACE_SECONDS)
                yield
        finally:
            self._waiting -= Counter([key])  # This also removes an entry that has reached zero.
