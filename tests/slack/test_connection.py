"""Acks, and a socket that comes and goes."""

from contextlib import contextmanager

import pytest

from tests.slack.workspace import BOT
from tests.support.waiting import wait_until


@contextmanager
def failing_journal(bot):
    bot.installation.rows("CREATE TRIGGER broken BEFORE INSERT ON messages BEGIN SELECT RAISE(FAIL, 'full'); END")
    try:
        yield
    finally:
        bot.installation.rows("DROP TRIGGER broken")


@contextmanager
def reconnection(slack):
    before = slack.socket.connections
    yield
    wait_until(lambda: slack.socket.connections > before and len(slack.socket.sockets) == 1)


def test_a_message_that_cannot_be_journalled_gets_no_ack_and_is_answered_at_slacks_retry(
    bot, slack, ann, general, monkeypatch
):
    monkeypatch.setattr("tests.slack.socket_mode.ACK_SECONDS", 0.1)
    monkeypatch.setattr("tests.slack.socket_mode.RETRY_PAUSES", (0, 1, 15))
    failures_before = bot.running.stderr.count("not acknowledged")
    with failing_journal(bot):
        mention = slack.say(ann, general, f"{BOT} I like durian")
        # Both of the mention's events fail, and so do their first retries.
        wait_until(lambda: bot.running.stderr.count("not acknowledged") >= failures_before + 4)
        assert all(envelope.attempts > 1 for envelope in mention.envelopes)
        assert not any(envelope.acked for envelope in mention.envelopes)
    assert len(bot.answers(mention)) == 1
    assert bot.stored(ann) == ["I like durian"]
    assert "durian" not in bot.running.stderr


def test_the_author_is_told_once_of_a_message_that_slack_has_tried_for_the_last_time(
    bot, slack, ann, general, monkeypatch
):
    monkeypatch.setattr("tests.slack.socket_mode.ACK_SECONDS", 0.1)
    monkeypatch.setattr("tests.slack.socket_mode.RETRY_PAUSES", (0, 0, 0))
    with failing_journal(bot):
        mention = slack.say(ann, general, f"{BOT} I like durian")
        wait_until(lambda: mention.acked and slack.posts(general))
    [told] = bot.answers(mention)
    assert ("couldn't save" in told.text, told.thread, bot.stored(ann)) == (True, mention.ts, [])


@pytest.mark.sqlite_only
def test_an_answer_that_is_tried_again_does_not_take_such_an_apology_for_its_draft(start, monkeypatch):
    bot = start()
    slack, ann = bot.slack, bot.slack.member("Ann")
    slack.fail("chat.postMessage", status=503)
    slack.fail("conversations.history", times=1000, status=503)
    first = slack.say(ann, slack.dm(ann), "I like tea")
    wait_until(lambda: "conversations.history" in dict(slack.calls))
    monkeypatch.setattr("tests.slack.socket_mode.ACK_SECONDS", 0.1)
    monkeypatch.setattr("tests.slack.socket_mode.RETRY_PAUSES", (0, 0, 0))
    with failing_journal(bot):
        second = slack.say(ann, slack.dm(ann), "I like durian")
        wait_until(lambda: second.acked)
    slack.recover()
    assert ["couldn't save" in post.text for post in bot.answers(first)] == [True, False]


def test_the_bot_moves_to_a_new_socket_when_slack_asks_and_leaves_no_gap(bot, slack, ann):
    gaps = slack.socket.gaps
    with reconnection(slack):
        slack.refresh_sockets()
    assert slack.socket.gaps == gaps
    assert bot.dm(ann, "still there?").text


def test_the_old_socket_serves_for_as_long_as_no_new_one_can_be_had(bot, slack, ann):
    with reconnection(slack):
        slack.fail("apps.connections.open", times=1000, status=503)
        slack.refresh_sockets()
        wait_until(lambda: "apps.connections.open" in dict(slack.calls))
        assert bot.dm(ann, "still there?").text
        slack.recover()


def test_the_bot_rides_out_an_outage_and_a_failed_handshake(start, monkeypatch, caplog):
    caplog.set_level("INFO", "bots")
    bot = start()
    monkeypatch.setattr("bots.slack.transport.HANDSHAKE_SECONDS", 0.5)
    slack, ann = bot.slack, bot.slack.member("Ann")
    slack.calls.clear()
    with reconnection(slack):
        slack.down = True
        slack.cut_sockets()
        wait_until(lambda: [method for method, _ in slack.calls].count("apps.connections.open") >= 2)
        slack.socket.handshakes_to_refuse = 1
        slack.down = False
    assert slack.socket.handshakes_to_refuse == 0
    wait_until(lambda: "Connected to Slack again" in caplog.text and len(slack.socket.sockets) == 1)
    assert bot.dm(ann, "still there?").text
    assert "Whilom keeps trying" in caplog.text
