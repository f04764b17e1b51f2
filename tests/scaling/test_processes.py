"""Several Whiloms on one PostgreSQL. Each has its own data folder, as on separate machines."""

import asyncio
import random
from collections import Counter
from contextlib import AsyncExitStack
from dataclasses import replace
from datetime import UTC, datetime

import pytest

from benchmarks import facts
from core import Account
from core.app import open_store
from core.memory import transfer
from core.memory.transfer.batches import MAX_BATCH_MESSAGES
from core.storage.journal import jobs
from tests.support import falkor
from tests.support.bot import GENERAL, Bot, Gate
from tests.support.graph import Graph
from tests.support.model import extract
from tests.support.process import Installation
from tests.support.waiting import eventually

NOW = datetime(2026, 1, 1, tzinfo=UTC)


@pytest.fixture
def shared(tmp_path, model, postgres_server, embedded_graph):
    with falkor.falkor_server(tmp_path / "falkor") as graph:
        yield model.env | graph.env | {"WHILOM_DATABASE_URL": postgres_server.new_database()}


@pytest.fixture
async def pair(tmp_path, shared):
    one, two = Bot(tmp_path / "one", **shared), Bot(tmp_path / "two", **shared)
    two.answers = one.answers
    async with AsyncExitStack() as stack:
        await asyncio.gather(stack.enter_async_context(one), stack.enter_async_context(two))
        yield one, two


async def test_each_message_is_answered_once_and_in_order_and_learned_once_whichever_process_takes_it(pair, model):
    chance, people, towns = random.Random(1), [f"p{number}" for number in range(6)], ["Seoul", "Busan", "Tokyo"]
    model.reply = lambda call: "Noted."

    async def talk(who):
        sent = [pair[0].message(f"I moved to {town}", who, GENERAL, thread=who) for town in towns]
        for message in sent:
            assert sum(await asyncio.gather(*(bot.assistant.receive(message) for bot in chance.sample(pair, 2)))) == 1
        return sent

    sent = await asyncio.gather(*map(talk, people))
    await pair[0].learned()

    assert Counter(map(len, pair[0].answers.values())) == {1: 18}
    for who, messages in zip(people, sent, strict=True):
        assert [key for key in pair[0].answers if key in {m.id for m in messages}] == [m.id for m in messages]
        assert pair[0].facts(who) == [(f"User lives in {town}", town != "Tokyo") for town in towns]
    assert pair[0].rows("SELECT count(*) FROM audiences") == [(1,)]
    async with Graph.open(pair[0].settings) as graph:
        assert [(await graph.size(who))["episodes"] for who in people] == [3] * 6


async def test_a_message_a_conversation_and_an_erasure_in_one_process_are_seen_at_once_in_the_other(pair, model):
    one, two = pair
    assert "any matching memories" in await two.say("/recall Zorblax")
    await one.say("I work at Zorblax")

    assert "I work at Zorblax" in await two.say("/recall Zorblax")
    await two.say("and again?")
    assert model.reply_to("and again?").body["messages"][1]["content"] == "I work at Zorblax"

    await one.say(f"/forget {one.id_of('Zorblax')}")
    assert "any matching memories" in await two.say("/recall Zorblax")


async def test_a_killed_learners_exchange_is_taken_over_and_learned_once(tmp_path, shared, model):
    gate = model.extraction = Gate(extract)
    async with Bot(tmp_path / "bots", learns=False, **shared) as bot:
        await bot.say("I live in Seoul")
        await asyncio.sleep(0.6)
        assert model.extractions == []
        with Installation(tmp_path / "learners", **shared) as learners:
            first = learners.start("run", "--role", "learner")
            await eventually(lambda: gate.reached)
            first.kill()
            gate.is_open = True
            learners.start("run", "--role", "learner")

            await bot.learned()

        assert bot.facts() == [("User lives in Seoul", False)]


async def test_a_large_import_takes_turns_with_another_persons_learning(tmp_path, shared, model):
    lines = "\n".join(
        f'{{"conversation": "{n}", "time": "2026-01-01T00:00:00Z", "speaker": "ann", "text": "I have a boat{n}"}}'
        for n in range(3 * MAX_BATCH_MESSAGES)
    )
    gate = model.extraction = Gate(extract)
    async with Bot(tmp_path, **shared, WHILOM_EXTRACTION_CONCURRENCY=1) as bot:
        contents = transfer.parse_file(lines.encode(), transfer.ParseOptions(speaker="ann"))
        await transfer.store_import(bot.learning.journal, Account("test", "ann"), contents, "UTC")
        await eventually(lambda: gate.reached)
        await bot.say("I like tea", who="bob")
        gate.is_open = True

        await bot.learned()

        learned = [text for (text,) in bot.rows("SELECT text FROM facts ORDER BY id")]
        assert (learned.index("User likes tea"), len(learned)) == (MAX_BATCH_MESSAGES, 3 * MAX_BATCH_MESSAGES + 1)


async def test_the_bot_goes_on_after_postgresql_has_crashed_and_come_back(pair, postgres_server, model):
    one, _ = pair
    gate = model.reply = Gate(lambda call: "Noted.")
    message = one.message("I live in Seoul")
    await one.assistant.receive(message)
    await eventually(lambda: gate.reached)

    await asyncio.to_thread(postgres_server.kill)
    gate.is_open = True
    try:
        with pytest.raises(Exception, match="WHILOM_DATABASE_URL"):
            await one.assistant.receive(one.message("not acknowledged"))
    finally:
        await asyncio.to_thread(postgres_server.start)

    assert await one.answer_to(message)
    await one.learned()
    assert one.facts() == [("User lives in Seoul", False)]
    assert (await one.learning.journal.read(jobs.backlog, "test")).waiting == 0


@pytest.mark.parametrize(
    ("change", "told"),
    [
        (("p%40ss", "wrong"), "Correct the user and password"),
        (("template1", "absent"), "no such database"),
        (("postgresql:", "mysql:"), "starts with postgresql://"),
    ],
)
def test_a_bad_database_url_gets_one_line_without_the_password(installation, postgres_server, change, told):
    url = postgres_server.url("template1").replace(*change)

    done = installation.run("recall", "--user", "ann", "tea", WHILOM_DATABASE_URL=url)

    [line] = done.stderr.splitlines()
    assert (done.returncode, told in line, "WHILOM_DATABASE_URL" in line, "ss%20word" in line) == (1, True, True, False)


async def test_recall_scores_are_the_same_on_sqlite_and_postgresql(tmp_path, postgres_server):
    statements, scores = facts.make_up(120, random.Random(2)), []
    for url in (None, postgres_server.new_database()):
        async with open_store(Bot(tmp_path / str(len(scores)), WHILOM_DATABASE_URL=url).settings) as store:
            person = await facts.remember(store, statements, lambda done, total: None)
            queries = (replace(person.query(each.questions[0], 4000), now=NOW) for each in statements[:10])
            scores.append([(await store.recall.explain(query)).scores.tolist() for query in queries])

    assert scores[0] == scores[1]
