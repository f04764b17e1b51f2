"""Reminders on Slack."""

import pytest

from tests.slack.workspace import BOT
from tests.support.waiting import wait_until


def reminder_in(slack, channel):
    def found():
        return [post for post in slack.posts(channel) if "⏰" in post.text]

    wait_until(found)
    [post] = found()
    return post


@pytest.mark.parametrize("by_command", [True, False])
def test_a_reminder_comes_in_its_channel_and_pings_its_owner_alone(bot, slack, ann, bob, general, by_command):
    subject = f"in 1 second to tell <@{bob.id}> and <!channel>"
    if by_command:
        bot.slash(ann, general, f"/memory remind {subject}")
    else:
        bot.hears(ann, general, f"{BOT} remind me {subject}")
    post = reminder_in(slack, general)

    assert post.only_for is None
    assert set(slack.violations) == {f"ping: <@{ann.id}"}
    slack.violations.clear()
    [snoozed] = bot.click(ann, post, "Snooze 1 hour")
    assert ("is now set for" in snoozed.text, snoozed.only_for) == (True, ann.id)
    assert not bot.installation.rows(
        "SELECT 1 FROM jobs WHERE queue = 'remind' AND CAST(payload AS TEXT) LIKE '%http%'"
    )


def test_a_reminder_in_a_channel_without_the_bot_comes_by_dm_as_its_confirmation_says(bot, slack, ann):
    [confirmation] = bot.slash(ann, slack.channel(has_bot=False), "/memory remind in 1 second tea")

    assert "If I can't post here, I'll send it by DM" in confirmation.text
    assert "tea" in reminder_in(slack, slack.dm(ann)).text


def test_a_reminder_comes_by_dm_if_it_was_set_there_or_its_channel_has_changed(bot, slack, ann, bob):
    closed = slack.channel("group")
    bot.slash(ann, slack.dm(ann), "/memory remind in 1 second tea")
    bot.slash(bob, closed, "/memory remind in 4 seconds ask about the merger")
    closed.type = "channel"

    assert "tea" in reminder_in(slack, slack.dm(ann)).text
    moved = reminder_in(slack, slack.dm(bob)).text
    assert moved.startswith("I couldn't post this in the channel where you set it")
    assert "merger" in moved
    assert all(post.only_for for post in slack.posts(closed))
