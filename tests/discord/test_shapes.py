"""What the model receives for each shape of message, without the message content intent."""

import pytest

from bots.discord.markup import MAX_LOOKUPS
from tests.discord.loopback.world import BOT, COMPONENTS_V2, FORUM, PRIVATE_THREAD, VOICE_MESSAGE, snowflake
from tests.discord.shapes import ALERT, LAYOUT, POLL, PREVIEW
from tests.support.waiting import wait_until


@pytest.fixture(autouse=True)
def brief_answers(model):
    model.reply = lambda call: "Noted."


@pytest.fixture
def app(discord):
    return discord.person("Grafana", bot=True)


def test_dates_channels_and_emoji_reach_the_model_as_words(stage, ann, general):
    prompt = stage.prompt_for(ann, general, f"party at <t:1767225600:F> in {general} <:party:1>")

    assert "party at Thursday 2026-01-01 00:00 UTC in #general :party:" in prompt


def test_a_commands_mention_does_not_run_the_command(stage, ann, dm):
    assert "`/forget` everything?" in stage.prompt_for(ann, dm, "</forget:12> everything?")


def test_a_channel_is_named_only_if_the_whole_room_can_see_it(stage, discord, ann, general):
    hidden = discord.private_channel(name="layoffs")
    archived = discord.thread(general, name="old-plans", announced=False)
    unseen = [
        hidden,
        discord.thread(hidden, name="layoffs-list"),
        discord.thread(general, PRIVATE_THREAD, name="layoffs-chat"),
        discord.channel(discord.server(), name="layoffs-elsewhere"),
        "<#1>",
    ]

    prompt = stage.prompt_for(ann, general, " ".join(map(str, [archived, *unseen])))

    assert "#old-plans" + " #unknown-channel" * 5 in prompt
    assert "#layoffs #layoffs-list #unknown-channel" in stage.prompt_for(ann, hidden, " ".join(map(str, unseen)))


def test_in_a_dm_a_channel_is_named_only_if_that_person_can_see_it(stage, discord, ann, bob, general):
    member, staff = discord.person("Cy", roles=[discord.guild.members]), discord.private_channel(name="staff")
    discord.guild.strangers.append(bob)

    for person, names in [(member, "#general #staff"), (ann, "#general #unknown"), (bob, "#unknown-channel #unknown")]:
        assert names in stage.prompt_for(person, discord.dm(person), f"{general} {staff}")


def test_unknown_mentions_cost_a_bounded_number_of_requests(stage, discord, ann, dm):
    lookups = discord.fault(r"GET .*/users/\d+", 404, times=100)

    assert "@unknown-user" in stage.prompt_for(ann, dm, " ".join(f"<@{number}>" for number in range(1, 40)))
    assert lookups.met <= MAX_LOOKUPS


def test_a_commands_arguments_are_stored_as_words(stage, discord, ann, bob, general):
    discord.command(ann, general, f"/remember meet {bob} in {general} at <t:1767225600:t>")

    assert "meet @Bob in #general at Thursday 2026-01-01 00:00 UTC" in stage.installation.texts()


def test_a_forward_in_a_dm_is_read_whole_and_gives_no_fact_about_the_sender(stage, discord, ann, bob, dm, general):
    notes = discord.upload("notes.txt", b"The gate opens at six.")
    original = discord.say(bob, general, f"I live in Tromso. Ask {ann}.", embeds=[ALERT], files=[notes])

    prompt = stage.prompt_for(ann, dm, "", forwards=original)

    for words in ("I live in Tromso. Ask @Ann.", "Disk almost full", "opens at six", "Originally sent"):
        assert words in prompt
    assert stage.facts(ann) == []
    assert "Tromso" in discord.command(ann, dm, "/recall Tromso").text


def test_a_preview_that_comes_with_the_message_is_read_and_gives_no_fact(stage, ann, dm):
    assert "I live in Zennor." in stage.prompt_for(ann, dm, PREVIEW["url"], embeds=[PREVIEW])
    assert stage.facts(ann) == []


def test_a_preview_that_comes_later_is_no_edit(stage, discord, ann, dm):
    said = discord.say(ann, dm, "see https://news.example.test/late")
    discord.answers(said)

    discord.event("MESSAGE_UPDATE", said.json() | {"embeds": [PREVIEW | {"description": "Snarfblat"}]})

    assert "Snarfblat" not in stage.prompt_for(ann, dm, "what was that?")


def test_a_reply_in_a_dm_to_an_embed_is_read_with_the_people_in_it(stage, discord, ann, bob, app, dm):
    used = {"interaction": {"id": "1", "type": 2, "name": "status", "user": ann.json()}}
    alert = discord.say(app, dm, "", type=20, embeds=[ALERT | {"description": f"On call: {bob}"}], extra=used)

    prompt = stage.prompt_for(ann, dm, "what broke?", reply_to=alert)

    for words in ("[Ann used /status]", "Disk almost full", "On call: @Bob"):
        assert words in prompt


def test_a_reply_in_a_dm_to_a_file_is_answered_from_the_file(stage, discord, ann, app, dm):
    report = discord.say(app, dm, "", files=[discord.upload("report.txt", b"Sales were 412.")])

    assert "Sales were 412." in stage.prompt_for(ann, dm, "how were sales?", reply_to=report)


def test_a_reply_in_a_channel_is_read_only_if_its_event_holds_the_content(stage, discord, ann, app, monkeypatch):
    log = discord.upload("deploy.log", b"lock timeout on users")
    file = {"type": 13, "file": {"url": log.url, "attachment_id": str(log.id)}, "name": log.name, "size": 21}

    for included in (False, True):
        monkeypatch.setattr(discord, "replies_show_their_target", included)
        channel = discord.channel()
        alert = discord.say(app, channel, "", rows=[LAYOUT, file], flags=COMPONENTS_V2)

        prompt = stage.prompt_for(ann, channel, f"{BOT} what broke?", reply_to=alert)

        assert ("Deploy 812 failed" in prompt, "lock timeout" in prompt) == (included, included)


def test_a_forum_posts_title_and_tags_are_part_of_its_question_and_of_later_ones(stage, discord, ann, bob):
    forum = discord.channel(type=FORUM, tags={1: "python", 2: "rust"})
    own, other = (discord.thread(forum, name=f"How do I {verb} a list?", tags={1: ""}) for verb in ("sort", "copy"))
    discord.say(bob, other, "see the title", id=other.id)

    assert "[Forum post: How do I sort a list?] [Tags: python]" in stage.prompt_for(ann, own, "", id=own.id)
    assert "[Forum post: How do I copy a list?] [Tags: python]" in stage.prompt_for(ann, other, "can you help?")


def test_a_command_that_opens_a_forum_post_is_still_a_command(discord, ann):
    post = discord.thread(discord.channel(type=FORUM), name="Help")

    assert "sent it to you by DM" in discord.ask(ann, post, "/memory help", id=post.id).text


def test_a_sticker_and_a_poll_are_answered(stage, ann, dm):
    sticker = {"id": str(snowflake()), "name": "Wave", "format_type": 1}

    assert "[Sticker: Wave]" in stage.prompt_for(ann, dm, "", extra={"sticker_items": [sticker]})
    assert "[Poll: Where shall we eat?]" in stage.prompt_for(ann, dm, "", poll=POLL)


def test_a_voice_message_is_transcribed_or_else_its_sender_is_told(discord, model, ann, dm):
    # The sender's client makes the waveform, and the SDK raises on one that is not valid Base64.
    clip = discord.upload("voice-message.ogg", b"OggS\x00\x02\x00\x00", extra={"duration_secs": 4.2, "waveform": "AA"})

    assert "can't listen" in discord.ask(ann, dm, "", files=[clip], flags=VOICE_MESSAGE).text
    model.transcript = "I like quinces"
    discord.ask(ann, dm, "", files=[clip], flags=VOICE_MESSAGE)
    assert model.replies[-1].said == "I like quinces"


def test_remember_this_on_a_file_keeps_its_text(discord, ann, bob, general):
    post = discord.say(bob, general, "", files=[discord.upload("rota.txt", b"Priya waters the quinces")])

    assert "I saved the text of rota.txt" in discord.remember_this(ann, post).text
    assert "Priya waters" in discord.command(ann, general, "/recall", words="quinces").text


def test_remember_this_saves_an_embed_and_a_forward(discord, ann, bob, app, general):
    original = discord.say(bob, discord.channel(), "The ferry leaves from Hirtshals.")
    discord.remember_this(ann, discord.say(app, general, "", embeds=[ALERT]))
    discord.remember_this(ann, discord.say(bob, general, "", forwards=original))

    assert "Disk almost full" in discord.command(ann, general, "/recall disk full").text
    assert "Hirtshals" in discord.command(ann, general, "/recall ferry").text


def test_an_edit_keeps_the_messages_files_and_previews_until_they_are_removed(stage, discord, ann, dm):
    menu = discord.upload("menu.txt", b"Lapsang costs four.")
    said = discord.say(ann, dm, "waht is this?", files=[menu], embeds=[PREVIEW | {"description": "Quillhaven"}])
    discord.answers(said)

    discord.edit(said, "what is on this menu?")
    wait_until(lambda: "what is on this menu?" in stage.installation.texts())
    stage.settle()

    prompt = stage.prompt_for(ann, dm, "and the price?")
    assert ("Lapsang costs four." in prompt, "Quillhaven" in prompt) == (True, True)

    said.files, said.embeds = [], []
    discord.edit(said, said.content)

    assert stage.erased("Quillhaven")
    assert "Lapsang" not in stage.prompt_for(ann, dm, "and now?")


def test_a_rate_limit_is_logged_without_a_raw_placeholder(stage, discord, ann, dm):
    discord.fault(f"POST .*/{dm.id}/messages", 429)

    discord.ask(ann, dm, "hello")

    wait_until(lambda: "rate limited" in stage.whilom.stderr)
    assert "%s" not in stage.whilom.stderr
