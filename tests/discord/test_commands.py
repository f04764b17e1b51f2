"""The commands, from the slash menu and as messages."""

import pytest

from bots.discord.menu_paths import without_menu_path
from core import Naming
from core.chat.commands import COMMANDS
from core.chat.commands.profile import PROFILE_SECTIONS
from tests.discord.loopback.world import ADMINISTRATOR, BOT, GROUP_DM, MANAGE_MESSAGES, Channel, Guild, Role
from tests.discord.stage import id_in
from tests.support.waiting import wait_until


def test_the_menu_has_every_command_of_the_core(discord):
    menu = {command["name"]: command for command in discord.rest.commands}
    entries = menu["memory"]["options"]
    paths = [f"memory {entry['name']}" for entry in entries if entry["type"] == 1]
    paths += [
        f"memory {group['name']} {entry['name']}"
        for group in entries
        if group["type"] == 2
        for entry in group["options"]
    ]
    subcommands = {" ".join(without_menu_path(f"/{path}", Naming())[1:].split()[:2]) for path in paths}

    assert {*menu, *subcommands} == {*COMMANDS, "Remember this"} - {"help"}
    assert [choice["value"] for choice in entries[0]["options"][0]["choices"]] == list(PROFILE_SECTIONS)


def test_the_menu_is_in_korean_too(discord):
    def entries(options):
        return [each for option in options for each in (option, *entries(option.get("options", ())))]

    for entry in entries(discord.rest.commands):
        assert list(entry.get("description_localizations") or entry["name_localizations"]) == ["ko"]


def test_options_reach_the_core_in_its_order_whichever_was_filled_first(discord, ann, dm):
    note = id_in(discord.command(ann, dm, "/remember my bike is green"))

    assert "Corrected" in discord.command(ann, dm, "/memory correct", text="my bike is blue", id=note).text
    assert "as of 2999-01-01" in discord.command(ann, dm, "/recall", as_of="2999-01-01", words="bike").text


def test_ids_are_completed_from_the_persons_own_memories(discord, ann, bob, dm, general):
    note = id_in(discord.command(ann, dm, "/remember my locker code is heron " + "🍵" * 200))
    discord.command(bob, general, "/remember my locker is empty")

    ((value, name),) = wait_until(lambda: discord.suggestions(ann, general, "/forget", what="lock")).items()

    assert value == note
    assert name.startswith(f"{note} my locker code is heron")
    assert discord.suggestions(bob, general, "/memory why", id=note) == {}
    assert "heron" not in discord.command(bob, general, f"/memory why {note}").text


def test_a_command_is_answered_in_the_language_of_the_persons_discord(discord, general):
    minji = discord.person("민지", locale="ko", takes_dms=False)
    discord.command(minji, general, "/memory new")

    assert "본인만" in discord.ask(minji, general, "/recall tea").text


def test_a_note_from_a_dm_is_recalled_in_a_channel_for_its_owners_eyes_only(discord, ann, dm, general):
    assert "only in private" in discord.command(ann, dm, "/remember my locker code is heron").text

    result = discord.command(ann, general, "/recall locker")

    assert "heron" in result.text
    assert result.ephemeral
    assert general.posts == []


def test_nobody_else_recalls_a_note(discord, ann, bob, general):
    discord.command(ann, general, "/remember my locker code is heron")

    assert "couldn't find any" in discord.command(bob, general, "/recall locker heron").text


def test_a_notes_confirmation_says_where_it_will_be_used(discord, ann, general):
    assert "server" in discord.command(ann, general, "/remember tea at four").text
    assert (
        "in this channel or in our DMs" in discord.command(ann, discord.private_channel(), "/remember tea at five").text
    )


def test_a_dm_among_other_people_is_a_room_of_its_own(stage, discord, ann, dm):
    group = Channel(None, GROUP_DM)
    discord.command(ann, dm, "/remember my locker code is heron")

    assert "in this channel or in our DMs" in discord.command(ann, group, "/remember tea at six").text
    assert "only link accounts in a DM" in discord.command(ann, group, "/memory link").text
    assert discord.command(ann, group, "/recall locker").ephemeral
    assert "tea at six" not in stage.prompt_for(ann, discord.channel(), "when is tea?")


def test_in_a_server_without_the_bot_a_note_is_private_and_nothing_is_looked_up(discord, ann):
    guild = Guild()
    guild.has_bot = False
    foreign = discord.channel(guild)
    lookups = discord.fault(f"GET .*/channels/{foreign.id}$", 403)

    assert "only in private" in discord.command(ann, foreign, "/remember the urn is new").text
    assert "urn is new" in discord.command(ann, foreign, "/recall urn").text
    assert not lookups.met


@pytest.mark.parametrize("permission", [MANAGE_MESSAGES, ADMINISTRATOR])
def test_a_moderator_of_the_server_may_remove_anothers_room_note_and_one_of_a_channel_may_not(
    discord, ann, bob, permission
):
    staff = Role("staff", permission)
    room = discord.channel(discord.server(roles=[staff]), allow={bob: MANAGE_MESSAGES})
    first, second = (
        id_in(discord.command(ann, room, f"/memory note {day} is tea day")) for day in ("Monday", "Friday")
    )
    cy = discord.person("Cy", roles=[staff])

    assert "Only its author or a moderator" in discord.command(bob, room, f"/forget {first}").text
    assert "Erased" in discord.command(cy, room, f"/forget {first}").text
    assert "Erased" in discord.answers(discord.say(cy, room, f"{BOT} /forget {second}"), channel=discord.dm(cy))[0].text


def test_a_channel_that_only_the_command_describes_is_not_taken_for_open(discord, ann):
    hidden = discord.private_channel(announced=False, fetchable=False)

    assert "can't tell who can read" in discord.command(ann, hidden, "/remember tea at seven").text


def test_a_person_named_in_a_note_is_kept_by_name(discord, ann, bob, general):
    discord.command(ann, general, f"/remember {bob} lent me a teapot")

    assert "@Bob lent me a teapot" in discord.command(ann, general, "/recall teapot").text


def test_help_lists_the_commands(discord, ann, general):
    assert "/recall" in discord.command(ann, general, "/memory help").text


def test_a_result_that_needs_two_messages_is_private_and_quiet_in_both(discord, ann, general):
    for number in range(6):
        note = f"kettle {number} @everyone https://example.test/{number} " + f"part{number} " * 60
        discord.command(ann, general, f"/remember {note}")

    parts = discord.answers(discord.use(ann, general, "/recall kettle"), 2)

    for part in parts:
        assert "@everyone https://" in part.text
        assert (part.ephemeral, part.mentions, part.previews_a_link) == (True, [], False)


def test_a_follow_up_that_discord_refuses_comes_by_dm(discord, ann, dm, general):
    for number in range(5):
        discord.command(ann, general, f"/remember samovar {number} " + "*" * 250)
    discord.fault("POST .*/webhooks/", 400)

    use = discord.use(ann, general, "/recall samovar")
    parts = [*discord.answers(use, channel=dm), *use.responses]

    assert "".join(part.text for part in parts).count("samovar") == 5


def test_a_rate_limited_response_arrives_and_its_token_stays_out_of_the_log(stage, discord, ann, general):
    discord.fault("@original", 429)

    use = discord.use(ann, general, "/memory help")

    assert "/recall" in discord.answers(use)[0].text
    assert use.token not in stage.whilom.stderr


def test_a_command_delivered_twice_is_run_once(stage, discord, ann, general):
    logged = len(stage.whilom.stderr)
    use = discord.use(ann, general, "/remember the urn leaks")
    discord.send_again(use)
    discord.answers(use)
    discord.send_again(use)
    discord.command(ann, general, "/memory help")

    assert len(use.responses) == 1
    assert stage.installation.texts().count("the urn leaks") == 1
    assert "deferring a response failed" not in stage.whilom.stderr[logged:]


def test_a_result_waits_for_a_slow_deferral(stage, discord, ann, general):
    deferral = discord.fault("/callback")
    use = discord.use(ann, general, "/remember the caddy is full")
    wait_until(lambda: "the caddy is full" in stage.installation.texts())

    deferral.released = True

    assert "Saved. I'll use it" in discord.answers(use)[0].text
    assert discord.dm(ann).posts == []


def test_a_command_that_misses_its_three_seconds_is_still_run_and_answered_by_dm(
    discord, ann, dm, general, monkeypatch
):
    monkeypatch.setattr(discord, "seconds_to_acknowledge", 0)

    use = discord.use(ann, general, "/remember the pot is cracked")

    assert "Saved. I'll use it" in discord.answers(use, channel=dm)[0].text
    assert general.posts == []


@pytest.mark.parametrize("command", ["/recall locker", "/memory help"])
def test_a_private_result_asked_for_in_a_message_goes_by_dm(discord, ann, dm, general, command):
    discord.ask(ann, dm, "/remember my locker code is heron")
    thread = discord.thread(general)

    hint = discord.ask(ann, thread, command)

    assert "by DM" in hint.text
    assert thread.posts == [hint]
    parts = [post.text for post in dm.posts[1:]]
    assert parts == [response.text for response in discord.answers(discord.use(ann, thread, command), len(parts))]


def test_a_private_result_is_withheld_from_a_person_who_takes_no_dms(stage, discord, general):
    shy = discord.person("Shy", takes_dms=False)
    discord.command(shy, general, "/remember my locker code is heron")

    hint = discord.ask(shy, general, "/recall locker")
    stage.settle()

    assert "can't send you a DM" in hint.text
    assert general.posts == [hint]


def test_in_a_dm_a_private_result_is_just_posted(stage, discord, ann, dm):
    discord.ask(ann, dm, "/remember my locker code is heron")

    assert "heron" in discord.ask(ann, dm, f"{BOT} /recall locker").text
    stage.settle()
    assert len(dm.posts) == 2


def test_a_note_saved_by_message_is_confirmed_in_the_channel(discord, ann, general):
    assert "Saved. I'll use it" in discord.ask(ann, general, "/remember tea at four").text


def test_a_recall_enters_no_later_prompt(stage, discord, ann, dm, general):
    discord.command(ann, dm, "/remember my locker code is heron")
    discord.ask(ann, general, "/recall locker pelican")

    prompt = stage.prompt_for(ann, general, "what did I just look up?")

    assert "heron" not in prompt
    assert "pelican" not in prompt


def test_channel_memory_explains_the_intent_that_it_needs(discord):
    moderators = Role("moderators", MANAGE_MESSAGES)
    channel = discord.channel(discord.server(roles=[moderators]))

    answer = discord.command(discord.person("Ada", roles=[moderators]), channel, "/memory channel on")

    assert "Message Content Intent" in answer.text
    assert channel.posts == []
