"""What is said on Discord is learned and recalled as anywhere else."""

import pytest


def test_a_move_ends_the_old_home_and_leaves_the_cat(stage, discord, ann, dm):
    for said in ("I live in Seoul.", "I have a cat.", "I moved to Busan."):
        discord.ask(ann, dm, said)
    stage.settle()

    endings = """SELECT text, at IS NOT NULL FROM facts LEFT JOIN endings ON fact_id = facts.id
        JOIN accounts ON accounts.id = account_id WHERE key = ?"""
    ended = dict(stage.installation.rows(endings, f"discord:{ann.id}"))
    assert ended == {"User lives in Seoul": True, "User has a cat": False, "User lives in Busan": False}
    assert "Busan" in discord.ask(ann, dm, "where do I live?").text


def test_nothing_is_learned_from_the_bots_own_replies(stage, discord, model, ann, dm):
    discord.ask(ann, dm, "I love oolong.")
    model.reply = lambda call: "You live in Oslo. I love oolong."
    for _ in range(10):
        discord.ask(ann, dm, "what do you know of me?")

    assert stage.facts(ann) == ["User likes oolong"]
    sources = """SELECT count(*) FROM fact_sources JOIN facts ON facts.id = fact_id
        JOIN accounts ON accounts.id = account_id WHERE key = ?"""
    assert stage.installation.rows(sources, f"discord:{ann.id}") == [(1,)]


@pytest.mark.parametrize(
    ("said", "searched"),
    [
        ("My friend is Will.", "Will"),
        ("I work in IT.", "IT"),
        ("부산으로 이사했어요", "부산"),
        ("来月から東京に住みます", "東京"),
    ],
)
def test_awkward_words_are_stored_and_recalled(stage, discord, ann, dm, said, searched):
    discord.ask(ann, dm, "_")
    discord.ask(ann, dm, said)
    stage.settle()

    assert said in discord.command(ann, dm, f"/recall {searched}").text
