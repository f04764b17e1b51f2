"""Find which channels a scope may read, and load their memories for showing. Each function is one transaction."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from core.domain.accounts import Account
from core.domain.audience import PRIVATE_AUDIENCE, Audience, may_use
from core.domain.channels import Channel, ChannelAccess, ChannelStatus, Exclusion, may_use_channel_memory
from core.domain.memories import NO_ACCOUNT, Memory, Scope
from core.domain.records import Fact, Message, MessageKind
from core.storage.journal import Db, accounts, channels, facts, jobs, messages, moderation

_MAX_HISTORY_FACTS = 500


@dataclass(frozen=True)
class Candidates:
    """The channels that a scope might read, before the platform has said which of them its person can."""

    channels: Sequence[Channel]
    audiences: Sequence[Audience]
    account: Account | None
    own_channel: Channel | None

    def access(self, scope: Scope, readable_rooms: Collection[str]) -> ChannelAccess:
        by_room = {channel.audience.room: channel for channel in self.channels}
        numbers = defaultdict(set)
        for said_to in self.audiences:
            channel = by_room[said_to.room]
            # A result for one person may use what the room around them could hear anyway.
            if may_use_channel_memory(said_to, channel, scope.room, reads_history=False) or may_use_channel_memory(
                said_to, channel, PRIVATE_AUDIENCE, reads_history=said_to.room in readable_rooms
            ):
                numbers[channel.account_id].add(said_to.number)
        return {account_id: frozenset(allowed) for account_id, allowed in numbers.items()}


def find_candidates(db: Db, scope: Scope) -> Candidates:
    account = None if scope.account_id == NO_ACCOUNT else Account.from_key(accounts.get(db, scope.account_id).key)
    found = channels.in_space(db, scope.room.space)
    own = None if scope.room.is_private else next((c for c in found if c.audience.room == scope.room.room), None)
    if account and scope.audience.is_private:
        found += _in_other_spaces(db, scope, account)
    blocked = set() if scope.moderator else moderation.excluded_spaces(db, scope.account_id, Exclusion.BLOCKED)
    found = [channel for channel in found if channel.audience.space not in blocked]
    return Candidates(found, channels.past_audiences(db, [channel.account_id for channel in found]), account, own)


def _in_other_spaces(db: Db, scope: Scope, account: Account) -> list[Channel]:
    """A DM may belong to no workspace. The platform then decides, or without one, where the person has spoken."""
    is_chat = scope.origin.job is not None
    if is_chat and (scope.room.space or not scope.find_readable):
        return []
    others = [channel for channel in channels.list_all(db) if channel.audience.space != scope.room.space]
    if is_chat:
        return [channel for channel in others if channel.audience.space.partition(":")[0] == account.platform]
    spaces = channels.spaces_as_member(db, scope.account_id) if others else set()
    return [channel for channel in others if channel.audience.space in spaces]


def instructions(db: Db, channel: Channel, here: Audience) -> Message | None:
    """Return the channel's standing instructions, unless they were written for fewer readers than it has now."""
    stored = messages.by_ids(db, [channel.instructions_id] if channel.instructions_id else [])
    return next((message for message in stored if may_use(message.audience, here)), None)


def status(db: Db, scope: Scope) -> ChannelStatus:
    opted_out = moderation.excluded_spaces(db, scope.account_id, Exclusion.OPTED_OUT)
    has_opted_out = not opted_out.isdisjoint([scope.room.space, moderation.EVERY_SPACE])
    channel = channels.find(db, scope.room.room)
    if channel is None:
        return ChannelStatus(channel=None, has_opted_out=has_opted_out)
    count, oldest = channels.count_messages(db, channel)
    backfill = jobs.history_payload(db, channel.outlet, scope.room.room)
    standing = instructions(db, channel, scope.room)
    return ChannelStatus(
        channel=channel,
        messages=count,
        facts=channels.count_facts(db, channel),
        oldest=oldest,
        history_read=backfill.read if backfill else None,
        instructions=standing.text if standing else "",
        has_opted_out=has_opted_out,
    )


def with_authors(db: Db, memories: Sequence[Memory], access: ChannelAccess) -> list[Memory]:
    """Say who wrote each room note, and who said each memory of a channel, where, and under which link."""
    fact_ids = [int(memory.id[1:]) for memory in memories if memory.kind == "fact"]
    source_ids = {f"f{fact.id}": fact.message_id for fact in facts.by_ids(db, fact_ids)}
    source_ids |= {memory.id: int(memory.id[1:]) for memory in memories if memory.kind != "fact"}
    sources = {message.id: message for message in messages.by_ids(db, set(source_ids.values()))}
    names = channel_names(db, {message.account_id for message in sources.values()} & access.keys())

    def described(memory: Memory, source: Message) -> Memory:
        if source.kind is MessageKind.ROOM_NOTE:
            return replace(memory, speaker=accounts.get(db, source.account_id).name)
        if source.account_id not in names:
            return memory
        return replace(memory, speaker=source.speaker, link=source.link, channel=names[source.account_id])

    return [described(memory, source) for memory in memories if (source := sources.get(source_ids.get(memory.id, 0)))]


def channel_names(db: Db, account_ids: Collection[int]) -> dict[int, str]:
    found = channels.by_accounts(db, account_ids) if account_ids else []
    return {channel.account_id: channel.name or channel.audience.room.rpartition(":")[2] for channel in found}


def may_see_own(scope: Scope, own_post: Message) -> bool:
    """People can see and erase their own words in private, even after they have left the room."""
    return scope.may_see(own_post) or (scope.audience.is_private and may_use(own_post.audience, scope.audience))


def latest_fact_ids(db: Db, scope: Scope) -> list[str]:
    """Return the ids of the latest facts of the channel that the scope is in."""
    channel = None if scope.room.is_private else channels.find(db, scope.room.room)
    if channel is None:
        return []
    return [f"f{number}" for number in channels.latest_fact_ids(db, channel.account_id, _MAX_HISTORY_FACTS)]


def load_with_history(db: Db, scope: Scope, ids: Collection[str]) -> tuple[list[Message], list[Fact]]:
    """Load the channel memories among these ids, with their facts, their sources and what came before and after."""
    numbers = {prefix: [int(key[1:]) for key in ids if key[0] == prefix] for prefix in "mf"}
    named = [message for message in messages.by_ids(db, numbers["m"]) if message.is_channel_memory]
    pending = [*facts.by_ids(db, numbers["f"]), *facts.by_primary_source(db, [message.id for message in named])]
    found: dict[int, Fact] = {}
    while pending and len(found) < 2 * _MAX_HISTORY_FACTS:
        found |= {fact.id: fact for fact in pending}
        pending = facts.by_ids(db, facts.linked_by_endings(db, [fact.id for fact in pending]) - found.keys())
    linked = {number for f in found.values() for number in (*f.sources, *(end.message_id for end in f.endings))}
    loaded = {message.id: message for message in [*named, *messages.by_ids(db, linked)] if message.is_channel_memory}
    own_ids = accounts.linked_ids(db, scope.account_id)
    visible = [m for m in loaded.values() if scope.may_see(m) or (m.author_id in own_ids and may_see_own(scope, m))]
    return visible, [fact for fact in found.values() if fact.message_id in loaded]
