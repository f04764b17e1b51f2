"""Run the Discord bot: log in, connect the adapter's parts to the core, and shut down."""

import asyncio
from collections.abc import Sequence
from contextlib import AsyncExitStack, suppress
from functools import partial

from bots.background import Background
from bots.discord import commands, content
from bots.discord.channels import DiscordChannels
from bots.discord.direct import readdress, with_direct_messages
from bots.discord.directory import Directory
from bots.discord.gateway import LoginLimiter, Shard, plan_shards, run_shards, setup_errors
from bots.discord.history import HistoryReader
from bots.discord.inbox import OUTLET, EventQueue, Inbox
from bots.discord.replies import ReplySender
from bots.discord.sdk_patches import patch_sdk
from bots.discord.settings import TOKEN_HINT, DiscordSettings
from core import Assistant, SetupError

_STOP_TIMEOUT_SECONDS = 3


async def serve(assistant: Assistant, settings: DiscordSettings) -> None:
    """Answer on Discord until cancelled."""
    if settings.discord_token is None:
        raise SetupError(f"DISCORD_TOKEN is not set. Set it in the environment or in .env: {TOKEN_HINT}.")
    token = settings.discord_token.get_secret_value()
    patch_sdk(settings)
    background, limiter = Background("Discord"), LoginLimiter()
    # The first shard also sends every reply, so that a single client tracks the rate limits.
    client = Shard(settings, limiter)
    shards = [client]
    try:
        async with setup_errors():
            await client.login(token)
            shard_count, shard_ids = await plan_shards(client, settings, limiter)
            if client.application and 0 in shard_ids:
                await commands.register(client, client.application, assistant.naming)
        for _ in shard_ids[1:]:
            shards.append(Shard(settings, limiter))
            async with setup_errors():
                await shards[-1].login(token)

        directory = Directory(client, shards, settings.discord_member_role)
        replies = ReplySender(assistant, background, directory)
        queue = EventQueue(background)
        history = HistoryReader(shards, settings.discord_member_role)
        for shard_id, shard in zip(shard_ids, shards, strict=True):
            shard.assign(shard_id, shard_count, Inbox(shard, assistant, settings, replies, background, queue, history))
        deliver = with_direct_messages(client, replies.deliver)
        fetch = partial(content.fetch_attachment, settings.discord_api_url)
        channels = DiscordChannels(assistant, directory, background)
        async with assistant.answering(
            OUTLET, deliver, fetch, history.read, merge_bursts=True, readdress=readdress, channels=channels
        ):
            await run_shards(shards)
    finally:
        await _shut_down(shards, background)


async def _shut_down(shards: Sequence[Shard], background: Background) -> None:
    async with AsyncExitStack() as stack:
        for shard in shards:
            stack.push_async_callback(shard.http.close)
        await background.aclose(_STOP_TIMEOUT_SECONDS)
        with suppress(TimeoutError):
            await asyncio.wait_for(asyncio.gather(*(shard.close() for shard in shards)), _STOP_TIMEOUT_SECONDS)
