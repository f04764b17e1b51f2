"""Erasing a person says what happens to their room notes, and can keep these without the name."""

import pytest

from tests.support.bot import GENERAL
from tests.support.disk import files_holding

NOTE = "The wifi is called Quuxnet"


@pytest.fixture
async def note(bot):
    await bot.say("I work at Zorblax")
    message = bot.message(f"/memory note {NOTE}", room=GENERAL, link="https://chat.example/by-ann")
    await bot.assistant.receive(message)
    await bot.answer_to(message)
    return message


async def test_a_person_without_notes_is_not_told_about_them(bot):
    await bot.say("I work at Zorblax")

    assert "notes" not in await bot.say("/forget everything")


async def test_the_question_names_the_notes_and_a_plain_yes_erases_them(bot, note):
    question = await bot.say("/forget everything")
    await bot.say("yes")

    assert "also erase the channel notes that you wrote for your team (1 in all)" in question
    assert "`/forget everything but notes`" in question
    assert bot.texts() == []


@pytest.mark.parametrize("command", ["/forget everything but notes", "/forget 전부 메모 빼고"])
async def test_kept_notes_serve_the_team_without_the_name(bot, model, note, command):
    assert "Ann" in await bot.say("/memory notes", who="bob", room=GENERAL)

    assert "will stay for your team" in await bot.say(command, locale="en")
    await bot.say("yes")

    assert bot.rows("SELECT text, link, conversation FROM messages") == [(NOTE, "", "")]
    assert files_holding(bot.data, "Zorblax") == []
    listed = await bot.say("/memory notes", who="bob", room=GENERAL)
    assert (NOTE in listed, "Ann" in listed) == (True, False)
    await bot.say("what is the wifi called?", who="bob", room=GENERAL)
    assert NOTE in model.replies[-1].prompt
    assert "Ann" not in await bot.say("/memory why", who="bob", room=GENERAL)
    assert NOTE not in await bot.say("/recall wifi")


async def test_a_no_leaves_the_name_on_the_notes(bot, note):
    await bot.say("/forget everything but notes")
    await bot.say("no")

    assert "Ann" in await bot.say("/memory notes", who="bob", room=GENERAL)


async def test_a_kept_note_is_erased_by_a_moderator_and_by_nobody_else(bot, note):
    await bot.say("/forget everything but notes")
    await bot.say("yes")
    command = f"/forget {bot.id_of(NOTE)}"

    await bot.say(command, who="bob", room=GENERAL)
    assert bot.texts() == [NOTE]
    await bot.say(command, who="bob", room=GENERAL, moderator=True)
    assert bot.texts() == []


async def test_a_kept_note_is_erased_with_its_message(bot, note):
    await bot.say("/forget everything but notes")
    await bot.say("yes")

    await bot.assistant.delete([note.id])

    assert bot.texts() == []


def test_the_operator_is_told_about_notes_and_may_keep_them(installation):
    installation.env |= {"WHILOM_EMBEDDED_GRAPH": "false", "WHILOM_EMBEDDING_MODEL": "none"}
    for user, text in [("ann", NOTE), ("bob", "Lunch is at noon")]:
        said = f"I work at Zorblax\n/memory note {text}\n"
        assert installation.run("chat", "--user", user, "--room", "team", input=said).returncode == 0

    asked = installation.run("erase", "--user", "ann")
    mixed = installation.run("erase", "--user", "ann", "--id", "m1", "--keep-notes", "--yes")
    kept = installation.run("erase", "--user", "ann", "--keep-notes", "--yes")
    erased = installation.run("erase", "--user", "bob", "--yes")

    assert (asked.returncode, "--keep-notes keeps them" in asked.stderr) == (1, True)
    assert (mixed.returncode, "leave out either" in mixed.stderr) == (1, True)
    assert kept.stdout == "Erased the whole memory of terminal:ann, except 1 channel note, kept without the name.\n"
    assert erased.stdout == "Erased the whole memory of terminal:bob, including 1 channel note.\n"
    assert installation.texts() == [NOTE]
    assert installation.run("erase", "--user", "notes:anonymous", "--yes").returncode == 0
    assert installation.texts() == []
