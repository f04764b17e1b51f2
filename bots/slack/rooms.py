"""Who can read a channel, and which names of members, channels and user groups its readers may see."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from slack_sdk.web.async_client import AsyncWebClient

from bots.slack import markup
from bots.slack.api import Json, RateLimited, Refused, SlackError, call, paginate
from bots.slack.fairness import Allowance
from bots.slack.members import Guests, Profiles
from bots.slack.workspace import GROUPS_SCOPE, identify
from core import Group, Readers, RoomKind

log = logging.getLogger(__name__)

_SHARED_FLAGS = ("is_ext_shared", "is_pending_ext_shared", "is_org_shared", "is_shared")
_CHANNEL_TYPES = "public_channel,private_channel,mpim"
_PAGE_SIZE = 999
_EXTRA_CHECKS_PER_MINUTE = 50
"""Slack allows about 100 room checks a minute."""
RECHECK_ROOM_AFTER_SECONDS = 10
"""The room's kind is checked again before sending an answer that took longer than this."""

MAX_NAMES = 10
"""How many members, and how many channels, are looked up for one message."""
NAME_CACHE_SECONDS = 300
HIDDEN_CHANNEL = "private-channel"


class Rooms:
    """Finds out who can read a channel."""

    def __init__(self, client: AsyncWebClient, no_wait_client: AsyncWebClient, guests: Guests) -> None:
        self._no_wait_client = no_wait_client
        self._client = client
        self._guests = guests
        self._public: set[str] = set()
        self.names: dict[str, str] = {}
        """Each channel's name at its last look-up."""
        self._allowance = Allowance(_EXTRA_CHECKS_PER_MINUTE)
        self._last_rechecks: dict[str, tuple[float, RoomKind]] = {}
        self._dms: set[tuple[str, str]] = set()
        """Each known DM with its person. Unlike a channel, a DM never gets other readers."""

    def readers(self, channel: str) -> Readers:
        """Say whether the channel was public at its last look-up. On Slack, every member can read the history."""
        return Readers([Group()]) if channel in self._public else Readers()

    async def recheck(self, channel: str, user: str) -> RoomKind:
        """Look up the room's kind for a late answer. The answers to a flood share a recent look-up."""
        now = time.monotonic()
        expires, kind = self._last_rechecks.get(channel, (0.0, RoomKind.UNKNOWN))
        if self._allowance.try_acquire(user) or now > expires:
            kind, _ = await self.look_up(channel, user)
            self._last_rechecks[channel] = now + RECHECK_ROOM_AFTER_SECONDS, kind
        return kind

    async def look_up(self, channel: str, user: str = "") -> tuple[RoomKind, Json]:
        """Look up the room's kind and details, without a cache: a channel can be opened or shared without any event."""
        info: Json = {}
        try:
            info = await self._channel_info(channel)
            self.names[channel] = info.get("name", "")
            if info.get("is_private") is False and not info.get("is_mpim"):
                self._public.add(channel)
            else:
                self._public.discard(channel)
            kind = _kind_from_info(info, user)
            if kind is RoomKind.DM:
                self._dms.add((channel, user))
            is_internal = kind in (RoomKind.OPEN, RoomKind.CLOSED)
            if is_internal and await self._guests.any_in(channel, info.get("num_members")):
                return RoomKind.OUTSIDERS, info
        except Refused:
            self._public.discard(channel)
            return RoomKind.UNKNOWN, info
        return kind, info

    def joined_channels(self, user: str | None = None) -> AsyncIterator[Json]:
        """List the bot's channels, or a user's. Of a user's private ones, Slack lists only those that have the bot."""
        return paginate(self._client.users_conversations, "channels", user=user, types=_CHANNEL_TYPES, limit=_PAGE_SIZE)

    async def kind_by(self, deadline: float, channel: str, user: str) -> RoomKind:
        """Look up the room's kind, which is `UNKNOWN` if Slack does not answer by the deadline, or in a flood."""
        if (channel, user) in self._dms:
            return RoomKind.DM
        if not self._allowance.try_acquire(user):
            return RoomKind.UNKNOWN
        try:
            async with asyncio.timeout_at(deadline):
                return (await self.look_up(channel, user))[0]
        except (SlackError, TimeoutError) as error:
            log.warning("Slack did not say in time who can read %s (%r).", channel, error)
            return RoomKind.UNKNOWN

    async def _channel_info(self, channel: str) -> Json:
        """Fetch a channel's details, from the list of the bot's channels if need be: it has a separate rate limit."""
        query: Json = {"channel": channel, "include_num_members": True}
        try:
            info = await call(self._no_wait_client.conversations_info(**query))
        except RateLimited:
            async for entry in self.joined_channels():
                if entry["id"] == channel:
                    return dict(entry)
            info = await call(self._client.conversations_info(**query))
        return info.get("channel") or {}


def is_shared(channel: Json) -> bool:
    return any(channel.get(flag) for flag in _SHARED_FLAGS)


def _kind_from_info(channel: Json, user: str) -> RoomKind:
    if channel.get("is_im"):
        return RoomKind.DM if channel.get("user") == user else RoomKind.UNKNOWN
    if is_shared(channel):
        return RoomKind.OUTSIDERS
    if channel.get("is_mpim") or channel.get("is_private"):
        return RoomKind.CLOSED
    return RoomKind.OPEN if channel.get("is_private") is False else RoomKind.UNKNOWN


@dataclass(frozen=True)
class Viewer:
    """The person for whom a message is read, and the room in which the answer will appear."""

    channel: str
    user: str
    """Empty if the message is read for the channel's memory."""
    kind: RoomKind | None = None
    """If None, the room's kind is looked up when it is needed."""


class Names:
    """Looks up the names of members, channels and user groups. Names that miss the deadline are left out."""

    def __init__(self, client: AsyncWebClient, profiles: Profiles, rooms: Rooms, fixed_names: dict[str, str]) -> None:
        self._client = client
        self._profiles = profiles
        self._rooms = rooms
        self._fixed_names = fixed_names
        self._channels: dict[str, Json] = {}
        self._groups: dict[str, str] | None = None
        self._expires = 0.0

    async def look_up(self, deadline: float, texts: Sequence[str], viewer: Viewer) -> dict[str, str]:
        """Return the names, by id, that these texts refer to. Each text is the markup of one message."""
        if not any("<" in text for text in texts):
            return {}
        if time.monotonic() > self._expires:
            self._channels, self._groups, self._expires = {}, None, time.monotonic() + NAME_CACHE_SECONDS
        users = {user for text in texts for user in markup.mentioned(text)[:MAX_NAMES]} - self._fixed_names.keys()
        channels = {key: label for text in texts for key, label in list(markup.channels(text).items())[:MAX_NAMES]}
        user_names, channel_names, group_names = await asyncio.gather(
            self._user_names(deadline, list(users), viewer),
            self._channel_names(deadline, channels, viewer),
            self._group_names(deadline, markup.groups("\n".join(texts))),
        )
        return self._fixed_names | user_names | channel_names | group_names

    async def _user_names(self, deadline: float, users: list[str], viewer: Viewer) -> dict[str, str]:
        profiles = await asyncio.gather(*(self._profiles.get(deadline, user, asker=viewer.user) for user in users))
        return {user: profile.name for user, profile in zip(users, profiles, strict=True)}

    async def _channel_names(self, deadline: float, labels: dict[str, str], viewer: Viewer) -> dict[str, str]:
        names = dict(labels)

        async def name(channel: str) -> None:
            with suppress(SlackError, TimeoutError):
                async with asyncio.timeout_at(deadline):
                    info = await self._channel(channel)
                    is_public = info.get("is_private") is False
                    if labels[channel] and (is_public or not info):
                        return
                    names[channel] = HIDDEN_CHANNEL
                    if info.get("name") and await self._may_see(deadline, viewer, channel, is_public):
                        names[channel] = info["name"]

        if viewer.kind is None and labels.keys() - {viewer.channel}:
            viewer = replace(viewer, kind=await self._rooms.kind_by(deadline, viewer.channel, viewer.user))
        await asyncio.gather(*map(name, labels))
        return names

    async def _channel(self, channel: str) -> Json:
        """Return a channel's details, which are empty if Slack hides the channel from the bot."""
        if (info := self._channels.get(channel)) is None:
            try:
                info = (await call(self._client.conversations_info(channel=channel))).get("channel") or {}
            except Refused:
                info = {}
            self._channels[channel] = info
        return info

    async def _may_see(self, deadline: float, viewer: Viewer, channel: str, is_public: bool) -> bool:
        """Whether everybody who can read the viewer's room can also see this channel's name."""
        if channel == viewer.channel:
            return True
        if viewer.kind != RoomKind.DM:
            return is_public and viewer.kind in (RoomKind.OPEN, RoomKind.CLOSED)
        if is_public and (await self._profiles.get(deadline, viewer.user)).full_member:
            return True
        members = paginate(self._client.conversations_members, "members", channel=channel, limit=1_000)
        return viewer.user in [member async for member in members]

    async def _group_names(self, deadline: float, labels: dict[str, str]) -> dict[str, str]:
        if self._groups is None and not all(labels.values()):
            with suppress(SlackError, TimeoutError):
                async with asyncio.timeout_at(deadline):
                    self._groups = await self._list_groups()
        return {group: label or (self._groups or {}).get(group, "") for group, label in labels.items()}

    async def _list_groups(self) -> dict[str, str]:
        """List the user groups. The scope is checked each time, because a reinstall adds it to the token in use."""
        _, scopes = await identify(self._client)
        if scopes and GROUPS_SCOPE not in scopes:
            return {}
        response = await call(self._client.usergroups_list(include_disabled=True))
        return {group["id"]: group.get("handle") or group.get("name") or "" for group in response["usergroups"]}
