"""Messages that Discord never delivered. These tests stop the bot, so they have one of their own."""

import signal

import pytest

from tests.discord.loopback.world import BOT, snowflake
from tests.discord.stage import _SHORTER_PAUSES, staged
from tests.discord.test_permissions import open_without_history, staff_channel
from tests.support.waiting import wait_until

DAY = 24 * 3600 * 1000 << 22
"""As a difference of ids."""


@pytest.fixture(scope="module")
def shared_stage(tmp_path_factory):
    with staged(tmp_path_factory.mktemp("catch_up"), WHILOM_EMBEDDED_GRAPH="false") as stage:
        yield stage


@pytest.fixture(autouse=True)
def echo(stage):
    stage.model.reply = lambda call: f"You said: {call.said}"


def last_seen(stage, channel):
    rows = stage.installation.rows("SELECT value FROM kept WHERE key LIKE ?", f"% last saw in %:{channel.id}")
    return int(rows[0][0].split()[0]) if rows else None


def meet(stage, person, channel, **details):
    said = stage.discord.say(person, channel, f"{BOT} hello", **details)
    stage.discord.answers(said)
    wait_until(lambda: last_seen(stage, channel) == said.id)
    stage.settle()


def echoes(channel):
    """The last word of each message that was answered. A reply to a burst has a line for each."""
    return [line.split()[-1] for post in channel.posts for line in post.text.splitlines()]


def test_what_was_sent_while_the_bot_was_off_is_answered_once_in_order_and_in_its_own_room(
    stage, discord, model, ann, bob, dm, general
):
    left, gone, old_dm, new_channel = discord.person("Cy"), discord.channel(), discord.dm(bob), discord.channel()
    for channel in (dm, general, gone):
        meet(stage, ann, channel)
    meet(stage, bob, old_dm, id=snowflake() - 2 * DAY)
    discord.ask(ann, dm, "my pet is an okapi")
    stage.settle()
    stage.whilom.kill()

    for text in ("one", "two"):
        discord.say(ann, dm, text)
    in_channel = discord.say(ann, general, f"{BOT} which pet")
    for number in range(120):
        discord.say(bob, general, f"chatter {number}")
    discord.say(left, general, f"{BOT} farewell")
    discord.guild.strangers.append(left)
    discord.say(bob, old_dm, "stale", id=snowflake() - DAY - DAY // 24)
    discord.say(bob, old_dm, "fresh")
    discord.say(ann, new_channel, f"{BOT} unknown")
    del discord.channels[gone.id]
    stage.start()
    live = discord.say(ann, dm, "three")

    wait_until(lambda: last_seen(stage, dm) == live.id and last_seen(stage, gone) is None)
    wait_until(lambda: len(general.posts) == len(old_dm.posts) == 2)
    stage.settle()
    assert echoes(dm) == ["hello", "okapi", "one", "two", "three"]
    assert (echoes(general), echoes(old_dm), echoes(new_channel)) == (["hello", "pet"], ["hello", "fresh"], [])
    assert general.posts[-1].reply_to is in_channel
    assert not any("okapi" in call.prompt for call in model.replies if "which pet" in call.said)
    assert not any("chatter" in text for text in stage.installation.texts())

    assert stage.whilom.stop(signal.SIGTERM) == 0
    stage.installation.rows("UPDATE kept SET value = '1' WHERE key LIKE ?", f"% last saw in %:{dm.id}")
    stage.start()
    discord.ask(ann, dm, "four")
    stage.settle()
    assert echoes(dm) == ["hello", "okapi", "one", "two", "three", "four"]


def test_a_missed_message_stays_private_if_its_channel_was_opened_meanwhile(stage, discord, ann, dm):
    opened, public, _ = channels = [staff_channel(discord) for _ in range(3)]
    for channel in channels:
        meet(stage, ann, channel)

    with discord.gateway_away():
        discord.gateway.sessions.clear()
        for channel, pet in zip(channels, ("okapi", "tapir", "quokka"), strict=True):
            discord.say(ann, channel, f"{BOT} my pet is the {pet}")
        open_without_history(discord, opened)
        discord.change(public, deny={})

    wait_until(lambda: all(len(channel.posts) == 2 for channel in channels))
    stage.settle()
    assert [echoes(channel)[-1] for channel in channels] == ["DM.", "DM.", "quokka"]
    assert {"okapi", "tapir"} < set(echoes(dm))
    assert "okapi" not in stage.prompt_for(ann, opened, "what is my pet?")
    assert "tapir" not in stage.prompt_for(ann, public, "what is my pet?")


def test_what_was_sent_after_the_session_had_expired_is_answered(stage, discord, ann, dm):
    meet(stage, ann, dm)

    with discord.gateway_away():
        discord.gateway.sessions.clear()
        said = discord.say(ann, dm, "anybody?")

    assert discord.answers(said)[0].text == "You said: anybody?"


def test_if_the_history_cannot_be_read_live_messages_are_answered_and_the_missed_ones_later(stage, discord, ann, dm):
    meet(stage, ann, dm)
    seen = last_seen(stage, dm)
    stage.whilom.kill()
    discord.say(ann, dm, "missed")
    outage = discord.fault(f"GET .*{dm.id}/messages", 503, times=10_000)
    stage.installation.patch(_SHORTER_PAUSES + "from bots.discord import catch_up\ncatch_up.RETRY_SECONDS = 0.2")
    stage.start()

    discord.ask(ann, dm, "live")
    stage.settle()
    assert last_seen(stage, dm) == seen
    outage.released = True

    wait_until(lambda: len(dm.posts) == 3)
    stage.settle()
    assert echoes(dm) == ["hello", "live", "missed"]
