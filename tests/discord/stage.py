"""The real `whilom run` between a loopback Discord and a scripted model."""

from contextlib import contextmanager
from dataclasses import dataclass

from tests.discord.loopback import Discord
from tests.discord.loopback.world import BOT
from tests.support.disk import files_holding
from tests.support.model import ScriptedModel
from tests.support.process import Installation
from tests.support.waiting import wait_until


@dataclass
class Stage:
    discord: Discord
    model: ScriptedModel
    installation: Installation

    def start(self):
        self.whilom = self.installation.start("run")
        wait_until(lambda: "Connected to Discord" in self.whilom.stderr or self.whilom.process.poll())
        assert self.whilom.process.poll() is None, self.whilom.stderr

    def settle(self):
        """Wait until all that has been said is answered and learned."""
        wait_until(self.installation.idle)

    def prompt_for(self, person, channel, text, **details):
        """Ask, and return all that the model was shown for the answer."""
        before = len(self.model.replies)
        self.discord.ask(person, channel, text, **details)
        prompts = [call.prompt for call in self.model.replies[before:]]
        assert prompts
        return "\n".join(prompts)

    def facts(self, person):
        self.settle()
        return self.installation.facts(f"discord:{person.id}")

    def on_disk(self, words):
        return files_holding(self.installation.data, words)

    def check_manners(self):
        """What holds of every message that the bot sends, whichever test made it."""
        sent = [message for message in self.discord.messages.values() if message.author is BOT]
        responses = [message for use in self.discord.interactions.values() for message in use.responses]
        assert not self.discord.rest.violations
        assert not [message.text for message in sent + responses if message.mentions or message.previews_a_link]
        assert all(message.ephemeral for message in responses)
        assert "Traceback" not in self.whilom.stderr


@contextmanager
def staged(folder, **settings):
    with (
        Discord() as discord,
        ScriptedModel() as model,
        Installation(folder, **discord.settings, **model.env, **settings) as installation,
    ):
        stage = Stage(discord, model, installation)
        stage.start()
        yield stage
