"""An erasure takes what repeats the message and leaves the rest, unless `WHILOM_ERASURE` is `strict`."""

import itertools
from datetime import UTC, datetime

import pytest

from benchmarks.erasure_reach import count_same_meanings
from core.domain.errors import Outage
from core.domain.repeats import ErasedWords, comparable_terms
from core.llm.embedding import LocalEmbedder
from core.memory import erasure_reach
from tests.memory.test_provenance import MARK, overheard
from tests.support.bot import GENERAL, Bot, Gate, channel
from tests.support.disk import files_holding
from tests.support.model import Tool
from tests.support.waiting import eventually

ACTIONS = ["bought", "painted", "repaired", "borrowed", "cleaned", "sold", "found", "moved", "ordered", "measured"]
THINGS = "lamp chair table kettle bicycle ladder mirror carpet clock shelf piano sofa desk tent drum vase fence boat"
THINGS += " stove bench"


async def exchange(bot, model, text, answer, **where):
    model.reply = lambda call: answer
    return await bot.send(text, **where)


async def edit(bot, message, text):
    await bot.assistant.edit(message.id, text, datetime.now(UTC), message.room)
    await bot.scrubbed()


async def test_in_a_chat_of_202_exchanges_only_the_replies_that_repeat_a_message_go_with_it(tmp_path, model):
    settings = {"WHILOM_EMBEDDED_GRAPH": False, "WHILOM_PERSON_MESSAGES_PER_MINUTE": "none"}
    async with Bot(tmp_path, **model.env, **settings) as bot:
        first = await exchange(bot, model, f"I bought a parrot named {MARK}, and it is beutiful", "How lovely!")
        await exchange(bot, model, "what is my bird called?", f"It is called {MARK}.")
        for number, (action, thing) in enumerate(itertools.product(ACTIONS, THINGS.split())):
            text = f"I {action} a {thing} today"
            # Each mention has the one before it in its prompt, whether or not it has the first message.
            aside = f" Does {MARK} like it?" if number in (3, 8, 13) else ""
            await exchange(bot, model, text, f"Good to know that you {action} a {thing}.{aside}")
        model.reply = lambda call: "Saved." if call.tool_results else Tool("save_episode", {"text": "Renew passport"})
        await bot.say("remember that I must renew my passport")
        replies = bot.texts("reply")
        assert len(replies) == 203

        await edit(bot, first, first.text.replace("beutiful", "beautiful"))
        assert bot.texts("reply") == replies
        assert files_holding(bot.data, "beutiful") == []

        said = await bot.say(f"/forget {bot.id_of('parrot')}")

        assert files_holding(bot.data, MARK, "parrot", "How lovely") == []
        others = [reply for reply in replies[1:] if MARK not in reply]
        assert len(bot.texts("reply")) >= 0.95 * len(others)
        assert f"My answers: {len(replies) - len(bot.texts('reply'))}." in said
        assert bot.texts("note") == ["Renew passport"]


@pytest.mark.parametrize(("rule", "left"), [("repeats", ["Bring an umbrella."]), ("strict", [])])
async def test_strict_also_takes_the_replies_that_do_not_repeat_the_message(bot, model, rule, left):
    await bot.restart(WHILOM_ERASURE=rule)
    await exchange(bot, model, f"I work at {MARK}", "Noted.")
    await exchange(bot, model, "it rains", "Bring an umbrella.")

    asked = await bot.say(f"/forget {MARK}")
    await bot.say("/forget yes")

    assert f"My answers: {2 - len(left)}. Facts: 0. Other messages and notes: 0." in asked
    assert bot.texts("reply") == left


async def test_forgetting_by_id_says_what_went(learning_bot):
    await learning_bot.tell("/remember buy milk", f"I work at {MARK} and I like tea")
    await learning_bot.say(f"/memory share {learning_bot.fact_id('tea')}")

    said = await learning_bot.say(f"/forget {learning_bot.id_of(MARK)}")

    assert "My answers: 1. Facts: 2. Other messages and notes: 1." in said
    assert learning_bot.texts() == ["buy milk"]
    assert "No other answers" in await learning_bot.say(f"/forget {learning_bot.id_of('milk')}")


async def test_a_reply_that_only_addresses_the_person_by_their_display_name_stays(bot, model):
    await exchange(bot, model, f"This is Ann from {MARK}", "Welcome.")
    await exchange(bot, model, "it rains", "Bring an umbrella, Ann.")

    await bot.say(f"/forget {bot.id_of(MARK)}")

    assert bot.texts("reply") == ["Bring an umbrella, Ann."]


async def reword(bot, model):
    await exchange(bot, model, "My physician says I have diabetes", "I am sorry.")
    await exchange(bot, model, "it rains", "Bring an umbrella.")
    await exchange(bot, model, "what did I tell you?", "Let me see. Your doctor diagnosed you as diabetic.")
    await exchange(bot, model, "pardon?", "You were told that your blood sugar is too high, a diabetic condition.")


async def test_a_reply_that_says_the_same_in_other_words_is_erased(bot, model):
    await reword(bot, model)

    await bot.say(f"/forget {bot.id_of('physician')}")

    assert bot.texts("reply") == ["Bring an umbrella."]
    assert files_holding(bot.data, "diabet", "blood sugar") == []


async def test_words_are_still_erased_while_the_embedding_model_is_away(bot, model, monkeypatch):
    async def away(*_):
        raise Outage("away")

    await exchange(bot, model, f"I work at {MARK}", "Noted.")
    await exchange(bot, model, "it rains", "Bring an umbrella.")
    await exchange(bot, model, "where do I work?", f"At {MARK}.")
    monkeypatch.setattr(LocalEmbedder, "embed", away)

    await bot.say(f"/forget {bot.id_of(MARK)}")

    assert bot.texts("reply") == ["Bring an umbrella."]


async def test_a_reply_that_is_stored_after_the_meanings_were_compared_is_erased(bot, model, monkeypatch):
    async def compare_then_wait(*arguments, compare=erasure_reach.compare_meanings):
        return await gate(await compare(*arguments))

    gate = Gate(lambda verdicts: verdicts)
    first = await exchange(bot, model, "My physician says I have diabetes", "I am sorry.")
    monkeypatch.setattr(erasure_reach, "compare_meanings", compare_then_wait)
    monkeypatch.setattr("core.memory.inbox._ERASURE_WAIT_SECONDS", 0)
    await bot.assistant.delete([first.id])
    await eventually(lambda: gate.reached)

    await exchange(bot, model, "what did I tell you?", "Your doctor diagnosed you as diabetic.")
    gate.is_open = True

    await eventually(lambda: bot.texts() == ["what did I tell you?"])


async def repeat_through_a_reply_that_is_erased(bot, model):
    """Bob's second reply has Ann's word only from his first, which is then erased with his question."""
    where = {"who": "bob", "room": GENERAL, "thread": "t"}
    await exchange(bot, model, f"I work at {MARK}", "Noted.", room=GENERAL, thread="t")
    await exchange(bot, model, "any gossip?", f"She is with {MARK}.", **where)
    await exchange(bot, model, "pardon?", f"{MARK}, I said.", **where)
    first, last = (int(bot.id_of(words)[1:]) for words in ("I work", "I said"))
    bot.rows("DELETE FROM prompt_sources WHERE message_id = ? AND source_id = ?", last, first)
    await bot.say(f"/forget {bot.id_of('gossip')}", who="bob")
    assert bot.texts("reply") == ["Noted.", f"{MARK}, I said."]


async def test_a_reply_that_stayed_is_erased_with_what_it_repeats_through_a_reply_that_is_gone(bot, model):
    await repeat_through_a_reply_that_is_erased(bot, model)

    await bot.say(f"/forget {bot.id_of('I work')}")

    assert files_holding(bot.data, MARK) == []


async def test_a_reply_that_stayed_leaves_the_room_with_what_it_had_through_a_reply_that_is_gone(bot, model):
    await repeat_through_a_reply_that_is_erased(bot, model)

    await bot.say(f"/memory private {bot.id_of('I work')}")

    await bot.say("once more?", who="bob", room=GENERAL, thread="t")
    assert MARK not in model.replies[-1].prompt


async def test_a_word_that_other_messages_have_too_is_erased_with_the_last_of_them(bot, model):
    places = ("harbour", "orchard", "bakery")
    for place in places:
        await exchange(bot, model, f"{MARK} visited the {place}", "Noted.")
    await exchange(bot, model, "who is my friend?", f"Your closest friend is {MARK}.")

    await bot.say(f"/forget {bot.id_of(places[0])}")
    assert MARK in bot.texts("reply")[-1]
    await bot.say(f"/forget {bot.id_of(places[1])} {bot.id_of(places[2])}")
    assert files_holding(bot.data, MARK) == []


async def test_an_edit_takes_only_the_replies_with_the_words_that_it_removed(bot, model):
    first = await exchange(bot, model, f"I work at {MARK} in Lisbon", "Noted.")
    await exchange(bot, model, "which firm?", f"{MARK}.")
    await exchange(bot, model, "which town?", "Lisbon.")

    await edit(bot, first, "I work at Acme in Lisbon")
    await edit(bot, first, "I work at Acme Ltd in Lisbon")

    assert bot.texts("reply") == ["Noted.", "Lisbon."]
    assert files_holding(bot.data, MARK) == []
    await bot.assistant.delete([first.id])
    assert bot.texts() == ["which firm?", "which town?"]


async def test_a_typos_fix_keeps_a_shared_fact_and_the_replies_that_quote_the_typo(learning_bot, model):
    bot = learning_bot
    first = await exchange(bot, model, "I like tea, beleive me", "You said: I like tea, beleive me")
    await bot.learned()
    await bot.say(f"/memory share {bot.fact_id('tea')}")

    await edit(bot, first, "I like tea, believe me")
    await bot.learned()

    assert (len(bot.texts("reply")), bot.texts("note")) == (1, ["Ann likes tea"])
    assert bot.facts() == [("User likes tea", False)]
    assert "likes tea" in await bot.say("/recall tea", room=GENERAL, can_whisper=False)


@pytest.mark.parametrize(("word", "stays_shared"), [("called", True), ("not called", False)])
async def test_a_note_for_the_workspace_stays_shared_only_if_its_edit_fixes_a_typo(bot, word, stays_shared):
    note = await bot.send("/memory note the wifi is calld Quuxnet", room=GENERAL)
    await bot.say(f"/memory share {bot.id_of('wifi')}", room=GENERAL, moderator=True)

    await edit(bot, note, note.text.replace("calld", word))

    assert ("called Quuxnet" in await bot.say("/memory notes", who="bob", room=channel("other"))) == stays_shared


async def test_the_default_model_tells_rewordings_from_remarks_on_the_same_subject(bot):
    rewordings, remarks, total = await count_same_meanings(LocalEmbedder(bot.settings.whilom_embedding_model))

    assert (rewordings >= 0.9 * total, remarks) == (True, 0)


async def test_an_export_with_the_reply_to_an_edited_message_can_be_imported(bot, model):
    first = await exchange(bot, model, f"I wrok at {MARK}", "Noted.")
    await edit(bot, first, f"I work at {MARK}")
    asking = await bot.send("/memory export")
    export = bot.attach("export.jsonl", bot.answers[asking.id][0].file.content)
    await bot.say("/forget everything")
    await bot.say("/forget yes")

    await bot.say("/memory import", attachments=(export,))

    assert bot.texts() == [f"I work at {MARK}", "Noted."]


async def test_deleting_a_message_keeps_the_replies_that_read_it_in_its_thread_without_repeating_it(bot, model):
    late = bot.message(f"I work at {MARK}", room=GENERAL, thread="t")
    bot.thread = [overheard(late)]
    await exchange(bot, model, "it rains", "Bring an umbrella.", who="bob", room=GENERAL, thread="t")
    await exchange(bot, model, "what did she say?", f"She is with {MARK}.", who="bob", room=GENERAL, thread="t")
    await bot.assistant.receive(late)
    await bot.answer_to(late)

    await bot.assistant.delete([late.id])

    assert bot.texts("reply") == ["Bring an umbrella."]


async def test_what_a_reply_read_in_a_file_is_erased_with_the_files_message(bot, model):
    await exchange(bot, model, "read this", f"It names {MARK}.", attachments=(bot.attach("a.txt", MARK.encode()),))
    await exchange(bot, model, "whom?", f"{MARK}, I said.")

    await bot.say(f"/forget {bot.id_of('read this')}")

    assert files_holding(bot.data, MARK) == []


async def test_retention_keeps_later_replies_that_only_sound_like_an_expired_one(bot, model):
    await exchange(bot, model, f"I work at {MARK}", "Duly noted.")
    await exchange(bot, model, "it rains", "Duly noted.")
    bot.rows("UPDATE messages SET said_at = '2020-01-01 00:00:00.000000' WHERE id < ?", int(bot.id_of("rains")[1:]))

    await bot.restart(WHILOM_RETENTION_DAYS=30)

    await eventually(lambda: bot.texts() == ["it rains", "Duly noted."])


@pytest.mark.parametrize(
    ("old", "new", "reply", "repeats"),
    [
        ("My locker is 4821", None, "Try 4821 first", True),
        ("I have 3 kids", None, "3.", True),
        ("Today was a good day for sailing", None, "Have a good day at the office", False),
        ("thanks!", None, "Thanks for telling me", False),
        ("I like tea", "I hate tea", "Ann likes tea", True),
        ("저는 부산에 살아요", None, "부산은 항구 도시입니다", True),
        ("My locker is 4821", "My locker is 4812", "Try 4821 first", True),
        ("I met Jon", "I met John", "Say hello to Jon", True),
        ("I was fired on Monday", "I was tired on Monday", "Being fired is hard", True),
        ("I recieve the parcel", "I receive the parcel", "You recieve the parcel", False),
        ("Recomend a film", "Recommend a film", "You asked: Recomend a film", False),
        ("I dont like thecinema", "I don't like the cinema", "You said: I dont like thecinema", False),
        ("고양이를 키우는대 밥을 안먹어요", "고양이를 키우는데 밥을 안 먹어요", "키우는대 밥을 안먹어요?", False),
        ("I met Joanna", "I met Joanne", "Say hello to Joanna", True),
        ("민수가 왔어요", "민주가 왔어요", "민수에게 전해 주세요", True),
        ("I earn 84,000", None, "84000 a year pays for a bigger place", True),
        ("I earn 84,000", None, "A used car costs about 9,000", False),
        ("Tom says the fix will take two weeks", None, "Octopuses have two gills", False),
        ("Tom says the fix will take two weeks", None, "Expect that fix in two weeks", True),
        ("안녕하세요, 저는 판교에서 일하고 있어요", None, "목차를 정하고 작성해 보세요", False),
        ("저녁 메뉴 추천해 주세요", None, "미술관을 추천해요", False),
        ("김지훈이 제 동생이에요", None, "지훈 씨에게는 시계가 좋겠어요", True),
    ],
)
def test_which_words_count_as_a_repeat(old, new, reply, repeats):
    assert ErasedWords.of(old, new).are_repeated_in(comparable_terms(reply), []) is repeats
