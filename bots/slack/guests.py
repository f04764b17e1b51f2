"""Whether a channel has a guest in it. Slack has no flag for that, so its members are compared with the guests."""

import asyncio
import time
from contextlib import suppress

from slack_sdk.web.async_client import AsyncWebClient

from bots.background import Background
from bots.slack.api import Json, Refused, call, pages
from bots.slack.profiles import is_guest
from bots.slack.workspace import Workspace
from core import Assistant

PAGE = 1_000
MOST_ASKED_SINGLY = 20
ROSTER_SECONDS = 3_600
LARGE_CHANNEL_SECONDS = 600


class Guests:
    """The guests' ids stand in the journal, where every process sees them. Memory holds only who has been checked."""

    def __init__(
        self, assistant: Assistant, client: AsyncWebClient, workspace: Workspace, background: Background
    ) -> None:
        self._assistant = assistant
        self._client = client
        self._background = background
        self._prefix = f"{workspace.space}:guest:"
        self._checked: set[str] = set()
        self._roster: asyncio.Task[None] | None = None
        self._roster_expires = 0.0
        self._large: dict[str, tuple[object, float, asyncio.Task[set[str]]]] = {}

    async def any_in(self, channel: str, size: int) -> bool:
        roster = self.read_roster()
        members = await (self._of_large(channel, size) if size > PAGE else self._members(channel))
        if len(members - self._checked) > MOST_ASKED_SINGLY:
            await asyncio.shield(roster)
        unchecked = list(members - self._checked)
        await asyncio.gather(*map(self._check, unchecked[:MOST_ASKED_SINGLY]))
        if members & (await self._stored()).keys():
            return True
        if len(unchecked) > MOST_ASKED_SINGLY:  # So many have joined since the roster was read.
            self._roster_expires = 0
            return await self.any_in(channel, size)
        return False

    def read_roster(self) -> asyncio.Task[None]:
        """In the background, unless it is recent. This catches what changed while no event arrived."""
        if self._roster is None or (self._roster.done() and self._is_stale(self._roster)):
            self._roster_expires = time.monotonic() + ROSTER_SECONDS
            self._roster = self._background.start(self._read_roster(), "listing a workspace's guests")
        return self._roster

    async def note(self, user: Json) -> None:
        """The stored value is new each time, which has every process list its large channels again."""
        key = self._prefix + user["id"]
        if is_guest(user):
            await self._assistant.keep(key, f"{time.time():.6f}")
        elif await self.include(user["id"]):
            await self._assistant.keep(key, None)
        self._checked.add(user["id"])

    async def include(self, user: str) -> bool:
        key = self._prefix + user
        return key in await self._assistant.kept(key)

    async def joined(self, user: str) -> None:
        if user not in self._checked or await self.include(user):
            with suppress(Refused):  # Asking again would not help, and `any_in` checks whoever is left.
                await self._check(user)

    def _is_stale(self, roster: asyncio.Task[None]) -> bool:
        return _failed(roster) or time.monotonic() > self._roster_expires

    async def _read_roster(self) -> None:
        stored = await self._stored()
        async for user in pages(self._client.users_list, "members", limit=PAGE):
            if is_guest(user) != (user["id"] in stored):
                await self.note(user)
            self._checked.add(user["id"])

    async def _check(self, user: str) -> None:
        await self.note((await call(self._client.users_info(user=user)))["user"])

    async def _stored(self) -> dict[str, str]:
        kept = await self._assistant.kept(self._prefix)
        return {key.removeprefix(self._prefix): value for key, value in kept.items()}

    async def _members(self, channel: str) -> set[str]:
        return {
            user async for user in pages(self._client.conversations_members, "members", channel=channel, limit=PAGE)
        }

    async def _of_large(self, channel: str, size: int) -> set[str]:
        """Listing it takes too long for every message, so the list holds until its size or a guest changes."""
        state = (size, await self._stored())
        listed_at, expires, listing = self._large.get(channel, (None, 0.0, None))
        if listing is None or listed_at != state or time.monotonic() > expires or _failed(listing):
            listing = self._background.start(self._members(channel), "listing a channel's members")
            self._large[channel] = (state, time.monotonic() + LARGE_CHANNEL_SECONDS, listing)
        return await asyncio.shield(listing)


def _failed(task: asyncio.Task[object]) -> bool:
    return task.done() and (task.cancelled() or task.exception() is not None)
