"""A bounded cache of recall's in-memory indexes, and of the views that audiences have of them."""

import asyncio
import time
from collections import OrderedDict
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from itertools import takewhile

from core.domain.accounts import user_node_uuid
from core.domain.audience import Audience
from core.domain.records import AccountRow
from core.memory.recall.index import RecallIndex
from core.memory.recall.index_sync import Indexes
from core.memory.recall.query import Query
from core.memory.recall.view import AudienceView

type CacheKey = int | Audience | frozenset[tuple[int, frozenset[int]]]
"""An account's id for a person's index, a room's audience for that of its notes, or the items of a `Readable`."""

MAX_ENTRIES = 100_000
MAX_SLOTS = 500
IDLE_SECONDS = 300
MIN_ENTRIES_TO_KEEP_IDLE = 1000
"""Indexes smaller than this are cheap to rebuild, so they are evicted when idle."""
_MAX_VIEWS = 3


@dataclass
class CacheSlot:
    indexes: Indexes = field(default_factory=dict)
    views: dict[int, AudienceView] = field(default_factory=dict)
    """The cached views by audience number, the most recently used last."""
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    used_at: float = 0
    size: int = 0
    """The number of entries in the indexes after their last use."""

    def view(self, index: RecallIndex, owners: Sequence[AccountRow], query: Query) -> AudienceView:
        """Return the query's view of an index, which is built again only if something has changed."""
        view = self.views.pop(query.here.number, None)
        if view is None or not view.is_valid_for(index, query.here, query.as_of):
            users = [user_node_uuid(owner.group_id) for owner in owners] if query.account_id and index.facts else []
            view = AudienceView(index, query.here, users, query.as_of, previous_view=view)
        self.views[query.here.number] = view
        if len(self.views) > _MAX_VIEWS:
            del self.views[next(iter(self.views))]
        return view


class IndexCache:
    """A least-recently-used cache of indexes, bounded by the numbers of slots and of entries."""

    def __init__(self) -> None:
        self._slots: OrderedDict[CacheKey, CacheSlot] = OrderedDict()
        self._total_entries = 0

    @asynccontextmanager
    async def acquire(self, key: CacheKey) -> AsyncIterator[CacheSlot]:
        """Yield the slot for a key, to one task at a time.

        `MAX_ENTRIES` bounds only the other slots, so a memory that is larger than the bound is still cached.
        """
        slot = self._remove(key) if key in self._slots else CacheSlot()
        slot.used_at = time.monotonic()
        self._evict(slot.used_at - IDLE_SECONDS)
        self._slots[key] = slot
        self._total_entries += slot.size
        async with slot.lock:
            try:
                yield slot
            except BaseException:
                # The index may be half updated, or still in use by a worker thread.
                slot.indexes, slot.views = {}, {}
                raise
            finally:
                slot.views = {n: view for n, view in slot.views.items() if view.index in slot.indexes.values()}
                previous_size, slot.size = slot.size, sum(len(index.entries) for index in slot.indexes.values())
                if self._slots.get(key) is slot:
                    self._total_entries += slot.size - previous_size

    def _evict(self, idle_before: float) -> None:
        for key in list(takewhile(lambda key: self._slots[key].used_at <= idle_before, self._slots)):
            if self._slots[key].size < MIN_ENTRIES_TO_KEEP_IDLE:
                self._remove(key)
        while self._total_entries > MAX_ENTRIES or len(self._slots) >= MAX_SLOTS:
            self._remove(next(iter(self._slots)))

    def _remove(self, key: CacheKey) -> CacheSlot:
        slot = self._slots.pop(key)
        self._total_entries -= slot.size
        return slot
