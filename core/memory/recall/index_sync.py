"""A bounded cache of recall indexes, and the functions that sync an index with the journal."""

import asyncio
import time
from collections import OrderedDict
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Literal

from core.domain.audience import Audience, may_use
from core.domain.records import AccountRow, Fact, Message
from core.memory.recall.index import RecallIndex
from core.memory.recall.query import Query
from core.memory.recall.view import AudienceView
from core.storage.journal import Db, accounts, facts, messages, related, removals, rooms, segments
from core.storage.journal.segments import Readable

type IndexName = Literal["own", "joint"]
type Indexes = dict[IndexName, RecallIndex]
"""An account's own index, and a joint one with its linked accounts, which only private recall reads."""

type Synced = tuple[RecallIndex, Sequence[AccountRow]]
"""An index, and the accounts whose memory it holds."""

type IndexSync = Callable[[Db, Indexes, Query], Synced | None]
"""A function that syncs the index for a query, or returns None if the memory is too large to load."""

type CacheKey = int | Audience | frozenset[tuple[int, frozenset[int]]]
"""An account's id for a person's index, a room's audience for that of its notes, or the items of a `Readable`."""

MAX_PERSON_ENTRIES = 25_000
MAX_ROOM_ENTRIES = 5000
"""Larger memories are searched through the stored index. Rooms get less, since each set of rooms has its own index."""
MAX_ENTRIES = 100_000
MAX_SLOTS = 500
IDLE_SECONDS = 300
MIN_ENTRIES_TO_KEEP_IDLE = 1000
"""Indexes smaller than this are cheap to rebuild, so they are evicted when idle."""


def empty_indexes() -> Indexes:
    return {"own": RecallIndex(""), "joint": RecallIndex("")}


def sync_person_index(db: Db, indexes: Indexes, query: Query) -> Synced | None:
    """Sync the index of all the accounts that a person's query may read, whatever their audiences."""
    assert query.account_id is not None
    owners = accounts.readable_accounts(db, query.account_id, query.here)
    return _sync(db, indexes, "joint" if len(owners) > 1 else "own", owners, None, MAX_PERSON_ENTRIES)


def sync_readable_index(readable: Readable, max_entries: int, db: Db, indexes: Indexes, query: Query) -> Synced | None:
    """Sync the index of what some audiences heard in some accounts."""
    return _sync(db, indexes, "own", owners_of(db, readable, query), readable, max_entries)


def owners_of(db: Db, readable: Readable, query: Query) -> list[AccountRow]:
    """Return the accounts, with that of the person who asks first."""
    return sorted(accounts.by_ids(db, readable), key=lambda owner: owner.id != query.account_id)


def readable_by_person(db: Db, query: Query) -> Readable:
    """Return the audiences that a person's query may read, in each of their accounts."""
    assert query.account_id is not None
    ids = [owner.id for owner in accounts.readable_accounts(db, query.account_id, query.here)]
    stored = rooms.audiences_by_ids(db, segments.audience_numbers(db, ids))
    return dict.fromkeys(ids, frozenset(audience.number for audience in stored if may_use(audience, query.here)))


def extend_with_links(db: Db, index: RecallIndex, new_messages: Sequence[Message], new_facts: Sequence[Fact]) -> None:
    """Add entries to an index of part of a memory, with the entities, later facts and messages that they refer to."""
    by_id = {fact.id: fact for fact in [*related.successors(db, new_facts), *new_facts]}
    linked = [by_id[number] for number in sorted(by_id)]
    needed = {number for fact in linked for number in (fact.message_id, *fact.sources)}
    needed |= {ending.message_id for fact in linked for ending in fact.endings}
    needed |= {message.corrected_by_id for message in new_messages if message.corrected_by_id}
    more = messages.by_ids(db, needed - index.message_positions.keys() - {message.id for message in new_messages})
    entities = facts.entities_by_uuid(db, {uuid for fact in linked for uuid in (fact.subject, fact.object)})
    index.extend(sorted([*new_messages, *more], key=lambda message: message.id), entities.values(), linked)


def _sync(
    db: Db, indexes: Indexes, name: IndexName, owners: Sequence[AccountRow], readable: Readable | None, max_entries: int
) -> Synced | None:
    """Index what is new in the accounts and remove what was erased, or return None if they hold too much to load."""

    def is_too_large() -> bool:
        layout = segments.layout(db, [owner.id for owner in owners])
        return (layout if readable is None else layout.within(readable)).count_entries() > max_entries

    generation = " ".join(owner.generation for owner in owners)
    if indexes[name].generation != generation and not _apply_removals(db, indexes[name], owners):
        indexes[name] = RecallIndex("", readable)
        if is_too_large():
            return None
    index = indexes[name]
    index.generation = generation
    for owner in owners:
        revision, last_id = index.sync_positions.get(owner.id, (-1, 0))
        if revision == owner.revision:
            continue
        audience_ids = None if readable is None else readable[owner.id]
        new = messages.indexed_after(db, owner.id, last_id, max_entries + 1, audience_ids)
        if len(index.entries) + len(new) > max_entries and is_too_large():
            indexes[name] = RecallIndex("")
            return None
        if audience_ids is None:
            index.extend(new, *facts.revised_after(db, owner.id, revision))
        elif revision < 0:
            stated = related.facts_stated_in(db, [message.id for message in new], audience_ids)
            extend_with_links(db, index, new, facts.by_ids(db, stated))
        else:
            entities, revised = facts.revised_after(db, owner.id, revision)
            index.extend([], entities, [])
            extend_with_links(db, index, new, revised)
            index.join_threads(new)
        index.sync_positions[owner.id] = (owner.revision, new[-1].id if new else last_id)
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


def sync_room_notes_index(notes: Sequence[Message], db: Db, indexes: Indexes, query: Query) -> Synced:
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
