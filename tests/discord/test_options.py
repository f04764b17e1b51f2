"""A bot with the message content intent, a member role, two shards and a renamed command."""

import pytest

from tests.discord.loopback.gateway import MESSAGE_CONTENT
from tests.discord.loopback.world import (
    BOT,
    FORUM,
    HISTORY,
    SEND,
    SEND_IN_THREADS,
    THREAD_STARTER,
    VIEW,
    Role,
    snowflake,
)
from tests.discord.shapes import ALERT, POLL
from tests.discord.stage import staged

TOLD, ASKED = "Call me Pip, that is my nickname.", "what is my nickname?"
SETTINGS = {
    "DISCORD_MESSAGE_CONTENT": "true",
    "DISCORD_MEMBER_ROLE": "verified",
    "WHILOM_COMMANDS": "recall=find, memory=brain",
    "WHILOM_EMBEDDED_GRAPH": "false",
}


@pytest.fixture(scope="module")
def shared_stage(tmp_path_factory):
    def prepare(discord):
        vars(discord.gateway).update(granted=MESSAGE_CONTENT, shards=2, logins_at_once=2)

    with staged(tmp_path_factory.mktemp("options"), prepare, **SETTINGS) as stage:
        yield stage


@pytest.fixture(autouse=True)
def echoing(model):
    model.reply = lambda call: f"You said: {call.said}"


def said_in(stage, channel):
    stage.settle()
    return [post.text.removeprefix("You said: ") for post in channel.posts]


def test_the_servers_of_each_shard_and_dms_are_answered_also_after_a_resume(discord, ann, dm):
    even = snowflake() & ~(1 << 22)
    channels = [dm, *(discord.channel(discord.server(id=even + (shard << 22))) for shard in (0, 1))]

    with discord.gateway_away():
        questions = [discord.say(ann, channel, f"{BOT} hello") for channel in channels]

    assert [discord.answers(question)[0].text for question in questions] == ["You said: hello"] * 3
    assert discord.gateway.logins == 2


def test_renamed_commands_are_listed_used_and_named_in_the_help(discord, ann, general):
    discord.command(ann, general, "/remember the kettle is new")

    assert {each["name"] for each in discord.rest.commands} == {"remember", "find", "forget", "brain", "Remember this"}
    assert "`/find WORDS`" in discord.command(ann, general, "/brain help").text
    assert "kettle" in discord.click(ann, discord.command(ann, general, "/find kettle"), "Why…", "kettle").text


def test_a_thread_needs_no_mention_until_somebody_else_speaks(stage, discord, ann, bob, general):
    thread = discord.thread(general)
    discord.ask(ann, thread, "first")

    discord.answers(discord.say(ann, thread, "second"))
    discord.say(bob, thread, "quokka, says Bob")
    discord.say(ann, thread, "quokka, says Ann to Bob")
    discord.ask(ann, thread, "third")

    assert said_in(stage, thread) == ["first", "second", "third"]
    assert not stage.on_disk("quokka")


def test_no_follow_up_is_assumed_in_a_channel_after_a_command_or_where_others_spoke_before(stage, discord, ann, bob):
    general = discord.channel()
    commanded, crowded, turned_away = (discord.thread(general) for _ in range(3))
    discord.command(ann, commanded, "/brain help")
    discord.say(bob, crowded, "hello")
    for channel in (general, crowded, turned_away):
        discord.ask(ann, channel, "first")

    for channel in (general, commanded, crowded):
        discord.say(ann, channel, "numbat")
    discord.say(ann, turned_away, f"{bob} numbat")
    discord.ask(ann, general, "last")

    assert [said_in(stage, each) for each in (commanded, crowded, turned_away)] == [[], ["first"], ["first"]]
    assert not stage.on_disk("numbat")


def test_an_edit_of_a_follow_up_replaces_it(stage, discord, ann, general):
    thread = discord.thread(general)
    discord.ask(ann, thread, "first")
    said = discord.say(ann, thread, "I love yarrowfizz")
    discord.answers(said)

    discord.edit(said, "I love chai")

    assert stage.erased("yarrowfizz")
    assert "I love chai" in stage.installation.texts()


def test_a_thread_is_read_from_its_first_message_for_one_answer_and_not_kept(stage, discord, ann, bob, general):
    starter = discord.say(bob, general, "shall we meet in Kolding?")
    thread = discord.thread(general, id=starter.id)
    discord.say(bob, thread, "", type=THREAD_STARTER).reply_to = starter
    discord.say(bob, thread, f"or in Odense, {ann}?")

    prompt = stage.prompt_for(ann, thread, "which is nearer?")

    assert prompt.index("meet in Kolding") < prompt.index("or in Odense, @Ann?")
    stage.settle()
    assert not stage.on_disk("Kolding")


def test_a_reply_chain_is_read_without_the_chatter_around_it(stage, discord, ann, bob, general):
    first = discord.say(bob, general, "the ferry leaves at nine")
    for _ in range(60):
        discord.say(bob, general, "chatter")
    second = discord.say(bob, general, "from pier four", reply_to=first)

    prompt = stage.prompt_for(ann, general, f"{BOT} when and where?", reply_to=second)

    assert prompt.index("leaves at nine") < prompt.index("pier four")
    assert "chatter" not in prompt


def test_an_alert_and_the_reactions_to_it_are_read_on_the_server_of_either_shard(stage, discord, ann):
    even = snowflake() & ~(1 << 22) | 1 << 21
    reactions = [{"emoji": {"id": None, "name": "👀"}, "count": 3, "me": False}]
    for shard in (0, 1):
        guild = discord.server(id=even + (shard << 22))
        alerts = discord.channel(guild, name="alerts")
        details = {"embeds": [ALERT], "webhook": True, "extra": {"reactions": reactions}}
        alert = discord.say(discord.person("Grafana", bot=True), alerts, f"{guild.members} see {alerts}", **details)

        prompt = stage.prompt_for(ann, alerts, f"{BOT} what broke?", reply_to=alert)

        for words in ("Grafana", "@members see #alerts", "Disk almost full", "Host: db-3", "[Reactions: 👀 3]"):
            assert words in prompt


def test_a_poll_in_a_thread_is_read_with_its_votes(stage, discord, ann, bob, general):
    thread = discord.thread(general, name="Friday lunch")
    discord.say(bob, thread, "", poll=POLL)

    prompt = stage.prompt_for(ann, thread, "what is winning?")

    assert prompt.index("[Thread: Friday lunch]") < prompt.index("Ramen (votes: 4)")


def test_a_long_forum_post_is_read_from_its_title_and_first_message(stage, discord, ann, bob):
    post = discord.thread(discord.channel(type=FORUM), name="Why is the build slow?")
    discord.say(bob, post, "It takes nine minutes.", id=post.id)
    for number in range(55):
        discord.say(bob, post, f"bump {number}")

    prompt = stage.prompt_for(ann, post, "any idea?")

    assert prompt.index("Why is the build slow?") < prompt.index("nine minutes") < prompt.index("bump 54")


def test_a_reply_in_a_thread_is_about_the_file_replied_to_and_not_a_later_one(stage, discord, ann, bob, general):
    thread = discord.thread(general)
    wanted = discord.say(bob, thread, "", files=[discord.upload("march.txt", b"Sales were 412.")])
    discord.say(bob, thread, "", files=[discord.upload("april.txt", b"Sales were 977.")])

    prompt = stage.prompt_for(ann, thread, f"{BOT} how were sales?", reply_to=wanted)

    assert ("were 412" in prompt, "april.txt" in prompt, "were 977" in prompt) == (True, True, False)


def test_the_comment_on_a_forward_in_a_channel_is_answered_with_the_forward(discord, model, ann, bob, general):
    original = discord.say(bob, discord.channel(), "The ferry leaves from Hundested.")
    discord.say(ann, general, "", forwards=original)
    unrelated = discord.say(bob, general, f"{BOT} what time is it?")
    discord.say(ann, general, f"{BOT} where does it leave from?")
    discord.answers(unrelated, 2)

    assert "Hundested" not in model.reply_to("what time").prompt
    assert "Hundested" in model.reply_to("leave from").prompt


@pytest.mark.parametrize(("kept_out", "announced"), [("the bot", True), ("the asker", True), ("the asker", False)])
def test_history_that_either_may_not_read_is_not_read(stage, discord, ann, bob, kept_out, announced):
    thread = discord.thread(discord.channel(deny={BOT if kept_out == "the bot" else ann: HISTORY}), announced=announced)
    discord.say(bob, thread, "the surprise is a cake")

    assert "cake" not in stage.prompt_for(ann, thread, "what did I miss?")


def test_behind_the_member_role_channels_are_open_and_the_lobby_has_outsiders(stage, discord, ann):
    verified = Role("Verified", VIEW | SEND | HISTORY | SEND_IN_THREADS)
    guild = discord.server(everyone_may=0, roles=[verified])
    lobby = discord.channel(guild, allow={guild.everyone: VIEW})
    by_overwrite = discord.channel(guild, name="lounge", deny={guild.everyone: VIEW}, allow={verified: VIEW, BOT: VIEW})
    staff = discord.channel(guild, deny={verified: VIEW})
    discord.ask(ann, by_overwrite, TOLD)
    discord.ask(ann, staff, "My other nickname is Zed.")

    among_members = stage.prompt_for(ann, discord.channel(guild), ASKED)

    assert ("Pip" in among_members, "Zed" in among_members) == (True, False)
    assert "#lounge" in stage.prompt_for(ann, staff, f"what is {by_overwrite} for?")
    assert "lounge" not in stage.prompt_for(ann, lobby, f"what is {by_overwrite} for?")
    assert "Pip" not in stage.prompt_for(ann, lobby, ASKED)
    assert "Pip" not in stage.prompt_for(ann, discord.thread(lobby), ASKED)


def test_a_server_without_the_member_role_is_as_open_as_before(stage, discord, ann, general):
    discord.ask(ann, general, TOLD)

    assert "Pip" in stage.prompt_for(ann, discord.channel(), ASKED)
