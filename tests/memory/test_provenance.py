"""Words copied from a message into a fact, note, thread or edit keep its audience, and are erased with it."""

import asyncio
import re
from datetime import UTC, datetime

import pytest

from core import Account, Overheard, RoomKind
from core.chat.commands import COMMANDS, edit
from tests.support.bot import GENERAL, channel
from tests.support.disk import files_holding
from tests.support.model import Tool, extract, extract_reading

MARK = "Zorblax"
RANDOM, STAFF, BOARD = channel("random"), channel("staff", RoomKind.CLOSED), channel("board", RoomKind.CLOSED)


def with_pronouns_resolved(call):
    return extract_reading(call, "She", MARK) if MARK in call.prompt else extract(call)


async def lend_a_name(bot, model, **where):
    """The second message's fact takes its name from the first."""
    model.extraction, model.reply = with_pronouns_resolved, lambda call: "Fine."
    await bot.tell(f"I met {MARK}", "She likes chess", thread="t", **where)
    assert bot.facts() == [(f"{MARK} likes chess", False)]
    return bot.id_of(MARK)


async def ask_through_the_fact_alone(bot, model, answer, **where):
    """As when the first message is too far down the ranking for the prompt."""
    bot.rows("UPDATE messages SET indexed = false WHERE text LIKE 'I met%' OR kind = 'reply'")
    await bot.restart()
    model.reply = answer
    await bot.tell("who likes chess?", thread="other", **where)
    assert "I met" not in model.replies[-1].prompt


def repeat_facts(call):
    return "; ".join(memory["text"] for memory in call.memories)


async def test_a_reply_that_had_a_name_only_through_another_messages_fact_is_erased_with_it(learning_bot, model):
    bot = learning_bot
    first = await lend_a_name(bot, model)
    await ask_through_the_fact_alone(bot, model, repeat_facts)
    assert MARK in bot.texts("reply")[-1]

    await bot.say(f"/forget {first}")

    assert files_holding(bot.data, MARK) == []


async def test_a_fact_that_took_a_name_from_another_persons_message_leaves_recall_and_the_graph(learning_bot, model):
    bot = learning_bot
    await lend_a_name(bot, model)
    model.extraction = extract
    await bot.tell(f"hello {MARK}", who="bob")
    bobs, anns = (int(bot.id_of(words)[1:]) for words in ("hello", "I met"))
    bot.rows("UPDATE extraction_sources SET source_id = ? WHERE source_id = ?", bobs, anns)
    assert f"{MARK} likes chess" in await bot.say("/recall chess")

    await bot.say(f"/forget m{bobs}", who="bob")

    assert f"{MARK} likes chess" not in await bot.say("/recall chess")
    assert files_holding(bot.data, f"{MARK} likes chess") == []


async def test_a_note_that_had_a_name_only_through_another_messages_fact_is_erased_with_it(learning_bot, model):
    bot = learning_bot
    first = await lend_a_name(bot, model)
    saving = Tool("save_episode", {"text": f"Ask {MARK}"})
    await ask_through_the_fact_alone(bot, model, lambda call: "Saved." if call.tool_results else saving)
    assert bot.texts("note") == [f"Ask {MARK}"]

    await bot.say(f"/forget {first}")

    assert files_holding(bot.data, MARK) == []


async def test_a_reply_that_had_a_name_only_through_a_fact_leaves_the_room_with_it(learning_bot, model):
    bot = learning_bot
    first = await lend_a_name(bot, model, room=GENERAL)
    await ask_through_the_fact_alone(bot, model, repeat_facts, room=GENERAL)

    await bot.say(f"/memory private {first}")

    await bot.say("what was that?", room=GENERAL, thread="other")
    assert MARK not in model.replies[-1].prompt


@pytest.mark.parametrize("moved", ["share {fact}", "share {second}", "private {first}"])
async def test_a_fact_with_a_note_of_its_own_still_goes_with_the_message_that_lent_it_a_name(
    learning_bot, model, moved
):
    bot = learning_bot
    first = await lend_a_name(bot, model, room=STAFF)
    await bot.say("/memory " + moved.format(first=first, second=bot.id_of("She likes"), fact=bot.fact_id("chess")))
    assert bot.texts("note") == [f"{MARK} likes chess"]

    await bot.say(f"/forget {first}")

    assert files_holding(bot.data, MARK) == []


async def test_a_shared_fact_goes_with_the_message_behind_the_bots_question_but_not_with_the_rest(learning_bot, model):
    bot, model.extraction, model.reply = learning_bot, with_pronouns_resolved, lambda call: f"How is {MARK}?"
    await bot.tell(f"I met {MARK}", "it rains", "hm, and you?", "She likes chess")
    await bot.say(f"/memory share {bot.fact_id('chess')}")

    await bot.say(f"/forget {bot.id_of('it rains')}")
    assert bot.texts("note") == [f"{MARK} likes chess"]

    await bot.say(f"/forget {bot.id_of('I met')}")
    assert files_holding(bot.data, MARK) == []


async def test_erasing_one_fact_keeps_a_shared_fact_of_the_same_message(learning_bot, model):
    bot = learning_bot
    await bot.tell(f"I like tea and I work at {MARK}")
    await bot.say(f"/memory share {bot.fact_id('tea')}")

    await bot.say(f"/forget {bot.fact_id(MARK)}")

    assert files_holding(bot.data, MARK) == []
    await bot.say("what do I like?", room=GENERAL)
    assert "Ann likes tea" in model.replies[-1].prompt


def overheard(message):
    return Overheard(id=message.id, account=message.account, name=message.name, text=message.text, time=message.time)


async def test_a_reply_that_read_a_message_from_its_thread_before_it_was_delivered_is_erased_with_it(bot, model):
    model.reply = lambda call: call.prompt
    late = bot.message(f"I work at {MARK}", room=GENERAL, thread="t")
    bot.thread = [overheard(late)]
    assert MARK in await bot.say("what did she say?", who="bob", room=GENERAL, thread="t")
    await bot.assistant.receive(late)
    await bot.answer_to(late)

    [(number,)] = bot.rows("SELECT id FROM messages WHERE platform_id = ?", late.id)
    await bot.say(f"/forget m{number}")

    assert files_holding(bot.data, MARK) == []


async def test_a_second_message_in_a_thread_of_unknown_kind_is_answered_without_the_first(bot, model):
    where = {"room": channel("new", RoomKind.UNKNOWN), "thread": "t"}
    first = bot.message(f"I work at {MARK}", **where)
    await bot.assistant.receive(first)
    await bot.answer_to(first)
    bot.thread = [overheard(first)]

    assert await bot.say("where do I work?", **where) == "I know nothing about that."


async def test_an_edit_does_not_reach_the_room_that_the_old_words_were_shared_with(bot, model):
    said = await bot.send("I work at Acme", room=STAFF)
    await bot.say(f"/memory share {bot.id_of('Acme')}", room=BOARD)

    await bot.assistant.edit(said.id, f"I work at {MARK}", datetime.now(UTC), STAFF)

    assert MARK not in await bot.say("where do I work?", room=BOARD)
    assert MARK in await bot.say("where do I work?")


async def test_an_edit_made_after_guests_have_joined_does_not_reach_the_workspace(bot, model):
    said = await bot.send("I work at Acme", room=GENERAL)

    await bot.assistant.edit(said.id, f"I work at {MARK}", datetime.now(UTC), channel("general", RoomKind.OUTSIDERS))

    assert MARK not in await bot.say("where do I work?", room=RANDOM)


async def test_editing_a_correction_changes_its_words_and_keeps_the_correction(learning_bot):
    bot = learning_bot
    await bot.tell("I like tea")
    command = f"/memory correct {bot.fact_id('tea')}"
    said = await bot.send(f"{command} I like cofee")

    await bot.assistant.edit(said.id, f"{command} I like coffee", datetime.now(UTC), said.room)
    await bot.learned()

    assert bot.facts() == [("User likes tea", True), ("User likes coffee", False)]
    assert files_holding(bot.data, "cofee") == []
    assert "tea" not in await bot.say("/memory")


async def test_a_correction_that_was_kept_private_goes_with_the_server_it_was_typed_in(bot):
    await bot.say("I like tea")
    await bot.say(f"/memory correct {bot.id_of('tea')} I like {MARK}", room=channel("general", space="test:other"))
    await bot.restart(WHILOM_REMOVAL_GRACE_HOURS=0)

    await bot.assistant.removed_from("test:other")

    await bot.scrubbed()
    assert files_holding(bot.data, MARK) == []


async def test_a_note_is_not_saved_if_its_command_is_deleted_while_it_is_being_done(modelless_bot, monkeypatch):
    bot, done = modelless_bot, asyncio.Event()

    async def deleted_meanwhile(request, text):
        await bot.assistant.delete([request.scope.origin.id])
        try:
            return await edit.remember(request, text)
        finally:
            done.set()

    monkeypatch.setitem(COMMANDS, "remember", deleted_meanwhile)
    await bot.assistant.receive(bot.message(f"/remember {MARK}"))
    await done.wait()

    assert bot.texts() == []


async def test_a_question_from_before_an_unlinking_cannot_erase_the_other_accounts_memory(modelless_bot):
    bot, other = modelless_bot, {"who": "anna", "account": Account("other", "anna")}
    await bot.say("/remember I like tea")
    code = re.search(r"link ([\w-]{9})`", await bot.say("/memory link"))[1]
    await bot.say(f"/memory link {code}", **other)
    await bot.say("/forget tea", **other)
    await bot.say("/memory unlink")

    assert "no erase request waiting" in await bot.say("/forget yes", **other)
    assert bot.texts("note") == ["I like tea"]


async def test_a_question_from_before_a_linking_cannot_erase_the_other_accounts_memory(modelless_bot):
    bot, other = modelless_bot, {"who": "anna", "account": Account("other", "anna")}
    await bot.say("/remember I like tea")
    await bot.say("/remember I like jazz", **other)
    await bot.say("/forget everything")
    code = re.search(r"link ([\w-]{9})`", await bot.say("/memory link"))[1]
    await bot.say(f"/memory link {code}", **other)

    await bot.say("/forget yes")

    assert bot.texts("note") == ["I like jazz"]
