"""What Slack says of a channel or a member."""

import asyncio
import logging
import time
from collections import OrderedDict
from dataclasses import dataclass

from slack_sdk.web.async_client import AsyncWebClient

from bots.slack.api import Json, Refused, SlackError, call
from core import RoomKind

log = logging.getLogger(__name__)

PROFILE_SECONDS = 300
MAX_PROFILES = 5_000

_SHARED = ("is_ext_shared", "is_pending_ext_shared", "is_org_shared", "is_shared")


@dataclass(frozen=True)
class Profile:
    name: str = ""
    zone: str = ""
    locale: str = ""
    is_bot: bool = False


class Directory:
    """A `deadline` is a time on the event loop's clock."""

    def __init__(self, client: AsyncWebClient) -> None:
        self._client = client
        self._profiles: OrderedDict[str, tuple[float, Profile]] = OrderedDict()

    async def kind(self, channel: str, user: str) -> RoomKind:
        """Never cached: a channel can be opened up or shared at any moment, with no event to say so."""
        try:
            info = await call(self._client.conversations_info(channel=channel))
        except Refused:
            return RoomKind.UNKNOWN
        return _kind_of(info.get("channel") or {}, user)

    async def kind_by(self, deadline: float, channel: str, user: str) -> RoomKind:
        try:
            async with asyncio.timeout_at(deadline):
                return await self.kind(channel, user)
        except (SlackError, TimeoutError) as error:
            log.warning("Slack did not say who can read %s (%r), so no memory is used there.", channel, error)
            return RoomKind.UNKNOWN

    async def profile_by(self, deadline: float, user: str) -> Profile:
        """If Slack does not answer in time: the last one known, or an empty one."""
        expires, known = self._profiles.get(user, (0.0, Profile()))
        if time.monotonic() < expires:
            return known
        try:
            async with asyncio.timeout_at(deadline):
                info = await call(self._client.users_info(user=user, include_locale=True))
        except (SlackError, TimeoutError):
            return known
        profile = _profile_of(info.get("user") or {})
        self._profiles[user] = (time.monotonic() + PROFILE_SECONDS, profile)
        self._profiles.move_to_end(user)
        if len(self._profiles) > MAX_PROFILES:
            self._profiles.popitem(last=False)
        return profile

    def profile_changed(self, user: str) -> None:
        if user in self._profiles:
            self._profiles[user] = (0.0, self._profiles[user][1])


def _kind_of(channel: Json, user: str) -> RoomKind:
    if channel.get("is_im"):
        return RoomKind.DM if channel.get("user") == user else RoomKind.UNKNOWN
    if any(channel.get(flag) for flag in _SHARED):
        return RoomKind.OUTSIDERS
    if channel.get("is_mpim") or channel.get("is_private"):
        return RoomKind.CLOSED
    return RoomKind.OPEN if channel.get("is_private") is False else RoomKind.UNKNOWN


def _profile_of(user: Json) -> Profile:
    names = user.get("profile") or {}
    return Profile(
        name=names.get("display_name") or names.get("real_name") or user.get("name") or "",
        zone=user.get("tz") or "",
        locale=user.get("locale") or "",
        is_bot=bool(user.get("is_bot")),
    )
