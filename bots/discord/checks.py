"""What `whilom doctor` asks Discord. It spends none of the day's logins, and registers no command."""

from bots.discord import sdk
from bots.discord.login import NO_CONTENT, Logins, plan_shards, starting
from bots.discord.settings import DiscordSettings
from bots.discord.shard import Shard
from core import Account, SetupError


async def check(settings: DiscordSettings, _operator: Account | None) -> str:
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
    return f"the token is that of {client.user}"
