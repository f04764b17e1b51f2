"""How Chat Completions servers send tool calls, and what goes back to them."""

import pytest
from langchain_core.messages import AIMessage, ToolMessage

from tests.models.wire import HELLO, call, delta, stream, whole


@pytest.mark.parametrize(
    "chunks",
    [
        [
            call('{"a"', "look_up", index=0, id="1"),
            call("", "look_up", index=1, id="2"),
            call(": 1}", index=0),
            call('{"a": 2}', index=1),
        ],
        [call('{"a": 1}', "look_up"), call('{"a": 2}', "look_up")],
        [call('{"a": 1}', "look_up", index=0, id="1"), call('{"a": 2}', "look_up", index=0, id="2")],
        [call('{"a": 1}', "look_up", index=0, id="1"), call('{"a": 2}', "look_up", index=0, id="1")],
        [call("", "look_up", index=0, id="1"), call('{"a": 1}{"a"', index=0), call(": 2}", index=0)],
        [call("{}", "look_up", index=0, id="1"), call('{"a": 1}\n{"a": 2}{"a": 2}', index=0)],
        [call("", "look_up", id="1"), call('{"a":'), call(" 1}"), call('{"a"', "look_up", id="2"), call(": 2}")],
        [call('{"a"', "look_up", id="1"), call('{"a"', "look_up", id="2"), call(":1}", id="1"), call(":2}", id="2")],
        [call('{"a":', "look_up", id="1"), call("1}", "look_up", id="1"), call({"a": 2}, "look_up", id="2")],
        [call("", "look", index=0, id="1"), call('{"a": 1}', "_up", index=0), call('{"a": 2}', "look_up", index=1)],
    ],
    ids=[
        "interleaved",
        "not numbered",
        "all numbered 0",
        "one index and one id",
        "glued",
        "glued with an empty and a repeated one",
        "pieces without an index",
        "interleaved without an index",
        "name repeated, and arguments as an object",
        "name in pieces",
    ],
)
async def test_tool_calls_are_put_together(wire, chunks):
    said = await wire.answer(stream(*chunks))

    assert [(each["name"], each["args"]) for each in said.tool_calls] == [("look_up", {"a": 1}), ("look_up", {"a": 2})]
    assert len({each["id"] for each in said.tool_calls if each["id"]}) == 2


async def sent_back(wire, response):
    """The assistant message of this response, as the next request has it."""
    said = await wire.answer(response)
    results = [ToolMessage("tea", tool_call_id=each["id"], name=each["name"]) for each in said.tool_calls]
    await wire.answer(stream(delta(content="Hi")), prompt=[*HELLO, said, *results])
    return wire.requests[-1]["messages"][1]


SIGNED_CALL = {"id": "1", "type": "function", "function": {"name": "look_up", "arguments": '{ "a":1 }'}, "seal": "x1"}


async def test_unknown_fields_of_a_whole_message_go_back_unchanged(wire):
    said = {
        "content": "<think>Hm</think>Wait.",
        "tool_calls": [SIGNED_CALL],
        "reasoning_content": "",
        "new": [{"n": 1}],
    }

    assert await sent_back(wire, whole("tool_calls", **said)) == said | {"role": "assistant"}


async def test_unknown_fields_of_a_streamed_message_are_put_together_and_go_back(wire):
    signed = {"vendor": {"signature": "abc"}}
    thinking = [{"type": "thinking", "thinking": [{"type": "text", "text": text}]} for text in ("Well, ", "well.")]
    response = stream(
        delta(role="assistant", content="", reasoning_content="ha", extra=signed),
        delta(role="assistant", content=None, reasoning_content="ha", extra=signed),
        *(delta(content=[part]) for part in thinking),
        delta(content="Wait.", reasoning_content=None),
        delta(tool_calls=[SIGNED_CALL | {"index": 0}]),
        delta("tool_calls", tool_calls=[{"index": 0, "seal": "x1", "late": True}]),
    )

    assert await sent_back(wire, response) == {
        "role": "assistant",
        "content": [
            {"type": "thinking", "thinking": [{"type": "text", "text": "Well, well."}]},
            {"type": "text", "text": "Wait."},
        ],
        "reasoning_content": "haha",
        "extra": signed,
        "tool_calls": [SIGNED_CALL | {"late": True}],
    }


async def test_glued_calls_go_back_as_two_calls_of_which_the_first_keeps_its_id_and_signature(wire):
    message = await sent_back(wire, stream(call('{"a": 1}{"a": 2}', "look_up", index=0, id="1", seal="x1")))

    first, second = message["tool_calls"]
    assert first == SIGNED_CALL | {"function": {"name": "look_up", "arguments": '{"a": 1}'}}
    assert (second.keys(), second["function"]["arguments"]) == ({"id", "type", "function"}, '{"a": 2}')


async def test_one_call_with_broken_arguments_does_not_turn_tools_off(wire):
    said = await wire.answer(stream(call("a = 1", "look_up", index=0, id="1"), delta("tool_calls")))

    assert (said.tool_calls[0]["args"], wire.chat.lacks) == ({}, set())


async def test_endless_arguments_are_read_no_further_than_endless_text(wire):
    endless = [call('{"a": "', "look_up", index=0, id="1"), *[call("x" * 100, index=0)] * 200, call('"}', index=0)]

    said = await wire.answer(stream(*endless), stream(call('{"a": 1}', "look_up")))

    assert [each["args"] for each in said.tool_calls] == [{"a": 1}]


@pytest.mark.parametrize(
    "cut",
    [
        [call('{"a": "Likes t', "look_up"), delta("length")],
        [call("", "look_up"), delta("length")],
        [call('{"a": 1}', "look_up", index=0), call('{"a', "look_up", index=1), delta("length")],
        [call('{"a": 1}{"a": ', "look_up"), delta("length")],
        [call('{"a": "Likes } and \\', "look_up"), delta("tool_calls")],
        [delta(content="Saving that."), call('{"a": tr', "look_up"), delta("length")],
        [delta(content='<tool_call>{"name": "look_up", "argu'), delta("length")],
    ],
    ids=["in a string", "no arguments yet", "second call", "glued", "reported as whole", "after text", "as text"],
)
async def test_a_tool_call_that_is_cut_off_is_asked_for_again_with_more_tokens(wire, cut):
    said = await wire.answer(stream(*cut), stream(call('{"a": "Likes tea"}', "look_up")))

    assert [each["args"] for each in said.tool_calls] == [{"a": "Likes tea"}]
    assert [request["max_tokens"] for request in wire.requests] == [100, 400]


async def test_a_tool_call_that_ends_exactly_at_the_token_limit_is_used(wire):
    said = await wire.answer(stream(call('{"a": 1}', "look_up"), delta("length")))

    assert said.tool_calls[0]["args"] == {"a": 1}


async def test_a_tool_round_is_sent_in_the_documented_form(wire):
    asked = AIMessage("", tool_calls=[{"id": "1", "name": "look_up", "args": {"a": "차"}}])

    await wire.answer(
        stream(delta(content="Hi")),
        prompt=[*HELLO, *HELLO, asked, ToolMessage("tea", tool_call_id="1", name="look_up")],
    )

    function = {"name": "look_up", "arguments": '{"a": "차"}'}
    assert wire.requests[0]["messages"] == [
        {"role": "user", "content": "hello\n\nhello"},
        {"role": "assistant", "content": None, "tool_calls": [{"id": "1", "type": "function", "function": function}]},
        {"role": "tool", "content": "tea", "tool_call_id": "1"},
    ]
