"""The model that learns sees known facts. None may reach a wider audience through it, or outlast its erasure."""

import json
from datetime import UTC, datetime

import pytest

from core import RoomKind
from tests.imports.files import transcript
from tests.imports.test_storing import add
from tests.support.bot import GENERAL, channel
from tests.support.disk import files_holding
from tests.support.model import Status, extract

MARK = "Zorblax"
STAFF = channel("staff", RoomKind.CLOSED)


@pytest.fixture
def bot(learning_bot, model):
    model.reply = lambda call: "Fine."
    return learning_bot


async def tell(bot, model, text, *facts, end=(), entities=(), **where):
    """Say something in a new thread, and have the model answer with these items."""
    answer = {"add": [{"quote": text} | item for item in facts], "end": [{"quote": text} | item for item in end]}
    model.extraction = lambda call: json.dumps(answer | {"entities": entities})
    await bot.tell(text, thread=f"after {len(model.calls)} calls", **where)
    model.extraction = extract


async def copy_a_name(bot, model, **where):
    """The second message's fact takes the dog's name from a known fact. Returns the first message's id."""
    await bot.tell(f"My dog is {MARK}", **where)
    await tell(bot, model, "Doggo can't eat chicken, poor dog", {"text": f"{MARK} cannot eat chicken"}, **where)
    assert [turn.number for turn in model.extractions[-1].turns] == [1]
    assert (f"{MARK} cannot eat chicken", False) in bot.facts()
    return bot.id_of(MARK)


async def prompt_in(room, bot, model):
    await bot.tell("who can't eat chicken?", room=room)
    return model.replies[-1].prompt


async def test_a_fact_that_took_a_name_from_a_known_fact_is_learned_again_without_it_once_erased(bot, model):
    first = await copy_a_name(bot, model)

    await bot.say(f"/forget {first}")

    assert files_holding(bot.data, MARK) == []
    await bot.learned()
    assert bot.facts() == [("Doggo cannot eat chicken", False)]


async def test_a_name_that_was_passed_on_twice_is_erased_too(bot, model):
    first = await copy_a_name(bot, model)
    await bot.say(f"/memory correct {bot.fact_id('dog named')} we only look after him")
    await bot.learned()
    await tell(bot, model, "the chicken allergy is mild", {"text": f"{MARK}'s chicken allergy is mild"})
    assert "dog named" not in model.extractions[-1].prompt

    await bot.say(f"/forget {first}")

    assert files_holding(bot.data, MARK) == []


async def test_a_fact_that_took_no_word_from_a_known_fact_outlasts_it_without_another_call(bot, model):
    await bot.tell(f"I work at {MARK}", thread="a")
    await bot.tell("I like tea", thread="b")
    assert MARK in model.extractions[-1].prompt

    await bot.say(f"/forget {bot.id_of(MARK)}")
    await bot.learned()

    assert (bot.facts(), len(model.extractions)) == ([("User likes tea", False)], 2)


async def test_a_fact_that_took_a_name_from_a_known_fact_becomes_private_with_it(bot, model):
    first = await copy_a_name(bot, model, room=GENERAL)

    await bot.say(f"/memory private {first}")

    assert MARK not in await prompt_in(GENERAL, bot, model)
    assert f"{MARK} cannot eat chicken" in await bot.say("/recall chicken")


async def test_sharing_a_message_does_not_share_the_name_that_its_fact_took_from_a_known_fact(bot, model):
    await copy_a_name(bot, model)

    await bot.say(f"/memory share {bot.id_of('Doggo')}")

    prompt = await prompt_in(GENERAL, bot, model)
    assert ("Doggo" in prompt, MARK in prompt) == (True, False)


async def name_a_sister(bot, model, first_room=None):
    sister = {"text": "User's sister likes chess", "subject": "sister", "core": True}
    await tell(
        bot, model, "my sister likes chess", sister, entities=[{"name": "sister", "type": "Person"}], room=first_room
    )
    named = {"text": f"{MARK} got the job", "subject": MARK}
    await tell(bot, model, f"{MARK} (my sister) got the job", named, entities=[{"name": MARK, "was": "sister"}])
    assert bot.rows("SELECT name FROM entities WHERE name != 'User'") == [(MARK,)]


async def test_erasing_the_message_that_named_an_entity_takes_the_name_off_the_disk(bot, model):
    await name_a_sister(bot, model)

    await bot.say(f"/forget {bot.id_of(MARK)}")

    assert files_holding(bot.data, MARK) == []
    assert bot.facts() == [("User's sister likes chess", False)]


async def test_a_name_that_an_entity_got_in_private_is_not_shown_for_a_room(bot, model):
    await name_a_sister(bot, model, first_room=GENERAL)

    await bot.tell("I like my sister's chess set", room=GENERAL)

    [call] = [call for call in model.extractions if call.shape == "Proposal" and "chess set" in call.prompt]
    assert "sister likes chess" in call.prompt
    assert MARK not in call.prompt + model.replies[-1].prompt
    assert MARK not in await bot.say("/memory topics", room=GENERAL, can_whisper=False)


@pytest.mark.parametrize("room", [None, STAFF], ids=["dm", "closed"])
async def test_a_move_told_in_a_room_ends_a_more_private_home_in_a_call_of_its_own(bot, model, room):
    await bot.tell(f"I live in {MARK}", room=room)

    await bot.tell("I moved to Busan", room=GENERAL)

    assert [(call.shape, MARK in call.prompt) for call in model.extractions[1:]] == [
        ("Proposal", False),
        ("Endings", True),
    ]
    assert bot.facts() == [(f"User lives in {MARK}", True), ("User lives in Busan", False)]


async def test_no_second_call_is_made_in_a_dm_or_for_news_that_touches_no_private_fact(bot, model):
    await bot.tell("I live in Seoul", "I moved to Busan")

    await bot.tell("I like jazz", room=GENERAL)

    assert [call.shape for call in model.extractions] == ["Proposal"] * 3


async def test_only_ids_and_reasons_are_kept_of_the_answer_that_saw_private_facts(bot, model):
    await bot.tell(f"I live in {MARK}", time=datetime(2020, 1, 1, tzinfo=UTC))
    quote, said = {"quote": "I moved to Busan"}, datetime(2026, 3, 1, tzinfo=UTC)
    indiscreet = {
        "add": [quote | {"text": f"User moved from {MARK} to Busan"}],
        "end": [quote | {"id": "f1", "by": "n1", "at": "2024-05-06"}, quote | {"id": "n1", "by": "f1"}],
        "entities": [{"name": MARK, "was": "Busan"}],
    }
    model.intercept = lambda call: json.dumps(indiscreet) if call.shape == "Endings" else None

    await bot.tell("I moved to Busan", room=GENERAL, time=said)

    assert bot.facts() == [(f"User lives in {MARK}", True), ("User lives in Busan", False)]
    assert bot.rows("SELECT date(at), reason FROM endings") == [("2026-03-01", "changed")]
    assert {name for (name,) in bot.rows("SELECT name FROM entities")} == {"User", MARK, "Busan"}


async def test_a_return_told_in_a_room_counts_although_the_room_never_heard_of_the_move(bot, model):
    await bot.tell("I live in Seoul", room=GENERAL)
    await bot.tell("I moved to Busan")

    await bot.tell("I live in Seoul again", room=GENERAL)

    assert bot.facts() == [("User lives in Seoul", True), ("User lives in Busan", True), ("User lives in Seoul", False)]
    assert (await bot.say("/recall Seoul", room=GENERAL, can_whisper=False)).count("lives in Seoul") == 1


async def test_an_imported_message_that_is_shared_before_it_is_learned_gets_a_prompt_of_its_own(bot, model):
    await bot.tell(f"I work at {MARK}")
    model.intercept = lambda call: Status(503)
    await add(bot, transcript(f"Ann: I live in {MARK}", "Ann: I like tea"))
    await bot.say(f"/memory share {bot.id_of('tea')}")
    model.reset()

    await bot.learned()

    [*_, shared] = [call for call in model.extractions if call.shape == "Proposal" and "I like tea" in call.prompt]
    assert MARK not in shared.prompt
    assert {(f"User lives in {MARK}", False), ("User likes tea", False)} < set(bot.facts())
