"""The workspace that the bot token belongs to, and Whilom's ids for what is in it."""

import logging
from dataclasses import dataclass
from urllib.parse import urlsplit

from slack_sdk.web.async_client import AsyncWebClient

from bots.slack.api import Away, SlackError, call
from bots.slack.manifest import SCOPES
from bots.slack.settings import BOT_TOKEN_SOURCE
from core import Account, Room, RoomKind, SetupError

log = logging.getLogger(__name__)

_ADD_SCOPES = "Give the app the manifest that `whilom manifest` prints, and reinstall it."


@dataclass(frozen=True, kw_only=True)
class Workspace:
    team: str
    enterprise: str
    name: str
    url: str
    bot_user: str
    bot_id: str

    @property
    def space(self) -> str:
        return f"slack:{self.team}"

    def account(self, user: str) -> Account:
        return Account("slack", f"{self.enterprise or self.team}:{user}")

    def room(self, channel: str, kind: RoomKind) -> Room:
        return Room(self.space, self.id(channel), kind)

    def id(self, channel: str, ts: str = "") -> str:
        """Of a channel, or of a message or thread in it."""
        return f"{self.space}:{channel}:{ts}" if ts else f"{self.space}:{channel}"

    def link(self, channel: str, ts: str, thread: str) -> str:
        link = f"{self.url}archives/{channel}/p{ts.replace('.', '')}"
        return f"{link}?thread_ts={thread}&cid={channel}" if thread else link


async def sign_in(client: AsyncWebClient) -> Workspace:
    try:
        auth = await call(client.auth_test())
    except Away as error:
        raise unreachable(client, error) from None
    except SlackError as error:
        raise SetupError(f"Slack rejected SLACK_BOT_TOKEN ({error}). Set it to {BOT_TOKEN_SOURCE}.") from None
    if auth.get("is_enterprise_install"):
        raise SetupError(
            "SLACK_BOT_TOKEN is that of a whole organisation. Install the app to one workspace, and use that token."
        )
    if not auth.get("team_id") or not auth.get("user_id"):
        raise unreachable(client, Away("an answer that is not Slack's"))
    if granted := auth.headers.get("x-oauth-scopes"):
        _check_scopes({scope.strip() for scope in granted.split(",")})
    return Workspace(
        team=auth["team_id"],
        enterprise=auth.get("enterprise_id") or "",
        name=auth.get("team", ""),
        url=auth.get("url", "https://slack.com/"),
        bot_user=auth["user_id"],
        bot_id=auth.get("bot_id", ""),
    )


def unreachable(client: AsyncWebClient, error: SlackError) -> SetupError:
    return SetupError(
        f"Slack's API cannot be reached at {urlsplit(client.base_url).hostname} ({error}). "
        "Check the network, HTTPS_PROXY and SLACK_API_URL."
    )


def _check_scopes(granted: set[str]) -> None:
    missing = [scope for scope in SCOPES if scope not in granted]
    if "chat:write" in missing:
        raise SetupError(f"SLACK_BOT_TOKEN lacks the scopes {', '.join(missing)}. {_ADD_SCOPES}")
    if missing:
        log.warning("SLACK_BOT_TOKEN lacks the scopes %s. %s", ", ".join(missing), _ADD_SCOPES)
