"""How long an edit takes in a small and in a large journal, and what 100 edits a minute cost other people.

python -m benchmarks.edits [--messages 10000 1000000] [--seconds 20] [--shape many|one]

In the shape `many`, everybody has 100 messages and 20 people edit. In `one`, a single editor has a tenth of them all.
The large journal needs about 2.5 GB of disk.
"""

import argparse
import asyncio
import itertools
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from benchmarks import large_journal
from benchmarks.large_journal import EXCHANGES_PER_FACT, EXCHANGES_PER_PERSON
from core.app import open_store
from core.storage.graph.store import open_database
from tests.support.bot import Bot
from tests.support.disk import files_holding
from tests.support.model import ScriptedModel
from tests.support.waiting import eventually

EDITS_PER_MINUTE = 100
REPLY_SECONDS = 0.5
BYSTANDERS = 3
EDITORS = 20
MAX_EDIT_RATIO = 2
MAX_ACK_SECONDS = 1
MAX_REPLY_RATIO = 1.2
_OVERDUE_LEASES = "SELECT 1 FROM jobs WHERE worker IS NOT NULL AND leased_until < strftime('%Y-%m-%d %H:%M:%f', 'now')"

type Exchange = tuple[str, int]
"""A person, and the number of one of their exchanges."""


@dataclass
class Period:
    """The seconds that each thing took."""

    edits: list[float] = field(default_factory=list)
    recalls: list[float] = field(default_factory=list)
    acks: list[float] = field(default_factory=list)
    replies: list[float] = field(default_factory=list)
    overdue_leases: int = 0


def exchanges_to_edit(first_persons_messages: int, editors: int) -> Iterator[Exchange]:
    """Yield exchanges of the editors in turn, first those with a fact."""
    each = first_persons_messages // 2
    for place in sorted(range(1, each + 1), key=lambda place: place % EXCHANGES_PER_FACT):
        yield from ((f"p{editor + 1}", editor * each + place) for editor in range(editors))


async def prepare(bot: Bot, messages: int, first_persons_messages: int, editors: int) -> None:
    print(f"Storing {messages:,} messages, and building the editors' graphs.", file=sys.stderr)
    async with open_store(bot.settings) as store:
        assert store.embedder, "This benchmark needs the embedding model."
        model, vector = store.embedder.name, (await store.embedder.embed(["a cupboard"])).tobytes()
    large_journal.fill(bot.data / "journal.db", messages, first_persons_messages, model, vector)
    async with open_store(bot.settings) as store, open_database(bot.settings) as database:
        assert database, "This benchmark needs the embedded graph database."
        for account_id in range(1, editors + 1):
            await store.graph_sync(database).sync_account(account_id)
    os.sync()


async def chat(bot: Bot, who: str, period: Period, goes_on: Callable[[], bool]) -> None:
    while goes_on():
        message, started = bot.message("how are things?", who), time.perf_counter()
        await bot.assistant.receive(message)
        period.acks.append(time.perf_counter() - started)
        while message.id not in bot.answers:  # noqa: ASYNC110
            await asyncio.sleep(0.005)
        period.replies.append(time.perf_counter() - started)
        await asyncio.sleep(0.1)


async def edit(bot: Bot, exchange: Exchange) -> float:
    """Return the seconds until the old version's rows are gone."""
    who, number = exchange
    room, started = bot.message("", who).room, time.perf_counter()
    await bot.assistant.edit(f"old:{number}", f"I keep the Spare{number}y in the attic.", datetime.now(UTC), room)
    await bot.learning.eraser.wait_for_journal_erasure(f"edit of old:{number}")
    return time.perf_counter() - started


async def recall(bot: Bot, exchange: Exchange, *, is_edited: bool) -> float:
    (who, number), started = exchange, time.perf_counter()
    found = await bot.assistant.look(bot.message(f"/recall Item{number}x Spare{number}y", who))
    texts = " ".join(item.text for item in found.items)
    if (f"Item{number}x" in texts, f"Spare{number}y" in texts) != (not is_edited, is_edited):
        sys.exit("A recall did not find the current version of a message, or found an old one.")
    return time.perf_counter() - started


async def run_period(bot: Bot, seconds: float, exchanges: Iterator[Exchange], edited: list[int] | None) -> Period:
    """The editors recall a message at the rate of the edits. With `edited`, they first edit it.

    Edits go on until the first has been scrubbed from the journal and the graph.
    """
    period, started, is_over = Period(), time.monotonic(), False
    chats = [asyncio.create_task(chat(bot, f"other{n}", period, lambda: not is_over)) for n in range(BYSTANDERS)]
    for count, exchange in enumerate(exchanges, 1):
        if edited is not None:
            period.edits.append(await edit(bot, exchange))
            edited.append(exchange[1])
        period.recalls.append(await recall(bot, exchange, is_edited=edited is not None))
        period.overdue_leases += len(bot.rows(_OVERDUE_LEASES))
        await asyncio.sleep(started + count * 60 / EDITS_PER_MINUTE - time.monotonic())
        is_scrubbing = edited and bot.rows("SELECT 1 FROM jobs WHERE lane = ?", f"edit of old:{edited[0]}")
        if time.monotonic() > started + seconds and not is_scrubbing:
            break
    is_over = True
    await asyncio.gather(*chats)
    return period


async def measure(bot: Bot, messages: int, shape: str, seconds: float) -> tuple[float, list[str]]:
    """Return the median seconds of an edit, and the targets that were missed."""
    own, editors = (2 * EXCHANGES_PER_PERSON, EDITORS) if shape == "many" else (messages // 10, 1)
    await prepare(bot, messages, own, editors)
    exchanges, edited = exchanges_to_edit(own, editors), []
    async with bot:
        for exchange in itertools.islice(exchanges, editors):
            await recall(bot, exchange, is_edited=False)
        await bot.tell("hello", who="other0")
        usual = await run_period(bot, seconds, exchanges, None)
        started = time.monotonic()
        busy = await run_period(bot, seconds, exchanges, edited)
        busy_seconds = time.monotonic() - started
        await bot.learning.eraser.scrubber.finish_all()
        (who, number), started = next(exchanges_to_edit(own, editors)), time.monotonic()
        await bot.assistant.receive(forget := bot.message(f"/forget m{2 * number - 1}", who))
        await eventually(lambda: forget.id in bot.answers, seconds=600)
        forget_seconds = time.monotonic() - started
        if left := files_holding(bot.data, *(f"Item{n}x" for n in [number, *edited])):
            sys.exit(f"Erased words are still in {left}.")
    usual_p95, busy_p95 = (float(np.percentile(period.replies, 95)) for period in (usual, busy))
    print(
        f"{shape}, {messages:,} messages, {own:,} of an editor's own: {len(edited)} edits in {busy_seconds:.0f} s.\n"
        f"  An edit: median {_ms(statistics.median(busy.edits))}, longest {_ms(max(busy.edits))}. The editor's next "
        f"recall: {_ms(statistics.median(busy.recalls))}, usually {_ms(statistics.median(usual.recalls))}.\n"
        f"  Others: longest ack {_ms(max(busy.acks))}; reply p95 {_ms(busy_p95)}, usually {_ms(usual_p95)}, "
        f"{busy_p95 / usual_p95:.2f}x. Overdue leases: {busy.overdue_leases}. A /forget: {forget_seconds:.1f} s.",
        flush=True,
    )
    targets = {
        "acks": max(busy.acks) < MAX_ACK_SECONDS,
        "reply p95": busy_p95 / usual_p95 <= MAX_REPLY_RATIO,
        "edits a minute": len(edited) * 60 / busy_seconds >= 0.9 * EDITS_PER_MINUTE,
        "leases": not busy.overdue_leases,
    }
    return statistics.median(busy.edits), [f"{name} at {messages:,}" for name, is_met in targets.items() if not is_met]


def _ms(seconds: float) -> str:
    return f"{seconds * 1000:.0f} ms"


async def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--messages", type=int, nargs=2, default=[10_000, 1_000_000])
    parser.add_argument("--seconds", type=float, default=20, help="the least length of each period")
    parser.add_argument("--shape", choices=["many", "one"], default="many")
    options, medians, missed = parser.parse_args(), [], []
    limits = {f"WHILOM_{whose}_MESSAGES_PER_MINUTE": "off" for whose in ("PERSON", "TOTAL")}
    limits |= {f"WHILOM_{whose}_TOKENS_PER_DAY": "off" for whose in ("PERSON", "TOTAL")}
    for messages in options.messages:
        with tempfile.TemporaryDirectory() as folder, ScriptedModel() as model:
            model.reply, model.reply_seconds = lambda call: "Fine.", REPLY_SECONDS
            bot = Bot(Path(folder), **model.env, **limits)
            median, missed_here = await measure(bot, messages, options.shape, options.seconds)
        medians.append(median)
        missed += missed_here
    if medians[1] / medians[0] > MAX_EDIT_RATIO:
        missed.append("an edit's time")
    print(f"An edit takes {medians[1] / medians[0]:.2f}x as long in the large journal.")
    print(f"Missed: {', '.join(missed)}." if missed else "All targets are met.")
    return not missed


if __name__ == "__main__":
    sys.exit(0 if asyncio.run(main()) else 1)
