"""How often drafts may call Slack. A workspace's drafts share each limit, and leave some of it to the answers."""

import time
from collections import defaultdict, deque

START, APPEND, UPDATE = "start", "append", "update"

_A_MINUTE = {START: 15, APPEND: 90, UPDATE: 35}
"""Slack allows 20, 100 and 50."""
_LEAST_SECONDS = 1.0


class Pace:
    def __init__(self) -> None:
        self.drafts = 0
        self._calls: defaultdict[str, deque[float]] = defaultdict(deque)
        self._barred_until: defaultdict[str, float] = defaultdict(float)

    def take(self, kind: str) -> bool:
        calls, now = self._calls[kind], time.monotonic()
        while calls and calls[0] < now - 60:
            calls.popleft()
        if len(calls) >= _A_MINUTE[kind] or now < self._barred_until[kind]:
            return False
        calls.append(now)
        return True

    def pause(self, kind: str) -> float:
        """Brisk while half of the minute's calls are left, and then at a rate that all drafts can keep up."""
        if len(self._calls[kind]) < _A_MINUTE[kind] / 2:
            return _LEAST_SECONDS
        return max(_LEAST_SECONDS, 90 * self.drafts / _A_MINUTE[kind])

    def bar(self, kind: str, seconds: float) -> None:
        self._barred_until[kind] = time.monotonic() + seconds
