"""Search a person's own memory and the channels that they may read, and share the budget between the two."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import accumulate

from more_itertools import interleave_longest

from core.domain.memories import Memory, Scope
from core.domain.records import MessageKind
from core.memory.channels import reading
from core.memory.recall import Query, Recall
from core.storage.journal import Db, Journal, channels, messages

_OWN_SHARE_IN_CHANNEL = 1 / 3
_OWN_SHARE_ELSEWHERE = 1 / 2


async def recall_with_channels(
    journal: Journal, recall: Recall, query: Query, scope: Scope, label_chars: int
) -> list[Memory]:
    """Each side may use whatever the other leaves of its share. In a channel with a memory, that memory comes first.

    `label_chars` is what each of the channels' memories takes of the whole budget, apart from its text.
    """
    access = scope.channels or {}
    is_in_channel = scope.own_channel is not None and scope.own_channel.account_id in access
    found, own_query = [], query
    if access:
        copies = await journal.read(_find_copies, query.skip) if is_in_channel and query.skip else []
        found = await recall.search_rooms(_channel_query(query, copies, is_in_channel), access)
        own_share = int(query.budget * (_OWN_SHARE_IN_CHANNEL if is_in_channel else _OWN_SHARE_ELSEWHERE))
        own_query = replace(query, budget=max(own_share, query.budget - _length(found)))
    own = await recall.search(own_query)
    max_by_text = _count_within(found, query.budget - _length(own), 0)
    max_with_labels = max(_count_within(found, query.budget, label_chars), 1)
    found = found[: min(max_by_text, max_with_labels)]
    # What a person told the bot in a channel is both theirs and the channel's.
    copied = {(memory.time, memory.text) for memory in found}
    own = [memory for memory in own if memory.profile or (memory.time, memory.text) not in copied]
    merged = list(interleave_longest(found, own) if is_in_channel else interleave_longest(own, found))
    if found or any(memory.kind == MessageKind.ROOM_NOTE for memory in own):
        return await journal.read(reading.with_authors, merged, access)
    return merged


def _channel_query(query: Query, copies: Collection[int], is_in_channel: bool) -> Query:
    query = replace(query, skip={*query.skip, *copies})
    if query.matches_only:
        return query
    # An answer about a decision also says what that decision replaced. Outside a channel, its words enter a prompt
    # only if some of them match, since they make the turn untrusted.
    return replace(query, include_ended=True, needs_match=not is_in_channel)


def _find_copies(db: Db, skipped: Collection[int]) -> list[int]:
    """Return the ids of the channel's copies of the messages to skip."""
    platform_ids = [message.platform_id for message in messages.by_ids(db, skipped) if message.platform_id]
    copies = (messages.by_platform_id(db, channels.copy_id(key)) for key in platform_ids)
    return [copy.id for copy in copies if copy]


def _count_within(memories: Sequence[Memory], budget: int, label_chars: int) -> int:
    """Return how many of the first memories fit in a budget."""
    return sum(total <= budget for total in accumulate(len(memory.text) + label_chars for memory in memories))


def _length(memories: Sequence[Memory]) -> int:
    return sum(len(memory.text) for memory in memories)
