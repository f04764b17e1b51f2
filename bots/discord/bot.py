"""Runs the Discord bot: logs in, holds the gateway, and wires it to the core."""

import asyncio
import math
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import partial

import aiohttp
import discord

from bots.discord import commands, history, sdk
from bots.discord.arrivals import Arrivals
from bots.discord.background import Background
from bots.discord.direct import opening_dms
from bots.discord.files import Files
from bots.discord.inbox import OUTLET, Inbox
from bots.discord.replies import Replies
from bots.discord.settings import PORTAL, WHERE_THE_TOKEN_IS, DiscordSettings
from bots.discord.shard import Logins, Shard
from core import Assistant, SetupError

START_SECONDS = 30
STOP_SECONDS = 3
SPARE_LOGINS = 20

_REJECTED = f"Discord rejected DISCORD_TOKEN. Set it again: {WHERE_THE_TOKEN_IS}."
_NO_GATEWAY = "Discord's gateway cannot be reached. Check the network, and DISCORD_GATEWAY_URL if you have set it."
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


async def serve(assistant: Assistant, settings: DiscordSettings) -> None:
    """Answer on Discord until cancelled."""
    if settings.discord_token is None:
        raise SetupError(f"DISCORD_TOKEN is not set. Set it in the environment or in .env: {WHERE_THE_TOKEN_IS}.")
    token = settings.discord_token.get_secret_value()
    sdk.prepare(settings)
    background, logins = Background(), Logins()
    # The first shard also sends every reply, so that one client keeps count of the rate limits.
    shards = [first := Shard(settings, logins)]
    try:
        async with starting():
            await first.login(token)
            count, ids = await plan_shards(first, settings, logins)
            if first.application and 0 in ids:
                await commands.sync(first, first.application, assistant.naming)
        for _ in ids[1:]:
            shards.append(Shard(settings, logins))
            async with starting():
                await shards[-1].login(token)
        replies, arrivals = Replies(first, assistant, background), Arrivals(background)
        for shard_id, shard in zip(ids, shards, strict=True):
            shard.serve(shard_id, count, Inbox(shard, assistant, settings, replies, background, arrivals))
        fetch = Files(settings.discord_api_url).fetch
        async with assistant.answering(
            OUTLET, opening_dms(first, replies.deliver), fetch, partial(history.read, first)
        ):
            await _listen(shards)
    finally:
        await _shut_down(shards, background)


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


async def plan_shards(client: Shard, settings: DiscordSettings, logins: Logins) -> tuple[int, Sequence[int]]:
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


async def _listen(shards: Sequence[Shard]) -> None:
    gateways: list[asyncio.Task[None]] = []
    try:
        for shard in shards:
            gateways.append(asyncio.create_task(shard.connect()))
            if not await _connects(shard, gateways[-1]):
                break
        for ended in (await asyncio.wait(gateways, return_when=asyncio.FIRST_COMPLETED))[0]:
            ended.result()
    except discord.PrivilegedIntentsRequired:
        raise SetupError(NO_CONTENT) from None
    except discord.ConnectionClosed as closed:
        otherwise = f"Discord's gateway refused the bot (code {closed.code}). Check DISCORD_GATEWAY_URL, if set."
        raise SetupError(_CLOSED.get(closed.code, otherwise)) from None
    finally:
        for gateway in gateways:
            gateway.cancel()
        await asyncio.gather(*gateways, return_exceptions=True)


async def _connects(shard: Shard, gateway: asyncio.Task[None]) -> bool:
    """A gateway that refuses the bot ends its task with the reason. One never reached would be tried for ever."""
    gateway.add_done_callback(lambda _: shard.first_try.set())
    with suppress(TimeoutError):
        await asyncio.wait_for(shard.first_try.wait(), START_SECONDS)
    if not (shard.ever_connected or shard.is_closed() or gateway.done()):
        raise SetupError(_NO_GATEWAY)
    return shard.ever_connected


async def _shut_down(shards: Sequence[Shard], background: Background) -> None:
    async with AsyncExitStack() as stack:
        for shard in shards:
            stack.push_async_callback(shard.http.close)
        await background.finish(STOP_SECONDS)
        with suppress(TimeoutError):
            await asyncio.wait_for(asyncio.gather(*(shard.close() for shard in shards)), STOP_SECONDS)
