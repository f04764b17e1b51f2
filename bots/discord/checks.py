"""Verify the Discord settings for `whilom doctor` and `whilom init`.

The checks use none of the day's gateway logins, and register no commands.
"""

from dataclasses import dataclass

from bots.discord.gateway import INTENT_NOT_GRANTED, LoginLimiter, Shard, plan_shards, setup_errors
from bots.discord.sdk_patches import patch_sdk
from bots.discord.settings import DiscordSettings
from core import Account, SetupError


@dataclass(frozen=True)
class Identity:
    """The bot that a token belongs to."""

    application_id: str
    description: str


async def check(settings: DiscordSettings, _operator: Account | None) -> str:
    return (await identify(settings)).description


async def identify(settings: DiscordSettings) -> Identity:
    assert settings.discord_token
    patch_sdk(settings)
    limiter = LoginLimiter()
    client = Shard(settings, limiter)
    try:
        async with setup_errors():
            await client.login(settings.discord_token.get_secret_value())
            await plan_shards(client, settings, limiter)
    finally:
        await client.http.close()
    flags = client.application_flags
    has_intent = flags.gateway_message_content or flags.gateway_message_content_limited
    if settings.discord_message_content and not has_intent:
        raise SetupError(INTENT_NOT_GRANTED)
    return Identity(str(client.application_id), f"the token belongs to {client.user}")
