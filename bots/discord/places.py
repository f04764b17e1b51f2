"""Where on Discord something was said: its room, who can read that, and its conversation."""

from dataclasses import dataclass

import discord
from discord.abc import GuildChannel

from core import Room, RoomKind

NO_SERVER = "discord:@me"


def key(*ids: int | str) -> str:
    """Discord's ids in the form that the core takes."""
    return ":".join(["discord", *map(str, ids)])


@dataclass(frozen=True)
class Place:
    room: Room
    conversation: str
    side_by_side: bool = False
    """Whether several conversations run here, as in a plain channel, so that a reply picks one."""


def outside_servers(channel_id: int, kind: RoomKind) -> Place:
    return Place(Room(NO_SERVER, key(channel_id), kind), key(channel_id))


def in_server(guild_id: int, channel_id: int, author_id: int, channel: object) -> Place:
    """`channel` is all that Discord has told of it, overwrites included, or None."""
    if not isinstance(channel, discord.Thread):
        room = Room(key(guild_id), key(channel_id), kind_of(channel))
        return Place(room, key(channel_id, author_id), side_by_side=True)
    if channel.is_private():
        return Place(Room(key(guild_id), key(channel_id), RoomKind.CLOSED), key(channel_id))
    # Whoever reads a channel reads its public threads, so they are one room.
    return Place(Room(key(guild_id), key(channel.parent_id), kind_of(channel.parent)), key(channel_id))


def kind_of(channel: object) -> RoomKind:
    if not isinstance(channel, GuildChannel) or channel.guild.unavailable:
        return RoomKind.UNKNOWN
    everyone = channel.guild.get_role(channel.guild.id)
    if everyone is None:
        return RoomKind.UNKNOWN
    # The chat of a voice channel is for those who may join it.
    voice = isinstance(channel, discord.VoiceChannel | discord.StageChannel)
    entering = discord.Permissions(view_channel=True, connect=voice)
    reading = entering | discord.Permissions(read_message_history=True)
    # Without a privileged intent the members are unknown, so any denial may be keeping somebody out.
    denied = any(overwrite.pair()[1].value & reading.value for overwrite in channel.overwrites.values())
    adults_only = getattr(channel, "nsfw", False)
    if denied or adults_only or not channel.permissions_for(everyone).is_superset(entering):
        return RoomKind.CLOSED
    return RoomKind.OPEN
