"""Keep one person, drafts or work in the background from using up the rate limits that a whole workspace shares."""

import asyncio
import time
from collections import Counter, defaultdict, deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any
from weakref import WeakValueDictionary

from slack_sdk.web.async_client import AsyncWebClient
from slack_sdk.web.async_slack_response import AsyncSlackResponse

from bots.slack.api import RateLimited, call

OWN_CALLS_PER_MINUTE = 10
BACKGROUND_CALLS_PER_MINUTE = 20
"""For each method. Slack allows at least 50 of those that channel memory uses."""
_MAX_UNPACED_POSTS = 3
_PACE_SECONDS = 1.5
"""Slack allows about one post a second in a channel, so this leaves a third of them to other people."""

START, APPEND, UPDATE = "start", "append", "update"

_DRAFT_CALLS_PER_MINUTE = {START: 15, APPEND: 90, UPDATE: 35}
"""Slack allows 20 starts, 100 appends and 50 updates a minute."""
_MIN_DRAFT_INTERVAL_SECONDS = 1.0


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


class DraftRateLimiter:
    """Limits how often drafts call Slack. A workspace's drafts share each limit, and leave some of it for answers."""

    def __init__(self) -> None:
        self.active_drafts = 0
        self._calls: defaultdict[str, deque[float]] = defaultdict(deque)
        self._blocked_until: defaultdict[str, float] = defaultdict(float)

    def try_acquire(self, kind: str) -> bool:
        """Count one call of this kind, or return False if the limit has no room for it."""
        calls, now = self._calls[kind], time.monotonic()
        while calls and calls[0] < now - 60:
            calls.popleft()
        if len(calls) >= _DRAFT_CALLS_PER_MINUTE[kind] or now < self._blocked_until[kind]:
            return False
        calls.append(now)
        return True

    def interval(self, kind: str) -> float:
        """Return the wait between updates.

        It is short while half of the minute's calls remain, and then long enough for all drafts to keep up.
        """
        if len(self._calls[kind]) < _DRAFT_CALLS_PER_MINUTE[kind] / 2:
            return _MIN_DRAFT_INTERVAL_SECONDS
        return max(_MIN_DRAFT_INTERVAL_SECONDS, 90 * self.active_drafts / _DRAFT_CALLS_PER_MINUTE[kind])

    def block(self, kind: str, seconds: float) -> None:
        self._blocked_until[kind] = time.monotonic() + seconds


class PacedClient(AsyncWebClient):
    """Sends the requests of channel memory through another client, slowly enough to leave most calls to answers."""

    def __init__(self, no_wait_client: AsyncWebClient) -> None:
        super().__init__()
        self._client = no_wait_client
        self._calls: defaultdict[str, deque[float]] = defaultdict(lambda: deque(maxlen=BACKGROUND_CALLS_PER_MINUTE))
        self._paused_until: defaultdict[str, float] = defaultdict(float)

    async def api_call(self, api_method: str, **request: Any) -> AsyncSlackResponse:
        while True:
            await self.wait_for_turn(api_method)
            try:
                return await call(self._client.api_call(api_method, **request))
            except RateLimited as limit:
                # Some apps get one page of history a minute. Waiting twice as long leaves every other one to answers.
                self._paused_until[api_method] = time.monotonic() + 2 * limit.seconds

    async def wait_for_turn(self, method: str) -> None:
        calls = self._calls[method]
        while True:
            window_ends = calls[0] + 60 if len(calls) == calls.maxlen else 0
            if (delay := max(window_ends, self._paused_until[method]) - time.monotonic()) <= 0:
                break
            await asyncio.sleep(delay)
        calls.append(time.monotonic())
