"""Build the link that adds the bot to a server."""

import base64
from urllib.parse import urlencode

from bots.discord.settings import PORTAL, DiscordSettings, is_snowflake
from core import SetupError

PERMISSIONS = {
    "View Channel": 1 << 10,
    "Send Messages": 1 << 11,
    "Read Message History": 1 << 16,
    "Send Messages in Threads": 1 << 38,
}


def invite_url(settings: DiscordSettings) -> str:
    application_id = settings.discord_application_id or _id_in_token(settings)
    if application_id is None:
        raise SetupError(
            "The Discord invite needs the application's id. Set DISCORD_TOKEN to the bot's whole token, "
            f"or DISCORD_APPLICATION_ID to the number under General Information at {PORTAL}."
        )
    return invite_url_of(application_id)


def invite_url_of(application_id: str) -> str:
    query = {
        "client_id": application_id,
        "scope": "bot applications.commands",
        "permissions": sum(PERMISSIONS.values()),
    }
    return f"https://discord.com/oauth2/authorize?{urlencode(query)}"


def _id_in_token(settings: DiscordSettings) -> str | None:
    """A token starts with the bot's user id in Base64, which is also the application id in all but very old apps."""
    if settings.discord_token is None:
        return None
    encoded = settings.discord_token.get_secret_value().partition(".")[0]
    try:
        decoded = base64.urlsafe_b64decode(encoded + "==").decode("ascii")
    except ValueError:
        return None
    return decoded if is_snowflake(decoded) else None
