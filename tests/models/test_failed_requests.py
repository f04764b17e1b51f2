"""Errors, refusals and rate limits of Chat Completions servers."""

import pytest
from aiohttp import web

from core.domain.errors import ContentFiltered, ModelFailure, Outage, PromptTooLong, SourcesChanged
from core.llm import hooks
from tests.models.wire import delta, status, stream, whole


@pytest.mark.parametrize("code", [429, 502])
async def test_a_passing_error_inside_a_200_is_tried_once_more(wire, code):
    failed = stream(delta(content="Half"), {"error": {"code": code, "message": "Provider disconnected"}})

    assert (await wire.answer(failed, stream(delta(content="Hi")))).text == "Hi"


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
