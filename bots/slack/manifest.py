"""The Slack app manifest. It asks only for the scopes and events that the enabled features need."""

import re
import unicodedata
from dataclasses import dataclass
from typing import Any

from bots.slack.settings import SlackSettings
from core import SLASH_COMMANDS, Naming, Result, SetupError, render

EVENTS_PATH = "slack/events"
INSTALL_PATH = "slack/install"
REDIRECT_PATH = "slack/oauth_redirect"
SHORTCUT = "remember"

_PROMPTS = ("know", "changed", "introduce")
_BUILT_IN_COMMANDS = {"apps", "archive", "away", "dm", "dnd", "invite", "join", "leave", "me", "msg", "mute", "open"}
_BUILT_IN_COMMANDS |= {"remind", "remove", "rename", "search", "shortcuts", "shrug", "status", "topic", "who"}


@dataclass(frozen=True)
class _Requirements:
    scopes: str = ""
    events: str = ""


_BASE_REQUIREMENTS = _Requirements(
    "chat:write commands im:history im:read im:write reactions:write users:read",
    "app_uninstalled message.im tokens_revoked user_change",
)
_FEATURE_REQUIREMENTS = {
    "whilom_slack_channels": _Requirements(
        "app_mentions:read channels:history channels:read groups:history groups:read mpim:history mpim:read "
        "usergroups:read",
        "app_mention channel_deleted channel_id_changed channel_left channel_shared channel_unshared group_deleted "
        "group_left member_joined_channel member_left_channel message.channels message.groups message.mpim",
    ),
    "whilom_slack_files": _Requirements("files:read files:write"),
    "whilom_slack_home": _Requirements(events="app_home_opened"),
    "whilom_slack_agent_view": _Requirements("assistant:write", "app_home_opened"),
}


def manifest() -> dict[str, Any]:
    """Build the manifest for the settings in the environment and in `.env`."""
    return manifest_for(SlackSettings.load(), Naming.load())


def manifest_for(settings: SlackSettings, naming: Naming) -> dict[str, Any]:
    public_url = settings.whilom_slack_public_url
    if settings.uses_http and not public_url:
        raise SetupError(
            "WHILOM_SLACK_PUBLIC_URL is not set, and the manifest for HTTP mode needs it. "
            "Set it to the HTTPS address at which Slack reaches Whilom."
        )
    url = f"{public_url}{EVENTS_PATH}" if settings.uses_http else ""
    request_url = {"request_url": url} if url else {}
    may_use_oauth = public_url and not settings.slack_bot_token
    redirect = {"redirect_urls": [f"{public_url}{REDIRECT_PATH}"]} if may_use_oauth else {}
    events = sorted({event for required in _requirements(settings) for event in required.events.split()})
    return {
        "display_information": {"name": naming.whilom_name, "description": _text("description")},
        "features": _features(settings, naming, url),
        "oauth_config": {"scopes": {"bot": scopes(settings)}} | redirect,
        "settings": {
            "event_subscriptions": {"bot_events": events} | request_url,
            "interactivity": {"is_enabled": True} | request_url,
            "socket_mode_enabled": not settings.uses_http,
            "org_deploy_enabled": False,
            "token_rotation_enabled": False,
        },
    }


def scopes(settings: SlackSettings) -> list[str]:
    return sorted({scope for required in _requirements(settings) for scope in required.scopes.split()})


def suggested_prompts(locale: str = "") -> list[dict[str, str]]:
    return [
        {"title": _text(f"prompt_{name}_title", locale), "message": _text(f"prompt_{name}", locale)}
        for name in _PROMPTS
    ]


def _requirements(settings: SlackSettings) -> list[_Requirements]:
    return [
        _BASE_REQUIREMENTS,
        *(required for setting, required in _FEATURE_REQUIREMENTS.items() if getattr(settings, setting)),
    ]


def _features(settings: SlackSettings, naming: Naming, url: str) -> dict[str, Any]:
    agent = {"agent_description": _text("description"), "suggested_prompts": suggested_prompts()}
    shortcut = {"name": _text("shortcut"), "description": _text("shortcut_description")}
    return {
        "bot_user": {"display_name": _as_handle(naming.whilom_name), "always_online": True},
        "app_home": {
            "home_tab_enabled": settings.whilom_slack_home,
            "messages_tab_enabled": True,
            "messages_tab_read_only_enabled": False,
        },
        "shortcuts": [shortcut | {"type": "message", "callback_id": SHORTCUT}],
        "slash_commands": [
            _command(default_name, naming.command(default_name), url) for default_name in SLASH_COMMANDS
        ],
    } | ({"agent_view": agent} if settings.whilom_slack_agent_view else {})


def _as_handle(name: str) -> str:
    """Reduce a name to ASCII, because Slack derives the bot's username from it and rejects other characters."""
    return re.sub(r"[^A-Za-z0-9 ._-]", "", unicodedata.normalize("NFKD", name)).strip(" ._-") or "Whilom"


def _command(default_name: str, name: str, url: str) -> dict[str, Any]:
    if name in _BUILT_IN_COMMANDS:
        raise SetupError(f"WHILOM_COMMANDS: /{name} is one of Slack's own commands. Choose another name.")
    return {
        "command": f"/{name}",
        "description": _text(f"{default_name}_description"),
        "usage_hint": _text(f"{default_name}_hint"),
        "should_escape": True,
    } | ({"url": url} if url else {})


def _text(key: str, locale: str = "") -> str:
    return render(Result(f"slack_{key}", locale=locale))
