"""An answer is seen while it is written, and ends as one whole message whatever becomes of its draft."""

import asyncio
from contextlib import aclosing
from dataclasses import asdict
from itertools import product

import pytest

from bots.background import Background
from bots.slack import drafts, fairness
from bots.slack.api import Unavailable
from bots.slack.home import Home
from bots.slack.installs import Installs
from bots.slack.replies import Replies
from bots.slack.settings import SlackSettings
from bots.slack.workspace import Address
from core import Delivery, Done, Result, RoomKind, Text
from core.chat.assistant import Whilom
from core.domain.errors import LeaseLost
from tests.slack.limits import RATES
from tests.slack.server import LoopbackSlack
from tests.slack.workspace import BOT, TEAM
from tests.support.bot import Bot as Core
from tests.support.waiting import eventually, wait_until

WORDS = " ".join(f"word{number}" for number in range(200))


@pytest.mark.parametrize(("room", "method"), [("channel", "chat.appendStream"), ("dm", "chat.update")])
def test_the_models_words_appear_as_they_come(start, shared_model, room, method):
    shared_model.reset()
    shared_model.reply, shared_model.stream_seconds = lambda call: WORDS, 20
    bot = start(**shared_model.env)
    slack, ann = bot.slack, bot.slack.member("Ann")
    question = slack.say(ann, slack.dm(ann) if room == "dm" else slack.channel(), f"{BOT} go on")
    [draft] = wait_until(lambda: slack.posts(question.channel))
    assert WORDS.startswith(draft.text)
    assert draft.text != WORDS
    wait_until(lambda: method in dict(slack.calls))
    shared_model.stream_seconds = 0
    assert bot.answers(question) == [draft]
    assert (draft.text, draft.streaming) == (WORDS, False)
    bot.settle(*slack.delete(draft))
    wait_until(lambda: not bot.has_on_disk("word199"))


@pytest.fixture
async def rig(tmp_path, monkeypatch):
    """The adapter's sending alone, so that a test decides when each event comes."""
    monkeypatch.setattr(drafts, "FIRST_DELAY_SECONDS", 0.01)
    monkeypatch.setattr(fairness, "_MIN_DRAFT_INTERVAL_SECONDS", 0.01)
    put, tried = drafts.Draft._update, []

    async def watched_put(draft, text):
        try:
            return await put(draft, text)
        finally:
            tried.append(text)

    monkeypatch.setattr(drafts.Draft, "_update", watched_put)
    with LoopbackSlack() as slack:
        async with Core(tmp_path, WHILOM_EMBEDDED_GRAPH=False) as core, aclosing(Background("Slack")) as background:
            settings = SlackSettings.model_validate({name.lower(): value for name, value in slack.env.items()})
            installs = Installs(core.assistant, settings, background)
            async with aclosing(installs):
                await installs.open()
                yield Rig(slack, tried, Replies(core.assistant, installs, Home(core.assistant, background)))
            assert await core.assistant.kept("slack:") == {}
        assert slack.violations == []


class Rig:
    def __init__(self, slack, tried, replies):
        self.slack, self._tried, self._replies = slack, tried, replies

    def ask(self, room="channel", **profile):
        member = self.slack.member("Ann", **profile)
        self.channel = self.slack.channel("im", member=member) if room == "dm" else self.slack.channel()
        ts = self.slack.add_message(self.channel, member.id, "go on").ts
        kind = RoomKind.DM if room == "dm" else RoomKind.OPEN
        place = {"channel": self.channel.id, "user": member.id, "user_team": member.team}
        self.address = Address(team=TEAM, kind=kind, received=ts, ts=ts, **place)
        self._again = False

    @property
    def texts(self):
        return [post.text.replace("\u200b", "") for post in self.slack.posts(self.channel)]

    async def answer(self, *steps):
        """A string is a draft, which is tried on Slack; a function is called; the last is the answer."""

        async def events():
            for step in steps[:-1]:
                if callable(step):
                    step()
                    continue
                self._tried.clear()
                yield Text(step)
                await eventually(lambda: drafts._draft_text(step) in self._tried)  # noqa: B023
            yield Done(steps[-1])

        async def record_part(part_id):
            pass

        where = {"id": f"slack:{TEAM}:{self.address.ts}", "address": asdict(self.address), "locale": ""}
        again, self._again = self._again, True
        await self._replies.deliver(
            Delivery(events=events(), parts_sent=0, again=again, record_part=record_part, **where)
        )
        assert not any(post.streaming for post in self.slack.posts(self.channel))


def crash():
    raise asyncio.CancelledError


@pytest.mark.parametrize("room", ["channel", "dm"])
async def test_a_draft_ends_as_one_whole_answer_whatever_the_model_does(rig, room):
    for steps, whole in [
        (["One", "One two"], "One two three"),
        (["Let me look", "It is"], "It is Lima"),
        (["Hi <", "Hi <!chan", "Hi <!channel> @he"], "Hi @here"),
        (["See http", "See https://a.exam", "See https://a.example/?q=1 and"], "See https://a.example/?q=1 and b"),
    ]:
        rig.slack.recover()
        rig.ask(room)
        await rig.answer(*steps, whole)
        assert rig.texts == [whole]

    rig.ask(room)
    await rig.answer("I will", Result("turn_failed"))
    assert [text[:27] for text in rig.texts] == ["Sorry, something went wrong"]

    rig.ask(room)
    long = "\n\n".join(f"Paragraph {number} " + "😀" * 400 for number in range(20))
    await rig.answer(long[:500], long[:-9], long)
    assert "\n".join(rig.texts).split() == long.split()


@pytest.mark.parametrize("room", ["channel", "dm"])
async def test_a_process_that_stood_still_leaves_alone_the_answer_made_of_its_draft(rig, monkeypatch, room):
    async def is_known(assistant, part_id):
        return "a conversation"

    def finished_elsewhere():
        [post] = rig.slack.posts(rig.channel)
        post.text, post.streaming = "The whole answer", False
        monkeypatch.setattr(Whilom, "conversation_of", is_known)

    def finds_out():
        raise LeaseLost

    rig.ask(room)
    with pytest.raises(LeaseLost):
        await rig.answer("One", finished_elsewhere, "One two", finds_out, "One two three")

    assert rig.texts == ["The whole answer"]


async def test_a_stream_that_slack_ends_midway_goes_on_by_edits(rig):
    def end():
        rig.slack.posts(rig.channel)[0].streaming = False

    for steps in (["One", end, "One two"], ["One", "One two", end]):
        rig.ask()
        await rig.answer(*steps, "One two three")
        assert rig.texts == ["One two three"]


async def test_no_failure_of_a_call_loses_or_repeats_the_answer(rig):
    methods = ["chat.startStream", "chat.appendStream", "chat.stopStream", "chat.postMessage", "chat.update"]
    faults = [{"drop": "before"}, {"drop": "after"}, {"error": "restricted_action"}]
    for method, fault in product(methods, faults):
        rig.slack.recover()
        rig.slack.fail(method, **fault)
        rig.ask("channel" if "Stream" in method else "dm")
        steps = ["One", "One two"] if method in ("chat.appendStream", "chat.update") else ["One"]
        try:
            await rig.answer(*steps, "One two three")
        except Unavailable:
            await rig.answer("One two three")
        assert rig.texts == ["One two three"], (method, fault)


async def test_a_rate_limit_holds_up_the_draft_and_not_the_answer(rig):
    for method in ("chat.appendStream", "chat.startStream"):
        rig.slack.fail(method, retry_after=600)
        rig.ask()
        await rig.answer("One", *["One two"] * (method == "chat.appendStream"), "One two three")
        assert rig.texts == ["One two three"]


@pytest.mark.parametrize("room", ["channel", "dm"])
async def test_after_a_crash_the_draft_becomes_the_new_answer(rig, room):
    rig.ask(room)
    with pytest.raises(asyncio.CancelledError):
        await rig.answer("One", crash, "")
    assert rig.texts == ["One"]
    await rig.answer("Another", "Another answer")
    assert rig.texts == ["Another answer"]


async def test_the_draft_goes_if_its_turn_is_called_off_or_its_channel_is_shared(rig, monkeypatch):
    rig.ask()
    with pytest.raises(ZeroDivisionError):
        await rig.answer("One", lambda: 1 / 0, "")
    assert rig.texts == []

    monkeypatch.setattr("bots.slack.replies.RECHECK_ROOM_AFTER_SECONDS", 0)
    rig.ask()
    await rig.answer("One", lambda: setattr(rig.channel, "shared", True), "One two")
    assert rig.texts == []
    assert rig.slack.posts(rig.slack.dm(rig.slack.members[rig.address.user]))[0].text.endswith("One two")


async def test_a_stream_to_an_outsider_names_their_workspace(rig):
    rig.ask(team="T0OTHER")
    await rig.answer("One", "One two")
    assert dict(rig.slack.calls)["chat.startStream"]["recipient_team_id"] == "T0OTHER"


@pytest.mark.parametrize(
    ("kind", "method"),
    [(fairness.START, "chat.startStream"), (fairness.APPEND, "chat.appendStream"), (fairness.UPDATE, "chat.update")],
)
def test_all_drafts_together_stay_under_slacks_rate(kind, method):
    shared = fairness.DraftRateLimiter()
    assert 0 < sum(shared.try_acquire(kind) for _ in range(500)) < RATES[method][0]


async def test_no_answer_waits_for_the_rate_limit_of_edits(rig, monkeypatch):
    rig.ask("dm")
    rig.slack.fail("chat.update", retry_after=600)
    await rig.answer("One", "One two")
    assert rig.texts == ["One two"]

    monkeypatch.setitem(fairness._DRAFT_CALLS_PER_MINUTE, fairness.UPDATE, 1)
    rig.ask("dm")
    await rig.answer("One", "One two")
    assert [[text for _, text in post.frames] for post in rig.slack.posts(rig.channel)] == [["One two"]]
