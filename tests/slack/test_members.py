"""Guests, outsiders and moderators."""

import re

import pytest

from tests.slack.workspace import BOT
from tests.support.waiting import wait_until

pytestmark = pytest.mark.usefixtures("graph")


@pytest.fixture
def hears_the_workspace(bot, slack, model, ann):
    model.reply = lambda call: "OK"
    bot.slash(ann, slack.channel(), "/remember my project is Bluebird")

    def ask(channel):
        bot.ask(ann, channel, f"{BOT} what is my project?")
        return "Bluebird" in model.replies[-1].prompt

    return ask


@pytest.mark.parametrize("type", ["channel", "group"])
def test_a_channel_has_outsiders_from_when_a_guest_joins_until_they_leave(slack, hears_the_workspace, type):
    room, guest = slack.channel(type), slack.member("Gus", guest=True)
    assert hears_the_workspace(room)
    room.members.add(guest.id)
    assert not hears_the_workspace(room)
    room.members.remove(guest.id)
    assert hears_the_workspace(room)


def test_a_member_who_is_made_a_guest_counts_at_once(bot, slack, bob, general, hears_the_workspace):
    bot.settle(*slack.join(bob, general))
    assert hears_the_workspace(general)
    bot.settle(*slack.change_member(bob, guest=True))
    assert not hears_the_workspace(general)
    bot.settle(*slack.change_member(bob, guest=False))
    assert hears_the_workspace(general)


def test_a_large_channel_is_listed_again_only_when_it_changes(bot, slack, ann, general, hears_the_workspace):
    general.members |= {ann.id, *(slack.member("One of many").id for _ in range(1_100))}
    wait_until(lambda: hears_the_workspace(general))  # The first listing may outlast a message's deadline.
    slack.calls.clear()
    assert hears_the_workspace(general)
    assert not {"conversations.members", "users.list"} & set(dict(slack.calls))
    general.members.remove(max(general.members))
    bot.settle(*slack.join(slack.member("Gus", guest=True), general))
    assert not hears_the_workspace(general)


def test_a_channel_whose_members_cannot_be_listed_uses_no_memory(slack, general, hears_the_workspace):
    slack.fail("conversations.members", error="fetch_members_failed")
    assert not hears_the_workspace(general)


def test_an_outsider_has_a_memory_of_their_own_in_the_shared_channel(bot, slack, model, ann):
    room, olga = slack.channel(shared=True), slack.member("Olga", team="T0OTHER")
    bot.ask(olga, room, f"{BOT} my project is Redwing")
    assert "Redwing" in bot.ask(olga, room, f"{BOT} what is my project?").text
    assert "Redwing" not in bot.ask(ann, room, f"{BOT} what is my project?").text
    recalled = bot.ask(olga, room, f"{BOT} /recall project")
    [why] = bot.click(olga, recalled, "Why")
    assert (recalled.only_for, why.only_for) == (olga.id, olga.id)


def test_only_a_moderator_makes_a_note_workspace_wide_and_only_full_members_hear_it(bot, slack, ann, general):
    def widened_by(member):
        [saved] = bot.slash(member, general, "/memory note the gate code is Ostrich")
        note = re.search(r"m\d+", saved.text)[0]
        return note, "is now a note for the whole" in bot.slash(member, general, f"/memory share {note}")[0].text

    admin, owner = slack.member("Ada", admin=True), slack.member("Owen", owner=True)
    assert not widened_by(ann)[1]
    notes = dict(map(widened_by, (admin, owner)))
    assert list(notes.values()) == [True, True]
    assert "Ostrich" in bot.dm(ann, "what is the gate code?").text
    assert "Ostrich" not in bot.dm(slack.member("Gus", guest=True), "what is the gate code?").text
    olga = slack.member("Olga", team="T0OTHER")
    assert "Ostrich" not in bot.ask(olga, slack.channel("im", member=olga), "what is the gate code?").text
    admin.admin = False
    assert not widened_by(admin)[1]
    assert "Erased" in bot.slash(owner, general, f"/forget {' '.join(notes)}")[0].text
