"""200 people chatting at once through the loopback Slack, with a model that takes 2 s.

python -m benchmarks.crowd [--people 200] [--pause 20] [--postgresql]
"""

import argparse
import asyncio
import random
import sys
import tempfile
import time
from contextlib import ExitStack

import numpy as np
import psutil

from tests.slack.bot import Bot
from tests.slack.server import LoopbackSlack
from tests.slack.workspace import Member
from tests.support.model import ScriptedModel
from tests.support.postgres import postgres_server
from tests.support.process import Installation
from tests.support.waiting import wait_until

MODEL_SECONDS = 2
EXTRACTION_SECONDS = 10
MAX_RATIO = 1.5
MESSAGES = ["I live in Seoul", "I like tea", "where do I live?"]


def hosted_model_settings(people: int) -> dict[str, str]:
    """The settings for a hosted model, which serves everyone at once."""
    return {
        "WHILOM_EXTRACTION_YIELDS": "false",
        "WHILOM_MODEL_CONCURRENCY": str(people),
        "WHILOM_TOTAL_MESSAGES_PER_MINUTE": "none",
    }


async def chat(slack: LoopbackSlack, member: Member, pause: float, rng: random.Random) -> list[float]:
    """Return the seconds from each message to its complete answer, pausing up to `pause` seconds between messages."""
    channel, waits = slack.dm(member), []
    for text in MESSAGES:
        await asyncio.sleep(rng.uniform(0, pause))
        started, answer = time.monotonic(), f"Answered: {text}"
        slack.say(member, channel, text)
        await asyncio.sleep(MODEL_SECONDS)
        async with asyncio.timeout(300):
            while not (shown := [at for post in slack.posts(channel) for at, text in post.frames if answer in text]):  # noqa: ASYNC110
                await asyncio.sleep(0.2)
        waits.append(shown[0] - started)
    return waits


async def everyone(slack: LoopbackSlack, members: list[Member], pause: float) -> list[float]:
    rng = random.Random(1)
    chats = await asyncio.gather(*(chat(slack, member, pause, rng) for member in members))
    return [wait for waits in chats for wait in waits]


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--people", type=int, default=200)
    parser.add_argument(
        "--pause", type=float, default=20, help="the maximum seconds between an answer and the next message"
    )
    parser.add_argument("--postgresql", action="store_true")
    options = parser.parse_args()
    with ExitStack() as stack:
        folder, model = stack.enter_context(tempfile.TemporaryDirectory()), stack.enter_context(ScriptedModel())
        model.reply = lambda call: f"Answered: {call.said}"
        model.reply_seconds, model.extraction_seconds = MODEL_SECONDS, EXTRACTION_SECONDS
        env = model.env | hosted_model_settings(options.people)
        if options.postgresql:
            env["WHILOM_DATABASE_URL"] = stack.enter_context(postgres_server(durable=True)).new_database()
        slack = stack.enter_context(LoopbackSlack())
        installation = stack.enter_context(Installation(folder, **env))
        bot = Bot(installation, slack).start()
        bot.dm(slack.member("First"), "I like rain")
        members = [slack.member(f"Person {number}") for number in range(options.people)]
        process, started = psutil.Process(bot.running.process.pid), time.perf_counter()
        cpu = sum(process.cpu_times()[:2])
        waits = asyncio.run(everyone(slack, members, options.pause))
        elapsed, cpu = time.perf_counter() - started, sum(process.cpu_times()[:2]) - cpu
        wait_until(lambda: not installation.rows("SELECT 1 FROM jobs WHERE queue != 'learn'"))
        wrong = sum(len(slack.posts(slack.dm(member))) != len(MESSAGES) for member in members)
    median, p95 = np.percentile(waits, [50, 95]) / MODEL_SECONDS
    print(
        f"{len(waits)} messages in {elapsed:.0f} s. People with one lost or answered twice: {wrong}. "
        f"Reply against the model's time: median {median:.2f}x, p95 {p95:.2f}x (target: at most {MAX_RATIO}x). "
        f"Whilom's processor time per message: {1000 * cpu / len(waits):.0f} ms."
    )
    return not wrong and p95 <= MAX_RATIO


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
