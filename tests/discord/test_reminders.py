"""Reminders on Discord."""

from tests.discord.loopback.world import BOT, VIEW
from tests.discord.stage import id_in
from tests.support.waiting import wait_until


def reminder_in(channel):
    def found():
        return [post for post in channel.posts if "⏰" in post.content]

    wait_until(found)
    [post] = found()
    return post


def test_a_reminder_comes_in_its_channel_without_the_commands_token_and_pings_its_owner_alone(
    stage, discord, ann, bob, general
):
    discord.command(ann, general, "/memory reminders add", when="in 1 second", text=f"tell {bob} and @everyone")
    post = reminder_in(general)

    assert post.mentions == [ann]
    assert len(discord.rest.violations) == 1
    discord.rest.violations.clear()
    discord.click(ann, post, "Snooze 1 hour")
    wait_until(
        lambda: stage.installation.rows("SELECT 1 FROM jobs WHERE queue = 'remind' AND payload ->> 'state' IS NULL")
    )
    assert not stage.installation.rows(
        "SELECT 1 FROM jobs WHERE queue = 'remind' AND CAST(payload AS TEXT) LIKE '%token%'"
    )


def test_a_reminder_comes_by_dm_if_it_was_set_there_or_its_channel_has_changed(discord, ann, bob, dm):
    closed = discord.private_channel()
    discord.say(ann, dm, "remind me in 1 second to make tea")
    discord.ask(bob, closed, f"{BOT} /memory remind in 4 seconds ask about the merger")
    discord.change(closed, deny={}, allow={BOT: VIEW})

    assert "make tea" in reminder_in(dm).content
    assert "merger" in reminder_in(discord.dm(bob)).content
    assert not any("⏰" in post.content for post in closed.posts)


def test_a_digest_is_scheduled_from_the_menu(discord, ann, dm):
    assert "Your next catch-up" in discord.command(ann, dm, "/memory reminders digest", when="every weekday at 9").text


def test_a_reminder_is_changed_from_the_menu_by_the_commands_that_its_list_names(discord, ann, dm):
    reminder = id_in(discord.command(ann, dm, "/memory reminders add", when="25 March 6pm", text="book the hall"))

    assert "`/memory reminders move ID WHEN`" in discord.command(ann, dm, "/memory reminders list").text
    assert "03-26 18:00" in discord.command(ann, dm, "/memory reminders move", when="26 March", id=reminder).text
    assert "03-26 19:00" in discord.command(ann, dm, "/memory reminders snooze", when="1 hour").text
    assert "I cancelled" in discord.command(ann, dm, "/memory reminders cancel hall").text
