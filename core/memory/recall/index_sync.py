"""A bounded cache of recall indexes, and the functions that sync an index with the journal."""

import asyncio
import time
from collections import OrderedDict
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Literal

from core.domain.audience import Audience
from core.domain.records import AccountRow, Message
from core.memory.recall.index import RecallIndex
from core.memory.recall.query import Query
from core.memory.recall.view import AudienceView
from core.storage.journal import Db, accounts, facts, messages, removals

type Indexes = dict[Literal["own", "joint"], RecallIndex]
"""An account's own index, and a joint one with its linked accounts, which only private recall reads."""

type IndexSync = Callable[[Db, Indexes, Query], tuple[RecallIndex, Sequence[AccountRow]]]
"""A function that syncs the index for a query, and returns it with the accounts whose memory it holds."""


type CacheKey = int | Audience
"""An account's id for a person's index, or a room's audience for the index of its notes."""

MAX_ENTRIES = 100_000
MAX_SLOTS = 500
IDLE_SECONDS = 300
MIN_ENTRIES_TO_KEEP_IDLE = 1000
"""Indexes smaller than this are cheap to rebuild, so they are evicted when idle."""


def empty_indexes() -> Indexes:
    return {"own": RecallIndex(""), "joint": RecallIndex("")}


def sync_person_index(db: Db, indexes: Indexes, query: Query) -> tuple[RecallIndex, Sequence[AccountRow]]:
    """Index what is new in the accounts that the query may read, and remove what was erased from them."""
    assert query.account_id is not None
    owners = accounts.readable_accounts(db, query.account_id, query.here)
    name: Literal["own", "joint"] = "joint" if len(owners) > 1 else "own"
    generation = " ".join(owner.generation for owner in owners)
    if indexes[name].generation != generation and not _apply_removals(db, indexes[name], owners):
        indexes[name] = RecallIndex(generation)
    index = indexes[name]
    index.generation = generation
    for owner in owners:
        revision, last_id = index.sync_positions.get(owner.id, (-1, 0))
        if revision != owner.revision:
            new_messages = messages.indexed_after(db, owner.id, last_id)
            index.extend(new_messages, *facts.revised_after(db, owner.id, revision))
            index.sync_positions[owner.id] = (owner.revision, new_messages[-1].id if new_messages else last_id)
    return index, owners


def _apply_removals(db: Db, index: RecallIndex, owners: Sequence[AccountRow]) -> bool:
    """Remove the erased entries from an index, or return False if it has to be rebuilt instead."""
    if list(index.sync_positions) != [owner.id for owner in owners]:
        return False
    for owner, generation in zip(owners, index.generation.split(), strict=True):
        if (erased := removals.since(db, owner, generation)) is None:
            return False
        for removal in erased:
            index.remove(removal.messages, removal.facts)
    # Removed entries keep their positions, so an index that has mostly those wastes time and memory.
    return index.removed_count * 2 < len(index.entries)


def sync_room_notes_index(
    notes: Sequence[Message], db: Db, indexes: Indexes, query: Query
) -> tuple[RecallIndex, Sequence[AccountRow]]:
    """Rebuild the index of a room's notes if the notes or their audiences have changed."""
    generation = " ".join(f"{note.id}:{note.audience.number}" for note in notes)
    if indexes["own"].generation != generation:
        indexes["own"] = RecallIndex(generation)
        indexes["own"].extend(notes, [], [])
    return indexes["own"], []


@dataclass
class CacheSlot:
    indexes: Indexes = field(default_factory=empty_indexes)
    views: dict[int, AudienceView] = field(default_factory=dict)
    """The cached views by audience number, the most recently used last."""
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    used_at: float = 0
    size: int = 0
    """The number of entries in the indexes after their last use."""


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
                slot.indexes, slot.views = empty_indexes(), {}
                raise
            finally:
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
