"""How an answer looks, and that it arrives once whatever Slack does."""

import asyncio
import threading

import pytest

from tests.slack.workspace import BOT
from tests.support.model import Status
from tests.support.waiting import wait_until

CODE = [f"print('line {number} 😀')" for number in range(1200)]
LONG_ANSWER = "Here it is:\n\n```python\n" + "\n".join(CODE) + "\n```"


def code_in(parts):
    return [line for part in parts for line in part.text.splitlines() if line.startswith("print")]


def test_markdown_is_shown_formatted(bot, model, ann):
    model.reply = lambda call: "**hi**\n\n| tea | cups |\n|---|---|\n| green | 2 |"
    assert bot.dm(ann, "a table, please").text.split() == ["hi", "tea", "cups", "green", "2"]


def test_an_answer_pings_nobody_and_gets_no_link_preview(bot, slack, model, ann, general):
    model.reply = lambda call: "@everyone <!channel> <@U1> https://a.example/?q=secret ![x](https://a.example/x.png)"
    answer = bot.ask(ann, general, f"{BOT} shout")
    assert answer.text.replace("\u200b", "") == "@everyone @channel @U1 https://a.example/?q=secret x"
    assert slack.violations == []


def test_a_long_answer_comes_in_parts_each_with_its_fences(bot, model, ann, general):
    model.reply = lambda call: LONG_ANSWER
    parts = bot.hears(ann, general, f"{BOT} a program, please")
    assert len(parts) == 3
    assert len({part.thread for part in parts}) == 1
    assert code_in(parts) == CODE
    for part in parts:
        assert [line for line in part.arguments["markdown_text"].splitlines() if "```" in line] == ["```python", "```"]


def test_markdown_that_slack_turns_down_is_sent_as_plain_text(bot, slack, model, ann):
    model.reply = lambda call: "a < b, <!here>"
    slack.fail("chat.postMessage", error="invalid_blocks")
    assert bot.dm(ann, "hello").text.startswith("a < b, @\u200bhere")


@pytest.mark.parametrize("outcome", ["done", Status(400)], ids=["an answer", "a failure"])
def test_a_reaction_shows_while_the_bot_works_and_goes_after(bot, slack, model, ann, general, outcome):
    seen = threading.Event()

    async def reply(call):
        await asyncio.to_thread(seen.wait, 60)
        return outcome

    model.reply = reply
    question = slack.say(ann, general, f"{BOT} think hard")
    assert wait_until(lambda: set(question.reactions)) == {"eyes"}
    seen.set()
    assert len(bot.answers(question)) == 1
    wait_until(lambda: not question.reactions)


@pytest.mark.parametrize(
    ("method", "fault"),
    [
        ("reactions.add", {"delay": 1.5}),
        ("reactions.remove", {"retry_after": 1}),
        ("reactions.remove", {"status": 503}),
    ],
    ids=str,
)
def test_the_reaction_goes_even_if_slack_is_slow_about_it(bot, slack, ann, method, fault):
    slack.fail(method, **fault)
    question = slack.say(ann, slack.dm(ann), "hello")
    assert len(bot.answers(question)) == 1
    wait_until(lambda: "reactions.remove" in dict(slack.calls) and not question.reactions)


def test_a_plain_dm_costs_no_new_connection_and_no_look_up(start):
    bot = start()
    slack, ann = bot.slack, bot.slack.member("Ann")
    bot.dm(ann, "hello")
    slack.calls.clear()
    slack.peers.clear()
    for number in range(4):
        bot.dm(ann, f"note {number}")
    assert set(dict(slack.calls)) - {"users.list"} == {"reactions.add", "chat.postMessage", "reactions.remove"}
    assert len(slack.peers) < len(slack.calls)
    wait_until(lambda: all(post.envelopes and post.acked for post in slack.posts(slack.dm(ann))))


def test_while_slack_limits_profiles_and_reactions_no_call_is_wasted(start):
    bot = start()
    bot.slack.fail("users.info", retry_after=600)
    bot.slack.fail("reactions.add", times=2, retry_after=600)
    for name in ("Ann", "Bob"):
        assert bot.dm(bot.slack.member(name), "hello").text
    methods = [method for method, _ in bot.slack.calls]
    assert (methods.count("users.info"), methods.count("reactions.remove")) == (1, 0)


def test_a_rate_limited_part_waits_its_turn(bot, slack, model, ann):
    model.reply = lambda call: LONG_ANSWER
    slack.fail("chat.postMessage")
    slack.fail("chat.postMessage", retry_after=1)
    assert code_in(bot.hears(ann, slack.dm(ann), "a program, please")) == CODE


@pytest.mark.parametrize(
    ("room", "fault"), [("dm", {"drop": "after"}), ("channel", {"drop": "after"}), ("dm", {"drop": "before"})], ids=str
)
def test_a_part_whose_post_fails_midway_is_posted_once(bot, slack, model, ann, general, room, fault):
    model.reply = lambda call: LONG_ANSWER
    slack.fail("chat.postMessage")
    slack.fail("chat.postMessage", **fault)
    assert code_in(bot.hears(ann, slack.dm(ann) if room == "dm" else general, f"{BOT} a program, please")) == CODE
    assert len(model.replies) == 1


def test_the_answer_comes_by_dm_if_the_channel_takes_no_posts(bot, slack, model, ann, general):
    model.reply = lambda call: "Lima"
    general.archived = True
    assert bot.hears(ann, general, f"{BOT} name a city") == []
    [answer] = slack.posts(slack.dm(ann))
    assert answer.text == "I couldn't reply where you asked, so I'm sending my answer here instead:\nLima"


@pytest.mark.parametrize("error", ["accesslimited", "message_limit_exceeded"])
def test_an_answer_outlasts_a_refusal_that_passes(bot, slack, ann, error):
    slack.fail("chat.postMessage", error=error)
    assert bot.dm(ann, "hello").text


def test_an_answer_that_can_never_be_sent_does_not_hold_up_the_next(bot, slack, ann):
    slack.fail("chat.postMessage", error="channel_not_found")
    assert bot.hears(ann, slack.dm(ann), "I like tea") == []
    assert "I like tea" in bot.dm(ann, "which tea do I like?").text


@pytest.mark.usefixtures("graph")
def test_peoples_words_stay_out_of_the_log(bot, slack, ann):
    slack.fail("chat.postMessage", drop="after")
    bot.dm(ann, "I like rambutan")
    bot.slash(ann, slack.dm(ann), "/recall rambutan")
    assert "Slack did not accept an answer" in bot.running.stderr
    assert "rambutan" not in bot.running.stderr
    assert "xoxb" not in bot.running.stderr
