"""Tell the core when a room that has a memory gets other readers, or is deleted, even while the bot was offline."""

import logging
from functools import partial

import discord
from discord.abc import GuildChannel

from bots.discord.api import UNKNOWN_CHANNEL, is_refusal
from bots.discord.directory import channel_in
from bots.discord.inbox import OUTLET, Inbox
from bots.discord.rooms import Origin, core_id, discord_id
from core import Room, RoomKind

log = logging.getLogger(__name__)


class RoomWatcher:
    def __init__(self, inbox: Inbox) -> None:
        self._inbox = inbox
        self._assistant = inbox.assistant

    def on_connect(self) -> None:
        """A new session replays nothing, so the listening rooms read what they have missed."""
        self._inbox.background.start(self._assistant.catch_up_channels(OUTLET), "catching up on channels")

    def on_change(self, guild: discord.Guild) -> None:
        """Check a server's rooms after a change to a role, an overwrite or the bot's own access."""
        # Earlier messages are stored first, because each carries its room as it was when the message was sent.
        channel_ids = {channel.id for channel in (*guild.channels, *guild.threads)}
        self._inbox.queue.add(channel_ids, partial(self._check, guild.id, cached=True))
        # No message waits for the rooms that have to be fetched. The key is negative to differ from any channel's.
        self._inbox.queue.add({-guild.id}, partial(self._check, guild.id, cached=False))

    def on_channel_delete(self, channel: GuildChannel) -> None:
        self._inbox.queue.add({channel.id}, partial(self._assistant.delete_room, core_id(channel.id)))
        self.on_change(channel.guild)  # Its archived private threads get no event of their own.

    def on_thread_delete(self, event: discord.RawThreadDeleteEvent) -> None:
        thread_id = core_id(event.thread_id)
        is_forum_post = isinstance(self._inbox.client.get_channel(event.parent_id), discord.ForumChannel)

        async def delete() -> None:
            if event.thread_type is discord.ChannelType.private_thread:
                await self._assistant.delete_room(thread_id)
                return
            await self._assistant.delete_replies(core_id(event.parent_id), thread_id)
            if is_forum_post:  # Any other thread's first message is in the channel, and stays there.
                await self._assistant.delete([thread_id])

        self._inbox.queue.add({event.thread_id}, delete)

    async def _check(self, guild_id: int, *, cached: bool) -> None:
        for room in await self._assistant.channel_rooms(core_id(guild_id)):
            guild, channel_id = self._inbox.client.get_guild(guild_id), discord_id(room.id)
            if guild and not guild.unavailable and cached == bool(guild.get_channel_or_thread(channel_id)):
                await self._check_room(guild, room, channel_id)

    async def _check_room(self, guild: discord.Guild, room: Room, channel_id: int) -> None:
        # An imported room that never listened keeps its memory, and needs nothing of the bot.
        is_listening = await self._assistant.is_listening(room.id)
        unknown = Room(room.space, room.id, RoomKind.UNKNOWN)
        try:
            channel = await channel_in(guild, channel_id)
        except discord.HTTPException as error:
            if not is_refusal(error):
                raise
            await self._assistant.room_changed(unknown)
            if error.code == UNKNOWN_CHANNEL and is_listening:
                await self._assistant.delete_room(room.id)
            return
        if is_listening and not self._inbox.client.intents.message_content:
            log.warning("The memory of channel %s is on, but gets nothing without DISCORD_MESSAGE_CONTENT.", channel_id)
        location = Origin(guild.id, channel_id, 0).locate(channel, self._inbox.settings.discord_member_role)
        source = location.permission_channel
        # A bot that cannot see a channel does not hear of its edits and deletions.
        is_hidden = is_listening and not (source and guild.me and source.permissions_for(guild.me).view_channel)
        await self._assistant.room_changed(unknown if is_hidden else location.room, channel.name)
