"""The workspace that a bot token belongs to, Whilom's ids for what is in it, and the address of an answer."""

import logging
import time
from dataclasses import dataclass
from urllib.parse import urlsplit

from slack_sdk.web.async_client import AsyncWebClient

from bots.slack.api import Json, SlackError, Unavailable, call
from bots.slack.settings import BOT_TOKEN_SOURCE
from core import Account, Readers, Room, RoomKind, SetupError

log = logging.getLogger(__name__)

GROUPS_SCOPE = "usergroups:read"
"""This scope only provides the names of user groups, so an app that was installed without it still works."""

_ADD_SCOPES = "Give the app the manifest that `whilom manifest slack` prints, and reinstall it."

HOME = "home"
"""Used instead of a channel id for the person's Home tab."""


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
        """Return a user's account. Outsiders are keyed under this organisation too, so no memory passes between two."""
        return Account("slack", f"{self.enterprise or self.team}:{user}")

    def room(self, channel: str, kind: RoomKind, readers: Readers, *, full_member: bool) -> Room:
        return Room(self.space if full_member or kind is not RoomKind.DM else "", self.id(channel), kind, readers)

    def wrote(self, message: Json) -> bool:
        """Whether the message is this app's own."""
        return message.get("user") == self.bot_user or (bool(self.bot_id) and message.get("bot_id") == self.bot_id)

    def id(self, channel: str, ts: str = "") -> str:
        """Return Whilom's id for a channel, or for a message or thread in it."""
        return f"{self.space}:{channel}:{ts}" if ts else f"{self.space}:{channel}"

    def link(self, channel: str, ts: str, thread: str) -> str:
        link = f"{self.url}archives/{channel}/p{ts.replace('.', '')}"
        return f"{link}?thread_ts={thread}&cid={channel}" if thread else link


class OrganisationWideToken(Exception):
    """The token serves a whole Enterprise Grid organisation, where a channel's audience is not one workspace."""


async def identify(client: AsyncWebClient) -> tuple[Workspace, set[str]]:
    """Return the token's workspace, and its scopes if Slack reports them."""
    since = int(time.time())
    auth = await call(client.auth_test())
    if auth.get("is_enterprise_install"):
        raise OrganisationWideToken
    if not auth.get("team_id") or not auth.get("user_id"):
        raise Unavailable("the response is not from Slack")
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
    """Check SLACK_BOT_TOKEN and its scopes, and return its workspace."""
    try:
        workspace, granted = await identify(client)
    except Unavailable as error:
        raise SetupError(
            f"Slack's API cannot be reached at {urlsplit(client.base_url).hostname} ({error}). "
            "Check the network, HTTPS_PROXY and SLACK_API_URL."
        ) from None
    except SlackError as error:
        raise SetupError(f"Slack rejected SLACK_BOT_TOKEN ({error}). Set it to {BOT_TOKEN_SOURCE}.") from None
    except OrganisationWideToken:
        raise SetupError(
            "SLACK_BOT_TOKEN belongs to a whole organisation. Install the app to one workspace, and use that token."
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


@dataclass(frozen=True, kw_only=True)
class Address:
    """Where an answer goes. The journal stores these fields until the answer is sent."""

    team: str
    """The workspace in which the app is installed."""
    channel: str
    user: str
    user_team: str = ""
    """The user's own workspace, which differs from `team` for someone from another organisation."""
    kind: str
    """The room's kind when the message arrived."""
    received: str
    """When the message arrived, in seconds since the epoch."""
    ts: str = ""
    """The timestamp of the message being answered. Empty for a slash command or a click."""
    thread: str = ""
    """The timestamp of the message's thread, if it is in one."""
    response_url: str = ""
    click: str = ""
    """For a click: whether the result is added as a new message, or replaces the clicked one."""

    @property
    def reply_thread(self) -> str:
        return self.thread if self.kind == RoomKind.DM else self.thread or self.ts
