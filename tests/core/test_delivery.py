"""A journalled message is answered once."""

import asyncio
from datetime import timedelta

import pytest

from core import Account, Attachment, Undeliverable
from core.domain.errors import LeaseLost
from core.storage.journal import jobs
from tests.support.bot import GENERAL


async def test_a_message_delivered_twice_at_once_is_stored_and_answered_once(bot, model):
    message = bot.message("hello")

    taken = await asyncio.gather(*(bot.assistant.receive(message) for _ in range(3)))
    await bot.answer_to(message)
    await bot.restart()

    assert sorted(taken) == [False, False, True]
    assert not await bot.assistant.receive(message)
    assert len(model.replies) == 1


async def test_a_send_that_fails_is_tried_again_with_the_journalled_text(bot, model):
    texts, failures = iter(["first wording", "second wording"]), [ConnectionError()]
    model.reply = lambda call: next(texts)

    async def fail_once(delivery):
        if failures:
            raise failures.pop()

    bot.before_send = fail_once

    assert await bot.say("hello") == "first wording"
    await bot.say("and now?")
    assert [each["content"].split("\n\n")[-1] for each in model.replies[-1].body["messages"][1:]] == [
        "hello",
        "first wording",
        "and now?",
    ]


async def test_a_reply_that_can_never_be_sent_does_not_hold_up_the_next(bot):
    gone = bot.message("I like plums")

    async def refuse(delivery):
        if delivery.id == gone.id:
            raise Undeliverable("The channel is gone.")

    bot.before_send = refuse
    await bot.assistant.receive(gone)

    assert "I like plums" in await bot.say("what do I like?")
    assert gone.id not in bot.answers


async def test_a_conversation_has_a_sole_asker_until_another_speaks(bot):
    first = bot.message("hello", room=GENERAL, thread="t")
    await bot.assistant.receive(first)
    await bot.answer_to(first)
    assert await bot.assistant.conversation_of(f"{first.id}:reply") == first.conversation
    assert await bot.assistant.sole_asker(first.conversation) == Account("test", "ann")

    await bot.say("me too", who="bob", room=GENERAL, thread="t")
    await bot.assistant.mark_shared("test:a thread without the bot")

    assert await bot.assistant.sole_asker(first.conversation) is None
    assert bot.rows("SELECT key FROM conversations") == [(first.conversation,)]


async def test_only_an_attempt_that_follows_another_is_told_so(bot):
    attempts, failures = [], [None, LeaseLost(), None, ConnectionError(), None]

    async def note(delivery):
        attempts.append(delivery.again)
        if failure := failures.pop(0):
            raise failure

    bot.before_send = note
    for text in ("sent at once", "broken off once", "postponed once"):
        await bot.say(text)

    assert attempts == [False, False, True, False, True]


async def test_a_message_that_waits_past_its_lease_in_a_busy_process_is_still_a_first_attempt(bot, monkeypatch):
    attempts = []

    async def note(delivery):
        attempts.append(delivery.again)

    monkeypatch.setattr(jobs, "LEASE", timedelta())
    bot.before_send = note
    await bot.say("hello")

    assert attempts == [False]


async def test_messages_that_are_handed_in_together_are_stored_in_that_order(bot):
    texts = [f"message {number}" for number in range(12)]

    await asyncio.gather(*(bot.assistant.receive(bot.message(text)) for text in texts))

    assert bot.texts("said") == texts


@pytest.mark.filterwarnings("ignore:Pydantic serializer warnings")
async def test_a_job_with_an_unreadable_payload_does_not_block_its_conversation(bot):
    await bot.assistant.receive(bot.message("/memory", attachments=(Attachment("a.txt", None, "a"),)))

    assert await bot.say("hello", address={"chat": 7})
    assert bot.rows("SELECT count(*) FROM jobs WHERE set_aside") == [(1,)]
