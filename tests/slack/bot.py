"""`whilom run`, connected to a loopback Slack."""

import time

from tests.support.disk import files_holding
from tests.support.waiting import wait_until

_UNFINISHED = """SELECT 1 FROM kept WHERE key LIKE 'slack:%:waiting:%' OR key LIKE 'slack:%:overheard:%'
UNION ALL SELECT 1 FROM jobs WHERE queue LIKE 'slack%'"""


def _wait_closely(condition):
    """Most answers take a few hundredths of a second, so poll often at first."""
    for _ in range(10):
        if condition():
            return
        time.sleep(0.008)
    wait_until(condition)


class Bot:
    def __init__(self, installation, slack):
        self.installation = installation
        self.slack = slack
        self.running = None

    def start(self, **env):
        self.running = running = self.installation.start("run", **self.slack.env | env)
        wait_until(lambda: "Connected to Slack" in running.stderr or running.process.poll() is not None, 120)
        assert running.process.poll() is None, running.stderr
        wait_until(lambda: self.slack.socket.sockets or not self.slack.manifest["settings"]["socket_mode_enabled"])
        return self

    def hears(self, member, channel, text, **more):
        """Say something, and return all that the bot posts there in answer."""
        return self.answers(self.slack.say(member, channel, text, **more))

    def ask(self, member, channel, text, **more):
        """Say something that gets exactly one answer, and return that."""
        [answer] = self.hears(member, channel, text, **more)
        return answer

    def dm(self, member, text, **more):
        return self.ask(member, self.slack.dm(member), text, **more)

    def slash(self, member, channel, text):
        before = len(self.slack.posts(channel))
        self.settle(*self.slack.slash(member, channel, text).envelopes)
        return self.slack.posts(channel)[before:]

    def click(self, member, message, label, beside=""):
        """What the bot adds to the channel in answer."""
        return self.adds(message.channel, lambda: self.slack.click(member, message, label, beside))

    def adds(self, channel, act):
        before = self.slack.posts(channel)
        self.settle(act())
        return [post for post in self.slack.posts(channel) if post not in before]

    def answers(self, message):
        self.settle(*message.envelopes)
        messages = message.channel.messages
        return [post for post in self.slack.posts(message.channel) if post in messages[messages.index(message) :]]

    def settle(self, *envelopes):
        """An ack means journalled, so once no message waits and no answer is queued, nothing more is posted."""
        _wait_closely(lambda: all(envelope.acked for envelope in envelopes))
        _wait_closely(lambda: not self.installation.rows(_UNFINISHED))

    def facts(self, member):
        learning = "SELECT 1 FROM jobs WHERE NOT set_aside AND queue NOT IN ('held', 'remind')"
        wait_until(lambda: not self.installation.rows(learning))
        return self.installation.facts(member.user)

    def stored(self, member):
        """The member's own words in the journal."""
        sql = (
            "SELECT text FROM messages JOIN accounts a ON a.id = account_id WHERE key = ? AND kind IN ('said', 'note')"
        )
        return [text for (text,) in self.installation.rows(f"{sql} ORDER BY messages.id", member.user)]

    def has_on_disk(self, words):
        """Whether the data folder or the log holds these words."""
        return files_holding(self.installation.folder, words)
