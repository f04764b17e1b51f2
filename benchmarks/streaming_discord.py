"""Measure how soon the first words of a slow answer appear on Discord, through the real `whilom run`."""

import statistics
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from bots.cli.progress import progress
from tests.discord.loopback.world import BOT
from tests.discord.stage import Stage, staged

ANSWER = " ".join(f"word{number}" for number in range(200))
ANSWER_SECONDS = 10
MAX_RATIO = 0.2
RUNS = 5


def measure(stage: Stage) -> tuple[float, float, int]:
    """Return the seconds until the first words, the seconds until the whole answer, and the number of edits."""
    discord = stage.discord
    person, channel = discord.person("Ann"), discord.channel()
    start = time.monotonic()
    (post,) = discord.answers(discord.say(person, channel, f"{BOT} tell me about tea"))
    if post.text != ANSWER or discord.rest.violations:
        sys.exit(f"The answer did not arrive whole and within Discord's limits: {discord.rest.violations}")
    return post.versions[0][0] - start, post.versions[-1][0] - start, len(post.versions) - 1


def main() -> None:
    with TemporaryDirectory() as folder, staged(Path(folder), real_time=True) as stage:
        stage.discord.ask(stage.discord.person("Bob"), stage.discord.channel(), "I live in Seoul.")
        stage.settle()
        stage.model.reply, stage.model.stream_seconds = lambda call: ANSWER, ANSWER_SECONDS
        runs = []
        with progress("Answering") as advance:
            for done in range(RUNS):
                advance(done, RUNS)
                runs.append(measure(stage))
    first, whole, edits = map(statistics.median, zip(*runs, strict=True))
    worst = max(run[0] for run in runs)
    print(f"Median of {RUNS}: first words after {first:.2f} s, whole after {whole:.2f} s, {edits:g} edits.")
    print(
        f"Slowest first words: {worst:.2f} s, {worst / ANSWER_SECONDS:.2f} of the model's time (at most {MAX_RATIO})."
    )
    sys.exit(worst > MAX_RATIO * ANSWER_SECONDS)


if __name__ == "__main__":
    main()
