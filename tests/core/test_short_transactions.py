import asyncio
import sqlite3
from collections import Counter
from contextlib import closing

import pytest
from sqlalchemy.exc import IntegrityError

from core.domain.errors import JournalOutage
from core.domain.records import MessageKind
from core.memory.channels import posts
from core.storage.journal import Journal, accounts, erasure, key_values, locking, prepared
from tests.support.bot import GENERAL, Bot
from tests.support.team import post

pytestmark = pytest.mark.sqlite_only


@pytest.fixture
async def journal(tmp_path):
    async with Journal.open(tmp_path) as opened:
        yield opened


@locking.short
def put(db, key, then=lambda db: None):
    key_values.put_value(db, key, "value")
    then(db)
    return key


def stored_keys(folder):
    with closing(sqlite3.connect(folder / "journal.db")) as other:
        return [key for (key,) in other.execute("SELECT key FROM kept ORDER BY key")]


async def test_a_write_that_fails_is_undone_and_those_that_came_with_it_are_stored(journal, tmp_path):
    def repeat(db):
        prepared.execute(db, "INSERT INTO kept VALUES ('b', 'again')")

    writes = [journal.write(put, "a"), journal.write(put, "b", repeat), journal.write(put, "c")]
    first, failed, last = await asyncio.gather(*writes, return_exceptions=True)

    assert (first, type(failed), last) == ("a", IntegrityError, "c")
    assert stored_keys(tmp_path) == ["a", "c"]


async def test_no_write_is_reported_as_stored_when_a_full_disk_has_undone_its_group(journal, tmp_path):
    def fill(db):
        prepared.execute(db, "PRAGMA max_page_count=1")
        try:
            prepared.execute(db, "INSERT INTO kept VALUES ('large', zeroblob(1000000))")
        finally:
            prepared.execute(db, "PRAGMA max_page_count=1000000")

    results = await asyncio.gather(journal.write(put, "a"), journal.write(put, "b", fill), return_exceptions=True)

    assert [type(result) for result in results] == [JournalOutage, JournalOutage]
    assert "full" in str(results[0])
    assert [await journal.write(put, "c")] == stored_keys(tmp_path)


async def test_a_write_waits_for_another_process_without_holding_up_the_event_loop(journal, tmp_path):
    with closing(sqlite3.connect(tmp_path / "journal.db")) as other:
        other.execute("BEGIN IMMEDIATE")
        waiting, cancelled = (asyncio.create_task(journal.write(put, key)) for key in "ab")
        await asyncio.sleep(0.05)
        cancelled.cancel()

        assert await journal.read(key_values.values_with_prefix, "") == {}
        assert not waiting.done()

    assert [await waiting] == stored_keys(tmp_path)


async def test_a_short_write_does_not_overtake_a_longer_one_that_is_waiting(journal, tmp_path):
    with closing(sqlite3.connect(tmp_path / "journal.db")) as other:
        other.execute("BEGIN IMMEDIATE")
        longer = asyncio.create_task(journal.write(key_values.put_value, "key", "first"))
        await asyncio.sleep(0.2)

    assert await journal.write(locking.short_if(True, key_values.put_value), "key", "second") == "first"
    assert await longer is None


async def test_no_statement_on_the_event_loop_grows_with_the_journal(tmp_path, model):
    async with Bot(tmp_path, **model.env, WHILOM_EMBEDDED_GRAPH=False, WHILOM_EMBEDDING_MODEL="none") as bot:
        journal, statements, steps = bot.learning.journal, [], Counter()
        await bot.say("I live in Seoul")
        await bot.say("I like tea")
        await journal.write(erasure.delete_messages, [3])
        await journal.write(accounts.bump_generation, 1)
        history, options = [post(f"Note {number}") for number in range(1000)], {"source_ids": {}, "is_assumed": True}
        await journal.write(posts.add_imported, GENERAL, "", history, "UTC", kind=MessageKind.HEARD, **options)
        for connection in map(prepared.driver_of, (journal._short._reader, journal._short._writer)):
            connection.set_trace_callback(statements.append)
            connection.set_progress_handler(lambda: steps.update([len(statements) - 1]), 10)

        await bot.say("Where do I live?")
        await bot.say("What did we note?", room=GENERAL)

    assert steps
    assert [statements[number] for number, tens in steps.items() if tens > 200] == []
