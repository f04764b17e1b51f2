"""A message that many replies have read is hidden at once, and erased in transactions of a bounded size."""

from datetime import UTC, datetime
from itertools import chain

import pytest

from core.memory import erasure, erasure_reach, relinking
from tests.memory.test_erasure_reach import exchange
from tests.memory.test_provenance import MARK
from tests.support.bot import Gate
from tests.support.disk import files_holding
from tests.support.waiting import eventually

BATCH = 2
REPEATS = [f"It is {MARK}, as I said {number} times." for number in range(5)]
OTHERS = [f"Bring {thing}." for thing in ("an umbrella", "a coat", "boots", "a hat", "gloves")]


@pytest.fixture
async def first(learning_bot, model, monkeypatch):
    """Every later reply has the first message in its prompt."""
    monkeypatch.setattr(erasure, "ERASE_BATCH_SIZE", BATCH)
    monkeypatch.setattr(erasure, "_MIN_READERS_TO_HIDE", 5)
    monkeypatch.setattr("core.memory.inbox._ERASURE_WAIT_SECONDS", 0)
    first = await exchange(learning_bot, model, f"I work at {MARK}", "Noted.")
    for answer in chain(*zip(OTHERS, REPEATS, strict=True)):
        await exchange(learning_bot, model, "and now?", answer)
    await learning_bot.learned()
    return first


async def test_no_transaction_judges_or_deletes_more_than_a_batch(learning_bot, first, monkeypatch):
    bot, sizes = learning_bot, []

    def measured(db, derived, *more, erase=erasure.erase_messages):
        ids = [message.id for message in derived.messages]
        sizes.append(len({*ids, *(reader for _, reader in erasure.source_links.readers_of(db, ids))}))
        return erase(db, derived, *more)

    monkeypatch.setattr(erasure, "erase_messages", measured)

    await bot.say(f"/forget {bot.id_of('I work')}")

    assert max(sizes) <= BATCH
    assert (sorted(bot.texts("reply")), files_holding(bot.data, MARK)) == (sorted(OTHERS), [])


async def test_the_message_and_its_facts_are_not_used_while_its_readers_are_judged(
    learning_bot, model, first, monkeypatch
):
    async def compare_then_wait(*arguments, compare=erasure_reach.compare_meanings):
        return await gate(await compare(*arguments))

    bot, gate = learning_bot, Gate(lambda verdicts: verdicts)
    monkeypatch.setattr(erasure_reach, "compare_meanings", compare_then_wait)
    await bot.assistant.delete([first.id])
    await eventually(lambda: gate.reached)

    shown = [await bot.say(command) for command in ("/recall work", "/memory", "/memory timeline work")]
    await exchange(bot, model, "where do I work?", "I do not know.")
    await bot.assistant.receive(export := bot.message("/memory export"))
    await bot.answer_to(export)
    gate.is_open = True

    assert f"at {MARK}" not in str([*shown, model.replies[-1].prompt, bot.answers[export.id][0].file.content])


async def test_an_edit_that_is_interrupted_between_batches_is_finished_and_its_new_version_is_traced(
    learning_bot, first, monkeypatch
):
    def second_fails(db, relinks, detach=relinking.detach):
        calls.append(relinks)
        if len(calls) == 2:
            raise RuntimeError
        detach(db, relinks)

    bot, calls = learning_bot, []
    monkeypatch.setattr(relinking, "detach", second_fails)
    await bot.assistant.edit(first.id, "I work at Acme", datetime.now(UTC), first.room)
    await eventually(lambda: len(calls) == 2)
    await bot.crash()
    await bot.__aenter__()
    await bot.learned()

    assert (sorted(bot.texts("reply")), files_holding(bot.data, MARK)) == (sorted(["Noted.", *OTHERS]), [])
    readers = bot.rows("SELECT message_id FROM prompt_sources WHERE source_id = ?", int(bot.id_of("Acme")[1:]))
    assert len(readers) == 1 + len(OTHERS)
