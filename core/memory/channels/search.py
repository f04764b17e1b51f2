"""Search a person's own memory and the channels that they may read, and share the budget between the two."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import zip_longest

from core.domain.memories import Memory, Scope
from core.domain.records import MessageKind
from core.memory.channels import reading
from core.memory.recall import Query, Recall
from core.storage.journal import Db, Journal, channels, messages

_OWN_SHARE_IN_CHANNEL = 1 / 3
_OWN_SHARE_ELSEWHERE = 1 / 2


async def recall_with_channels(journal: Journal, recall: Recall, query: Query, scope: Scope) -> list[Memory]:
    """Each side may use whatever the other leaves of its share. In a channel with a memory, that memory comes first."""
    access = scope.channels or {}
    found, is_in_channel = [], False
    if access:
        is_in_channel, copies = await journal.read(_prepare, scope, query.skip)
        found = await _search_channels(recall, replace(query, skip={*query.skip, *copies}), scope, is_in_channel)
    own_share = int(query.budget * (_OWN_SHARE_IN_CHANNEL if is_in_channel else _OWN_SHARE_ELSEWHERE))
    own = await recall.search(replace(query, budget=max(own_share, query.budget - _length(found))))
    while _length(found) > query.budget - _length(own) and found:
        found.pop()
    # What a person told the bot in a channel is both theirs and the channel's.
    copied = {(memory.time, memory.text) for memory in found}
    own = [memory for memory in own if memory.profile or (memory.time, memory.text) not in copied]
    pairs = zip_longest(found, own) if is_in_channel else zip_longest(own, found)
    merged = [memory for pair in pairs for memory in pair if memory]
    if found or any(memory.kind == MessageKind.ROOM_NOTE for memory in own):
        return await journal.read(reading.with_authors, merged, access)
    return merged


async def _search_channels(recall: Recall, query: Query, scope: Scope, is_in_channel: bool) -> list[Memory]:
    """Elsewhere, a channel's words enter a prompt only if some of them match, since they make the turn untrusted."""
    access = scope.channels or {}
    if not (
        is_in_channel or query.matches_only or await recall.search_rooms(replace(query, matches_only=True), access)
    ):
        return []
    # An answer about a decision also says what that decision replaced.
    return await recall.search_rooms(
        replace(query, include_ended=query.include_ended or not query.matches_only), access
    )


def _prepare(db: Db, scope: Scope, skipped: Collection[int]) -> tuple[bool, list[int]]:
    """Return whether the scope's own room has a memory, and that room's copies of the messages to skip."""
    channel = None if scope.room.is_private else channels.find(db, scope.room.room)
    if channel is None or channel.account_id not in (scope.channels or {}):
        return False, []
    platform_ids = [message.platform_id for message in messages.by_ids(db, skipped) if message.platform_id]
    copies = (messages.by_platform_id(db, channels.copy_id(key)) for key in platform_ids)
    return True, [copy.id for copy in copies if copy]


def _length(memories: Sequence[Memory]) -> int:
    return sum(len(memory.text) for memory in memories)
