"""What `whilom doctor` and `whilom init` ask Discord. It spends no login of the day's, and registers no command."""

from dataclasses import dataclass

from bots.discord import sdk
from bots.discord.login import NO_CONTENT, Logins, plan_shards, starting
from bots.discord.settings import DiscordSettings
from bots.discord.shard import Shard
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
    sdk.prepare(settings)
    client = Shard(settings, logins := Logins())
    try:
        async with starting():
            await client.login(settings.discord_token.get_secret_value())
            await plan_shards(client, settings, logins)
    finally:
        await client.http.close()
    flags = client.application_flags
    if settings.discord_message_content and not (
        flags.gateway_message_content or flags.gateway_message_content_limited
    ):
        raise SetupError(NO_CONTENT)
    return Identity(str(client.application_id), f"the token is that of {client.user}")
