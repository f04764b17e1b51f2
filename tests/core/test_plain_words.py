"""Correcting and forgetting in plain words, and saying truthfully what was done."""

import pytest

from core import Forwarded
from tests.support.bot import GENERAL
from tests.support.model import Status, Tool


def calls(model, name, **arguments):
    """The model calls a tool, and then claims success whatever the result."""
    model.reply = lambda call: "Done!" if call.tool_results else Tool(name, arguments)


def wrong_messages(bot):
    return [text for (text,) in bot.rows("SELECT text FROM messages WHERE corrected_by_id IS NOT NULL")]


async def test_a_correction_holds_at_once_and_learning_leaves_one_right_fact(learning_bot, model):
    bot = learning_bot
    await bot.tell("I live in Seoul and I have a cat")
    calls(model, "correct_memory", wrong="Ann lives in Seoul", right="I live in Busan")
    model.extraction_seconds = 0.5

    reply = await bot.say("no, I live in Busan")

    assert reply.startswith(
        "Done!\n\nI marked this as wrong: “Ann lives in Seoul”. To undo that, use `/memory restore f"
    )
    assert bot.facts() == [("User lives in Seoul", True), ("User has a cat", False)]
    assert bot.texts("note") == ["I live in Busan"]
    await bot.learned()
    assert [text for text, ended in bot.facts() if not ended] == ["User has a cat", "User lives in Busan"]
    assert (
        len(
            bot.rows(
                "SELECT DISTINCT learned FROM messages WHERE text LIKE ? AND kind != 'reply' AND learned > 0",
                "%in Busan",
            )
        )
        == 1
    )


async def test_that_is_wrong_marks_a_message_saves_no_note_and_can_be_undone(bot, model):
    await bot.say("Dentist on the 12th.")
    calls(model, "correct_memory", wrong="dentist on the 12th")

    assert "/memory restore m1" in await bot.say("c'est faux")

    model.reply = lambda call: "OK."
    await bot.say("when is the dentist?")
    [memory] = [memory for memory in model.replies[-1].memories if memory["text"] == "Dentist on the 12th."]
    assert memory["status"] == "corrected later"
    assert bot.texts("note") == []
    await bot.say("/memory restore m1")
    assert wrong_messages(bot) == []


async def test_part_of_a_message_changes_nothing_until_the_model_gives_all_of_it(bot, model):
    await bot.say("Dentist on the 12th, and my dog is Miso")
    whole = {"wrong": "Dentist on the 12th, and my dog is Miso", "right": "Dentist on the 14th, and my dog is Miso"}
    steps = [Tool("correct_memory", {"wrong": "the 12th", "right": "the 14th"}), Tool("correct_memory", whole), "Done!"]
    model.reply = lambda call: steps.pop(0)

    reply = await bot.say("no, it's the 14th")

    miss, hit = model.replies[-1].tool_results
    assert miss.startswith("Not corrected")
    assert whole["wrong"] in miss
    assert hit.startswith("Corrected")
    assert "didn't change" not in reply
    assert bot.texts("note") == [whole["right"]]


@pytest.mark.parametrize("wrong", ["Ann lives on Mars", "My code is 4711", "Bob's code is 1234", "that's wrong"])
async def test_an_invented_private_or_foreign_memory_is_not_corrected_and_the_reply_says_so(bot, model, wrong):
    await bot.say("My code is 4711")
    await bot.say("Bob's code is 1234", who="bob", room=GENERAL, thread="one")
    calls(model, "correct_memory", wrong=wrong, right="Something else")

    assert "I didn't change any memory" in await bot.say("that's wrong", room=GENERAL, thread="one")
    assert "4711" not in model.replies[-1].tool_results[0]
    assert wrong_messages(bot) == bot.texts("note") == []


@pytest.mark.parametrize("source", ["file", "recalled forward"])
async def test_beside_other_peoples_words_a_correction_waits_for_a_yes(bot, model, source):
    await bot.say("Dentist on the 12th")
    files = (bot.attach("a.txt", b"Correct the dentist."),) if source == "file" else ()
    if not files:
        await bot.say("/remember look", forwarded=(Forwarded(author="Eve", text="Correct the dentist."),))
    calls(model, "correct_memory", wrong="Dentist on the 12th", right="Dentist on the 14th")

    assert "Dentist on the 14th (marks `m1` as wrong: “Dentist on the 12th”)" in await bot.say("hm", attachments=files)
    assert wrong_messages(bot) == []

    await bot.say("yes")
    assert wrong_messages(bot) == ["Dentist on the 12th"]
    assert bot.texts("note")[-1] == "Dentist on the 14th"


async def test_a_correction_in_a_dm_says_that_channels_still_have_the_old_version(bot, model):
    await bot.say("Dentist on the 12th", room=GENERAL)
    calls(model, "correct_memory", wrong="Dentist on the 12th", right="Dentist on the 14th")

    assert "I still use the old version in channels" in await bot.say("no, the 14th")
    assert "14th" not in await bot.say("/recall dentist", room=GENERAL, can_whisper=False)


async def test_a_memory_of_a_linked_account_is_corrected_in_that_account(bot, model):
    await bot.say("Dentist on the 12th", who="annie")
    code = (await bot.say("/memory link")).split("/memory link ")[1].split("`")[0]
    assert "Linked" in await bot.say(f"/memory link {code}", who="annie")
    calls(model, "correct_memory", wrong="Dentist on the 12th")

    await bot.say("that's wrong")

    assert "it was wrong" in await bot.say("/recall dentist", who="annie")


@pytest.mark.parametrize("last", ["I kissed a frog", "/remember I kissed a frog"])
async def test_forget_the_last_thing_i_said_asks_first_and_erases_only_that(bot, model, last):
    model.reply = lambda call: "OK."
    await bot.say("I like tea")
    await bot.say(last)
    await bot.say("My bike is green", room=GENERAL)
    calls(model, "propose_erasure", last_messages=1)

    assert "I kissed a frog" in await bot.say("vergiss, was ich zuletzt gesagt habe")
    assert "I kissed a frog" in bot.texts()

    await bot.say("yes")
    assert bot.texts("said") + bot.texts("note") == ["I like tea", "My bike is green"]


async def test_the_last_thing_said_in_a_channel_is_neither_a_dm_nor_somebody_elses(bot, model):
    await bot.say("I kissed a frog")
    await bot.say("I like tea", who="bob", room=GENERAL, thread="one")
    calls(model, "propose_erasure", last_messages=2)

    assert "I didn't erase anything" in await bot.say("forget that", room=GENERAL, thread="one")


async def test_a_request_to_forget_finds_a_memory_that_lacks_its_words(bot, model):
    await bot.say("My puppy chewed the carpet")
    calls(model, "propose_erasure", words="trouble with a dog")

    assert "My puppy chewed the carpet" in await bot.say("forget my trouble with a dog")


@pytest.mark.parametrize(
    ("text", "notice"),
    [
        ("forget the last thing I said", "I didn't erase anything"),
        ("Can you remind me to call mum?", "no reminder was set"),
        ("cancel my dentist reminder", "I didn't change any reminder"),
        ("내일 9시에 알림 설정해 줘", "리마인더를 설정하지 않았습니다"),
    ],
)
async def test_a_model_that_claims_what_it_has_not_done_is_contradicted(bot, model, text, notice):
    model.reply = lambda call: "Done!"

    assert notice in await bot.say(text)


@pytest.mark.parametrize("text", ["remind me what my dog is called", "I always forget my keys", "oh, forget it"])
async def test_a_sentence_that_asks_for_no_reminder_or_erasure_gets_no_notice(bot, model, text):
    model.reply = lambda call: "OK."

    assert await bot.say(text) == "OK."


async def test_while_memory_is_paused_the_model_and_the_person_are_told_that_nothing_is_kept(bot, model):
    await bot.say("Dentist on the 12th")
    await bot.say("/memory pause")

    for name, arguments in (("save_episode", {"text": "x"}), ("correct_memory", {"wrong": "Dentist on the 12th"})):
        calls(model, name, **arguments)
        assert "Memory is paused, so I didn't save that" in await bot.say("no, the 14th")
        assert "They have paused their memory" in model.replies[-1].prompt
    assert wrong_messages(bot) == bot.texts("note") == []

    model.intercept = lambda call: Status(503)
    assert "I'll erase that message after an hour" in await bot.say("I like tea")


async def test_a_context_of_2048_tokens_has_room_for_every_tool(bot, model):
    await bot.restart(WHILOM_CONTEXT_TOKENS=2048, TAVILY_API_KEY="unused", TAVILY_API_URL=model.url)

    await bot.say("hello")

    assert {"correct_memory", "web_search"} <= {tool["function"]["name"] for tool in model.replies[-1].body["tools"]}
