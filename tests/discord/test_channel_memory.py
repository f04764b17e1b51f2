"""A server turns on channel memory. These tests stop the bot, so they have one of their own."""

from datetime import UTC, datetime, timedelta

import pytest

from bots.background import Background
from bots.discord.channels import DiscordChannels
from bots.discord.directory import Directory
from bots.discord.gateway import LoginLimiter, Shard
from bots.discord.rooms import account_of
from bots.discord.sdk_patches import patch_sdk
from bots.discord.settings import DiscordSettings
from core import Room, RoomKind
from tests.discord.loopback.gateway import MESSAGE_CONTENT
from tests.discord.loopback.world import (
    BOT,
    FORUM,
    HISTORY,
    MANAGE_MESSAGES,
    PRIVATE_THREAD,
    SEND,
    VIEW,
    Role,
    snowflake,
)
from tests.discord.stage import staged
from tests.support.waiting import wait_until

DECISION, QUESTION = "We decided that the price is nineteen florins", "what did we decide about the price?"
MODERATORS = Role("moderators", MANAGE_MESSAGES)


@pytest.fixture(scope="module")
def shared_stage(tmp_path_factory):
    def prepare(discord):
        discord.gateway.granted = MESSAGE_CONTENT
        discord.guild.roles.append(MODERATORS)

    settings = {"DISCORD_MESSAGE_CONTENT": "true", "WHILOM_EMBEDDED_GRAPH": "false"}
    with staged(tmp_path_factory.mktemp("channels"), prepare, **settings) as stage:
        yield stage


@pytest.fixture
def ada(discord):
    return discord.person("Ada", roles=[MODERATORS, discord.guild.members])


@pytest.fixture(autouse=True)
def _delete_channels(stage, discord, model):
    """An open channel's memory would reach the next test."""
    model.reply = lambda call: "OK"
    yield
    for channel in [each for each in discord.guild.channels if not each.parent]:
        discord.delete_channel(channel)
    wait_until(lambda: not stage.installation.rows("SELECT 1 FROM messages WHERE author_id IS NOT NULL"))


def kept(stage, channel):
    return [text for _, text, *_ in stage.installation.channel_memory(f"discord:{channel.id}")]


def turn_on(stage, moderator, channel):
    assert "is on" in stage.discord.command(moderator, channel, "/memory channel on").text
    stage.installation.wait_for_history()


def say(stage, person, channel, text, room=None, **details):
    """Say something, and wait until the room's memory has it."""
    before = len(kept(stage, room or channel))
    message = stage.discord.say(person, channel, text, **details)
    wait_until(lambda: len(kept(stage, room or channel)) > before)
    return message


def hears(stage, person, channel):
    return "florins" in stage.prompt_for(person, channel, QUESTION)


def test_messages_are_kept_once_with_their_author_thread_and_link_and_silently(stage, discord, ada, ann, bob, general):
    assert "moderator" in discord.command(ann, general, "/memory channel on").text
    turn_on(stage, ada, general)
    private = discord.thread(general, PRIVATE_THREAD)

    first = say(stage, ann, general, f"{bob} what should it cost?")
    discord.send_again(first)
    discord.say(discord.person("Deploys", bot=True), general, "Deployed")
    discord.say(ann, private, "just between us")
    thread = discord.thread(general, id=first.id)
    reply = say(stage, bob, thread, DECISION, general, files=[discord.upload("prices.txt", b"19")])
    say(stage, ann, general, "", forwards=discord.say(bob, discord.channel(), "The rivals charge twenty"))

    asked, answered, forwarded = stage.installation.channel_memory(f"discord:{general.id}")
    link = f"https://discord.com/channels/{discord.guild.id}/{thread.id}/{reply.id}"
    assert asked[:3] == ("Ann", "@Bob what should it cost?", f"discord:{first.id}")
    assert answered == ("Bob", f"{DECISION}\n[file: prices.txt]", f"discord:{first.id}", link)
    assert "The rivals charge twenty" in forwarded[1]
    announcement, _ = general.posts
    assert "/memory optout" in announcement.text
    assert link in discord.command(ann, general, "/recall price").text


def test_edits_and_deletions_reach_it_as_does_deleting_a_thread_or_the_channel(stage, discord, ada, ann, general):
    turn_on(stage, ada, general)
    edited, *deleted = (say(stage, ann, general, f"The mascot is the {pet}") for pet in ("okapi", "tapir", "gnu"))
    thread = discord.thread(general, id=edited.id)
    say(stage, ann, thread, "It needs a hat", general)

    discord.edit(edited, "The mascot is the quokka")
    discord.delete(*deleted)
    wait_until(lambda: kept(stage, general) == ["The mascot is the quokka", "It needs a hat"])
    discord.delete_channel(thread)
    wait_until(lambda: kept(stage, general) == ["The mascot is the quokka"])
    discord.delete_channel(general)
    wait_until(lambda: not any("quokka" in text for text in stage.installation.texts()))


def test_a_forum_is_told_in_a_post_and_its_posts_are_kept_with_their_titles(stage, discord, ada, ann):
    forum = discord.channel(type=FORUM, tags={snowflake(): "pricing"}, requires_tag=True)
    earlier = discord.thread(forum, name="Discounts")
    discord.say(ann, earlier, "None for now", id=earlier.id)
    turn_on(stage, ada, earlier)

    later = discord.thread(forum, name="Refunds")
    say(stage, ann, later, "Within a month", forum, id=later.id)
    assert kept(stage, forum) == ["[Forum post: Discounts]\nNone for now", "[Forum post: Refunds]\nWithin a month"]
    [notices] = (each for each in discord.guild.channels if each.posts)
    assert (notices.parent, "/memory optout" in notices.posts[0].text) == (forum, True)

    discord.delete_channel(earlier)
    wait_until(lambda: len(kept(stage, forum)) == 1)


def test_the_history_is_read_across_a_crash_and_changes_made_meanwhile_are_noticed(stage, discord, ada, ann, general):
    bob, closed, deleted = discord.person("Bob", nick="Bobby"), discord.channel(), discord.channel()
    for channel in (closed, deleted):
        turn_on(stage, ada, channel)
        say(stage, ann, channel, DECISION)
    discord.said_earlier(ann, general, "too old", id=snowflake(31))
    expected = [discord.said_earlier(ann, general, f"post {n}", id=snowflake(20 - n / 10)).content for n in range(101)]
    for days in (None, 1, 2, 3, 40):
        archived_at = days and datetime.now(UTC) - timedelta(days=days)
        thread = discord.thread(general, id=snowflake(60), archived_at=archived_at)
        discord.said_earlier(bob, thread, "an old reply", id=snowflake(59))
        discord.said_earlier(bob, thread, f"reply {days}", id=snowflake((days or 0) + 1))
        expected += [f"reply {days}"] if days != 40 else []
    discord.say(ann, discord.thread(general, PRIVATE_THREAD), "just between us")
    held = discord.fault(f"GET .*{general.id}/messages", skip=1)

    discord.command(ada, general, "/memory channel on")
    wait_until(lambda: held.met)
    stage.whilom.kill()
    assert 0 < len(kept(stage, general)) <= 100
    expected.append(discord.say(ann, general, "said while it was down").content)
    discord.change(closed, deny={discord.guild.everyone: VIEW}, allow={BOT: VIEW})
    discord.delete_channel(deleted)
    stage.start()
    wait_until(lambda: not kept(stage, deleted))
    stage.installation.wait_for_history()

    assert sorted(kept(stage, general)) == sorted(expected)
    assert {speaker for speaker, *_ in stage.installation.channel_memory(f"discord:{general.id}")} == {"Ann", "Bobby"}
    assert [post.text for post in general.posts[1:]] == ["I've finished reading this channel's history. Messages: 105."]
    assert not hears(stage, ann, general)


def test_an_open_channel_serves_its_own_server_and_its_members_until_it_is_closed(
    stage, discord, ada, ann, bob, general
):
    stranger, other = discord.person("Olga"), discord.channel()
    discord.guild.strangers.append(stranger)
    turn_on(stage, ada, general)
    say(stage, ann, general, DECISION)

    assert all(hears(stage, bob, channel) for channel in (general, other, discord.dm(bob)))
    assert not hears(stage, bob, discord.channel(discord.server()))
    assert not hears(stage, stranger, discord.dm(stranger))

    discord.change(general, deny={discord.guild.everyone: VIEW}, allow={BOT: VIEW})
    assert not hears(stage, ann, other)
    assert not hears(stage, ann, discord.dm(ann))


def test_a_closed_channel_serves_only_those_who_can_read_its_history_now(stage, discord, ada, bob, general):
    private = discord.private_channel(name="pricing")
    turn_on(stage, ada, private)
    say(stage, ada, private, DECISION)

    assert hears(stage, ada, private)
    assert not hears(stage, ada, general)
    assert not hears(stage, bob, discord.dm(bob))
    bob.roles.append(discord.guild.members)
    assert hears(stage, bob, discord.dm(bob))
    failure = discord.fault("GET .*/members/", 403, times=100)
    assert not hears(stage, bob, discord.dm(bob))
    failure.released = True
    bob.roles.clear()
    assert not hears(stage, bob, discord.dm(bob))
    discord.change(private, deny=private.deny | {ada: HISTORY})
    assert not hears(stage, ada, discord.dm(ada))


def test_a_private_thread_is_a_room_of_its_own(stage, discord, ada, ann, bob, general):
    thread = discord.thread(general, PRIVATE_THREAD, members=[ada, ann])
    turn_on(stage, ada, thread)
    discord.say(bob, general, "said in the channel")
    say(stage, ann, thread, DECISION)

    assert (kept(stage, thread), kept(stage, general)) == ([DECISION], [])
    assert hears(stage, ann, discord.dm(ann))
    assert not hears(stage, bob, discord.dm(bob))
    assert not hears(stage, ann, general)


def test_opting_out_and_being_blocked_keep_a_persons_messages_out(stage, discord, ada, ann, bob, dm, general):
    turn_on(stage, ada, general)
    say(stage, ann, general, "Ann, earlier")
    say(stage, bob, general, "Bob, earlier")

    assert "`/memory channel optin`" in discord.command(ann, dm, "/memory optout").text
    assert "`/memory channel unblock" in discord.command(ada, general, "/memory channel block", person=bob).text
    discord.say(ann, general, "Ann, later")
    discord.say(bob, general, "Bob, later")
    discord.ask(ada, general, f"/memory channel unblock {bob}")
    say(stage, bob, general, "Bob, again")

    assert kept(stage, general) == ["Bob, earlier", "Bob, again"]


def test_a_missing_permission_is_named(discord, ada):
    channel = discord.channel(deny={BOT: HISTORY})

    assert "here: Read Message History." in discord.command(ada, channel, "/memory channel on").text
    assert channel.posts == []


def test_a_history_that_some_readers_may_not_see_is_used_only_in_private_by_the_others(stage, discord, ada, bob):
    channel = discord.private_channel()
    discord.change(channel, allow=channel.allow | {bob: VIEW}, deny=channel.deny | {bob: HISTORY})
    discord.say(ada, channel, DECISION)

    turn_on(stage, ada, channel)

    assert hears(stage, ada, discord.dm(ada))
    assert not hears(stage, ada, channel)
    assert not hears(stage, bob, discord.dm(bob))


def test_a_public_channel_serves_the_dms_of_all_but_the_person_who_is_denied_its_history(stage, discord, ada, ann, bob):
    channel = discord.channel(deny={bob: HISTORY})
    turn_on(stage, ada, channel)
    say(stage, ada, channel, DECISION)

    assert hears(stage, ann, discord.dm(ann))
    assert not hears(stage, bob, discord.dm(bob))


@pytest.mark.parametrize("is_hidden_from_all", [True, False])
def test_the_history_of_a_public_channel_is_not_read_if_somebody_may_not_see_it(
    stage, discord, ann, bob, is_hidden_from_all
):
    if is_hidden_from_all:
        channel = discord.channel(discord.server(everyone_may=VIEW | SEND, roles=[MODERATORS]))
    else:
        channel = discord.channel(deny={bob: HISTORY})
    discord.say(ann, channel, DECISION)

    turn_on(stage, discord.person("Ada", roles=[MODERATORS]), channel)

    assert "couldn't read" in channel.posts[-1].text
    assert kept(stage, channel) == []
    discord.delete_channel(channel)


def test_a_catch_up_replaces_its_progress_and_who_links_a_message(stage, discord, model, ada, ann, bob, general):
    for text in [*(f"Part {number} " + "of the long report " * 60 for number in range(40)), DECISION]:
        last = discord.say(bob, general, text)
    turn_on(stage, ada, general)
    model.extraction = lambda call: '{"decisions": [{"n": 1}]}'

    use = discord.use(ann, general, "/memory catchup", since="yesterday")
    wait_until(lambda: use.responses and "Decisions" in use.responses[0].text)

    assert all(post.ephemeral and "read so far" not in post.text for post in use.responses)
    assert str(last.id) in discord.command(ann, general, "/memory who", topic="price").text


def test_a_moderator_uses_the_menu_to_restrict_notes_and_to_turn_it_off_and_erase(stage, discord, ada, ann, general):
    turn_on(stage, ada, general)
    say(stage, ann, general, DECISION)
    discord.command(ann, general, "/memory note lunch is at noon")

    assert "Only moderators" in discord.command(ada, general, "/memory channel notes", added_by="moderators").text
    assert "Notes erased: 1" in discord.command(ada, general, "/memory channel notes", remove=ann).text
    question = discord.command(ada, general, "/memory channel off")
    discord.click(ada, question, next(iter(question.controls)))

    wait_until(lambda: not kept(stage, general))
    assert "is off" in general.posts[-1].text


async def test_a_process_that_holds_another_shard_asks_discord_about_the_room(discord, ada, bob):
    private = discord.private_channel()
    thread = discord.thread(private, archived_at=datetime.now(UTC))
    discord.say(ada, thread, DECISION)
    settings = DiscordSettings(discord_message_content=True, discord_api_url=discord.api_url)
    patch_sdk(settings)
    room = Room(f"discord:{discord.guild.id}", f"discord:{private.id}", RoomKind.CLOSED)
    since = datetime.now(UTC) - timedelta(days=1)

    async with Shard(settings, LoginLimiter()) as client:
        await client.login(discord.token)
        channels = DiscordChannels(None, Directory(client, [client], ()), Background("Discord"))
        readable = [await channels.readable_rooms(account_of(person.id), [room]) for person in (ada, bob)]
        obstacle = await channels.obstacle(room.id)
        page = await channels.read_history(room.id, since, (await channels.read_history(room.id, since, "")).cursor)

    assert (readable, obstacle) == ([{room.id}, set()], None)
    assert (page.room.kind, [post.text for post in page.posts], page.cursor) == (RoomKind.CLOSED, [DECISION], "")
