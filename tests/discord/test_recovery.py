"""Crashes and outages. These tests stop the bot, so they have one of their own."""

import signal
import sqlite3
from contextlib import closing, contextmanager

import pytest

from tests.discord.loopback.world import BOT
from tests.discord.stage import staged
from tests.support.waiting import wait_until

THREE_PARAGRAPHS = [letter * 1500 for letter in "abc"]


@pytest.fixture(scope="module")
def shared_stage(tmp_path_factory):
    with staged(tmp_path_factory.mktemp("recovery"), WHILOM_EMBEDDED_GRAPH="false") as stage:
        yield stage


@pytest.fixture(autouse=True)
def running(stage):
    if stage.whilom.process.poll() is not None:
        stage.start()
    stage.model.reply = lambda call: f"You said: {call.said}"


@contextmanager
def failing_journal(stage):
    with closing(sqlite3.connect(stage.installation.data / "journal.db", timeout=30)) as db:
        db.execute("CREATE TRIGGER full BEFORE INSERT ON receipts BEGIN SELECT RAISE(FAIL, 'disk full'); END")
        try:
            yield
        finally:
            db.execute("DROP TRIGGER full")


def test_what_is_said_while_the_gateway_is_away_is_answered_when_it_resumes(discord, ann, dm):
    logins = discord.gateway.logins

    with discord.gateway_away():
        said = discord.say(ann, dm, "still there?")

    assert discord.answers(said)[0].text == "You said: still there?"
    assert discord.gateway.logins == logins


def test_where_the_sessions_own_host_is_gone_the_bot_resumes_at_the_main_gateway(discord, ann, dm, monkeypatch):
    monkeypatch.setattr(discord.gateway, "resume_host_is_gone", True)

    discord.drop_gateway()

    assert discord.ask(ann, dm, "still there?").text == "You said: still there?"


def test_after_its_session_has_expired_the_bot_logs_in_again_and_answers(discord, ann, general):
    logins = discord.gateway.logins

    discord.drop_gateway(4009, keep_session=False)
    wait_until(lambda: discord.gateway.logins > logins)

    assert "server" in discord.ask(ann, general, "/remember tea at four").text


def test_messages_outlast_a_hiccup_of_the_journal_in_their_order(stage, discord, ann, dm):
    with failing_journal(stage):
        discord.say(ann, dm, "first okapi")
        wait_until(lambda: "Could not store a Discord event" in stage.whilom.stderr)
        discord.say(ann, dm, "second okapi")
        use = discord.use(ann, dm, "/recall okapi")
        wait_until(lambda: use.original)

    assert "second okapi" in discord.answers(use)[0].text
    stage.settle()
    assert "\n".join(post.text.removeprefix("You said: ") for post in dm.posts) == "first okapi\nsecond okapi"
    assert "okapi" not in stage.whilom.stderr


def test_after_kill_9_everything_is_answered_once(stage, discord, model, ann, bob, dm, general):
    model.reply = lambda call: "\n\n".join(THREE_PARAGRAPHS)
    sent_but_not_recorded = discord.fault(f"POST .*{dm.id}/messages", acts=True, skip=1)
    long_question = discord.say(ann, dm, "at length, please")
    wait_until(lambda: sent_but_not_recorded.met)

    responses = discord.fault("@original", times=2)
    recent = discord.use(ann, discord.channel(), "/memory help")
    old = discord.use(bob, discord.channel(), "/memory help")
    wait_until(lambda: responses.met == 2)

    model.reply_seconds = 600
    question = discord.say(bob, general, f"{BOT} which tea?")
    wait_until(lambda: any("which tea?" in call.said for call in model.replies))

    stage.whilom.kill()
    old.born -= 15 * 60
    model.reply, model.reply_seconds = lambda call: "Green.", 0
    stage.start()

    assert discord.answers(question)[0].text == "Green."
    assert [post.text for post in discord.answers(long_question, 3)] == THREE_PARAGRAPHS
    assert "/recall" in discord.answers(recent)[0].text
    assert "/recall" in discord.answers(old, channel=discord.dm(bob))[0].text
    assert (len(general.posts), old.channel.posts) == (1, [])
    assert discord.rest.syncs == 1


def test_a_restart_finishes_a_draft_keeps_the_buttons_and_notices_a_removal(stage, discord, model, ann, dm, general):
    discord.command(ann, dm, "/remember the kettle is new")
    listed = discord.command(ann, dm, "/recall kettle")
    left = discord.server()
    model.reply, model.stream_seconds = lambda call: "Green tea, " * 2000, 60
    question = discord.say(ann, general, f"{BOT} which tea?")
    wait_until(lambda: general.edits)

    stage.whilom.kill()
    discord.rest.nonces.clear()
    discord.remove_bot(left)
    model.reply, model.stream_seconds = lambda call: "Black.", 0
    stage.start()

    discord.answers(question)
    assert [post.text for post in general.posts] == ["Black."]
    assert "kettle is new" in discord.click(ann, listed, "Why…", "kettle").text
    assert wait_until(stage.removals) == {left.id}


def test_a_stop_signal_lets_the_turn_finish_and_closes_the_gateway(stage, discord, model, ann, dm):
    model.reply_seconds = 0.5
    discord.say(ann, dm, "last orders")
    wait_until(lambda: model.replies)

    assert stage.whilom.stop(signal.SIGTERM) == 0

    assert [post.text for post in dm.posts] == ["You said: last orders"]
    assert "Unclosed" not in stage.whilom.stderr
    wait_until(lambda: not discord.gateway.connected)
