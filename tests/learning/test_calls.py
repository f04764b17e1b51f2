"""What learning costs in model calls, in a chat, in an import and when everything is learned again."""

from datetime import UTC, datetime

from bots.cli import maintenance
from tests.exports.helpers import import_in_chat
from tests.imports.files import json_lines, read, transcript
from tests.imports.test_storing import add
from tests.support.model import extract


def said(text, time, conversation, speaker="Ann"):
    return {"speaker": speaker, "text": text, "time": time, "conversation": conversation}


async def test_a_plain_question_costs_no_call_and_a_fact_inside_a_question_costs_one(learning_bot, model):
    await learning_bot.tell("what's the capital of Peru?", "where do I live?")
    assert model.extractions == []

    await learning_bot.tell("what should I cook now that I live in Seoul, and when?")

    assert (learning_bot.facts(), len(model.extractions)) == ([("User lives in Seoul", False)], 1)


async def test_a_message_stays_current_while_one_of_its_facts_holds(learning_bot):
    await learning_bot.tell("I live in Seoul and I have a dog", "I moved to Busan")

    [line] = [line for line in (await learning_bot.say("/recall dog")).splitlines() if "I have a dog" in line]
    assert "outdated" not in line


async def test_a_plan_is_not_recalled_as_current_after_its_date(learning_bot, model):
    await learning_bot.tell("I fly to Jeju tomorrow", time=datetime(2025, 3, 1, 12, tzinfo=UTC))

    await learning_bot.say("any plans to fly?", thread="later")

    assert learning_bot.facts() == [("User flies to Jeju on 2025-03-02", False)]
    assert not [each for each in model.replies[-1].memories if "flies" in each["text"] and "ended" not in each]
    assert "flies to Jeju on 2025-03-02 (2025-03-01, lapsed on 2025-03-03)" in await learning_bot.say(
        "/memory timeline"
    )


async def test_each_message_of_an_import_is_dated_from_its_own_time(learning_bot, model):
    turns = [("I fly to Jeju tomorrow", "2024-03-01T09:00Z"), ("I fly to Oslo tomorrow", "2025-03-01T09:00Z")]

    await add(learning_bot, json_lines(said(text, time, "trips") for text, time in turns))
    await learning_bot.learned()

    assert len(model.extractions) == 1
    assert learning_bot.rows("SELECT text, date(valid_at), date(until) FROM facts ORDER BY id") == [
        ("User flies to Jeju on 2024-03-02", "2024-03-01", "2024-03-03"),
        ("User flies to Oslo on 2025-03-02", "2025-03-01", "2025-03-03"),
    ]


async def test_short_conversations_share_their_calls_when_imported_and_when_learned_again(learning_bot, model):
    bot, rows = learning_bot, []
    for day in range(1, 17):
        rows.append(said(f"I moved to Town{day}", f"2025-03-{day:02}T09:00Z", f"c{day}"))
        rows.append(said("Good luck. Do you like it?", f"2025-03-{day:02}T09:01Z", f"c{day}", "assistant"))
    homes = [(f"User lives in Town{day}", day < 16) for day in range(1, 17)]

    outcome = await add(bot, json_lines(rows))
    await bot.learned()
    assert bot.facts() == homes
    assert len(model.extractions) == outcome.calls <= 16 / 4

    model.calls.clear()
    await maintenance.rebuild(bot.settings, relearn=True)
    await bot.learned()
    assert bot.facts() == homes
    assert 0 < len(model.extractions) <= 16 / 4


async def test_an_imported_speakers_home_is_not_the_users(learning_bot):
    rows = [said("I live in Seoul", "2025-03-01T09:00Z", "c"), said("I live in Lima", "2025-03-01T09:01Z", "c", "Kim")]

    await add(learning_bot, json_lines(rows))
    await learning_bot.learned()

    assert learning_bot.facts() == [("User lives in Seoul", False), ("Kim lives in Lima", False)]


async def test_learning_again_makes_the_endings_that_were_missed_and_shows_no_old_fact(learning_bot, model):
    bot = learning_bot
    model.extraction = lambda call: extract(call).replace("lives in", "resides in").replace('"end"', '"ignored"')
    await bot.tell("I live in Seoul", "I moved to Busan")
    assert bot.facts() == [("User resides in Seoul", False), ("User resides in Busan", False)]
    model.reset()

    await maintenance.rebuild(bot.settings, relearn=True)
    await bot.learned()

    assert bot.facts() == [("User lives in Seoul", True), ("User lives in Busan", False)]
    assert ["resides" in call.prompt for call in model.extractions] == [False, False]


async def test_a_speaker_who_has_the_bots_name_is_the_bot(bot):
    await bot.restart(WHILOM_NAME="Jarvis")

    await import_in_chat(bot, transcript("Kim: I like tea", "WHILOM: I like jam", "Jarvis: I like oil"))

    assert (bot.texts("said"), bot.texts("reply")) == (["I like tea"], ["I like jam", "I like oil"])


def test_a_person_who_has_the_bots_name_stays_the_person():
    parsed = read(transcript("Ann: hello", "Whilom: hi"), own_names=["Ann"], bot_name="Ann")

    assert [entry.kind for entry in parsed.entries] == ["said", "reply"]
