"""The commands that keep running: `whilom run`, `whilom chat` and `whilom mcp`."""

import asyncio
import ctypes
import gc
import logging
import platform
import sys
import threading
import time
from contextlib import AsyncExitStack
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from bots.cli import progress
from bots.terminal.local_user import LocalUser
from core import Installation, Settings, SetupError

if TYPE_CHECKING:
    from bots.discord.settings import DiscordSettings
    from bots.slack.settings import SlackSettings
    from core import Route

log = logging.getLogger(__name__)

_FREE_MEMORY_SECONDS = 60
_M_ARENA_MAX = -8
"""A parameter of glibc's `mallopt`."""


async def run_platforms(settings: Settings, *, learns: bool) -> None:
    from bots.discord.settings import DiscordSettings
    from bots.slack.settings import SlackSettings

    slack, discord = SlackSettings.load(), DiscordSettings.load()
    if not (slack.configured or discord.configured):
        slack_secret = "SLACK_SIGNING_SECRET" if slack.uses_http else "SLACK_APP_TOKEN"
        raise SetupError(
            f"No platform has tokens. Set SLACK_BOT_TOKEN and {slack_secret}, or DISCORD_TOKEN, in .env; "
            "`whilom chat` needs none."
        )
    _keep_returning_freed_memory()
    async with (
        Installation(settings, progress).serve_assistant(_dm_routes(slack, discord), learns=learns) as assistant,
        asyncio.TaskGroup() as platforms,
    ):
        if slack.configured:
            from bots.slack.bot import serve as serve_slack

            platforms.create_task(serve_slack(assistant, slack))
        if discord.configured:
            from bots.discord.bot import serve as serve_discord

            platforms.create_task(serve_discord(assistant, discord))
        _freeze_startup_objects()


async def run_learner(settings: Settings) -> None:
    _keep_returning_freed_memory()
    async with Installation(settings, progress).serve_learner():
        _freeze_startup_objects()
        log.info("Learning.")
        await asyncio.Future()


async def chat(settings: Settings, user_name: str | None, room_name: str | None, moderator: bool) -> None:
    user = replace(LocalUser.from_options(user_name, room_name), moderator=moderator)
    if sys.stdin.isatty() and sys.stdout.isatty():
        from bots.terminal.interactive import chat
    else:
        from bots.terminal.piped import chat
    async with AsyncExitStack() as stack:
        with progress.busy("Starting"):
            session = await stack.enter_async_context(Installation(settings, progress).open_chat())
        person = await session.people.find(user.account)
        # The first person of an installation cannot be a typo for another, and the bot introduces itself anyway.
        if user_name is not None and not person.is_stored and await session.people.is_anyone_stored():
            await session.people.warn_unknown(person.account, "this chat starts a new person's memory")
        await chat(session.assistant, await replace(user, account=person.account).in_known_room(session.known_room))
        seconds = settings.whilom_chat_learn_seconds
        with progress.busy(f"Learning, for at most {seconds:g} s. Ctrl-C leaves it for later."):
            waiting = await session.finish_learning(seconds)
        if waiting:
            log.warning(
                "Exchanges still to learn: %d. They are learned at the next start, or by `whilom learn`.", waiting
            )


async def mcp(settings: Settings, user_name: str) -> None:
    from bots.mcp import serve

    user = LocalUser.from_options(user_name, None)
    async with Installation(settings, progress).open_memory_with_learner() as memory:
        person = await memory.people.find(user.account)
        if not person.is_stored:
            await memory.people.warn_unknown(person.account, "this serves a new person's empty memory")
        await memory.finish_queued_commands(f"mcp:{person.account.key}")
        await serve(memory.service, settings, person.account, user.name, is_new=not person.is_stored)


def _dm_routes(slack: "SlackSettings", discord: "DiscordSettings") -> "dict[str, Route]":
    """Return how to address a DM on each platform that has tokens."""
    routes: dict[str, Route] = {}
    if slack.configured:
        from bots.slack import direct as slack_dms

        routes["slack"] = partial(slack_dms.route_to, slack)
    if discord.configured:
        from bots.discord import direct as discord_dms

        routes["discord"] = discord_dms.route_to
    return routes


def _freeze_startup_objects() -> None:
    """Without this, each full garbage collection walks the libraries' objects, and delays replies by half a second."""
    gc.freeze()


def _keep_returning_freed_memory() -> None:
    """Keep a long-running process from growing.

    Under a light load Python seldom collects old cycles, and glibc holds on to the pages that each thread has freed.
    """
    glibc = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
    if glibc:
        glibc.mallopt(_M_ARENA_MAX, 2)  # Otherwise each new thread gets a heap of its own.

    def free_regularly() -> None:
        while True:
            time.sleep(_FREE_MEMORY_SECONDS)
            gc.collect()
            if glibc:
                glibc.malloc_trim(ctypes.c_size_t(0))

    threading.Thread(target=free_regularly, name="free-memory", daemon=True).start()
