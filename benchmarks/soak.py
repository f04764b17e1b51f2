"""A steady light load on one `whilom run`, to see whether anything in it grows.

python -m benchmarks.soak [--minutes 30] [--pause 0.6]

People on the loopback Slack and Discord talk in DMs and threads, save, recall, list and erase. Each ends by erasing
everything, and a new one comes, so what is stored stays level while the number of people ever seen grows.
"""

import argparse
import random
import re
import statistics
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from urllib.request import ProxyHandler, build_opener

import psutil
from prometheus_client.parser import text_string_to_metric_families

from tests.discord.loopback import Discord
from tests.promises.faults.people import OnDiscord, OnSlack, new_word, result_of
from tests.slack.server import LoopbackSlack
from tests.support.model import ScriptedModel
from tests.support.process import Installation, Running
from tests.support.waiting import wait_until

CONCURRENT_PEOPLE = 8
SAMPLE_SECONDS = 5
WINDOWS = 6
WARM_UP_WINDOWS = 2
"""Growth is measured from the median of the first window after the warm-up to that of the last window."""
MAX_GROWTH = {
    "memory, MB": 5,
    "memory without files, MB": 5,  # A busy system drops the pages of files, which could hide growth.
    "file handles": 4,
    "threads": 2,
    "tasks": 4,
    "graph server's memory, MB": 5,
    "graph server's file handles": 4,
    "graph server's threads": 2,
}
MESSAGES = ["I like {}", "I moved to {}", "I work at {}", "My sister is {}", "what do you know of {}?"]


def simulate_person(person: OnSlack | OnDiscord, rng: random.Random) -> Iterator[str]:
    """Run one person's session. Each step waits for its answer, and yields the name of its counter."""
    for command in ("/remember I have a {word}", "/recall {word}", "/memory timeline", "/forget {word}"):
        for _ in range(2):
            word = new_word(rng)
            result_of(person.say(rng.choice(MESSAGES).format(word), in_thread=rng.random() < 0.5), word)
            yield "messages"
        result = result_of(person.command(command.format(word=word)))
        yield "commands"
    result_of(person.click(result, "Erase"), "Erased")
    yield "erasures"
    result_of(person.click(result_of(person.command("/forget everything")), "Erase"), "Erased")
    yield "erasures"


def sample(running: Running) -> dict[str, float]:
    with build_opener(ProxyHandler({})).open(re.search(r"are at (\S+)", running.stderr)[1] + "/metrics") as page:
        metrics = {family.name: family.samples for family in text_string_to_metric_families(page.read().decode())}
    whilom = psutil.Process(running.process.pid)
    memory = whilom.memory_info()
    figures = [memory.rss / 1e6, (memory.rss - memory.shared) / 1e6]
    figures += [whilom.num_fds(), whilom.num_threads(), metrics["whilom_tasks"][0].value]
    [graph] = (child for child in whilom.children() if child.name() == "redis-server")
    figures += [graph.memory_info().rss / 1e6, graph.num_fds(), graph.num_threads()]
    return dict(zip(MAX_GROWTH, figures, strict=True))


def report(samples: list[dict[str, float]]) -> bool:
    size, is_flat = len(samples) // WINDOWS, True
    for name, limit in MAX_GROWTH.items():
        medians = [
            statistics.median(figures[name] for figures in samples[index * size :][:size]) for index in range(WINDOWS)
        ]
        growth = medians[-1] - medians[WARM_UP_WINDOWS]
        is_flat &= growth <= limit
        print(f"{name:28}", *(f"{median:7.1f}" for median in medians), f"  grew by {growth:.1f} (at most {limit})")
    return is_flat


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--pause", type=float, default=0.6, help="the seconds from the start of one step to the next")
    options = parser.parse_args()
    rng, done, samples = random.Random(1), Counter(), []
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        model, discord = stack.enter_context(ScriptedModel()), stack.enter_context(Discord())
        slack = stack.enter_context(LoopbackSlack(rate_limits=False))
        model.reply = lambda call: f"You said: {call.said}"
        installation = stack.enter_context(Installation(folder, **model.env, **slack.env, **discord.settings))
        running = installation.start("run")
        for platform in ("Slack", "Discord"):
            running.wait_for_log(f"Connected to {platform}")

        def newcomer() -> Iterator[str]:
            done["people"] += 1
            if done["people"] % 2:
                return simulate_person(OnSlack(slack, "Ann"), rng)
            return simulate_person(OnDiscord(discord, "Ann", lambda: [running], None), rng)

        people = [newcomer() for _ in range(CONCURRENT_PEOPLE)]
        whilom, started = psutil.Process(running.process.pid), time.monotonic()
        cpu = sum(whilom.cpu_times()[:2])
        while (now := time.monotonic()) < started + 60 * options.minutes:
            index = rng.randrange(CONCURRENT_PEOPLE)
            while not (step := next(people[index], None)):
                people[index] = newcomer()
            done[step] += 1
            time.sleep(max(0, now + options.pause - time.monotonic()))
            if now >= started + SAMPLE_SECONDS * len(samples):
                samples.append(sample(running))
                print(f"{now - started:.0f} s:", *(f"{value:.1f}" for value in samples[-1].values()), file=sys.stderr)
        share = (sum(whilom.cpu_times()[:2]) - cpu) / (time.monotonic() - started)
        wait_until(lambda: not installation.rows("SELECT 1 FROM jobs"))
        warnings = re.findall(r"(?:WARNING|ERROR) .*", running.stderr)
    print(", ".join(f"{count:,} {what}" for what, count in done.items()), f"and {len(model.extractions):,} extractions")
    print(f"Whilom took {share:.0%} of a core. Warnings and errors: {len(warnings)}", *set(warnings), sep="\n")
    print(f"Medians of each {options.minutes / WINDOWS:g} minutes:")
    return report(samples)


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
