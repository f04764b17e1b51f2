"""The settings of the Discord bot."""

import re
from typing import Annotated

from pydantic import SecretStr, field_validator

from core import HttpUrl, SettingsGroup, url_with_scheme

PORTAL = "https://discord.com/developers/applications"
WHERE_THE_TOKEN_IS = f"the bot's token is under Bot > Reset Token at {PORTAL}"

_MISTAKEN_FOR_THE_TOKEN = {
    r"[0-9]+": "that is the application id",
    r"[0-9a-f]{64}": "that is the public key",
    r"(xox[a-z]|xapp)-.*": "that is a Slack token",
    r"https?://.*": "that is a URL",
    r".*[^!-~].*": "it holds a space or a character that no token has",
}


class DiscordSettings(SettingsGroup):
    discord_token: SecretStr | None = None
    discord_application_id: str | None = None
    discord_api_url: HttpUrl = "https://discord.com/api/v10"
    discord_gateway_url: Annotated[str, url_with_scheme("wss", "ws")] = "wss://gateway.discord.gg/"

    @property
    def configured(self) -> bool:
        return self.discord_token is not None

    @field_validator("discord_token")
    @classmethod
    def _is_a_bot_token(cls, secret: SecretStr | None) -> SecretStr | None:
        if secret is None:
            return None
        # Other tools want the header's whole value, so tokens get copied with this in front.
        token = secret.get_secret_value().removeprefix("Bot ").strip()
        for pattern, mistake in _MISTAKEN_FOR_THE_TOKEN.items():
            if re.fullmatch(pattern, token, re.DOTALL):
                raise ValueError(f"{mistake}; {WHERE_THE_TOKEN_IS}")
        return SecretStr(token)

    @field_validator("discord_application_id")
    @classmethod
    def _is_an_id(cls, value: str | None) -> str | None:
        if value is not None and not is_id(value):
            raise ValueError(f"it should be the long number under General Information at {PORTAL}")
        return value


def is_id(text: str) -> bool:
    return re.fullmatch(r"[0-9]{15,20}", text) is not None
