"""Whom `--user` and `--room` name."""

import json
from datetime import UTC, datetime

import pytest
from mcp import Client, StdioServerParameters

from core import Account
from core.storage.journal import Journal, accounts
from tests.support.process import COMMAND


@pytest.fixture(autouse=True)
def _without_models(installation):
    installation.env |= {"WHILOM_EMBEDDING_MODEL": "none", "WHILOM_EMBEDDED_GRAPH": "false"}


def tell(installation, user, text):
    line = json.dumps({"time": datetime.now(UTC).isoformat(), "speaker": "user", "text": text})
    done = installation.run("import", "-", "--user", user, input=line)
    assert done.returncode == 0, done.stderr
    return done


def texts(memories):
    return [memory["text"] for memory in memories]


@pytest.mark.parametrize(
    ("typed", "key"),
    [
        ("Telegram:7", "telegram:7"),
        ("matrix:@Ann:example.org", "matrix:@Ann:example.org"),
        ("terminal:telegram:7", "terminal:telegram:7"),
        ("Ann: at work", "terminal:ann: at work"),
        ("12:30", "terminal:12:30"),
        ("slack:t01:u02", "slack:T01:U02"),
    ],
)
def test_a_name_with_a_platform_in_front_is_that_platforms_account(typed, key):
    assert Account.parse(typed).key == key


async def test_another_adapters_account_is_found_and_a_terminal_user_of_that_name_stays_reachable(installation):
    tell(installation, "terminal:telegram:7", "I drink tea")
    tell(installation, "telegram:7", "I brew tea")
    assert sorted(texts(installation.recall("telegram:7", "tea"))) == ["I brew tea", "I drink tea"]

    async with Journal.open(installation.data, installation.env.get("WHILOM_DATABASE_URL")) as journal:
        await journal.write(accounts.upsert, Account("telegram", "7"))
    both = tell(installation, "telegram:7", "I hate tea")

    assert "give terminal:telegram:7" in both.stderr
    assert texts(installation.recall("telegram:7", "tea")) == ["I hate tea"]
    assert len(installation.recall("terminal:telegram:7", "tea")) == 2


def test_every_command_says_when_the_user_is_unknown_and_who_may_be_meant(installation):
    assert "goes to a new person" in tell(installation, "annika", "I drink tea").stderr
    assert "has not met" not in tell(installation, "Annika", "I brew tea").stderr

    for command in (["recall", "tea"], ["export"], ["erase", "--yes"], ["import", "-", "--dry-run"], ["chat"]):
        said = installation.run(*command, "--user", "anika", input="Hello").stderr
        assert "has not met terminal:anika" in said
        assert "Did you mean terminal:annika?" in said


async def test_an_mcp_client_is_told_once_that_its_person_is_new(installation):
    tell(installation, "annika", "I drink tea")
    server = StdioServerParameters(
        command=COMMAND, args=["mcp", "--user", "anika"], env=installation.environment(), cwd=installation.folder
    )

    async with Client(server) as client:
        first, second = [(await client.call_tool("recall", {"query": "tea"})).content[0].text for _ in range(2)]

    assert "had not met terminal:anika" in first
    assert "annika" not in first
    assert "had not met" not in second


def test_recall_in_a_room_gives_its_notes_to_anyone_and_no_other_rooms(installation):
    installation.chat("/memory note Deploys are on Tuesday", room="ops")
    tell(installation, "bob", "My deploys are a secret")

    for user in ("ann", "bob", "newcomer"):
        assert texts(installation.recall(user, "deploys", "--room", "ops")) == ["Deploys are on Tuesday"]
    assert installation.recall("bob", "deploys", "--room", "sales") == []
    assert texts(installation.recall("bob", "deploys")) == ["My deploys are a secret"]
