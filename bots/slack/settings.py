"""Slack's settings."""

import re
from typing import Self

from pydantic import SecretStr, field_validator, model_validator

from core import HttpUrl, SettingsGroup

BOT_TOKEN_SOURCE = "the Bot User OAuth Token (xoxb-...) under your app's OAuth & Permissions"
APP_TOKEN_SOURCE = "an App-Level Token (xapp-...) with connections:write under your app's Basic Information"


class SlackSettings(SettingsGroup):
    slack_bot_token: SecretStr = SecretStr("")
    slack_app_token: SecretStr = SecretStr("")
    slack_api_url: HttpUrl = "https://slack.com/api/"

    @property
    def configured(self) -> bool:
        return bool(self.slack_bot_token)

    @field_validator("slack_bot_token")
    @classmethod
    def _is_bot_token(cls, token: SecretStr) -> SecretStr:
        return _check(token, "xoxb", BOT_TOKEN_SOURCE)

    @field_validator("slack_app_token")
    @classmethod
    def _is_app_token(cls, token: SecretStr) -> SecretStr:
        return _check(token, "xapp", APP_TOKEN_SOURCE)

    @field_validator("slack_api_url")
    @classmethod
    def _ends_in_slash(cls, url: str) -> str:
        return url.rstrip("/") + "/"

    @model_validator(mode="after")
    def _has_both_tokens_or_none(self) -> Self:
        if self.slack_bot_token and not self.slack_app_token:
            raise ValueError(f"SLACK_APP_TOKEN is not set. Set it to {APP_TOKEN_SOURCE}.")
        if self.slack_app_token and not self.slack_bot_token:
            raise ValueError(f"SLACK_BOT_TOKEN is not set. Set it to {BOT_TOKEN_SOURCE}.")
        return self


def _check(token: SecretStr, prefix: str, source: str) -> SecretStr:
    if not re.fullmatch(rf"{prefix}-[!-~]+", token.get_secret_value()):
        raise ValueError(f"it should be {source}")
    return token
