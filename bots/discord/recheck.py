"""Check, just before a reply is posted, that its channel still has the audience for which it was written."""

import hashlib
import math
import time
from collections.abc import Mapping

from bots.discord.api import suppress_refusal
from bots.discord.directory import Directory, ServerChannel, channel_in
from bots.discord.rooms import core_id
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


class RoomCheck:
    """Looks up the room of one reply."""

    def __init__(self, directory: Directory, address: Mapping[str, str]) -> None:
        self._directory = directory
        self._address = address
        self._fetched: ServerChannel | None = None
        self._fetched_at = -math.inf

    async def is_safe(self, max_age: float = 0) -> bool:
        """Whether the reply may be posted. A channel that had to be fetched is reused for `max_age` seconds."""
        if "kind" not in self._address:
            return True
        if (channel := await self._channel(max_age)) is None:
            return False
        room = self._directory.locate(channel).room
        if room.kind != self._address["kind"]:
            return False
        return not room.readers.without_history or _digest(room) == self._address["readers"]

    async def _channel(self, max_age: float) -> ServerChannel | None:
        guild_id, channel_id = int(self._address["guild"]), int(self._address["channel"])
        guild = self._directory.live_guild(guild_id)
        if guild and (cached := guild.get_channel_or_thread(channel_id)):
            return cached
        if time.monotonic() - self._fetched_at >= max_age:
            self._fetched = None
            with suppress_refusal():
                self._fetched = await channel_in(await self._directory.guild(guild_id), channel_id)
            self._fetched_at = time.monotonic()
        return self._fetched


def _digest(room: Room) -> str:
    return hashlib.sha256(room.readers.to_text().encode()).hexdigest()[:32]
