"""What Slack says of a member."""

import asyncio
import time
from collections import OrderedDict
from dataclasses import dataclass, replace

from slack_sdk.web.async_client import AsyncWebClient
from slack_sdk.web.async_slack_response import AsyncSlackResponse

from bots.slack.api import Json, RateLimited, Refused, SlackError, call
from bots.slack.workspace import Workspace

PROFILE_SECONDS = 300
MAX_PROFILES = 5_000


@dataclass(frozen=True)
class Profile:
    name: str = ""
    zone: str = ""
    locale: str = ""
    team: str = ""
    is_bot: bool = False
    is_person: bool | None = None
    """None if Slack has not answered yet. False for a bot, and for a user that Slack will not describe."""
    full_member: bool = False
    """Of this workspace: no guest, and no outsider."""
    moderator: bool = False


class Profiles:
    """A `deadline` is a time on the event loop's clock."""

    def __init__(self, client: AsyncWebClient, workspace: Workspace) -> None:
        self._client = client
        self._workspace = workspace
        self._known: OrderedDict[str, tuple[float, Profile]] = OrderedDict()
        self._limited_until = 0.0

    async def by(self, deadline: float, user: str, *, fresh: bool = False) -> Profile:
        """If Slack does not answer in time: the last one known, or an empty one, and either with no rights."""
        expires, known = self._known.get(user, (0.0, Profile()))
        if not fresh and time.monotonic() < expires:
            return known
        try:
            async with asyncio.timeout_at(deadline):
                info = await self._ask(deadline, user)
        except Refused:
            return replace(known, is_person=bool(known.is_person), full_member=False, moderator=False)
        except (SlackError, TimeoutError):
            return replace(known, full_member=False, moderator=False)
        profile = self._profile_of(info.get("user") or {})
        self._known[user] = (time.monotonic() + PROFILE_SECONDS, profile)
        self._known.move_to_end(user)
        if len(self._known) > MAX_PROFILES:
            self._known.popitem(last=False)
        return profile

    def changed(self, user: str) -> None:
        if user in self._known:
            self._known[user] = (0.0, self._known[user][1])

    async def _ask(self, deadline: float, user: str) -> AsyncSlackResponse:
        """A rate limit is sat out only if it ends in time. When many speak at once, the message goes on without."""
        clock = asyncio.get_running_loop().time
        while self._limited_until < deadline:
            await asyncio.sleep(self._limited_until - clock())
            try:
                return await call(self._client.users_info(user=user, include_locale=True))
            except RateLimited as limit:
                self._limited_until = clock() + limit.seconds
        raise RateLimited(self._limited_until - clock())

    def _profile_of(self, user: Json) -> Profile:
        names = user.get("profile") or {}
        teams = [user.get("team_id"), *((user.get("enterprise_user") or {}).get("teams") or [])]
        full_member = self._workspace.team in teams and not is_guest(user) and not user.get("is_stranger")
        is_bot = bool(user.get("is_bot") or user.get("is_workflow_bot"))
        return Profile(
            name=names.get("display_name") or names.get("real_name") or user.get("name") or "",
            zone=user.get("tz") or "",
            locale=user.get("locale") or "",
            team=self._workspace.team if self._workspace.team in teams else user.get("team_id") or "",
            is_bot=is_bot,
            is_person=not is_bot,
            full_member=full_member,
            moderator=full_member and bool(user.get("is_admin") or user.get("is_owner")),
        )


def is_guest(user: Json) -> bool:
    return bool(user.get("is_restricted") or user.get("is_ultra_restricted")) and not user.get("deleted")
