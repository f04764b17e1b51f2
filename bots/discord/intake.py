"""Picks out what is addressed to the bot, and hands it to the core."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import aiohttp
import discord

from bots.discord.arrivals import Arrivals
from bots.discord.background import Background
from bots.discord.commands import typed
from bots.discord.places import Place, in_server, key, outside_servers
from bots.discord.replies import Replies, address_of_command, address_of_message
from bots.discord.text import readable, without_address
from core import Account, Assistant, Incoming, RoomKind

OUTLET = "discord"
_SPEECH = (discord.MessageType.default, discord.MessageType.reply)
_LOOKUP_SECONDS = 3
_MAX_HINTED = 10_000


class Intake:
    """`hear` and `hear_command` do not wait, so they read a room as it was when the words were said."""

    def __init__(self, client: discord.Client, assistant: Assistant, replies: Replies, background: Background) -> None:
        self._client = client
        self._assistant = assistant
        self._replies = replies
        self._background = background
        self._arrivals = Arrivals(background)
        self._hinted: set[int] = set()

    def hear(self, message: discord.Message) -> None:
        me, author, channel = self._client.user, message.author, message.channel
        if me is None or author.bot or author.system or message.webhook_id or message.type not in _SPEECH:
            return
        guild_id = _guild_id(message)
        role = message.guild.self_role if message.guild else None
        answered = _post_answered(message, me.id)
        readable_to_me = guild_id is None or me in message.mentions
        by_role = role in message.role_mentions
        if not (readable_to_me or by_role or answered):
            return
        if not (readable_to_me or message.content):
            self._explain_blank(message, by_role=by_role)
            return

        people = {person.id: person.display_name for person in message.mentions}
        text = without_address(message.content, me.id, role.id if role else None)
        place = self._place(guild_id, channel.id, author.id, RoomKind.DM)
        incoming = Incoming(
            id=key(message.id),
            account=Account("discord", str(author.id)),
            name=author.display_name,
            room=place.room,
            conversation=place.conversation,
            text=readable(text, people, message.guild),
            time=message.created_at,
            outlet=OUTLET,
            address=address_of_message(message),
            link=message.jump_url,
        )
        self._journal(incoming, place, guild_id, channel.id, answered)

    def hear_command(self, interaction: discord.Interaction) -> None:
        channel_id, user = interaction.channel_id, interaction.user
        if interaction.type is not discord.InteractionType.application_command or channel_id is None:
            return
        self._replies.defer(interaction)
        data: Mapping[str, Any] = interaction.data or {}
        place = self._place(interaction.guild_id, channel_id, user.id, _kind_without_server(interaction))
        incoming = Incoming(
            id=key(interaction.id),
            account=Account("discord", str(user.id)),
            name=user.display_name,
            room=place.room,
            conversation=place.conversation,
            text=readable(typed(data), _people_named(data), interaction.guild),
            time=interaction.created_at,
            outlet=OUTLET,
            address=address_of_command(interaction),
            locale=str(interaction.locale.value),
        )
        self._journal(incoming, place, interaction.guild_id, channel_id, None)

    def _place(self, guild_id: int | None, channel_id: int, author_id: int, otherwise: RoomKind) -> Place:
        if guild_id is None:
            return outside_servers(channel_id, otherwise)
        # Never the channel that comes with a command: it lacks its overwrites, and would look open.
        guild = self._client.get_guild(guild_id)
        return in_server(guild_id, channel_id, author_id, guild and guild.get_channel_or_thread(channel_id))

    def _journal(
        self, incoming: Incoming, place: Place, guild_id: int | None, channel_id: int, answered: int | None
    ) -> None:
        author_id = int(incoming.account.id)
        lookup = None
        if guild_id is not None and place.room.kind is RoomKind.UNKNOWN:
            lookup = self._background.start(self._look_up(channel_id))

        async def store() -> None:
            here = place
            if lookup and guild_id and (await asyncio.wait([lookup], timeout=_LOOKUP_SECONDS))[0]:
                here = in_server(guild_id, channel_id, author_id, lookup.result())
            conversation = here.conversation
            if answered and here.side_by_side:
                conversation = await self._assistant.conversation_of(key(answered)) or conversation
            await self._assistant.receive(replace(incoming, room=here.room, conversation=conversation))

        apologise = partial(self._replies.hint, incoming.id, incoming.address, "discord_not_stored")
        self._arrivals.add({channel_id, author_id}, store, apologise)

    async def _look_up(self, channel_id: int) -> object:
        """A channel that the gateway has not described, such as a thread woken from the archive."""
        with suppress(discord.DiscordException, aiohttp.ClientError, OSError):
            return await self._client.fetch_channel(channel_id)
        return None

    def _explain_blank(self, message: discord.Message, *, by_role: bool) -> None:
        """Without the privileged intent, Discord withholds the text of what does not ping the bot itself."""
        if not by_role:
            # A reply without a ping may well be meant for the others, so each person is told only once.
            if message.author.id in self._hinted:
                return
            if len(self._hinted) >= _MAX_HINTED:
                self._hinted.clear()
            self._hinted.add(message.author.id)
        words = "discord_blank_role" if by_role else "discord_blank_reply"
        self._background.start(self._replies.hint(key(message.id), address_of_message(message), words))


def _guild_id(message: discord.Message) -> int | None:
    # `message.guild` is also None for a server that the gateway has not described yet.
    if isinstance(message.channel, discord.PartialMessageable):
        return message.channel.guild_id
    return message.guild.id if message.guild else None


def _post_answered(message: discord.Message, bot_id: int) -> int | None:
    """The bot's post to which this message is a reply."""
    post = message.reference.resolved if message.reference else None
    replying = message.type is discord.MessageType.reply
    return post.id if replying and isinstance(post, discord.Message) and post.author.id == bot_id else None


def _kind_without_server(interaction: discord.Interaction) -> RoomKind:
    if interaction.context.dm_channel:
        return RoomKind.DM
    return RoomKind.CLOSED if interaction.context.private_channel else RoomKind.UNKNOWN


def _people_named(data: Mapping[str, Any]) -> dict[int, str]:
    resolved = data.get("resolved", {})
    members = resolved.get("members", {})
    return {
        int(user_id): members.get(user_id, {}).get("nick") or user.get("global_name") or user["username"]
        for user_id, user in resolved.get("users", {}).items()
    }
