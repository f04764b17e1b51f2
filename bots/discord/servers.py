"""Keep track of the servers that the bot is in."""

from functools import partial

import discord

from bots.discord.inbox import Inbox
from bots.discord.rooms import Origin, core_id, discord_id
from core import Room

_SERVER_EVENTS_KEY = 0
"""The ordering key for joining and leaving servers. No channel or user has this id."""


class ServerTracker:
    """Tells the core when the bot is added to a server or removed from one, including while it was offline."""

    def __init__(self, inbox: Inbox) -> None:
        self._inbox = inbox
        self._client = inbox.client
        self._assistant = inbox.assistant
        self._queue = inbox.queue
        self._guild_ids: set[int] = set()

    def on_connect(self) -> None:
        """Compare the stored servers with those listed at login, a list that includes servers with an outage."""
        self._guild_ids = {guild.id for guild in self._client.guilds}
        self._queue.add({_SERVER_EVENTS_KEY}, partial(self._sync, frozenset(self._guild_ids)))

    def record_readers(self, guild: discord.Guild) -> None:
        def find_room(room_id: str) -> Room | None:
            channel_id = discord_id(room_id)
            return self._inbox.locate(Origin(guild.id, channel_id, 0)).room if channel_id else None

        # The server's messages wait for this, so that a room that was stored without readers keeps its audience.
        channel_ids = {channel.id for channel in (*guild.channels, *guild.threads)}
        self._queue.add(channel_ids, partial(self._assistant.record_readers, core_id(guild.id), find_room))

    def on_join(self, guild: discord.Guild) -> None:
        if guild.id not in self._guild_ids:
            self._guild_ids.add(guild.id)
            self._queue.add({_SERVER_EVENTS_KEY}, partial(self._record_join, guild.id))

    def on_remove(self, guild: discord.Guild) -> None:
        self._guild_ids.discard(guild.id)
        self._queue.add({_SERVER_EVENTS_KEY}, partial(self._record_removal, guild.id))

    @property
    def _key_prefix(self) -> str:
        # Keyed by application, so that starting with another bot's token does not look like a removal.
        return f"discord application {self._client.application_id} is in "

    async def _sync(self, current_ids: frozenset[int]) -> None:
        stored_ids = {int(key.removeprefix(self._key_prefix)) for key in await self._assistant.kept(self._key_prefix)}
        for guild_id in stored_ids - current_ids:
            if self._inbox.is_on_this_shard(guild_id):
                await self._record_removal(guild_id)
        for guild_id in current_ids - stored_ids:
            await self._record_join(guild_id)

    async def _record_join(self, guild_id: int) -> None:
        await self._assistant.added_to(core_id(guild_id))
        await self._assistant.keep(f"{self._key_prefix}{guild_id}", "yes")

    async def _record_removal(self, guild_id: int) -> None:
        await self._assistant.removed_from(core_id(guild_id))
        await self._assistant.keep(f"{self._key_prefix}{guild_id}", None)
