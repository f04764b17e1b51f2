"""What happens when a server refuses part of a request or cuts an answer off."""

import asyncio
from types import SimpleNamespace

import pytest
from langchain_core.messages import HumanMessage

from core.domain.errors import ContentFiltered, ModelFailure
from core.llm import negotiation
from core.memory.learning.extraction import extract_sample
from core.memory.learning.ontology import load_ontology
from tests.models.asking import TOWN, ask
from tests.models.wire import Town
from tests.support.model import CutOff, Status, Tool, as_message


@pytest.mark.parametrize(
    "complaint",
    ["Bad request", "Cannot take: stream the tools at that temperature", "Cannot take: my invalid API key"],
    ids=["names nothing", "quotes feature names", "quotes an outage"],
)
@pytest.mark.parametrize("always", [True, False], ids=["in every form", "only with tools"])
async def test_one_bad_prompt_changes_nothing_for_the_next(connect, model, complaint, always, caplog):
    chat = connect()
    await ask(chat)
    model.intercept = lambda call: (
        Status(400, complaint) if "POISON" in call.prompt and (always or "tools" in call.body) else None
    )

    [outcome] = await asyncio.gather(ask(chat, [HumanMessage("POISON")]), return_exceptions=True)
    await ask(chat)

    assert isinstance(outcome, ModelFailure) if always else not outcome.response_metadata["had_tools"]
    assert model.calls[-1].body == model.calls[0].body
    assert ("One message was answered without tools" in caplog.text) != always
    assert "Cannot take" not in caplog.text


@pytest.mark.parametrize("complaint", ["Bad request", "Could not decode the image"])
async def test_one_bad_image_costs_only_that_message_its_images(connect, model, complaint, caplog):
    chat = connect()
    model.intercept = lambda call: Status(400, complaint) if any("YmFk" in url for url in call.images) else None

    bad, good = [(await ask(chat, images=[image])).response_metadata for image in (b"bad", b"good")]

    assert (bad["saw_images"], bad["had_tools"], good["saw_images"]) == (False, True, True)
    assert "without its images" in caplog.text


async def test_a_refusal_that_does_not_recur_costs_nothing(connect, model):
    once = [Status(400, "Failed to call a function")]
    model.intercept = lambda call: once.pop() if once else None

    await ask(connect())

    assert model.calls[-1].body == model.calls[0].body


async def test_an_answer_that_looks_like_a_tool_call_leaves_tools_on(connect, model):
    chat = connect()
    model.reply = lambda call: "Write <tool_call> first." if "syntax" in call.said else "Hi"

    await ask(chat, [HumanMessage("What is the syntax?")])

    assert (await ask(chat)).response_metadata["had_tools"]


async def test_a_refused_tool_result_keeps_the_note_and_leaves_tools_on_for_others(bot, model):
    model.intercept = lambda call: Status(400, "Invalid tools history") if call.tool_results else None
    model.reply = lambda call: Tool("save_episode", {"text": "Gate 4711"}) if "tools" in call.body else "Noted."

    assert await bot.say("remember my gate code") == "Noted."
    assert await bot.say("remember my gate code", who="bob") == "Noted."
    assert bot.texts("note") == ["Gate 4711"] * 2


async def test_without_tools_the_operator_the_model_and_a_person_who_needs_them_are_told(bot, model, caplog):
    model.intercept = lambda call: Status(400, "tiny does not support tools") if "tools" in call.body else None
    model.reply = lambda call: "Sure."

    for text in ("hello", "do you remember my dog?", "I always forget my keys", "내 생일 기억해?"):
        assert await bot.say(text) == "Sure."
    for text in ("Remember that I like tea", "can you forget my address", "생일을 기억해 줘"):
        assert "`/remember " in await bot.say(text)

    assert "You have no tools now" in model.replies[-1].body["messages"][0]["content"]
    [warning] = [each for each in caplog.messages if "tools" in each]
    assert "Set WHILOM_MODEL" in warning
    assert 'The server said: "tiny does not support tools' in warning


async def test_a_context_without_room_for_tools_gets_a_warning(bot, model, caplog):
    await bot.restart(WHILOM_CONTEXT_TOKENS=1024)

    assert "I couldn't save a note" in await bot.say("remember that I like tea")
    assert "no room for tools. To get them, raise WHILOM_CONTEXT_TOKENS" in caplog.text


async def test_requests_that_are_refused_together_share_one_test(connect, model):
    chat = connect()
    model.intercept = lambda call: Status(400, "temperature is unsupported") if "temperature" in call.body else None

    await asyncio.gather(*(ask(chat) for _ in range(5)))

    assert len([call for call in model.calls if "hello" not in call.prompt]) == 2


async def test_a_refused_image_does_not_stop_whilom_from_finding_out_how_to_get_tools(connect, model):
    def refuse(call):
        if call.images:
            return Status(400, "Could not decode the image")
        return None if "reasoning_effort" in call.body else Status(400, "For tools, set reasoning_effort to 'none'")

    model.intercept = refuse

    assert (await ask(connect(), images=[b"bad"])).response_metadata["had_tools"]


async def test_a_gateway_that_hides_why_it_refuses_tools_still_gets_them_without_reasoning(connect, model):
    refused = lambda body: "max_tokens" in body or ("tools" in body and body.get("reasoning_effort") != "none")  # noqa: E731
    model.intercept = lambda call: Status(400, "Upstream error") if refused(call.body) else None

    await ask(connect())

    assert {"tools", "temperature", "stream_options", "max_completion_tokens"} <= model.calls[-1].body.keys()


@pytest.mark.parametrize("complaint", ["Function tools are not supported while the model is reasoning", "No tools"])
async def test_tools_are_tried_without_reasoning_before_they_are_given_up(connect, model, complaint):
    model.intercept = lambda call: (
        Status(400, complaint) if "tools" in call.body and call.body.get("reasoning_effort") != "none" else None
    )

    assert (await ask(connect())).response_metadata["had_tools"]


def uses(call, feature):
    return bool(call.body.get(feature)) or call.body["messages"][0]["role"] == feature


@pytest.mark.parametrize(
    ("feature", "failures"), [("tools", 2), ("tools", 3), ("tools", 4), ("stream", 2), ("system", 2)]
)
async def test_a_few_transient_refusals_turn_nothing_off(connect, model, feature, failures, caplog):
    refusals = [Status(400, f"The upstream parser for the {feature} message crashed")] * failures
    model.intercept = lambda call: refusals.pop() if refusals and uses(call, feature) else None

    await ask(connect())

    assert model.calls[-1].body == model.calls[0].body
    assert "The model" not in caplog.text


@pytest.mark.parametrize("feature", ["tools", "stream", "system"])
async def test_a_lost_feature_is_tried_again_after_a_growing_pause(connect, model, feature, monkeypatch):
    clock = SimpleNamespace(seconds=0, monotonic=lambda: clock.seconds)
    monkeypatch.setattr(negotiation, "time", clock)
    chat = connect()

    def refuse(call):
        return Status(400, f"No {feature} message is supported") if uses(call, feature) else None

    async def is_tried_after(seconds):
        clock.seconds += seconds
        model.calls.clear()
        await ask(chat)
        return uses(model.calls[0], feature)

    model.intercept = refuse
    await ask(chat)
    for pause in (30, 120, 480, 1920, 3600, 3600):
        assert [await is_tried_after(pause - 1), await is_tried_after(1)] == [False, True]

    model.intercept = lambda call: None
    assert await is_tried_after(3600)
    assert chat.warnings == []

    model.intercept = refuse
    await ask(chat)
    assert await is_tried_after(30)


@pytest.mark.parametrize("searches_first", [False, True])
async def test_the_person_is_told_when_a_tool_call_is_cut_off_every_time(bot, model, searches_first, caplog):
    def reply(call):
        if "tools" not in call.body:
            return "Tea is nice."
        if searches_first and not call.tool_results:
            return Tool("get_memory", {"query": "tea"})
        return CutOff('<tool_call>{"name": "save_episode", "arguments": {"text": "Likes t')

    model.reply = reply

    assert "cut off" in await bot.say("I like tea")
    assert bot.texts("note") == []
    assert "tool call was cut off at the token limit. Raise WHILOM_REPLY_TOKENS" in caplog.text


@pytest.mark.parametrize("failure", ["", Status(400, "Invalid tools history")], ids=["empty", "refused"])
async def test_a_model_that_has_saved_a_note_is_never_told_that_it_cannot(bot, model, failure):
    def reply(call):
        if call.tool_results:
            return failure
        return Tool("save_episode", {"text": "Likes tea"}) if "tools" in call.body else "Noted."

    model.reply = reply

    assert await bot.say("remember that I like tea") == "Noted."
    assert "Result of save_episode" in model.replies[-1].prompt
    assert "cannot save" not in model.replies[-1].prompt


async def test_every_call_gets_a_result_and_every_round_has_the_same_beginning(bot, model, monkeypatch):
    def with_six_calls(answer):
        message, finish = as_message(answer)
        calls = [call | {"index": n, "id": f"call{n}"} for call in message.get("tool_calls", ()) for n in range(6)]
        return message | {"tool_calls": calls}, finish

    monkeypatch.setattr("tests.support.model.as_message", with_six_calls)
    model.reply = lambda call: "At last." if "tool_choice" in call.body else Tool("get_memory", {"query": "x"})

    assert await bot.say("hello") == "At last."

    first, second, *_, last = model.replies
    assert [result.startswith("Not done") for result in second.tool_results] == [False] * 4 + [True] * 2
    assert (last.body["tools"], last.body["tool_choice"]) == (first.body["tools"], "none")
    assert last.body["messages"][: len(second.body["messages"])] == second.body["messages"]


async def test_extractions_begin_alike_with_the_schema_and_the_instructions(connect, model):
    chat = connect()
    for words in ("I live in Lisbon.", "Miso can't eat chicken."):
        await extract_sample(chat, load_ontology(None), words)

    one, other = (call for call in model.calls if call.shape == "Proposal")
    shared = one.prompt[: next(at for at, char in enumerate(one.prompt) if char != other.prompt[at])]
    assert all(f'"{field}"' in shared for field in one.body["response_format"]["json_schema"]["schema"]["properties"])
    assert len(shared) > 0.9 * len(one.prompt)


async def test_a_reply_that_is_cut_off_says_so(bot, model):
    model.reply = lambda call: CutOff("```\nfirst step")

    reply = await bot.say("how?")

    assert reply.startswith("```\nfirst step\n```")
    assert "cut off" in reply
    assert bot.texts("reply") == ["```\nfirst step"]


async def test_untagged_reasoning_that_is_cut_off_is_not_the_reply(connect, model):
    answers = [CutOff("Okay, the user greets me, so"), "A greeting.</think>Hi"]
    model.reply = lambda call: answers.pop(0)

    assert (await ask(connect(whilom_model="qwen3"))).text == "Hi"
    assert [call.body["max_tokens"] for call in model.calls] == [100, 400]


@pytest.mark.parametrize("context", [None, 64_000])
async def test_cut_off_json_is_asked_for_again_with_more_room(connect, model, context):
    model.extraction = lambda call: '{"town": "Busan"}' if call.body["max_tokens"] > 9000 else CutOff('{"town": "Bu')

    assert await connect(whilom_context_tokens=context).extract(TOWN, Town) == {"town": "Busan"}
    assert len(model.calls) == 2


@pytest.mark.parametrize("effort", ["none", "low"])
async def test_with_no_more_room_cut_off_json_is_asked_for_with_less_reasoning(connect, model, effort):
    answers = {None: CutOff('Perhaps {"town": "Seoul"}, but'), effort: '{"town": "Busan"}'}
    model.extraction = lambda call: answers.get(call.body.get("reasoning_effort"), Status(400, "No such effort"))
    chat = connect(whilom_context_tokens=4096)

    assert await chat.extract(TOWN, Town) == {"town": "Busan"}
    assert max(call.body["max_tokens"] for call in model.calls) < 4096
    assert chat.lacks == set()


async def test_a_filtered_extraction_is_not_sent_again(connect, model):
    model.intercept = lambda call: Status(400, "It triggered the content management policy.")

    with pytest.raises(ContentFiltered):
        await connect().extract(TOWN, Town)
    assert len(model.calls) == 1
