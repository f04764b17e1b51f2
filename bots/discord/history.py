"""Read the earlier messages of a thread or reply chain as context for one answer. None of them is stored."""

from collections.abc import Awaitable, Collection, Mapping, Sequence
from dataclasses import replace
from datetime import timedelta

import discord
from discord import MessageType
from discord.utils import snowflake_time

from bots.discord import content
from bots.discord.api import Payload, suppress_refusal
from bots.discord.markup import NameResolver, Names, display_name
from bots.discord.rooms import Location, Origin, account_of, core_id
from core import Overheard

MAX_MESSAGES = 50
MAX_REPLY_CHAIN = 10
_MAX_CACHE_ENTRIES = 500
_MAX_COMMENT_DELAY = timedelta(seconds=30)

_CHAT_TYPES = (MessageType.default.value, MessageType.reply.value, MessageType.chat_input_command.value)
_TYPES_WITH_CONTENT = (
    *_CHAT_TYPES,
    MessageType.context_menu_command.value,
    MessageType.auto_moderation_action.value,
    MessageType.poll_result.value,
)


class HistoryReader:
    def __init__(self, shards: Sequence[discord.Client], member_roles: Collection[str]) -> None:
        self._shards = shards
        self._member_roles = member_roles
        self._replied_to: dict[str, Payload] = {}
        """The message replied to, by the reply's id. A reply's event can include content that the history omits."""
        self._last_forward: dict[tuple[int, int], int] = {}
        """The id of a forward that may get a comment, by channel and author."""

    def track_forward(self, message: discord.Message, payload: Payload) -> None:
        """Discord sends the comment on a forward as a second message, so the forward's id is kept until then."""
        sender = message.channel.id, message.author.id
        self._last_forward.pop(sender, None)
        if payload.get("message_snapshots"):
            _put_bounded(self._last_forward, sender, message.id)

    def address_for(self, message: discord.Message, payload: Payload, location: Location) -> dict[str, str]:
        """Return the address fields that `read` needs, or none if the author may not read the history."""
        author = message.author
        if not _may_read_history(author, location):
            return {}
        address = {"before": str(message.id), "server": location.room.space.removeprefix(core_id(""))}
        forward_id = self._last_forward.pop((message.channel.id, author.id), None)
        if replied_id := _replied_id(payload):
            address["chain"] = replied_id
            if replied := payload.get("referenced_message"):
                _put_bounded(self._replied_to, str(message.id), replied)
        elif forward_id and timedelta() <= message.created_at - snowflake_time(forward_id) < _MAX_COMMENT_DELAY:
            address["chain"] = str(forward_id)
        if location.thread and "chain" in address:
            address["thread"] = "yes"
        return address if location.thread or "chain" in address else {}

    async def read(self, address: Mapping[str, str]) -> list[Overheard]:
        if "before" not in address:
            return []
        origin = Origin(int(address["server"] or 0) or None, int(address["channel"]), int(address["user"]))
        client = next((shard for shard in self._shards if shard.get_guild(origin.guild_id or 0)), self._shards[0])
        in_thread = "thread" in address or "chain" not in address
        channel: object = client.get_channel(origin.channel_id)
        if in_thread and channel is None:
            channel = await _unless_refused(client.fetch_channel(origin.channel_id))
        location = origin.locate(channel, self._member_roles)

        recent = await _messages_before(client, origin.channel_id, int(address["before"]))
        chain = await self._reply_chain(client, address, recent) if "chain" in address else []
        messages = await _thread_messages(client, origin.channel_id, recent, chain) if in_thread else chain
        messages = [message for message in messages if message["type"] in _TYPES_WITH_CONTENT]
        names = await NameResolver(client, origin, location, self._member_roles).for_messages(messages)

        earlier = [_as_context(client, message, origin, names, location.thread) for message in reversed(messages)]
        return _with_title(earlier, location.thread, address["before"]) if location.thread else earlier

    async def _reply_chain(
        self, client: discord.Client, address: Mapping[str, str], recent: Sequence[Payload]
    ) -> list[Payload]:
        """Follow replies back from the message replied to, and return them newest first."""
        by_id = {message["id"]: message for message in recent}
        embedded = self._replied_to.get(address["before"])
        chain: list[Payload] = []
        next_id: str | None = address["chain"]
        while next_id and len(chain) < MAX_REPLY_CHAIN:
            message = by_id.get(next_id) or await _unless_refused(client.http.get_message(address["channel"], next_id))
            if embedded and not (message and content.render(message, Names())):
                message = embedded
            if message is None:
                break
            chain.append(message)
            next_id, embedded = _replied_id(message), message.get("referenced_message")
            if next_id and embedded:
                by_id.setdefault(next_id, embedded)
        return chain


async def is_alone_with_bot(client: discord.Client, message: discord.Message) -> bool:
    """Ask Discord whether anybody else has spoken in a thread: they may have done so while the bot was offline."""
    recent = await _messages_before(client, message.channel.id, message.id)
    earlier = [post for post in recent if post["type"] in _CHAT_TYPES]
    people = {int(post["author"]["id"]) for post in earlier if content.is_by_a_person(post)}
    participants = {int(user["id"]) for post in earlier for user in (post["author"], *post.get("mentions", ()))}
    return people <= {message.author.id} and client.user is not None and client.user.id in participants


def to_overheard(
    client: discord.Client, message: Payload, origin: Origin, names: Names, thread: discord.Thread | None
) -> Overheard:
    author, rendered = message["author"], content.render(message, names, thread)
    return Overheard(
        id=core_id(message["id"]),
        account=account_of(author["id"]) if content.is_by_a_person(message) else None,
        name=display_name(author, message.get("member")),
        text=rendered.text,
        time=snowflake_time(int(message["id"])),
        link=content.message_link(origin.guild_id, message["channel_id"], message["id"]),
        from_bot=client.user is not None and int(author["id"]) == client.user.id,
        forwarded=rendered.forwarded,
        attachments=rendered.attachments,
    )


def _may_read_history(author: discord.User | discord.Member, location: Location) -> bool:
    if not location.room.space:
        return True
    if location.permission_channel is None or not isinstance(author, discord.Member):
        return False
    return location.permission_channel.permissions_for(author).read_message_history


def _as_context(
    client: discord.Client, message: Payload, origin: Origin, names: Names, thread: discord.Thread | None
) -> Overheard:
    overheard = to_overheard(client, message, origin, names, thread)
    has_content = overheard.text or overheard.forwarded or overheard.attachments
    return replace(overheard, text=content.with_activity(overheard.text, message)) if has_content else overheard


def _with_title(earlier: list[Overheard], thread: discord.Thread, question_id: str) -> list[Overheard]:
    """Prepend the thread's title if no message includes it, under the first message's id, to be erased with that."""
    first_id = core_id(thread.id)
    if first_id in (core_id(question_id), *(message.id for message in earlier)):
        return earlier
    title = Overheard(
        id=first_id, account=None, name="Discord", text=content.thread_title(thread), time=snowflake_time(thread.id)
    )
    return [title, *earlier[1 - MAX_MESSAGES :]]


async def _thread_messages(
    client: discord.Client, thread_id: int, recent: Sequence[Payload], chain: Sequence[Payload]
) -> list[Payload]:
    """Select a thread's messages, newest first. The one replied to leads, since the question is about its files."""
    replied_to = chain[:1]
    required = {message["id"]: message for message in chain}
    if len(recent) == MAX_MESSAGES and (first := await _first_message(client, thread_id)):
        required.setdefault(first["id"], first)
    others = [message for message in recent if message["id"] not in required][: MAX_MESSAGES - len(required)]
    rest = [*list(required.values())[len(replied_to) :], *others]
    return [*replied_to, *sorted(rest, key=lambda message: int(message["id"]), reverse=True)]


async def _first_message(client: discord.Client, thread_id: int) -> Payload | None:
    page = await _unless_refused(client.http.logs_from(thread_id, 1, after=thread_id - 1))
    return _unwrap_starter(page[0]) if page else None


async def _messages_before(client: discord.Client, channel_id: int, message_id: int) -> list[Payload]:
    """Fetch the messages before this one, newest first."""
    page = await _unless_refused(client.http.logs_from(channel_id, MAX_MESSAGES, before=message_id))
    return [_unwrap_starter(message) for message in page or ()]


def _unwrap_starter(message: Payload) -> Payload:
    """The message from which a thread was started appears in that thread only as a reference."""
    is_starter = message["type"] == MessageType.thread_starter_message.value
    return (message.get("referenced_message") if is_starter else None) or message


def _replied_id(message: Payload) -> str | None:
    reference = message.get("message_reference") or {}
    return reference.get("message_id") if message["type"] == MessageType.reply.value else None


def _put_bounded[K, V](cache: dict[K, V], key: K, value: V) -> None:
    cache[key] = value
    if len(cache) > _MAX_CACHE_ENTRIES:
        del cache[next(iter(cache))]


async def _unless_refused[T](request: Awaitable[T]) -> T | None:
    with suppress_refusal():
        return await request
    return None
