"""Replace the tags in Discord's message text, such as mentions and timestamps, with what a reader sees.

A mentioned channel is named only if the message's whole audience can see that channel.
"""

import asyncio
import json
import re
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import partial

import discord
from discord.abc import GuildChannel

from bots.discord.api import REQUEST_ERRORS, Payload
from bots.discord.rooms import Location, Origin, account_of, room_kind
from core import Account, RoomKind

MAX_LOOKUPS = 10
_LOOKUP_TIMEOUT_SECONDS = 2

_MENTION = re.compile(r"<(?P<prefix>@&|@!|@|\#)(?P<id>[0-9]{1,20})>")
_TAG = re.compile(
    rf"""
      (?P<literal> \\. | ```.+?``` | ``.+?`` | `[^`]+` )  # Discord shows escaped text and code as typed.
    | {_MENTION.pattern}
    | <a?(?P<emoji>:\w{{1,32}}:)[0-9]{{1,20}}>
    | <t:(?P<seconds>-?[0-9]{{1,17}})(?::[tTdDfFsSR])?>
    | <(?P<command>/[^\s<>:`]{{1,32}}(?:\ [^\s<>:`]{{1,32}}){{0,2}}):[0-9]{{1,20}}>
    | <id:linked-roles:(?P<linked_role>[0-9]{{1,20}})>
    | <id:(?P<page>customize|browse|guide|home|linked-roles)>
    | <(?P<item>@\$|sound:[0-9]{{1,20}}:)[0-9]{{1,20}}>
    """,
    re.VERBOSE | re.DOTALL,
)
_SERVER_PAGES = {
    "customize": "Channels & Roles",
    "browse": "Browse Channels",
    "guide": "Server Guide",
    "home": "Server Guide",
    "linked-roles": "Linked Roles",
}
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


@dataclass(frozen=True)
class Names:
    """The names that a message's readers may see, by id."""

    users: Mapping[int, str] = field(default_factory=dict)
    roles: Mapping[int, str] = field(default_factory=dict)
    channels: Mapping[int, str] = field(default_factory=dict)


def strip_bot_mentions(text: str, client: discord.Client, guild: discord.Guild | None) -> str:
    """Remove mentions of the bot or its role from the start and the end of a message."""
    bot_id = client.user.id if client.user else 0
    role = guild.self_role if guild else None
    mention = f"<@(?:!?{bot_id}|&{role.id if role else bot_id})>"
    return re.sub(rf"\A(?:\s*{mention}[,:]?)+|{mention}\Z", "", text.strip()).strip()


def mentioned_people(text: str, bot: discord.ClientUser | None) -> tuple[Account, ...]:
    """Return the people whom the text itself mentions. A message's own list also has the author replied to."""
    ids = dict.fromkeys(int(target) for prefix, target in _MENTION.findall(text) if prefix in ("@", "@!"))
    return tuple(account_of(user_id) for user_id in ids if bot is None or user_id != bot.id)


def render_tags(text: str, names: Names) -> str:
    return _TAG.sub(lambda tag: _render_tag(tag, names), text)


def format_time(time: datetime) -> str:
    """Format a time in full and in UTC: Discord does not tell a bot its readers' time zones."""
    time = time.astimezone(UTC)
    return f"{time:%A %Y-%m-%d %H:%M}{f':{time:%S}' if time.second else ''} UTC"


def _render_tag(tag: re.Match[str], names: Names) -> str:
    match tag.lastgroup:
        case "id":
            return _render_mention(tag["prefix"], int(tag["id"]), names)
        case "emoji":
            return tag["emoji"]
        case "seconds":
            try:
                return format_time(_EPOCH + timedelta(seconds=int(tag["seconds"])))
            except OverflowError:
                return tag[0]
        case "command":
            # The backticks keep a message that starts with a command's mention from running that command.
            return f"`{tag['command']}`"
        case "linked_role":
            return _render_mention("@&", int(tag["linked_role"]), names)
        case "page":
            return f"#{_SERVER_PAGES[tag['page']]}"
        case "item":
            return "[Game]" if tag["item"] == "@$" else "[Sound]"
    return tag[0]


def _render_mention(prefix: str, target: int, names: Names) -> str:
    if prefix == "#":
        return "#" + names.channels.get(target, "unknown-channel")
    if prefix == "@&":
        return "@" + names.roles.get(target, "unknown-role").removeprefix("@")
    return "@" + names.users.get(target, "unknown-user")


def display_name(user: Payload, member: Payload | None = None) -> str:
    return str((member or {}).get("nick") or user.get("global_name") or user["username"])


class NameResolver:
    """Resolves mentions for one message or one thread, within a budget of requests and time."""

    def __init__(
        self,
        client: discord.Client,
        origin: Origin,
        location: Location,
        member_roles: Collection[str],
        max_lookups: int = MAX_LOOKUPS,
    ) -> None:
        self._client = client
        self._origin = origin
        self._location = location
        self._member_roles = member_roles
        self._guild = client.get_guild(origin.guild_id or 0)
        self._lookups_left = max_lookups
        self._users: dict[int, str] = {}
        self._roles: dict[int, str] = {}
        self._channels: dict[int, str] = {}

    async def for_messages(self, messages: Sequence[Payload]) -> Names:
        """Resolve the mentions in every part of these messages. The first messages have priority for lookups."""
        for message in reversed(messages):
            for part in (*(snapshot["message"] for snapshot in message.get("message_snapshots") or ()), message):
                self._read_included_names(part)
        # Searching the JSON finds the tags in embeds, components and forwards alike.
        return await self._resolve(json.dumps([{**message, "referenced_message": None} for message in messages]))

    async def for_command(self, text: str, resolved: Payload) -> Names:
        """Resolve a command's mentions. Channel names in `resolved` are ignored, as the room may not see them."""
        members = resolved.get("members", {})
        self._users |= {
            int(raw_id): display_name(user, members.get(raw_id)) for raw_id, user in resolved.get("users", {}).items()
        }
        self._roles |= {int(raw_id): role["name"] for raw_id, role in resolved.get("roles", {}).items()}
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
        lookups = dict.fromkeys((finders[prefix], int(target)) for prefix, target in _MENTION.findall(text))
        with suppress(TimeoutError):
            async with asyncio.timeout(_LOOKUP_TIMEOUT_SECONDS):
                await asyncio.gather(*(find(target) for find, target in lookups))
        return Names(self._users, self._roles, self._channels)

    async def _find_user(self, user_id: int) -> None:
        """Discord sends no user object for a mention in an embed, or for one that pings nobody."""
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
        if isinstance(channel, GuildChannel | discord.Thread) and await self._is_visible_to_audience(channel):
            self._channels[channel_id] = channel.name

    async def _is_visible_to_audience(self, channel: GuildChannel | discord.Thread) -> bool:
        """Anybody can type the id of a hidden channel, and the answer may repeat its name to the whole room."""
        room, current = self._location.room, self._location.permission_channel
        if channel.id == self._origin.channel_id or (current and channel.id == current.id):
            return True
        if isinstance(channel, discord.Thread):
            parent = channel.parent
            return not channel.is_private() and parent is not None and await self._is_visible_to_audience(parent)
        if room.kind is RoomKind.DM:
            member = await self._request(partial(channel.guild.fetch_member, self._origin.author_id))
            return member is not None and channel.permissions_for(member).view_channel
        if channel.guild.id != self._origin.guild_id:
            return False
        if room_kind(channel) is RoomKind.OPEN:
            return True
        has_only_members = room.kind in (RoomKind.OPEN, RoomKind.CLOSED)
        return has_only_members and room_kind(channel, self._member_roles) is RoomKind.OPEN

    async def _request[T](self, send: Callable[[], Awaitable[T]]) -> T | None:
        if self._lookups_left:
            self._lookups_left -= 1
            with suppress(*REQUEST_ERRORS):
                return await send()
        return None
