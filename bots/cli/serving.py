"""`whilom run` and `whilom chat`."""

import asyncio
import gc
import logging
import sys
from contextlib import AsyncExitStack, suppress
from dataclasses import replace

from bots.cli.people import find_person, is_anyone_stored, take_seat, warn_unknown
from bots.cli.progress import busy
from core.app import LearningRuntime, finish_queued_commands, open_assistant, open_learning, open_store
from core.config.settings import Settings
from core.domain.errors import SetupError

log = logging.getLogger(__name__)


async def run(settings: Settings, *, serves: bool = True, learns: bool = True) -> None:
    await (_serve(settings, learns) if serves else _learn(settings))


async def _learn(settings: Settings) -> None:
    from bots.cli.watching import watched
    from core.ops.monitor import Monitor

    async with (
        Monitor.open(settings.whilom_monitor_address) as monitor,
        open_store(settings) as store,
        open_learning(store, checks_model=True) as learning,
    ):
        if learning.disabled_reason:
            raise SetupError(f"--role learner has nothing to do. {learning.disabled_reason}")
        async with watched(monitor, settings, learning, {}):
            _spare_the_collector()
            log.info("Learning.")
            await asyncio.Future()


async def _serve(settings: Settings, learns: bool) -> None:
    from bots.cli.watching import routes, watched
    from bots.discord.settings import DiscordSettings
    from bots.slack.settings import SlackSettings
    from core.ops.monitor import Monitor

    slack, discord = SlackSettings.load(), DiscordSettings.load()
    if not (slack.configured or discord.configured):
        raise SetupError(
            "No platform has tokens. Set SLACK_BOT_TOKEN and SLACK_APP_TOKEN, or DISCORD_TOKEN, in .env; "
            "`whilom chat` needs none."
        )
    async with (
        Monitor.open(settings.whilom_monitor_address) as monitor,
        open_assistant(settings, learns=learns) as (assistant, learning),
        watched(monitor, settings, learning, routes(slack, discord)),
        asyncio.TaskGroup() as platforms,
    ):
        if slack.configured:
            from bots.slack.bot import serve as serve_slack

            platforms.create_task(serve_slack(assistant, slack))
        if discord.configured:
            from bots.discord.bot import serve as serve_discord

            platforms.create_task(serve_discord(assistant, discord))
        _spare_the_collector()


def _spare_the_collector() -> None:
    """Else each full collection walks the libraries' objects, and holds up all replies for half a second."""
    gc.freeze()


async def chat(settings: Settings, user: str | None, room: str | None, moderator: bool) -> None:
    seat = replace(take_seat(user, room), moderator=moderator)
    if sys.stdin.isatty() and sys.stdout.isatty():
        from bots.terminal.interactive import chat
    else:
        from bots.terminal.piped import chat
    async with AsyncExitStack() as stack:
        with busy("Starting"):
            assistant, learning = await stack.enter_async_context(open_assistant(settings))
        seat, known = await find_person(learning.journal, seat)
        # The first person of an installation cannot be a typo for another, and the bot introduces itself anyway.
        if user is not None and known is None and await is_anyone_stored(learning.journal):
            await warn_unknown(learning.journal, seat.account, "this chat starts a new person's memory")
        await chat(assistant, seat)
        await _let_learn(learning, settings.whilom_chat_learn_seconds)


async def mcp(settings: Settings, user: str) -> None:
    from bots.mcp import serve

    seat = take_seat(user, None)
    async with open_store(settings) as store, open_learning(store, checks_model=True) as learning:
        seat, known = await find_person(store.journal, seat)
        if known is None:
            await warn_unknown(store.journal, seat.account, "this serves a new person's empty memory")
        await finish_queued_commands(store, f"mcp:{seat.account.key}")
        await serve(store.memory(learning.eraser), settings, seat.account, seat.name, is_new=known is None)


async def _let_learn(learning: LearningRuntime, seconds: float) -> None:
    left = 0
    with suppress(TimeoutError), busy(f"Learning, for at most {seconds:g} s. Ctrl-C leaves it for later."):
        async with asyncio.timeout(seconds):
            async for backlog in learning.progress():
                left = backlog.waiting
    if left and learning.learner:
        log.warning("Exchanges still to learn: %d. The next start, or `whilom learn`, takes them up.", left)
