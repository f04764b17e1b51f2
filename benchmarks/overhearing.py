"""The processor time of an overheard and of an answered message: `whilom run` on loopback Slack and Discord.

python -m benchmarks.overhearing

The graph is off, so neither figure includes learning. Each message is sent when the one before it has been handled.
"""

import argparse
import statistics
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from tests.discord.loopback.gateway import MESSAGE_CONTENT
from tests.discord.loopback.world import MANAGE_MESSAGES, Role
from tests.discord.stage import staged
from tests.slack.bot import Bot
from tests.slack.server import LoopbackSlack
from tests.slack.workspace import BOT
from tests.support.model import ScriptedModel
from tests.support.process import Installation, Running

MAX_RATIO = 0.2
OVERHEARD_PER_ROUND = 20
SETTINGS = {"WHILOM_EMBEDDED_GRAPH": "false", "WHILOM_PERSON_MESSAGES_PER_MINUTE": "none"}

type Send = Callable[[str], object]


def compare(running: Running, installation: Installation, ask: Send, say: Send, rounds: int) -> tuple[float, float]:
    """Return the median seconds for an overheard and for an answered message, measured in alternating rounds."""
    process = psutil.Process(running.process.pid)

    def seconds_of(send: Send, texts: list[str]) -> float:
        before = sum(process.cpu_times()[:2])
        for text in texts:
            send(text)
        return sum(process.cpu_times()[:2]) - before

    def say_and_wait(text: str) -> None:
        say(text)
        while installation.rows("SELECT text FROM messages ORDER BY id DESC LIMIT 1") != [(text,)]:
            time.sleep(0.003)

    overheard, answered = [], []
    for number in range(rounds):
        texts = [f"Invoice {number}-{line} was approved, and is due on Friday." for line in range(OVERHEARD_PER_ROUND)]
        stored = seconds_of(say_and_wait, texts)
        # The first answer also indexes the new messages, which is part of their cost.
        first, second = (seconds_of(ask, [f"when is invoice {number}-{line} due?"]) for line in range(2))
        overheard.append((stored + max(first - second, 0)) / OVERHEARD_PER_ROUND)
        answered.append(second)
    return statistics.median(overheard), statistics.median(answered)


def on_slack(folder: Path, rounds: int) -> tuple[float, float]:
    with ExitStack() as stack:
        model, slack = stack.enter_context(ScriptedModel()), stack.enter_context(LoopbackSlack(rate_limits=False))
        installation = stack.enter_context(Installation(folder, **model.env, **SETTINGS))
        ada, general = slack.member("Ada", admin=True), slack.channel()
        bot = Bot(installation, slack).start()
        bot.slash(ada, general, "/memory channel on")
        installation.wait_for_history()

        def ask(text: str) -> None:
            bot.ask(slack.member("Bob"), general, f"{BOT} {text}")

        return compare(bot.running, installation, ask, lambda text: slack.say(ada, general, text), rounds)


def on_discord(folder: Path, rounds: int) -> tuple[float, float]:
    settings = SETTINGS | {"DISCORD_MESSAGE_CONTENT": "true"}
    with staged(folder, lambda discord: vars(discord.gateway).update(granted=MESSAGE_CONTENT), **settings) as stage:
        discord, moderators = stage.discord, Role("moderators", MANAGE_MESSAGES)
        ada, general = discord.person("Ada", roles=[moderators]), discord.channel(discord.server(roles=[moderators]))
        discord.command(ada, general, "/memory channel on")
        stage.installation.wait_for_history()

        def ask(text: str) -> None:
            discord.ask(discord.person("Bob"), general, text)
            stage.settle()

        return compare(stage.whilom, stage.installation, ask, lambda text: discord.say(ada, general, text), rounds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=11, help="rounds on each platform (default: 11)")
    rounds, ratios = max(1, parser.parse_args().rounds), []
    for platform, measure in (("Slack", on_slack), ("Discord", on_discord)):
        with TemporaryDirectory() as folder:
            overheard, answered = measure(Path(folder), rounds)
        ratios.append(overheard / answered)
        print(
            f"{platform}: {overheard * 1000:.1f} ms overheard, {answered * 1000:.1f} answered, ratio {ratios[-1]:.2f}"
        )
    print(f"Target: at most {MAX_RATIO}")
    sys.exit(max(ratios) > MAX_RATIO)


if __name__ == "__main__":
    main()
