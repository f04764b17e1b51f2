"""What Chat Completions servers send besides a plain answer, byte for byte."""

import asyncio
import inspect
import json
from dataclasses import dataclass, field

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer as Loopback
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from pydantic import BaseModel

from core.domain.errors import ContentFiltered, ModelFailure, Outage, PromptTooLong, SourcesChanged
from core.llm import hooks, server
from core.llm import output as drafts
from core.llm.chat import ChatModel
from core.llm.embedding import ApiEmbedder
from core.llm.endpoint import Endpoint

HELLO = [HumanMessage("hello")]
TOOLS = [{"type": "function", "function": {"name": "look_up", "parameters": {"type": "object"}}}]


class Town(BaseModel):
    town: str


def delta(finish=None, **said):
    return {"choices": [{"index": 0, "delta": said, "finish_reason": finish}]}


def call(arguments, name=None, **more):
    return delta(tool_calls=[{"function": {"name": name, "arguments": arguments}} | more])


def stream(*chunks, end="data: [DONE]\n\n"):
    events = "".join(f"data: {json.dumps(chunk)}\n\n" for chunk in chunks)
    return web.Response(text=f": keep-alive\n\n{events}{end}", content_type="text/event-stream")


def whole(finish="stop", **said):
    return web.json_response({"choices": [{"message": said | {"role": "assistant"}, "finish_reason": finish}]})


def status(code, message="No", headers=None):
    return web.json_response({"error": {"message": message}}, status=code, headers=headers)


@dataclass
class Wire:
    responses: list = field(default_factory=list)
    requests: list = field(default_factory=list)
    drafts: list = field(default_factory=list)
    endpoint: Endpoint = None
    chat: ChatModel = None

    async def respond(self, request):
        self.requests.append(await request.json())
        response = self.responses.pop(0)
        if response is None:
            request.transport.abort()
            return web.Response()
        return await response(request) if inspect.iscoroutinefunction(response) else response

    async def answer(self, *responses, prompt=HELLO):
        self.responses += responses
        return await self.chat.answer(prompt, TOOLS, 100, self.drafts.append)

    async def extract(self, *responses):
        self.responses += responses
        return await self.chat.extract(HELLO, Town)


@pytest.fixture
async def wire():
    wire, app = Wire(), web.Application()
    app.router.add_post("/v1/{path:.*}", wire.respond)
    async with Loopback(app) as served:
        wire.endpoint = Endpoint(str(served.make_url("/v1")), "key", "m", 4000, 60)
        wire.chat = ChatModel(wire.endpoint, concurrency=1, retries=1)
        yield wire
        await wire.chat.close()


async def test_chunks_without_a_choice_are_read_for_their_usage(wire):
    counted = {"choices": [], "usage": {"prompt_tokens": 7, "completion_tokens": 2, "total_tokens": 9}}

    with hooks.track_usage(tally := hooks.TokenCounter()):
        said = await wire.answer(stream({"choices": []}, delta(content="Hi") | {"usage": None}, delta("stop"), counted))

    assert (said.text, tally.tokens) == ("Hi", 9)


async def test_reasoning_in_a_field_or_a_part_of_its_own_is_left_out(wire):
    parts = [{"type": "thinking", "thinking": [{"type": "text", "text": "Well"}]}, {"type": "text", "text": "Hi"}]

    assert (await wire.answer(stream(delta(reasoning_content="Hm", content=None), delta(content=parts)))).text == "Hi"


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


@pytest.mark.parametrize(
    "written",
    [
        'I filled in {town}: {"town": "Busan"}',
        'The form is {"town": "…"}, so:\n```json\n{"town": "Busan"}\n```\nNothing else {} applies.',
        'Given {"a long note about the schema": true} and {"broken": }, it is {"town": "Busan"}',
        "{" * 5000 + ' {"town": "Busan"}',
    ],
    ids=["braces", "an example", "other objects", "many braces"],
)
async def test_json_is_found_in_prose_that_has_braces(wire, written):
    assert await wire.extract(whole(content=written)) == {"town": "Busan"}


@pytest.mark.parametrize("code", [429, 502])
async def test_a_passing_error_inside_a_200_is_tried_once_more(wire, code):
    failed = stream(delta(content="Half"), {"error": {"code": code, "message": "Provider disconnected"}})

    assert (await wire.answer(failed, stream(delta(content="Hi")))).text == "Hi"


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


@pytest.mark.parametrize(("finish", "end"), [("stop", ""), (None, "data: [DONE]\n\n")], ids=["finish reason", "DONE"])
async def test_either_end_marker_completes_a_stream(wire, finish, end):
    said = await wire.answer(stream(delta(finish, content="Hi"), end=end))

    assert (said.text, said.response_metadata["is_cut"], len(wire.requests)) == ("Hi", False, 1)


async def test_a_server_that_hangs_up_right_after_its_answer_is_understood(wire):
    async def hang_up(request):
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)
        for part in (stream(delta(content="Hel"), end=""), stream(delta("stop", content="lo"))):
            await response.write(part.body)
            await asyncio.sleep(0.01)
        request.transport.close()
        return response

    assert (await wire.answer(hang_up, hang_up)).text == "Hello"


async def test_a_stream_that_has_already_arrived_is_read_without_pauses(wire, monkeypatch):
    monkeypatch.setattr(server, "_READ_INTERVAL_SECONDS", 3600)
    chunks = [delta(content="a") | {"id": "x" * 300}] * 80

    assert (await wire.answer(stream(*chunks, delta("stop")))).text == "a" * 80


async def test_a_custom_header_replaces_the_usual_one_in_any_case(wire, monkeypatch):
    async def echo_key(request):
        return whole(content=", ".join(request.headers.getall("Authorization")))

    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "authorization: Basic abc")
    await wire.chat.close()
    wire.chat = ChatModel(wire.endpoint, concurrency=1, retries=1)

    assert (await wire.answer(echo_key)).text == "Basic abc"


async def test_a_stream_without_an_end_marker_is_asked_for_again(wire):
    said = await wire.answer(stream(delta(content="The dose is 1"), end=""), stream(delta(content="The dose is 15")))

    assert (said.text, said.response_metadata["is_cut"]) == ("The dose is 15", False)


async def test_a_stream_that_breaks_off_again_is_marked_as_cut(wire):
    said = await wire.answer(*(stream(delta(content="The dose is 1"), end="") for _ in range(2)))

    assert (said.text, said.response_metadata["is_cut"]) == ("The dose is 1", True)


async def test_a_stream_that_keeps_breaking_off_before_the_answer_is_an_outage(wire):
    with pytest.raises(Outage, match="ended its stream"):
        await wire.answer(*(stream(delta(reasoning_content="Hm"), end="") for _ in range(2)))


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


async def test_a_refusal_is_the_answer_to_a_person_and_fails_an_extraction(wire):
    assert (await wire.answer(stream(delta(refusal="I can"), delta(refusal="not.")))).text == "I cannot."
    with pytest.raises(ModelFailure, match="declined"):
        await wire.extract(whole(content=None, refusal="No."))


@pytest.mark.parametrize(
    ("response", "error"),
    [
        (lambda: stream(delta("content_filter")), ContentFiltered),
        (lambda: stream(delta(content="Half of"), delta("content_filter")), ContentFiltered),
        (lambda: status(400, "It triggered the content management policy."), ContentFiltered),
        (lambda: stream(delta(content="Half of"), {"error": {"message": "The stream broke"}}), Outage),
        (lambda: stream(delta(content="Half of"), delta("error")), Outage),
        (lambda: stream({"error": {"message": "maximum context length"}}), PromptTooLong),
        (lambda: status(403, "Your input was flagged."), ContentFiltered),
    ],
    ids=["filtered", "filtered midway", "prompt filtered", "error midway", "ends in error", "too long", "flagged"],
)
async def test_a_failure_of_one_request_is_no_answer_and_no_reason_for_plainer_requests(wire, response, error):
    with pytest.raises(error):
        await wire.answer(response(), stream(delta(content="Hi")))

    assert (len(wire.requests), wire.chat.lacks) == (1, set())


@pytest.mark.parametrize("body", [{"choices": []}, {"choices": None}, {"error": {"message": "Busy"}}, [], "<html>"])
async def test_a_body_that_is_no_completion_is_an_outage(wire, body):
    with pytest.raises(Outage):
        await wire.extract(web.json_response(body))


@pytest.mark.parametrize("first", [lambda: None, lambda: status(429, headers={"Retry-After": "0.01"})])
async def test_a_dropped_connection_or_a_short_pause_is_tried_once_more(wire, first):
    assert (await wire.answer(first(), stream(delta(content="Hi")))).text == "Hi"


@pytest.mark.parametrize(
    "headers", [{"Retry-After": "300"}, {"retry-after-ms": "300000"}, {"Retry-After": "Fri, 01 Jan 2100 00:00:00 GMT"}]
)
async def test_nothing_is_sent_during_a_long_pause_that_the_server_asked_for(wire, headers):
    for _ in range(2):
        with pytest.raises(Outage, match="Retry-After"):
            await wire.answer(status(429, headers=headers))

    assert len(wire.requests) == 1


async def test_a_request_that_no_minutes_quota_can_hold_is_not_waited_for(wire):
    with pytest.raises(PromptTooLong):
        await wire.extract(*(status(429, "Request too large for m on tokens per min (TPM)") for _ in range(2)))


async def test_a_prompt_is_not_sent_again_after_an_erasure(wire):
    async def erased_meanwhile():
        if wire.requests:
            raise SourcesChanged

    with hooks.before_each_request(erased_meanwhile), pytest.raises(SourcesChanged):
        await wire.answer(status(503), stream(delta(content="Hi")))


async def test_untagged_reasoning_stays_out_of_drafts_whatever_the_models_name(wire, monkeypatch):
    monkeypatch.setattr(drafts, "_FIRST_HOLD_SECONDS", 0)

    await wire.answer(stream(call("{}", "look_up")))
    await wire.answer(stream(delta(content="Okay, the user greets me."), delta(content="</think>Hi")))
    await wire.answer(stream(delta(content="Hi")))
    await wire.answer(stream(delta(content="A greeting, then."), delta(content="</think>Hi")))

    assert [draft for draft in wire.drafts if draft != "Hi"] == []


async def test_a_model_that_does_not_reason_streams_its_first_answer(wire, monkeypatch):
    monkeypatch.setattr(drafts, "_FIRST_HOLD_SECONDS", 0)

    await wire.answer(stream(delta(content="Hi"), delta(content=" there")))

    assert wire.drafts[-1:] == ["Hi there"]


def vectors(*rows):
    return web.json_response({"data": [{"index": at, "embedding": row} for at, row in rows]})


async def test_served_vectors_are_put_in_order_and_asked_for_once(wire):
    embedder = ApiEmbedder("e", wire.chat.endpoint)
    wire.responses.append(vectors((1, [0, 2]), (0, [3, 0])))

    assert (await embedder.embed(["tea", "", "tea"])).tolist() == [[1, 0], [0, 1], [1, 0]]
    assert (await embedder.embed(["tea"])).tolist() == [[1, 0]]
    assert [request["input"] for request in wire.requests] == [["tea", "."]]


async def test_a_text_that_is_too_long_for_the_embedding_model_is_cut_and_the_others_are_not(wire):
    def too_long():
        return status(400, "the input length exceeds the context length")

    wire.responses += [too_long(), vectors((0, [1, 0])), too_long(), vectors((0, [0, 1]))]

    assert (await ApiEmbedder("e", wire.chat.endpoint).embed(["tea", "차" * 800])).tolist() == [[1, 0], [0, 1]]
    assert [request["input"] for request in wire.requests[1:]] == [["tea"], ["차" * 800], ["차" * 400]]


@pytest.mark.parametrize("rows", [[], [(0, [1, 0])], [(0, []), (1, [])], [(0, [None, 1]), (1, [1, 0])]])
async def test_missing_or_broken_vectors_are_an_outage(wire, rows):
    wire.responses.append(vectors(*rows))

    with pytest.raises(Outage, match="WHILOM_EMBEDDING_MODEL"):
        await ApiEmbedder("e", wire.chat.endpoint).embed(["tea", "jazz"])
