"""The indexes of those who have been talking, up to a bound."""

import asyncio
import time
from collections import OrderedDict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from itertools import takewhile

from core.audience import Audience
from core.memory.recall import following
from core.memory.recall.following import Indexes
from core.memory.recall.view import View

type Key = int | Audience
"""An account's id, or a room for its notes."""

MOST_ENTRIES = 100_000
MOST_SLOTS = 500
IDLE_SECONDS = 300
QUICK_TO_BUILD = 1000
"""A slot with fewer entries is not kept idle."""


@dataclass
class Slot:
    indexes: Indexes = field(default_factory=following.empty)
    views: dict[int, View] = field(default_factory=dict)
    """By audience, the latest last."""
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    used_at: float = 0
    size: int = 0
    """Its entries after its last use."""


class Cache:
    def __init__(self) -> None:
        self._slots: OrderedDict[Key, Slot] = OrderedDict()
        self._entries = 0

    @asynccontextmanager
    async def held(self, key: Key) -> AsyncIterator[Slot]:
        """By one task at a time. The bound on entries is for all the others, so a larger memory is kept as well."""
        slot = self._take_out(key) if key in self._slots else Slot()
        slot.used_at = time.monotonic()
        self._make_room(slot.used_at - IDLE_SECONDS)
        self._slots[key] = slot
        self._entries += slot.size
        async with slot.lock:
            try:
                yield slot
            except BaseException:
                # The index may be half updated, or a thread may still be at it.
                slot.indexes, slot.views = following.empty(), {}
                raise
            finally:
                before, slot.size = slot.size, sum(len(index.entries) for index in slot.indexes.values())
                if self._slots.get(key) is slot:
                    self._entries += slot.size - before

    def _make_room(self, idle_before: float) -> None:
        for key in list(takewhile(lambda key: self._slots[key].used_at <= idle_before, self._slots)):
            if self._slots[key].size < QUICK_TO_BUILD:
                self._take_out(key)
        while self._entries > MOST_ENTRIES or len(self._slots) >= MOST_SLOTS:
            self._take_out(next(iter(self._slots)))

    def _take_out(self, key: Key) -> Slot:
        slot = self._slots.pop(key)
        self._entries -= slot.size
        return slot
