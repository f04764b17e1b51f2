"""What the bot takes to be addressed to it, and where it answers."""

from datetime import UTC, datetime

import pytest

from tests.slack.socket_mode import Envelope
from tests.slack.workspace import BOT, TEAM, Member
from tests.support.waiting import wait_until


def test_a_dm_is_answered_in_the_dm(bot, ann):
    bot.dm(ann, "I like green tea")
    answer = bot.dm(ann, "which tea do I like?")
    assert "green tea" in answer.text
    assert (answer.thread, answer.only_for) == (None, None)


def test_a_thread_in_a_dm_is_answered_in_that_thread(bot, ann):
    first = bot.dm(ann, "hello")
    assert bot.dm(ann, "about that", thread=first).thread == first.ts


@pytest.mark.parametrize("type", ["channel", "group", "mpim"])
def test_a_mention_is_answered_in_a_thread_and_so_is_its_follow_up(bot, slack, model, ann, type):
    room = slack.channel(type)
    model.reply = lambda call: f"You said {call.said}"
    mention = slack.say(ann, room, f"{BOT} name a city")
    [answer] = bot.answers(mention)
    follow_up = bot.ask(ann, room, "another one", thread=mention)
    assert (answer.text, answer.thread) == ("You said name a city", mention.ts)
    assert (follow_up.text, follow_up.thread) == ("You said another one", mention.ts)
    assert "You said name a city" in model.reply_to("another one").prompt


def test_a_follow_up_that_comes_right_behind_the_mention_is_answered_after_it(bot, slack, model, ann, general):
    model.reply = lambda call: call.said
    slack.fail("conversations.info", delay=0.5)
    mention = slack.say(ann, general, f"{BOT} one")
    bot.answers(slack.say(ann, general, "two", thread=mention))
    assert "\n".join(answer.text for answer in bot.answers(mention)) == "one\ntwo"


def test_a_slow_look_up_does_not_reorder_a_dm(bot, slack, ann):
    slack.fail("users.info", delay=0.5)
    messages = [slack.say(ann, slack.dm(ann), text) for text in ("one", "two", "three")]
    bot.settle(*(envelope for message in messages for envelope in message.envelopes))
    assert bot.stored(ann) == ["one", "two", "three"]


@pytest.mark.usefixtures("graph")
def test_once_another_human_writes_in_the_thread_it_takes_a_mention(bot, ann, bob, general):
    thread = bot.ask(ann, general, f"{BOT} hello")
    assert bot.hears(bob, general, "butting in about quokkas", thread=thread) == []
    assert bot.hears(ann, general, "quokkas indeed, Bob", thread=thread) == []
    assert bot.ask(ann, general, f"{BOT} still there?", thread=thread).thread == thread.thread
    assert bot.hears(ann, general, "more quokkas", thread=thread) == []
    assert not bot.has_on_disk("quokkas")


def test_in_a_thread_that_another_human_began_it_takes_a_mention(bot, slack, ann, bob, general):
    thread = slack.say(bob, general, "lunch?")
    assert bot.ask(ann, general, f"{BOT} where shall we eat?", thread=thread).thread == thread.ts
    assert bot.hears(ann, general, "fine by you?", thread=thread) == []


def test_a_human_who_wrote_far_down_the_thread_before_the_mention_counts(bot, slack, ann, bob, general):
    thread = slack.say(ann, general, "notes")
    for number in range(20):
        slack.say(ann, general, f"note {number}", thread=thread)
    bot.hears(bob, general, "nice", thread=thread)
    bot.ask(ann, general, f"{BOT} hello", thread=thread)
    assert bot.hears(ann, general, "thanks", thread=thread) == []


def test_a_human_whose_message_never_reached_the_bot_counts(bot, slack, ann, bob, general):
    thread = bot.ask(ann, general, f"{BOT} hello")
    slack.add_message(general, bob.id, "said while the bot was off", thread=thread.thread)
    assert bot.hears(ann, general, "thanks", thread=thread) == []


def test_another_bot_in_the_thread_is_no_human(bot, slack, ann, general):
    alert = slack.say(slack.member("Alerts", is_bot=True), general, "the disk is full")
    bot.ask(ann, general, f"{BOT} what now?", thread=alert)
    assert bot.ask(ann, general, "and then?", thread=alert).thread == alert.ts


def test_a_follow_up_that_opens_with_another_name_is_not_for_the_bot(bot, ann, bob, general):
    thread = bot.ask(ann, general, f"{BOT} hello")
    assert bot.hears(ann, general, f"{bob.mention} look at this", thread=thread) == []
    assert bot.ask(ann, general, f"what would {bob.mention} say?", thread=thread)
    assert bot.stored(ann) == ["hello", "what would @Bob say?"]


@pytest.mark.usefixtures("graph")
def test_talk_in_the_channel_is_neither_answered_nor_kept_nor_looked_into(bot, slack, ann, general):
    chatter = slack.say(ann, general, "wombats, <!channel>")
    assert bot.hears(ann, general, "more wombats", thread=chatter) == []
    assert slack.calls_about(ann, general) == []
    assert not bot.has_on_disk("wombats")
    assert not bot.has_on_disk(ann.id)


@pytest.mark.usefixtures("graph")
def test_another_bot_gets_silence_and_nothing_is_stored(bot, slack, ann, general):
    other = slack.member("Echo", is_bot=True)
    thread = bot.ask(ann, general, f"{BOT} hello")
    assert bot.hears(other, general, f"{BOT} beep numbat", thread=thread) == []
    assert bot.hears(other, general, f"{BOT} beep numbat", subtype="bot_message") == []
    assert bot.hears(other, general, f"{BOT} beep numbat", subtype="file_share", bot_id=None) == []
    assert bot.hears(Member("USLACKBOT", "Slackbot"), general, f"Reminder: {BOT} numbat") == []
    assert not bot.has_on_disk("numbat")


@pytest.mark.parametrize("subtype", ["channel_join", "channel_topic", "pinned_item"])
def test_a_notice_is_no_message(bot, ann, general, subtype):
    assert bot.hears(ann, general, f"{BOT} was named in a notice", subtype=subtype) == []


@pytest.mark.parametrize("subtype", ["file_share", "me_message", "thread_broadcast"])
def test_a_dm_with_a_subtype_of_speech_is_answered(bot, ann, subtype):
    assert bot.dm(ann, "here is my plan", subtype=subtype).text
    assert bot.stored(ann) == ["here is my plan"]


def test_a_bare_mention_gets_a_hint_and_begins_a_thread(bot, ann, general):
    hint = bot.ask(ann, general, BOT)
    assert "I didn't see any text" in hint.text
    assert bot.ask(ann, general, "oh, sorry", thread=hint)


@pytest.mark.usefixtures("graph")
def test_both_events_of_a_mention_and_their_redelivery_make_one_reply_and_one_episode(bot, slack, model, ann, general):
    mention = slack.say(ann, general, f"{BOT} I live in Tromso")
    assert [envelope.payload["event"]["type"] for envelope in mention.envelopes] == ["app_mention", "message"]
    mention.envelopes += [slack.deliver(Envelope(sent.type, sent.payload)) for sent in mention.envelopes]
    assert len(bot.answers(mention)) == 1
    assert bot.facts(ann) == ["User lives in Tromso"]
    assert bot.stored(ann) == ["I live in Tromso"]
    assert len(model.replies) == 1


def test_a_link_preview_during_the_turn_makes_no_second_reply(bot, slack, model, ann):
    model.reply_seconds = 0.3
    message = slack.say(ann, slack.dm(ann), "read <https://a.example>")
    changed = {"subtype": "message_changed", "ts": "1.000001", "previous_message": message.json()}
    changed["message"] = message.json() | {"attachments": [{"title": "A page"}]}
    message.envelopes += slack.message_event(message.channel, changed)
    assert len(bot.answers(message)) == 1
    assert bot.stored(ann) == ["read https://a.example"]


def test_an_event_of_no_interest_is_acked(bot, slack):
    envelope = slack.event({"type": "app_home_opened", "user": "U1", "tab": "messages"})
    assert wait_until(lambda: envelope.acked)


def test_the_operator_is_told_when_slack_drops_events(bot, slack):
    notice = {"type": "app_rate_limited", "team_id": TEAM, "minute_rate_limited": 1518467820}
    bot.settle(slack.deliver(Envelope("events_api", notice)))
    wait_until(lambda: f"Slack is dropping events because {TEAM}" in bot.running.stderr)


@pytest.mark.usefixtures("graph")
def test_the_profile_gives_the_name_zone_and_locale_so_tomorrow_is_the_next_day_in_seoul(bot, slack, model):
    minji = slack.member("Minji", zone="Asia/Seoul", locale="ko-KR")
    bot.dm(minji, "I fly to Jeju tomorrow", at=datetime(2026, 3, 1, 15, 30, tzinfo=UTC))
    assert "2026-03-02 00:30" in model.reply_to("Jeju").prompt
    assert bot.facts(minji) == ["User flies to Jeju on 2026-03-03"]
    profile = bot.installation.rows("SELECT name, zone, locale FROM accounts WHERE key = ?", minji.user)
    assert profile == [("Minji", "Asia/Seoul", "ko-KR")]


def test_a_message_is_answered_even_if_the_profile_cannot_be_had(bot, slack, ann):
    slack.fail("users.info", status=503)
    assert bot.dm(ann, "hello").text


def test_a_stored_message_links_to_its_source(bot, slack, ann, general):
    mention = slack.say(ann, general, f"{BOT} link me")
    bot.answers(mention)
    [(link,)] = bot.installation.rows("SELECT link FROM messages WHERE text = 'link me'")
    assert link == f"https://acme.slack.example/archives/{general.id}/p{mention.ts.replace('.', '')}"
