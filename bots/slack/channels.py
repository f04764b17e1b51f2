"""What channel memory needs from Slack: who can read a channel, its past messages, and a way to post in it."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime

from bots.background import Background
from bots.slack import backfill
from bots.slack.api import NO_PREVIEWS, Json, Refused, SlackError, call, new_deadline
from bots.slack.installs import Install, Installs
from bots.slack.layout import Controls, parts_of
from bots.slack.listener import heard_key
from bots.slack.room_watcher import RoomWatcher, channel_of
from bots.slack.workspace import identify
from core import Account, Assistant, HistoryPage, Result, Room, RoomKind, Undeliverable

log = logging.getLogger(__name__)

ECHO_SECONDS = 90
"""Slack reports the bot's own post as an event. This leaves time for its first two retries."""
_SCOPE_PREFIXES = {"channel": "channels", "group": "groups", "mpim": "mpim"}
"""By the `channel_type` of a message event. Each prefix also ends the name of that event's subscription."""


class SlackChannels:
    """Implements `core.ChannelPlatform`."""

    def __init__(self, assistant: Assistant, installs: Installs, watcher: RoomWatcher, background: Background) -> None:
        self._assistant = assistant
        self._installs = installs
        self._watcher = watcher
        self._background = background
        self._awaiting_echo: set[str] = set()

    async def readable_rooms(self, account: Account, rooms: Sequence[Room]) -> Collection[str]:
        by_space = defaultdict(list)
        for room in rooms:
            if room.space.startswith("slack:") and room.kind is not RoomKind.UNKNOWN:
                by_space[room.space].append(room)
        user, readable = account.id.rpartition(":")[2], set()
        for space, its_rooms in by_space.items():
            install = await self._installs.find(space.removeprefix("slack:"))
            if install and install.workspace.account(user) == account:
                readable |= await _readable_in_workspace(install, user, its_rooms)
        return readable

    async def obstacle(self, room_id: str) -> Result | None:
        install = await self._install_of(room_id)
        if not install.settings.whilom_slack_channels:
            return Result("slack_channels_are_off", private=True)
        try:
            (_, granted), (_, info) = await asyncio.gather(
                identify(install.client), install.rooms.look_up(channel_of(room_id))
            )
        except SlackError:
            return Result("slack_channel_unchecked", private=True)
        prefixes = [_SCOPE_PREFIXES[_channel_type(info)]] if info else _SCOPE_PREFIXES.values()
        needed = ["users:read", *(f"{prefix}:{access}" for prefix in prefixes for access in ("history", "read"))]
        if granted and (missing := [scope for scope in needed if scope not in granted]):
            return Result("slack_channel_needs_scopes", {"scopes": ", ".join(missing)}, private=True)
        if not info or info.get("is_member") is False:
            return Result("slack_channel_needs_bot", {"name": self._assistant.naming.whilom_name}, private=True)
        return None

    async def post(self, room_id: str, result: Result, replacing: str = "") -> str:
        install, channel = await self._install_of(room_id), channel_of(room_id)
        if replacing:
            with suppress(Refused):  # A moderator may have deleted the post.
                ts = replacing.rpartition(":")[2]
                await call(install.paced_client.chat_update(channel=channel, ts=ts, **_formatted(result)))
                return replacing
        with _refusal_is_final():
            ts = await _post(install, channel, result)
        if room_id not in self._awaiting_echo:
            self._awaiting_echo.add(room_id)
            self._background.start(self._check_events(install, channel, result.locale), "checking the app's events")
        return install.workspace.id(channel, ts)

    async def read_history(self, room_id: str, since: datetime, cursor: str) -> HistoryPage:
        install, channel = await self._install_of(room_id), channel_of(room_id)
        if not cursor:
            await self._watcher.check(install, channel)
        room = await self._listening_room(room_id)
        if room.kind not in (RoomKind.OPEN, RoomKind.CLOSED):
            raise Undeliverable("The channel has outsiders, or the bot is no longer in it.")
        with _refusal_is_final():
            messages, position = await backfill.read_step(
                install, channel, since, backfill.Position.from_cursor(cursor)
            )
        posts = await backfill.to_posts(install, channel, room.kind, messages)
        # Waiting for a rate limit can take minutes, in which the channel may have changed.
        return HistoryPage(await self._listening_room(room_id), "", posts, position.to_cursor())

    async def _listening_room(self, room_id: str) -> Room:
        if (room := await self._assistant.listening_room(room_id)) is None:
            raise Undeliverable("The channel's memory has been turned off.")
        return room

    async def _install_of(self, room_id: str) -> Install:
        if (install := await self._installs.find(room_id.split(":")[1])) is None:
            raise Undeliverable("The app is no longer installed in that Slack workspace.")
        return install

    async def _check_events(self, install: Install, channel: str, locale: str) -> None:
        """Warn if the app does not get this channel's messages. Slack does not list an app's subscriptions."""
        await asyncio.sleep(ECHO_SECONDS)
        self._awaiting_echo.discard(install.workspace.id(channel))
        info = await call(install.paced_client.conversations_info(channel=channel))
        channel_type = _channel_type(info["channel"])
        if not await self._assistant.kept(heard_key(install, channel_type)):
            event = f"message.{_SCOPE_PREFIXES[channel_type]}"
            log.warning(
                "The Slack app is not subscribed to %s. Give it the manifest of `whilom manifest slack`.", event
            )
            await _post(install, channel, Result("slack_channel_needs_event", {"event": event}, locale=locale))


async def _readable_in_workspace(install: Install, user: str, rooms: Sequence[Room]) -> set[str]:
    """A full member can read every public channel. Membership of any other is looked up each time."""
    deadline = new_deadline()
    profile = await install.profiles.get(deadline, user)
    is_full_member = profile.full_member and not profile.is_deactivated and not await install.guests.contains(user)
    public = {room.id for room in rooms if room.kind is RoomKind.OPEN or room.readers.includes_everyone}
    readable = public if is_full_member else set()
    if len(readable) == len(rooms) or profile.is_deactivated or not install.membership_checks.try_acquire(user):
        return readable
    try:
        async with asyncio.timeout_at(deadline):
            joined = {install.workspace.id(entry["id"]) async for entry in install.rooms.joined_channels(user)}
    except (SlackError, TimeoutError) as error:
        log.warning("Slack did not say in time which channels a person is in (%r), so only open ones are used.", error)
        return readable
    return readable | (joined & {room.id for room in rooms})


async def _post(install: Install, channel: str, result: Result) -> str:
    posted = await call(install.client.chat_postMessage(channel=channel, **_formatted(result), **NO_PREVIEWS))
    return str(posted["ts"])


def _formatted(result: Result) -> Json:
    return parts_of(result, Controls(owner=""))[0].formatted()


def _channel_type(info: Json) -> str:
    if info.get("is_mpim"):
        return "mpim"
    return "group" if info.get("is_private") else "channel"


@contextmanager
def _refusal_is_final() -> Iterator[None]:
    try:
        yield
    except Refused as error:
        raise Undeliverable(f"Slack refused a request for a channel ({error}).") from None
