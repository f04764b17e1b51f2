"""`whilom run` on both platforms, with a provider that enforces thought signatures."""

from tests.discord.loopback import Discord
from tests.slack.bot import Bot
from tests.slack.payloads import shared
from tests.slack.server import LoopbackSlack
from tests.support.model import Tool
from tests.support.providers import Gemini
from tests.support.waiting import wait_until


def search_then_quote(call):
    return call.tool_results[0] if call.tool_results else Tool("get_memory", {"query": call.said})


def test_a_forward_on_either_platform_is_recalled_through_a_tool_after_a_restart(installation, embedded_graph):
    with LoopbackSlack() as slack, Discord() as discord, Gemini() as model:
        model.reply = search_then_quote
        installation.env |= model.env | discord.settings
        bot = Bot(installation, slack).start()
        bot.running.wait_for_log("Connected to Discord")
        ann, bob = slack.member("Ann"), slack.member("Bob")
        cat, dan = discord.person("Cat"), discord.person("Dan")

        bot.dm(ann, "I live in Seoul", attachments=[shared(bob, "I live in Oslo. The ferry leaves from Hirtshals.")])
        original = discord.say(dan, discord.channel(), "I live in Lima. The launch is in Tromso.")
        discord.ask(cat, discord.dm(cat), "", forwards=original)
        wait_until(installation.idle)
        assert bot.running.stop() == 0

        bot.start().running.wait_for_log("Connected to Discord")
        bot.dm(ann, "/memory new")
        discord.ask(cat, discord.dm(cat), "/memory new")

        assert "Hirtshals" in bot.dm(ann, "where does the ferry leave from?").text
        assert "Tromso" in discord.ask(cat, discord.dm(cat), "where is the launch?").text
        assert (bot.facts(ann), installation.facts(f"discord:{cat.id}")) == (["User lives in Seoul"], [])
        assert model.refusals == []
