"""Find the names of the users, roles and channels that messages mention, as far as their readers may see them."""

import asyncio
import json
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import aiohttp
import discord
from discord.abc import GuildChannel

from bots.discord.markup import MENTION, Names
from bots.discord.places import Place, Where, kind_of
from core import RoomKind

MAX_REQUESTS = 10
_TIMEOUT_SECONDS = 2

type Payload = Mapping[str, Any]
"""A JSON object of Discord's API."""


def display_name(user: Payload, member: Payload | None = None) -> str:
    return str((member or {}).get("nick") or user.get("global_name") or user["username"])


class NameResolver:
    """Resolves mentions for one message or one thread, within a budget of requests and time."""

    def __init__(self, client: discord.Client, where: Where, place: Place, member_roles: Collection[str]) -> None:
        self._client = client
        self._where = where
        self._place = place
        self._member_roles = member_roles
        self._guild = client.get_guild(where.guild_id or 0)
        self._requests_left = MAX_REQUESTS
        self._users: dict[int, str] = {}
        self._roles: dict[int, str] = {}
        self._channels: dict[int, str] = {}

    async def for_messages(self, messages: Sequence[Payload]) -> Names:
        """Resolve the mentions in every part of these messages. The first message has first claim on the budget."""
        for message in reversed(messages):
            for part in (*(snapshot["message"] for snapshot in message.get("message_snapshots") or ()), message):
                self._read_included_names(part)
        # Searching the JSON finds the tags in embeds, components and forwards alike.
        return await self._resolve(json.dumps([{**message, "referenced_message": None} for message in messages]))

    async def for_command(self, text: str, resolved: Payload) -> Names:
        """`resolved` also names channels, but it does not say whether the rest of the room may see them."""
        members = resolved.get("members", {})
        self._users |= {
            int(key): display_name(user, members.get(key)) for key, user in resolved.get("users", {}).items()
        }
        self._roles |= {int(key): role["name"] for key, role in resolved.get("roles", {}).items()}
        return await self._resolve(text)

    def _read_included_names(self, message: Payload) -> None:
        if author := message.get("author"):
            self._users[int(author["id"])] = display_name(author, message.get("member"))
        for user in message.get("mentions") or ():
            self._users[int(user["id"])] = display_name(user, user.get("member"))
        # Discord lists these for a post from a followed channel, and only those that everybody can see.
        self._channels |= {int(channel["id"]): channel["name"] for channel in message.get("mention_channels") or ()}

    async def _resolve(self, text: str) -> Names:
        finders = {"@": self._find_user, "@!": self._find_user, "@&": self._find_role, "#": self._find_channel}
        text = text.replace("<id:linked-roles:", "<@&")
        wanted = dict.fromkeys((finders[sign], int(target)) for sign, target in MENTION.findall(text))
        with suppress(TimeoutError):
            async with asyncio.timeout(_TIMEOUT_SECONDS):
                await asyncio.gather(*(find(target) for find, target in wanted))
        return Names(self._users, self._roles, self._channels)

    async def _find_user(self, user_id: int) -> None:
        """A mention in an embed, or one that pings nobody, comes without its user."""
        if user_id not in self._users and (user := await self._request(partial(self._client.fetch_user, user_id))):
            self._users[user_id] = user.display_name

    async def _find_role(self, role_id: int) -> None:
        if self._guild and (role := self._guild.get_role(role_id)):
            self._roles[role_id] = role.name

    async def _find_channel(self, channel_id: int) -> None:
        if channel_id in self._channels:
            return
        # An archived thread is not in the cache.
        fetch = partial(self._client.fetch_channel, channel_id)
        channel = self._client.get_channel(channel_id) or await self._request(fetch)
        if isinstance(channel, GuildChannel | discord.Thread) and await self._readers_see(channel):
            self._channels[channel_id] = channel.name

    async def _readers_see(self, channel: GuildChannel | discord.Thread) -> bool:
        """Anybody can type the id of a hidden channel, and the answer may repeat its name to the whole room."""
        room, own = self._place.room, self._place.ruled_by
        if channel.id == self._where.channel_id or (own and channel.id == own.id):
            return True
        if isinstance(channel, discord.Thread):
            return not channel.is_private() and channel.parent is not None and await self._readers_see(channel.parent)
        if room.kind is RoomKind.DM:
            member = await self._request(partial(channel.guild.fetch_member, self._where.author_id))
            return member is not None and channel.permissions_for(member).view_channel
        if channel.guild.id != self._where.guild_id:
            return False
        among_members = room.kind in (RoomKind.OPEN, RoomKind.CLOSED)
        return kind_of(channel) is RoomKind.OPEN or (
            among_members and kind_of(channel, self._member_roles) is RoomKind.OPEN
        )

    async def _request[T](self, send: Callable[[], Awaitable[T]]) -> T | None:
        if self._requests_left:
            self._requests_left -= 1
            with suppress(discord.DiscordException, aiohttp.ClientError, OSError):
                return await send()
        return None
