"""Look up the names of the members, channels and user groups that a message refers to by id."""

import asyncio
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from slack_sdk.web.async_client import AsyncWebClient

from bots.slack import markup
from bots.slack.api import Json, Refused, SlackError, call, pages
from bots.slack.profiles import Profiles
from bots.slack.rooms import Rooms
from bots.slack.workspace import GROUPS_SCOPE, identify
from core import RoomKind

MAX_NAMES = 10
"""How many members, and how many channels, are looked up for one message."""
CACHE_SECONDS = 300
HIDDEN_CHANNEL = "private-channel"


@dataclass(frozen=True)
class Viewer:
    """The person for whom a message is read, and the room in which the answer will appear."""

    channel: str
    user: str
    kind: RoomKind | None = None
    """None has the room's kind looked up if it is needed."""


class Names:
    """Every `deadline` is a time on the event loop's clock. A name that Slack does not give by then is left out."""

    def __init__(self, client: AsyncWebClient, profiles: Profiles, rooms: Rooms, known: dict[str, str]) -> None:
        self._client = client
        self._profiles = profiles
        self._rooms = rooms
        self._known = known
        self._channels: dict[str, Json] = {}
        self._groups: dict[str, str] | None = None
        self._expires = 0.0

    async def look_up(self, deadline: float, texts: Sequence[str], viewer: Viewer) -> dict[str, str]:
        """The names by id for these texts, each of which is the markup of one message."""
        if time.monotonic() > self._expires:
            self._channels, self._groups, self._expires = {}, None, time.monotonic() + CACHE_SECONDS
        users = {user for text in texts for user in markup.mentioned(text)[:MAX_NAMES]} - self._known.keys()
        channels = {key: label for text in texts for key, label in list(markup.channels(text).items())[:MAX_NAMES]}
        user_names, channel_names, group_names = await asyncio.gather(
            self._user_names(deadline, list(users)),
            self._channel_names(deadline, channels, viewer),
            self._group_names(deadline, markup.groups("\n".join(texts))),
        )
        return self._known | user_names | channel_names | group_names

    async def _user_names(self, deadline: float, users: list[str]) -> dict[str, str]:
        profiles = await asyncio.gather(*(self._profiles.by(deadline, user) for user in users))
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
        """Empty for a channel that Slack hides from the bot."""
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
        if is_public and (await self._profiles.by(deadline, viewer.user)).full_member:
            return True
        members = pages(self._client.conversations_members, "members", channel=channel, limit=1_000)
        return viewer.user in [member async for member in members]

    async def _group_names(self, deadline: float, labels: dict[str, str]) -> dict[str, str]:
        if self._groups is None and not all(labels.values()):
            with suppress(SlackError, TimeoutError):
                async with asyncio.timeout_at(deadline):
                    self._groups = await self._list_groups()
        return {group: label or (self._groups or {}).get(group, "") for group, label in labels.items()}

    async def _list_groups(self) -> dict[str, str]:
        """The scope is checked each time, because reinstalling the app adds it to the token that is in use."""
        _, scopes = await identify(self._client)
        if scopes and GROUPS_SCOPE not in scopes:
            return {}
        listed = await call(self._client.usergroups_list(include_disabled=True))
        return {group["id"]: group.get("handle") or group.get("name") or "" for group in listed["usergroups"]}
