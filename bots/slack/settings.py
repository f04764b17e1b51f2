"""The Slack adapter's settings."""

import re
from typing import Annotated, Self

from pydantic import Field, SecretStr, field_validator, model_validator

from core import HttpUrl, SettingsGroup

BOT_TOKEN_SOURCE = "the Bot User OAuth Token (xoxb-...) under your app's OAuth & Permissions"
APP_TOKEN_SOURCE = "an App-Level Token (xapp-...) with connections:write under your app's Basic Information"
MIN_KEY_CHARS = 32

_KEY_SOURCE = 'what `python -c "import secrets; print(secrets.token_urlsafe())"` prints'
_CREDENTIAL = "the {} under your app's Basic Information"


class SlackSettings(SettingsGroup):
    slack_bot_token: SecretStr = SecretStr("")
    slack_app_token: SecretStr = SecretStr("")
    slack_signing_secret: SecretStr = SecretStr("")
    slack_api_url: HttpUrl = "https://slack.com/api/"

    whilom_slack_public_url: HttpUrl | None = None
    whilom_slack_host: str = "127.0.0.1"
    whilom_slack_port: Annotated[int, Field(ge=1, le=65_535)] = 3000

    slack_client_id: str = ""
    slack_client_secret: SecretStr = SecretStr("")
    whilom_slack_token_key: SecretStr = SecretStr("")

    whilom_slack_channels: bool = True
    whilom_slack_files: bool = True
    whilom_slack_home: bool = True
    whilom_slack_streaming: bool = True
    whilom_slack_agent_view: bool = False

    @property
    def configured(self) -> bool:
        return bool(self.slack_bot_token) or self.uses_oauth

    @property
    def uses_oauth(self) -> bool:
        return not self.slack_bot_token and bool(self.slack_client_id or self.slack_client_secret)

    @property
    def uses_http(self) -> bool:
        """Whether to use HTTP mode. A public URL is enough, as the manifest is needed before the signing secret."""
        return not self.slack_app_token and bool(self.slack_signing_secret or self.whilom_slack_public_url)

    @field_validator("slack_bot_token")
    @classmethod
    def _is_bot_token(cls, token: SecretStr) -> SecretStr:
        return _check_token(token, "xoxb", BOT_TOKEN_SOURCE)

    @field_validator("slack_app_token")
    @classmethod
    def _is_app_token(cls, token: SecretStr) -> SecretStr:
        return _check_token(token, "xapp", APP_TOKEN_SOURCE)

    @field_validator("slack_api_url", "whilom_slack_public_url")
    @classmethod
    def _ends_in_slash(cls, url: str | None) -> str | None:
        return url and url.rstrip("/") + "/"

    @field_validator("whilom_slack_token_key")
    @classmethod
    def _is_long_enough(cls, key: SecretStr) -> SecretStr:
        if len(key) < MIN_KEY_CHARS:
            raise ValueError(f"it should be at least {MIN_KEY_CHARS} random characters, such as {_KEY_SOURCE}")
        return key

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if self.slack_app_token and not self.configured:
            raise ValueError(f"SLACK_BOT_TOKEN is not set. Set it to {BOT_TOKEN_SOURCE}.")
        if self.configured and not (self.slack_app_token or self.slack_signing_secret):
            if self.uses_http:
                raise ValueError(f"SLACK_SIGNING_SECRET is not set. Set it to {_CREDENTIAL.format('Signing Secret')}.")
            raise ValueError(
                f"SLACK_APP_TOKEN is not set. Set it to {APP_TOKEN_SOURCE}, or SLACK_SIGNING_SECRET for HTTP mode."
            )
        for name, source in _OAUTH_SETTINGS.items():
            if self.uses_oauth and not getattr(self, name):
                raise ValueError(f"{name.upper()} is not set, and OAuth installs need it. Set it to {source}.")
        return self


_OAUTH_SETTINGS = {
    "slack_client_id": _CREDENTIAL.format("Client ID"),
    "slack_client_secret": _CREDENTIAL.format("Client Secret"),
    "whilom_slack_public_url": "the HTTPS address at which browsers reach Whilom",
    "whilom_slack_token_key": _KEY_SOURCE,
}


def _check_token(token: SecretStr, prefix: str, source: str) -> SecretStr:
    if not re.fullmatch(rf"{prefix}-[!-~]+", token.get_secret_value()):
        raise ValueError(f"it should be {source}")
    return token
