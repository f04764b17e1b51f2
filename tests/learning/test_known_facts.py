"""The model that learns sees known facts. None may reach a wider audience through it, or outlast its erasure."""

import json
from datetime import UTC, datetime

import pytest

from core import RoomKind
from core.memory.learning import known_facts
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
    assert f"{MARK} cannot eat chicken" in await bot.say("/memory timeline chicken")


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
    assert (await bot.say("/memory", room=GENERAL, can_whisper=False)).count("lives in Seoul") == 1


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


async def tell_in_a_dm_and_in_a_room(bot):
    await bot.tell(f"I live in {MARK}")
    await bot.tell(f"I live in {MARK}", room=GENERAL)


async def test_a_fact_told_in_a_dm_and_then_in_a_room_is_shown_once_and_corrected_once(bot, model):
    await tell_in_a_dm_and_in_a_room(bot)
    assert [call.shape for call in model.extractions] == ["Proposal"] * 2

    await bot.tell("where do I live?", thread="later")
    assert model.replies[-1].prompt.count(f"lives in {MARK}") == 1
    assert (await bot.say("/memory")).count(f"lives in {MARK}") == 1

    await bot.say("/memory correct f2 that was a joke")
    assert f"lives in {MARK}" not in await bot.say("/memory")


async def test_forgetting_a_fact_that_was_told_in_a_dm_and_in_a_room_takes_both(bot):
    await tell_in_a_dm_and_in_a_room(bot)

    await bot.say("/forget f2")

    assert files_holding(bot.data, MARK) == []


async def test_forgetting_a_return_leaves_the_earlier_stay(bot):
    await bot.tell("I live in Seoul", "I moved to Busan", "I moved back to Seoul")

    await bot.say("/forget f3")

    assert [text for text, _ in bot.facts()] == ["User lives in Seoul", "User lives in Busan"]


async def test_a_closed_room_hears_of_a_move_that_was_told_in_a_dm_and_then_in_the_open(bot):
    await bot.tell("I live in Seoul", room=STAFF)
    await bot.tell("I moved to Busan")

    await bot.tell("I moved to Busan", room=GENERAL)

    assert "lives in Seoul" not in await bot.say("/recall Seoul", room=STAFF, can_whisper=False)


async def test_a_small_memory_is_shown_without_a_search_and_as_a_search_would_show_it(bot, model, monkeypatch):
    await bot.tell("I fly to Jeju tomorrow", time=datetime(2020, 3, 1, tzinfo=UTC))
    await bot.tell("I live in Seoul. I like tea. My dog is Rex", "I moved to Busan")
    searches, search = [], known_facts._search
    monkeypatch.setattr(known_facts, "_search", lambda *args: searches.append(args) or search(*args))

    await tell(bot, model, "The weather is grey")
    assert searches == []
    monkeypatch.setattr(known_facts, "_load_all_within", lambda *args: None)
    await tell(bot, model, "The weather is grey")

    whole, searched = (call.prompt.partition("Messages:")[0] for call in model.extractions[-2:])
    assert (len(searches), whole) == (1, searched)
    assert [word for word in ("Jeju", "Seoul", "tea", "Rex", "Busan") if word in whole] == ["tea", "Rex", "Busan"]


async def test_private_facts_do_not_crowd_a_rooms_facts_out_of_the_prompt(bot, model):
    await bot.tell("I like chess", room=GENERAL)
    secrets = [
        {"text": f"User likes chess club evenings, {'and chess clubs ' * 3}number {number}"} for number in range(45)
    ]
    await tell(bot, model, "I like chess club evenings", *secrets)

    await bot.tell("I gave up chess club evenings", room=GENERAL)

    [call] = [call for call in model.extractions if call.shape == "Proposal" and "gave up" in call.prompt]
    assert "User likes chess" in call.prompt


async def test_a_private_fact_does_not_change_the_date_that_a_room_sees(bot):
    await bot.tell("I live in Seoul", time=datetime(2025, 1, 1, tzinfo=UTC))

    await bot.tell("I moved to Busan in 2020", room=GENERAL)

    assert bot.rows("SELECT date(valid_at) FROM facts WHERE text LIKE '%Busan%'") == [("2020-01-01",)]


async def sell_the_golf(bot, model):
    """Returns the message that told of the car, whose fact is then ended without another in its place."""
    message = bot.message("I have a golf", room=GENERAL)
    await bot.assistant.receive(message)
    await bot.answer_to(message)
    await bot.learned()
    sale = json.dumps({"end": [{"id": "f1", "quote": "sold the golf"}]})
    model.extraction = lambda call: sale if call.turns[-1].text == "sold the golf" else extract(call)
    await bot.tell("sold the golf", room=GENERAL)
    assert bot.facts() == [("User has a golf", True)]
    return message


async def test_a_private_correction_does_not_bring_back_for_a_room_what_ended_there(bot, model):
    await sell_the_golf(bot, model)

    await bot.say("/memory correct f1 it was my brother's")

    assert "has a golf" not in await bot.say("/recall golf", room=GENERAL, can_whisper=False)


async def test_a_fact_that_two_messages_confirmed_as_a_successor_can_be_shared(bot, model):
    await bot.tell("I live in Seoul", "I moved to Busan")
    await bot.say("/memory restore f1")
    await bot.tell("I live in Busan")
    assert bot.rows("SELECT count(*) FROM endings") == [(2,)]

    await bot.say("/memory share f2")

    assert "lives in Busan" in await bot.say("/recall Busan", room=GENERAL, can_whisper=False)


async def test_names_with_spaces_or_characters_that_no_database_takes_find_their_entity(bot, model):
    await bot.tell("Chloe likes chess")
    odd = {"text": "Chloe likes\0 jam", "subject": " Chloe\ud800\0 ", "object": "\0"}

    await tell(bot, model, "Chloe likes jam", odd, {"text": " \0"}, entities=[{"name": "jam", "was": "\ud800"}])

    assert bot.facts() == [("Chloe likes chess", False), ("Chloe likes jam", False)]
    assert bot.rows("SELECT count(DISTINCT subject) FROM facts") == [(1,)]


async def test_a_pet_is_a_topic_of_its_own_type(bot, model):
    pet = {"text": "User has a dog named Rex", "object": "Rex"}
    await tell(bot, model, "my dog is named Rex", pet, entities=[{"name": "Rex", "type": "Thing"}])

    assert "pet or thing" in await bot.say("/memory topics")


async def test_a_fact_that_had_ended_does_not_come_back_when_its_message_is_edited(bot, model):
    message = await sell_the_golf(bot, model)

    await bot.assistant.edit(message.id, "I have a golf!", datetime.now(UTC), message.room)
    await bot.learned()

    assert bot.facts() == [("User has a golf", True)]


async def copy_a_name_that_no_message_has(bot, model, **where):
    await tell(bot, model, "i live in zbx", {"text": f"User lives in {MARK}", "core": True}, **where)
    await tell(bot, model, "our flat is tiny", {"text": f"User's flat in {MARK} is tiny"}, **where)


@pytest.mark.parametrize("erasure", ["repeats", "strict"])
async def test_a_name_that_only_a_fact_spelled_out_is_erased_from_later_facts(bot, model, erasure):
    await bot.restart(WHILOM_ERASURE=erasure)
    await copy_a_name_that_no_message_has(bot, model)

    await bot.say(f"/forget {bot.id_of('zbx')}")

    assert files_holding(bot.data, MARK) == []


@pytest.mark.parametrize(("room", "command", "words"), [(GENERAL, "private", "zbx"), (None, "share", "flat")])
async def test_a_private_name_that_only_a_fact_spelled_out_reaches_no_room(bot, model, room, command, words):
    await copy_a_name_that_no_message_has(bot, model, room=room)

    await bot.say(f"/memory {command} {bot.id_of(words)}")

    found = await bot.say("/recall flat", room=GENERAL, can_whisper=False)
    assert ("flat is tiny" in found, MARK in found) == (True, False)
