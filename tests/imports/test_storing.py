import asyncio
import json
import threading
from pathlib import Path

import pytest

from core import Account
from core.memory import transfer
from core.storage.journal import Journal, jobs
from tests.imports.files import NOON, TRIP, TRIP_CSV, conversation, json_lines, node, read, transcript
from tests.support.bot import GENERAL

TABLES = ("accounts", "imports", "messages", "receipts", "jobs")


async def add(bot, file, who="ann", zone="UTC", **options):
    contents = read(file, own_names=[who])
    return await transfer.store_import(bot.learning.journal, Account("test", who), contents, zone, **options)


def counts(bot):
    return [bot.rows(f"SELECT count(*) FROM {table}")[0][0] for table in TABLES]


async def test_an_import_is_recalled_at_once_but_only_by_its_person_in_private(bot, model):
    await bot.say("hello")
    await add(bot, json_lines(TRIP))
    assert "I live in Seoul." in await bot.say("where do I live?")
    model.reset()
    await bot.say("where do I live?", room=GENERAL)
    await bot.say("where does Ann live?", who="bob")
    assert len(model.replies) == 2
    assert not any("Seoul" in call.prompt for call in model.calls)


@pytest.mark.parametrize("file", [json_lines(TRIP), "One.\n\nTwo.\n\nTwo.", '[{"a": 1}, {"a": 2}, {"b": 2}]'])
async def test_twice_adds_nothing_but_another_person_gets_their_own(bot, file):
    first = await add(bot, file)
    stored = counts(bot)
    second = await add(bot, file)
    assert (first.added, first.short_id) == (3, "i1")
    assert (second.added, second.known, second.short_id, second.calls) == (0, 3, "", 0)
    assert counts(bot) == stored
    assert (await add(bot, file, "bob")).added == 3


async def test_a_history_that_grew_or_changed_its_format_adds_only_what_is_new(bot):
    await add(bot, json_lines(TRIP[:2]))
    outcome = await add(bot, TRIP_CSV)
    assert (outcome.added, outcome.known) == (1, 2)
    assert len(bot.rows("SELECT DISTINCT conversation FROM messages")) == 1


async def test_a_record_is_known_with_its_keys_in_another_order(bot):
    await add(bot, '{"a": 1, "b": 2}')
    outcome = await add(bot, '[{"b": 2, "a": 1}, {"a": 2, "b": 1}]')
    assert (outcome.added, outcome.known) == (1, 1)


async def test_two_files_may_use_the_same_ids(bot):
    await add(bot, json_lines(TRIP))
    assert (await add(bot, json_lines([TRIP[0] | {"text": "Something else."}]))).added == 1


async def test_the_same_file_twice_at_once_is_stored_once(bot):
    outcomes = await asyncio.gather(add(bot, TRIP_CSV), add(bot, TRIP_CSV))
    assert sorted(outcome.added for outcome in outcomes) == [0, 3]
    assert counts(bot)[1:3] == [1, 3]


async def test_a_dry_run_stores_nothing_and_foretells_the_real_one(bot):
    foretold = await add(bot, TRIP_CSV, dry_run=True)
    assert not any(counts(bot))
    real = await add(bot, TRIP_CSV)
    assert (foretold.added, foretold.calls) == (real.added, real.calls)


async def test_a_time_without_a_zone_is_the_persons(bot):
    await add(bot, TRIP_CSV, zone="Asia/Seoul")
    assert bot.rows("SELECT min(said_at) FROM messages")[0][0].startswith("2026-03-25 00:30")


async def test_a_transcript_is_stored_by_time_and_an_export_by_its_branch(bot):
    await add(bot, json_lines(reversed(TRIP)))
    export = conversation("b", a=node("root", "user", "Why?"), b=node("a", "assistant", "So.", time=NOON - 1))
    await add(bot, json.dumps([export]))
    assert bot.rows("SELECT source_id FROM messages ORDER BY id") == [("m1",), ("m2",), ("m3",), ("a",), ("b",)]


async def test_a_failure_at_the_last_step_leaves_nothing_and_the_next_try_adds_all(bot, monkeypatch):
    with monkeypatch.context() as broken:
        broken.delattr(jobs, "add")
        with pytest.raises(AttributeError):
            await add(bot, TRIP_CSV)
    assert not any(counts(bot))
    assert (await add(bot, TRIP_CSV)).added == 3


@pytest.mark.sqlite_only
async def test_a_message_that_arrives_while_another_process_stores_is_answered(bot):
    storing, go_on = threading.Event(), threading.Event()

    def pause(done, total):
        storing.set()
        go_on.wait(60)

    async with Journal.open(bot.data, bot.settings.database_url) as other:
        adding = asyncio.create_task(
            transfer.store_import(other, Account("test", "bob"), read(TRIP_CSV), "UTC", report=pause)
        )
        await asyncio.to_thread(storing.wait, 60)
        saying = asyncio.create_task(bot.say("hello"))
        await asyncio.sleep(0.3)
        assert bot.rows("SELECT 1 FROM messages") == []
        go_on.set()
        assert (await adding).added == 3
        assert await saying == "I know nothing about that."


async def test_turns_are_learned_in_bounded_batches_and_each_once(learning_bot):
    turns = [f"Ann: I like food{n}. " + "Well then. " * (200 if n > 16 else 0) for n in range(22)]
    await add(learning_bot, transcript(*turns))
    batches = [json.loads(payload)["messages"] for (payload,) in learning_bot.rows("SELECT payload FROM jobs")]
    assert [len(batch) for batch in batches] == [12, 7, 2, 1]
    await learning_bot.learned()
    assert sorted(learning_bot.facts()) == sorted((f"User likes food{n}", False) for n in range(22))


async def test_each_fact_is_its_speakers_and_the_bots_words_teach_none(learning_bot, model):
    turns = ["Ann: I live in Seoul.", "Bob: I live in Lima.", "assistant: You live in Oslo.", "Ann: I moved to Busan."]
    await add(learning_bot, transcript(*turns, "assistant: Are you sure you live in Paris?", "Ann: I like tea."))
    await learning_bot.learned()
    assert dict(learning_bot.facts()) == {
        "User lives in Seoul": True,
        "Bob lives in Lima": False,
        "User lives in Busan": False,
        "User likes tea": False,
    }
    assert not any("Oslo" in call.prompt for call in model.calls)


async def test_documents_and_records_are_learned_too(learning_bot):
    await add(learning_bot, "# Pets\n\nRex can't eat chicken.")
    await add(learning_bot, '{"note": "Mina lives in Lima."}')
    await learning_bot.learned()
    assert learning_bot.facts() == [("Rex cannot eat chicken", False), ("Mina lives in Lima", False)]


async def test_the_estimate_of_calls_leaves_out_small_talk(learning_bot, model):
    turns = [f"Ann: The weather was odd on day {n}." for n in range(16)] + ["Ann: thanks!"] * 16
    outcome = await add(learning_bot, transcript(*turns))
    await learning_bot.learned()
    assert len(model.extractions) == outcome.calls == 2


async def test_the_likely_calls_are_near_those_made_for_an_ordinary_conversation(learning_bot, model):
    lines = Path(__file__).with_name("conversation.txt").read_text(encoding="utf-8").splitlines()
    turns = [f"Ann: {line.split(' | ')[0]}" for line in lines if " | " in line and not line.startswith("#")]
    outcome = await add(learning_bot, transcript(*turns))
    await learning_bot.learned()
    assert len(model.extractions) == pytest.approx(outcome.calls, rel=0.25)
