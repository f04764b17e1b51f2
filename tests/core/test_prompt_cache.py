"""A provider's prompt cache hits only where a request begins exactly as an earlier one did."""

from datetime import UTC, datetime, timedelta

from tests.support.bot import GENERAL


async def test_the_tools_and_instructions_are_the_same_for_everybody_everywhere(bot, model):
    await bot.say("My bike is green")
    await bot.say("hello", who="bob", room=GENERAL, zone="Asia/Seoul", time=datetime.now(UTC) + timedelta(days=1))

    first, second = (call.body for call in model.replies)
    assert (first["tools"], first["messages"][0]) == (second["tools"], second["messages"][0])


async def test_a_request_begins_with_all_of_the_one_before_except_its_last_message(bot, model):
    for minute, text in enumerate(["My bike is green", "I like tea", "what colour is my bike?", "and my drink?"]):
        await bot.say(text, time=datetime.now(UTC) + timedelta(minutes=minute))

    earlier, later = (call.body["messages"] for call in model.replies[-2:])
    assert len(earlier) == 6
    assert later[: len(earlier) - 1] == earlier[:-1]


async def test_a_long_conversation_keeps_its_beginning_for_several_turns_at_a_time(bot, model):
    for number in range(22):
        await bot.say(f"message {number}")

    openings = [call.body["messages"][1]["content"] for call in model.replies[1:]]
    assert list(dict.fromkeys(openings)) == ["message 0", "message 6"]
