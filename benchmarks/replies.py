"""Whether a slow learner holds up replies, and how much memory an idle `whilom run` takes."""

import argparse
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from tempfile import TemporaryDirectory

import psutil

from bots.cli.progress import progress
from tests.discord.loopback import Discord
from tests.slack.bot import Bot
from tests.slack.server import LoopbackSlack
from tests.support.model import ScriptedModel
from tests.support.process import COMMAND, Installation
from tests.support.waiting import wait_until

MAX_RATIO = 1.2
MAX_MEGABYTES = 600
EXTRACTION_SECONDS = 30
PAUSE_SECONDS = 1.5
IDLE_SECONDS = 10


@dataclass(frozen=True)
class Server:
    name: str
    one_at_a_time: bool = False
    finishes_abandoned: bool = False
    interruptions: int = 3
    """How many messages wait for an extraction to start. Otherwise the learner would yield to the conversation."""


SERVERS = (
    Server("many requests at once"),
    Server("one at a time", one_at_a_time=True),
    Server("one at a time, finishing cancelled requests", one_at_a_time=True, finishes_abandoned=True, interruptions=1),
)


@dataclass(frozen=True)
class Reply:
    seconds: float
    overlapped_extraction: bool


@dataclass(frozen=True)
class Chat:
    model: ScriptedModel
    process: subprocess.Popen[str]

    def ask(self, line: str) -> Reply:
        assert self.process.stdin
        assert self.process.stdout
        overlapped, started = self.model.extracting > 0, time.perf_counter()
        print(line, file=self.process.stdin, flush=True)
        # A person's first answer is followed by a blank line and a notice in italics.
        if next((output for output in self.process.stdout if output[0] not in "\n_"), "") != "Answered.\n":
            sys.exit("`whilom chat` did not pass on the model's answer.")
        return Reply(time.perf_counter() - started, overlapped)


@contextmanager
def open_chat(server: Server, reply_seconds: float, *, learns: bool) -> Iterator[Chat]:
    with TemporaryDirectory() as folder, ScriptedModel() as model:
        model.reply, model.reply_seconds = lambda call: "Answered.", reply_seconds
        model.extraction_seconds = EXTRACTION_SECONDS
        model.one_at_a_time, model.finishes_abandoned = server.one_at_a_time, server.finishes_abandoned
        settings = model.env | {"WHILOM_EMBEDDED_GRAPH": str(learns), "WHILOM_CHAT_LEARN_SECONDS": "0"}
        settings["WHILOM_LOG_LEVEL"] = "error"
        if not server.one_at_a_time:
            settings["WHILOM_EXTRACTION_YIELDS"] = "false"  # As it is by default with a hosted model.
        env, pipe = Installation(folder, **settings).environment(), subprocess.PIPE
        command = [COMMAND, "chat", "--user", "ann"]
        with subprocess.Popen(command, stdin=pipe, stdout=pipe, cwd=folder, env=env, text=True) as process:
            chat = Chat(model, process)
            chat.ask("I live in Seoul.")
            yield chat


def replies_keep_pace(server: Server, rounds: int, reply_seconds: float) -> bool:
    """Send the same messages to an idle and a learning installation in turn, so that noise affects both equally."""
    with (
        open_chat(server, reply_seconds, learns=False) as idle,
        open_chat(server, reply_seconds, learns=True) as busy,
        progress(server.name) as report,
    ):
        idle_replies: list[Reply] = []
        busy_replies: list[Reply] = []
        for number in range(rounds):
            report(number, rounds)
            if number < server.interruptions:
                wait_until(lambda: busy.model.extracting)
            for chat, replies in [(idle, idle_replies), (busy, busy_replies)][:: -1 if number % 2 else 1]:
                replies.append(chat.ask(f"I like the tea from garden {number}."))
            time.sleep(PAUSE_SECONDS)
    idle_median, busy_median = _median(idle_replies), _median(busy_replies)
    overlapped = [reply for reply in busy_replies if reply.overlapped_extraction]
    print(
        f"{server.name}: median {idle_median * 1000:.0f} ms idle, {busy_median * 1000:.0f} ms learning, "
        f"ratio {busy_median / idle_median:.2f}; {len(overlapped)} of {rounds} overlapped an extraction, "
        f"ratio {_median(overlapped) / idle_median:.2f}"
    )
    return busy_median / idle_median <= MAX_RATIO


def _median(replies: list[Reply]) -> float:
    return statistics.median(reply.seconds for reply in replies)


def idle_memory_is_small() -> bool:
    """Measure idle memory after learning a fact on each platform, so that every library and model is loaded."""
    with ExitStack() as stack:
        folder, model = stack.enter_context(TemporaryDirectory()), stack.enter_context(ScriptedModel())
        slack, discord = stack.enter_context(LoopbackSlack()), stack.enter_context(Discord())
        installation = stack.enter_context(Installation(folder, **model.env, **discord.settings))
        bot = Bot(installation, slack).start()
        bot.running.wait_for_log("Connected to Discord")
        bot.dm(slack.member("Ann"), "I live in Seoul.")
        bob = discord.person("Bob")
        discord.ask(bob, discord.dm(bob), "I live in Oslo.")
        wait_until(lambda: installation.rows("SELECT count(*) FROM facts") == [(2,)] and installation.idle())
        whilom = psutil.Process(bot.running.process.pid)
        time.sleep(IDLE_SECONDS)
        own = whilom.memory_info().rss / 1e6
        servers = sum(child.memory_info().rss for child in whilom.children(recursive=True)) / 1e6
    print(f"idle memory: {own + servers:.0f} MB resident, of which the graph server has {servers:.0f} MB")
    return own + servers < MAX_MEGABYTES


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.replies", description=__doc__)
    parser.add_argument(
        "--rounds", type=int, choices=range(1, 1001), metavar="N", default=21, help="messages per server"
    )
    parser.add_argument("--reply-seconds", type=float, default=0.25, help="how long the model takes to reply")
    options = parser.parse_args()
    passed = [idle_memory_is_small()]
    passed += [replies_keep_pace(server, options.rounds, options.reply_seconds) for server in SERVERS]
    if not all(passed):
        sys.exit(f"Missed: the targets are under {MAX_MEGABYTES} MB, and a ratio of at most {MAX_RATIO}.")


if __name__ == "__main__":
    main()
