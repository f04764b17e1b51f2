"""The settings of the Discord bot."""

import re
from typing import Annotated, Self

from pydantic import Field, PositiveInt, SecretStr, field_validator, model_validator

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
    discord_message_content: bool = False
    discord_member_role: tuple[str, ...] = Field(default_factory=tuple)
    discord_shards: PositiveInt | None = None
    discord_shard_ids: tuple[int, ...] = Field(default_factory=tuple)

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

    @field_validator("discord_member_role", mode="before")
    @classmethod
    def _are_roles(cls, written: str) -> list[str]:
        """Names or ids, also as `@Members` or as Discord writes a mention."""
        roles = (re.sub(r"\A<@&(\d+)>\Z|\A@", r"\1", role.strip()) for role in re.split("[,;]", written))
        return [role.casefold() for role in roles if role]

    @field_validator("discord_shard_ids", mode="before")
    @classmethod
    def _are_shards(cls, written: str) -> list[int]:
        ids: set[int] = set()
        for span in filter(None, re.split(r"[,;\s]+", re.sub(r"\s*[-–]\s*", "-", written))):
            ends = re.fullmatch(r"([0-9]{1,4})(?:-([0-9]{1,4}))?", span)
            if not (ends and (numbers := range(int(ends[1]), int(ends[2] or ends[1]) + 1))):
                raise ValueError("it should be numbers or ranges, such as 0,1 or 4-7")
            ids.update(numbers)
        return sorted(ids)

    @model_validator(mode="after")
    def _shards_exist(self) -> Self:
        if self.discord_shard_ids and max(self.discord_shard_ids) >= (self.discord_shards or 0):
            raise ValueError(
                "DISCORD_SHARD_IDS counts from 0 and needs DISCORD_SHARDS, the number of shards of all processes "
                f"together. Set that to {max(self.discord_shard_ids) + 1} or more."
            )
        return self


def is_id(text: str) -> bool:
    return re.fullmatch(r"[0-9]{15,20}", text) is not None
