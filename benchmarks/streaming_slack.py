"""How soon the first words of a slow answer are visible on Slack: `whilom run`, with loopback Slack and model."""

import argparse
import statistics
import sys
import time
from contextlib import ExitStack
from tempfile import TemporaryDirectory

from bots.cli.progress import progress
from tests.slack.bot import Bot
from tests.slack.server import LoopbackSlack
from tests.slack.workspace import BOT, Channel, Member
from tests.support.model import ScriptedModel
from tests.support.process import Installation

MODEL_SECONDS = 10
MOST_SHARE = 0.2
ANSWER = " ".join(f"word{number}" for number in range(250))


def measure(bot: Bot, member: Member, channel: Channel) -> tuple[float, float]:
    """The seconds from sending a message until the first words of its answer, and until the last."""
    sent = time.monotonic()
    answer = bot.ask(member, channel, f"{BOT} tell me a long story")
    if answer.text != ANSWER or bot.slack.violations:
        sys.exit(f"The answer did not arrive whole and within Slack's rules: {bot.slack.violations}")
    return answer.frames[0][0] - sent, answer.frames[-1][0] - sent


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3, help="answers in each kind of room (default: 3)")
    rounds = max(1, parser.parse_args().rounds)
    with ExitStack() as stack:
        model, slack = stack.enter_context(ScriptedModel()), stack.enter_context(LoopbackSlack())
        installation = stack.enter_context(Installation(stack.enter_context(TemporaryDirectory()), **model.env))
        bot, ann = Bot(installation, slack).start(), slack.member("Ann")
        bot.dm(ann, "I live in Seoul.")
        bot.facts(ann)
        model.reply, model.stream_seconds = lambda call: ANSWER, MODEL_SECONDS
        rooms = {"a thread (stream)": slack.channel(), "a DM (edits)": slack.dm(ann)}
        times: dict[str, list[tuple[float, float]]] = {name: [] for name in rooms}
        with progress("Streaming") as report:
            for done, name in enumerate([*rooms] * rounds):
                report(done, rounds * len(rooms))
                times[name].append(measure(bot, ann, rooms[name]))
    worst = 0.0
    for name, measured in times.items():
        firsts = [first for first, _ in measured]
        whole = statistics.median(last for _, last in measured)
        worst = max(worst, *firsts)
        print(
            f"In {name}: first words after {statistics.median(firsts):.2f} s (slowest {max(firsts):.2f} s), "
            f"whole after {whole:.1f} s"
        )
    share = worst / MODEL_SECONDS
    print(f"Slowest first words: {share:.2f} of the model's {MODEL_SECONDS} s (target: at most {MOST_SHARE})")
    sys.exit(share > MOST_SHARE)


if __name__ == "__main__":
    main()
