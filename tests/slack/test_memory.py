"""What is learned from Slack's messages."""

import pytest

from tests.support.model import CutOff, Status
from tests.support.waiting import wait_until

pytestmark = pytest.mark.usefixtures("graph")


def test_moving_ends_the_old_city_and_keeps_the_cat(bot, slack, ann):
    for text in ("I live in Seoul", "I have a cat", "I moved to Busan"):
        bot.dm(ann, text)
    assert bot.facts(ann) == ["User lives in Seoul", "User has a cat", "User lives in Busan"]
    ended = "SELECT text FROM endings JOIN facts f ON f.id = fact_id JOIN accounts a ON a.id = account_id WHERE key = ?"
    assert bot.installation.rows(ended, ann.user) == [("User lives in Seoul",)]


def test_nothing_is_learned_from_the_bots_own_reply(bot, model, ann):
    model.reply = lambda call: "I think you live in Oslo."
    bot.dm(ann, "guess my city")
    bot.dm(ann, "I like tea")
    assert bot.facts(ann) == ["User likes tea"]


def test_a_fact_that_is_recalled_in_ten_replies_keeps_one_source(bot, slack, ann):
    bot.dm(ann, "I live in Seoul")
    bot.facts(ann)
    for _ in range(10):
        slack.recover()
        assert "Seoul" in bot.dm(ann, "where do I live?").text
    assert bot.facts(ann) == ["User lives in Seoul"]
    sources = (
        "SELECT 1 FROM fact_sources JOIN facts f ON f.id = fact_id JOIN accounts a ON a.id = account_id WHERE key = ?"
    )
    assert len(bot.installation.rows(sources, ann.user)) == 1


def test_will_and_it_and_an_underscore_are_stored_and_recalled(bot, ann):
    for text in ("My friend is Will", "_", "My job is in IT"):
        bot.dm(ann, text)
    assert bot.facts(ann) == ["User has a friend named Will", "User works at IT"]
    assert "My friend is Will" in bot.dm(ann, "/recall Will").text
    assert "_" in bot.stored(ann)


@pytest.mark.parametrize(("said", "asked"), [("부산으로 이사했어요", "부산"), ("来月から東京に住みます", "東京")])
def test_a_korean_or_japanese_word_is_found_inside_a_sentence(bot, ann, said, asked):
    bot.dm(ann, said)
    assert said in bot.dm(ann, f"/recall {asked}").text


def test_a_model_that_cuts_its_json_off_still_replies_and_the_exchange_is_recallable(bot, model, ann):
    assert bot.facts(ann) == []  # This waits: an earlier exchange would find the fault, and hold this one back.
    model.extraction = lambda call: CutOff('{"add": [')
    assert bot.dm(ann, "I live in Hobart").text
    wait_until(lambda: any("Hobart" in call.prompt for call in model.extractions))
    assert "I live in Hobart" in bot.dm(ann, "/recall Hobart").text
    model.reset()
    assert bot.facts(ann) == ["User lives in Hobart"]


def test_a_failing_model_gets_an_honest_reply_and_loses_nothing(bot, model, ann):
    model.reply = lambda call: Status(500)
    assert "the AI model isn't responding" in bot.dm(ann, "I live in Perth").text
    model.reset()
    assert "Perth" in bot.dm(ann, "where do I live?").text
    assert bot.facts(ann) == ["User lives in Perth"]
