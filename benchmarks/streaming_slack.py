"""How soon the first words of a slow answer are visible on Slack: `whilom run`, with loopback Slack and model."""

import argparse
import statistics
import sys
import time
from contextlib import ExitStack
from tempfile import TemporaryDirectory
from typing import NamedTuple

from bots.cli.progress import progress
from tests.slack.bot import Bot
from tests.slack.server import LoopbackSlack
from tests.slack.workspace import BOT, Channel, Member
from tests.support.model import Call, ScriptedModel
from tests.support.process import Installation

MODEL_SECONDS = 10
MAX_FIRST_WORDS_RATIO = 0.2
ANSWER = " ".join(f"word{number}" for number in range(250))


class Times(NamedTuple):
    """Seconds after the message was sent."""

    model_called: float
    first_words: float
    complete: float


def measure(bot: Bot, model: ScriptedModel, member: Member, channel: Channel) -> Times:
    call_times = []

    def reply(_: Call) -> str:
        call_times.append(time.monotonic())
        return ANSWER

    model.reply = reply
    sent = time.monotonic()
    answer = bot.ask(member, channel, f"{BOT} tell me a long story")
    if answer.text != ANSWER or bot.slack.violations:
        sys.exit(f"The answer did not arrive whole and within Slack's rules: {bot.slack.violations}")
    return Times(call_times[0] - sent, answer.frames[0][0] - sent, answer.frames[-1][0] - sent)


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
        model.stream_seconds = MODEL_SECONDS
        rooms = {"a thread (stream)": slack.channel(), "a DM (edits)": slack.dm(ann)}
        times: dict[str, list[Times]] = {name: [] for name in rooms}
        with progress("Streaming") as report:
            for done, name in enumerate([*rooms] * rounds):
                report(done, rounds * len(rooms))
                times[name].append(measure(bot, model, ann, rooms[name]))
    for name, measured in times.items():
        median = Times(*map(statistics.median, zip(*measured, strict=True)))
        print(
            f"In {name}, medians: model asked after {median.model_called:.2f} s, "
            f"first words after {median.first_words:.2f} s, whole after {median.complete:.1f} s"
        )
    ratio = max(run.first_words for measured in times.values() for run in measured) / MODEL_SECONDS
    print(
        f"Slowest first words: {ratio:.2f} of the model's {MODEL_SECONDS} s (target: at most {MAX_FIRST_WORDS_RATIO})"
    )
    sys.exit(ratio > MAX_FIRST_WORDS_RATIO)


if __name__ == "__main__":
    main()
