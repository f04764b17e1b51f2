"""What release 4ed7ef7 wrote and exported still works. tests/samples/4ed7ef7/write.py shows who said what in it."""

import json
import sqlite3
import tarfile
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import pytest

import core
from core import Account, Result, render
from tests.support.adapter import check_adapter
from tests.support.bot import GENERAL, Bot
from tests.support.disk import files_holding
from tests.support.graph import Graph
from tests.support.interface import arguments_of
from tests.support.waiting import eventually

SAMPLE = Path(__file__).parents[1] / "samples" / "4ed7ef7"
ANN = Account.parse("ann")
ANNS_TIMELINE = ["Ann lives in Seoul (2024-04-28 to 2025-06-02)", "Ann lives in Busan (since 2025-06-02)"]
# Conversations and questions expire, so the sample's are made as fresh as they were when it was written.
REFRESH = """
UPDATE conversations SET active_at = datetime('now') WHERE active_at IS NOT NULL;
UPDATE confirmations SET expires_at = datetime('now', '+15 minutes');
"""


def read_sample(name):
    return (SAMPLE / name).read_text(encoding="utf-8")


def write_database(path, script):
    with closing(sqlite3.connect(path)) as db:
        db.executescript(script)


@pytest.fixture
def upgraded(installation, model, embedded_graph):
    """Today's core, not yet started, on the data folder of `installation`."""
    # The setting that the sample was written with. With another embedder, its graph would be remade and not read.
    env = model.env | {"WHILOM_EMBEDDING_MODEL": "none"}
    installation.env |= env
    return Bot(installation.folder, **env)


def run(installation, *args):
    done = installation.run(*args)
    assert done.returncode == 0, done.stderr


def assert_every_shape_of_job_is_queued(bot):
    jobs = [(queue, json.loads(payload)) for queue, payload in bot.rows("SELECT queue, payload FROM jobs")]
    assert {queue for queue, _ in jobs} >= {"test", "mcp:terminal:ann", "learn", "held"}
    assert {key for _, job in jobs for key in job if job[key]} >= {"past_rate", "quoted", "result", "erasure"}


async def assert_queued_messages_are_answered(bot, model):
    await eventually(lambda: not bot.rows("SELECT 1 FROM jobs WHERE queue NOT IN ('held', 'mcp:terminal:ann')"))
    replies = {key.removeprefix("test:"): reply for key, [reply] in bot.answers.items()}
    keys = {key: reply.key for key, reply in replies.items() if isinstance(reply, Result)}

    assert replies["hal:1"].startswith("I remember: ")
    assert keys.pop("hal:2") in ("person_rate", "person_rate_quotes")
    assert keys == {
        "eve:1": "model_failed",
        "fay:1": "remembered_dm",
        "ida:1": "remembered_dm",
        "jo:1": "remembered_open",
        "cai:4": "erased",
    }
    assert [call.said for call in model.replies] == ["I work at Acme"]
    assert replies["ida:1"].locale == "ko"
    assert "m19" in render(replies["fay:1"])
    assert bot.texts("note") == ["I like plums", "I have a kayak"]
    assert bot.rows("SELECT speaker, text FROM messages WHERE kind = 'heard'") == [("Kim", "Lunch is at noon")]
    assert "Lunch is at noon" in await bot.say("/recall lunch", "jo", GENERAL)


async def assert_erasing_and_learning_are_done(bot):
    expected = {
        "bob": ["User has a ferret"],
        "cai": ["User likes tea"],
        "dee": ["User likes jazz"],
        "fay": ["User likes plums"],
        "gus": [],
        "hal": ["User works at Acme", "User likes chess"],
        "ida": ["User has a kayak"],
    }
    assert {who: [text for text, _ in bot.facts(who)] for who in expected} == expected
    async with Graph.open(bot.settings) as graph:
        ended = {text: bool(end) for text, (_, end) in (await graph.facts("terminal:ann")).items()}
        assert ended == {"User lives in Seoul": True, "User lives in Busan": False}
        for who, facts in expected.items():
            assert set(await graph.facts(who)) == set(facts)
    assert files_holding(bot.data, "parrot", "gecko") == []


async def assert_open_questions_can_be_answered(bot):
    await bot.say("yes", "bob")
    await bot.say("/memory import yes", "gus")
    await eventually(lambda: not bot.rows("SELECT 1 FROM jobs WHERE queue != 'mcp:terminal:ann'"))

    assert bot.facts("bob") == []
    assert bot.facts("gus") == [("User has a boat", False)]


@pytest.mark.sqlite_only
@pytest.mark.parametrize("source", ["data folder", "backup"])
async def test_every_queued_job_is_done_and_nothing_is_lost(upgraded, installation, model, tmp_path, source):
    bot = upgraded
    if source == "data folder":
        bot.data.mkdir()
        write_database(bot.data / "journal.db", read_sample("journal.sql") + REFRESH)
        write_database(bot.data / "checkpoints.db", read_sample("checkpoints.sql"))
        with tarfile.open(SAMPLE / "graph.tar.gz") as graph:
            graph.extractall(bot.data, filter="data")
        assert any(name.startswith("graph/") for name in files_holding(bot.data, "parrot"))
        assert bot.rows("SELECT queue FROM jobs WHERE account_id = 0 ORDER BY id") == [("purge",), ("erase",)]
    else:
        write_database(tmp_path / "backup", read_sample("backup.sql") + REFRESH)
        run(installation, "restore", tmp_path / "backup")
    assert_every_shape_of_job_is_queued(bot)

    async with bot:
        await assert_queued_messages_are_answered(bot, model)
        await assert_erasing_and_learning_are_done(bot)
        await assert_open_questions_can_be_answered(bot)
        timeline = await bot.say("/memory timeline", account=ANN)
        assert all(line in timeline for line in ANNS_TIMELINE)
        if source == "data folder":
            await bot.say("Go on", account=ANN, time=datetime(2025, 6, 2, 9, 5, tzinfo=UTC))
            turns = [turn["content"] for turn in model.reply_to("Go on").body["messages"] if turn["role"] == "user"]
            assert turns[:3] == ["I live in Seoul", "I moved to Busan", "The code word is walrus"]

    run(installation, "mcp", "--user", "ann")
    assert "I love maps" in bot.texts("note")
    assert bot.rows("SELECT queue FROM jobs WHERE queue != 'learn' OR set_aside") == []


async def test_its_export_is_imported_with_its_facts_and_dates(upgraded, installation, model):
    run(installation, "import", SAMPLE / "export.jsonl", "--user", "ann")

    async with upgraded as bot:
        timeline = await bot.say("/memory timeline", account=ANN)

    assert all(line in timeline for line in ANNS_TIMELINE)
    assert bot.texts("said") == ["I live in Seoul", "I moved to Busan", "The code word is walrus"]
    assert model.extractions == []


def accepts_the_same_calls(released, current):
    """Parameters may be added if they have a default, and a required one may gain a default."""

    def positional(parameters):
        return [name.rstrip("=") for name in parameters if not name.startswith("*")]

    return (
        positional(current)[: len(positional(released))] == positional(released)
        and all(name in current or f"{name}=" in current for name in released)
        and all(name.endswith("=") or name in released for name in current)
    )


def test_every_name_that_it_exported_is_exported_with_the_same_arguments():
    released = json.loads(read_sample("names.json"))
    assert set(released) <= set(core.__all__)

    for name, members in released.items():
        current = arguments_of(getattr(core, name))
        for member, parameters in members.items():
            assert member in current, f"{name}.{member} is gone"
            assert accepts_the_same_calls(parameters, current[member]), (name, member, parameters, current[member])


@pytest.mark.parametrize("language", ["en", "ko"])
def test_every_catalogue_key_that_it_could_store_renders_with_its_arguments(language):
    broken = {}
    for key, arguments in json.loads(read_sample(f"catalogue.{language}.json")).items():
        try:
            render(Result(key, dict.fromkeys(arguments, "1"), locale=language))
        except KeyError as missing:
            broken[key] = missing

    assert broken == {}


async def test_the_adapter_in_its_manual_answers_and_remembers(bot):
    await check_adapter(read_sample("adapter.txt"), bot.assistant)
