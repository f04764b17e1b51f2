"""Whilom against a loopback server for each provider, which enforces that provider's rules."""

import re
from contextlib import asynccontextmanager
from datetime import UTC, datetime
from pathlib import Path

import pytest
from langchain_core.messages import HumanMessage, ToolMessage

from core import Text
from core.config.settings import Settings
from core.domain.errors import Outage, SetupError
from core.llm import endpoint, providers
from core.llm.chat import ChatModel
from core.ops.checks import CheckWarning
from core.ops.checks import models as checks
from tests.models.wire import TOOLS
from tests.support.bot import Bot
from tests.support.disk import files_holding
from tests.support.local_providers import LOCAL, VLLM, Ollama
from tests.support.model import CutOff, Tool
from tests.support.providers import (
    HOSTED,
    THINKING,
    Azure,
    BrokenResponsesGateway,
    Gateway,
    Gemini,
    OpenAI,
    OpenAIAlwaysReasoning,
)

ALL = [*HOSTED, *LOCAL]


def settings_for(server, **more):
    return Settings.model_validate({name.lower(): value for name, value in (server.env | more).items()})


@asynccontextmanager
async def started(server, **more):
    model = ChatModel(endpoint.for_replies(settings_for(server, **more)), concurrency=1, retries=0)
    try:
        await model.check()
        yield model
    finally:
        await model.close()


def warnings(caplog):
    return [record.getMessage() for record in caplog.records if record.name.startswith(("core.llm", "core.chat.agent"))]


def looks_up(call):
    if "tools" not in call.body or "look_up" not in call.prompt:
        return "Hello"
    return call.tool_results[0] if call.tool_results else Tool("look_up", {"word": "tea"})


def searches_then_saves(call):
    if "gate" not in call.said:
        return "Good to know."
    rounds = [Tool("get_memory", {"query": "Seoul"}), Tool("save_episode", {"text": "The gate code is 4711"})]
    return rounds[len(call.tool_results)] if len(call.tool_results) < 2 else f"Done. {call.tool_results[0]}"


@pytest.mark.usefixtures("embedded_graph")
@pytest.mark.parametrize("provider", ALL)
async def test_whilom_answers_uses_tools_and_learns(provider, tmp_path, monkeypatch, caplog):
    if provider in HOSTED:
        monkeypatch.setattr(providers, "hosted_at", lambda url: providers.BY_ID.get(provider.id))
    with provider() as server:
        server.reply = searches_then_saves
        async with Bot(tmp_path, **server.env, WHILOM_EMBEDDING_MODEL="none") as bot:
            assert await bot.say("I live in Seoul") == "Good to know."
            await bot.learned()
            refusals = len(server.refusals)
            reply = await bot.say("Please remember that the gate code is 4711", thread="other")
            await bot.learned()

            assert reply.startswith("Done.")
            assert "Ann lives in Seoul" in reply
            assert bot.texts("note") == ["The gate code is 4711"]
            assert bot.facts() == [("User lives in Seoul", False)]
            assert server.refusals[refusals:] == [], "What the server refuses is found out once."
            drafts = [event.markdown for events in bot.events.values() for event in events if isinstance(event, Text)]

    thought = THINKING.split()[0]
    assert thought not in "".join([reply, *drafts, *(call.prompt for call in server.extractions)])
    assert files_holding(bot.data, thought) == []
    assert ["context of only 4096" in warning for warning in warnings(caplog)] == [True] * (provider is Ollama)
    assert not getattr(server, "truncated", 0)


@pytest.mark.parametrize("provider", ALL)
async def test_the_doctor_passes_each_provider_at_an_address_that_does_not_give_it_away(provider):
    with provider() as server:
        server.reply = looks_up
        settings = settings_for(server)

        assert "answered from its result" in await checks.check_tool_calling(settings)
        assert "ginger" in server.replies[-1].tool_results[0]
        assert "extracted a fact" in await checks.check_structured_output(settings)


@pytest.mark.parametrize("provider", HOSTED)
async def test_a_wrong_key_is_named_at_the_start(provider):
    with provider() as server, pytest.raises(SetupError, match="rejected OPENAI_API_KEY"):
        async with started(server, OPENAI_API_KEY="wrong"):
            pass


async def test_a_key_alone_selects_a_current_model_that_openai_refuses_nothing_of(monkeypatch):
    with OpenAI() as server:
        monkeypatch.setattr(endpoint, "OPENAI_URL", server.url)
        server.reply = looks_up
        settings = Settings(openai_api_key=server.key)

        assert "with a context of 32768 tokens" in await checks.check_chat_model(settings)
        assert "reasoning turned off" in await checks.check_tool_calling(settings)
        assert "extracted a fact" in await checks.check_structured_output(settings)
        assert server.refusals == []


async def test_a_reasoning_effort_of_the_operators_takes_the_responses_api():
    with OpenAI() as server:
        server.reply = looks_up

        found = await checks.check_tool_calling(
            settings_for(server, WHILOM_MODEL_OPTIONS='{"reasoning_effort": "high"}')
        )

    assert "Responses API" in found
    assert server.replies[-1].body["reasoning"] == {"effort": "high"}


@pytest.mark.parametrize("options", ['{"reasoning_effort": "none"}', '{"reasoning": {"effort": "none"}}'])
async def test_an_effort_of_none_stays_on_chat_completions(options):
    with OpenAI() as server:
        server.reply = looks_up

        assert "reasoning turned off" in await checks.check_tool_calling(
            settings_for(server, WHILOM_MODEL_OPTIONS=options)
        )


@pytest.mark.parametrize("status", [200, 400, 500, 502, 503, None])
async def test_a_gateway_whose_responses_api_fails_gets_tools_on_chat_completions(status):
    with BrokenResponsesGateway() as server:
        server.reply, server.responses_status = looks_up, status

        found = await checks.check_tool_calling(
            settings_for(server, WHILOM_MODEL_OPTIONS='{"reasoning_effort": "low"}')
        )

    assert found.endswith("answered from its result")


async def test_a_turn_that_began_on_the_responses_api_can_end_on_chat_completions():
    prompt = [HumanMessage("Use look_up")]
    with BrokenResponsesGateway() as server:
        server.reply, server.working_responses = looks_up, 1
        async with started(server, WHILOM_MODEL_OPTIONS='{"reasoning_effort": "low"}') as model:
            asked = await model.answer(prompt, TOOLS, 100, lambda _: None)
            result = ToolMessage("ginger", tool_call_id=asked.tool_calls[0]["id"], name="look_up")
            said = await model.answer([*prompt, asked, result], TOOLS, 100, lambda _: None)

    assert (said.text, server.refusals) == ("ginger", [])


async def test_a_failure_of_openais_own_responses_api_is_an_outage(monkeypatch):
    with BrokenResponsesGateway() as server:
        monkeypatch.setattr(endpoint, "OPENAI_URL", server.url)
        async with started(server, WHILOM_MODEL_OPTIONS='{"reasoning_effort": "low"}') as model:
            with pytest.raises(Outage, match="HTTP 500"):
                await model.answer([HumanMessage("hello")], TOOLS, 100, lambda _: None)


async def test_a_reasoning_effort_that_a_gateway_cannot_combine_with_tools_is_named():
    with Gateway() as server, pytest.raises(SetupError, match=r"refuses WHILOM_MODEL_OPTIONS \(`reasoning_effort`\)"):
        await checks.check_tool_calling(settings_for(server, WHILOM_MODEL_OPTIONS='{"reasoning_effort": "high"}'))


@pytest.mark.parametrize("options", ["{}", '{"stream": false}'])
async def test_the_responses_api_takes_images_and_tells_of_a_cut_answer(options):
    with OpenAIAlwaysReasoning() as server:
        server.reply = lambda call: CutOff("A dark")
        async with started(server, WHILOM_MODEL_OPTIONS=options) as model:
            said = await model.answer([HumanMessage("What is this?")], TOOLS, 100, lambda _: None, [b"jpeg"])

    assert (said.text, said.response_metadata) == ("A dark", {"is_cut": True, "saw_images": True, "had_tools": True})


async def test_a_model_that_always_reasons_has_no_tools_on_chat_completions_alone_and_the_doctor_says_why():
    with Gateway() as server:
        server.efforts = OpenAIAlwaysReasoning.efforts
        with pytest.raises(CheckWarning, match=r"does not take tools.*use /v1/responses"):
            await checks.check_tool_calling(settings_for(server))


async def test_the_doctor_finds_a_server_that_refuses_a_tools_result():
    with Gemini() as server:
        server.reply = looks_up
        server.check_returned = lambda message, issued: Gemini.check_returned(server, message | {"new": 1}, issued)

        with pytest.raises(CheckWarning, match="called a tool, but gave no answer to its result"):
            await checks.check_tool_calling(settings_for(server))


async def test_vllm_without_a_tool_parser_is_reported_with_its_fix():
    with VLLM() as server:
        server.has_tool_parser = False
        with pytest.raises(CheckWarning, match=r"The server said: .*requires --enable-auto-tool-choice"):
            await checks.check_tool_calling(settings_for(server))


async def test_a_filtered_prompt_is_explained_to_the_person_and_not_sent_again(tmp_path):
    with Azure() as server:
        async with Bot(tmp_path, **server.env, WHILOM_EMBEDDED_GRAPH=False) as bot:
            await bot.say("hello")
            server.refusals.clear()

            assert "content filter blocked" in await bot.say("something FORBIDDEN")
            assert (len(server.refusals), len(server.replies)) == (1, 2)  # The greeting, and one test request.


@pytest.mark.parametrize("provider", LOCAL)
async def test_a_local_server_is_asked_for_its_real_context(provider):
    with provider() as server:
        async with started(server) as model:
            assert await model.context_tokens() == server.context
        assert server.calls == []


async def test_the_first_prompt_fits_an_ollama_that_has_not_loaded_its_model_yet(tmp_path):
    with Ollama() as server:
        server.context = 2048
        async with Bot(tmp_path, **server.env, WHILOM_EMBEDDED_GRAPH=False) as bot:
            assert not server.is_loaded
            await bot.say("A long story about tea. " * 1000)

        assert (len(server.replies), server.truncated) == (1, 0)


async def test_a_context_setting_counts_and_gets_a_warning_if_the_server_gives_less(caplog):
    with Ollama() as server:
        async with started(server, WHILOM_CONTEXT_TOKENS=3000) as model:
            assert (await model.context_tokens(), warnings(caplog)) == (3000, [])
        async with started(server, WHILOM_CONTEXT_TOKENS=16000) as model:
            assert await model.context_tokens() == 16000

    [warning] = warnings(caplog)
    assert re.search("WHILOM_CONTEXT_TOKENS is 16000.* only 4096 .*OLLAMA_CONTEXT_LENGTH", warning)


async def test_an_image_is_not_sent_to_an_ollama_model_that_cannot_see():
    with Ollama() as server:
        async with started(server) as model:
            said = await model.answer([HumanMessage("What is this?")], [], 100, lambda _: None, [b"jpeg"])

    assert (said.response_metadata["saw_images"], server.replies[0].images) == (False, [])


@pytest.mark.parametrize(
    ("name", "listed", "expected"),
    [
        ("gpt-4.1-mini", None, "will be shut down by its provider on 2027-01-14"),
        ("openai/gpt-4o-2024-08-06", None, "will be shut down by its provider on 2027-01-14"),
        ("gpt-5-mini", None, "was shut down by its provider on 2026-12-11"),
        ("gpt-6-luna", "2028-03-01", "will be shut down by its provider on 2028-03-01"),
    ],
)
async def test_the_doctor_warns_of_a_shutdown_date(name, listed, expected, monkeypatch):
    monkeypatch.setattr("core.llm.discovery.now", lambda: datetime(2026, 12, 29, tzinfo=UTC))
    with Gateway() as server:
        server.model, server.listing = name, {"shutdown_date": listed}

        with pytest.raises(CheckWarning, match=f"{expected}. Set WHILOM_MODEL"):
            await checks.check_chat_model(settings_for(server))


@pytest.mark.parametrize("provider", providers.PROVIDERS, ids=lambda provider: provider.id)
def test_each_provider_has_a_contract_test_and_settings_in_the_manual(provider):
    manual = (Path(__file__).parents[2] / "docs" / "models.md").read_text(encoding="utf-8")
    [row] = [line for line in manual.splitlines() if line.startswith(f"| {provider.name} | `OPENAI_")]
    env = dict(re.findall(r"`([A-Z_]+)=(.+?)`", row))

    found = endpoint.for_replies(Settings.model_validate({name.lower(): value for name, value in env.items()}))

    assert provider.id in {server.id for server in ALL}
    assert (found.url, found.provider) == (provider.base_url, provider if provider.needs_key else None)
    assert not provider.model or (found.model == provider.model and provider.model in row)
