"""One person's flood, under Slack's own rate limits, affects nobody else."""

import pytest

from tests.slack.inside import Inside
from tests.slack.server import LoopbackSlack
from tests.slack.workspace import BOT
from tests.support.bot import Gate
from tests.support.model import ScriptedModel
from tests.support.waiting import wait_until

TOO_FAST = "You're sending messages faster"


@pytest.fixture
def bot(tmp_path):
    settings = {"WHILOM_SLACK_STREAMING": "false", "WHILOM_EMBEDDING_MODEL": "none", "WHILOM_STOP_SECONDS": "0"}
    with LoopbackSlack() as slack, ScriptedModel() as model, Inside(tmp_path, slack, **model.env, **settings) as bot:
        bot.model = model
        yield bot


def acked(messages):
    wait_until(lambda: all(envelope.acked for message in messages for envelope in message.envelopes))


def answer_to(slack, member, channel, text):
    message = slack.say(member, channel, text)
    acked([message])
    return wait_until(lambda: [post for post in slack.posts(channel) if post.thread == message.ts], 20)[0]


def test_a_flood_of_mentions_gets_one_private_notice_and_others_keep_their_memory(bot, slack, ann, bob, general):
    bot.ask(ann, general, f"{BOT} I keep bees")

    for _ in range(11):
        acked([slack.say(bob, general, f"{BOT} hello") for _ in range(10)])

    assert "I keep bees" in answer_to(slack, ann, general, f"{BOT} what do I keep?").text
    assert [bool(post.only_for) for post in slack.posts(general) if TOO_FAST in post.text] == [True]
    assert len(bot.stored(bob)) == 110


def test_a_flood_of_notes_is_throttled_and_leaves_others_their_memory(bot, slack, ann, bob, general):
    bot.ask(ann, general, f"{BOT} I keep bees")

    for batch in range(11):
        acked([slack.slash(bob, general, f"/remember Note {batch}.{number}") for number in range(10)])
    bot.settle()

    refusals = [post for post in slack.posts(general) if "saved nothing" in post.text]
    assert len(refusals) == 110 - len(bot.stored(bob)) > 0
    assert all(post.only_for for post in refusals)
    assert "I keep bees" in bot.slash(ann, general, "/recall bees")[0].text
    assert "I keep bees" in answer_to(slack, ann, general, f"{BOT} what do I keep?").text


def test_a_flood_of_slow_questions_leaves_others_their_working_indicator(bot, slack, ann, bob, general):
    gate = bot.model.reply = Gate(lambda call: "Done.")
    flood = [slack.say(bob, general, f"{BOT} hello") for _ in range(25)]
    acked(flood)
    wait_until(lambda: gate.reached)

    question = slack.say(ann, general, f"{BOT} hello")

    wait_until(lambda: question.reactions)
    assert sum(bool(message.reactions) for message in flood) == 3


def test_a_flood_in_one_thread_leaves_other_threads_readable(bot, slack, ann, bob, general):
    flooded = slack.say(bob, general, f"{BOT} hello")
    bot.answers(flooded)
    acked([slack.say(bob, general, f"more {number}", thread=flooded) for number in range(55)])

    elsewhere = slack.channel()
    question = slack.say(ann, elsewhere, f"{BOT} when?", thread=slack.say(bob, elsewhere, "The launch is on Friday"))
    bot.answers(question)

    assert "The launch is on Friday" in bot.model.reply_to("when?").prompt


def test_a_command_passes_a_stalled_burst_which_then_gets_one_reply_and_leaves_no_reaction(bot, slack, ann):
    gate = bot.model.reply = Gate(lambda call: f"Saw {len(call.said.splitlines())} lines")
    dm = slack.dm(ann)
    for text in ("hey", "my dog Miso", "ate a sock"):
        acked([slack.say(ann, dm, text)])

    slack.slash(ann, dm, "/recall sock")
    assert "ate a sock" in wait_until(lambda: slack.posts(dm))[0].text
    gate.is_open = True
    bot.settle()

    assert [post.text for post in slack.posts(dm)[1:]] == ["Saw 3 lines"]
    wait_until(lambda: not any(message.reactions for message in dm.messages))
