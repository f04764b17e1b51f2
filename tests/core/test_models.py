"""Any Chat Completions server will do."""

import json

import pytest
from langchain_core.messages import HumanMessage, SystemMessage
from pydantic import BaseModel

from core import Text
from core.config.settings import Settings
from core.domain.errors import ModelFailure, Outage, SetupError
from core.llm import endpoint, output, tokens
from core.llm.chat import ChatModel
from tests.support.bot import Gate
from tests.support.disk import files_holding
from tests.support.model import CutOff, Status
from tests.support.waiting import eventually


class Town(BaseModel):
    town: str


PROMPT = [SystemMessage('Answer in JSON: {"town": ""}'), HumanMessage("The town is Busan")]


@pytest.fixture
async def chat(model):
    client = ChatModel(endpoint.for_replies(Settings(openai_base_url=model.url)), concurrency=1, retries=0)
    yield client
    await client.close()


def rejecting(*parameters, message=None, code=400):
    def intercept(call):
        sent = {name for name, value in call.body.items() if value is not False}
        sent |= {call.body.get("response_format", {}).get("type"), call.body["messages"][0]["role"]}
        for parameter in parameters:
            if parameter in sent:
                return Status(code, message or f"{parameter} is not supported by this model")
        return None

    return intercept


@pytest.mark.parametrize("message", [None, "Bad request"], ids=["named", "unnamed"])
@pytest.mark.parametrize("parameter", ["tools", "temperature", "max_tokens", "stream", "system"])
async def test_a_server_that_rejects_a_parameter_gets_a_request_without_only_that(bot, model, parameter, message):
    model.intercept = rejecting(parameter, message=message)
    await bot.say("/remember I like tea")

    assert "I like tea" in await bot.say("what do I like?")
    model.calls.clear()
    await bot.say("and again?")

    [call] = model.calls
    assert {"tools", "temperature", "max_tokens"} - {parameter} <= call.body.keys()


async def test_a_server_that_rejects_everything_optional_still_answers(bot, model):
    model.intercept = rejecting("tools", "temperature", "max_tokens", "max_completion_tokens", "stream", message="No")

    assert await bot.say("hello") == "I know nothing about that."


async def test_an_internal_error_that_names_tools_counts_as_a_rejection(bot, model):
    model.intercept = rejecting("tools", message="tools param requires --jinja flag", code=500)

    assert await bot.say("hello") == "I know nothing about that."


async def test_a_request_that_is_refused_in_every_form_teaches_nothing_about_the_server(bot, model):
    model.intercept = lambda call: Status(400, "Bad request") if "rude" in call.said else None

    assert "isn't responding" in await bot.say("something rude")
    await bot.say("hello", thread="other")

    assert "tools" in model.calls[-1].body


@pytest.mark.parametrize(
    "written",
    ['<tool_call>{"name": "get_memory"}</tool_call>', '```json\n{"name": "get_memory", "arguments": {}}\n```', ""],
)
async def test_a_server_that_ignores_tools_is_asked_again_without_them(bot, model, written):
    model.reply = lambda call: written if "tools" in call.body else "Plain answer."

    assert await bot.say("hello") == "Plain answer."


async def test_a_server_that_ignores_stream_is_still_read(bot, model):
    model.streams = False

    assert await bot.say("hello") == "I know nothing about that."


async def test_the_answer_of_a_server_that_ignores_max_tokens_is_bounded(bot, model):
    await bot.restart(WHILOM_REPLY_TOKENS=100)
    model.reply = lambda call: "again and " * 5000

    answer, remark = (await bot.say("hello")).split("\n\n")

    assert len(answer) == 800
    assert "cut off" in remark


async def test_a_model_that_spends_its_tokens_on_reasoning_is_given_more(bot, model):
    limited = lambda call: {"max_tokens", "max_completion_tokens"} & call.body.keys()  # noqa: E731
    model.reply = lambda call: CutOff("<think>Let me see") if limited(call) else "<think>Well</think>Four."

    assert await bot.say("two and two?") == "Four."


async def test_a_prompt_that_the_server_finds_too_long_is_sent_again_shorter(bot, model):
    model.intercept = lambda call: (
        Status(400, "exceeds the available context size") if len(call.prompt) > 9000 else None
    )

    assert await bot.say("word " * 5000) == "I know nothing about that."


@pytest.mark.parametrize(
    "written",
    [
        "<think>SECRET {pondering}</think>\n\nThe answer.",
        "SECRET pondering</think>The answer.",
        "<THINKING>SECRET</THINKING>The answer.<think>SECRET again",
        "[THINK]SECRET[/THINK]The answer.",
        "<|channel|>analysis<|message|>SECRET<|end|><|start|>assistant<|channel|>final<|message|>The answer.",
    ],
)
async def test_reasoning_is_never_shown_or_stored(bot, model, written):
    model.reply = lambda call: written.replace("SECRET", "SECRET " * 30)

    if written.startswith("SECRET"):
        await bot.restart(WHILOM_MODEL="deepseek-r1")

    assert [await bot.say("one"), await bot.say("two")] == ["The answer."] * 2

    drafts = [event.markdown for events in bot.events.values() for event in events if isinstance(event, Text)]
    assert all("The answer.".startswith(draft) for draft in drafts)
    assert files_holding(bot.data, "SECRET") == []


def test_an_answer_may_talk_about_the_tag():
    assert output.without_reasoning("Wrap it in `<think>` and `</think>`.") == "Wrap it in `<think>` and `</think>`."


async def test_a_slow_model_gets_an_honest_reply_after_the_timeout(bot, model):
    await bot.restart(WHILOM_MODEL_TIMEOUT=0.3)
    model.reply_seconds = 60

    assert "isn't responding" in await bot.say("hello")


async def test_no_more_requests_run_at_once_than_the_setting_allows(bot, model):
    await bot.restart(WHILOM_MODEL_CONCURRENCY=2)
    gate = model.reply = Gate(lambda call: "ok")
    messages = [bot.message("hello", who=f"p{number}") for number in range(4)]
    for message in messages:
        await bot.assistant.receive(message)
    await eventually(lambda: len(model.calls) >= 2 and len(bot.events) == 4)
    await bot.say("/recall anything")

    assert len(model.calls) == 2
    gate.is_open = True
    assert [await bot.answer_to(message) for message in messages] == ["ok"] * 4


@pytest.mark.parametrize("rejected", [["json_schema"], ["json_schema", "json_object"], ["temperature", "max_tokens"]])
async def test_extraction_gets_plainer_until_the_server_takes_it(chat, model, rejected):
    model.intercept, model.extraction = rejecting(*rejected), lambda call: '{"town": "Busan"}'

    assert await chat.extract(PROMPT, Town) == {"town": "Busan"}


async def test_json_is_found_in_the_answer_of_a_server_that_ignores_the_schema(chat, model):
    wrapped = f"<think>{{}}</think>Here:\n```json\n{json.dumps({'town': 'Busan'})}\n```"
    model.extraction = lambda call: wrapped

    assert [await chat.extract(PROMPT, Town) for _ in range(2)] == [{"town": "Busan"}] * 2
    assert len(model.calls) == 2


@pytest.mark.parametrize(
    "written",
    [CutOff('{"town": "Bus'), '{"city": 1}', "[" * 50, '{"a":' * 100_000],
    ids=["cut off", "wrong shape", "no object", "too deep"],
)
async def test_nonsense_is_a_failure_of_that_request(chat, model, written):
    model.extraction = lambda call: written

    with pytest.raises(ModelFailure):
        await chat.extract(PROMPT, Town)


@pytest.mark.parametrize(
    ("status", "named"),
    [
        (Status(401), "OPENAI_API_KEY"),
        (Status(404), "WHILOM_MODEL"),
        (Status(429), "429"),
        (Status(503), "503"),
        (Status(400, "Your credit balance is too low"), "400"),
    ],
)
async def test_a_server_that_serves_nobody_is_an_outage(chat, model, status, named):
    model.intercept = lambda call: status

    with pytest.raises(Outage, match=named):
        await chat.extract(PROMPT, Town)


async def test_a_server_with_several_models_needs_a_name(chat, model):
    model.models = ["llama", "qwen", "nomic-embed-text"]

    with pytest.raises(SetupError, match=r"Set WHILOM_MODEL to one of: llama, qwen\."):
        await chat.check()


def test_the_key_of_one_server_is_not_sent_to_the_other():
    settings = Settings(openai_api_key="sk-main", whilom_extraction_base_url="http://127.0.0.1:1/v1/")

    assert endpoint.for_replies(settings).key == "sk-main"
    assert (endpoint.for_extraction(settings).url, endpoint.for_extraction(settings).key) == (
        "http://127.0.0.1:1/v1",
        "none",
    )


@pytest.mark.parametrize("text", ["One two. Three four five! " * 40, "부산으로" * 300, "x" * 5000, "12345 " * 200])
def test_a_long_text_is_cut_into_pieces_that_fit_and_lose_nothing(text):
    pieces = tokens.split_by_tokens(text, 50)

    assert "".join(pieces) == text
    assert max(map(tokens.estimate_tokens, pieces)) <= 50
