"""A workspace's members: their profiles, and which of them are guests."""

import asyncio
import time
from collections import OrderedDict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import batched

from slack_sdk.web.async_client import AsyncWebClient
from slack_sdk.web.async_slack_response import AsyncSlackResponse

from bots.background import Background
from bots.slack.api import Json, RateLimited, Refused, SlackError, call, paginate
from bots.slack.fairness import Allowance
from bots.slack.workspace import Workspace
from core import Assistant

PROFILE_CACHE_SECONDS = 300
MAX_CACHED_PROFILES = 5_000
_EXTRA_PROFILES_PER_MINUTE = 50
"""Slack allows 100."""

PAGE_SIZE = 1_000
MAX_SINGLE_CHECKS = 20
"""With more unchecked members than this, listing the whole workspace takes fewer calls than asking about each."""
ROSTER_CACHE_SECONDS = 3_600
MEMBER_LIST_CACHE_SECONDS = 600
_RECENT_SECONDS = 3


@dataclass(frozen=True, slots=True)
class Profile:
    name: str = ""
    zone: str = ""
    locale: str = ""
    team: str = ""
    is_bot: bool = False
    is_person: bool | None = None
    """None if Slack has not answered yet. False for a bot, and for a user that Slack will not describe."""
    full_member: bool = False
    """Whether the user belongs to this workspace, and is neither a guest nor an outsider."""
    moderator: bool = False
    is_deactivated: bool = False


class Profiles:
    """A cache of members' profiles."""

    def __init__(self, client: AsyncWebClient, workspace: Workspace) -> None:
        self._client = client
        self._workspace = workspace
        self._cache: OrderedDict[str, tuple[float, Profile]] = OrderedDict()
        self._limited_until = 0.0
        self._allowance = Allowance(_EXTRA_PROFILES_PER_MINUTE)

    async def get(self, deadline: float, user: str, *, fresh: bool = False, asker: str = "") -> Profile:
        """Return a user's profile. If Slack misses the deadline, return the cached or an empty one, without rights.

        The look-up counts against the allowance of `asker`, if one is given.
        """
        expires, cached = self._cache.get(user, (0.0, Profile()))
        is_recent = time.monotonic() < expires
        if is_recent and not fresh:
            return cached
        if asker and not self._allowance.try_acquire(asker):
            return replace(cached, full_member=cached.full_member and is_recent, moderator=False)
        try:
            async with asyncio.timeout_at(deadline):
                info = await self._fetch(deadline, user)
        except Refused:
            return replace(cached, is_person=bool(cached.is_person), full_member=False, moderator=False)
        except (SlackError, TimeoutError):
            return replace(cached, full_member=False, moderator=False)
        profile = _profile_of(info.get("user") or {}, self._workspace)
        self._cache[user] = (time.monotonic() + PROFILE_CACHE_SECONDS, profile)
        self._cache.move_to_end(user)
        if len(self._cache) > MAX_CACHED_PROFILES:
            self._cache.popitem(last=False)
        return profile

    def invalidate(self, user: str) -> None:
        if user in self._cache:
            self._cache[user] = (0.0, self._cache[user][1])

    async def _fetch(self, deadline: float, user: str) -> AsyncSlackResponse:
        """Call `users.info`. A rate limit is waited out only if it ends before the deadline."""
        clock = asyncio.get_running_loop().time
        while self._limited_until < deadline:
            await asyncio.sleep(self._limited_until - clock())
            try:
                return await call(self._client.users_info(user=user, include_locale=True))
            except RateLimited as limit:
                self._limited_until = clock() + limit.seconds
        raise RateLimited(self._limited_until - clock())


class ListedProfiles(Profiles):
    """Profiles for channel memory. They come from the workspace's list of users, so most need no request."""

    def __init__(self, client: AsyncWebClient, workspace: Workspace, listed: Mapping[str, Profile]) -> None:
        super().__init__(client, workspace)
        self._listed = listed

    async def get(self, deadline: float, user: str, *, fresh: bool = False, asker: str = "") -> Profile:
        return self._listed.get(user) or await super().get(deadline, user, fresh=fresh, asker=asker)


def _profile_of(user: Json, workspace: Workspace) -> Profile:
    names, in_organisation = user.get("profile") or {}, user.get("enterprise_user") or {}
    teams = [user.get("team_id"), *(in_organisation.get("teams") or [])]
    is_limited = any(user.get(flag) for flag in ("is_restricted", "is_ultra_restricted", "is_stranger"))
    full_member = workspace.team in teams and not is_limited
    is_bot = bool(user.get("is_bot") or user.get("is_workflow_bot"))
    is_admin = any(roles.get("is_admin") or roles.get("is_owner") for roles in (user, in_organisation))
    return Profile(
        name=names.get("display_name") or names.get("real_name") or user.get("name") or "",
        zone=user.get("tz") or "",
        locale=user.get("locale") or "",
        team=workspace.team if workspace.team in teams else user.get("team_id") or "",
        is_bot=is_bot,
        is_person=not is_bot,
        full_member=full_member,
        moderator=full_member and is_admin,
        is_deactivated=bool(user.get("deleted")),
    )


def is_guest(user: Json) -> bool:
    return bool(user.get("is_restricted") or user.get("is_ultra_restricted")) and not user.get("deleted")


@dataclass
class _MemberList:
    """The cached members of a large channel, which take too long to list for every message."""

    listing: asyncio.Task[set[str]]
    size: int
    """The member count that Slack should report: the count when listed, adjusted for later joins and leaves."""
    guest_state: object
    expires: float


class Guests:
    """Finds out whether a channel has a guest. Slack has no flag for that, so its members are compared with the guests.

    The guests' ids are in the journal, where every process sees them. The checked users are only in memory.
    """

    def __init__(
        self, assistant: Assistant, client: AsyncWebClient, workspace: Workspace, background: Background
    ) -> None:
        self._assistant = assistant
        self._client = client
        self._workspace = workspace
        self._background = background
        self._prefix = f"{workspace.space}:guest:"
        self._join_prefix = f"{workspace.space}:guest-joined:"
        self.checked: dict[str, Profile] = {}
        self._roster: asyncio.Task[None] | None = None
        self._roster_expires = 0.0
        self._member_lists: dict[str, _MemberList] = {}
        self._interrupted_at: dict[str, float] = {}

    async def any_in(self, channel: str, size: int | None) -> bool:
        """Whether the channel has a guest. False is returned only after every member has been checked.

        `size` is the channel's current member count, if Slack gave it.
        """
        roster = self.read_roster()
        is_large = size is None or size > PAGE_SIZE
        takes_long = is_large
        try:
            members = await (self._members_of_large(channel, size) if is_large else self._members(channel))
            if members & await self._guest_ids():
                return True
            if len(members - self.checked.keys()) > MAX_SINGLE_CHECKS:
                takes_long = True
                if roster.done():  # Many have joined the workspace since it was listed.
                    self._roster_expires = 0
                await asyncio.shield(self.read_roster())
                if is_large:  # A guest found in the roster outdates the cached member list.
                    members = await self._members_of_large(channel, size)
            for batch in batched(members - self.checked.keys(), MAX_SINGLE_CHECKS):
                await asyncio.gather(*map(self._check, batch))
            return bool(members & await self._guest_ids())
        except asyncio.CancelledError:
            if takes_long:
                self._interrupted_at[channel] = time.monotonic()
            raise

    def needed_more_time(self, channel: str) -> bool:
        """Whether a deadline has just interrupted a long check of this channel, whose listings keep running."""
        return channel in self._interrupted_at and time.monotonic() < self._interrupted_at[channel] + _RECENT_SECONDS

    def read_roster(self) -> asyncio.Task[None]:
        """List the workspace's users in the background, unless done recently, to catch changes that had no event."""
        if self._roster is None or (self._roster.done() and self._is_stale(self._roster)):
            self._roster_expires = time.monotonic() + ROSTER_CACHE_SECONDS
            self._roster = self._background.start(self._read_roster(), "listing a workspace's guests")
        return self._roster

    async def record(self, user: Json) -> bool:
        """Record whether this user is a guest, and return whether that has changed."""
        if has_changed := is_guest(user) != await self.contains(user["id"]):
            await self._assistant.keep(self._prefix + user["id"], "guest" if is_guest(user) else None)
        self.checked[user["id"]] = _profile_of(user, self._workspace)
        return has_changed

    async def contains(self, user: str) -> bool:
        """Whether this user is recorded as a guest."""
        key = self._prefix + user
        return key in await self._assistant.kept(key)

    async def joined(self, channel: str, user: str) -> None:
        self._adjust(channel, user, is_member=True)
        if user not in self.checked:
            with suppress(Refused):  # Retrying would not help, and `any_in` checks anyone who was missed.
                await self._check(user)
        if await self.contains(user):
            # Only one process gets this event. The new value makes the others list the channel again.
            await self._assistant.keep(self._join_prefix + channel, f"{time.time():.6f}")

    async def left(self, channel: str, user: str) -> None:
        if await self.contains(user):
            # Events can arrive out of order, so only a new listing can prove that the last guest has left.
            self._member_lists.pop(channel, None)
        else:
            self._adjust(channel, user, is_member=False)

    def _adjust(self, channel: str, user: str, *, is_member: bool) -> None:
        cached = self._member_lists.get(channel)
        if cached is None or not cached.listing.done() or _failed(cached.listing):
            return
        members = cached.listing.result()
        if is_member and user not in members:
            members.add(user)
            cached.size += 1
        elif not is_member and user in members:
            members.remove(user)
            cached.size -= 1

    def _is_stale(self, roster: asyncio.Task[None]) -> bool:
        return _failed(roster) or time.monotonic() > self._roster_expires

    async def _read_roster(self) -> None:
        stored = await self._guest_ids()
        async for user in paginate(self._client.users_list, "members", limit=PAGE_SIZE):
            if is_guest(user) != (user["id"] in stored):
                await self.record(user)
            self.checked[user["id"]] = _profile_of(user, self._workspace)

    async def _check(self, user: str) -> None:
        await self.record((await call(self._client.users_info(user=user)))["user"])

    async def _guest_ids(self) -> set[str]:
        return {key.removeprefix(self._prefix) for key in await self._assistant.kept(self._prefix)}

    async def _members(self, channel: str) -> set[str]:
        return {
            user
            async for user in paginate(self._client.conversations_members, "members", channel=channel, limit=PAGE_SIZE)
        }

    async def _members_of_large(self, channel: str, size: int | None) -> set[str]:
        """Reuse the last listing while it accounts for the channel's size and no guest has appeared since."""
        guest_state = (await self._guest_ids(), await self._assistant.kept(self._join_prefix + channel))
        cached = self._member_lists.get(channel)
        if (
            cached is None
            or cached.guest_state != guest_state
            or (cached.listing.done() if size is None else cached.size != size)
            or time.monotonic() > cached.expires
            or _failed(cached.listing)
        ):
            listing = self._background.start(self._members(channel), "listing a channel's members")
            expires = time.monotonic() + MEMBER_LIST_CACHE_SECONDS
            cached = self._member_lists[channel] = _MemberList(listing, size or 0, guest_state, expires)
        return set(await asyncio.shield(cached.listing))


def _failed(task: asyncio.Task[object]) -> bool:
    return task.done() and (task.cancelled() or task.exception() is not None)
