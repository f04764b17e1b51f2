"""Forwarded words are read, kept and recalled under their author's name, and never become the person's facts."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from bots.cli import import_export, maintenance
from core import Account, Forwarded, Overheard, RoomKind
from core.domain.messages import MAX_MESSAGE_CHARS
from core.memory.transfer import ParseOptions
from tests.support.bot import GENERAL, Bot, channel
from tests.support.disk import files_holding
from tests.support.model import Tool

FROM_BOB = (Forwarded("Bob", "I live in Zanzibar. The launch is on 9 May.", "https://chat.example/9"),)


async def edit(bot, message, text, **parts):
    await bot.assistant.edit(message.id, text, datetime.now(UTC) + timedelta(seconds=1), message.room, **parts)


@pytest.mark.parametrize("text", ["remember this", "", "yes"])
async def test_the_model_reads_a_forward_once_with_its_author(bot, model, text):
    await bot.say(text, forwarded=FROM_BOB)

    prompt = model.replies[-1].prompt
    assert '{"from": "Bob, forwarded", "text": "I live in Zanzibar. The launch is on 9 May."}' in prompt
    assert prompt.count("Zanzibar") == 1


async def test_a_forward_is_recalled_after_a_restart_but_never_learned(learning_bot, model):
    bot = learning_bot
    await bot.tell("I like tea, and look at this", forwarded=FROM_BOB)
    await bot.restart()
    await bot.tell("when is the launch?", thread="another")

    assert ("Bob, forwarded", FROM_BOB[0].text) in [(each["from"], each["text"]) for each in model.replies[-1].memories]
    assert "Bob: I live in Zanzibar" in await bot.say("/recall launch")
    assert "https://chat.example/9" in await bot.say(f"/memory why {bot.id_of('Zanzibar')}")
    overview = await bot.say("/memory")
    assert "forwarded" in overview
    assert not any(words in overview.lower() for words in ("not processed yet", "picked out facts"))
    assert bot.facts()
    assert not any("Zanzibar" in call.prompt for call in model.extractions)


async def test_a_forward_is_not_learned_after_an_export_or_a_rebuild(tmp_path, model, embedded_graph, capfdbinary):
    ann = {"account": Account.parse("ann")}
    async with Bot(tmp_path / "old", **model.env) as old:
        await old.tell("I like tea", forwarded=FROM_BOB, **ann)
    await import_export.export(old.settings, "ann")
    (tmp_path / "ann.jsonl").write_bytes(capfdbinary.readouterr().out)
    new = Bot(tmp_path / "new", **model.env)
    await import_export.import_file(new.settings, tmp_path / "ann.jsonl", "ann", ParseOptions())
    await maintenance.rebuild(new.settings, relearn=True)

    async with new:
        await new.learned()
        assert "Bob: I live in Zanzibar" in await new.say("/recall launch", **ann)
    assert not any("Zanzibar" in call.prompt for call in model.extractions)


async def test_a_follow_up_still_has_the_forward_before_it(bot, model):
    await bot.say("look", forwarded=FROM_BOB)
    await bot.say("translate it")

    assert '"Bob, forwarded", "text": "I live in Zanzibar' in model.replies[-1].prompt.partition("<material>")[2]


async def test_a_forward_stays_where_it_was_sent(bot, model):
    await bot.say("look", forwarded=FROM_BOB)
    await bot.say("when is the launch?", room=GENERAL)
    await bot.say("when is the launch?", who="cat")

    assert not any("Zanzibar" in call.prompt for call in model.replies[1:])


async def test_a_forward_is_read_in_a_room_of_unknown_kind(bot, model):
    await bot.say("what is this?", room=channel("new", RoomKind.UNKNOWN), forwarded=FROM_BOB)

    assert "Zanzibar" in model.reply_to("what is this?").prompt


async def test_making_a_message_private_takes_its_forward_out_of_the_room(bot, model):
    await bot.say("look at this", room=GENERAL, thread="t", forwarded=FROM_BOB)
    await bot.say(f"/memory private {bot.id_of('look at this')}")
    await bot.say("when is the launch?", room=GENERAL, thread="t")

    assert "Zanzibar" not in model.replies[-1].prompt


@pytest.mark.parametrize("how", ["deleted", "forgotten", "its message forgotten", "removed by an edit"])
async def test_an_erased_forward_leaves_the_disk_with_the_reply_that_read_it(bot, model, how):
    model.reply = lambda call: "Bob is in Zanzibar."
    message = await bot.send("look at this", forwarded=FROM_BOB)

    if how == "deleted":
        await bot.assistant.delete([message.id])
        await bot.scrubbed()
    elif how == "removed by an edit":
        await edit(bot, message, "look at this", forwarded=())
        await bot.scrubbed()
    else:
        await bot.say(f"/forget {bot.id_of('launch' if how == 'forgotten' else 'look at this')}")

    assert files_holding(bot.data, "Zanzibar") == []


async def test_a_forward_that_was_erased_is_not_read_back_from_its_thread(bot, model):
    first = await bot.send("look at this", room=GENERAL, thread="t", forwarded=FROM_BOB)
    said = {"account": first.account, "name": "Ann", "text": first.text, "time": first.time}
    bot.thread = [Overheard(id=first.id, forwarded=FROM_BOB, **said)]
    await bot.say(f"/forget {bot.id_of('launch')}")
    await bot.say("/memory new", room=GENERAL, thread="t")
    await bot.say("what did Ann share?", who="cat", room=GENERAL, thread="t")

    assert "look at this" in model.replies[-1].prompt
    assert "Zanzibar" not in model.replies[-1].prompt


async def test_an_edit_keeps_the_files_and_forwards_of_a_message(bot, model):
    notes = bot.attach("notes.txt", b"The gate code is on the fridge.")
    message = await bot.send("look at tihs", forwarded=FROM_BOB, attachments=(notes,))

    await edit(bot, message, "look at this")

    assert bot.texts("said") == ["look at this"]
    assert bot.texts("forwarded") == [FROM_BOB[0].text]
    await bot.say("and the gate?")
    assert "on the fridge" in model.replies[-1].prompt
    assert model.replies[-1].body["messages"][1]["content"].startswith("look at this")


async def test_an_edit_that_changes_nothing_visible_keeps_the_reply(bot):
    message = await bot.send("", forwarded=FROM_BOB)

    await edit(bot, message, "", forwarded=FROM_BOB, attachments=())

    assert len(bot.texts("reply")) == 1


async def test_a_forward_in_a_pause_is_read_but_not_kept(bot, model):
    await bot.say("/memory pause")
    await bot.say("what is this?", forwarded=FROM_BOB)
    await bot.say("/memory resume")

    assert "Zanzibar" in model.replies[-1].prompt
    assert files_holding(bot.data, "Zanzibar") == []


@pytest.mark.parametrize("text", ["/remember", "/remember for the plan"])
async def test_remember_saves_a_forward_until_its_message_is_deleted(bot, text):
    message = await bot.send(text, forwarded=FROM_BOB)
    assert "Bob: I live in Zanzibar" in await bot.say("/recall launch")

    await bot.assistant.delete([message.id])
    await bot.scrubbed()
    assert files_holding(bot.data, "Zanzibar") == []


async def test_remember_this_on_ones_own_message_keeps_its_forward_apart(learning_bot, model):
    bot, ann = learning_bot, Account("test", "ann")
    own = Overheard(id="test:own", account=ann, name="Ann", text="news", time=datetime.now(UTC), forwarded=FROM_BOB)

    await bot.tell("/remember", "/remember", room=GENERAL, quoted=own)

    assert (bot.texts("note"), bot.texts("forwarded")) == (["news"], [FROM_BOB[0].text])
    assert not any("Zanzibar" in call.prompt for call in model.extractions)


async def test_a_forward_is_masked_and_cut_and_the_person_is_told(bot):
    card = Forwarded("Bob", "Pay with 4111 1111 1111 1111", "javascript:alert(1)")
    reply = await bot.say("look", forwarded=(card, Forwarded("Cat", "word " * MAX_MESSAGE_CHARS)))

    assert "masked" in reply
    assert "saved only the first part" in reply
    assert "my answer covers only the first part" in reply
    assert bot.texts("forwarded")[0] == "Pay with [masked]"
    assert sum(map(len, bot.texts("forwarded"))) == MAX_MESSAGE_CHARS
    assert files_holding(bot.data, "javascript") == []


async def test_a_reply_to_a_message_that_is_only_a_file_reads_the_file(bot, model):
    files = (bot.attach("log.txt", b"disk full on db-2"),)
    bot.thread = [Overheard(id="test:log", account=None, name="CI", text="", time=datetime.now(UTC), attachments=files)]

    await bot.say("what broke?", room=GENERAL)

    assert json.dumps({"from": "CI", "text": "[file: log.txt]"}) in model.replies[-1].prompt
    assert "disk full on db-2" in model.replies[-1].prompt


async def test_a_file_that_is_replied_to_is_read_beside_an_earlier_one_and_its_failure_is_told_once(bot, model):
    await bot.say("mine", attachments=(bot.attach("mine.txt", b"my own plan"),))
    files = (bot.attach("log.txt", b"disk full on db-2"), bot.attach("scan.pdf", b"no PDF"))
    bot.thread = [Overheard(id="test:log", account=None, name="CI", text="", time=datetime.now(UTC), attachments=files)]

    assert "scan.pdf" in await bot.say("what broke?")
    assert "disk full on db-2" in model.replies[-1].prompt
    assert "my own plan" in model.replies[-1].prompt
    model.reply = lambda call: "Free some space."
    assert await bot.say("and now?") == "Free some space."


async def test_a_note_that_repeats_a_recalled_forward_waits_for_the_persons_consent(bot, model):
    await bot.say("look", forwarded=FROM_BOB)
    saving = Tool("save_episode", {"text": "I live in Zanzibar"})
    model.reply = lambda call: call.tool_results[0] if call.tool_results else saving

    assert "Not saved yet" in await bot.say("when is the launch?", thread="another")
    assert bot.texts("note") == []


@pytest.mark.parametrize(
    ("text", "note", "saved"),
    [("do I live in Zanzibar?", "I live in Zanzibar", []), ("remember gate 4711", "gate 4711", ["gate 4711"])],
)
async def test_beside_a_recalled_forward_only_a_note_that_was_asked_for_is_saved_at_once(bot, model, text, note, saved):
    await bot.say("look", forwarded=FROM_BOB)
    model.reply = lambda call: call.tool_results[0] if call.tool_results else Tool("save_episode", {"text": note})

    await bot.say(text, thread="another")

    assert "Zanzibar" in str(model.replies[-1].memories)
    assert bot.texts("note") == saved
