"""The time of erasing one message, its model calls, and what it does to another person's replies.

python -m benchmarks.erasure [--messages 1000 10000]
"""

import argparse
import asyncio
import random
import statistics
import sys
import tempfile
import time
from pathlib import Path

from benchmarks import facts
from bots.cli.progress import progress
from core import Account
from core.app import open_store
from core.domain.records import MessageKind
from core.storage.graph.store import open_database
from core.storage.graph.sync import GraphSync
from core.storage.journal import Db, messages
from core.storage.journal.schema import prompt_sources
from tests.support.bot import Bot
from tests.support.disk import files_holding
from tests.support.model import ScriptedModel

ERASURES = 7
SOURCES_A_REPLY = 30
REPLY_SECONDS = 0.5
MOST_RATIO = 1.2


def add_replies(db: Db, account_id: int, chance: random.Random) -> list[str]:
    """Each message gets a reply that drew on 30 earlier ones and on its conversation's last reply."""
    said, last = messages.of_accounts(db, [account_id]), {}
    for at, message in enumerate(said):
        reply = (
            message.audience,
            message.conversation,
            MessageKind.REPLY,
            "I see. " * 30,
            message.said_at,
            message.zone,
        )
        reply_id = messages.add(db, account_id, *reply, answers_id=message.id, indexed=False)
        recalled = [each.id for each in chance.sample(said[:at], min(at, SOURCES_A_REPLY))]
        earlier = [last[message.conversation]] if message.conversation in last else []
        messages.add_sources(db, prompt_sources, reply_id, [message.id, *recalled, *earlier])
        last[message.conversation] = reply_id
    return [f"m{message.id}" for message in said]


async def fill(bot: Bot, count: int) -> dict[str, str]:
    """Half are the person's messages, each with a fact, and half replies. Returns their ids, each with its mark."""
    chance = random.Random(count)
    statements = facts.make_up(count // 2, chance)
    async with open_store(bot.settings) as store, open_database(bot.settings) as database:
        assert database, "This benchmark needs the embedded graph database."
        with progress(f"Storing {count:,} messages") as report:
            person = await facts.remember(store, statements, report)
        ids = await store.journal.write(add_replies, person.account_id, chance)
        await GraphSync(database, store.journal, store.embedder).sync_account(person.account_id)
    marks = [each.object for each in statements]
    return {id_: mark for id_, mark in zip(ids, marks, strict=True) if marks.count(mark) == 1}


async def seconds(bot: Bot, text: str, **who: object) -> float:
    began = time.perf_counter()
    await bot.say(text, **who)
    return time.perf_counter() - began


async def measure(count: int, folder: Path, model: ScriptedModel) -> bool:
    bot = Bot(folder, learns=False, **model.env, WHILOM_PERSON_MESSAGES_PER_MINUTE="off")
    marks = await fill(bot, count)
    erasing, alone, beside, gone = [], [], [], []
    async with bot:
        await bot.say("hello", who="bob")
        for id_ in random.Random(1).sample(list(marks), ERASURES):
            alone += [await seconds(bot, "how are things?", who="bob") for _ in range(2)]
            [(before,)], calls = bot.rows("SELECT count(*) FROM messages WHERE account_id = 1"), len(model.calls)
            erasure = asyncio.create_task(seconds(bot, f"/forget {id_}", account=Account.parse("ann")))
            while not erasure.done():
                beside.append(await seconds(bot, "how are things?", who="bob"))
                calls += 1
            erasing.append(erasure.result())
            gone.append(before - bot.rows("SELECT count(*) FROM messages WHERE account_id = 1")[0][0])
            if len(model.calls) != calls or files_holding(bot.data, marks[id_]):
                sys.exit("An erasure called the model, or left its words on the disk.")
    usual, slowed = statistics.median(alone), statistics.median(beside)
    print(
        f"{count:,} messages: an erasure takes {statistics.median(erasing):.2f} s (longest {max(erasing):.2f} s) and "
        f"{max(gone)} messages and replies at most, with 0 model calls. Another's reply: {usual * 1000:.0f} ms "
        f"alone, {slowed * 1000:.0f} ms meanwhile, {slowed / usual:.2f}x (longest {max(beside) / usual:.2f}x).",
        flush=True,
    )
    return slowed / usual <= MOST_RATIO


async def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--messages", type=int, nargs="+", default=[1000, 10_000])
    held = []
    for count in parser.parse_args().messages:
        with tempfile.TemporaryDirectory() as folder, ScriptedModel() as model:
            model.reply, model.reply_seconds = lambda call: "Fine.", REPLY_SECONDS
            held.append(await measure(count, Path(folder), model))
    return all(held)


if __name__ == "__main__":
    sys.exit(0 if asyncio.run(main()) else 1)
