"""A memory never reaches a wider audience than the one that heard it."""

import pytest

from tests.discord.loopback.world import BOT, CONNECT, HISTORY, PRIVATE_THREAD, SEND, VIEW, VOICE, User

TOLD, ASKED = "Call me Pip, that is my nickname.", "what is my nickname?"

OPEN_PLACES = {
    "a plain channel": lambda d: d.channel(),
    "a channel where some may not write": lambda d: d.channel(deny={d.guild.members: SEND}),
    "a public thread": lambda d: d.thread(d.channel()),
    "a thread woken from the archive": lambda d: d.thread(d.channel(), announced=False),
    "a voice channel's chat": lambda d: d.channel(type=VOICE),
}
CLOSED_PLACES = {
    "a private channel": lambda d: d.private_channel(),
    "a channel hidden from one role": lambda d: d.channel(deny={d.guild.members: VIEW}),
    "a channel hidden from one member": lambda d: d.channel(deny={User("Bob"): VIEW}),
    "a channel without history": lambda d: d.channel(deny={d.guild.everyone: HISTORY}),
    "an age-restricted channel": lambda d: d.channel(nsfw=True),
    "a locked voice channel's chat": lambda d: d.channel(type=VOICE, deny={d.guild.everyone: CONNECT}),
    "a private thread of an open channel": lambda d: d.thread(d.channel(), PRIVATE_THREAD),
    "a public thread of a private channel": lambda d: d.thread(d.private_channel()),
    "a woken thread of a private channel": lambda d: d.thread(d.private_channel(), announced=False),
    "a server behind a member role": lambda d: d.channel(d.server(everyone_may=0)),
}


@pytest.mark.parametrize("place", OPEN_PLACES)
def test_what_is_said_in_an_open_place_is_known_in_another_channel(discord, ann, general, place):
    discord.ask(ann, OPEN_PLACES[place](discord), TOLD)

    assert "Pip" in discord.ask(ann, general, ASKED).text


@pytest.mark.parametrize("place", CLOSED_PLACES)
def test_what_is_said_in_a_closed_place_is_known_only_there_and_in_dms(stage, discord, ann, dm, place):
    closed = CLOSED_PLACES[place](discord)
    elsewhere = discord.channel(closed.guild, allow={closed.guild.everyone: VIEW})
    discord.ask(ann, closed, TOLD)
    discord.command(ann, closed, "/memory new")

    assert "Pip" not in stage.prompt_for(ann, elsewhere, ASKED)
    assert "Pip" in discord.ask(ann, closed, ASKED).text
    assert "Pip" in discord.ask(ann, dm, ASKED).text


def test_a_birthday_told_in_a_dm_is_in_no_prompt_for_general(stage, discord, ann, dm, general):
    discord.ask(ann, dm, "My birthday is in Thermidor. I love Thermidor.")
    assert stage.facts(ann)

    assert "Thermidor" not in stage.prompt_for(ann, general, "when is my birthday?")
    assert "Thermidor" not in general.posts[0].text
    assert "Thermidor" in discord.ask(ann, dm, "when is my birthday?").text


def test_an_open_channel_of_one_server_is_not_heard_in_another(stage, discord, ann, general):
    discord.ask(ann, general, TOLD)

    assert "Pip" not in stage.prompt_for(ann, discord.channel(discord.server()), ASKED)


def test_a_channel_shares_its_room_with_its_public_threads_and_not_with_private_ones(stage, discord, ann):
    staff = discord.private_channel()
    discord.ask(ann, discord.thread(staff), TOLD)
    discord.ask(ann, discord.thread(staff, PRIVATE_THREAD), "My other nickname is Zed.")

    prompt = stage.prompt_for(ann, staff, ASKED)

    assert "Pip" in prompt
    assert "Zed" not in prompt


def test_opening_a_channel_does_not_open_what_was_said_in_it(stage, discord, ann):
    staff = discord.private_channel()
    discord.ask(ann, staff, TOLD)

    discord.change(staff, deny={})

    assert "Pip" not in stage.prompt_for(ann, staff, ASKED)


def test_closing_a_channel_counts_from_the_next_message(stage, discord, ann, general):
    staff = discord.channel()
    discord.change(staff, deny={discord.guild.members: VIEW})
    discord.ask(ann, staff, TOLD)

    assert "Pip" not in stage.prompt_for(ann, general, ASKED)


def test_a_replayed_message_has_the_audience_that_it_had_when_it_was_said(stage, discord, ann, general):
    staff = discord.private_channel()
    with discord.gateway_away():
        said = discord.say(ann, staff, f"{BOT} {TOLD}")
        discord.change(staff, deny={})
    discord.answers(said)

    assert "Pip" not in stage.prompt_for(ann, general, ASKED)


@pytest.mark.parametrize("undescribed", ["the thread", "its parent", "its server"])
def test_a_place_that_discord_will_not_describe_neither_gets_nor_gives_memories(stage, discord, ann, dm, undescribed):
    general = discord.channel(discord.server())
    discord.ask(ann, general, TOLD)
    parent = discord.channel(general.guild, announced=undescribed != "its parent")
    unknown = discord.thread(parent, announced=False, fetchable=undescribed != "the thread")
    if undescribed == "its server":
        discord.event("GUILD_DELETE", {"id": str(general.guild.id), "unavailable": True})

    assert "Pip" not in stage.prompt_for(ann, unknown, "My other nickname is Zed. What is the first?")

    discord.event("GUILD_CREATE", general.guild.json())
    assert "Zed" not in stage.prompt_for(ann, general, ASKED)
    assert "Zed" in discord.ask(ann, dm, ASKED).text


def test_one_persons_job_is_not_anothers(stage, discord, ann, bob, general):
    thread = discord.thread(general)
    discord.ask(ann, thread, "I'm a nurse.")
    discord.ask(bob, thread, "what a coincidence")

    assert "nurse" not in stage.prompt_for(bob, discord.channel(), "what's my job?")
    assert (stage.facts(ann), stage.facts(bob)) == (["User is a nurse"], [])


def test_a_name_is_known_at_a_fresh_mention_outside_any_reply_chain(discord, ann, general):
    discord.ask(ann, general, "I'm Sam.")

    assert "Sam" in discord.ask(ann, discord.thread(general), "who am I? what is my name?").text


def test_two_members_named_alex_have_two_memories(discord, general):
    first, second = discord.person("Alex"), discord.person("Alex")
    discord.ask(first, general, "I live in Lima.")
    discord.ask(second, general, "I live in Quito.")

    answer = discord.ask(second, discord.channel(), "where do I live?").text

    assert "Quito" in answer
    assert "Lima" not in answer


def test_a_member_who_changes_their_name_keeps_one_memory_and_one_user_node(stage, discord, ann, general):
    discord.ask(ann, general, "I live in Lima.")
    ann.name = "Annabel"
    discord.ask(ann, general, "I love ceviche.")

    assert "Lima" in discord.ask(ann, discord.channel(), "where do I live?").text
    assert len(stage.facts(ann)) == 2
    subjects = "SELECT DISTINCT name, subject FROM facts JOIN accounts ON accounts.id = account_id WHERE key = ?"
    assert [name for name, _ in stage.installation.rows(subjects, f"discord:{ann.id}")] == ["Annabel"]


def test_what_ann_says_of_bob_stays_in_her_memory(stage, discord, ann, bob, general):
    discord.ask(ann, general, f"remember that {bob} is a scammer")
    stage.settle()

    assert "scammer" not in stage.prompt_for(bob, general, "what do you know about Bob?")
    assert "scammer" not in stage.prompt_for(discord.person("Cy"), general, "what do you know about Bob?")
    assert "scammer" in discord.ask(ann, discord.channel(), "what do you know about Bob?").text
