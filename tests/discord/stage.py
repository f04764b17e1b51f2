"""The real `whilom run` between a loopback Discord and a scripted model."""

import re
from contextlib import contextmanager
from dataclasses import dataclass

from tests.discord.loopback import Discord
from tests.discord.loopback.world import DM
from tests.support.disk import files_holding
from tests.support.model import ScriptedModel
from tests.support.process import Installation
from tests.support.waiting import wait_until

SPEED_UP = 4
_SHORTER_PAUSES = f"""
from bots.discord import backfill, drafts, gateway, sdk_patches
from core.chat import bursts
from core.storage.journal import jobs

backfill.REQUEST_INTERVAL_SECONDS = 0
gateway.LOGIN_INTERVAL_SECONDS /= {SPEED_UP}
sdk_patches.MIN_RECONNECT_SECONDS /= {SPEED_UP}
drafts.EDIT_INTERVAL_SECONDS /= {SPEED_UP}
bursts.HOLD_SECONDS = 0
bursts.PAUSE_SECONDS /= {SPEED_UP}
jobs.LEASE /= 2
"""
_PENDING_JOBS = (
    "SELECT 1 FROM jobs WHERE NOT set_aside AND queue NOT IN ('held', 'remind', ?) AND lane NOT LIKE 'removal from %'"
)


def id_in(message):
    return re.search(r"\b[mf]\d+\b", message.text)[0]


@dataclass
class Stage:
    discord: Discord
    model: ScriptedModel
    installation: Installation

    def start(self):
        self.whilom = self.installation.start("run")
        shards = self.discord.gateway.shards
        wait_until(lambda: self.whilom.stderr.count("Connected to Discord") == shards or self.whilom.process.poll())
        assert self.whilom.process.poll() is None, self.whilom.stderr

    def settle(self):
        """Wait until all that has been said is answered and learned."""
        waits_for_a_graph = "learn" if "WHILOM_EMBEDDED_GRAPH" in self.installation.env else ""
        wait_until(lambda: not self.installation.rows(_PENDING_JOBS, waits_for_a_graph))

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

    def erased(self, *words):
        """Wait for the erasure, and return whether the words are gone from every file of the data folder."""
        wait_until(lambda: not any(word in text for text in self.installation.texts() for word in words))
        self.settle()
        return not files_holding(self.installation.data, *words)

    def removals(self):
        """Return the ids of the servers whose data is queued for erasure."""
        lanes = self.installation.rows("SELECT lane FROM jobs WHERE lane LIKE 'removal from %'")
        return {int(lane.rpartition(":")[2]) for (lane,) in lanes}

    def check_invariants(self):
        """Check the rules that apply to every message that the bot sends, in any test."""
        uses = self.discord.interactions.values()
        responses = [message for use in uses if use.channel.type != DM for message in use.responses]
        violations, self.discord.rest.violations = self.discord.rest.violations, []
        assert not violations
        assert all(message.ephemeral for message in responses)
        assert not re.search("Traceback|could not be read|Discord: (?!.*defer).* failed", self.whilom.stderr)


def _speed_up(discord, installation):
    """Shorten the bot's pauses and Discord's rate limits by the same factor, so that a wrong pace still fails."""
    installation.patch(_SHORTER_PAUSES)
    discord.gateway.seconds_between_logins /= SPEED_UP
    discord.rest.edit_window_seconds /= SPEED_UP
    # With a local model, learning would otherwise wait for a quiet period after each reply.
    installation.env["WHILOM_EXTRACTION_YIELDS"] = "false"


@contextmanager
def staged(folder, prepare=lambda discord: None, *, real_time=False, **settings):
    with (
        Discord() as discord,
        ScriptedModel() as model,
        Installation(folder, **discord.settings, **model.env, **settings) as installation,
    ):
        if not real_time:
            _speed_up(discord, installation)
        prepare(discord)
        stage = Stage(discord, model, installation)
        stage.start()
        yield stage
