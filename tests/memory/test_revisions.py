"""What a platform's edits, deletions and removals do to the memory."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

from tests.support.bot import GENERAL, Bot, Gate
from tests.support.disk import files_holding
from tests.support.waiting import eventually

MARK = "Zorblax"


async def test_an_edit_replaces_the_memory_and_an_older_edit_changes_nothing(learning_bot, model):
    bot, message = learning_bot, learning_bot.message(f"I work at {MARK}")
    await bot.assistant.receive(message)
    await bot.answer_to(message)
    await bot.learned()
    later = message.time + timedelta(minutes=1)

    await bot.assistant.edit(message.id, "I work at Acme", later, message.room)
    await bot.assistant.edit(message.id, f"I work at {MARK} Ltd", later - timedelta(seconds=1), message.room)
    await bot.learned()

    assert files_holding(bot.data, MARK) == []
    assert bot.facts() == [("User works at Acme", False)]
    assert len(model.replies) == 1

    await bot.assistant.delete([message.id])
    await bot.assistant.edit(message.id, "I work at Acme again", later + timedelta(minutes=1), message.room)
    await bot.learned()
    assert files_holding(bot.data, "Acme again", "at Acme") == []


async def test_a_message_that_is_edited_during_its_turn_is_answered_once_as_edited(bot, model):
    gate = model.reply = Gate(lambda call: f"you said {call.said}")
    message = bot.message(f"hello {MARK}")
    await bot.assistant.receive(message)
    await eventually(lambda: gate.reached)

    await bot.assistant.edit(message.id, "hello world", datetime.now(UTC), message.room)
    gate.is_open = True

    assert await bot.answer_to(message) == "you said hello world"


async def test_a_deletion_that_overtakes_its_message_keeps_it_out(bot):
    message = bot.message(f"I work at {MARK}")
    await bot.assistant.delete([message.id])

    assert not await bot.assistant.receive(message)
    assert bot.texts() == []


async def test_editing_a_remember_command_replaces_its_note_and_deleting_a_reply_erases_it(bot):
    noting, saying = bot.message(f"/remember {MARK}"), bot.message("hello")
    for message in (noting, saying):
        await bot.assistant.receive(message)
        await bot.answer_to(message)

    await bot.assistant.delete([f"{saying.id}:reply"])
    assert bot.texts() == [MARK, "hello"]
    await bot.assistant.edit(noting.id, "/remember milk", datetime.now(UTC), noting.room)
    await eventually(lambda: bot.texts() == ["hello", "milk"])


async def test_removal_from_a_workspace_erases_its_data_after_the_grace_period_unless_the_app_is_back(tmp_path, caplog):
    elsewhere = replace(GENERAL, space="test:other", id="test:other:general")
    async with Bot(tmp_path, WHILOM_EMBEDDED_GRAPH=False, WHILOM_REMOVAL_GRACE_HOURS=1) as bot:
        await bot.say(f"I work at {MARK}", room=GENERAL)
        await bot.say(f"/memory private {bot.id_of(MARK)}", room=GENERAL)
        await bot.say("I like tea", room=elsewhere)
        await bot.assistant.removed_from(GENERAL.space)
        await bot.assistant.removed_from(GENERAL.space)
        assert caplog.text.count("The app was removed") == 1
        [(due,)] = bot.rows("SELECT due_at FROM jobs WHERE queue = 'erase'")
        assert datetime.fromisoformat(f"{due}Z") > datetime.now(UTC) + timedelta(minutes=59)
        await bot.assistant.added_to(GENERAL.space)
        assert bot.rows("SELECT 1 FROM jobs WHERE queue = 'erase'") == []

        await bot.restart(WHILOM_REMOVAL_GRACE_HOURS=0)
        await bot.assistant.removed_from(GENERAL.space)

        await eventually(lambda: files_holding(bot.data, MARK) == [])
        assert bot.texts("said") == ["I like tea"]
