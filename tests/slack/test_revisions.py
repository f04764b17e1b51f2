"""Erasing from Slack: by command, and by editing or deleting a message."""

import pytest

from tests.slack import screen
from tests.slack.workspace import BOT, URL
from tests.support.bot import Gate
from tests.support.waiting import wait_until

pytestmark = pytest.mark.usefixtures("graph")


def gone(bot, word):
    wait_until(lambda: not bot.installation.rows("SELECT 1 FROM jobs WHERE queue IN ('erase', 'purge', 'scrub')"))
    return not bot.has_on_disk(word)


def test_forget_in_a_thread_does_what_the_slash_command_does(bot, slack, model, ann, general):
    thread = bot.ask(ann, general, f"{BOT} I like Zorblat")
    assert bot.facts(ann) == ["User likes Zorblat"]
    assert bot.has_on_disk("Zorblat")
    [by_slash] = bot.slash(ann, general, "/forget Zorblat")
    asked = bot.ask(ann, general, f"{BOT} /forget Zorblat", thread=thread)
    assert (asked.text, asked.thread, asked.only_for) == (by_slash.text, thread.thread, ann.id)
    assert "Erased" in bot.ask(ann, general, f"{BOT} /forget yes", thread=thread).text
    assert not bot.has_on_disk("Zorblat")
    bot.ask(ann, general, "what do I like?", thread=thread)
    assert "Zorblat" not in model.reply_to("what do I like").prompt


def test_why_has_a_heading_and_links_to_the_message(bot, slack, ann, general):
    said = slack.say(ann, general, f"{BOT} I live in Lima")
    bot.answers(said)
    bot.facts(ann)
    [listed] = bot.slash(ann, general, "/memory")
    [why] = bot.click(ann, listed, "Why", beside="Lima")
    assert screen.links(why.blocks) == [f"{URL}archives/{general.id}/p{said.ts.replace('.', '')}"]
    assert [{"type": "text", "text": "Learned from", "style": {"bold": True}}] in [
        line[:1] for line in screen.lines(why.blocks)
    ]


@pytest.mark.parametrize(("room", "word"), [("dm", "Quuxville"), ("channel", "Frobton")])
def test_an_edit_replaces_the_memory_and_gets_no_second_answer(bot, slack, ann, general, room, word):
    said = slack.say(ann, slack.dm(ann) if room == "dm" else general, f"{BOT} I live in {word}")
    bot.answers(said)
    assert bot.facts(ann) == [f"User lives in {word}"]
    bot.settle(*slack.edit(said, f"{BOT} I live in Lima"))
    assert bot.facts(ann) == ["User lives in Lima"]
    assert len(bot.answers(said)) == 1
    assert gone(bot, word)


def test_edits_that_overtake_their_message_leave_the_last_text_answered_once(bot, slack, ann):
    said = slack.add_message(slack.dm(ann), ann.id, "I like Plugh")
    original = said.json()
    first = {"subtype": "message_changed", "ts": f"{float(said.ts) + 0.000_01:.6f}", "previous_message": original}
    bot.settle(*slack.edit(said, "I like tea"))
    bot.settle(*slack.message_event(said.channel, first | {"message": original | {"text": "I like Plugh tea"}}))
    bot.settle(*slack.message_event(said.channel, original))
    assert len(bot.answers(said)) == 1
    assert bot.stored(ann) == ["I like tea"]
    assert gone(bot, "Plugh")


def test_an_edit_that_adds_the_mention_is_answered_once(bot, slack, ann, general):
    said = slack.say(ann, general, "I like tea")
    said.envelopes += slack.edit(said, f"{BOT} I like tea")
    assert len(bot.answers(said)) == 1
    assert bot.stored(ann) == ["I like tea"]


def test_an_edit_of_talk_in_the_channel_is_not_kept(bot, slack, ann, general):
    bot.settle(*slack.edit(slack.say(ann, general, "lunch?"), "Xyzzy for lunch?"))
    assert slack.calls_about(ann, general) == []
    assert not bot.has_on_disk("Xyzzy")


@pytest.mark.parametrize(("room", "word"), [("dm", "Gribble"), ("channel", "Snorkum")], ids=["deleted", "tombstone"])
def test_deleting_a_message_erases_it(bot, slack, ann, general, room, word):
    said = slack.say(ann, slack.dm(ann) if room == "dm" else general, f"{BOT} I like {word}")
    bot.answers(said)
    assert bot.facts(ann) == [f"User likes {word}"]
    bot.settle(*slack.delete(said))
    assert gone(bot, word)
    assert bot.facts(ann) == []


def test_a_deletion_that_overtakes_its_message_keeps_it_out(bot, slack, ann):
    said = slack.add_message(slack.dm(ann), ann.id, "I like Wibble")
    bot.settle(*slack.delete(said))
    bot.settle(*slack.message_event(said.channel, said.json()))
    assert slack.posts(said.channel) == []
    assert not bot.has_on_disk("Wibble")


def test_a_message_that_is_deleted_during_its_turn_gets_no_answer(bot, slack, model, ann):
    model.reply = gate = Gate(lambda call: "Blorp is fine")
    said = slack.say(ann, slack.dm(ann), "I like Blorp")
    wait_until(lambda: gate.reached)
    bot.settle(*slack.delete(said))
    gate.is_open = True
    assert "Blorp" not in bot.dm(ann, "/recall like").text
    assert gone(bot, "Blorp")


def test_deleting_the_bots_answer_erases_that_alone(bot, slack, model, ann):
    model.reply = lambda call: "Try Vexillum"
    bot.settle(*slack.delete(bot.dm(ann, "name a word")))
    assert gone(bot, "Vexillum")
    assert bot.stored(ann) == ["name a word"]


def test_a_message_is_erased_under_the_new_id_of_its_channel(bot, slack, ann):
    old = slack.channel("group")
    said = slack.say(ann, old, f"{BOT} I like Krendle")
    bot.answers(said)
    said.channel = slack.channel("group", shared=True, messages=old.messages)
    bot.settle(*slack.tell({"type": "channel_id_changed", "old_channel_id": old.id, "new_channel_id": said.channel.id}))
    bot.settle(*slack.delete(said))
    assert gone(bot, "Krendle")
