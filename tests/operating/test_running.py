"""The real `whilom run`, on the loopback platforms."""

import http.client
import json
import re
import signal

import pytest

from tests.discord.loopback import Discord
from tests.slack.bot import Bot
from tests.slack.server import LoopbackSlack
from tests.support.bot import Gate
from tests.support.disk import files_holding
from tests.support.waiting import eventually, wait_until

LIGHT = {"WHILOM_EMBEDDED_GRAPH": "false", "WHILOM_EMBEDDING_MODEL": "none"}


@pytest.fixture
def slack():
    with LoopbackSlack() as slack:
        yield slack


def status_of(running, path):
    connection = http.client.HTTPConnection(re.search(r"are at http://([\d.:]+)", running.stderr)[1])
    try:
        connection.request("GET", path)
        return connection.getresponse().status
    finally:
        connection.close()


def test_sigterm_finishes_the_turn_under_way_and_every_log_line_is_json(installation, slack, model):
    model.reply = gate = Gate(lambda call: "Here at last.")
    (installation.folder / ".env").write_text("WHILOM_LOG_FORMAT=JSON\nWHILOM_PERSONNA=dry\n")
    running = Bot(installation, slack).start(**model.env, **LIGHT, WHILOM_STOP_SECONDS="60").running
    assert status_of(running, "/readyz") == 200
    ann = slack.member("Ann")
    slack.say(ann, slack.dm(ann), "I keep bees")
    wait_until(lambda: gate.reached)

    running.process.send_signal(signal.SIGTERM)
    wait_until(lambda: status_of(running, "/readyz") == 503)
    assert status_of(running, "/healthz") == 200
    gate.is_open = True

    assert running.process.wait(60) == 0
    assert ["Here at last." in post.text for post in slack.posts(slack.dm(ann))] == [True]
    records = [json.loads(line) for line in running.stderr.splitlines()]
    assert "Did you mean WHILOM_PERSONA" in records[0]["message"]
    assert {"time", "level", "logger", "process", "message"} == records[-1].keys()
    assert "Stopping, within 70 s." in [record["message"] for record in records]


async def test_a_turn_that_outlasts_the_stated_time_is_answered_after_the_restart(bot_with, model):
    model.reply = gate = Gate(lambda call: "Here at last.")
    async with bot_with(WHILOM_STOP_SECONDS=0.2) as bot:
        message = bot.message("I keep bees")
        await bot.assistant.receive(message)
        await eventually(lambda: gate.reached)
    assert bot.answers == {}

    gate.is_open = True
    async with bot:
        assert await bot.answer_to(message) == "Here at last."


def test_a_stop_that_hangs_is_ended(installation):
    installation.before_start(
        "import time, bots.cli.runner, core.storage.journal\n"
        "bots.cli.runner.CLOSING_SECONDS = 0.2\n"
        "core.storage.journal.Journal._close = lambda journal: time.sleep(600)\n"
    )
    running = installation.start("chat", "--user", "ann", **LIGHT, WHILOM_STOP_SECONDS="0")
    running.ask("/help")

    assert running.stop() == 1
    assert "Nothing is lost" in running.stderr


@pytest.mark.sqlite_only
def test_sigterm_waits_beyond_the_closing_time_until_deleted_text_is_scrubbed(installation, slack):
    installation.patch(
        "import asyncio, bots.cli.runner, core.memory.scrubber\n"
        "from core.storage.journal import Journal\n"
        "bots.cli.runner.CLOSING_SECONDS = 3\n"
        "core.memory.scrubber._MIN_DELAY_SECONDS = 300\n"
        "async def slowly(journal, compact=Journal.compact):\n"
        "    await asyncio.sleep(3)\n"
        "    await compact(journal)\n"
        "Journal.compact = slowly\n"
    )
    bot, ann = Bot(installation, slack).start(**LIGHT, WHILOM_STOP_SECONDS="0"), slack.member("Ann")
    message = slack.say(ann, slack.dm(ann), "I work at Zorblax")
    bot.answers(message)
    slack.delete(message)
    wait_until(lambda: installation.rows("SELECT 1 FROM jobs WHERE queue = 'scrub'"))

    assert bot.running.stop() == 0

    assert "until erased text has left the disk" in bot.running.stderr
    assert (installation.rows("SELECT queue FROM jobs"), files_holding(installation.data, "Zorblax")) == ([], [])


def test_a_failure_at_the_start_is_json_too(installation):
    done = installation.run("run", WHILOM_LOG_FORMAT="json", WHILOM_STALL_MINUTES="soon", WHILOM_MODLE="x")

    assert [json.loads(line)["level"] for line in done.stderr.splitlines()] == ["warning", "error"]


def test_on_slack_the_operator_gets_a_dm_and_a_stranger_a_refusal(installation, slack):
    ann, bob, operator = map(slack.member, ("Ann", "Bob", "Olga"))
    settings = {"WHILOM_OPERATOR": operator.user, "WHILOM_STALL_MINUTES": "0.01", "WHILOM_ALLOWED_PEOPLE": ann.id}
    bot = Bot(installation, slack).start(**LIGHT, **settings)
    bot.dm(ann, "I keep bees")
    slack.slash(bob, general := slack.channel(), "/recall bees")

    [warning] = wait_until(lambda: slack.posts(slack.dm(operator)))
    [refusal] = wait_until(lambda: slack.posts(general))
    assert "able to learn facts from messages since" in warning.text
    assert "no graph database" in warning.text
    assert "not set up to talk with you" in refusal.text
    assert installation.rows("SELECT key FROM accounts") == [(ann.user,)]
    assert slack.violations == []


def test_on_discord_the_operator_gets_a_dm_and_a_stranger_a_refusal(installation):
    with Discord() as discord:
        ann, bob, operator = map(discord.person, ("Ann", "Bob", "Olga"))
        settings = {"WHILOM_OPERATOR": f"discord:{operator.id}", "WHILOM_STALL_MINUTES": "0.01"}
        running = installation.start("run", **discord.settings, **LIGHT, **settings, WHILOM_ALLOWED_PEOPLE=str(ann.id))
        running.wait_for_log("Connected to Discord")
        discord.ask(ann, discord.dm(ann), "I keep bees")

        [warning] = wait_until(lambda: list(discord.dm(operator).posts))
        refusal = discord.command(bob, discord.channel(), "/remember", text="I am Bob")
        assert "able to learn facts from messages since" in warning.text
        assert "not set up to talk with you" in refusal.text
        assert refusal.ephemeral
        assert discord.rest.violations == []
