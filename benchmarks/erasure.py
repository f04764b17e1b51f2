"""Measures how long erasing a message takes, its model calls, and its effect on another person's replies.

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
SOURCES_PER_REPLY = 30
REPLY_SECONDS = 0.5
MAX_RATIO = 1.2


def add_replies(db: Db, account_id: int, rng: random.Random) -> list[str]:
    """Give each message a reply whose sources are 30 earlier messages and the conversation's last reply."""
    stored, last_reply = messages.of_accounts(db, [account_id]), {}
    for index, message in enumerate(stored):
        reply_id = messages.add(
            db,
            account_id,
            message.audience,
            message.conversation,
            MessageKind.REPLY,
            "I see. " * 30,
            message.said_at,
            message.zone,
            answers_id=message.id,
            indexed=False,
        )
        recalled = [source.id for source in rng.sample(stored[:index], min(index, SOURCES_PER_REPLY))]
        earlier = [last_reply[message.conversation]] if message.conversation in last_reply else []
        messages.add_sources(db, prompt_sources, reply_id, [message.id, *recalled, *earlier])
        last_reply[message.conversation] = reply_id
    return [f"m{message.id}" for message in stored]


async def fill(bot: Bot, count: int) -> dict[str, str]:
    """Store `count` messages: half the person's, each with a fact, and half replies.

    Returns the ids of the person's messages, each with a phrase that occurs in no other message.
    """
    rng = random.Random(count)
    statements = facts.make_up(count // 2, rng)
    async with open_store(bot.settings) as store, open_database(bot.settings) as database:
        assert database, "This benchmark needs the embedded graph database."
        with progress(f"Storing {count:,} messages") as report:
            person = await facts.remember(store, statements, report)
        ids = await store.journal.write(add_replies, person.account_id, rng)
        await GraphSync(database, store.journal, store.embedder).sync_account(person.account_id)
    phrases = [statement.object for statement in statements]
    return {id_: phrase for id_, phrase in zip(ids, phrases, strict=True) if phrases.count(phrase) == 1}


async def seconds(bot: Bot, text: str, **who: object) -> float:
    started = time.perf_counter()
    await bot.say(text, **who)
    return time.perf_counter() - started


async def measure(count: int, folder: Path, model: ScriptedModel) -> bool:
    bot = Bot(folder, learns=False, **model.env, WHILOM_PERSON_MESSAGES_PER_MINUTE="off")
    phrases = await fill(bot, count)
    erasure_times, idle_times, busy_times, deleted_counts = [], [], [], []
    async with bot:
        await bot.say("hello", who="bob")
        for id_ in random.Random(1).sample(list(phrases), ERASURES):
            idle_times += [await seconds(bot, "how are things?", who="bob") for _ in range(2)]
            [(before,)], calls = bot.rows("SELECT count(*) FROM messages WHERE account_id = 1"), len(model.calls)
            erasure = asyncio.create_task(seconds(bot, f"/forget {id_}", account=Account.parse("ann")))
            while not erasure.done():
                busy_times.append(await seconds(bot, "how are things?", who="bob"))
                calls += 1
            erasure_times.append(erasure.result())
            deleted_counts.append(before - bot.rows("SELECT count(*) FROM messages WHERE account_id = 1")[0][0])
            if len(model.calls) != calls or files_holding(bot.data, phrases[id_]):
                sys.exit("An erasure called the model, or left its words on the disk.")
    idle_median, busy_median = statistics.median(idle_times), statistics.median(busy_times)
    print(
        f"{count:,} messages: an erasure takes {statistics.median(erasure_times):.2f} s "
        f"(longest {max(erasure_times):.2f} s) and {max(deleted_counts)} messages and replies at most, "
        f"with 0 model calls. Another person's reply: {idle_median * 1000:.0f} ms alone, "
        f"{busy_median * 1000:.0f} ms meanwhile, {busy_median / idle_median:.2f}x "
        f"(longest {max(busy_times) / idle_median:.2f}x).",
        flush=True,
    )
    return busy_median / idle_median <= MAX_RATIO


async def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--messages", type=int, nargs="+", default=[1000, 10_000])
    passed = []
    for count in parser.parse_args().messages:
        with tempfile.TemporaryDirectory() as folder, ScriptedModel() as model:
            model.reply, model.reply_seconds = lambda call: "Fine.", REPLY_SECONDS
            passed.append(await measure(count, Path(folder), model))
    return all(passed)


if __name__ == "__main__":
    sys.exit(0 if asyncio.run(main()) else 1)
