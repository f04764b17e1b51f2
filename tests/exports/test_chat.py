import json

import pytest

from core import Attachment, InputError
from core.chat.commands import transfer
from core.chat.commands.transfer import parse_import_options
from core.memory.transfer import ImportFormat, ParseOptions
from tests.exports.conftest import PLAIN
from tests.exports.helpers import export, import_in_chat, lines
from tests.imports.files import conversation, json_lines, node, transcript, zipped
from tests.support.bot import GENERAL, Bot
from tests.support.disk import files_holding
from tests.support.waiting import eventually

MARKED = "I live in Quokkaville"
CHATGPT = json.dumps([conversation("a", a=node("root", "user", MARKED))])
FILES = {
    "talk.jsonl": transcript(f"Ann: {MARKED}", "assistant: Quokkaville is nice."),
    "talk.csv": f"time,speaker,text\n2026-03-01 09:30,Ann,{MARKED}\n",
    "conversations.json": CHATGPT,
    "chatgpt.zip": zipped({"conversations.json": CHATGPT}),
    "notes.md": f"# Home\n\n{MARKED}.\n",
    "places.json": json_lines([{"note": f"{MARKED}."}]),
}


def last_result(bot):
    return list(bot.answers.values())[-1][0]


async def settled(bot):
    await eventually(lambda: not bot.rows("SELECT 1 FROM jobs WHERE queue != 'held'"))


async def test_an_export_is_a_private_file_and_is_refused_where_others_would_see_it(away, monkeypatch):
    assert "nothing to export" in await away.say("/memory export")
    await away.say("/remember I like tea")
    assert "in a DM" in await away.say("/memory export", room=GENERAL, can_whisper=False)
    assert last_result(away).file is None
    await away.say("/memory export", room=GENERAL)
    result = last_result(away)
    assert (result.private, result.file.name[-6:]) == (True, ".jsonl")
    assert [line["text"] for line in lines(result.file.content, "message")] == ["I like tea"]

    monkeypatch.setattr(transfer, "ZIP_THRESHOLD_BYTES", 10)
    await away.say("/memory export")
    packed = last_result(away).file
    assert "New entries: 1" in await import_in_chat(away, packed.content, name=packed.name, who="bob")
    assert packed.name.endswith(".zip")
    monkeypatch.setattr(transfer.limits, "MAX_CHAT_BYTES", 10)
    assert "whilom export" in await away.say("/memory export")


async def test_an_import_is_recalled_at_once_and_learned_only_after_a_yes(home):
    assert "want me to pick out facts" in await import_in_chat(home, FILES["talk.jsonl"])
    assert MARKED in await home.say("/recall Quokkaville")
    assert "won't pick out facts" in await home.say("/memory import no")
    await home.restart()
    await settled(home)
    assert (home.facts(), home.rows("SELECT queue, lane FROM jobs")) == ([], [("held", "1")])
    assert "no import waiting" in await home.say("/memory import yes i1", "bob")
    for reminder in (await home.say("/memory import yes"), await import_in_chat(home, FILES["talk.jsonl"])):
        assert "`/memory import yes i1`" in reminder
    await home.tell("/memory import 네 I1")
    await import_in_chat(home, transcript("Ann: I like tea"))
    await home.tell("yes")
    assert home.facts() == [("User lives in Quokkaville", False), ("User likes tea", False)]


async def test_with_an_embedding_service_nothing_is_stored_before_a_yes(tmp_path, model):
    async with Bot(tmp_path, **model.env | PLAIN | {"WHILOM_EMBEDDING_MODEL": "served"}) as bot:
        for answer, stored in (("no", []), ("yes", [MARKED])):
            assert "haven't saved anything yet" in await import_in_chat(bot, FILES["talk.csv"], "--speaker ann")
            assert files_holding(bot.data, "Quokkaville") == []
            await bot.say(answer)
            assert bot.texts() == stored
        assert bot.rows("SELECT queue FROM jobs") == [("learn",)]


async def test_each_format_is_erased_as_a_whole_and_can_then_be_imported_again(home, away):
    await away.say(MARKED)
    await home.tell("I like tea")
    for name, file in (FILES | {"export.jsonl": await export(away)}).items():
        for _ in range(2):
            number = (await import_in_chat(home, file, name=name)).split("Imported as `")[1].split("`")[0]
            if not _:
                await home.tell("yes")
                assert any("Quokkaville" in text for text, _ in home.facts()), name
            await home.tell(f"/forget {number}")
            assert files_holding(home.data, "Quokkaville") == [], name
    assert home.facts() == [("User likes tea", False)]


async def test_a_file_is_refused_in_a_room_in_a_pause_and_past_the_limit_without_being_fetched(away):
    unfetchable = Attachment("big.json", 10 * 2**20 + 1, "nowhere")
    assert "over my 10 MB limit" in await away.say("/memory import", attachments=(unfetchable,))
    assert "one file at a time" in await away.say("/memory import", attachments=(unfetchable, unfetchable))
    assert "couldn't open" in await away.say("/memory import", attachments=(Attachment("a", 1, "nowhere"),))
    assert "more than 50 MB" in await import_in_chat(away, zipped({"conversations.json": b" " * (51 * 2**20)}))
    assert "only accept them in a DM" in await import_in_chat(away, MARKED, room=GENERAL)
    assert "up to 10 MB" in await away.say("/memory import")
    await away.say("/memory pause")
    assert "paused" in await import_in_chat(away, MARKED)
    assert away.texts() == []


async def test_a_refusal_names_an_option_that_works_in_the_chat(away):
    file = "time;speaker;text\n01.02.2026;Mary Ann;card 4111 1111 1111 1111\n01.02.2026;Zoë;hi\n"
    refusal = await import_in_chat(away, file, name="talk.csv")
    assert "Line 2: the date 01.02.2026 is ambiguous" in refusal
    assert "`/memory import --date-order dmy" in refusal
    done = await import_in_chat(away, file, "—date-order DMY --speaker “mary ann”", name="talk.csv")
    assert "treating Mary Ann in this transcript as you" in done
    assert "masked it" in done
    assert away.rows("SELECT kind, substr(CAST(said_at AS TEXT), 1, 10) FROM messages")[0] == ("said", "2026-02-01")


@pytest.mark.parametrize(
    "file", ["card 4111 1111 1111 1111\n", json_lines([{"note": "x " * 900 + "4111111111111111"}])]
)
async def test_a_secret_in_a_document_or_a_record_is_mentioned_but_a_mask_that_was_there_is_not(away, file):
    assert "masked it" in await import_in_chat(away, file, name="")
    assert "masked it" not in await import_in_chat(away, "It says [masked] here.", name="")


def test_options_are_read_as_people_type_them():
    assert parse_import_options("speaker=Ann Lee date_order: mdy -format TEXT") == ParseOptions(
        "Ann Lee", (), "mdy", None, ImportFormat.TEXT
    )
    for wrong in ("please", "--date-order 1", "--speaker", "--speaker Ann --dry-run", "--format export"):
        with pytest.raises(InputError):
            parse_import_options(wrong)
