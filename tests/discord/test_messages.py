"""What the bot takes as said to it, and in which conversation."""

import pytest

from tests.discord.loopback.gateway import DIRECT_MESSAGES, GUILD_MESSAGES, GUILDS
from tests.discord.loopback.world import BOT, FORUM, PIN_NOTICE, THREAD_NOTICE
from tests.support.waiting import wait_until


def echo(call):
    return f"You said: {call.said}"


@pytest.fixture(autouse=True)
def echoing(model):
    model.reply = echo


def test_the_bot_asks_for_no_privileged_intent(discord):
    assert discord.gateway.intents == GUILDS | GUILD_MESSAGES | DIRECT_MESSAGES


def test_a_dm_is_answered(discord, ann, dm):
    assert discord.ask(ann, dm, "which tea?").text == "You said: which tea?"


@pytest.mark.parametrize("written", ["<@{}> which tea?", "<@!{}>, which tea?", "which tea? <@{}>"])
def test_a_mention_is_answered_with_a_reply_and_is_no_part_of_the_text(discord, ann, general, written):
    question = discord.say(ann, general, written.format(BOT.id))

    (answer,) = discord.answers(question)

    assert answer.text == "You said: which tea?"
    assert answer.reply_to is question


def test_a_bare_mention_gets_a_hint(discord, ann, general):
    assert "didn't see any text" in discord.ask(ann, general, "").text


def test_people_roles_channels_and_emoji_are_read_by_name_but_a_hidden_channel_is_not(discord, ann, bob, general):
    hidden = discord.private_channel(name="layoffs")
    markup = f"{bob} of {discord.guild.members} met {BOT} in {general} or {hidden} <:wave:123>"

    answer = discord.ask(ann, general, markup)

    assert answer.text == "You said: @Bob of @members met @Whilom in #general or #unknown-channel :wave:"


def test_a_mention_of_the_bots_role_is_answered_if_its_text_arrives(discord, ann, general, monkeypatch):
    monkeypatch.setattr(discord, "role_mentions_show_text", True)

    (answer,) = discord.answers(discord.say(ann, general, f"{discord.guild.bot_role} which tea?"))

    assert answer.text == "You said: which tea?"


def test_a_mention_of_the_bots_role_gets_one_hint_if_it_arrives_blank(discord, ann, general):
    question = discord.say(ann, general, f"{discord.guild.bot_role} which tea?")
    discord.send_again(question)

    assert "mentioned my role" in discord.answers(question)[0].text
    discord.say(ann, general, f"{BOT} like this?")
    assert discord.answers(question, 2)[1].text == "You said: like this?"


def test_a_reply_to_the_bot_needs_no_mention(discord, ann, general):
    first = discord.ask(ann, general, "which tea?")

    assert discord.ask(ann, general, "and why?", reply_to=first).text == "You said: and why?"


def test_a_reply_without_a_ping_arrives_blank_and_is_explained_once(discord, ann, general):
    first = discord.ask(ann, general, "which tea?")

    assert "replies that ping me" in discord.ask(ann, general, "look, Bob", reply_to=first, ping=False).text
    discord.say(ann, general, "look again, Bob", reply_to=first, ping=False)
    discord.ask(ann, general, "still there?")
    assert [post.text for post in general.posts[2:]] == ["You said: still there?"]


def test_what_is_not_for_the_bot_gets_silence_and_is_not_stored(stage, discord, ann, bob, general):
    thread = discord.thread(general)
    ours = discord.ask(ann, thread, "which tea?")
    robot, hook = discord.person("Robot", bot=True), discord.person("Hook")

    chatter = discord.say(bob, thread, "quokka, says a neighbour")
    discord.say(ann, thread, "quokka, says the asker, with no mention")
    discord.say(ann, thread, "quokka, in reply to the neighbour", reply_to=chatter)
    discord.say(ann, thread, f"@everyone {discord.guild.members} {bob} quokka")
    discord.say(robot, thread, "quokka, says another bot", reply_to=ours)
    discord.say(robot, thread, f"{BOT} quokka")
    discord.say(hook, thread, f"{BOT} quokka", webhook=True)
    discord.say(ann, thread, f"{BOT} quokka", type=THREAD_NOTICE)
    discord.say(ann, discord.dm(ann), "quokka", type=PIN_NOTICE)
    discord.ask(ann, thread, "and a wombat?")
    stage.settle()

    assert [post.text for post in thread.posts] == ["You said: which tea?", "You said: and a wombat?"]
    assert discord.dm(ann).posts == []
    assert stage.on_disk("wombat")
    assert not stage.on_disk("quokka")


def test_the_same_event_twice_is_one_reply_and_one_episode(stage, discord, ann, dm):
    said = discord.say(ann, dm, "I live in Ghent.")
    discord.send_again(said)
    discord.answers(said)
    discord.send_again(said)
    discord.ask(ann, dm, "thanks")

    assert stage.facts(ann) == ["User lives in Ghent"]
    assert stage.installation.texts().count("I live in Ghent.") == 1
    assert len(dm.posts) == 2


def test_a_link_preview_that_appears_during_a_turn_brings_no_second_reply(stage, discord, model, ann, dm):
    model.reply_seconds = 0.3
    said = discord.say(ann, dm, "see https://example.test/tea")
    discord.event("MESSAGE_UPDATE", said.json() | {"embeds": [{"url": "https://example.test/tea"}]})
    discord.answers(said)
    stage.settle()

    assert len(dm.posts) == 1


def test_a_burst_is_answered_in_order(discord, ann, dm):
    texts = [f"number {number}" for number in range(6)]
    for text in texts:
        discord.say(ann, dm, text)

    wait_until(lambda: any(texts[-1] in post.text and not post.is_draft for post in dm.posts))

    assert [line for post in dm.posts for line in post.text.removeprefix("You said: ").splitlines()] == texts


def test_a_thread_is_one_conversation_for_all_in_it(stage, discord, ann, bob):
    thread = discord.thread(discord.channel(type=FORUM))
    discord.ask(ann, thread, "shall we try oolong?")

    assert "oolong" in stage.prompt_for(bob, thread, "is that a good idea?")


def test_in_a_plain_channel_each_person_has_a_conversation_of_their_own(stage, discord, model, ann, bob, general):
    discord.ask(ann, general, "shall we try oolong?")

    assert "oolong" not in stage.prompt_for(bob, general, "is that a good idea?")
    discord.ask(ann, general, "or something else?")
    assert "You said: shall we try oolong?" in turns(model.reply_to("something else"))


def test_a_reply_to_any_part_of_an_answer_joins_its_conversation(stage, discord, model, ann, bob, general):
    model.reply = lambda call: "Oolong is " + "very " * 500 + "good."
    _, second_part = discord.answers(discord.say(ann, general, f"{BOT} shall we try something new?"), 2)
    stage.settle()
    model.reply = echo

    assert "something new" in stage.prompt_for(bob, general, "why that?", reply_to=second_part)


def test_memory_new_ends_the_conversation_and_keeps_the_memory(discord, model, ann, general):
    discord.ask(ann, general, "I love oolong.")

    assert "new conversation" in discord.command(ann, general, "/memory new").text
    discord.ask(ann, general, "do I love any tea?")

    call = model.reply_to("any tea")
    assert turns(call) == []
    assert "oolong" in call.prompt


def test_what_people_say_stays_out_of_the_log(stage, discord, ann, general):
    discord.ask(ann, general, "I like axolotls.")
    discord.command(ann, general, "/recall axolotls")
    stage.settle()

    assert "axolotl" not in stage.whilom.stderr
    assert discord.token not in stage.whilom.stderr


def turns(call):
    return [message["content"] for message in call.body["messages"] if message["role"] == "assistant"]
