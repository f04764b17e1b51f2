"""The request fields that an operator adds with WHILOM_MODEL_OPTIONS and WHILOM_EXTRACTION_OPTIONS."""

import json

import pytest

from core.config.settings import Settings
from core.domain.errors import ModelFailure, Outage, SetupError
from core.llm import endpoint
from core.ops.checks import models as checks
from tests.models.asking import TOWN, ask
from tests.models.wire import Town
from tests.support.model import CutOff, Status


async def test_options_add_override_and_remove_fields(connect, model):
    options = '{"top_k": 5, "max_completion_tokens": 900, "temperature": null, "stream": false, "tool_choice": "auto"}'

    await ask(connect(whilom_model_options=options))

    sent = {name: value for name, value in model.calls[0].body.items() if name not in ("model", "messages", "tools")}
    assert sent == {"top_k": 5, "max_completion_tokens": 900, "stream": False, "tool_choice": "auto"}


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, {"seed": 1}),
        ({"whilom_extraction_options": '{"top_k": 2}'}, {"top_k": 2}),
        ({"whilom_extraction_options": "{}"}, {}),
        ({"whilom_extraction_model": "another"}, {}),
    ],
)
async def test_extraction_has_its_own_options_or_those_of_the_same_model(connect, model, settings, expected):
    await connect(endpoint.for_extraction, whilom_model_options='{"seed": 1}', **settings).extract(TOWN, Town)

    assert {name: value for name, value in model.calls[0].body.items() if name in ("seed", "top_k")} == expected


@pytest.mark.parametrize("name", ["max_tokens", "max_completion_tokens", "max_output_tokens", "num_predict"])
async def test_extraction_does_not_inherit_the_token_limit_of_replies(connect, model, name):
    await connect(endpoint.for_extraction, whilom_model_options=json.dumps({name: 300, "seed": 1})).extract(TOWN, Town)

    body = model.calls[0].body
    assert (body.get(name) != 300, body["max_tokens"] > 300, body["seed"]) == (True, True, 1)


async def test_a_token_limit_in_the_options_is_named_when_it_cuts_the_output_off(connect, model):
    model.extraction = lambda call: CutOff('{"town": "Bu')
    model.reply = lambda call: CutOff("<think>Let me see")
    limit = '{"max_tokens": 300}'

    with pytest.raises(ModelFailure, match="`max_tokens` in WHILOM_MODEL_OPTIONS"):
        await ask(connect(whilom_model_options=limit))
    with pytest.raises(SetupError, match=r"Raise or remove `max_tokens` in WHILOM_EXTRACTION_OPTIONS\.$"):
        await checks.check_structured_output(Settings(openai_base_url=model.url, whilom_extraction_options=limit))


@pytest.mark.parametrize("complaint", ["Unknown field top_k", "Bad request"])
async def test_a_refused_option_is_an_error_that_names_it_and_is_never_left_out(connect, model, complaint):
    model.intercept = lambda call: Status(400, complaint) if "top_k" in call.body else None
    chat = connect(whilom_model_options='{"top_k": 5}')

    with pytest.raises(Outage, match=r"refuses WHILOM_MODEL_OPTIONS \(`top_k`\)"):
        await ask(chat)
    with pytest.raises(Outage, match=r"refuses WHILOM_EXTRACTION_OPTIONS \(`top_k`\)"):
        await connect(endpoint.for_extraction, whilom_extraction_options='{"top_k": 5}').extract(TOWN, Town)

    assert all("top_k" in call.body for call in model.calls if "connection test" not in call.prompt)
    assert chat.lacks == set()


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("{top_k: 5}", "fault at character 2"),
        ("[1]", "should be a JSON object"),
        ("null", "should be a JSON object"),
        ('{"temperature": NaN}', "JSON has no NaN"),
        ('{"model": "other"}', "leave `model` out"),
        ('{"messages": []}', "leave them out"),
        ("[" * 100_000, "nested too deeply"),
    ],
    ids=lambda value: value[:20],
)
def test_malformed_options_name_the_setting_and_the_fix(value, expected, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("WHILOM_MODEL_OPTIONS", value)

    with pytest.raises(SetupError, match=f"WHILOM_MODEL_OPTIONS is not valid: .*{expected}"):
        Settings.load()
