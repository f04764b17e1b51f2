"""Read what came before a message in its thread or reply chain. None of it is stored."""

from collections.abc import Awaitable, Collection, Mapping, Sequence
from dataclasses import replace
from datetime import timedelta

import discord
from discord import MessageType
from discord.utils import snowflake_time

from bots.discord import content
from bots.discord.markup import Names
from bots.discord.names import NameResolver, Payload, display_name
from bots.discord.places import Place, Where, key
from bots.discord.sending import refused
from core import Account, Overheard

MOST_READ = 50
LONGEST_CHAIN = 10
_MAX_RECENT = 500
_COMMENT_DELAY = timedelta(seconds=30)

_SPEECH = (MessageType.default.value, MessageType.reply.value, MessageType.chat_input_command.value)
_WITH_CONTENT = (
    *_SPEECH,
    MessageType.context_menu_command.value,
    MessageType.auto_moderation_action.value,
    MessageType.poll_result.value,
)


class History:
    def __init__(self, shards: Sequence[discord.Client], member_roles: Collection[str]) -> None:
        self._shards = shards
        self._member_roles = member_roles
        self._replied_to: dict[str, Payload] = {}
        """By the id of a reply to the bot. Its event can hold content that the channel's history withholds."""
        self._last_forward: dict[tuple[int, int], int] = {}
        """By channel and author."""

    def note_unaddressed(self, message: discord.Message, payload: Payload) -> None:
        """Discord sends the comment on a forward as a second message, so the forward's id is kept until then."""
        sender = message.channel.id, message.author.id
        self._last_forward.pop(sender, None)
        if payload.get("message_snapshots"):
            _put_bounded(self._last_forward, sender, message.id)

    def address_for(self, message: discord.Message, payload: Payload, place: Place) -> dict[str, str]:
        """The part of an address that `read` needs. It is empty if the author may not read the history."""
        author, channel = message.author, place.ruled_by
        if place.room.space and not (
            channel and isinstance(author, discord.Member) and channel.permissions_for(author).read_message_history
        ):
            return {}
        address = {"before": str(message.id), "server": place.room.space.removeprefix(key(""))}
        forward_id = self._last_forward.pop((message.channel.id, author.id), None)
        if replied_id := _replied_id(payload):
            address["chain"] = replied_id
            if replied := payload.get("referenced_message"):
                _put_bounded(self._replied_to, str(message.id), replied)
        elif forward_id and timedelta() <= message.created_at - snowflake_time(forward_id) < _COMMENT_DELAY:
            address["chain"] = str(forward_id)
        if place.thread and "chain" in address:
            address["thread"] = "yes"
        return address if place.thread or "chain" in address else {}

    async def read(self, address: Mapping[str, str]) -> list[Overheard]:
        if "before" not in address:
            return []
        where = Where(int(address["server"] or 0) or None, int(address["channel"]), int(address["user"]))
        client = next((shard for shard in self._shards if shard.get_guild(where.guild_id or 0)), self._shards[0])
        in_thread = "thread" in address or "chain" not in address
        channel: object = client.get_channel(where.channel_id)
        if in_thread and channel is None:
            channel = await _unless_refused(client.fetch_channel(where.channel_id))
        place = where.place(channel, self._member_roles)

        recent = await _messages_before(client, where.channel_id, int(address["before"]))
        chain = await self._reply_chain(client, address, recent) if "chain" in address else []
        messages = await _thread_messages(client, where.channel_id, recent, chain) if in_thread else chain
        messages = [message for message in messages if message["type"] in _WITH_CONTENT]
        names = await NameResolver(client, where, place, self._member_roles).for_messages(messages)

        earlier = [_as_context(client, each, where, names, place.thread) for each in reversed(messages)]
        return _with_title(earlier, place.thread, address["before"]) if place.thread else earlier

    async def _reply_chain(
        self, client: discord.Client, address: Mapping[str, str], recent: Sequence[Payload]
    ) -> list[Payload]:
        """The latest first."""
        known = {message["id"]: message for message in recent}
        embedded = self._replied_to.get(address["before"])
        chain: list[Payload] = []
        wanted: str | None = address["chain"]
        while wanted and len(chain) < LONGEST_CHAIN:
            message = known.get(wanted) or await _unless_refused(client.http.get_message(address["channel"], wanted))
            if embedded and not (message and content.render(message, Names())):
                message = embedded
            if message is None:
                break
            chain.append(message)
            wanted, embedded = _replied_id(message), message.get("referenced_message")
            if wanted and embedded:
                known.setdefault(wanted, embedded)
        return chain


async def is_alone_with_bot(client: discord.Client, message: discord.Message) -> bool:
    """Ask Discord whether anybody else has spoken in a thread: they may have done so while the bot was off."""
    recent = await _messages_before(client, message.channel.id, message.id)
    earlier = [each for each in recent if each["type"] in _SPEECH]
    people = {int(each["author"]["id"]) for each in earlier if content.is_by_a_person(each)}
    present = {int(user["id"]) for each in earlier for user in (each["author"], *each.get("mentions", ()))}
    return people <= {message.author.id} and client.user is not None and client.user.id in present


def overheard(
    client: discord.Client, message: Payload, where: Where, names: Names, thread: discord.Thread | None
) -> Overheard:
    author, shown = message["author"], content.render(message, names, thread)
    return Overheard(
        id=key(message["id"]),
        account=Account("discord", author["id"]) if content.is_by_a_person(message) else None,
        name=display_name(author, message.get("member")),
        text=shown.text,
        time=snowflake_time(int(message["id"])),
        link=content.message_link(where.guild_id, message["channel_id"], message["id"]),
        from_bot=client.user is not None and int(author["id"]) == client.user.id,
        forwarded=shown.forwarded,
        attachments=shown.attachments,
    )


def _as_context(
    client: discord.Client, message: Payload, where: Where, names: Names, thread: discord.Thread | None
) -> Overheard:
    said = overheard(client, message, where, names, thread)
    has_content = said.text or said.forwarded or said.attachments
    return replace(said, text=content.with_activity(said.text, message)) if has_content else said


def _with_title(earlier: list[Overheard], thread: discord.Thread, question_id: str) -> list[Overheard]:
    """Put the title first if no message carries it. It has the first message's id, and so is erased with it."""
    first_id = key(thread.id)
    if first_id in (key(question_id), *(said.id for said in earlier)):
        return earlier
    title = Overheard(
        id=first_id, account=None, name="Discord", text=content.title(thread), time=snowflake_time(thread.id)
    )
    return [title, *earlier[1 - MOST_READ :]]


async def _thread_messages(
    client: discord.Client, thread_id: int, recent: Sequence[Payload], chain: Sequence[Payload]
) -> list[Payload]:
    """The latest first, but led by the message replied to: its files are the ones that the question is about."""
    pinned = {message["id"]: message for message in chain}
    if len(recent) == MOST_READ and (first := await _first_message(client, thread_id)):
        pinned.setdefault(first["id"], first)
    others = [message for message in recent if message["id"] not in pinned][: MOST_READ - len(pinned)]
    rest = [*list(pinned.values())[len(chain[:1]) :], *others]
    return [*chain[:1], *sorted(rest, key=lambda message: int(message["id"]), reverse=True)]


async def _first_message(client: discord.Client, thread_id: int) -> Payload | None:
    found = await _unless_refused(client.http.logs_from(thread_id, 1, after=thread_id - 1))
    return _unwrap_starter(found[0]) if found else None


async def _messages_before(client: discord.Client, channel_id: int, message_id: int) -> list[Payload]:
    """The latest first."""
    found = await _unless_refused(client.http.logs_from(channel_id, MOST_READ, before=message_id))
    return [_unwrap_starter(message) for message in found or ()]


def _unwrap_starter(message: Payload) -> Payload:
    """The message from which a thread was started appears in that thread only as a reference."""
    is_starter = message["type"] == MessageType.thread_starter_message.value
    return (message.get("referenced_message") if is_starter else None) or message


def _replied_id(message: Payload) -> str | None:
    reference = message.get("message_reference") or {}
    return reference.get("message_id") if message["type"] == MessageType.reply.value else None


def _put_bounded[K, V](recent: dict[K, V], name: K, value: V) -> None:
    recent[name] = value
    if len(recent) > _MAX_RECENT:
        del recent[next(iter(recent))]


async def _unless_refused[T](request: Awaitable[T]) -> T | None:
    try:
        return await request
    except discord.HTTPException as error:
        if not refused(error):
            raise
        return None
