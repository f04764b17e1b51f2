"""How far a memory reaches: sharing, room notes, linked accounts and pauses."""

import re
from datetime import UTC, datetime, timedelta

from core import Account, RoomKind
from tests.support.bot import GENERAL, Gate, channel
from tests.support.disk import files_holding
from tests.support.model import Tool, repeat_memories
from tests.support.waiting import eventually

RANDOM, STAFF = channel("random"), channel("staff", RoomKind.CLOSED)
GUESTS, ELSEWHERE = channel("guests", RoomKind.OUTSIDERS), channel("general", space="test:other")


async def hears(bot, model, word, asking="what do you know?", **where):
    await bot.say(asking, **where)
    return word in model.replies[-1].prompt


async def test_sharing_a_fact_widens_it_but_not_the_rest_of_its_message(learning_bot, model):
    bot = learning_bot
    await bot.tell("I like tea and I work at Acme")

    await bot.say(f"/memory share {bot.fact_id('tea')}")

    assert await hears(bot, model, "Ann likes tea", room=GENERAL)
    assert "Acme" not in model.replies[-1].prompt
    assert not await hears(bot, model, "likes tea", room=GUESTS)
    assert not await hears(bot, model, "likes tea", room=ELSEWHERE)
    assert not await hears(bot, model, "likes tea", room=GENERAL, who="bob")

    await bot.say(f"/forget {bot.id_of('I like tea')}")
    assert files_holding(bot.data, "likes tea") == []


async def test_sharing_from_a_closed_room_reaches_that_room_alone_and_a_reply_cannot_be_shared(bot, model):
    model.reply = lambda call: "Try oolong."
    await bot.say("I like tea")

    assert "one of my own answers" in await bot.say(f"/memory share {bot.id_of('oolong')}", room=STAFF)
    await bot.say(f"/memory share {bot.id_of('I like tea')}", room=STAFF)

    assert await hears(bot, model, "I like tea", room=STAFF)
    assert not await hears(bot, model, "I like tea", room=GENERAL)
    assert "stopped using this one" in await bot.say(f"/memory share {bot.id_of('I like tea')}", room=GUESTS)


async def test_a_memory_made_private_leaves_rooms_with_the_replies_that_drew_on_it(learning_bot, model):
    bot = learning_bot
    await bot.tell("I work at Acme", "where do I work?", room=GENERAL, thread="t")
    await bot.say("what did she say?", who="bob", room=GENERAL, thread="t")

    await bot.say(f"/memory private {bot.fact_id('Acme')}", room=GENERAL)

    assert not await hears(bot, model, "Acme", "where do I work?", room=RANDOM)
    assert not await hears(bot, model, "Acme", room=GENERAL, thread="t", who="bob")
    assert await hears(bot, model, "Acme", "where do I work?")


async def test_a_turn_in_a_room_starts_again_when_its_memory_is_made_private(bot, model):
    await bot.say("I work at Acme", room=GENERAL)
    gate = model.reply = Gate(repeat_memories)
    asking = bot.message("where do I work?", room=RANDOM)
    await bot.assistant.receive(asking)
    await eventually(lambda: gate.reached)

    assert "still answering" in await bot.say(f"/memory private {bot.id_of('where do I')}")
    await bot.say(f"/memory private {bot.id_of('Acme')}")
    gate.is_open = True

    assert "Acme" not in await bot.answer_to(asking)


async def test_a_room_note_serves_everyone_in_its_room_and_nobody_elsewhere(bot, model):
    assert "send that command there" in await bot.say("/memory note the wifi is Falcon")
    await bot.say("/memory note the wifi is Falcon", room=GENERAL)
    asking = "what is the wifi?"

    assert "Ann: the wifi is Falcon" in await bot.say("/memory notes", who="bob", room=GENERAL)
    assert "Falcon" in await bot.say("/recall wifi", who="bob", room=GENERAL)
    assert await hears(bot, model, "Falcon", asking, who="bob", room=GENERAL)
    for elsewhere in (RANDOM, None):
        assert not await hears(bot, model, "Falcon", asking, who="bob", room=elsewhere)
        assert "no channel notes" in await bot.say("/memory notes", who="bob", room=elsewhere)


async def test_only_its_author_or_a_moderator_removes_a_room_note(bot):
    await bot.say("/memory note the wifi is Falcon", room=GENERAL)
    await bot.say("/memory note lunch is at noon", room=GENERAL)
    await bot.say("what is the wifi?", who="bob", room=GENERAL)
    wifi = bot.id_of("Falcon")

    assert "Only its author or a moderator" in await bot.say(f"/forget {wifi}", who="bob", room=GENERAL)
    assert f"I couldn't find {wifi}" in await bot.say(f"/forget {wifi}", who="mod", room=RANDOM, moderator=True)
    await bot.say(f"/forget {wifi}", who="mod", room=GENERAL, moderator=True)
    await bot.say(f"/forget {bot.id_of('lunch')}", room=GENERAL)

    assert files_holding(bot.data, "Falcon", "lunch") == []


async def test_a_moderator_makes_a_note_workspace_wide_and_takes_it_back(bot, model):
    await bot.say("/memory note the wifi is Falcon", room=STAFF)
    wifi, asking = bot.id_of("Falcon"), "what is the wifi?"
    assert "Only a moderator" in await bot.say(f"/memory share {wifi}", room=STAFF)

    await bot.say(f"/memory share {wifi}", who="mod", room=STAFF, moderator=True)

    reached = [await hears(bot, model, "Falcon", asking, who="bob", room=r) for r in (RANDOM, None, GUESTS, ELSEWHERE)]
    assert reached == [True, True, False, False]
    await bot.say(f"/memory private {wifi}", room=RANDOM)
    assert not await hears(bot, model, "Falcon", asking, who="bob", room=RANDOM)
    assert await hears(bot, model, "Falcon", asking, who="bob", room=STAFF)


async def code_from(bot, who):
    return re.search(r"link ([\w-]{9})`", await bot.say("/memory link", who=who))[1]


async def test_linked_accounts_share_private_memory_but_rooms_keep_their_audiences(learning_bot, model):
    bot, other = learning_bot, {"who": "anna", "account": Account("other", "anna")}
    await bot.tell("I work at Acme", room=GENERAL)
    await bot.tell("I like tea", **other)
    code = await code_from(bot, "ann")

    assert "Linked with Ann" in await bot.say(f"/memory link {code.lower().replace('-', ' ')}", **other)

    assert await hears(bot, model, "works at Acme", "where do I work?", **other)
    assert await hears(bot, model, "tea", "what do I drink?")
    assert "Acme" in await bot.say("/memory", **other)
    assert not await hears(bot, model, "Acme", "where do I work?", room=GENERAL, **other)
    assert "wrong, expired or already used" in await bot.say(f"/memory link {code}", who="eve")

    await bot.say("/memory unlink", **other)

    assert not await hears(bot, model, "Acme", "where do I work?", **other)
    assert not await hears(bot, model, "tea", "what do I drink?")
    assert bot.facts() == [("User works at Acme", False)]


async def test_a_code_fails_when_it_is_old_was_shown_to_a_room_or_comes_after_five_wrong_tries(modelless_bot):
    bot = modelless_bot
    assert "only link accounts in a DM" in await bot.say("/memory link", room=GENERAL)
    old = await code_from(bot, "ann")
    bot.rows("UPDATE link_codes SET expires_at = '2020-01-01 00:00:00'")
    assert "expired" in await bot.say(f"/memory link {old}", who="bob")

    seen = await code_from(bot, "ann")
    await bot.say(f"/memory link {seen}", who="bob", room=GENERAL)
    assert "expired" in await bot.say(f"/memory link {seen}", who="eve")

    code = await code_from(bot, "ann")
    for _ in range(4):
        await bot.say("/memory link AAAA-AAAA", who="eve")
    assert "too many wrong codes" in await bot.say(f"/memory link {code}", who="eve")
    assert "Linked" in await bot.say(f"/memory link {code}", who="bob")


async def test_in_a_pause_the_bot_answers_but_keeps_nothing_past_the_resume(learning_bot, model):
    bot = learning_bot
    await bot.tell("I like tea")
    sent = [bot.message(text) for text in ("/memory pause", "I work at Zorblax")]
    for message in sent:
        await bot.assistant.receive(message)
    await bot.answer_to(sent[-1])

    assert await hears(bot, model, "Zorblax", "where do I work?")
    assert "tea" in model.replies[-1].prompt
    assert "Zorblax" not in await bot.say("/recall work")
    assert "paused" in await bot.say("/remember Zorblax")
    model.reply = lambda call: call.tool_results[0] if call.tool_results else Tool("save_episode", {"text": "Zorblax"})
    assert "Not saved" in await bot.say("remember that")
    await bot.learned()
    assert not any("Zorblax" in call.prompt for call in model.extractions)

    model.reply = repeat_memories
    sent = [bot.message(text) for text in ("/memory resume", "I live in Seoul")]
    for message in sent:
        await bot.assistant.receive(message)
    await bot.answer_to(sent[-1])
    await bot.learned()

    assert files_holding(bot.data, "Zorblax") == []
    assert bot.facts() == [("User likes tea", False), ("User lives in Seoul", False)]


async def test_what_was_said_in_a_pause_is_erased_after_an_idle_hour_and_the_pause_goes_on(modelless_bot):
    bot = modelless_bot
    for who, minutes in (("ann", 61), ("bob", 50)):
        await bot.say("/memory pause", who=who)
        await bot.say(f"{who} is idle", who=who, time=datetime.now(UTC) - timedelta(minutes=minutes))
    asked_at = "SELECT said_at FROM messages asked WHERE asked.account_id = messages.account_id AND asked.kind = 'said'"
    bot.rows(f"UPDATE messages SET said_at = ({asked_at})")  # The bot's replies and notices are as old.

    await bot.restart()

    await eventually(lambda: bot.texts("said") == ["bob is idle"])
    assert "Memory is paused" in await bot.say("/memory")
