"""Edits, deletions and removals, followed by marked words to the bytes of the data folder."""

import pytest

from tests.discord.loopback.world import BOT
from tests.discord.stage import id_in
from tests.support.waiting import wait_until


@pytest.fixture
def tell(stage, discord, model):
    model.reply = lambda call: f"You said: {call.said}"

    def tell(person, channel, text):
        said = discord.say(person, channel, f"{BOT} {text}")
        discord.answers(said)
        stage.settle()
        return said

    return tell


def test_forget_with_an_id_leaves_no_trace(stage, discord, ann, general):
    note = id_in(discord.command(ann, general, "/remember I love quibblefruit."))
    assert stage.facts(ann) == ["User likes quibblefruit"]

    assert "Erased" in discord.command(ann, general, f"/forget {note}").text
    assert not stage.on_disk("quibblefruit")


def test_an_edit_replaces_the_memory_and_brings_no_second_answer(stage, discord, tell, ann, general):
    said = tell(ann, general, "I live in Vexmoor.")

    discord.edit(said, f"{BOT} I live in Lund.")

    assert stage.erased("Vexmoor")
    assert stage.facts(ann) == ["User lives in Lund"]
    assert len(general.posts) == 1


def test_an_edit_that_leaves_the_text_changes_nothing(stage, discord, tell, ann, general):
    said = tell(ann, general, "I live in Graz.")
    stored = "SELECT id FROM messages WHERE instr(text, 'Graz')"
    before = stage.installation.rows(stored)

    discord.edit(said, said.content)
    tell(ann, general, "thanks")

    assert stage.installation.rows(stored) == before


def test_an_edit_that_removes_the_mention_erases(stage, discord, tell, ann, general):
    said = tell(ann, general, "I live in Drimhollow.")

    discord.edit(said, "I live in Drimhollow.")

    assert stage.erased("Drimhollow")


def test_an_edit_of_what_was_never_for_the_bot_is_not_stored(stage, discord, tell, ann, general):
    discord.edit(discord.say(ann, general, "chatter"), f"{BOT} I love snorkelwort.")
    tell(ann, general, "thanks")

    assert not stage.on_disk("snorkelwort")


def test_a_deletion_erases_and_a_second_delivery_brings_nothing_back(stage, discord, tell, ann, dm):
    said = tell(ann, dm, "I live in Plimsworth.")

    discord.delete(said)
    discord.send_again(said)
    tell(ann, dm, "thanks")

    assert stage.erased("Plimsworth")
    assert len(dm.posts) == 2


def test_a_bulk_deletion_erases_everybodys_messages(stage, discord, tell, ann, bob, general):
    said = [tell(ann, general, "I love grumbleberry."), tell(bob, general, "I love fizzlenut.")]

    discord.delete(*said, discord.say(bob, general, "chatter"))

    assert stage.erased("grumbleberry", "fizzlenut")


def test_deleting_the_bots_post_erases_its_reply_and_keeps_the_question(stage, discord, model, ann, general):
    model.reply = lambda call: "Try wozzlemint."

    discord.delete(discord.ask(ann, general, "which herb goes with rooibos?"))

    assert stage.erased("wozzlemint")
    assert "which herb goes with rooibos?" in stage.installation.texts()


def test_an_outage_is_no_removal_and_coming_back_calls_one_off(stage, discord):
    troubled, left = discord.server(), discord.server()

    discord.event("GUILD_DELETE", {"id": str(troubled.id), "unavailable": True})
    discord.remove_bot(left)
    assert wait_until(stage.removals) == {left.id}

    discord.add_bot(left)
    wait_until(lambda: not stage.removals())


def test_after_its_grace_a_removal_erases_the_server_and_leaves_dms(stage, discord, tell, ann, dm):
    guild = discord.server()
    tell(ann, discord.channel(guild), "I love thrumbleweed.")
    tell(ann, dm, "I live in Cork.")

    discord.remove_bot(guild)
    wait_until(stage.removals)
    stage.installation.rows("UPDATE jobs SET due_at = (SELECT min(said_at) FROM messages) WHERE lane LIKE 'removal%'")

    wait_until(lambda: not stage.removals())
    assert stage.erased("thrumbleweed")
    assert stage.facts(ann) == ["User lives in Cork"]
