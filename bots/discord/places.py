"""Where on Discord something was said: its room, who can read that, and its conversation."""

from collections.abc import Collection
from dataclasses import dataclass

import discord
from discord.abc import GuildChannel

from core import Room, RoomKind


def key(*ids: int | str) -> str:
    """Discord's ids in the form that the core takes."""
    return ":".join(["discord", *map(str, ids)])


@dataclass(frozen=True)
class Place:
    room: Room
    conversation: str
    side_by_side: bool = False
    """Whether several conversations run here, as in a plain channel, so that a reply picks one."""
    thread: discord.Thread | None = None
    ruled_by: GuildChannel | None = None
    """The channel whose permissions hold here, if Discord has described it."""


@dataclass(frozen=True)
class Where:
    """The ids that an event gives."""

    guild_id: int | None
    channel_id: int
    author_id: int
    without_server: RoomKind = RoomKind.DM

    @classmethod
    def of_message(cls, message: discord.Message) -> "Where":
        channel = message.channel
        # `message.guild` is also None for a server that the gateway has not described yet.
        known = message.guild.id if message.guild else None
        guild_id = channel.guild_id if isinstance(channel, discord.PartialMessageable) else known
        return cls(guild_id, channel.id, message.author.id)

    @classmethod
    def of_interaction(cls, interaction: discord.Interaction) -> "Where":
        context = interaction.context
        kind = RoomKind.DM if context.dm_channel else RoomKind.CLOSED if context.private_channel else RoomKind.UNKNOWN
        return cls(interaction.guild_id, interaction.channel_id or 0, interaction.user.id, kind)

    def place(self, channel: object, member_roles: Collection[str]) -> Place:
        """`channel` is all that Discord has told of it, overwrites included, or None."""
        here = key(self.channel_id)
        if self.guild_id is None:
            return Place(Room("", here, self.without_server), here)
        space = key(self.guild_id)
        if not isinstance(channel, discord.Thread):
            ruling = channel if isinstance(channel, GuildChannel) else None
            room = Room(space, here, kind_of(channel, member_roles))
            return Place(room, key(self.channel_id, self.author_id), side_by_side=True, ruled_by=ruling)
        kind = kind_of(channel.parent, member_roles)
        if channel.is_private():
            # Whoever reads its channel can be invited to it.
            kind = RoomKind.CLOSED if kind is RoomKind.OPEN else kind
            return Place(Room(space, here, kind), here, thread=channel, ruled_by=channel.parent)
        # Whoever reads a channel reads its public threads, so they are one room.
        return Place(Room(space, key(channel.parent_id), kind), here, thread=channel, ruled_by=channel.parent)


def kind_of(channel: object, member_roles: Collection[str] = ()) -> RoomKind:
    if not isinstance(channel, GuildChannel) or channel.guild.unavailable:
        return RoomKind.UNKNOWN
    everyone = channel.guild.get_role(channel.guild.id)
    if everyone is None:
        return RoomKind.UNKNOWN
    members = member_roles_of(channel.guild, member_roles)
    if members and channel.permissions_for(everyone).view_channel:
        return RoomKind.OUTSIDERS
    return RoomKind.OPEN if all(_all_read(channel, role) for role in members or [everyone]) else RoomKind.CLOSED


def member_roles_of(guild: discord.Guild, named: Collection[str]) -> list[discord.Role]:
    roles = guild.roles if named else ()
    return [
        role for role in roles if not role.is_default() and (str(role.id) in named or role.name.casefold() in named)
    ]


def moderates(person: discord.User | discord.Member) -> bool:
    """By roles alone: what an overwrite grants holds for one channel."""
    if not isinstance(person, discord.Member) or person.guild.unavailable:
        return False
    return person.guild_permissions.manage_messages or person.guild_permissions.manage_guild


def _all_read(channel: GuildChannel, role: discord.Role) -> bool:
    # The chat of a voice channel is for those who may join it.
    voice = isinstance(channel, discord.VoiceChannel | discord.StageChannel)
    entering = discord.Permissions(view_channel=True, connect=voice)
    reading = entering | discord.Permissions(read_message_history=True)
    given_back = channel.overwrites_for(role).pair()[0].value
    # Without a privileged intent the members are unknown, so any denial may be keeping somebody out.
    denied = any(
        overwrite.pair()[1].value & reading.value & ~(given_back if target.id == channel.guild.id else 0)
        for target, overwrite in channel.overwrites.items()
    )
    adults_only = getattr(channel, "nsfw", False)
    return not (denied or adults_only) and channel.permissions_for(role).is_superset(entering)
