"""The settings of the Discord bot."""

import re
from typing import Annotated, Self

from pydantic import Field, PositiveInt, SecretStr, field_validator, model_validator

from core import HttpUrl, SettingsGroup, url_with_scheme

PORTAL = "https://discord.com/developers/applications"
TOKEN_HINT = f"the bot's token is under Bot > Reset Token at {PORTAL}"

_TOKEN_MISTAKES = {
    r"[0-9]+": "that is the application id",
    r"[0-9a-f]{64}": "that is the public key",
    r"(xox[a-z]|xapp)-.*": "that is a Slack token",
    r"https?://.*": "that is a URL",
    r".*[^!-~].*": "it contains a space or another character that a token cannot have",
}


class DiscordSettings(SettingsGroup):
    discord_token: SecretStr | None = None
    discord_application_id: str | None = None
    discord_api_url: HttpUrl = "https://discord.com/api/v10"
    discord_gateway_url: Annotated[str, url_with_scheme("wss", "ws")] = "wss://gateway.discord.gg/"
    discord_message_content: bool = False
    discord_member_role: tuple[str, ...] = Field(default_factory=tuple)
    discord_shards: PositiveInt | None = None
    discord_shard_ids: tuple[int, ...] = Field(default_factory=tuple)

    @property
    def configured(self) -> bool:
        return self.discord_token is not None

    @field_validator("discord_token")
    @classmethod
    def _validate_token(cls, secret: SecretStr | None) -> SecretStr | None:
        if secret is None:
            return None
        # Some tools take the whole Authorization header, so tokens are often copied with this prefix.
        token = secret.get_secret_value().removeprefix("Bot ").strip()
        for pattern, mistake in _TOKEN_MISTAKES.items():
            if re.fullmatch(pattern, token, re.DOTALL):
                raise ValueError(f"{mistake}; {TOKEN_HINT}")
        return SecretStr(token)

    @field_validator("discord_application_id")
    @classmethod
    def _validate_application_id(cls, value: str | None) -> str | None:
        if value is not None and not is_snowflake(value):
            raise ValueError(f"it should be the long number under General Information at {PORTAL}")
        return value

    @field_validator("discord_member_role", mode="before")
    @classmethod
    def _parse_roles(cls, text: str) -> list[str]:
        """Accept names and ids, also written as `@Members` or as a raw mention such as `<@&123>`."""
        roles = (re.sub(r"\A<@&(\d+)>\Z|\A@", r"\1", role.strip()) for role in re.split("[,;]", text))
        return [role.casefold() for role in roles if role]

    @field_validator("discord_shard_ids", mode="before")
    @classmethod
    def _parse_shard_ids(cls, text: str) -> list[int]:
        ids: set[int] = set()
        for span in filter(None, re.split(r"[,;\s]+", re.sub(r"\s*[-–]\s*", "-", text))):
            bounds = re.fullmatch(r"([0-9]{1,4})(?:-([0-9]{1,4}))?", span)
            if not (bounds and (numbers := range(int(bounds[1]), int(bounds[2] or bounds[1]) + 1))):
                raise ValueError("it should be numbers or ranges, such as 0,1 or 4-7")
            ids.update(numbers)
        return sorted(ids)

    @model_validator(mode="after")
    def _validate_shard_ids(self) -> Self:
        if self.discord_shard_ids and max(self.discord_shard_ids) >= (self.discord_shards or 0):
            raise ValueError(
                "DISCORD_SHARD_IDS counts from 0 and needs DISCORD_SHARDS, the number of shards of all processes "
                f"together. Set that to {max(self.discord_shard_ids) + 1} or more."
            )
        return self


def is_snowflake(text: str) -> bool:
    """Whether the text has the form of a Discord id."""
    return re.fullmatch(r"[0-9]{15,20}", text) is not None
