import hashlib
import os
import shutil
from collections import namedtuple
from contextlib import nullcontext

import pytest

from bots.cli.doctor import doctor
from core.domain.errors import WhilomError
from core.ops.checks import CheckWarning
from core.ops.checks.languages import check_languages
from tests.discord.loopback import Discord
from tests.recall.person import Person
from tests.slack.server import LoopbackSlack
from tests.support import journals
from tests.support.bot import Bot
from tests.support.model import ScriptedModel, Status, Tool
from tests.support.process import OUTSIDE_SETTINGS

MESSAGE_CONTENT = 1 << 15


@pytest.fixture
def examine(tmp_path, monkeypatch, capsys, model):
    """Runs the doctor with these settings, and returns each check's lines."""
    monkeypatch.chdir(tmp_path)
    for name in [name for name in os.environ if name.startswith(OUTSIDE_SETTINGS)]:
        monkeypatch.delenv(name)
    model.reply = lambda call: (
        Tool("look_up", {"word": "tea"}) if "tools" in call.body and not call.tool_results else "Hello"
    )
    data = tmp_path / "data"
    plain = {"WHILOM_DATA_DIR": data, "WHILOM_EMBEDDING_MODEL": "served", "WHILOM_EMBEDDED_GRAPH": False}

    async def examine(**settings):
        given = model.env | plain | journals.env_for(data) | settings
        (tmp_path / ".env").write_text("".join(f"{name}={value}\n" for name, value in given.items()))
        found, fails = {}, False
        try:
            await doctor()
        except WhilomError:
            fails = True
        for line in capsys.readouterr().out.splitlines():
            name = line[9:27].strip()
            found[name] = f"{found.get(name, '')} {line[:8].strip()}: {line[28:]}".strip()
        assert fails == bool(failed(found))
        assert "itself broke" not in str(found)
        return found

    return examine


def failed(found):
    return {name for name, words in found.items() if words.startswith("FAILED")}


def contents(folder):
    files = [path for path in folder.rglob("*") if path.is_file()]
    return {path: (path.stat().st_mode, hashlib.sha256(path.read_bytes()).digest()) for path in files}


@pytest.mark.usefixtures("embedded_graph")
async def test_a_sound_installation_passes_every_check_and_is_not_changed(examine, bot_with, tmp_path):
    async with bot_with(WHILOM_EMBEDDED_GRAPH=True) as bot:
        await bot.tell("I live in Seoul")
    await bot.restart()
    await bot.__aexit__()
    before = contents(bot.data), bot.rows("SELECT * FROM spending")

    with LoopbackSlack() as slack, Discord() as discord:
        operator = slack.member("Ann").user
        found = await examine(**slack.env, **discord.settings, WHILOM_EMBEDDED_GRAPH=True, WHILOM_OPERATOR=operator)

        assert not slack.socket.sockets
        assert not discord.gateway.sessions
    assert {name: words for name, words in found.items() if not words.startswith("ok")} == {}
    assert len(found) == 14
    assert (contents(bot.data), bot.rows("SELECT * FROM spending")) == before


async def test_with_nothing_set_it_warns_and_makes_and_downloads_nothing(examine, tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "models"))

    found = await examine(OPENAI_BASE_URL="", WHILOM_EMBEDDING_MODEL="")

    assert failed(found) == set()
    assert "set OPENAI_API_KEY" in found["chat"]
    assert "not downloaded yet" in found["embedder"]
    assert [path.name for path in tmp_path.iterdir()] == [".env"]


async def test_every_failure_is_shown_in_one_run_with_its_fix(examine, model, tmp_path, monkeypatch):
    (tmp_path / "data").mkdir(mode=0o755)
    (tmp_path / "data/journal.db").write_text("This is no database, but it is long enough to have a header.")
    monkeypatch.setattr(shutil, "disk_usage", lambda _: namedtuple("Usage", "free")(5_000_000))
    model.key = "right"
    with LoopbackSlack() as slack, Discord() as discord, ScriptedModel() as no_graph:
        slack.scopes.remove("users:read")
        found = await examine(
            **slack.env | discord.settings | {"SLACK_APP_TOKEN": "xapp-wrong", "DISCORD_TOKEN": "a.wrong.token"},
            WHILOM_DATABASE_URL="",
            WHILOM_TIMEZONE="Mars",
            WHILOM_RETENTION_DAYS="soon",
            NEO4J_URI=f"bolt://127.0.0.1:{no_graph.port}",
        )

    fixes = {
        "settings": ("WHILOM_TIMEZONE", "WHILOM_RETENTION_DAYS"),
        "disk space": ("move WHILOM_DATA_DIR",),
        "journal": ("whilom restore",),
        "graph": ("NEO4J_URI",),
        "Slack": ("lacks the scopes users:read", "rejected SLACK_APP_TOKEN"),
        "Discord": ("Reset Token",),
        "chat": ("OPENAI_API_KEY",),
        "structured output": ("OPENAI_API_KEY",),
    }
    assert failed(found) == fixes.keys()
    assert all(fix in found[name] for name in fixes for fix in fixes[name]), found
    assert "chmod" in found["data folder"]
    assert "wrong" not in str(found)


async def test_a_bad_url_keeps_the_key_from_going_to_the_default_server(examine, monkeypatch, model):
    monkeypatch.setattr("core.llm.endpoint.OPENAI_URL", model.url)

    found = await examine(OPENAI_BASE_URL="localhost", OPENAI_API_KEY="secret", WHILOM_MODEL="small")

    assert failed(found) == {"settings"}
    assert found["chat"] == found["embedder"] == "skipped: correct OPENAI_BASE_URL first"
    assert model.calls == []


async def test_a_model_without_tools_is_a_warning_and_one_without_json_a_failure(examine, model):
    model.intercept = lambda call: Status(400, "tools are not supported") if "tools" in call.body else None
    model.extraction = lambda call: "Sure, here are some thoughts."

    found = await examine()

    assert found["chat"].startswith("ok")
    assert found["tools"].startswith("warning: The model or its server does not take tools")
    assert failed(found) == {"structured output"}
    assert "WHILOM_EXTRACTION_MODEL" in found["structured output"]


async def test_features_that_the_server_lacks_are_reported(examine, model):
    def refuse(call):
        if call.images:
            return Status(400, "image input is not supported")
        return Status(400, "stream is not supported") if call.body["stream"] else None

    assert (await examine())["chat"].endswith("with a context of 8192 tokens; it takes images")
    model.intercept = refuse

    found = await examine()

    assert found["chat"].startswith("warning")
    assert "it takes no images. The model server does not stream" in found["chat"]
    assert found["tools"] == "ok: the model called one and answered from its result"


async def test_what_was_set_aside_fails_the_backlog_with_its_cause(examine, bot_with):
    async with bot_with() as bot:
        await bot.say("I live in Seoul")
    bot.rows("UPDATE jobs SET set_aside = true, failure = 'The JSON was cut off.'")

    found = await examine()

    assert failed(found) == {"backlog"}
    assert "whilom learn --retry" in found["backlog"]
    assert "cut off" in found["backlog"]


async def test_an_intent_that_discord_withholds_and_an_operator_whom_slack_lacks_are_found(examine):
    with LoopbackSlack() as slack, Discord() as discord:
        settings = slack.env | discord.settings | {"DISCORD_MESSAGE_CONTENT": True}
        found = await examine(**settings, WHILOM_OPERATOR=slack.member("Ann").user + "9")
        assert failed(found) == {"Slack", "Discord"}
        assert "Message Content Intent" in found["Discord"]
        assert "WHILOM_OPERATOR" in found["Slack"]

        discord.gateway.granted = MESSAGE_CONTENT
        assert failed(await examine(**settings)) == set()


async def test_neo4j_is_logged_in_to(examine, neo4j_server):
    assert (await examine(**neo4j_server.env))["graph"] == "ok: Neo4j answers"
    assert "NEO4J_PASSWORD" in (await examine(**neo4j_server.env | {"NEO4J_PASSWORD": "another"}))["graph"]


def test_the_command_reports_a_bad_setting_and_goes_on(installation):
    done = installation.run("doctor", WHILOM_LOG_LEVEL="loud", WHILOM_EMBEDDING_MODEL="none")

    assert done.returncode == 1
    assert "WHILOM_LOG_LEVEL is not valid" in done.stdout
    assert "structured output" in done.stdout
    assert done.stderr == "whilom: Failed: settings.\n"


@pytest.mark.parametrize(
    ("said", "language"),
    [
        (["지난달에 부산으로 이사했어요"], "Korean: 1"),
        (
            ["Mi abuela vive en Sevilla", "Mein Fahrrad wurde gestohlen", "Ma voisine garde mes plantes"],
            "Latin letters: 3",
        ),
        (["lol", "Bought a ThinkPad X1 yesterday", "see https://example.com/a/b/c/d", "`rm -rf foo bar baz`"], ""),
    ],
)
async def test_a_language_that_the_embedding_model_lacks_is_named_with_a_model_that_has_it(tmp_path, said, language):
    async with Person.open(tmp_path, WHILOM_EMBEDDING_MODEL="none") as ann:
        await ann.said("I live in Leeds", *said)
    multilingual = "paraphrase-multilingual-MiniLM-L12-v2"

    with pytest.raises(CheckWarning, match=f"{language}.*=.*{multilingual}") if language else nullcontext():
        check_languages(Bot(tmp_path).settings)
    assert "multilingual" in check_languages(Bot(tmp_path, WHILOM_EMBEDDING_MODEL=multilingual).settings)
