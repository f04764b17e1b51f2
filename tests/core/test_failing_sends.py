"""A reply that cannot be sent does not block its conversation."""

import pytest

from core.chat import replies
from tests.support.waiting import eventually


@pytest.fixture
def failing(bot, monkeypatch):
    """The ids of the messages whose replies fail."""
    monkeypatch.setattr(replies, "_MAX_RESEND_DELAY_SECONDS", 0)
    monkeypatch.setattr(replies, "_MAX_ATTEMPTS_IN_ORDER", 3)
    monkeypatch.setattr(replies, "_MAX_SEND_ATTEMPTS", 10**9)
    ids = set()

    async def fail(delivery):
        if delivery.id in ids:
            raise ConnectionError

    bot.before_send = fail
    return ids


async def send_failing(bot, failing, text):
    message = bot.message(text)
    failing.add(message.id)
    await bot.assistant.receive(message)
    return message


async def test_later_messages_go_first_and_the_reply_still_arrives_once(bot, model, failing):
    model.reply = lambda call: f"You said: {call.said}"
    stuck = await send_failing(bot, failing, "I keep bees")

    assert await bot.say("hello") == "You said: hello"
    assert stuck.id not in bot.answers
    failing.clear()

    assert await bot.answer_to(stuck) == "You said: I keep bees"
    assert len(model.replies) == 2


async def test_an_adapter_that_fails_before_reading_the_answer_changes_no_order(bot, failing):
    async def deliver(delivery):
        if delivery.id == stuck.id:
            raise KeyError("channel")
        await bot._deliver(delivery)

    stuck, later = bot.message("/remember I keep bees", outlet="other"), bot.message("/recall bees", outlet="other")
    async with bot.assistant.answering("other", deliver):
        await bot.assistant.receive(stuck)
        await bot.assistant.receive(later)

        assert "I keep bees" in await bot.answer_to(later)
    assert bot.texts() == ["I keep bees"]


async def test_an_unsent_question_is_not_asked_again_after_a_newer_one(bot, failing):
    for text in ("/remember I keep bees", "/remember I like tea"):
        await bot.say(text)
    stuck = await send_failing(bot, failing, "/forget everything")

    await bot.say("/forget tea")
    failing.clear()
    assert "run the command again" in await bot.answer_to(stuck)
    await bot.say("/forget yes")

    assert bot.texts() == ["I keep bees"]


async def test_a_reply_is_given_up_in_the_end_and_its_message_is_kept(bot, failing, monkeypatch):
    monkeypatch.setattr(replies, "_MAX_SEND_ATTEMPTS", 4)

    stuck = await send_failing(bot, failing, "I keep bees")

    await eventually(lambda: not bot.rows("SELECT 1 FROM jobs WHERE queue = 'test'"))
    assert stuck.id not in bot.answers
    assert bot.texts("said") == ["I keep bees"]
