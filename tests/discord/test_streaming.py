"""An answer shows while it is written. The loopback holds every draft to the rate limit, and to no ping or preview."""

import time
from itertools import pairwise

import pytest

from bots.discord.rooms import core_id
from tests.discord.loopback.world import BOT
from tests.support.model import Status
from tests.support.waiting import wait_until

WORDS = " ".join(f"word{number}" for number in range(200))


@pytest.fixture(autouse=True)
def slow(model):
    """The answer takes until the test sets `stream_seconds` to 0."""
    model.reply, model.stream_seconds = lambda call: WORDS, 20


def draft_in(channel):
    return wait_until(lambda: next((post for post in channel.posts if post.is_draft), None))


def test_a_draft_grows_with_its_fence_closed_and_becomes_the_first_part(stage, discord, model, ann, bob, general):
    code = "\n".join(f"print({number:>7})" for number in range(200))
    opening = f"@everyone {bob} https://example.test/?secret\n```python\n"
    model.reply = lambda call: f"{opening}{code}\n```"

    question = discord.say(ann, general, f"{BOT} count")
    draft = draft_in(general)
    wait_until(lambda: general.edits)
    model.stream_seconds = 0
    first, second = discord.answers(question, 2)
    stage.settle()

    assert general.posts == [first, second]
    assert (first, first.reply_to) == (draft, question)
    assert all(text.count("```") in (0, 2) for _, text in first.versions)
    assert first.text.removesuffix("```") + second.text.removeprefix("```python\n") == f"{opening}{code}\n```"
    assert not stage.installation.rows("SELECT 1 FROM kept WHERE key LIKE '%draft%'")


def test_a_draft_that_another_process_has_made_its_answer_gets_no_more_edits(stage, discord, model, ann, dm):
    question = discord.say(ann, dm, "tell me")
    draft = draft_in(dm)
    stage.installation.rows("INSERT INTO sent_parts SELECT ?, max(id) FROM messages", core_id(draft.id))
    versions_allowed = len(draft.versions) + 1

    time.sleep(2)  # The model writes four more chunks, each of which would bring an edit.

    assert len([text for _, text in draft.versions if text != WORDS]) <= versions_allowed
    model.stream_seconds = 0
    discord.answers(question)


def test_drafts_in_one_channel_share_its_rate_limit(discord, model, general):
    questions = [discord.say(discord.person(name), general, f"{BOT} tell me") for name in ("Ann", "Bob")]
    wait_until(lambda: sum(len(post.versions) > 1 for post in general.posts) == 2)
    model.stream_seconds = 0

    assert [post.text for post in discord.answers(questions[0], 2)] == [WORDS] * 2
    for post in general.posts:
        drafted = [time for time, _ in post.versions[:-1]]
        assert drafted
        assert all(later - earlier > discord.rest.edit_window_seconds / 5 for earlier, later in pairwise(drafted))


@pytest.mark.parametrize(
    ("method", "status", "acts"), [("POST", 503, True), ("PATCH", 503, False), ("PATCH", 400, False)]
)
def test_a_draft_that_fails_ends_in_the_whole_answer_once(stage, discord, model, ann, dm, method, status, acts):
    fault = discord.fault(f"{method} .*{dm.id}/messages", status, acts=acts)

    question = discord.say(ann, dm, "tell me")
    wait_until(lambda: fault.met)
    model.stream_seconds = 0
    discord.answers(question)
    stage.settle()

    assert [post.text for post in dm.posts] == [WORDS]


def test_a_draft_that_takes_no_edit_gives_way_to_the_whole_answer(stage, discord, model, ann, dm):
    discord.fault(f"PATCH .*{dm.id}/messages", 400, times=100)
    question = discord.say(ann, dm, "tell me")
    draft_in(dm)

    model.stream_seconds = 0

    discord.answers(question)
    stage.settle()
    assert [post.text for post in dm.posts] == [WORDS]


def test_a_draft_that_somebody_deletes_is_followed_by_the_whole_answer(discord, model, ann, general):
    question = discord.say(ann, general, f"{BOT} tell me")

    discord.delete(draft_in(general))
    model.stream_seconds = 0

    assert [post.text for post in discord.answers(question)] == [WORDS]


def test_deleting_the_question_takes_the_draft_away(stage, discord, model, ann, general):
    question = discord.say(ann, general, f"{BOT} tell me a yarn")
    draft_in(general)

    discord.delete(question)
    wait_until(lambda: "tell me a yarn" not in stage.installation.texts())
    model.stream_seconds = 0

    wait_until(lambda: not general.posts)
    stage.settle()
    assert general.posts == []


def test_editing_the_question_turns_the_draft_into_the_new_answer(stage, discord, model, ann, general):
    question = discord.say(ann, general, f"{BOT} tell me")
    draft = draft_in(general)
    model.reply = lambda call: f"You said: {call.said}"

    discord.edit(question, f"{BOT} be brief")
    wait_until(lambda: "be brief" in stage.installation.texts())
    model.stream_seconds = 0

    assert discord.answers(question) == [draft]
    assert draft.text == "You said: be brief"


def test_a_model_that_breaks_off_leaves_one_honest_reply(stage, discord, model, ann, dm):
    question = discord.say(ann, dm, "tell me")
    draft = draft_in(dm)
    model.reply = lambda call: Status(500)

    model.stop()
    model.start()

    assert discord.answers(question) == [draft]
    assert "isn't responding" in draft.text
    model.reset()
    wait_until(lambda: "isn't responding" not in discord.ask(ann, dm, "are you back?").text)
