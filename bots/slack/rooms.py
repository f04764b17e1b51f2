"""Who can read a channel."""

import asyncio
import logging

from slack_sdk.web.async_client import AsyncWebClient

from bots.slack.api import Json, RateLimited, Refused, SlackError, call, pages
from bots.slack.guests import Guests
from core import RoomKind

log = logging.getLogger(__name__)

_SHARED = ("is_ext_shared", "is_pending_ext_shared", "is_org_shared", "is_shared")
_LISTED = "public_channel,private_channel,mpim"
_A_PAGE = 999


class Rooms:
    def __init__(self, client: AsyncWebClient, hasty_client: AsyncWebClient, guests: Guests) -> None:
        self._hasty_client = hasty_client
        self._client = client
        self._guests = guests

    async def kind(self, channel: str, user: str) -> RoomKind:
        """Never cached: a channel can be opened up or shared at any moment, with no event to say so."""
        try:
            described = await self._described(channel)
            kind = _kind_of(described, user)
            inside = kind in (RoomKind.OPEN, RoomKind.CLOSED)
            if inside and await self._guests.any_in(channel, described.get("num_members")):
                return RoomKind.OUTSIDERS
        except Refused:
            return RoomKind.UNKNOWN
        return kind

    async def kind_by(self, deadline: float, channel: str, user: str) -> RoomKind:
        """`deadline` is a time on the event loop's clock."""
        try:
            async with asyncio.timeout_at(deadline):
                return await self.kind(channel, user)
        except (SlackError, TimeoutError) as error:
            log.warning("Slack did not say in time who can read %s (%r).", channel, error)
            return RoomKind.UNKNOWN

    async def _described(self, channel: str) -> Json:
        """The list of the bot's channels is as fresh as a single one, and has a rate limit of its own."""
        ask: Json = {"channel": channel, "include_num_members": True}
        try:
            info = await call(self._hasty_client.conversations_info(**ask))
        except RateLimited:
            async for each in pages(self._client.users_conversations, "channels", types=_LISTED, limit=_A_PAGE):
                if each["id"] == channel:
                    return dict(each)
            info = await call(self._client.conversations_info(**ask))
        return info.get("channel") or {}


def _kind_of(channel: Json, user: str) -> RoomKind:
    if channel.get("is_im"):
        return RoomKind.DM if channel.get("user") == user else RoomKind.UNKNOWN
    if any(channel.get(flag) for flag in _SHARED):
        return RoomKind.OUTSIDERS
    if channel.get("is_mpim") or channel.get("is_private"):
        return RoomKind.CLOSED
    return RoomKind.OPEN if channel.get("is_private") is False else RoomKind.UNKNOWN
