"""Whether a channel has a guest in it. Slack has no flag for that, so its members are compared with the guests."""

import asyncio
import time
from contextlib import suppress
from dataclasses import dataclass
from itertools import batched

from slack_sdk.web.async_client import AsyncWebClient

from bots.background import Background
from bots.slack.api import Json, Refused, call, pages
from bots.slack.profiles import is_guest
from bots.slack.workspace import Workspace
from core import Assistant

PAGE = 1_000
MAX_SINGLE_CHECKS = 20
"""With more unchecked members than this, listing the whole workspace takes fewer calls than asking about each."""
ROSTER_SECONDS = 3_600
LARGE_CHANNEL_SECONDS = 600
_JUST_NOW_SECONDS = 3


@dataclass
class _MemberList:
    """The members of a large channel, which take too long to list for every message."""

    listing: asyncio.Task[set[str]]
    size: int
    """The member count that Slack should report: that at the listing, adjusted for the joins and leaves since."""
    guest_state: object
    expires: float


class Guests:
    """The guests' ids are in the journal, where every process sees them. Memory holds only who has been checked."""

    def __init__(
        self, assistant: Assistant, client: AsyncWebClient, workspace: Workspace, background: Background
    ) -> None:
        self._assistant = assistant
        self._client = client
        self._background = background
        self._prefix = f"{workspace.space}:guest:"
        self._join_prefix = f"{workspace.space}:guest-joined:"
        self._checked: set[str] = set()
        self._roster: asyncio.Task[None] | None = None
        self._roster_expires = 0.0
        self._large: dict[str, _MemberList] = {}
        self._interrupted_at: dict[str, float] = {}

    async def any_in(self, channel: str, size: int | None) -> bool:
        """`size` is the channel's current member count, if Slack gave it. False only once every member is checked."""
        roster = self.read_roster()
        takes_long = is_large = size is None or size > PAGE
        try:
            members = await (self._members_of_large(channel, size) if is_large else self._members(channel))
            if members & await self._stored():
                return True
            if len(members - self._checked) > MAX_SINGLE_CHECKS:
                takes_long = True
                if roster.done():  # Many have joined the workspace since it was listed.
                    self._roster_expires = 0
                await asyncio.shield(self.read_roster())
                if is_large:  # Any guest that the roster has turned up outdates the member list.
                    members = await self._members_of_large(channel, size)
            for batch in batched(members - self._checked, MAX_SINGLE_CHECKS):
                await asyncio.gather(*map(self._check, batch))
            return bool(members & await self._stored())
        except asyncio.CancelledError:
            if takes_long:
                self._interrupted_at[channel] = time.monotonic()
            raise

    def needed_more_time(self, channel: str) -> bool:
        """Whether a deadline has just cut short a long check of this channel, whose listings keep running."""
        return channel in self._interrupted_at and time.monotonic() < self._interrupted_at[channel] + _JUST_NOW_SECONDS

    def read_roster(self) -> asyncio.Task[None]:
        """List the workspace in the background, unless that is recent. This catches changes that came with no event."""
        if self._roster is None or (self._roster.done() and self._is_stale(self._roster)):
            self._roster_expires = time.monotonic() + ROSTER_SECONDS
            self._roster = self._background.start(self._read_roster(), "listing a workspace's guests")
        return self._roster

    async def note(self, user: Json) -> None:
        """Record whether this user is a guest."""
        if is_guest(user) != await self.include(user["id"]):
            await self._assistant.keep(self._prefix + user["id"], "guest" if is_guest(user) else None)
        self._checked.add(user["id"])

    async def include(self, user: str) -> bool:
        key = self._prefix + user
        return key in await self._assistant.kept(key)

    async def joined(self, channel: str, user: str) -> None:
        self._adjust(channel, user, is_member=True)
        if user not in self._checked:
            with suppress(Refused):  # Asking again would not help, and `any_in` checks whoever is left.
                await self._check(user)
        if await self.include(user):
            # Only one process gets this event. The new value makes the others list the channel again.
            await self._assistant.keep(self._join_prefix + channel, f"{time.time():.6f}")

    async def left(self, channel: str, user: str) -> None:
        if await self.include(user):
            # Events can come out of order, so only a new listing may show that the last guest has gone.
            self._large.pop(channel, None)
        else:
            self._adjust(channel, user, is_member=False)

    def _adjust(self, channel: str, user: str, *, is_member: bool) -> None:
        known = self._large.get(channel)
        if known is None or not known.listing.done() or _failed(known.listing):
            return
        members = known.listing.result()
        if is_member != (user in members):
            members ^= {user}
            known.size += 1 if is_member else -1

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

    async def _stored(self) -> set[str]:
        return {key.removeprefix(self._prefix) for key in await self._assistant.kept(self._prefix)}

    async def _members(self, channel: str) -> set[str]:
        return {
            user async for user in pages(self._client.conversations_members, "members", channel=channel, limit=PAGE)
        }

    async def _members_of_large(self, channel: str, size: int | None) -> set[str]:
        """Reuse the last listing while it accounts for the channel's size and no guest has appeared since."""
        guest_state = (await self._stored(), await self._assistant.kept(self._join_prefix + channel))
        known = self._large.get(channel)
        if (
            known is None
            or known.guest_state != guest_state
            or (known.listing.done() if size is None else known.size != size)
            or time.monotonic() > known.expires
            or _failed(known.listing)
        ):
            listing = self._background.start(self._members(channel), "listing a channel's members")
            expires = time.monotonic() + LARGE_CHANNEL_SECONDS
            known = self._large[channel] = _MemberList(listing, size or 0, guest_state, expires)
        return set(await asyncio.shield(known.listing))


def _failed(task: asyncio.Task[object]) -> bool:
    return task.done() and (task.cancelled() or task.exception() is not None)
