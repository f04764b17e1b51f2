"""Real `whilom run` processes between one loopback Slack, one loopback Discord and the scripted model."""

import sqlite3
from contextlib import ExitStack, contextmanager, suppress
from unittest.mock import patch

import psutil
import psycopg

from core.config.settings import Settings
from tests.discord.loopback import Discord
from tests.promises.faults.people import OnDiscord, OnSlack, words_in
from tests.slack.server import LoopbackSlack
from tests.support.model import ScriptedModel
from tests.support.process import Installation
from tests.support.waiting import wait_until

ROLES = {"whilom": (), "bot": ("--role", "bots"), "other bot": ("--role", "bots"), "learner": ("--role", "learner")}
SETTINGS = {"WHILOM_EXTRACTION_YIELDS": "false", "WHILOM_PERSON_MESSAGES_PER_MINUTE": "none"}


def answer_to(words):
    """Names each message of the turn, and is long enough to be streamed in several pieces."""
    return f"Answered {' '.join(words)}. " + "And so on. " * 12 + "That is all."


class Rig:
    def __init__(self, slack, discord, model, installation):
        self.slack, self.discord, self.model, self.installation = slack, discord, model, installation
        self.running = {}
        """By their names in `ROLES`, from when they are ready until they are dead."""
        self.mend()

    def mend(self):
        self.slack.recover()
        self.model.reset()
        self.model.reply = lambda call: answer_to(words_in(call.said))

    @property
    def settings(self):
        return Settings.model_validate({name.lower(): value for name, value in self.installation.env.items()})

    def start(self, *names):
        """With PostgreSQL each has a data folder of its own, as on separate machines."""
        for name in names:
            apart = "WHILOM_DATABASE_URL" in self.installation.env
            own = {"WHILOM_DATA_DIR": str(self.installation.folder / name)} if apart else {}
            running = self.installation.start("run", *ROLES[name], **self.slack.env, **self.discord.settings, **own)
            for words in ["Learning."] if name == "learner" else ["Connected to Slack", "Connected to Discord"]:
                running.wait_for_log(words)
            self.running[name] = running

    def kill(self, name):
        running = self.running[name]
        assert running.process.poll() is None, f"It had ended by itself:\n{running.stderr}"
        running.kill()
        del self.running[name]

    def embedded_graph(self):
        """The server's process, if it runs at this moment."""
        for running in self.running.values():
            for child in psutil.Process(running.process.pid).children():
                with suppress(psutil.NoSuchProcess):
                    if child.name() == "redis-server" and child.status() != psutil.STATUS_ZOMBIE:
                        return child
        return None

    def pair(self):
        """A new person on each platform."""
        return [OnSlack(self.slack, "Ann"), OnDiscord(self.discord, "Bob", self._listeners, self._has_receipt)]

    def jobs(self, where="true"):
        return self.installation.rows(f"SELECT queue, attempts, failure FROM jobs WHERE {where}")

    def drains(self, seconds):
        """Whether the queue empties, with at most so long from one job's end to the next."""
        with suppress(AssertionError):
            while left := len(self.jobs("NOT set_aside")):
                wait_until(lambda left=left: len(self.jobs("NOT set_aside")) < left, seconds)
        return not self.jobs()

    def _listeners(self):
        return [running for name, running in list(self.running.items()) if name != "learner"]

    def _has_receipt(self, platform_id):
        with suppress(psycopg.OperationalError, sqlite3.OperationalError):
            return bool(self.installation.rows("SELECT 1 FROM receipts WHERE platform_id = ?", platform_id))
        return False


@contextmanager
def rigged(folder, **env):
    with ExitStack() as stack:
        # Slack's own pauses, since at the last retry Whilom gives a message up. `OnSlack` delivers again sooner.
        stack.enter_context(patch("tests.slack.socket_mode.RETRY_PAUSES", (0, 60, 300)))
        slack = stack.enter_context(LoopbackSlack(rate_limits=False))
        discord, model = stack.enter_context(Discord()), stack.enter_context(ScriptedModel())
        yield Rig(slack, discord, model, stack.enter_context(Installation(folder, **model.env | SETTINGS | env)))
