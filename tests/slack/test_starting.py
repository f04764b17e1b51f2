"""Starting, stopping and crashing. Each test has a bot of its own."""

import json

import pytest

from core import SetupError
from tests.slack.bot import Bot
from tests.slack.inside import Inside
from tests.slack.server import LoopbackSlack
from tests.slack.workspace import BOT
from tests.support.model import ScriptedModel, Status
from tests.support.waiting import wait_until


@pytest.fixture
def slack():
    with LoopbackSlack() as fresh:
        yield fresh


@pytest.fixture
def model():
    with ScriptedModel() as fresh:
        yield fresh


@pytest.fixture
def bot(installation, slack):
    installation.env["WHILOM_EMBEDDED_GRAPH"] = "false"
    return Bot(installation, slack)


def refusal(folder, slack, **env):
    with pytest.raises(SetupError) as refused:
        Inside(folder, slack, **env).start()
    return str(refused.value)


def test_a_rejected_token_ends_whilom_run_with_one_line(bot):
    done = bot.installation.run("run", **bot.slack.env | {"SLACK_APP_TOKEN": "xapp-wrong"})
    assert done.returncode == 1
    assert not any(secret in done.stderr for secret in ("Traceback", "loopback", "wrong", "Unclosed"))
    [line] = [line for line in done.stderr.splitlines() if "SLACK_" in line]
    assert line == done.stderr.splitlines()[-1]
    assert "Slack rejected SLACK_APP_TOKEN (invalid_auth)." in line


def test_a_rejected_bot_token_a_missing_scope_and_an_api_that_is_away_are_named_with_the_fix(tmp_path, slack):
    assert "rejected SLACK_BOT_TOKEN (invalid_auth). Set it to" in refusal(
        tmp_path, slack, SLACK_BOT_TOKEN="xoxb-wrong"
    )
    slack.scopes -= {"chat:write"}
    assert "lacks the scopes chat:write. Give the app the manifest" in refusal(tmp_path, slack)
    slack.down = True
    assert "cannot be reached at 127.0.0.1 (HTTP 503). Check the network" in refusal(tmp_path, slack)


def test_with_the_fewest_scopes_and_no_model_the_bot_names_what_it_lacks_and_answers(
    tmp_path, slack, monkeypatch, caplog
):
    slack.scopes = {"app_mentions:read", "chat:write", "commands", "im:history"}
    ann = slack.member("Ann")
    monkeypatch.setenv("HTTPS_PROXY", f"{slack.url}/no-proxy-here")
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    with Inside(tmp_path, slack, SLACK_API_URL=f"{slack.url}/api") as bot:
        assert "lacks the scopes channels:history, channels:read" in caplog.text
        bot.dm(ann, "I like tea")
        assert "I like tea" in bot.dm(ann, "which tea do I like?").text
        in_channel = bot.ask(ann, slack.channel(), f"{BOT} which tea do I like?")
    assert in_channel.text == "Saved. No AI model is set up yet, so I can only store and search."


def test_after_kill_9_the_restart_answers_once_what_was_acked_and_then_stops_cleanly(bot, slack, model):
    ann, bob, general = slack.member("Ann"), slack.member("Bob"), slack.channel()
    # The restart has to wait for the killed process's leases to end.
    bot.installation.patch("from core.storage.journal import jobs\njobs.LEASE /= 2")
    bot.start(**model.env)
    thread = bot.ask(ann, general, f"{BOT} hello")

    # Bob's answer is on Slack, but the bot has not heard so. Ann's is still being streamed.
    slack.fail("chat.postMessage", drop="after")
    slack.fail("conversations.history", times=100, status=503)
    posted = slack.say(bob, slack.dm(bob), "hello")
    wait_until(lambda: "conversations.history" in dict(slack.calls))
    model.reply, model.stream_seconds = lambda call: "Let me think. " * 3_000, 600
    unanswered = slack.say(ann, general, f"{BOT} I like tea")
    wait_until(lambda: unanswered.reactions and slack.posts(general)[-1].streaming)
    bot.running.kill()
    wait_until(lambda: not slack.socket.sockets)
    slack.say(bob, general, "while the bot is off", thread=thread)

    slack.recover()
    model.reply, model.stream_seconds = lambda call: f"You said {call.said}", 0
    bot.start(**model.env)
    slack.announce(unanswered)
    [answer] = bot.answers(unanswered)
    assert (answer.text, answer.thread) == ("You said I like tea", unanswered.ts)
    assert len(bot.answers(posted)) == 1
    wait_until(lambda: not unanswered.reactions)
    assert bot.ask(ann, general, "and coffee", thread=unanswered).text == "You said and coffee"
    assert bot.hears(ann, general, "right, Bob", thread=thread) == []

    assert bot.running.stop() == 0
    assert bot.running.stderr.count("Connected to Slack") == 1
    assert not any(word in bot.running.stderr for word in ("Traceback", "asyncio", "ERROR"))
    assert slack.violations == []


def test_a_model_that_refuses_tools_still_answers(tmp_path, slack, model):
    model.intercept = lambda call: Status(400, "this model does not support tools") if "tools" in call.body else None
    model.reply = lambda call: "Hello"
    with Inside(tmp_path, slack, **model.env) as bot:
        assert bot.dm(slack.member("Ann"), "hello").text == "Hello"


def test_the_printed_manifest_keeps_to_slacks_rules(installation, slack):
    printed = json.loads(installation.run("manifest", "slack").stdout)
    assert printed == slack.manifest
    assert printed["settings"]["socket_mode_enabled"]
    assert printed["features"]["app_home"]["messages_tab_enabled"]
    assert printed["features"]["app_home"]["messages_tab_read_only_enabled"] is False
    commands = printed["features"]["slash_commands"]
    assert [entry["command"] for entry in commands] == ["/remember", "/recall", "/forget", "/memory"]
    assert all(entry["should_escape"] for entry in commands)
