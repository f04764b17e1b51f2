"""Seeing and correcting one's memory."""

from datetime import UTC, datetime

import pytest

from tests.support.bot import GENERAL, INTRODUCTION, channel
from tests.support.model import Status, Tool


def on(day):
    return datetime.fromisoformat(day).replace(hour=12, tzinfo=UTC)


@pytest.fixture
async def moved(learning_bot):
    """Seoul is known in the workspace, and the move to Busan only in private."""
    await learning_bot.tell("I live in Seoul", room=GENERAL, time=on("2024-01-10"), link="https://chat.example/1")
    await learning_bot.tell("I moved to Busan", time=on("2025-03-01"))
    return learning_bot


async def test_the_overview_groups_what_is_known_and_says_what_waits(moved, model):
    await moved.tell("I like tea", "/remember buy milk")
    model.intercept = lambda call: Status(503)
    await moved.say("I have a cat")

    shown = await moved.say("/memory")

    lines = [line.partition(" (")[0] for line in shown.splitlines() if line.startswith(("-", "**"))]
    assert lines == [
        "**About you**",
        f"- `{moved.fact_id('Busan')}` Ann lives in Busan",
        f"- `{moved.fact_id('tea')}` Ann likes tea",
        "**The past**",
        f"- `{moved.fact_id('Seoul')}` Ann lives in Seoul",
        "**Notes**",
        f"- `{moved.id_of('buy milk')}` buy milk",
        "**Your messages**",
        f"- `{moved.id_of('cat')}` I have a cat",
    ]
    assert "Past facts: 1" in shown
    assert "haven't picked out facts from yet: 1" in shown


async def test_a_long_list_comes_in_pages(modelless_bot):
    for number in range(23):
        await modelless_bot.say(f"/remember item {number}!")

    pages = [await modelless_bot.say(command) for command in ("/memory", "/memory 2", "/memory page 9")]

    assert [page.count("\n- ") for page in pages] == [10, 10, 3]
    assert all(f"item {number}!" in "".join(pages) for number in range(23))
    assert "Page 2 of 3" in pages[1]


async def test_a_list_that_the_room_sees_holds_only_what_the_room_may_hear(moved):
    for command in ("/memory", "/memory timeline", f"/memory why {moved.fact_id('Seoul')}", "/forget lives"):
        shown = await moved.say(command, room=GENERAL, can_whisper=False)
        assert "Seoul" in shown
        assert "Busan" not in shown
        assert "2025" not in shown


async def test_the_timeline_shows_what_was_true_from_when_to_when(moved):
    await moved.tell("I like tea")

    shown = await moved.say("/memory timeline Seoul")

    assert [line.partition("` ")[2] for line in shown.splitlines() if line.startswith("-")] == [
        "Ann lives in Seoul (2024-01-10 to 2025-03-01)",
        "Ann lives in Busan (since 2025-03-01)",
    ]
    assert "tea" in await moved.say("/memory timeline")


async def test_recall_and_the_agents_tool_can_ask_as_of_a_date(moved, model):
    shown = await moved.say("/recall where I live as of 1 June 2024")
    assert "Ann lives in Seoul" in shown
    assert "Busan" not in shown
    assert "Busan" in await moved.say("/recall lives in Busan as of the move")
    assert "not sure which date" in await moved.say("/recall home as of 01/02/2024")

    asking = Tool("get_memory", {"query": "where I live", "as_of": "2024-06-01"})
    model.reply = lambda call: call.tool_results[0] if call.tool_results else asking
    answer = await moved.say("where did I live then?")
    assert "Ann lives in Seoul" in answer
    assert "Busan" not in answer


async def test_why_gives_the_source_words_a_link_and_the_three_times(moved):
    shown = await moved.say(f"/memory why {moved.fact_id('Seoul')}")

    assert "I live in Seoul (said 2024-01-10 12:00, [message](https://chat.example/1))" in shown
    assert f"I learned this on {datetime.now(UTC):%Y-%m-%d}" in shown
    assert "true from 2024-01-10 12:00 until 2025-03-01 12:00" in shown
    assert "Ann lives in Busan" in shown.partition("Replaced by")[2]


async def test_why_alone_lists_what_the_last_answer_drew_on(bot, model):
    assert "don't have a recent answer" in await bot.say("/memory why")
    await bot.say("I like tea")
    assert "only your message" in await bot.say("/memory why")
    await bot.say("my bike is red", room=GENERAL)
    model.reply = lambda call: "Red."
    await bot.say("what colour is my bike?", room=channel("random"))

    shown = await bot.say("/memory why", room=channel("random"))

    assert f"`{bot.id_of('bike is red')}` my bike is red" in shown.splitlines()[2]
    assert "tea" not in shown


async def test_a_wrongly_ended_fact_is_restored_with_no_model_and_stays_so(moved, model):
    calls = len(model.calls)
    assert "nothing to restore" in await moved.say(f"/memory restore {moved.fact_id('Busan')}")

    assert "current again" in await moved.say(f"/memory restore {moved.fact_id('Seoul')}")

    assert len(model.calls) == calls
    await moved.tell("where do I live?")
    assert not any({"ended", "outdated"} & memory.keys() for memory in model.reply_to("where do I live?").memories)
    assert moved.facts() == [("User lives in Seoul", False), ("User lives in Busan", False)]


async def test_a_correction_takes_the_place_of_a_fact_and_can_be_undone(moved, model):
    busan = moved.fact_id("Busan")
    model.extraction = lambda call: Status(503)

    assert "Corrected" in await moved.say(f"/memory correct {busan} I live in Daegu")
    await moved.say("where do I live?")

    memories = {memory["text"]: memory for memory in model.reply_to("where do I live?").memories}
    assert "I live in Daegu" in memories
    assert "Ann lives in Busan" not in memories
    assert "outdated" in memories["I moved to Busan"]
    assert "corrected by" in await moved.say("/memory timeline Busan")
    assert "I live in Daegu" in await moved.say(f"/memory why {busan}")

    await moved.say(f"/memory restore {busan}")
    assert "Ann lives in Busan (2025-03-01, fact)" in await moved.say("/recall where do I live?")


async def test_a_message_is_corrected_before_it_is_learned_and_a_private_correction_stays_private(learning_bot, model):
    bot = learning_bot
    model.intercept = lambda call: Status(503) if call.shape else None
    await bot.say("I work at Acne", room=GENERAL)

    assert "old version in channels" in await bot.say(f"/memory correct {bot.id_of('Acne')} I work at Acme")
    assert "outdated" in await bot.say("/recall Acne")
    model.intercept = lambda call: None
    await bot.learned()

    assert bot.facts() == [("User works at Acne", True), ("User works at Acme", False)]
    await bot.say("where do I work?", room=GENERAL)
    assert "Acme" not in model.reply_to("where do I work?").prompt


@pytest.mark.parametrize(
    ("typed", "zone"), [("asia/seoul", "Asia/Seoul"), ("New York", "America/New_York"), ("UTC+9", "UTC+9")]
)
async def test_a_chosen_time_zone_outlasts_the_platforms(bot, model, typed, zone):
    assert "Europe/Paris" in await bot.say("/memory timezone", zone="Europe/Paris")
    assert "don't know that time zone" in await bot.say("/memory timezone Narnia")
    assert "Etc/" not in await bot.say(f"/memory timezone {typed}")

    await bot.say("what time is it?", zone="Europe/Paris")
    assert f"({zone})" in model.replies[-1].prompt
    await bot.say("/memory timezone auto")
    await bot.say("and now?", zone="Europe/Paris")
    assert "(Europe/Paris)" in model.replies[-1].prompt


async def test_only_the_first_reply_to_a_person_introduces_the_memory_and_that_is_not_stored(bot, model):
    model.reply = lambda call: "```python\nprint(1)"
    for who in ("ann", "ann", "bob"):
        await bot.say("hi", who=who)

    first = f"```python\nprint(1)\n```\n\n{INTRODUCTION}"
    assert list(bot.answers.values()) == [[first], ["```python\nprint(1)"], [first]]
    assert bot.texts("reply") == ["```python\nprint(1)"] * 3
