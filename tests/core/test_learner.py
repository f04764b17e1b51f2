import asyncio
from datetime import UTC, datetime

import pytest

from core.llm import tokens
from core.storage.graph import projection
from tests.support.bot import GENERAL, Bot, Gate
from tests.support.graph import Graph
from tests.support.model import CutOff, ScriptedModel, Status, extract
from tests.support.waiting import eventually

pytestmark = pytest.mark.usefixtures("quick_retries")


async def test_a_reply_and_a_recall_do_not_wait_for_extraction(learning_bot, model):
    gate = model.extraction = Gate(extract)
    await learning_bot.say("I live in Seoul")
    await eventually(lambda: gate.reached)

    assert "I live in Seoul" in await learning_bot.say("where do I live?", thread="other")
    assert learning_bot.facts() == []


async def test_an_account_is_learned_in_order_while_another_goes_ahead(learning_bot, model):
    gate = Gate(extract)
    model.extraction = lambda call: gate(call) if "I live in Seoul" in call.prompt else extract(call)
    await learning_bot.say("I live in Seoul", thread="a")
    await learning_bot.say("I moved to Busan", thread="b")
    await learning_bot.say("I like jazz", who="bob")

    await eventually(lambda: learning_bot.facts("bob"))
    assert learning_bot.facts() == []
    gate.is_open = True
    await learning_bot.learned()

    assert learning_bot.facts() == [("User lives in Seoul", True), ("User lives in Busan", False)]


async def say_while_the_learner_waits(bot, model, *texts):
    gate = model.extraction = Gate(model.extraction)
    for text in texts:
        await bot.say(text, thread=text)
    gate.is_open = True
    await bot.learned()


async def test_waiting_messages_get_a_call_each_and_share_their_writes_to_the_graph(learning_bot, model, monkeypatch):
    written, write = [], projection.write_changes
    monkeypatch.setattr(projection, "write_changes", lambda *args: written.append(args[2].episodes) or write(*args))

    await say_while_the_learner_waits(learning_bot, model, *(f"I moved to Town{number}" for number in range(6)))

    assert (len(model.extractions), list(map(len, written))) == (6, [4, 2])
    async with Graph.open(learning_bot.settings) as graph:
        assert [text for text, (_, end) in (await graph.facts("ann")).items() if not end] == ["User lives in Town5"]


async def test_a_fact_reaches_the_graph_although_the_message_behind_it_is_set_aside(learning_bot, model):
    model.extraction = lambda call: Status(400) if "poison" in call.prompt else extract(call)

    await say_while_the_learner_waits(learning_bot, model, "I like tea", "I like poison ivy")

    async with Graph.open(learning_bot.settings) as graph:
        assert list(await graph.facts("ann")) == ["User likes tea"]


async def test_nothing_is_learned_from_the_bots_own_reply(learning_bot, model):
    model.reply = lambda call: "You live in Oslo. Anything else?"

    await learning_bot.tell("I like tea", "I like jazz")

    assert learning_bot.facts() == [("User likes tea", False), ("User likes jazz", False)]
    assert not [call for call in model.extractions if "Oslo" in call.prompt]


async def test_a_fact_recalled_in_ten_replies_is_still_one_fact_with_one_source(learning_bot):
    await learning_bot.tell("I live in Seoul")
    for _ in range(10):
        assert "lives in Seoul" in await learning_bot.say("which town is mine?")
    await learning_bot.learned()

    assert learning_bot.facts() == [("User lives in Seoul", False)]
    assert learning_bot.rows("SELECT count(*) FROM fact_sources") == [(1,)]


async def test_the_bots_question_is_context_but_only_in_its_own_conversation(learning_bot, model):
    model.reply = lambda call: "Where do you live?"
    await learning_bot.tell("hello")

    await learning_bot.tell("Daegu", thread="elsewhere")
    await learning_bot.tell("Busan")

    assert learning_bot.facts() == [("User lives in Busan", False)]
    assert learning_bot.rows(
        "SELECT text FROM extraction_sources AS read JOIN messages ON id = read.source_id ORDER BY id"
    ) == [("hello",), ("Where do you live?",)]


async def test_small_talk_is_saved_without_extraction_but_three_korean_words_are_learned(learning_bot, model):
    model.reply = lambda call: "Noted."
    await learning_bot.tell("Thanks so much!", "ok, got it 👍", "감사합니다 ㅎㅎ")
    assert model.extractions == []
    assert "Thanks so much!" in await learning_bot.say("/recall thanks")

    await learning_bot.tell("저는 부산에 살아요")

    assert learning_bot.facts() == [("User lives in 부산", False)]


@pytest.mark.parametrize("failure", [CutOff('{"add": [{"quo'), "I cannot.", Status(500), Status(400)])
async def test_an_exchange_that_keeps_failing_is_set_aside_and_later_ones_go_on(learning_bot, model, failure):
    model.extraction = lambda call: failure if "poison" in call.prompt else extract(call)

    await learning_bot.say("I like poison ivy", thread="a")
    await learning_bot.tell("I like tea", thread="b")

    assert learning_bot.facts() == [("User likes tea", False)]
    assert learning_bot.rows("SELECT set_aside, attempts FROM jobs") == [(1, 4)]
    assert "poison ivy" in await learning_bot.say("/recall ivy")


async def test_a_model_whose_every_json_is_cut_off_is_sent_the_exchange_no_more_until_it_recovers(learning_bot, model):
    def tries(words):
        return sum(words in call.prompt for call in model.extractions)

    model.extraction = lambda call: CutOff('{"add": [')
    await learning_bot.say("I live in Seoul")
    await eventually(lambda: tries("Good morning") >= 7)

    assert tries("Seoul") == 3  # One attempt: as it is, with more room, and with less reasoning.
    model.extraction = extract
    await learning_bot.learned()
    assert learning_bot.facts() == [("User lives in Seoul", False)]


async def test_an_exchange_that_a_content_filter_refuses_is_not_sent_again(learning_bot, model):
    filtered = Status(400, "The prompt triggered the content management policy.")
    model.extraction = lambda call: filtered if "poison" in call.prompt else extract(call)

    await learning_bot.tell("I like poison ivy")

    assert learning_bot.rows("SELECT set_aside, attempts FROM jobs") == [(1, 1)]


@pytest.mark.parametrize("failure", [Status(429), Status(500), Status(503), Status(401), "I cannot.", None])
async def test_an_outage_sets_nothing_aside_and_the_backlog_drains_after_it(learning_bot, model, failure):
    if failure:
        model.extraction = lambda call: failure
    else:
        model.stop()
    await learning_bot.say("I live in Seoul")
    await eventually(lambda: learning_bot.learning.learner.outage)
    await eventually(lambda: learning_bot.rows("SELECT 1 FROM jobs WHERE worker IS NULL"))
    assert learning_bot.rows("SELECT set_aside, attempts FROM jobs") == [(0, 0)]

    model.extraction = extract
    if not failure:
        model.start()
    await learning_bot.learned()

    assert learning_bot.facts() == [("User lives in Seoul", False)]


async def test_an_outage_during_the_second_call_does_not_leave_a_private_fact_current(learning_bot, model):
    outage = [Status(503)]
    model.intercept = lambda call: outage.pop() if outage and call.shape == "Endings" else None
    await learning_bot.tell("I live in Seoul")

    await learning_bot.tell("I moved to Busan", room=GENERAL)

    assert (outage, learning_bot.facts()) == ([], [("User lives in Seoul", True), ("User lives in Busan", False)])


async def test_what_was_said_without_a_model_is_learned_once_there_is_one(tmp_path, model, embedded_graph):
    async with Bot(tmp_path) as bot:
        await bot.say("I live in Seoul")
        await bot.restart(**model.env)
        await bot.learned()

        assert bot.facts() == [("User lives in Seoul", False)]


async def test_extraction_can_have_a_server_and_a_model_of_its_own(tmp_path, model, embedded_graph):
    with ScriptedModel() as other:
        own = {"WHILOM_EXTRACTION_BASE_URL": other.url, "WHILOM_EXTRACTION_MODEL": "careful"}
        async with Bot(tmp_path, **model.env, **own, OPENAI_API_KEY="sk-main") as bot:
            await bot.tell("I live in Seoul")

    assert (model.extractions, other.replies) == ([], [])
    assert {(call.body["model"], call.headers["Authorization"]) for call in other.calls} == {("careful", "Bearer none")}


async def test_on_a_server_that_takes_one_request_at_a_time_a_reply_interrupts_extraction(learning_bot, model):
    await learning_bot.restart(WHILOM_EXTRACTION_YIELDS=None)
    model.one_at_a_time = True
    gate = model.extraction = Gate(extract)
    await learning_bot.say("I live in Seoul")
    await eventually(lambda: gate.reached)

    assert "Seoul" in await asyncio.wait_for(learning_bot.say("where do I live?"), 60)

    gate.is_open = True
    await learning_bot.learned()
    assert learning_bot.facts() == [("User lives in Seoul", False)]


async def test_a_long_message_is_read_whole_in_prompts_that_fit(learning_bot, model):
    await learning_bot.restart(WHILOM_CONTEXT_TOKENS=4096)

    await learning_bot.tell("I like tea. " + "The weather was grey all week. " * 150 + "I live in Seoul.")

    assert learning_bot.facts() == [("User likes tea", False), ("User lives in Seoul", False)]
    assert len(model.extractions) > 1
    assert all(tokens.estimate_tokens(call.prompt) + call.body["max_tokens"] <= 4096 for call in model.extractions)


@pytest.mark.parametrize("embedder", ["none", "served-embedder"])
async def test_facts_are_merged_and_ended_across_a_change_of_embedding_model(learning_bot, embedder):
    await learning_bot.tell("I live in Seoul", "I like tea")
    await learning_bot.restart(WHILOM_EMBEDDING_MODEL=embedder)

    await learning_bot.tell("I like tea", "I moved to Busan")

    assert learning_bot.facts() == [
        ("User lives in Seoul", True),
        ("User likes tea", False),
        ("User lives in Busan", False),
    ]


async def test_a_request_to_tell_is_context_as_a_question_is(learning_bot, model):
    model.reply = lambda call: "You might live in Oslo. Tell me which town is yours."

    await learning_bot.tell("hello", "Nice")

    [call] = model.extractions
    assert "Tell me which town is yours." in call.prompt
    assert "Oslo" not in call.prompt


async def test_a_move_that_is_learned_late_does_not_end_a_later_return(learning_bot):
    for town, year in (("Seoul", 2010), ("Seoul", 2020), ("Busan", 2015)):
        await learning_bot.tell(f"I moved to {town}", time=datetime(year, 6, 1, tzinfo=UTC))

    shown = await learning_bot.say("/memory timeline")

    assert [line.partition("lives in ")[2] for line in shown.splitlines()[2:]] == [
        "Seoul (2010-06-01 to 2015-06-01)",
        "Busan (2015-06-01 to 2020-06-01)",
        "Seoul (since 2020-06-01)",
    ]
