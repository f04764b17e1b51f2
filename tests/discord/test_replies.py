"""How an answer looks, and what happens when Discord does not take it."""

import asyncio
import threading

import pytest

from tests.discord.loopback.world import BOT, HISTORY, SEND, SEND_IN_THREADS
from tests.support.model import CutOff, Status
from tests.support.waiting import wait_until

THREE_PARAGRAPHS = [letter * 1500 for letter in "abc"]


def test_the_bot_types_while_the_model_works(discord, model, ann, general):
    seen = threading.Event()

    async def once_seen(call):
        await asyncio.to_thread(seen.wait, 60)
        return "Green."

    model.reply = once_seen
    question = discord.say(ann, general, f"{BOT} which tea?")

    wait_until(lambda: general.typing)
    assert general.posts == []
    seen.set()
    assert discord.answers(question)[0].text == "Green."


@pytest.mark.parametrize("status", [403, None])
def test_a_typing_sign_that_fails_or_hangs_does_not_hold_up_the_answer(discord, model, ann, general, status):
    typing = discord.fault(f"{general.id}/typing", status)
    model.reply, model.reply_seconds = lambda call: "Green.", 0.2

    assert discord.ask(ann, general, "which tea?").text == "Green."
    wait_until(lambda: typing.met)


def test_a_code_block_of_4500_characters_comes_in_fenced_parts(discord, model, ann, general):
    code = [f"print({number:>7})" for number in range(300)]
    model.reply = lambda call: "\n".join(["```python", *code, "```"])

    parts = discord.answers(discord.say(ann, general, f"{BOT} count to 300"), 3)

    lines = [part.text.splitlines() for part in parts]
    assert [(part[0], part[-1]) for part in lines] == [("```python", "```")] * 3
    assert [line for part in lines for line in part[1:-1]] == code
    assert [bool(part.reply_to) for part in parts] == [True, False, False]


def test_a_table_comes_as_an_aligned_code_block(discord, model, ann, dm):
    model.reply = lambda call: "| Tea | °C |\n|---|---|\n| **Sencha** | 70 |"

    assert discord.ask(ann, dm, "how hot?").text == "```\nTea     °C\n------  --\nSencha  70\n```"


def test_emoji_count_twice_against_the_limit(discord, model, ann, dm):
    model.reply = lambda call: "🍵" * 1500

    assert [len(part.text) for part in discord.answers(discord.say(ann, dm, "more tea"), 2)] == [1000, 500]


def test_an_answer_pings_nobody_and_previews_no_link(discord, model, ann, bob, general):
    loud = f"@everyone @here {bob} {discord.guild.members} https://example.test/?secret"
    model.reply = lambda call: loud

    answer = discord.ask(ann, general, "shout")

    assert (answer.text, answer.mentions, answer.previews_a_link) == (loud, [], False)


def test_without_read_message_history_the_answer_is_a_plain_post(discord, ann):
    answer = discord.ask(ann, discord.channel(deny={BOT: HISTORY}), "which tea?")

    assert answer.reply_to is None


def test_a_question_that_is_deleted_while_its_answer_is_on_the_way_does_not_fail_the_send(discord, ann, general):
    sending = discord.fault(f"POST .*{general.id}/messages")
    question = discord.say(ann, general, f"{BOT} which tea?")
    wait_until(lambda: sending.met)

    del discord.messages[question.id]
    sending.released = True

    assert discord.answers(question)[0].reply_to is None


@pytest.mark.parametrize("permission", [SEND, SEND_IN_THREADS])
def test_where_the_bot_may_not_post_it_keeps_the_message_and_logs_the_fix(stage, discord, ann, permission):
    channel = discord.channel(deny={BOT: permission})
    channel = channel if permission == SEND else discord.thread(channel)

    discord.say(ann, channel, f"{BOT} I like rooibos.")

    wait_until(lambda: f"In channel {channel.id}, give the bot" in stage.whilom.stderr)
    assert stage.facts(ann) == ["User likes rooibos"]


@pytest.mark.parametrize(("status", "acts"), [(429, False), (502, True), (503, False), (503, True)])
def test_a_send_that_fails_midway_ends_in_each_part_once(stage, discord, model, ann, dm, status, acts):
    model.reply = lambda call: "\n\n".join(THREE_PARAGRAPHS)
    fault = discord.fault(f"POST .*{dm.id}/messages", status, acts=acts, skip=1)

    discord.answers(discord.say(ann, dm, "at length, please"), 3)
    stage.settle()

    assert fault.met
    assert [post.text for post in dm.posts] == THREE_PARAGRAPHS
    assert len(model.replies) == 1


def test_a_failing_model_gets_an_honest_reply_and_loses_nothing(stage, discord, model, ann, dm):
    working, model.reply = model.reply, lambda call: Status(500)

    assert "isn't responding" in discord.ask(ann, dm, "I live in Porto.").text

    model.reply = working
    wait_until(lambda: "Porto" in discord.ask(ann, dm, "where do I live?").text)
    assert stage.facts(ann) == ["User lives in Porto"]


def test_a_model_that_cuts_its_json_off_still_answers_and_the_exchange_is_recalled(stage, discord, model, ann, dm):
    stage.settle()
    working, model.extraction = model.extraction, lambda call: CutOff('{"add": [{"quo')

    discord.ask(ann, dm, "I live in Turku.")
    wait_until(lambda: model.extractions)

    assert "Turku" in discord.command(ann, dm, "/recall Turku").text
    model.extraction = working
    assert stage.facts(ann) == ["User lives in Turku"]
