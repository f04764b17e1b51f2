"""How Chat Completions servers stream an answer and its reasoning, and how a stream ends."""

import asyncio

import pytest
from aiohttp import web

from core.domain.errors import Outage
from core.llm import hooks, server
from core.llm import output as drafts
from core.llm.chat import ChatModel
from tests.models.wire import call, delta, stream, whole


async def test_chunks_without_a_choice_are_read_for_their_usage(wire):
    counted = {"choices": [], "usage": {"prompt_tokens": 7, "completion_tokens": 2, "total_tokens": 9}}

    with hooks.track_usage(tally := hooks.TokenCounter()):
        said = await wire.answer(stream({"choices": []}, delta(content="Hi") | {"usage": None}, delta("stop"), counted))

    assert (said.text, tally.tokens) == ("Hi", 9)


async def test_reasoning_in_a_field_or_a_part_of_its_own_is_left_out(wire):
    parts = [{"type": "thinking", "thinking": [{"type": "text", "text": "Well"}]}, {"type": "text", "text": "Hi"}]

    assert (await wire.answer(stream(delta(reasoning_content="Hm", content=None), delta(content=parts)))).text == "Hi"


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


@pytest.mark.parametrize(
    ("written", "is_taken"), [("{}", True), ('{"facts": []}', True), ('{"facts": ["User likes tea"]}', False)]
)
def test_an_object_of_another_shape_is_taken_for_an_empty_answer_only_if_it_is_empty(written, is_taken):
    assert bool(drafts.json_objects(written, {"add", "end"})) == is_taken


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
