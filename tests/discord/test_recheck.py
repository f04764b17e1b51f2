"""A reply is not posted to readers for whom it was not written."""

import asyncio
import threading
import time
from contextlib import contextmanager

import pytest

from tests.discord.loopback.world import BOT, HISTORY, VIEW
from tests.discord.test_permissions import open_without_history, staff_channel
from tests.support.waiting import wait_until

SENT_BY_DM = "That answer is private, so I sent it to you by DM."


@contextmanager
def slow_answer(stage, person, channel):
    """Ask, and keep the model from answering until the block ends."""
    released, before = threading.Event(), len(stage.model.replies)

    async def reply(call):
        await asyncio.to_thread(released.wait, 60)
        return "Bluebird"

    stage.model.reply = reply
    question = stage.discord.say(person, channel, f"{BOT} what is my project?")
    wait_until(lambda: len(stage.model.replies) > before)
    try:
        yield question, released.set
    finally:
        released.set()


def wait_until_the_bot_has_heard(discord):
    """Events are handled in order, so an answer shows that the earlier ones have arrived."""
    passer_by = discord.person("Cy")
    discord.command(passer_by, discord.dm(passer_by), "/memory help")


@pytest.mark.parametrize("change", [open_without_history, lambda discord, staff: discord.change(staff, deny={})])
def test_an_answer_that_was_held_up_while_the_channel_was_opened_comes_by_dm(stage, discord, ann, dm, change):
    staff = staff_channel(discord)
    with slow_answer(stage, ann, staff) as (question, _):
        change(discord, staff)
        wait_until_the_bot_has_heard(discord)

    preface, answer = discord.answers(question, 2, dm)
    assert "changed after you asked" in preface.text
    assert "Bluebird" in answer.text
    assert [post.text for post in discord.answers(question)] == [SENT_BY_DM]


def test_a_draft_stops_and_is_deleted_when_the_channel_is_opened(stage, discord, model, ann, dm):
    staff = staff_channel(discord)
    words = " ".join(f"word{number}" for number in range(200))
    model.reply, model.stream_seconds = lambda call: words, 60
    question = discord.say(ann, staff, f"{BOT} tell me")
    [draft] = wait_until(lambda: list(staff.posts))

    open_without_history(discord, staff)
    wait_until_the_bot_has_heard(discord)
    versions_allowed = len(draft.versions) + 1  # An edit may be on its way.
    time.sleep(2)
    model.stream_seconds = 0

    assert discord.answers(question, 2, dm)[1].text.startswith(words)
    assert len(draft.versions) <= versions_allowed
    assert [post.text for post in discord.answers(question)] == [SENT_BY_DM]
    assert draft not in staff.posts


def test_somebody_who_refuses_dms_is_told_to_ask_again(stage, discord):
    staff = staff_channel(discord)
    with slow_answer(stage, discord.person("Ann", takes_dms=False), staff) as (question, _):
        open_without_history(discord, staff)
        wait_until_the_bot_has_heard(discord)

    [notice] = discord.answers(question)
    assert "ask again" in notice.text


def test_an_answer_is_posted_if_the_newcomer_can_read_the_history(stage, discord, ann, bob):
    staff = staff_channel(discord)
    with slow_answer(stage, ann, staff) as (question, _):
        discord.change(staff, allow=staff.allow | {bob: VIEW | HISTORY})
        wait_until_the_bot_has_heard(discord)

    assert "Bluebird" in discord.answers(question)[0].text


@pytest.mark.parametrize("is_opened", [False, True])
def test_while_the_gateway_is_away_the_channel_is_fetched(stage, discord, ann, bob, dm, is_opened):
    staff = staff_channel(discord)
    discord.change(staff, allow=staff.allow | {bob: VIEW}, deny=staff.deny | {bob: HISTORY})
    thread = discord.thread(staff)
    with slow_answer(stage, ann, thread) as (question, release):
        refusals = discord.gateway.refusals
        with discord.gateway_away():
            wait_until(lambda: discord.gateway.refusals > refusals)
            if is_opened:
                open_without_history(discord, staff)
            release()
            answers = discord.answers(question, 2, dm) if is_opened else discord.answers(question)

    assert "Bluebird" in answers[-1].text
    assert (discord.answers(question)[0].text == SENT_BY_DM) == is_opened
