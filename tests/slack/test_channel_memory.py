"""A team turns on channel memory. These tests stop the bot, so they have one of their own."""

from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest

from bots.slack import fairness
from bots.slack.api import web_client
from bots.slack.settings import SlackSettings
from tests.slack import payloads, screen
from tests.slack.bot import Bot
from tests.slack.conftest import SHORTEN_WAITS
from tests.slack.server import LoopbackSlack
from tests.slack.workspace import BOT, BOT_TOKEN, TEAM, URL
from tests.support.process import Installation
from tests.support.waiting import wait_until

QUICKER = """
from bots.slack import channels, fairness
from core.storage.journal import jobs
channels.ECHO_SECONDS = 1
fairness.BACKGROUND_CALLS_PER_MINUTE = 1000
jobs.LEASE /= 2
"""
DECISION, QUESTION = "We decided that the price is nineteen florins", "what did we decide about the price?"


@pytest.fixture(scope="module")
def shared_bots(tmp_path_factory, shared_model):
    settings = shared_model.env | {"WHILOM_EMBEDDED_GRAPH": "false", "WHILOM_SLACK_STREAMING": "false"}
    with (
        LoopbackSlack(rate_limits=False) as slack,
        Installation(tmp_path_factory.mktemp("channels"), **settings) as installation,
    ):
        installation.patch(SHORTEN_WAITS + QUICKER)
        bot = Bot(installation, slack).start()
        yield lambda has_graph: bot


@pytest.fixture
def ada(slack):
    return slack.member("Ada", admin=True)


@pytest.fixture(autouse=True)
def _delete_channels(bot, slack):
    """An open channel's memory would reach the next test."""
    yield
    for channel in list(slack.channels.values()):
        if channel.type in ("channel", "group"):
            bot.settle(*slack.delete_channel(channel))
    wait_until(lambda: not bot.installation.rows("SELECT 1 FROM messages WHERE author_id IS NOT NULL"))


def room_id(channel):
    return f"slack:{TEAM}:{channel.id}"


def kept(bot, channel):
    return [text for _, text, *_ in bot.installation.channel_memory(room_id(channel))]


def days_ago(days):
    return datetime.now(UTC) - timedelta(days=days)


def turn_on(bot, moderator, channel):
    posts = bot.slash(moderator, channel, "/memory channel on")
    bot.installation.wait_for_history()
    return posts


def say(bot, member, channel, text, **more):
    message = bot.slack.say(member, channel, text, **more)
    assert bot.answers(message) == []
    return message


def hears(bot, model, member, channel):
    model.reply = lambda call: "OK"
    bot.ask(member, channel, f"{BOT} {QUESTION}")
    return "florins" in model.replies[-1].prompt


def test_only_a_moderator_turns_it_on_and_the_channel_is_told(bot, ada, ann, general):
    [refusal] = bot.slash(ann, general, "/memory channel on")
    say(bot, ann, general, "said before")
    assert ("moderator" in refusal.text, refusal.only_for, kept(bot, general)) == (True, ann.id, [])

    turn_on(bot, ada, general)

    announcement, progress = (post.text for post in bot.slack.posts(general) if not post.only_for)
    assert "/memory optout" in announcement
    assert "Messages: 1" in progress
    assert kept(bot, general) == ["said before"]


def test_messages_are_kept_once_with_their_author_thread_and_link_and_without_a_request(bot, slack, ada, ann, bob):
    general, robot = slack.channel(), slack.member("Deploys", is_bot=True)
    general.members |= {ann.id, bob.id, robot.id}
    turn_on(bot, ada, general)
    wait_until(lambda: len(slack.posts(general)) == 3)
    slack.calls.clear()

    first = say(bot, ann, general, f"{bob.mention} what should it cost?")
    reply = say(bot, bob, general, DECISION, thread=first, files=[slack.files.add("prices.txt", b"19")])
    say(bot, ann, general, "", attachments=[payloads.shared(bob, "The rivals charge twenty")])
    say(bot, robot, general, "Deployed")
    slack.announce(reply)
    bot.settle(*reply.envelopes)

    thread, link = f"{room_id(general)}:{first.ts}", f"{URL}archives/{general.id}/p{reply.ts.replace('.', '')}"
    asked, answered, forwarded = bot.installation.channel_memory(room_id(general))
    assert asked[:3] == ("Ann", "@Bob what should it cost?", thread)
    assert answered == (
        "Bob",
        f"{DECISION}\n[file: prices.txt]",
        thread,
        f"{link}?thread_ts={first.ts}&cid={general.id}",
    )
    assert forwarded[1] == "[forwarded from Bob] The rivals charge twenty"
    assert not {"users.info", "conversations.members", "conversations.replies"} & set(dict(slack.calls))


def test_edits_and_deletions_reach_it_and_so_does_deleting_the_channel(bot, slack, ada, ann, general):
    turn_on(bot, ada, general)
    edited, deleted = (say(bot, ann, general, text) for text in ("The mascot is an okapi", "The logo is a tapir"))

    bot.settle(*slack.edit(edited, "The mascot is a quokka"), *slack.delete(deleted))
    wait_until(lambda: kept(bot, general) == ["The mascot is a quokka"])

    bot.settle(*slack.delete_channel(general))
    wait_until(lambda: not any("quokka" in text for text in bot.installation.texts()))


def test_the_history_is_read_with_its_threads_across_a_crash(bot, slack, ada, ann, bob):
    channel, gus = slack.channel(has_bot=False), slack.member("Gus", guest=True)
    old = slack.say(ann, channel, "too old", at=days_ago(50))
    slack.say(bob, channel, "an old reply", thread=old, at=days_ago(49))
    slack.say(bob, channel, "a new reply", thread=old, at=days_ago(2))
    slack.say(gus, channel, "from a guest", at=days_ago(21))
    posts = [slack.say(ann, channel, f"post {number}", at=days_ago(20 - number / 2)) for number in range(20)]
    replies = [slack.say(bob, channel, f"reply {n}", thread=posts[0], at=days_ago(19 - n)) for n in range(17)]
    slack.delete(posts[0])
    channel.members.remove(gus.id)
    channel.has_bot = True
    slack.fail("conversations.replies", delay=60)

    bot.slash(ada, channel, "/memory channel on")
    wait_until(lambda: "conversations.replies" in dict(slack.calls))
    bot.running.kill()
    assert len(kept(bot, channel)) == 19
    missed = slack.say(ann, channel, "said while it was down", thread=posts[5])
    slack.fail("conversations.replies", error="internal_error")
    bot.start()
    bot.installation.wait_for_history()

    expected = ["a new reply", *(message.text for message in (*posts[1:], *replies, missed))]
    assert sorted(kept(bot, channel)) == sorted(expected)
    assert [post.text for post in slack.posts(channel) if not post.only_for][1:] == [
        "I've finished reading this channel's history. Messages: 37."
    ]


def test_an_open_channel_serves_the_workspace_but_no_guest(bot, slack, model, ada, ann, bob, general):
    gus = slack.member("Gus", guest=True)
    turn_on(bot, ada, general)
    said = say(bot, ann, general, DECISION)

    assert all(hears(bot, model, bob, channel) for channel in (general, slack.channel("group"), slack.dm(bob)))
    assert not hears(bot, model, gus, slack.dm(gus))
    assert not hears(bot, model, bob, slack.channel(shared=True))
    [found] = bot.slash(bob, general, "/recall price")
    assert screen.links(found.blocks) == [f"{URL}archives/{general.id}/p{said.ts.replace('.', '')}"]


def test_a_private_channel_serves_only_those_who_are_in_it_now(bot, slack, model, ada, ann, bob, general):
    private = slack.channel("group", name="pricing")
    turn_on(bot, ada, private)
    say(bot, ann, private, DECISION)

    assert hears(bot, model, ann, private)
    assert "pricing" in model.replies[-1].prompt
    assert not hears(bot, model, ann, general)
    assert not hears(bot, model, bob, slack.dm(bob))
    assert hears(bot, model, ann, slack.dm(ann))

    slack.fail("users.conversations", error="internal_error", times=10)
    assert not hears(bot, model, ann, slack.dm(ann))
    slack.recover()
    private.members.remove(ann.id)
    assert not hears(bot, model, ann, slack.dm(ann))


@pytest.mark.parametrize("how", ["with a notice", "silently", "without the bot"])
def test_a_channel_that_is_made_private_no_longer_serves_the_workspace(bot, slack, model, ada, ann, bob, general, how):
    turn_on(bot, ada, general)
    say(bot, ann, general, DECISION)
    slack.fail("conversations.info", error="internal_error")

    if how == "with a notice":
        bot.settle(*slack.convert(ada, general, "group"))
    elif how == "silently":
        general.type = "group"
        say(bot, ann, general, "The price in florins is secret now")
    else:
        bot.settle(*slack.remove_bot(general))

    assert not hears(bot, model, bob, slack.dm(bob))


def test_a_channel_that_was_made_private_while_the_bot_was_away_is_noticed(bot, slack, model, ada, ann, bob, general):
    turn_on(bot, ada, general)
    say(bot, ann, general, DECISION)
    general.type = "group"
    slack.add_message(general, ann.id, "never delivered")

    slack.cut_sockets()

    wait_until(lambda: "never delivered" in kept(bot, general) and slack.socket.sockets)
    assert not hears(bot, model, bob, slack.dm(bob))


def test_an_archived_channel_is_still_remembered(bot, slack, model, ada, ann, bob, general):
    turn_on(bot, ada, general)
    say(bot, ann, general, DECISION)
    general.archived = True

    bot.settle(*slack.remove_bot(general))

    wait_until(lambda: bot.installation.channel_kind(room_id(general)) == "open")
    assert hears(bot, model, bob, slack.dm(bob))


def test_nothing_is_kept_while_a_guest_or_another_organisation_can_read_along(bot, slack, ada, ann, general):
    gus = slack.member("Gus", guest=True)
    turn_on(bot, ada, general)

    bot.settle(*slack.join(gus, general))
    say(bot, ann, general, "with a guest")
    bot.settle(*slack.leave(gus, general))
    wait_until(lambda: bot.installation.channel_kind(room_id(general)) == "open")
    say(bot, ann, general, "among ourselves")
    general.shared = True
    say(bot, ann, general, "with another company")

    assert kept(bot, general) == ["among ourselves"]


def test_a_message_waits_for_its_authors_name_without_being_lost(bot, slack, ada, general):
    turn_on(bot, ada, general)
    slack.fail("users.info", error="internal_error", times=2)

    say(bot, slack.member("Newcomer"), general, "hello")

    assert [row[:2] for row in bot.installation.channel_memory(room_id(general))] == [("Newcomer", "hello")]


def test_opting_out_and_being_blocked_keep_a_persons_messages_out(bot, slack, ada, ann, bob, general):
    turn_on(bot, ada, general)
    say(bot, ann, general, "Ann, earlier")
    say(bot, bob, general, "Bob, earlier")

    bot.slash(ann, general, "/memory optout")
    assert "Blocked" in bot.slash(ada, general, f"/memory block <@{bob.id}|bob>")[0].text
    say(bot, ann, general, "Ann, later")
    say(bot, bob, general, f"{BOT} Bob, later")
    assert "Unblocked" in bot.ask(ada, general, f"{BOT} /memory unblock {bob.mention}").text
    say(bot, bob, general, "Bob, again")

    assert kept(bot, general) == ["Bob, earlier", "Bob, again"]


def test_what_keeps_it_from_working_is_explained(bot, slack, monkeypatch, ada, general):
    for channel in (slack.channel(has_bot=False), slack.channel("group", has_bot=False)):
        assert "invite" in bot.slash(ada, channel, "/memory channel on")[0].text.lower()

    with monkeypatch.context() as patch:
        patch.setattr(slack, "scopes", slack.scopes - {"channels:history"})
        assert "channels:history" in bot.slash(ada, general, "/memory channel on")[0].text

    monkeypatch.setitem(slack.manifest["settings"]["event_subscriptions"], "bot_events", ["app_mention"])
    group_dm = slack.channel("mpim")
    turn_on(bot, ada, group_dm)
    wait_until(lambda: "message.mpim" in slack.posts(group_dm)[-1].text)


async def test_reading_history_leaves_answers_their_share_of_the_rate_limit(slack, monkeypatch, general):
    waits = []

    async def sleep(seconds):
        waits.append(seconds)

    settings = SlackSettings.model_validate({name.lower(): value for name, value in slack.env.items()})
    client = fairness.PacedClient(web_client(settings, BOT_TOKEN, wait_for_rate_limit=False))
    monkeypatch.setattr(fairness, "asyncio", SimpleNamespace(sleep=sleep))
    monkeypatch.setattr(fairness, "time", SimpleNamespace(monotonic=lambda: sum(waits)))
    for _ in range(fairness.BACKGROUND_CALLS_PER_MINUTE + 1):
        await client.conversations_history(channel=general.id)
    slack.fail("conversations.history", retry_after=60)
    await client.conversations_history(channel=general.id)

    assert waits == [60, 120]


def test_a_catch_up_and_its_progress_are_shown_to_the_asker_alone(bot, slack, model, ada, ann, bob):
    channel = slack.channel()
    for text in [*(f"Part {number} " + "of the long report " * 60 for number in range(40)), DECISION]:
        slack.add_message(channel, bob.id, text)
    turn_on(bot, ada, channel)
    model.extraction = lambda call: '{"decisions": []}'

    progress, *answer = bot.slash(ann, channel, "/memory catchup")

    assert "Messages read so far" in progress.text
    assert DECISION in "".join(post.text for post in answer)
    assert {post.only_for for post in (progress, *answer)} == {ann.id}
