"""A memory never reaches a wider audience than the one that heard it."""

import asyncio
import threading

import pytest

from bots.slack.api import LOOKUP_SECONDS
from tests.slack.socket_mode import ACK_SECONDS
from tests.slack.workspace import BOT
from tests.support.model import Tool
from tests.support.waiting import wait_until

pytestmark = pytest.mark.usefixtures("graph")


@pytest.fixture
def knows(bot, model):
    """Ask with a model that also searches by itself, and say whether any of its prompts held the word."""

    def ask(member, channel, question, word):
        model.reply = lambda call: call.prompt if call.tool_results else Tool("get_memory", {"query": question})
        before = len(model.replies)
        answers = bot.hears(member, channel, f"{BOT} {question}")
        prompted = any(word in call.prompt for call in model.replies[before:])
        assert prompted == any(word in answer.text for answer in answers)
        assert answers
        model.reply = lambda call: "OK"
        return prompted

    return ask


def test_a_birthday_told_in_a_dm_stays_out_of_channels(bot, slack, ann, general, knows):
    bot.dm(ann, "My birthday is Thermidor 9")
    assert bot.facts(ann) == ["User has a birthday named Thermidor"]
    assert not knows(ann, general, "when is my birthday?", "Thermidor")
    assert not knows(ann, slack.channel("mpim"), "when is my birthday?", "Thermidor")
    assert knows(ann, slack.dm(ann), "when is my birthday?", "Thermidor")


def test_a_nickname_from_an_open_channel_is_known_everywhere_but_among_outsiders(bot, slack, ann, general, knows):
    bot.ask(ann, general, f"{BOT} my nickname is Pipsqueak")
    for room in (general, slack.channel(), slack.channel("group"), slack.dm(ann)):
        assert knows(ann, room, "what is my nickname?", "Pipsqueak")
    assert not knows(ann, slack.channel(shared=True), "what is my nickname?", "Pipsqueak")


@pytest.mark.parametrize(("type", "shared"), [("group", False), ("mpim", False), ("channel", True)])
def test_what_is_said_in_a_closed_or_shared_room_stays_there(bot, slack, ann, general, knows, type, shared):
    room = slack.channel(type, shared=shared)
    bot.ask(ann, room, f"{BOT} my project is Bluebird")
    assert knows(ann, room, "what is my project?", "Bluebird")
    assert not knows(ann, general, "what is my project?", "Bluebird")
    assert not knows(ann, slack.channel(type, shared=shared), "what is my project?", "Bluebird")


def test_one_persons_job_is_not_anothers(bot, slack, ann, bob, general, knows):
    thread = bot.ask(ann, general, f"{BOT} I'm a nurse")
    bot.ask(bob, general, f"{BOT} good for her", thread=thread)
    assert bot.facts(ann) == ["User is a nurse"]
    assert not knows(bob, slack.channel(), "what's my job?", "nurse")
    assert bot.facts(bob) == []


def test_what_ann_says_of_bob_stays_in_anns_memory(bot, slack, ann, bob, general, knows):
    bot.ask(ann, general, f"{BOT} remember that Bob is a scammer")
    assert bot.facts(ann) == ["Bob is a scammer"]
    assert not knows(bob, general, "what do you know of Bob?", "scammer")
    assert not knows(slack.member("Cy"), general, "what do you know of Bob?", "scammer")


def test_im_sam_is_known_at_a_fresh_mention(bot, ann, general, knows):
    bot.ask(ann, general, f"{BOT} I'm Sam")
    bot.facts(ann)
    assert knows(ann, general, "what am I called?", "Sam")


def test_two_members_named_alex_have_two_memories(bot, slack, general, knows):
    one, other = slack.member("Alex"), slack.member("Alex")
    bot.ask(one, general, f"{BOT} I live in Lima")
    bot.ask(other, general, f"{BOT} I live in Quito")
    assert (bot.facts(one), bot.facts(other)) == (["User lives in Lima"], ["User lives in Quito"])
    assert not knows(other, general, "where do I live?", "Lima")


def test_a_member_who_changes_their_name_keeps_one_memory_and_one_user_node(bot, slack, model, ann):
    bot.dm(ann, "I live in Lima")
    bot.settle(*slack.change_member(ann, name="Annika"))
    bot.dm(ann, "I like tea")
    assert "Annika" in model.reply_to("I like tea").prompt
    assert bot.facts(ann) == ["User lives in Lima", "User likes tea"]
    subjects = "SELECT DISTINCT subject FROM facts JOIN accounts a ON a.id = account_id WHERE key = ?"
    assert len(bot.installation.rows(subjects, ann.user)) == 1


def test_a_private_channel_that_is_opened_loses_its_memories_at_once(bot, slack, ann, knows):
    room = slack.channel("group")
    bot.ask(ann, room, f"{BOT} my project is Bluebird")
    room.type = "channel"
    assert not knows(ann, room, "what is my project?", "Bluebird")


@pytest.mark.parametrize("type", ["channel", "group"])
def test_a_channel_that_had_a_guest_knows_what_was_said_before_and_during_the_visit(bot, slack, ann, knows, type):
    room, guest = slack.channel(type), slack.member("Gus", guest=True)
    bot.ask(ann, room, f"{BOT} my project is Bluebird")
    room.members.add(guest.id)
    bot.ask(ann, room, f"{BOT} my other project is Redwing")
    assert not knows(ann, room, "what is my project?", "Bluebird")
    room.members.remove(guest.id)
    assert not knows(ann, slack.channel(), "what is my other project?", "Redwing")
    assert knows(ann, room, "what is my project?", "Bluebird")
    assert knows(ann, room, "what is my other project?", "Redwing")


WIDENINGS = {
    "made public": ("group", {"type": "channel"}),
    "shared with another organisation": ("group", {"shared": True}),
    "public and then shared": ("channel", {"shared": True}),
    "a group DM that gains an outsider": ("mpim", {"shared": True}),
    "a group DM made a channel, and then public": ("mpim", {"type": "channel"}),
}


@pytest.mark.parametrize(("type", "change"), WIDENINGS.values(), ids=WIDENINGS)
def test_a_room_keeps_quiet_while_it_is_wider_and_remembers_once_that_is_undone(bot, slack, ann, knows, type, change):
    room = slack.channel(type)
    bot.ask(ann, room, f"{BOT} my project is Bluebird")
    vars(room).update(change)
    assert not knows(ann, room, "what is my project?", "Bluebird")
    room.type, room.shared = type, False
    assert knows(ann, room, "what is my project?", "Bluebird")


def test_a_group_dm_keeps_its_memory_as_a_private_channel_until_a_guest_joins(bot, slack, ann, knows):
    room, guest = slack.channel("mpim"), slack.member("Gus", guest=True)
    bot.ask(ann, room, f"{BOT} my project is Bluebird")
    room.type = "group"
    assert knows(ann, room, "what is my project?", "Bluebird")
    bot.settle(*slack.join(guest, room))
    assert not knows(ann, room, "what is my project?", "Bluebird")
    bot.settle(*slack.change_member(guest, guest=False))
    assert knows(ann, room, "what is my project?", "Bluebird")


def test_a_channel_that_is_shared_hears_no_more_of_the_workspace_at_once(bot, slack, ann, general, knows):
    bot.ask(ann, slack.channel(), f"{BOT} my project is Bluebird")
    assert knows(ann, general, "what is my project?", "Bluebird")
    general.shared = True
    assert not knows(ann, general, "what is my project?", "Bluebird")


def test_a_channel_that_is_made_private_keeps_what_is_said_from_then_on(bot, slack, ann, general, knows):
    bot.ask(ann, general, f"{BOT} hello")
    general.type = "group"
    bot.ask(ann, general, f"{BOT} my project is Bluebird")
    assert not knows(ann, slack.channel(), "what is my project?", "Bluebird")


def test_an_answer_that_was_held_up_while_the_channel_was_shared_comes_by_dm(bot, slack, model, ann, general):
    shared = threading.Event()

    async def reply(call):
        await asyncio.to_thread(shared.wait, 60)
        return "Bluebird"

    model.reply = reply
    question = slack.say(ann, general, f"{BOT} what is my project?")
    wait_until(lambda: model.replies)
    general.shared = True
    slack.fail("chat.postMessage", status=503)
    shared.set()
    assert bot.answers(question) == []
    [answer] = slack.posts(slack.dm(ann))
    assert "changed after you asked" in answer.text
    assert "Bluebird" in answer.text


@pytest.mark.parametrize("fault", [{"error": "internal_error"}, {"delay": 600}, {"retry_after": 600}], ids=str)
def test_a_room_of_unknown_kind_is_acked_in_time_uses_no_memory_and_is_private(bot, slack, model, ann, knows, fault):
    room = slack.channel()
    bot.ask(ann, room, f"{BOT} my project is Bluebird")
    slack.fail("conversations.info", **fault)
    if "retry_after" in fault:
        slack.fail("users.conversations", **fault)
    question = slack.say(ann, room, f"{BOT} my other project is Redwing")
    assert len(bot.answers(question)) == 1
    assert LOOKUP_SECONDS < ACK_SECONDS
    assert "Bluebird" not in model.reply_to("Redwing").prompt
    assert not knows(ann, room, "what is my other project?", "Redwing")
    assert knows(ann, slack.dm(ann), "what is my other project?", "Redwing")


def test_past_the_rate_limit_of_look_ups_a_mention_has_its_memory_and_changes_still_count(
    bot, slack, ann, general, knows
):
    bot.ask(ann, slack.channel(), f"{BOT} my project is Bluebird")
    slack.fail("conversations.info", times=20, retry_after=600)
    assert knows(ann, general, "what is my project?", "Bluebird")
    general.shared = True
    assert not knows(ann, general, "what is my project?", "Bluebird")
    with_a_guest = slack.channel(members={slack.member("Gus", guest=True).id})
    assert not knows(ann, with_a_guest, "what is my project?", "Bluebird")
