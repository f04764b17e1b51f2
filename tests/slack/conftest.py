"""One `whilom run` serves these tests. Each test has members and channels of its own."""

from contextlib import ExitStack

import pytest

from tests.slack.bot import Bot
from tests.slack.inside import Inside
from tests.slack.server import LoopbackSlack
from tests.support.model import ScriptedModel
from tests.support.process import Installation
from tests.support.waiting import wait_until

# With these two in the environment, Bolt would switch itself to OAuth.
STRAY_SETTINGS = {"SLACK_CLIENT_ID": "1.2", "SLACK_CLIENT_SECRET": "unused"}


@pytest.fixture(scope="package")
def shared_model():
    with ScriptedModel() as model:
        yield model


@pytest.fixture(scope="package")
def shared_bot(tmp_path_factory, shared_model):
    settings = shared_model.env | STRAY_SETTINGS | {"WHILOM_LOG_LEVEL": "debug", "WHILOM_EXTRACTION_YIELDS": "false"}
    settings |= {"WHILOM_REPLY_TOKENS": "4000", "WHILOM_CONTEXT_TOKENS": "32000"}
    # Whether a quick answer gets a draft is a matter of speed, and a draft would use up a test's faults.
    settings |= {"WHILOM_SLACK_STREAMING": "false"}
    with LoopbackSlack() as slack, Installation(tmp_path_factory.mktemp("slack"), **settings) as installation:
        yield Bot(installation, slack).start()


@pytest.fixture
def bot(shared_bot, shared_model):
    """No test may break one of Slack's rules, ping, cause a link preview or leave a reaction behind."""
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
