"""The workspace that a bot token belongs to, and Whilom's ids for what is in it."""

import logging
import time
from dataclasses import dataclass
from urllib.parse import urlsplit

from slack_sdk.web.async_client import AsyncWebClient

from bots.slack.api import Away, Json, SlackError, call
from bots.slack.settings import BOT_TOKEN_SOURCE
from core import Account, Room, RoomKind, SetupError

log = logging.getLogger(__name__)

GROUPS_SCOPE = "usergroups:read"
"""Only gives user groups their names, so an app that was installed without it works all the same."""

_ADD_SCOPES = "Give the app the manifest that `whilom manifest` prints, and reinstall it."


@dataclass(frozen=True, kw_only=True)
class Workspace:
    team: str
    enterprise: str
    name: str
    url: str
    bot_user: str
    bot_id: str
    since: int
    """When the token was last seen to work, in seconds since the epoch."""

    @property
    def space(self) -> str:
        return f"slack:{self.team}"

    def account(self, user: str) -> Account:
        """An outsider's too stands under this organisation, so that no memory passes between two."""
        return Account("slack", f"{self.enterprise or self.team}:{user}")

    def room(self, channel: str, kind: RoomKind, *, full_member: bool) -> Room:
        return Room(self.space if full_member or kind is not RoomKind.DM else "", self.id(channel), kind)

    def wrote(self, message: Json) -> bool:
        """Whether the message is this app's own."""
        return message.get("user") == self.bot_user or (self.bot_id or "none") == message.get("bot_id")

    def id(self, channel: str, ts: str = "") -> str:
        """Of a channel, or of a message or thread in it."""
        return f"{self.space}:{channel}:{ts}" if ts else f"{self.space}:{channel}"

    def link(self, channel: str, ts: str, thread: str) -> str:
        link = f"{self.url}archives/{channel}/p{ts.replace('.', '')}"
        return f"{link}?thread_ts={thread}&cid={channel}" if thread else link


class OrganisationWide(Exception):
    """The token serves a whole Enterprise Grid organisation, where a channel's audience is not one workspace."""


async def identify(client: AsyncWebClient) -> tuple[Workspace, set[str]]:
    """The token's workspace, and its scopes if Slack names them."""
    since = int(time.time())
    auth = await call(client.auth_test())
    if auth.get("is_enterprise_install"):
        raise OrganisationWide
    if not auth.get("team_id") or not auth.get("user_id"):
        raise Away("an answer that is not Slack's")
    workspace = Workspace(
        team=auth["team_id"],
        enterprise=auth.get("enterprise_id") or "",
        name=auth.get("team", ""),
        url=auth.get("url", "https://slack.com/"),
        bot_user=auth["user_id"],
        bot_id=auth.get("bot_id", ""),
        since=since,
    )
    return workspace, set(auth.headers.get("x-oauth-scopes", "").replace(",", " ").split())


async def sign_in(client: AsyncWebClient, scopes: list[str], *, needs_all: bool = False) -> Workspace:
    """With SLACK_BOT_TOKEN."""
    try:
        workspace, granted = await identify(client)
    except Away as error:
        raise SetupError(
            f"Slack's API cannot be reached at {urlsplit(client.base_url).hostname} ({error}). "
            "Check the network, HTTPS_PROXY and SLACK_API_URL."
        ) from None
    except SlackError as error:
        raise SetupError(f"Slack rejected SLACK_BOT_TOKEN ({error}). Set it to {BOT_TOKEN_SOURCE}.") from None
    except OrganisationWide:
        raise SetupError(
            "SLACK_BOT_TOKEN is that of a whole organisation. Install the app to one workspace, and use that token."
        ) from None
    missing = [scope for scope in scopes if granted and scope not in granted]
    if GROUPS_SCOPE in missing:
        missing.remove(GROUPS_SCOPE)
        log.info("SLACK_BOT_TOKEN lacks %s, so some user groups are read without a name. %s", GROUPS_SCOPE, _ADD_SCOPES)
    if "chat:write" in missing or (missing and needs_all):
        raise SetupError(f"SLACK_BOT_TOKEN lacks the scopes {', '.join(missing)}. {_ADD_SCOPES}")
    if missing:
        log.warning("SLACK_BOT_TOKEN lacks the scopes %s. %s", ", ".join(missing), _ADD_SCOPES)
    return workspace
