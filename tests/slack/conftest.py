"""Two `whilom run`s serve these tests, one with a graph and one without. Each test has members and channels of its own.

They last for the session, because a parallel run mixes these files with others and would restart them for each file.
"""

from contextlib import ExitStack
from functools import cache

import pytest

from tests.slack.bot import Bot
from tests.slack.inside import Inside
from tests.slack.server import LoopbackSlack
from tests.support.model import ScriptedModel
from tests.support.process import Installation
from tests.support.waiting import wait_until

# With these two in the environment, Bolt would switch itself to OAuth.
STRAY_SETTINGS = {"SLACK_CLIENT_ID": "1.2", "SLACK_CLIENT_SECRET": "unused"}

# Waits between retries and polls. Deadlines stay as they are, because a busy machine would miss shorter ones.
SHORTER_WAITS = {
    "bots.slack.backlog.MIN_BACKOFF_SECONDS": 0.05,
    "bots.slack.fairness._MIN_DRAFT_INTERVAL_SECONDS": 0.1,
    "bots.slack.transport.MIN_BACKOFF_SECONDS": 0.05,
    "bots.slack.transport._POLL_SECONDS": 0.05,
    "core.chat.bursts.HOLD_SECONDS": 0,
    "core.chat.bursts.PAUSE_SECONDS": 0.2,
    "core.chat.replies._MAX_RESEND_DELAY_SECONDS": 0.1,
    "core.storage.queue._POLL_INTERVAL_SECONDS": 0.2,
}
SHORTEN_WAITS = f"""
from unittest.mock import patch
for name, seconds in {SHORTER_WAITS!r}.items():
    patch(name, seconds).start()
"""


@pytest.fixture(autouse=True)
def _shorter_waits(monkeypatch):
    for name, seconds in SHORTER_WAITS.items():
        monkeypatch.setattr(name, seconds)


@pytest.fixture(scope="session")
def shared_model():
    with ScriptedModel() as model:
        yield model


@pytest.fixture(scope="session")
def shared_bots(tmp_path_factory, shared_model):
    """Gives the bot with or without a graph, which is started when it is first needed."""
    settings = shared_model.env | STRAY_SETTINGS | {"WHILOM_LOG_LEVEL": "debug", "WHILOM_EXTRACTION_YIELDS": "false"}
    settings |= {"WHILOM_REPLY_TOKENS": "4000", "WHILOM_CONTEXT_TOKENS": "32000"}
    # Whether a quick answer gets a draft is a matter of speed, and a draft would use up a test's faults.
    settings |= {"WHILOM_SLACK_STREAMING": "false"}
    with ExitStack() as stack:

        @cache
        def shared_bot(has_graph):
            slack = stack.enter_context(LoopbackSlack())
            installation = stack.enter_context(Installation(tmp_path_factory.mktemp("slack"), **settings))
            if not has_graph:
                installation.env["WHILOM_EMBEDDED_GRAPH"] = "false"
            installation.patch(SHORTEN_WAITS)
            return Bot(installation, slack).start()

        yield shared_bot


@pytest.fixture
def graph():
    """Makes `bot` the one that learns facts, which doubles the cost of each message."""


@pytest.fixture
def bot(request, shared_bots, shared_model):
    """No test may break one of Slack's rules, ping, cause a link preview or leave a reaction behind."""
    shared_bot = shared_bots("graph" in request.fixturenames)
    slack = shared_bot.slack
    shared_model.reset()
    slack.recover()
    slack.violations.clear()
    slack.calls.clear()
    yield shared_bot
    slack.recover()
    shared_model.reset()
    shared_bot.settle()
    assert slack.violations == []
    wait_until(lambda: not any(m.reactions for channel in list(slack.channels.values()) for m in channel.messages))
    assert "Traceback" not in shared_bot.running.stderr


@pytest.fixture
def slack(bot):
    return bot.slack


@pytest.fixture
def model(bot, shared_model):
    return shared_model


@pytest.fixture
def ann(slack):
    return slack.member("Ann")


@pytest.fixture
def bob(slack):
    return slack.member("Bob")


@pytest.fixture
def general(slack):
    return slack.channel()


@pytest.fixture
def start(tmp_path):
    """Starts a bot of the test's own, with a Slack whose app has the manifest for these settings."""
    with ExitStack() as stack:

        def start(**settings):
            slack = stack.enter_context(LoopbackSlack(**settings))
            stack.callback(_broke_no_rule, slack)
            return stack.enter_context(Inside(tmp_path, slack))

        yield start


def _broke_no_rule(slack):
    assert slack.violations == []
