"""Tells the core when the bot is added to a server or removed from one, also while it was off."""

from collections.abc import Collection
from functools import partial

import discord

from bots.discord.inbox import Inbox
from bots.discord.places import key

_LANE = {0}


class Servers:
    def __init__(self, inbox: Inbox) -> None:
        self._inbox = inbox
        self._assistant = inbox.assistant
        self._present: set[int] = set()

    def listed(self) -> None:
        """A login lists all of a shard's servers, those that have an outage too."""
        self._present = {guild.id for guild in self._inbox.client.guilds}
        self._inbox.arrivals.add(_LANE, partial(self._compare, frozenset(self._present)))

    def seen(self, guild: discord.Guild) -> None:
        if guild.id not in self._present:
            self._present.add(guild.id)
            self._inbox.arrivals.add(_LANE, partial(self._add, guild.id))

    def left(self, guild: discord.Guild) -> None:
        self._present.discard(guild.id)
        self._inbox.arrivals.add(_LANE, partial(self._remove, guild.id))

    @property
    def _prefix(self) -> str:
        # By application, so that a start with another bot's token does not look like a removal.
        return f"discord application {self._inbox.client.application_id} is in "

    async def _compare(self, present: Collection[int]) -> None:
        client = self._inbox.client
        before = {int(note.removeprefix(self._prefix)) for note in await self._assistant.kept(self._prefix)}
        for guild_id in before.difference(present):
            if (guild_id >> 22) % (client.shard_count or 1) == (client.shard_id or 0):
                await self._remove(guild_id)
        for guild_id in set(present) - before:
            await self._add(guild_id)

    async def _add(self, guild_id: int) -> None:
        await self._assistant.added_to(key(guild_id))
        await self._assistant.keep(f"{self._prefix}{guild_id}", "yes")

    async def _remove(self, guild_id: int) -> None:
        await self._assistant.removed_from(key(guild_id))
        await self._assistant.keep(f"{self._prefix}{guild_id}", None)
