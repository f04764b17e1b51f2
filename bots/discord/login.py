"""Logging in to Discord: how many shards, at what pace, and what to tell the operator when it fails."""

import asyncio
import math
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

import aiohttp
import discord

from bots.discord.settings import PORTAL, WHERE_THE_TOKEN_IS, DiscordSettings
from core import SetupError

START_SECONDS = 30
LOGIN_SECONDS = 5.2
SPARE_LOGINS = 20

_REJECTED = f"Discord rejected DISCORD_TOKEN. Set it again: {WHERE_THE_TOKEN_IS}."
NO_GATEWAY = "Discord's gateway cannot be reached. Check the network, and DISCORD_GATEWAY_URL if you have set it."
NO_CONTENT = (
    "DISCORD_MESSAGE_CONTENT is on, but Discord does not grant it. Turn on Bot > Message Content Intent "
    f"at {PORTAL}, or unset it."
)
_CLOSED = {
    4004: _REJECTED,
    4010: "Discord refused the bot's shards. Correct DISCORD_SHARDS, or unset it to have Discord choose.",
    4011: "A shard of the bot has over 2,500 servers. Raise DISCORD_SHARDS, or unset it and start again.",
    4014: NO_CONTENT,
}


class Logins:
    """Discord takes one login every five seconds in each of a number of lanes, which it states."""

    def __init__(self) -> None:
        self.lanes = 1
        self._free_at: dict[int, float] = {}

    async def wait(self, shard_id: int) -> None:
        lane, now = shard_id % self.lanes, time.monotonic()
        turn = max(now, self._free_at.get(lane, now))
        self._free_at[lane] = turn + LOGIN_SECONDS
        await asyncio.sleep(turn - now)

    def succeeded(self, shard_id: int) -> None:
        """The pause counts from Discord's answer, since a login may have been slow on its way."""
        lane = shard_id % self.lanes
        self._free_at[lane] = max(self._free_at.get(lane, 0), time.monotonic() + LOGIN_SECONDS)


@asynccontextmanager
async def starting() -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(START_SECONDS):
            yield
    except discord.LoginFailure:
        raise SetupError(_REJECTED) from None
    # The last two are how the SDK fails on an answer that is not Discord's, such as a proxy's page.
    except (discord.HTTPException, aiohttp.ClientError, OSError, KeyError, TypeError) as error:
        cause = f"HTTP {error.status}" if isinstance(error, discord.HTTPException) else type(error).__name__
        raise SetupError(
            f"Discord's API cannot be reached ({cause}). Check the network, and DISCORD_API_URL if you "
            "have set it: it should end in /api/v10."
        ) from None


async def plan_shards(client: discord.Client, settings: DiscordSettings, logins: Logins) -> tuple[int, Sequence[int]]:
    """How many there are, and which of them this process holds."""
    try:
        advised, _, limit = await client.http.get_bot_gateway()
    except (discord.HTTPException, discord.GatewayNotFound, KeyError):
        advised, limit = 1, None
    count = settings.discord_shards or advised
    ids = settings.discord_shard_ids or range(count)
    # Discord resets the token of a bot that uses up a day's logins, as one in a restart loop would.
    if limit and limit["remaining"] < SPARE_LOGINS + len(ids):
        raise SetupError(
            f"DISCORD_TOKEN has only {limit['remaining']} of today's logins left, and Discord resets it at none. "
            f"Stop what keeps restarting the bot, and start it again in {math.ceil(limit['reset_after'] / 60_000)} min."
        )
    logins.lanes = limit.get("max_concurrency", 1) if limit else 1
    return count, ids


def explain_close(code: int) -> str:
    return _CLOSED.get(code, f"Discord's gateway refused the bot (code {code}). Check DISCORD_GATEWAY_URL, if set.")
