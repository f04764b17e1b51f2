"""Find the server or channel of a room, in the gateway's cache or else by asking Discord.

A reply or a job of channel memory can run before the gateway has connected, or in a process that holds another shard.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Protocol

import discord
from discord.abc import GuildChannel

from bots.discord.rooms import Location, Origin

type ServerChannel = GuildChannel | discord.Thread


class GuildCache(Protocol):
    def get_channel(self, channel_id: int, /) -> object: ...

    def live_guild(self, guild_id: int) -> discord.Guild | None: ...


@dataclass(frozen=True)
class Directory:
    client: discord.Client
    shards: Sequence[GuildCache]
    member_roles: Collection[str]

    def live_guild(self, guild_id: int) -> discord.Guild | None:
        return next(filter(None, (shard.live_guild(guild_id) for shard in self.shards)), None)

    async def guild(self, guild_id: int) -> discord.Guild:
        """Return a server with its present roles and channels."""
        if guild := self.live_guild(guild_id):
            return guild
        guild = await self.client.fetch_guild(guild_id, with_counts=False)
        for channel in await guild.fetch_channels():
            guild._add_channel(channel)
        return guild

    async def channel(self, channel_id: int) -> ServerChannel:
        for shard in self.shards:
            cached = shard.get_channel(channel_id)
            if isinstance(cached, GuildChannel | discord.Thread) and shard.live_guild(cached.guild.id):
                return cached
        described = await self.client.http.get_channel(channel_id)
        return await channel_in(await self.guild(int(str(described.get("guild_id")))), channel_id)

    def locate(self, channel: ServerChannel) -> Location:
        return Origin(channel.guild.id, channel.id, 0).locate(channel, self.member_roles)


async def channel_in(guild: discord.Guild, channel_id: int) -> ServerChannel:
    """An archived thread is not in the cache."""
    return guild.get_channel_or_thread(channel_id) or await guild.fetch_channel(channel_id)


def can_read_history(channel: ServerChannel, member: discord.Member) -> bool:
    """Go by the channel's permissions. A private thread also needs an invitation, which they do not show."""
    source = channel.parent if isinstance(channel, discord.Thread) else channel
    if source is None:
        return False
    is_voice = isinstance(source, discord.VoiceChannel | discord.StageChannel)
    needed = discord.Permissions(view_channel=True, read_message_history=True, connect=is_voice)
    return source.permissions_for(member).is_superset(needed)
