"""A person on the loopback Slack or Discord, who is told to do the same things on both."""

import re
import time
from collections.abc import Callable
from dataclasses import dataclass

from tests.discord.loopback import world
from tests.slack import screen, workspace
from tests.slack.socket_mode import ACK_SECONDS
from tests.support.waiting import wait_until


@dataclass
class Sent:
    """A message or a command that has left a person's hands."""

    shown: Callable[[], list]
    """All that the bot shows in that place by now."""
    events: tuple = ()


class OnSlack:
    def __init__(self, slack, name):
        self._slack, self._member = slack, slack.member(name)
        self._channel, self._thread = slack.channel(), None
        self.account = self._member.user

    def say(self, text, in_thread=False):
        slack, member = self._slack, self._member
        if in_thread:
            message = slack.say(member, self._channel, f"{workspace.BOT} {text}", thread=self._thread)
            self._thread = self._thread or message
        else:
            message = slack.say(member, slack.dm(member), text)
        return self._sent(message)

    def command(self, line):
        """In a new channel, so that its result is not among the answers."""
        return self._sent(self._slack.slash(self._member, self._slack.channel(), line))

    def click(self, post, label):
        return Sent(lambda: [post], (self._slack.click(self._member, post, label),))

    def buttons(self, post):
        return screen.labels(post.blocks)

    def is_unfinished(self, post):
        return post.streaming or not (post.only_for or "metadata" in post.fields)

    def is_taken(self, sent, patience):
        """Whether it is acked. Slack tries an event again for minutes, which here go by in seconds."""
        for _ in range(int(patience / ACK_SECONDS)):
            until = time.monotonic() + ACK_SECONDS
            wait_until(lambda until=until: any(each.acked for each in sent.events) or time.monotonic() > until)
            if any(each.acked for each in sent.events):
                return True
            if sent.events[0].type != "events_api":
                return False
            self.deliver_again(sent)
        raise AssertionError("never taken in")

    def deliver_again(self, sent):
        for envelope in sent.events:
            self._slack.deliver(envelope)

    def _sent(self, message):
        return Sent(lambda: self._slack.posts(message.channel), tuple(message.envelopes))


class OnDiscord:
    def __init__(self, discord, name, listeners, has_receipt):
        """Discord takes no ack. Its place is taken by the journal's receipt, from one of the `listeners`."""
        self._discord, self._user = discord, discord.person(name)
        self._listeners, self._has_receipt = listeners, has_receipt
        self._thread = discord.thread(discord.channel())
        self._heard_by = []
        self.account = f"discord:{self._user.id}"

    def say(self, text, in_thread=False):
        place = self._thread if in_thread else self._discord.dm(self._user)
        self._heard_by = wait_until(self._listeners, 300)
        message = self._discord.say(self._user, place, f"{world.BOT} {text}" if in_thread else text)
        return Sent(lambda: list(place.posts), (message,))

    def command(self, line):
        """If its deferral was lost, the result comes by DM."""
        self._heard_by = wait_until(self._listeners, 300)
        use, dm = self._discord.use(self._user, self._discord.channel(), line), self._discord.dm(self._user)

        def shown():
            return use.responses if use.original else [post for post in dm.posts if post.id > use.id]

        return Sent(shown, (use,))

    def click(self, post, label):
        self._discord.click(self._user, post, label)
        return Sent(lambda: [post])

    def buttons(self, post):
        return list(post.controls)

    def is_unfinished(self, post):
        return post.is_draft

    def is_taken(self, sent, patience):
        """False if all who could hear it have died first, since Discord sends nothing to a new session."""
        deadline = time.monotonic() + patience
        while time.monotonic() < deadline:
            time.sleep(0.1)
            heard = any(running in self._listeners() for running in self._heard_by)
            if (taken := self._has_receipt(f"discord:{sent.events[0].id}")) or not heard:
                return taken
        raise AssertionError("never taken in")

    def deliver_again(self, sent):
        self._discord.send_again(*sent.events)


def result_of(sent, words=""):
    return wait_until(lambda: [post for post in sent.shown() if words in post.text])[0]


def new_word(chance):
    return "".join(chance.choice("bdfgklmnprtvz") + chance.choice("aiou") for _ in range(5)).title() + "x"


def words_in(text):
    return re.findall(r"\b[A-Z][a-z]{9}x\b", text)
