"""/remember, /recall and /memory, as slash commands and as messages."""

import pytest

from tests.slack.socket_mode import Envelope
from tests.slack.workspace import BOT


def test_a_note_is_saved_and_recalled_so_that_only_its_owner_sees_it(bot, model, ann, general):
    [saved] = bot.slash(ann, general, "/remember I take my tea with *honey* &amp; lemon")
    [recalled] = bot.slash(ann, general, "/recall tea")
    assert "in this workspace" in saved.text
    assert "I take my tea with *honey* & lemon" in recalled.text
    assert (saved.only_for, recalled.only_for) == (ann.id, ann.id)
    assert model.replies == []


def test_another_member_recalls_nothing_of_it(bot, ann, bob, general):
    bot.slash(ann, general, "/remember the locker code is 4711")
    [recalled] = bot.slash(bob, general, "/recall locker code")
    assert recalled.text == "I couldn't find any matching memories. Try different words."


def test_help_is_formatted_and_private(bot, ann, general):
    [shown] = bot.slash(ann, general, "/memory help")
    assert "/recall WORDS searches" in shown.text
    assert "`" not in shown.text
    assert shown.only_for == ann.id


def test_a_note_takes_the_audience_of_the_room_that_it_is_typed_in(bot, slack, ann, bob):
    rooms = {
        slack.dm(ann): "Saved. I'll use it only in private",
        slack.channel("group"): "in this channel or in our DMs",
        slack.channel(has_bot=False): "in this workspace",
        slack.channel("group", has_bot=False): "can't tell",
        slack.channel("im", member=bob, has_bot=False): "can't tell",
    }
    for room, promise in rooms.items():
        [saved] = bot.slash(ann, room, "/remember I like tea")
        assert promise in saved.text
        assert saved.only_for == ann.id


def test_a_command_that_is_delivered_twice_is_run_once(bot, slack, ann, general):
    [sent] = slack.slash(ann, general, "/remember I like tea").envelopes
    bot.settle(sent, slack.deliver(Envelope(sent.type, sent.payload)))
    assert len(slack.posts(general)) == 1
    assert bot.stored(ann) == ["I like tea"]


def test_memory_new_starts_a_fresh_conversation_in_the_dm(bot, slack, model, ann):
    model.reply = lambda call: "OK"
    bot.dm(ann, "I like tea")
    bot.slash(ann, slack.dm(ann), "/memory new")
    bot.dm(ann, "which tea do I like?")
    call = model.reply_to("which tea")
    assert [message["role"] for message in call.body["messages"]] == ["system", "user"]
    assert "I like tea" in call.prompt


def test_a_command_in_a_thread_is_answered_there_for_the_asker_alone(bot, model, ann, general):
    bot.dm(ann, "My birthday is Thermidor 9")
    thread = bot.ask(ann, general, f"{BOT} hello")
    recalled = bot.ask(ann, general, f"{BOT} /recall birthday", thread=thread)
    assert "Thermidor" in recalled.text
    assert (recalled.thread, recalled.only_for) == (thread.thread, ann.id)
    bot.ask(ann, general, "and what now?", thread=thread)
    assert "Thermidor" not in model.reply_to("what now").prompt
    assert "/recall" not in model.reply_to("what now").prompt


def test_a_command_in_a_mention_is_answered_beside_it(bot, ann, general):
    assert "Saved" in bot.ask(ann, general, f"{BOT} /remember I like tea").text
    recalled = bot.ask(ann, general, f"{BOT} /recall tea")
    assert "I like tea" in recalled.text
    assert (recalled.thread, recalled.only_for) == (None, ann.id)


def test_a_private_result_that_cannot_be_ephemeral_comes_by_dm(bot, slack, ann, general):
    bot.dm(ann, "I like tea")
    slack.fail("chat.postEphemeral", error="user_not_in_channel")
    assert bot.hears(ann, general, f"{BOT} /recall tea") == []
    by_dm = slack.posts(slack.dm(ann))[-1]
    assert by_dm.text.startswith("I couldn't reply where you asked")
    assert "I like tea" in by_dm.text


def test_a_private_result_with_no_private_way_is_not_shown(bot, slack, ann, general):
    bot.slash(ann, slack.dm(ann), "/remember I like tea")
    slack.fail("chat.postEphemeral", error="user_not_in_channel")
    slack.fail("conversations.open", error="user_disabled")
    assert bot.hears(ann, general, f"{BOT} /recall tea") == []
    assert "chat.postMessage" not in dict(slack.calls)


def test_an_expired_response_url_gives_way_to_an_ephemeral_message(bot, slack, ann, general):
    slack.fail("response_url", status=404)
    [shown] = bot.slash(ann, general, "/memory help")
    assert shown.only_for == ann.id


def test_a_result_that_needs_two_messages_is_private_in_both(bot, ann, general):
    for number in range(10):
        bot.slash(ann, general, f"/remember tea {number} " + "*_" * 150 + "~" * 40)
    for parts in (bot.slash(ann, general, "/recall tea"), bot.hears(ann, general, f"{BOT} /recall tea")):
        assert len(parts) > 1
        assert {part.only_for for part in parts} == {ann.id}
        assert "".join(part.text for part in parts).count("*_" * 150) == 10


@pytest.mark.parametrize("way", ["slash", "mention", "dm"])
def test_a_remembered_ping_or_address_is_shown_as_text(bot, slack, ann, bob, general, way):
    note = f"alarm: <!channel> @everyone {bob.mention} &lt;@U1&gt; <https://a.example/x> <http://b.example|b.example>"
    bot.slash(ann, general, f"/remember {note}")
    if way == "slash":
        [recalled] = bot.slash(ann, general, "/recall alarm")
    else:
        recalled = bot.ask(ann, general if way == "mention" else slack.dm(ann), f"{BOT} /recall alarm")
    assert "alarm: @channel @everyone @Bob <@U1> https://a.example/x b.example" in recalled.text.replace("\u200b", "")
    assert slack.violations == []


@pytest.mark.parametrize("method", ["response_url", "chat.postEphemeral"])
def test_an_ephemeral_result_whose_connection_drops_is_shown_once(bot, slack, ann, general, method):
    slack.fail(method, drop="after")
    if method == "response_url":
        assert len(bot.slash(ann, general, "/memory help")) == 1
    else:
        assert len(bot.hears(ann, general, f"{BOT} /memory help")) == 1
    assert slack.posts(slack.dm(ann)) == []
