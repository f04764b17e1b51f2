"""Runs the Discord bot: logs in, holds the gateway, and wires it to the core."""

import asyncio
from collections.abc import Sequence
from contextlib import AsyncExitStack, suppress
from functools import partial

import discord

from bots.background import Background
from bots.discord import commands, files, sdk
from bots.discord.arrivals import Arrivals
from bots.discord.direct import opening_dms
from bots.discord.history import History
from bots.discord.inbox import OUTLET, Inbox
from bots.discord.login import NO_CONTENT, NO_GATEWAY, START_SECONDS, Logins, explain_close, plan_shards, starting
from bots.discord.replies import Replies
from bots.discord.settings import WHERE_THE_TOKEN_IS, DiscordSettings
from bots.discord.shard import Shard
from core import Assistant, SetupError

STOP_SECONDS = 3


async def serve(assistant: Assistant, settings: DiscordSettings) -> None:
    """Answer on Discord until cancelled."""
    if settings.discord_token is None:
        raise SetupError(f"DISCORD_TOKEN is not set. Set it in the environment or in .env: {WHERE_THE_TOKEN_IS}.")
    token = settings.discord_token.get_secret_value()
    sdk.prepare(settings)
    background, logins = Background("Discord"), Logins()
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
        history = History(shards, settings.discord_member_role)
        for shard_id, shard in zip(ids, shards, strict=True):
            shard.serve(shard_id, count, Inbox(shard, assistant, settings, replies, background, arrivals, history))
        fetch = partial(files.fetch, settings.discord_api_url)
        async with assistant.answering(OUTLET, opening_dms(first, replies.deliver), fetch, history.read):
            await _listen(shards)
    finally:
        await _shut_down(shards, background)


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
        raise SetupError(explain_close(closed.code)) from None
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
        raise SetupError(NO_GATEWAY)
    return shard.ever_connected


async def _shut_down(shards: Sequence[Shard], background: Background) -> None:
    async with AsyncExitStack() as stack:
        for shard in shards:
            stack.push_async_callback(shard.http.close)
        await background.aclose(STOP_SECONDS)
        with suppress(TimeoutError):
            await asyncio.wait_for(asyncio.gather(*(shard.close() for shard in shards)), STOP_SECONDS)
