"""What recall leaves out or marks: old replies, messages that repeat their facts, and what has ended."""

import pytest

from core.memory.recall import cues
from tests.recall.person import chatter, texts
from tests.support.bot import GENERAL, Bot
from tests.support.model import Tool
from tests.support.story import Story, a_year_of_anns


@pytest.fixture
async def new(tmp_path, model):
    async with Bot(tmp_path, **model.env, WHILOM_EMBEDDED_GRAPH=False, WHILOM_EMBEDDING_MODEL="none") as running:
        yield running


async def shown_for(bot, model, question, **where):
    await bot.say(question, **where)
    return {memory["text"]: memory for memory in model.replies[-1].memories}


async def test_an_old_reply_is_recalled_only_when_it_is_asked_about(either):
    reply = "Since you are vegan, try a lentil lasagna."
    await either.talked("I need a recipe for tonight", ("assistant", reply))
    await either.said(*chatter(10))

    for asked in ("am I vegan?", "lasagna or pizza tonight", "did you know I like lentils?"):
        assert reply not in texts(await either.recall(asked))
    assert reply not in texts(await either.recall("am I vegan?", matches_only=True))
    for asked in ("what did you recommend?", "the recipe you gave me", "지난번에 알려준 레시피 뭐였지?"):
        assert reply in texts(await either.recall(asked))[:2]
    assert reply in texts(await either.recall("and how long does it bake?", before=["what did you suggest?", "Pasta."]))
    assert texts(await either.recall("lentil", matches_only=True)) == [reply]


@pytest.mark.parametrize(
    "text",
    [
        "what was that lasagna recipe again?",
        "that list from yesterday",
        "what did u say about tyres",
        "your earlier book recommendations",
        "what did we decide?",
        "추천해 주신 책 제목이 뭐였죠?",
        "아까 뭐라고 했어?",
        "짜준 운동 루틴 다시 보여줘",
    ],
)
def test_there_are_many_ways_to_ask_about_a_reply(text):
    assert cues.asks_for_bot_reply(text)


@pytest.mark.parametrize(
    "text", ["can you recommend a book?", "have you ever been to Rome?", "책 추천해 줘", "알려 주세요"]
)
def test_a_new_request_does_not_ask_about_a_reply(text):
    assert not cues.asks_for_bot_reply(text)


async def test_a_fact_comes_without_its_message_unless_that_says_more_that_matters(new, model):
    story = Story()
    story.said("2024-01-01", "btw I moved to Busan")
    story.fact("User lives in Busan", "Busan")
    story.said("2024-02-01", "I play cello and oboe")
    story.fact("User plays cello", "cello")
    await story.tell(new)

    assert (await shown_for(new, model, "where do I live?", room=GENERAL)).keys() == {
        "Ann lives in Busan",
        "Ann plays cello",
    }
    assert "I play cello and oboe" in await shown_for(new, model, "what do I play?")
    assert "I moved to Busan" in await new.say("/recall Busan")
    model.reply = lambda call: call.tool_results[0] if call.tool_results else Tool("get_memory", {"query": "Busan"})
    found = await new.say("look it up")
    assert ("lives in Busan" in found, "moved to Busan" in found) == (True, False)


async def test_a_message_stays_current_while_one_of_its_facts_holds_and_names_the_one_that_ended(new, model):
    await a_year_of_anns().tell(new)

    shown = await shown_for(new, model, "what do I drive?")

    message = shown["i drive a golf and have a dog"]
    assert ("outdated" in message, message["not true now"]) == (False, "Ann drives a Golf (ended)")
    assert "Ann drives a Golf" not in shown
    assert "(2024-01-11, no longer true: Ann drives a Golf)" in await new.say("/recall golf")
    assert "no longer" not in await new.say("/recall golf as of 2024-03-01")


async def test_correcting_one_fact_leaves_the_rest_of_its_message_current(new):
    await a_year_of_anns().tell(new)

    await new.say(f"/memory correct {new.fact_id('Acme')} I work at Initech", room=GENERAL)

    shown = await new.say("/recall acme", room=GENERAL, can_whisper=False)
    assert "work at acme (2024-01-10, never true: Ann works at Acme)" in shown


async def test_the_new_home_comes_before_a_message_that_is_still_partly_true_and_a_room_hears_of_no_move(new, model):
    await a_year_of_anns().tell(new)

    assert (await new.assistant.look(new.message("/recall where do I live?"))).items[0].text == "Ann lives in Bristol"
    in_a_room = await shown_for(new, model, "do I live in leeds?", room=GENERAL)
    assert "Ann lives in Leeds" in in_a_room
    assert "Leeds (ended)" not in model.replies[-1].prompt


@pytest.mark.parametrize("asked", ["any plans?", "what's coming up next week?", "앞으로 무슨 일정 있어?"])
async def test_a_lapsed_plan_is_not_offered_as_a_plan(new, model, asked):
    await a_year_of_anns().tell(new)

    shown = await shown_for(new, model, asked)

    assert model.replies[-1].section("memories")[0]["text"] == "Ann sees the dentist on 14 January 2099"
    assert not [text for text in shown if "Lisbon" in text or "12 January" in text]


async def test_a_lapsed_plan_is_still_found_by_name_and_says_that_it_lapsed(new, model):
    await a_year_of_anns().tell(new)

    shown = await shown_for(new, model, "did I go to Lisbon?")

    assert shown["going to Lisbon in March!"]["status"] == "former plan, whose date has passed"
