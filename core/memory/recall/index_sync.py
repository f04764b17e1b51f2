"""Bring an in-memory index up to date with the journal."""

import asyncio
from collections.abc import Sequence
from typing import Literal

from core.domain.audience import Audience, may_use
from core.domain.records import AccountRow, Fact, Message
from core.memory.recall.index import RecallIndex, SyncPosition
from core.memory.recall.query import Query
from core.storage.journal import Db, accounts, facts, locking, messages, related, removals, rooms, segments
from core.storage.journal.segments import Readable

type IndexName = Literal["own", "joint"]
type Indexes = dict[IndexName, RecallIndex]
"""An account's own index, and a joint one with its linked accounts, which only private recall reads."""

type Synced = tuple[RecallIndex, Sequence[AccountRow]]
"""An index, and the accounts whose memory it holds."""

MAX_PERSON_ENTRIES = 25_000
MAX_ROOM_ENTRIES = 5000
"""Larger memories are searched through the stored index. Rooms get less, since each set of rooms has its own index."""
MAX_INLINE_PASSAGES = 300
"""An index up to this size is synced and searched on the event loop, since changing threads would cost more."""
_MAX_INLINE_MESSAGES, _MAX_INLINE_CHARS = 16, 4000
"""More new messages than this are indexed in a thread, even in a small index."""


@locking.short
def sync_small_person_index(db: Db, indexes: Indexes, account_id: int, here: Audience) -> Synced | None:
    """Like `sync_person_index`, but return None unless there is so little to do that it needs no thread."""
    owner, *linked = accounts.readable_accounts(db, account_id, here)
    index = indexes.get("own") or RecallIndex()
    position = index.sync_positions.get(owner.id, SyncPosition(owner.generation))
    capacity = min(MAX_INLINE_PASSAGES, MAX_PERSON_ENTRIES) - len(index.entries)
    if linked or position.generation != owner.generation or capacity < 0:
        return None
    if position.revision != owner.revision:
        new = messages.indexed_after(db, owner.id, position.last_message_id, _MAX_INLINE_MESSAGES + 1)
        if len(new) > min(capacity, _MAX_INLINE_MESSAGES) or sum(len(m.text) for m in new) > _MAX_INLINE_CHARS:
            return None
        _add_changes(db, index, owner, position, new)
    indexes["own"] = index
    return index, [owner]


def sync_person_index(db: Db, indexes: Indexes, account_id: int, here: Audience) -> Synced | None:
    """Sync the index of a person's accounts, whatever the audiences. Return None if they hold too much to load."""
    owners = accounts.readable_accounts(db, account_id, here)
    return _sync(db, indexes, "joint" if len(owners) > 1 else "own", owners, None, MAX_PERSON_ENTRIES)


def sync_readable_index(db: Db, indexes: Indexes, readable: Readable, query: Query) -> Synced | None:
    """Sync the index of what some audiences heard in some accounts. Return None if that is too much to load."""
    max_entries = MAX_ROOM_ENTRIES if query.account_id is None else MAX_PERSON_ENTRIES
    return _sync(db, indexes, "own", owners_of(db, readable, query), readable, max_entries)


async def sync_room_notes_index(indexes: Indexes, notes: list[Message]) -> Synced:
    """Build the index of a room's notes again if the notes or their audiences have changed."""
    index = indexes.get("own")
    if index is None or list(map(index.message, index.message_positions)) != notes:
        index = indexes["own"] = RecallIndex()
        await asyncio.to_thread(index.extend, notes, [], [])
    return index, []


def owners_of(db: Db, readable: Readable, query: Query) -> list[AccountRow]:
    """Return the accounts, with that of the person who asks first."""
    return sorted(accounts.by_ids(db, readable), key=lambda owner: owner.id != query.account_id)


def readable_by_person(db: Db, account_id: int, here: Audience) -> Readable:
    """Return the audiences that may be read here, in each of a person's accounts."""
    ids = [owner.id for owner in accounts.readable_accounts(db, account_id, here)]
    stored = rooms.audiences_by_ids(db, segments.audience_numbers(db, ids))
    return dict.fromkeys(ids, frozenset(audience.number for audience in stored if may_use(audience, here)))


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

    index = indexes.pop(name, None)
    if index is None or not _apply_removals(db, index, owners):
        if is_too_large():
            return None
        index = RecallIndex(readable)
    for owner in owners:
        position = index.sync_positions.get(owner.id, SyncPosition(owner.generation))
        if position.revision != owner.revision:
            audience_ids = None if readable is None else readable[owner.id]
            new = messages.indexed_after(db, owner.id, position.last_message_id, max_entries + 1, audience_ids)
            if len(index.entries) + len(new) > max_entries and is_too_large():
                return None
            _add_changes(db, index, owner, position, new)
    indexes[name] = index
    return index, owners


def _add_changes(db: Db, index: RecallIndex, owner: AccountRow, since: SyncPosition, new: Sequence[Message]) -> None:
    """Index an account's new messages, and the facts that were added or changed since it was last synced."""
    if index.readable is None:
        index.extend(new, *facts.revised_after(db, owner.id, since.revision))
    elif owner.id not in index.sync_positions:
        stated = related.facts_stated_in(db, [message.id for message in new], index.readable[owner.id])
        extend_with_links(db, index, new, facts.by_ids(db, stated))
    else:
        entities, revised = facts.revised_after(db, owner.id, since.revision)
        index.extend([], entities, [])
        extend_with_links(db, index, new, revised)
        index.join_threads(new)
    last_id = new[-1].id if new else since.last_message_id
    index.sync_positions[owner.id] = SyncPosition(owner.generation, owner.revision, last_id)


def _apply_removals(db: Db, index: RecallIndex, owners: Sequence[AccountRow]) -> bool:
    """Apply erasures and corrections to an index, or return False if it has to be built again instead."""
    if list(index.sync_positions) != [owner.id for owner in owners]:
        return False
    logged: list[removals.Removal] = []
    for owner in owners:
        if (since := removals.since(db, owner, index.sync_positions[owner.id].generation)) is None:
            return False
        logged += since
    for removal in logged:
        index.remove(removal.messages, removal.facts)
    if logged:
        index.corrections = related.corrections(db, index.sync_positions)
    # Removed entries keep their positions, so an index that has mostly those wastes time and memory.
    return index.removed_count * 2 <= len(index.entries)
