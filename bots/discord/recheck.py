"""Check, just before a reply is posted, that its channel still has the audience for which it was written."""

import hashlib
import math
import time
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field

import discord

from bots.discord.api import is_permanent
from bots.discord.rooms import Origin, core_id
from core import Room, RoomKind


def address_fields(room: Room) -> dict[str, str]:
    """Return what `RoomCheck` needs in a reply's address. A reply in a room of unknown kind uses no memory."""
    if not room.space or room.kind is RoomKind.UNKNOWN:
        return {}
    return {"guild": room.space.removeprefix(core_id("")), "kind": room.kind, "readers": _digest(room)}


def restriction_of(room: Room) -> str:
    """Return a short value that changes with a restricted room's readers. It is empty for any other room."""
    return _digest(room) if room.kind in (RoomKind.CLOSED, RoomKind.OUTSIDERS) else ""


def may_have_widened(room: Room, earlier_restriction: str) -> bool:
    """Whether people may have been let in who cannot read what was said before, or the room has become open."""
    is_risky = room.kind is RoomKind.OPEN or bool(room.readers.without_history)
    return is_risky and restriction_of(room) != earlier_restriction


@dataclass
class RoomCheck:
    """Looks up the room of one reply."""

    client: discord.Client
    live_guild: Callable[[int], discord.Guild | None]
    """Returns a server from the cache, provided that the gateway is keeping it up to date."""
    member_roles: Collection[str]
    address: Mapping[str, str]
    _fetched: object = field(default=None, init=False)
    _fetched_at: float = field(default=-math.inf, init=False)

    async def is_safe(self, max_age: float = 0) -> bool:
        """Whether the reply may be posted. A channel that had to be fetched is reused for `max_age` seconds."""
        if "kind" not in self.address:
            return True
        guild_id, channel_id = int(self.address["guild"]), int(self.address["channel"])
        guild = self.live_guild(guild_id)
        channel: object = guild.get_channel_or_thread(channel_id) if guild else None
        if channel is None:
            if time.monotonic() - self._fetched_at >= max_age:
                self._fetched = await self._fetch_channel(guild, guild_id, channel_id)
                self._fetched_at = time.monotonic()
            channel = self._fetched
        room = Origin(guild_id, channel_id, 0).locate(channel, self.member_roles).room
        if room.kind != self.address["kind"]:
            return False
        return not room.readers.without_history or _digest(room) == self.address["readers"]

    async def _fetch_channel(self, guild: discord.Guild | None, guild_id: int, channel_id: int) -> object:
        """Fetch a channel with its server's roles and a thread's parent. Returns None if Discord refuses."""
        try:
            if guild:
                return await guild.fetch_channel(channel_id)
            guild = await self.client.fetch_guild(guild_id, with_counts=False)
            channel = await guild.fetch_channel(channel_id)
            if isinstance(channel, discord.Thread):
                parent = await guild.fetch_channel(channel.parent_id)
                if not isinstance(parent, discord.Thread):
                    guild._add_channel(parent)  # A fetched server has no channels, and a thread looks there.
        except discord.HTTPException as error:
            if not is_permanent(error):
                raise
            return None
        return channel


def _digest(room: Room) -> str:
    return hashlib.sha256(room.readers.to_text().encode()).hexdigest()[:32]
