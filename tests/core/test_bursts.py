"""Quick messages get one answer, and commands do not wait for it."""

import asyncio

import pytest

from core import Forwarded, Result, RoomKind, render
from core.chat import assistant, bursts, replies
from tests.support.bot import GENERAL, Bot, Gate, channel
from tests.support.model import Tool
from tests.support.waiting import eventually

FRAGMENTS = ["hey", "my dog Miso", "ate a sock", "a woollen one", "what now?"]


@pytest.fixture
async def bot(tmp_path, model, monkeypatch):
    monkeypatch.setattr(bursts, "HOLD_SECONDS", 0)
    monkeypatch.setattr(bursts, "PAUSE_SECONDS", 0)
    settings = {"WHILOM_EMBEDDED_GRAPH": False, "WHILOM_EMBEDDING_MODEL": "none", "WHILOM_STOP_SECONDS": 0}
    async with Bot(tmp_path, merge_bursts=True, **model.env, **settings) as running:
        yield running


@pytest.fixture
def gate(model):
    """The model hangs until this is opened."""
    gate = model.reply = Gate(lambda call: "Noted.")
    yield gate
    gate.is_open = True


async def send(bot, *texts, **where):
    sent = [bot.message(text, **where) for text in texts]
    for message in sent:
        await bot.assistant.receive(message)
    return sent


async def answers(bot, gate):
    """Let the model answer, and return the ids of the messages that get a reply."""
    gate.is_open = True
    await bot.assistant.answered("test")
    assert all(len(sent) == 1 for sent in bot.answers.values())
    return list(bot.answers)


def questions(bot):
    return [
        text
        for (text,) in bot.rows("SELECT q.text FROM messages a JOIN messages q ON q.id = a.answers_id ORDER BY a.id")
    ]


async def test_fragments_get_one_reply_and_each_stays_a_message(bot, model, gate):
    [first] = await send(bot, FRAGMENTS[0])
    await eventually(lambda: gate.reached)
    await send(bot, *FRAGMENTS[1:])

    assert await answers(bot, gate) == [first.id]
    assert model.replies[-1].said == "\n".join(FRAGMENTS)
    assert bot.texts("said") == FRAGMENTS
    assert len(bot.rows("SELECT 1 FROM jobs WHERE queue = 'learn'")) == 5
    assert "ate a sock" in await bot.say("/recall sock")
    await bot.say("thanks")
    assert "\n".join([*FRAGMENTS, "Noted."]) in model.replies[-1].prompt.replace("\n\n", "\n")


async def test_a_fast_answer_is_held_for_a_fragment_and_the_rest_cost_no_further_calls(bot, model, monkeypatch):
    monkeypatch.setattr(bursts, "HOLD_SECONDS", 600)
    monkeypatch.setattr(bursts, "PAUSE_SECONDS", 600)
    [first] = await send(bot, "part 0")
    await eventually(lambda: model.replies)

    await send(bot, *(f"part {number}" for number in range(1, bursts.MAX_MESSAGES)))

    await bot.answer_to(first)
    assert [len(call.said.splitlines()) for call in model.replies] == [1, bursts.MAX_MESSAGES]


@pytest.mark.parametrize("erased", [0, 2])
async def test_erasing_any_fragment_takes_the_reply_and_leaves_the_others(bot, gate, erased):
    sent = await send(bot, *FRAGMENTS[:3])
    await answers(bot, gate)

    await bot.assistant.edit(sent[1].id, "my dog Misa", sent[2].time, sent[1].room)
    assert bot.texts("reply") == ["Noted."]
    await bot.assistant.delete([sent[erased].id])

    assert bot.texts("reply") == []
    assert sorted(bot.texts("said")) == sorted({"hey", "my dog Misa", "ate a sock"} - {FRAGMENTS[erased]})


async def test_forgetting_the_message_being_answered_leaves_the_rest_their_answer(bot, model, gate):
    _, second = await send(bot, "my PIN hint is walrus", "any tips?")
    await eventually(lambda: gate.reached)

    await bot.say(f"/forget {bot.id_of('walrus')}")
    await eventually(lambda: model.replies[-1].said == "any tips?")

    assert (await answers(bot, gate))[1:] == [second.id]
    assert "walrus" not in model.replies[-1].prompt


async def test_the_files_forwards_and_notices_of_every_fragment_count(bot, model, gate):
    [first] = await send(bot, "look", room=(room := channel("x", RoomKind.UNKNOWN)), thread="t")
    await send(bot, "", attachments=(bot.attach("plan.txt", b"Dig on Monday"),), room=room, thread="t")
    await send(bot, f"key sk-{'a1B2' * 12}", forwarded=(Forwarded("Bob", "Bring a spade"),), room=room, thread="t")

    assert await answers(bot, gate) == [first.id]
    assert "Dig on Monday" in model.replies[-1].prompt
    assert "Bring a spade" in model.replies[-1].prompt
    assert render(Result("masked")) in bot.answers[first.id][0]


async def test_nothing_is_merged_across_people_audiences_or_commands(bot, gate):
    here = {"room": GENERAL, "thread": "t"}
    await send(bot, "one", **here)
    await bot.say("/recall one", **here)
    await send(bot, "two", **here)
    await send(bot, "three", who="bob", **here)
    await send(bot, "four", who="bob", room=channel("general", RoomKind.OUTSIDERS), thread="t")

    await answers(bot, gate)

    assert questions(bot) == ["one", "two", "three", "four"]


async def test_a_turn_whose_tool_has_saved_a_note_is_not_done_again(bot, model, gate):
    async def reply(call):
        is_first = "locker" in call.said and not call.tool_results
        return Tool("save_episode", {"text": "Locker 12"}) if is_first else await gate(call)

    model.reply = reply
    await send(bot, "remember my locker is 12")
    await eventually(lambda: gate.reached)
    await send(bot, "thanks")

    await answers(bot, gate)

    assert questions(bot) == ["remember my locker is 12", "thanks"]
    assert bot.texts("note") == ["Locker 12"]


async def test_a_request_to_forget_takes_no_other_fragment_with_it(bot, model, gate):
    async def reply(call):
        await gate(call)
        return Tool("propose_erasure", {"words": "bees"}) if "forget" in call.said else "Noted."

    await bot.say("/remember I keep bees")
    model.reply = reply
    await send(bot, "I have a cat", "forget the bees", "I like tea")
    await answers(bot, gate)

    await bot.say("/forget yes")

    assert bot.texts("said") == ["I have a cat", "I like tea"]
    assert bot.texts("note") == []


async def test_after_a_crash_before_the_send_the_burst_is_answered_once_and_a_later_message_too(bot, model, gate):
    bot.before_send = lambda delivery: asyncio.Event().wait()
    first, *_ = await send(bot, *FRAGMENTS)
    gate.is_open = True
    await eventually(lambda: bot.texts("reply") and FRAGMENTS[-1] in model.replies[-1].said)
    [later] = await send(bot, "are you there?")

    await bot.crash()
    bot.before_send = None
    await bot.__aenter__()

    assert await answers(bot, gate) == [first.id, later.id]
    assert model.replies[-1].said == "are you there?"


async def test_an_adapter_that_does_not_ask_for_merging_gets_an_answer_to_each_message(bot, gate):
    async with bot.assistant.answering("old", bot._deliver):
        sent = await send(bot, *FRAGMENTS[:3], outlet="old")
        gate.is_open = True
        await bot.assistant.answered("old")

    assert list(bot.answers) == [message.id for message in sent]


async def test_commands_pass_a_stalled_turn_in_their_order_even_with_every_worker_busy(bot, gate, monkeypatch):
    monkeypatch.setattr(assistant, "_MAX_CONCURRENT_CONVERSATIONS", 1)
    await bot.restart()
    await send(bot, "I keep bees")
    await eventually(lambda: gate.reached)

    sent = await send(bot, "/remember I like tea", "/recall tea", "/forget tea")
    await bot.answer_to(sent[2])

    assert list(bot.answers) == [message.id for message in sent]
    assert "I like tea" in await bot.answer_to(sent[1])
    await bot.say("yes")
    assert bot.texts() == ["I keep bees"]


async def test_memory_why_waits_a_while_for_the_answer_before_it(bot, gate, monkeypatch):
    await bot.say("/remember I keep bees")
    monkeypatch.setattr(replies, "MAX_WAIT_FOR_ANSWER_SECONDS", 0.1)
    await send(bot, "what about my bees?")
    assert "I keep bees" not in await bot.say("/memory why")

    monkeypatch.setattr(replies, "MAX_WAIT_FOR_ANSWER_SECONDS", 600)
    [why] = await send(bot, "/memory why")
    gate.is_open = True

    assert "I keep bees" in await bot.answer_to(why)


async def test_a_passed_turn_undoes_neither_a_new_conversation_nor_the_end_of_a_pause(bot, model, gate):
    await send(bot, "I keep bees")
    await eventually(lambda: gate.reached)
    for text in ("/memory new", "/memory pause"):
        await bot.say(text)
    await send(bot, "I fear wasps")
    await bot.say("/memory resume")

    await answers(bot, gate)

    assert "Noted." not in [message["content"] for message in model.replies[-1].body["messages"]]
    await eventually(lambda: bot.texts("said") == ["I keep bees"])
