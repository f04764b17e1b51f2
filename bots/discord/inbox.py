"""Hands what one gateway connection hears to the core, in order, with the room that it was heard in."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import aiohttp
import discord

from bots.background import Background
from bots.discord.arrivals import Arrivals
from bots.discord.history import History
from bots.discord.names import NameResolver
from bots.discord.places import Place, Where
from bots.discord.replies import Replies
from bots.discord.settings import DiscordSettings
from core import Assistant, Incoming, Result, RoomKind

OUTLET = "discord"
_LOOKUP_SECONDS = 3


@dataclass(frozen=True)
class Inbox:
    client: discord.Client
    assistant: Assistant
    settings: DiscordSettings
    replies: Replies
    background: Background
    arrivals: Arrivals
    history: History

    def add(self, where: Where, store: Callable[[Place], Awaitable[object]], asked: Incoming | None = None) -> None:
        """This does not wait, so it reads a room as it was at the event. The author of `asked` hears of a failure."""
        place = self.place(where)
        lookup = None
        if place.room.kind is RoomKind.UNKNOWN and self.client.get_guild(where.guild_id or 0):
            lookup = self.background.start(self._look_up(where.channel_id))

        async def in_its_room() -> None:
            if lookup and (await asyncio.wait([lookup], timeout=_LOOKUP_SECONDS))[0]:
                await store(where.place(lookup.result(), self.settings.discord_member_role))
            else:
                await store(place)

        apology = Result("not_stored", locale=asked.locale if asked else "")
        apologise = partial(self.replies.hint, asked.id, asked.address, apology) if asked else None
        self.arrivals.add({where.channel_id, where.author_id}, in_its_room, apologise)

    def place(self, where: Where) -> Place:
        # Never the channel that comes with a command: it lacks its overwrites, and would look open.
        guild = self.client.get_guild(where.guild_id or 0)
        channel = guild and guild.get_channel_or_thread(where.channel_id)
        return where.place(channel, self.settings.discord_member_role)

    def names(self, where: Where, place: Place) -> NameResolver:
        return NameResolver(self.client, where, place, self.settings.discord_member_role)

    async def _look_up(self, channel_id: int) -> object:
        """A channel that the gateway has not described, such as a thread woken from the archive."""
        with suppress(discord.DiscordException, aiohttp.ClientError, OSError):
            return await self.client.fetch_channel(channel_id)
        return None
