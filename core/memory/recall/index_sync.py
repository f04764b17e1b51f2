"""A bounded cache of indexes, and how each is kept up to date with the journal."""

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
from core.storage.journal import Db, accounts, facts, messages

type Indexes = dict[Literal["own", "joint"], RecallIndex]
"""An account's own, and one with the accounts that are linked to it, which only private recall reads."""

type IndexSync = Callable[[Db, Indexes, Query], tuple[RecallIndex, Sequence[AccountRow]]]
"""Gives the index for a query, and the accounts whose memory it holds."""


def empty_indexes() -> Indexes:
    return {"own": RecallIndex(""), "joint": RecallIndex("")}


def sync_person_index(db: Db, indexes: Indexes, query: Query) -> tuple[RecallIndex, Sequence[AccountRow]]:
    assert query.account_id is not None
    owners = accounts.readable_accounts(db, query.account_id, query.here)
    which: Literal["own", "joint"] = "joint" if len(owners) > 1 else "own"
    generation = " ".join(owner.generation for owner in owners)
    if indexes[which].generation != generation:
        indexes[which] = RecallIndex(generation)
    index = indexes[which]
    for owner in owners:
        revision, last_id = index.sync_positions.get(owner.id, (-1, 0))
        if revision != owner.revision:
            new = messages.indexed_after(db, owner.id, last_id)
            index.extend(new, *facts.revised_after(db, owner.id, revision))
            index.sync_positions[owner.id] = (owner.revision, new[-1].id if new else last_id)
    return index, owners


def sync_room_notes_index(
    usable: Sequence[Message], db: Db, indexes: Indexes, query: Query
) -> tuple[RecallIndex, Sequence[AccountRow]]:
    generation = " ".join(f"{note.id}:{note.audience.number}" for note in usable)
    if indexes["own"].generation != generation:
        indexes["own"] = RecallIndex(generation)
        indexes["own"].extend(usable, [], [])
    return indexes["own"], []


type CacheKey = int | Audience
"""An account's id, or a room for its notes."""

MOST_ENTRIES = 100_000
MOST_SLOTS = 500
IDLE_SECONDS = 300
MIN_ENTRIES_TO_KEEP_IDLE = 1000
"""A slot with fewer entries is not kept idle."""


@dataclass
class CacheSlot:
    indexes: Indexes = field(default_factory=empty_indexes)
    views: dict[int, AudienceView] = field(default_factory=dict)
    """By audience, the latest last."""
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    used_at: float = 0
    size: int = 0
    """Its entries after its last use."""


class IndexCache:
    def __init__(self) -> None:
        self._slots: OrderedDict[CacheKey, CacheSlot] = OrderedDict()
        self._entries = 0

    @asynccontextmanager
    async def held(self, key: CacheKey) -> AsyncIterator[CacheSlot]:
        """By one task at a time. The bound on entries is for all the others, so a larger memory is kept as well."""
        slot = self._take_out(key) if key in self._slots else CacheSlot()
        slot.used_at = time.monotonic()
        self._make_room(slot.used_at - IDLE_SECONDS)
        self._slots[key] = slot
        self._entries += slot.size
        async with slot.lock:
            try:
                yield slot
            except BaseException:
                # The index may be half updated, or a thread may still be at it.
                slot.indexes, slot.views = empty_indexes(), {}
                raise
            finally:
                before, slot.size = slot.size, sum(len(index.entries) for index in slot.indexes.values())
                if self._slots.get(key) is slot:
                    self._entries += slot.size - before

    def _make_room(self, idle_before: float) -> None:
        for key in list(takewhile(lambda key: self._slots[key].used_at <= idle_before, self._slots)):
            if self._slots[key].size < MIN_ENTRIES_TO_KEEP_IDLE:
                self._take_out(key)
        while self._entries > MOST_ENTRIES or len(self._slots) >= MOST_SLOTS:
            self._take_out(next(iter(self._slots)))

    def _take_out(self, key: CacheKey) -> CacheSlot:
        slot = self._slots.pop(key)
        self._entries -= slot.size
        return slot
