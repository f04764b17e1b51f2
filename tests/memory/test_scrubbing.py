"""An edit's rows go at once. Its bytes go in the background, and its cost does not grow with what is stored."""

import asyncio
import random
import sqlite3
from contextlib import closing
from datetime import UTC, datetime

import pytest
from sqlalchemy import Engine, event

from core import MAX_ERASURE_SECONDS
from core.domain.clock import now
from core.domain.jobs import PurgePayload
from core.memory import scrubber
from core.memory.recall.index import RecallIndex
from core.storage.graph import projection
from core.storage.graph.sync import GraphSync
from core.storage.journal import Journal, jobs, prepared, removals
from tests.support.bot import GENERAL
from tests.support.disk import files_holding
from tests.support.graph import Graph
from tests.support.waiting import eventually

MARK = "Zorblax"
SCRUBBING = "SELECT queue FROM jobs WHERE queue IN ('scrub', 'purge')"


@pytest.fixture
def long_delay(monkeypatch):
    monkeypatch.setattr(scrubber, "_MIN_DELAY_SECONDS", 10**6)


async def edit(bot, message, text):
    await bot.assistant.edit(message.id, text, datetime.now(UTC), message.room)
    await eventually(lambda: not bot.rows("SELECT 1 FROM jobs WHERE queue = 'erase'"))


def count_calls(monkeypatch, owner, name):
    calls, original = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *args: calls.append(args) or original(*args))
    return calls


async def test_many_edits_wait_no_longer_than_the_deadline_and_share_one_scrub_at_a_clean_stop(
    learning_bot, long_delay, monkeypatch
):
    bot = learning_bot
    posts = [await bot.send(f"I work at {MARK}", who=who) for who in ("ann", "bob", "cy")]
    await bot.learned()
    scrubs, purges = count_calls(monkeypatch, Journal, "compact"), count_calls(monkeypatch, GraphSync, "purge")

    for message in posts:
        await edit(bot, message, "I work at Acme")

    assert MARK not in str(bot.texts()) + await bot.say("/recall work")
    assert (len(bot.rows(SCRUBBING)), scrubs, purges) == (6, [], [])
    [(last_due,)] = bot.rows("SELECT max(due_at) FROM jobs")
    assert datetime.fromisoformat(f"{last_due}Z").timestamp() <= now().timestamp() + scrubber.MAX_DELAY_SECONDS

    await bot.__aexit__()

    assert (files_holding(bot.data, MARK), bot.rows(SCRUBBING), len(scrubs), len(purges)) == ([], [], 1, 1)


async def test_a_stop_does_not_wait_for_an_erasure_that_was_set_aside(bot):
    await bot.learning.journal.write(jobs.add, jobs.ERASE, "damaged", 0, [PurgePayload()])
    await eventually(lambda: bot.rows("SELECT 1 FROM jobs WHERE set_aside"))

    await asyncio.wait_for(bot.__aexit__(), MAX_ERASURE_SECONDS / 2)

    assert bot.rows("SELECT lane FROM jobs") == [("damaged",)]


async def test_an_edit_is_scrubbed_without_anybody_asking(bot):
    await edit(bot, await bot.send(f"I work at {MARK}"), "I work at Acme")

    await eventually(lambda: not bot.rows(SCRUBBING))

    assert files_holding(bot.data, MARK) == []


@pytest.mark.sqlite_only
async def test_a_scrub_that_a_crash_prevented_is_done_at_the_next_start(bot, long_delay):
    await edit(bot, await bot.send(f"I work at {MARK}"), "I work at Acme")
    # The last connection to close would empty the log, which a killed process does not do.
    with closing(sqlite3.connect(bot.data / "journal.db")) as db:
        db.execute("SELECT 1 FROM jobs").fetchall()
        await bot.crash()
        assert files_holding(bot.data, MARK)

        await bot.__aenter__()
        await eventually(lambda: not bot.rows(SCRUBBING))

        assert files_holding(bot.data, MARK) == []


async def test_others_are_answered_during_a_scrub_but_forget_waits_for_one_that_began_after_it(bot, monkeypatch):
    gates, compact = [], Journal.compact

    async def held_back(journal):
        gates.append(asyncio.Event())
        await gates[-1].wait()
        await compact(journal)

    monkeypatch.setattr(Journal, "compact", held_back)
    await bot.say(f"I work at {MARK}")
    await edit(bot, await bot.send("I like tea", who="bob"), "I like rain")
    await eventually(lambda: gates)
    forgetting = asyncio.create_task(bot.say(f"/forget {bot.id_of(MARK)}"))
    await eventually(lambda: len(bot.rows("SELECT 1 FROM jobs WHERE queue = 'scrub'")) == 2)

    gates[0].set()
    await eventually(lambda: len(gates) == 2)
    assert await bot.say("hello", who="bob")
    assert not forgetting.done()
    gates[1].set()

    assert "Erased" in await forgetting
    assert files_holding(bot.data, MARK) == []


async def test_a_graph_that_cannot_be_purged_does_not_keep_the_others_words(learning_bot, long_delay, monkeypatch):
    bot, purge = learning_bot, GraphSync.purge

    async def failing_for_ann(sync, account_ids):
        if 1 in account_ids:
            raise RuntimeError
        await purge(sync, account_ids)

    anns = await bot.send("I like tea")
    await bot.tell(f"I work at {MARK}", who="bob")
    with monkeypatch.context() as patch:
        patch.setattr(GraphSync, "purge", failing_for_ann)
        await edit(bot, anns, "I like rain")

        await bot.say(f"/forget {bot.id_of(MARK)}", who="bob")

        assert files_holding(bot.data, MARK) == []


@pytest.mark.parametrize("log_length", [1000, 1], ids=["from the log", "after a gap in the log"])
async def test_after_edits_recall_and_the_graph_are_as_if_they_were_built_anew(learning_bot, monkeypatch, log_length):
    monkeypatch.setattr(removals, "_MAX_ENTRIES_PER_ACCOUNT", log_length)
    bot, chance = learning_bot, random.Random(1)
    texts = [f"I moved to {city}" for city in ("Seoul", "Busan", "Tokyo")] + ["I like tea"] * 2 + ["I like rain"]
    posts = []
    for text in [*texts, *(f"/remember box {number} has {'tea and ' * 100}cups" for number in range(2))]:
        posts.append(await bot.send(text, room=chance.choice([None, GENERAL])))
    await bot.learned()

    async def recalled():
        asked = [(f"/recall {words}", room) for words in ("where do I live", "tea") for room in (None, GENERAL)]
        found = [await bot.assistant.look(bot.message(text, room=room, can_whisper=False)) for text, room in asked]
        return [sorted(item.text for item in result.items) for result in found]

    await recalled()
    added, compared = (
        count_calls(monkeypatch, RecallIndex, "_add_message"),
        count_calls(monkeypatch, projection, "prune_graph"),
    )
    await bot.assistant.delete([posts[3].id])
    await bot.assistant.delete([posts[6].id])
    await edit(bot, posts[1], "I like jazz")
    await bot.learned()
    updated = await recalled()

    if log_length > 1:
        assert ([message.text for _, message in added], compared) == (["I like jazz"], [])
    async with Graph.open(bot.settings) as graph:
        assert set(await graph.facts("ann")) == {text for text, _ in bot.facts()}
    assert files_holding(bot.data, "Busan", "box 0") == []
    await bot.restart()
    assert updated == await recalled()


@pytest.mark.sqlite_only
async def test_no_query_of_an_edit_reads_a_whole_table_that_grows_with_the_memories(learning_bot, monkeypatch):
    bot, queries = learning_bot, {}
    await bot.tell("I live in Seoul")
    message = await bot.send("I moved to Busan")
    await bot.tell("where do I live?", "I like tea")

    def record(db, cursor, statement, parameters, context, many):
        queries[statement] = parameters[0] if many else parameters

    def record_prepared(db, statement, parameters=(), execute=prepared.execute):
        queries[statement] = parameters
        return execute(db, statement, parameters)

    monkeypatch.setattr(prepared, "execute", record_prepared)
    event.listen(Engine, "before_cursor_execute", record)
    try:
        await edit(bot, message, "I moved to Tokyo")
        await bot.learned()
        await bot.say("/recall Tokyo")
    finally:
        event.remove(Engine, "before_cursor_execute", record)

    growing = ("messages", "facts", "entities", "endings", "receipts", "overheard", "removals", "_sources", "_vectors")
    scans = [
        (step, statement)
        for statement, parameters in queries.items()
        for *_, step in bot.rows(f"EXPLAIN QUERY PLAN {statement}", *parameters)
        if step.startswith("SCAN") and any(table in step for table in growing)
    ]
    assert len(queries) > 30
    assert scans == []
