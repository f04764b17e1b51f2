"""Marked words are planted wherever text can go. After an erasure, neither the disk nor a later prompt has them."""

import asyncio
import json

import pytest

from core.memory import erasure as removal
from tests.support.bot import GENERAL, Gate
from tests.support.disk import files_holding
from tests.support.graph import Graph
from tests.support.model import Status, Tool, extract, extract_reading, repeat_memories
from tests.support.waiting import eventually

MARK = "Zorblax"


def prompts_with(model, word, since):
    return [call.prompt for call in model.calls[since:] if word.lower() in call.prompt.lower()]


async def graph_of(bot, who="ann"):
    async with Graph.open(bot.settings) as graph:
        return await graph.facts(who), set((await graph.entities(who)).values()), await graph.episodes(who)


async def test_erased_words_leave_the_disk_the_graph_and_every_later_prompt(learning_bot, model):
    bot = learning_bot
    await bot.tell("I live in Seoul", f"My friend is {MARK}", "I like tea", "who is my friend?", "and again?")
    assert {"graph/appendonlydir", "journal.db"} <= {
        name.removesuffix("-wal").rpartition("/")[0] or "journal.db" for name in files_holding(bot.data, MARK)
    }
    calls = len(model.calls)

    assert "Erased" in await bot.say(f"/forget {bot.id_of(MARK)}")

    assert files_holding(bot.data, MARK) == []
    assert len(model.calls) == calls
    facts, entities, episodes = await graph_of(bot)
    assert set(facts) == {"User lives in Seoul", "User likes tea"}
    assert entities == {"User", "Seoul", "tea"}
    assert len(episodes) == 4
    await bot.tell("who is my friend?", "I like coffee")
    assert prompts_with(model, MARK, calls) == []
    assert "Seoul" in model.reply_to("who is my friend?").prompt


async def test_forgetting_by_words_shows_the_matches_and_erases_only_on_a_yes(learning_bot):
    bot = learning_bot
    await bot.tell(f"I like {MARK} and I live in Seoul", f"is {MARK.lower()} healthy?", "I have a cat")

    asked = await bot.say(f"/forget {MARK}")
    assert f"Ann likes {MARK}" in asked
    assert "healthy" in asked
    assert "cat" not in asked
    assert await bot.say("/forget no") == "OK, I didn't erase anything."
    assert "no erase request waiting" in await bot.say("/forget yes")
    assert files_holding(bot.data, MARK)

    await bot.say(f"/forget {MARK}")
    assert "no erase request waiting" in await bot.say("/forget yes", who="bob")
    assert "Erased" in await bot.say("Yes")

    assert files_holding(bot.data, MARK) == []
    assert bot.facts() == [("User lives in Seoul", False), ("User has a cat", False)]
    assert await bot.say(f"/recall {MARK}") == "I couldn't find any matching memories. Try different words."
    await eventually(lambda: files_holding(bot.data, MARK) == [])


async def test_a_plain_yes_confirms_only_straight_after_the_question_and_in_its_room(modelless_bot):
    bot = modelless_bot
    await bot.say(f"I like {MARK}")
    await bot.say(f"/forget {MARK}")
    await bot.say("yes", room=GENERAL)
    await bot.say("yes")

    assert bot.texts("said") == [f"I like {MARK}", "yes", "yes"]


async def test_an_old_button_does_not_confirm_a_newer_question(modelless_bot):
    bot = modelless_bot
    await bot.say("I like tea")
    message = bot.message("/forget tea")
    await bot.assistant.receive(message)
    await bot.answer_to(message)
    erase, _ = bot.answers[message.id][0].actions
    await bot.say("/forget everything")

    assert "no erase request waiting" in await bot.say(erase.command)
    assert bot.texts("said") == ["I like tea"]


async def test_erasing_one_fact_keeps_the_other_facts_of_its_message_as_notes(learning_bot, model):
    bot = learning_bot
    await bot.tell(f"I live in Seoul and I like {MARK}", f"I love {MARK}", room=GENERAL)
    calls = len(model.calls)

    await bot.say(f"/forget {bot.fact_id(MARK)}")
    await bot.learned()

    assert files_holding(bot.data, MARK) == []
    assert len(model.calls) == calls
    assert bot.texts("note") == ["Ann lives in Seoul"]
    assert set((await graph_of(bot))[0]) == {"User lives in Seoul"}
    assert "lives in Seoul" in await bot.say("where do I live?", room=GENERAL)


async def test_an_ending_from_an_erased_message_is_undone_or_passed_on(learning_bot, model):
    bot = learning_bot
    await bot.tell("I live in Seoul", "I moved to Busan", "I moved to Tokyo")
    calls = len(model.calls)

    await bot.say(f"/forget {bot.id_of('Busan')}")
    facts = (await graph_of(bot))[0]
    assert bot.facts() == [("User lives in Seoul", True), ("User lives in Tokyo", False)]
    assert facts["User lives in Seoul"][1] == facts["User lives in Tokyo"][0]

    await bot.say(f"/forget {bot.id_of('Tokyo')}")
    assert bot.facts() == [("User lives in Seoul", False)]
    assert (await graph_of(bot))[0]["User lives in Seoul"][1] is None
    assert len(model.calls) == calls


async def test_a_restatement_is_learned_again_when_the_first_statement_is_erased(learning_bot):
    bot = learning_bot
    await bot.tell(f"I live in Seoul, {MARK}", "I still live in Seoul and I like tea")

    await bot.say(f"/forget {bot.id_of(MARK)}")
    await bot.learned()

    assert files_holding(bot.data, MARK) == []
    assert sorted(bot.facts()) == [("User likes tea", False), ("User lives in Seoul", False)]
    assert "I still live in Seoul" in await bot.say(f"/memory why {bot.fact_id('Seoul')}")


async def test_a_fact_that_took_a_name_from_the_erased_turn_before_it_goes_too(learning_bot, model):
    def resolving_he(call):
        return extract_reading(call, "He", MARK) if MARK in call.prompt else extract(call)

    bot, model.extraction = learning_bot, resolving_he
    await bot.tell(f"My dog is {MARK}", "He can't eat chicken")
    assert (f"{MARK} cannot eat chicken", False) in bot.facts()

    await bot.say(f"/forget {bot.id_of(MARK)}")

    assert files_holding(bot.data, MARK) == []
    await bot.learned()
    assert bot.facts() == [("He cannot eat chicken", False)]


async def test_an_entity_loses_the_part_of_its_name_that_only_the_erased_message_gave(learning_bot):
    bot = learning_bot
    await bot.tell("My friend is Mia", "Mia likes tea")
    bot.rows("UPDATE messages SET text = ? WHERE text = 'My friend is Mia'", f"My friend is Mia {MARK}")
    bot.rows("UPDATE entities SET name = ?, attributes = ? WHERE name = 'Mia'", f"Mia {MARK}", json.dumps({"a": MARK}))
    bot.rows("UPDATE accounts SET origin = 'another'")
    await bot.tell("I like rain")
    assert f"Mia {MARK}" in (await graph_of(bot))[1]

    await bot.say(f"/forget {bot.id_of(MARK)}")

    assert files_holding(bot.data, MARK) == []
    assert (await graph_of(bot))[1] == {"User", "Mia", "tea", "rain"}


async def test_replies_to_others_that_heard_it_in_a_thread_are_erased_too(bot, model):
    model.reply = lambda call: f"heard: {call.prompt[-300:]}"
    await bot.say(f"I work at {MARK}", room=GENERAL, thread="t")
    await bot.say("where does she work?", who="bob", room=GENERAL, thread="t")
    await bot.say("say that again", who="bob", room=GENERAL, thread="t")
    calls = len(model.calls)

    await bot.say(f"/forget {bot.id_of(MARK)}")
    await bot.say("once more", who="bob", room=GENERAL, thread="t")

    assert files_holding(bot.data, MARK) == []
    assert prompts_with(model, MARK, calls) == []
    assert "where does she work?" in bot.texts()


async def test_a_note_by_the_model_goes_with_what_it_quotes_but_not_with_all_that_it_saw(bot, model):
    await bot.say(f"my code word is {MARK}")
    await bot.say("the weather is fine")
    model.reply = lambda call: "Done." if call.tool_results else Tool("save_episode", {"text": f"code word {MARK}"})
    await bot.say("note that down")

    await bot.say(f"/forget {bot.id_of('weather')}")
    assert bot.texts("note") == [f"code word {MARK}"]
    await bot.say(f"/forget {bot.id_of(MARK)}")
    assert files_holding(bot.data, MARK) == []


async def test_a_turn_that_had_read_the_message_starts_again_without_it(bot, model):
    await bot.say(f"I work at {MARK}", room=GENERAL)
    gate = model.reply = Gate(
        lambda call: repeat_memories(call) if call.tool_results else Tool("get_memory", {"query": "job"})
    )
    asking = bot.message("where do I work?", room=GENERAL)
    await bot.assistant.receive(asking)
    await eventually(lambda: gate.reached)

    await bot.say(f"/forget {bot.id_of(MARK)}")
    calls, gate.is_open = len(model.calls), True

    assert MARK not in await bot.answer_to(asking)
    assert prompts_with(model, MARK, calls) == []
    assert files_holding(bot.data, MARK) == []


async def test_a_message_in_the_learners_hands_is_neither_learned_nor_sent_again(learning_bot, model):
    bot = learning_bot
    await bot.tell("I live in Seoul")
    gate = model.extraction = Gate(extract)
    await bot.say(f"I moved to {MARK}")
    await eventually(lambda: gate.reached)

    await bot.say(f"/forget {bot.id_of(MARK)}")
    calls, gate.is_open = len(model.calls), True
    await bot.tell("I like tea")

    assert prompts_with(model, MARK, calls) == []
    assert files_holding(bot.data, MARK) == []
    assert bot.facts() == [("User lives in Seoul", False), ("User likes tea", False)]


async def test_erasure_holds_with_the_model_down_and_after_a_redelivery(learning_bot, model):
    bot = learning_bot
    message = bot.message(f"I work at {MARK}")
    await bot.assistant.receive(message)
    await bot.answer_to(message)
    await bot.learned()
    model.intercept = lambda call: Status(503)
    assert MARK in await bot.say("where do I work?")

    assert "Erased from my memory" in await bot.say(f"/forget {bot.id_of(MARK)}")

    assert not await bot.assistant.receive(message)
    assert files_holding(bot.data, MARK) == []


@pytest.mark.parametrize(
    "step",
    [
        "core.memory.erasure.erase_messages",
        "core.storage.graph.projection._delete",
    ],
)
async def test_an_erasure_that_stopped_halfway_is_finished_after_the_restart(learning_bot, monkeypatch, step):
    def broken(*_):
        reached.append(step)
        raise RuntimeError

    bot, reached = learning_bot, []
    await bot.tell(f"I work at {MARK}", "where do I work?")
    with monkeypatch.context() as crashing:
        crashing.setattr(step, broken)
        await bot.assistant.receive(bot.message(f"/forget {bot.id_of(MARK)}"))
        await eventually(lambda: reached)
        await bot.crash()
    assert files_holding(bot.data, MARK)

    await bot.__aenter__()
    await bot.learned()

    assert files_holding(bot.data, MARK) == []


async def test_forgetting_everything_asks_once_more_and_spares_others_and_what_comes_next(learning_bot, monkeypatch):
    monkeypatch.setattr(removal, "ERASE_BATCH_SIZE", 2)
    bot = learning_bot
    await bot.tell(f"I work at {MARK}", "I live in Seoul", "I moved to Busan", name=f"Ann {MARK}")
    await bot.tell(f"/memory note ask {MARK}", "I like rain", room=GENERAL, name="")
    await bot.tell("I like tea", who="bob")

    assert "Erase everything" in await bot.say("/forget everything", name="")
    assert bot.facts()
    confirming, after = bot.message("/forget yes", name=""), bot.message("I have a cat")
    await asyncio.gather(bot.assistant.receive(confirming), bot.assistant.receive(after))
    await bot.answer_to(after)
    await bot.learned()

    assert files_holding(bot.data, MARK, "Busan", "like rain") == []
    assert bot.facts() == [("User has a cat", False)]
    assert set((await graph_of(bot))[0]) == {"User has a cat"}
    assert set((await graph_of(bot, "bob"))[0]) == {"User likes tea"}


async def test_an_id_is_checked_against_its_owner_and_the_room(modelless_bot):
    bot = modelless_bot
    await bot.say("I like tea")
    tea = bot.id_of("tea")

    for command in ("/forget", "/memory why", "/memory share", "/memory private", "/memory restore", "/forget ask"):
        assert f"I couldn't find {tea}" in await bot.say(f"{command} {tea}", who="bob")
        assert f"I couldn't find {tea}" in await bot.say(f"{command} {tea}", room=GENERAL, can_whisper=False)
    assert "I couldn't find m999" in await bot.say(f"/forget {tea} m999")
    assert bot.texts("said") == ["I like tea"]
    assert "Erased" in await bot.say(f"/FORGET `{tea.upper()}`,", room=GENERAL)


async def test_the_model_can_propose_an_erasure_but_only_the_person_confirms_it(bot, model):
    await bot.say(f"I work at {MARK}")
    model.reply = lambda call: Tool("propose_erasure", {"words": MARK})

    assert f"I work at {MARK}" not in await bot.say(f"forget {MARK}", room=GENERAL)
    assert f"I work at {MARK}" in await bot.say(f"please forget about {MARK}")
    assert files_holding(bot.data, MARK)

    await bot.say("yes")
    assert files_holding(bot.data, MARK) == []


async def test_an_embedded_graph_that_is_no_longer_used_does_not_keep_erased_words(learning_bot):
    bot = learning_bot
    await bot.tell(f"I work at {MARK}")
    await bot.restart(WHILOM_EMBEDDED_GRAPH=False)

    await bot.say(f"/forget {bot.id_of(MARK)}")

    assert files_holding(bot.data, MARK) == []


async def test_what_a_killed_log_rewrite_left_behind_is_removed(learning_bot):
    bot = learning_bot
    await bot.tell(f"I work at {MARK}")
    await bot.crash()
    for name in ("temp-rewriteaof-bg-77.aof", "appendonlydir/appendonly.aof.99.base.rdb"):
        (bot.data / "graph" / name).write_text(MARK)
    await bot.__aenter__()

    await bot.say("/forget everything")
    await bot.say("/forget yes")

    assert files_holding(bot.data, MARK) == []
