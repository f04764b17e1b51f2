"""The app manifest: all that Slack must know of Whilom."""

from typing import Any

from core import Result, render

COMMANDS = ("remember", "recall", "memory")

SCOPES = (
    "app_mentions:read",
    "channels:history",
    "channels:read",
    "chat:write",
    "commands",
    "groups:history",
    "groups:read",
    "im:history",
    "im:read",
    "im:write",
    "mpim:history",
    "mpim:read",
    "reactions:write",
    "users:read",
)

EVENTS = ("app_mention", "message.channels", "message.groups", "message.im", "message.mpim", "user_profile_changed")


def manifest() -> dict[str, Any]:
    return {
        "display_information": {"name": "Whilom", "description": render(Result("slack_description"))},
        "features": {
            "bot_user": {"display_name": "Whilom", "always_online": True},
            "app_home": {
                "home_tab_enabled": False,
                "messages_tab_enabled": True,
                "messages_tab_read_only_enabled": False,
            },
            "slash_commands": [
                {
                    "command": f"/{name}",
                    "description": render(Result(f"slack_{name}_description")),
                    "usage_hint": render(Result(f"slack_{name}_hint")),
                    "should_escape": True,
                }
                for name in COMMANDS
            ],
        },
        "oauth_config": {"scopes": {"bot": list(SCOPES)}},
        "settings": {
            "event_subscriptions": {"bot_events": list(EVENTS)},
            "interactivity": {"is_enabled": True},
            "socket_mode_enabled": True,
            "org_deploy_enabled": False,
            "token_rotation_enabled": False,
        },
    }
