"""Messages a second, processor time per message and the wait in a burst, against another checkout in the same run.

python -m benchmarks.throughput [OTHER_CHECKOUT] [--libraries FOLDER] [--only bare streamed]

In each workload, everybody sends a DM at the same moment through the loopback Slack, and the next as soon as it is
answered. The checkouts take turns, each as one `whilom run` on a new SQLite journal.
"""

import argparse
import asyncio
import os
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from runpy import run_path
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
import psutil

from benchmarks import crowd
from tests.slack.bot import Bot
from tests.slack.server import LoopbackSlack
from tests.slack.workspace import BOT_USER, Channel, Member
from tests.support.model import Call, ScriptedModel
from tests.support.process import Installation
from tests.support.waiting import wait_until

THIS_CHECKOUT = Path(__file__).parents[1]
MIN_SPEED_UP = 3
MAX_BURST_RATIO = 2
STREAMED_CHUNKS = 200
_CHUNK_CHARS = 5
_POLL_SECONDS = 0.02
_TIMEOUT_SECONDS = 600


@dataclass(frozen=True)
class Workload:
    people: int
    model_seconds: float = 0
    stream_seconds: float = 0
    extraction_seconds: float | None = None
    """None turns vectors and learning off. With 0, the clock runs until every message is embedded and learned."""
    messages: tuple[str, ...] = ("I live in Seoul{}", "I like tea{}", "where in Seoul{} do I live?")
    """Each person's number goes between the braces, so that no cache of vectors helps."""


WORKLOADS = {
    "bare": Workload(200),
    "streamed": Workload(100, stream_seconds=1),
    "learning": Workload(100, extraction_seconds=0),
    "burst": Workload(200, crowd.MODEL_SECONDS, 0, crowd.EXTRACTION_SECONDS, tuple(crowd.MESSAGES)),
}


@dataclass(frozen=True)
class Figures:
    per_second: float
    milliseconds: float
    """The processor time for each message, that of the graph server included."""
    p95: float
    """The seconds from a message to its complete answer."""


def measure(workload: Workload, python_path: list[Path]) -> Figures:
    filler = " word" * STREAMED_CHUNKS if workload.stream_seconds else ""
    with ExitStack() as stack:
        folder, model = stack.enter_context(tempfile.TemporaryDirectory()), stack.enter_context(ScriptedModel())
        model.reply, model.chunk_chars = lambda call: f"Answered{filler}: {call.said}", _CHUNK_CHARS if filler else 40
        model.extraction = scripted_extraction(python_path[0])
        slack = stack.enter_context(LoopbackSlack())
        env = model.env | crowd.hosted_model_settings(workload.people)
        if workload.extraction_seconds is None:
            env |= {"WHILOM_EMBEDDING_MODEL": "none", "WHILOM_EMBEDDED_GRAPH": "false"}
        env["PYTHONPATH"] = os.pathsep.join(str(path.resolve()) for path in python_path)
        installation = stack.enter_context(Installation(folder, **env))
        bot, first = Bot(installation, slack).start(), slack.member("First")
        bot.dm(first, "I like rain")
        if workload.extraction_seconds is not None:
            wait_until(lambda: installation.facts(first.user) and is_learned(installation))
        model.reply_seconds, model.stream_seconds = workload.model_seconds, workload.stream_seconds
        model.extraction_seconds = workload.extraction_seconds or 0
        members = [slack.member(f"Person {number}") for number in range(workload.people)]
        dms = {member: slack.dm(member) for member in members}
        process = psutil.Process(bot.running.process.pid)
        started, cpu = time.monotonic(), processor_seconds(process)
        waits = asyncio.run(everyone(slack, dms, workload.messages))
        if workload.extraction_seconds == 0:
            wait_until(lambda: is_learned(installation), _TIMEOUT_SECONDS)
        elapsed = time.monotonic() - started
        wait_until(lambda: not installation.rows("SELECT 1 FROM jobs WHERE queue != 'learn'"))
        cpu = processor_seconds(process) - cpu
        if any(len(slack.posts(dm)) != len(workload.messages) for dm in dms.values()):
            sys.exit(f"{python_path[0]} lost a message, or answered one twice:\n{bot.running.stderr}")
        if workload.extraction_seconds == 0 and any(len(installation.facts(member.user)) != 2 for member in members):
            sys.exit(f"{python_path[0]} did not learn each fact once:\n{bot.running.stderr}")
    return Figures(len(waits) / elapsed, 1000 * cpu / len(waits), float(np.percentile(waits, 95)))


async def everyone(slack: LoopbackSlack, dms: dict[Member, Channel], messages: tuple[str, ...]) -> list[float]:
    """Return the seconds from each message to its complete answer. One loop watches all DMs, to save processor time."""
    waits, asked = [], {}
    unsent = {member: iter([text.format(number) for text in messages]) for number, member in enumerate(dms)}
    async with asyncio.timeout(_TIMEOUT_SECONDS):
        while unsent:
            for member in list(unsent):
                if member in asked:
                    (text, sent_at), last = asked[member], dms[member].messages[-1]
                    if last.user != BOT_USER or f": {text}" not in last.text:
                        continue
                    waits.append(next(at for at, shown in list(last.frames) if f": {text}" in shown) - sent_at)
                if text := next(unsent[member], None):
                    asked[member] = text, time.monotonic()
                    slack.say(member, dms[member], text)
                else:
                    del unsent[member]
            await asyncio.sleep(_POLL_SECONDS)
    return waits


def scripted_extraction(checkout: Path) -> Callable[[Call], str]:
    """Return the checkout's own scripted extraction, since each release has its own prompts."""
    support = checkout / "tests" / "support"
    with patch("tests.support.extractor", SimpleNamespace(**run_path(str(support / "extractor.py")))):
        own = SimpleNamespace(**run_path(str(support / "model.py")))
    return lambda call: own.extract(own.Call(call.body, call.headers))


def is_learned(installation: Installation) -> bool:
    without_vector = "SELECT 1 FROM messages WHERE indexed AND id NOT IN (SELECT id FROM message_vectors) LIMIT 1"
    return not (installation.rows("SELECT 1 FROM jobs LIMIT 1") or installation.rows(without_vector))


def processor_seconds(process: psutil.Process) -> float:
    return sum(sum(each.cpu_times()[:2]) for each in [process, *process.children(recursive=True)])


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("other", type=Path, nargs="?", metavar="OTHER_CHECKOUT")
    parser.add_argument("--libraries", type=Path, metavar="FOLDER", help="packages that only the other checkout needs")
    parser.add_argument("--only", nargs="+", choices=WORKLOADS, default=WORKLOADS)
    options = parser.parse_args()
    if options.other and not (options.other / "bots" / "cli").is_dir():
        parser.error(f"{options.other} is not a checkout of Whilom.")
    checkouts = {"other": list(filter(None, [options.other, options.libraries]))} if options.other else {}
    checkouts["this"] = [THIS_CHECKOUT]
    met = True
    print(f"{'':16} {'messages/s':>10} {'CPU ms':>8} {'p95 s':>8}", flush=True)
    for name in options.only:
        workload, measured = WORKLOADS[name], {}
        for label, python_path in checkouts.items():
            this = measured[label] = measure(workload, python_path)
            print(f"{name:9} {label:6} {this.per_second:10.1f} {this.milliseconds:8.1f} {this.p95:8.2f}", flush=True)
        if other := measured.get("other"):
            speed_up = this.per_second / other.per_second
            ratios = f"{speed_up:10.2f} {this.milliseconds / other.milliseconds:8.2f} {this.p95 / other.p95:8.2f}"
            print(f"{name:9} {'ratio':6} {ratios}  target {MIN_SPEED_UP}: {verdict(speed_up >= MIN_SPEED_UP)}")
            met &= speed_up >= MIN_SPEED_UP
        if workload.model_seconds:
            ratio = this.p95 / workload.model_seconds
            target = f"target {MAX_BURST_RATIO}: {verdict(ratio <= MAX_BURST_RATIO)}"
            print(f"{name:9} p95 is {ratio:.2f} times the model's time,  {target}")
            met &= ratio <= MAX_BURST_RATIO
    return met


def verdict(is_met: bool) -> str:
    return "met" if is_met else "MISSED"


if __name__ == "__main__":
    sys.exit(not main())
