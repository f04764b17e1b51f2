"""Map Discord's servers, channels and threads to the core's rooms and conversations."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Self

import discord
from discord.abc import GuildChannel

from bots.discord.readers import readers_of
from core import Account, Room, RoomKind


def core_id(*discord_ids: int | str) -> str:
    """Build the id by which the core knows a Discord message, channel, server or conversation."""
    return ":".join(["discord", *map(str, discord_ids)])


def discord_id(core_key: str) -> int:
    """Return the id of the server or channel that the core knows by this key, or 0 if it is not one of Discord's."""
    platform, _, number = core_key.partition(":")
    return int(number) if platform == "discord" and number.isdecimal() else 0


def account_of(user_id: int | str) -> Account:
    return Account("discord", str(user_id))


@dataclass(frozen=True)
class Location:
    """The room and the conversation that an event belongs to."""

    room: Room
    conversation: str
    has_parallel_conversations: bool = False
    """True in a plain channel, where each person has a conversation and a reply selects which one to join."""
    thread: discord.Thread | None = None
    permission_channel: GuildChannel | None = None
    """The channel whose permissions apply (for a thread, its parent), or None if Discord has not described it."""

    @property
    def room_name(self) -> str:
        channel = self.thread if self.thread and self.thread.is_private() else self.permission_channel
        return channel.name if channel else ""

    @property
    def thread_id(self) -> str:
        """The core's id for a public thread, which is that of its first message. A private thread is a whole room."""
        return self.conversation if self.thread and not self.thread.is_private() else ""


@dataclass(frozen=True)
class Origin:
    """The server, channel and author of an event, by id."""

    guild_id: int | None
    channel_id: int
    author_id: int
    kind_outside_server: RoomKind = RoomKind.DM
    """The kind of room to use when there is no `guild_id`."""

    @classmethod
    def of_message(cls, message: discord.Message) -> Self:
        channel = message.channel
        if isinstance(channel, discord.PartialMessageable):
            # `message.guild` is None for a server that the gateway has not described yet.
            guild_id = channel.guild_id
        else:
            guild_id = message.guild.id if message.guild else None
        return cls(guild_id, channel.id, message.author.id)

    @classmethod
    def of_interaction(cls, interaction: discord.Interaction) -> Self:
        if interaction.context.dm_channel:
            kind = RoomKind.DM
        elif interaction.context.private_channel:
            kind = RoomKind.CLOSED
        else:
            kind = RoomKind.UNKNOWN
        return cls(interaction.guild_id, interaction.channel_id or 0, interaction.user.id, kind)

    def locate(self, channel: object, member_roles: Collection[str]) -> Location:
        """Find the room and conversation. `channel` must include its permission overwrites, or else be None."""
        channel_id = core_id(self.channel_id)
        if self.guild_id is None:
            return Location(Room("", channel_id, self.kind_outside_server), channel_id)
        space = core_id(self.guild_id)
        if not isinstance(channel, discord.Thread):
            return Location(
                _room(space, channel_id, room_kind(channel, member_roles), channel),
                conversation=core_id(self.channel_id, self.author_id),
                has_parallel_conversations=True,
                permission_channel=channel if isinstance(channel, GuildChannel) else None,
            )
        parent_kind = room_kind(channel.parent, member_roles)
        if channel.is_private():
            # Anybody who can read the parent can be invited, so a parent with outsiders passes that kind on.
            kind = RoomKind.CLOSED if parent_kind is RoomKind.OPEN else parent_kind
            room = _room(space, channel_id, kind, channel.parent, is_private_thread=True)
        else:
            # Anybody who can read a channel can read its public threads, so they form one room.
            room = _room(space, core_id(channel.parent_id), parent_kind, channel.parent)
        return Location(room, conversation=channel_id, thread=channel, permission_channel=channel.parent)


def _room(space: str, room_id: str, kind: RoomKind, channel: object, *, is_private_thread: bool = False) -> Room:
    if kind in (RoomKind.CLOSED, RoomKind.OUTSIDERS) and isinstance(channel, GuildChannel):
        return Room(space, room_id, kind, readers_of(channel, in_private_thread=is_private_thread))
    return Room(space, room_id, kind)


def room_kind(channel: object, member_roles: Collection[str] = ()) -> RoomKind:
    """Classify a server's channel by who can read it."""
    if not isinstance(channel, GuildChannel) or channel.guild.unavailable:
        return RoomKind.UNKNOWN
    everyone = channel.guild.get_role(channel.guild.id)
    if everyone is None:
        return RoomKind.UNKNOWN
    roles = find_roles(channel.guild, member_roles)
    if roles and channel.permissions_for(everyone).view_channel:
        return RoomKind.OUTSIDERS
    if all(_whole_role_can_read(channel, role) for role in roles or [everyone]):
        return RoomKind.OPEN
    return RoomKind.CLOSED


def find_roles(guild: discord.Guild, names_or_ids: Collection[str]) -> list[discord.Role]:
    """Find a server's roles by id or case-folded name. `@everyone` never matches."""
    if not names_or_ids:
        return []
    roles = (role for role in guild.roles if not role.is_default())
    return [role for role in roles if str(role.id) in names_or_ids or role.name.casefold() in names_or_ids]


def is_moderator(person: discord.User | discord.Member) -> bool:
    """Only server-wide permissions count, because an overwrite grants rights in one channel alone."""
    if not isinstance(person, discord.Member) or person.guild.unavailable:
        return False
    return person.guild_permissions.manage_messages or person.guild_permissions.manage_guild


def _whole_role_can_read(channel: GuildChannel, role: discord.Role) -> bool:
    if getattr(channel, "nsfw", False):
        return False
    # Reading a voice channel's chat requires the permission to join it.
    is_voice = isinstance(channel, discord.VoiceChannel | discord.StageChannel)
    to_enter = discord.Permissions(view_channel=True, connect=is_voice)
    to_read = to_enter | discord.Permissions(read_message_history=True)
    allowed_to_role, _ = channel.overwrites_for(role).pair()
    # Members cannot be listed without a privileged intent, so any denial may be excluding one of them.
    for target, overwrite in channel.overwrites.items():
        _, denied = overwrite.pair()
        if target.id == channel.guild.id:
            # The role's own overwrite overrides a denial to @everyone.
            denied.value &= ~allowed_to_role.value
        if denied.value & to_read.value:
            return False
    return channel.permissions_for(role).is_superset(to_enter)
