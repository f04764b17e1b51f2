import json
from datetime import UTC, datetime

import pytest

from bots.slack.export import render
from core import Account, ImportFormat, InputError, ParseOptions, Skip, parse_in_parts
from core.domain.records import MessageKind
from core.memory import transfer
from core.memory.transfer import limits
from tests.imports import exports
from tests.imports.exports import ANSWERED, ASKED, CHATS, slack_export, slack_message, telegram_message
from tests.imports.files import NOON, json_lines, read, texts, transcript, zipped

WITH_AN_ASSISTANT = ("claude", "gemini", "aistudio")


def read_as_ann(file, **choices):
    return read(file, **{"speaker": "Ann", "render_slack": render} | choices)


async def store(bot, contents):
    return await transfer.store_import(bot.learning.journal, Account("test", "ann"), contents, "UTC")


@pytest.mark.parametrize("is_streamed", [False, True])
@pytest.mark.parametrize("name", CHATS)
def test_an_export_gives_only_what_was_said_with_its_speaker_and_time(monkeypatch, name, is_streamed):
    if is_streamed:
        monkeypatch.setattr(limits, "STREAMING_THRESHOLD_BYTES", 0)
    contents = read_as_ann(CHATS[name])
    asked, answered = sorted(contents.entries, key=lambda entry: entry.time)

    assert contents.format == name.partition(",")[0]
    assert (asked.kind, asked.text) == (MessageKind.SAID, ASKED)
    assert asked.time.replace(microsecond=0, tzinfo=asked.time.tzinfo or UTC).timestamp() == NOON
    other = (MessageKind.REPLY, "assistant") if contents.format in WITH_AN_ASSISTANT else (MessageKind.HEARD, "Bob")
    assert (answered.kind, answered.speaker, answered.text) == (*other, ANSWERED)


@pytest.mark.parametrize(
    ("name", "skipped"),
    [
        ("claude, zipped", {Skip.EMPTY_CONVERSATION: 1, Skip.OTHER_FILE: 1}),
        ("gemini", {Skip.OTHER_ACTIVITY: 102}),
        ("whatsapp, zipped", {Skip.NOTICE: 1, Skip.OTHER_FILE: 2}),
        ("telegram, all chats", {Skip.NOTICE: 1, Skip.EMPTY_CONVERSATION: 1, Skip.OTHER_FILE: 1}),
        ("discord", {Skip.NOTICE: 1, Skip.APP: 1}),
        ("slack", {Skip.NOTICE: 1, Skip.APP: 1}),
    ],
)
def test_what_was_skipped_is_counted_by_its_reason(name, skipped):
    assert read_as_ann(CHATS[name]).skipped == skipped


@pytest.mark.parametrize(
    ("stamp", "meant"),
    [
        ("25/03/26, 21:30 - ", "2026-03-25T21:30"),
        ("3/25/26, 9:30\u202fPM - ", "2026-03-25T21:30"),
        ("25/3/2026, 12:30 a.\xa0m. - ", "2026-03-25T00:30"),
        ("25.03.26, 9:30 abends - ", "2026-03-25T21:30"),
        ("25-03-2026 21:30 - ", "2026-03-25T21:30"),
        ("2026-03-25, 21 h 30 - ", "2026-03-25T21:30"),
        ("2026. 3. 25. 오후 9:30 - ", "2026-03-25T21:30"),
        ("2026-03-25, 9:30 p.m. - ", "2026-03-25T21:30"),
        ("٢٥\u200f/٣\u200f/٢٠٢٦، ٩:٣٠ م - ", "2026-03-25T21:30"),
        ("[25.3.2026 klo 21.30.05] ", "2026-03-25T21:30:05"),
        ("[2026/3/25 晚上9:30:05] ", "2026-03-25T21:30:05"),
        ("25.3.2026 klo 21.30.05 - ", "2026-03-25T21:30:05"),
        ("25/03/16, 21:30:05: ", "2016-03-25T21:30:05"),
    ],
)
def test_whatsapp_is_read_in_the_phones_locale(stamp, meant):
    [entry] = read(f"{stamp}Ann: To buy: milk\n\nand eggs\n").entries
    assert (entry.time, entry.speaker, entry.text) == (datetime.fromisoformat(meant), "Ann", "To buy: milk\n\nand eggs")


def test_whatsapps_own_words_on_android_are_nobodys():
    lines = [
        'Ann changed the group name to "Trip: May"',
        "Ann: <Medien ausgeschlossen>",
        "Ann: This message was deleted",
        "Ann: IMG-20260325-WA0001.jpg (file attached)\nOur view",
        "Ann: See you at 9 <This message was edited>",
        "Ann: <3",
    ]
    assert texts("".join(f"25/03/2026, 21:30 - {line}\n" for line in lines)) == ["Our view", "See you at 9", "<3"]


def test_whatsapps_date_order_comes_from_the_whole_chat_or_is_asked_for():
    def months(*dates, **choices):
        return [
            entry.time.month for entry in read("".join(f"{d}, 09:30 - Ann: hi\n" for d in dates), **choices).entries
        ]

    assert months("01/02/26", "01/13/26") == [1, 1]
    assert months("12/01/26", "01/02/26") == [1, 2]
    assert months("01/02/26", "01/03/26", date_order="dmy") == [2, 3]
    with pytest.raises(InputError, match=r"Line 1: the date 01/02/26 is ambiguous. Add --date-order dmy"):
        months("01/02/26", "01/03/26")


def test_the_only_one_who_wrote_in_a_messenger_is_not_taken_for_the_person():
    assert read("25/03/2026, 21:30 - Bob: I live in Lima").entries[0].kind is MessageKind.HEARD


def test_two_people_of_one_name_are_told_apart_by_their_ids():
    file = json.dumps({"messages": [telegram_message(1, "Alex", "one", 1), telegram_message(2, "Alex", "two", 2)]})
    assert read(file, own_names=["Alex"]).person is None
    assert [entry.kind for entry in read(file, speaker="2").entries] == [MessageKind.HEARD, MessageKind.SAID]
    with pytest.raises(InputError, match=r"several people.*'1', '2'"):
        read(file, speaker="Alex")


def test_a_person_gets_no_private_channel_or_dm_of_a_slack_export_that_they_were_not_in():
    files = slack_export(
        dms=[{"id": "D1", "members": ["U1", "U2"]}, {"id": "D2", "members": ["U2", "U3"]}],
        D1=[slack_message(0, "U1", "<@U2> R&amp;D is in <#C1>")],
        D2=[slack_message(1, "U2", "Do not tell Ann")],
    )
    contents = read(zipped(files), own_names=["T1:U1"], render_slack=render)
    assert [(entry.kind, entry.text) for entry in contents.entries] == [(MessageKind.SAID, "@Bob R&D is in #general")]
    assert contents.skipped == {Skip.NOT_A_MEMBER: 1}


async def test_only_the_persons_own_words_become_facts_about_them(learning_bot):
    messages = [
        telegram_message(1, "Ann", "I live in Seoul.", 1),
        telegram_message(2, "Bob", "I live in Lima.", 2),
        telegram_message(3, "Ann", "I live in Oslo.", 1, forwarded_from="Cy"),
    ]
    await store(learning_bot, read_as_ann(json.dumps({"messages": messages})))
    await learning_bot.learned()
    assert dict(learning_bot.facts()) == {"User lives in Seoul": False, "Bob lives in Lima": False}
    assert "Cy: I live in Oslo." in await learning_bot.say("/recall Oslo")


async def test_mem0s_memories_are_one_users_and_need_no_model(bot):
    with pytest.raises(InputError, match=r"several users.*'ann-1', 'bob-2'"):
        read(json.dumps(exports.MEM0))
    result = await store(bot, read(json.dumps(exports.MEM0), speaker="ann-1"))
    assert (result.calls, bot.rows("SELECT 1 FROM jobs"), bot.texts()) == (0, [], ["Lives in Zürich"])
    assert "Lives in Zürich" in await bot.say("/recall Zürich")


async def test_an_export_adds_nothing_twice_whether_zipped_or_not(bot):
    for name in ("whatsapp", "messenger", "claude", "aistudio"):
        added = [(await store(bot, read_as_ann(CHATS[key]))).added for key in (f"{name}, zipped", name)]
        assert added == [2, 0], name


ROLES = [{"role": "user", "content": "I live in Seoul."}, {"role": "assistant", "content": "Nice."}]
UNKNOWN_CHATS = {
    "roles": json.dumps({"model": "m", "messages": ROLES}),
    "nested": json.dumps([{"title": "Seoul", "chat": {"history": ROLES}}]),
    "IRC": "09:30 <ann> hi\n09:31 <bob> hello\n09:32 <ann> I moved\n",
    "a log of a chat": "[2026-03-01 09:30:00] Ann: hi\n[2026-03-01 09:31:00] Bob: hello\n",
    "the time first": "21:30, 25/03/2026 - Ann: hi\n21:31, 25/03/2026 - Bob: hey\n21:32, 25/03/2026 - Ann: I moved\n",
    "KakaoTalk": "[지민] [오후 9:30] 안녕\n[민수] [오후 9:31] 응\n[지민] [오후 9:32] 이사했어\n",
    "LINE": "Sun, 01/03/2026\n09:30\tAnn\thi\n09:31\tBob\thello\n09:32\tAnn\tI moved\n",
    "copied from Discord": "Ann — Today at 9:30 AM\nhi\nBob — 9:31 AM\nhello\nAnn — 9:32 AM\nI moved\n",
    "no times": "Ann: I moved last week\nBob: where did you go\nAnn: to Busan of course\nBob: that is very far\n",
}


@pytest.mark.parametrize("name", UNKNOWN_CHATS)
def test_a_chat_in_an_unknown_format_is_refused_and_the_named_fix_works(name):
    with pytest.raises(InputError, match="looks like a chat") as refusal:
        read(UNKNOWN_CHATS[name])
    assert texts(UNKNOWN_CHATS[name], format=ImportFormat(str(refusal.value).split()[-1].rstrip(".")))


@pytest.mark.parametrize(
    "text",
    [
        "Q: How do I log in?\nA: Use the single sign-on page.\nQ: Who do I ask?\nA: Ask the help desk.\n",
        "Agenda\n09:00 Welcome: coffee\n09:30 Budget: next year\n10:00 Hiring: two roles\n",
        "[2026-03-01 09:30:00] INFO: started\n[2026-03-01 09:30:01] INFO: ready\n",
        "25/03/2026 09:30:00 - INFO: started\n25/03/2026 09:30:01 - INFO: ready\n",
        "Name: Ann Lee\nPhone: 123\nName: Bob Kim\nPhone: 456\n",
    ],
)
def test_a_document_that_only_resembles_a_chat_is_text(text):
    assert read(text).format is ImportFormat.TEXT


@pytest.mark.parametrize(
    ("file", "message"),
    [
        (zipped({"Takeout/Gemini Apps/MyActivity.html": "<html>", "Takeout/a.txt": "Milk"}), "choose JSON"),
        ('<!DOCTYPE html><div class="chatlog">hi</div>', "choose JSON"),
        (f"{'=' * 62}\nGuild: Acme\nChannel: general\n", "choose JSON"),
        (CHATS["slack"], "only the operator can import"),
        (CHATS["telegram"][:-50], "not valid JSON"),
        ("25/3/69 21:30 - Ann: hi\n", "Gregorian"),
    ],
    ids=["Takeout as HTML", "Discord as HTML", "Discord as text", "Slack in a chat", "cut off", "a Thai year"],
)
def test_an_export_that_cannot_be_read_says_what_to_do(file, message):
    with pytest.raises(InputError, match=message):
        read(file)


def test_a_damaged_file_in_a_zip_is_named_and_the_others_are_read():
    contents = read(zipped({"a.json": CHATS["discord"], "b.json": json.dumps(exports.DISCORD)[:-50]}))
    assert len(contents.entries) == 2
    assert [error[:35] for error in contents.unreadable] == ["In b.json: Line 1 is not valid JSON"]


@pytest.fixture
def small_parts(monkeypatch):
    monkeypatch.setattr(limits, "STREAMING_THRESHOLD_BYTES", 0)
    monkeypatch.setattr(limits, "MAX_PART_ENTRIES", 2)


def test_a_streamed_file_keeps_emoji_and_survives_half_of_one(small_parts):
    said = "\ude00 \\ude00 \ud83d" + "🏔" * 20_000
    [entry] = read(json.dumps([{"time": NOON, "speaker": "Ann", "text": said}])).entries
    assert entry.text == "\ufffd \\ude00 \ufffd" + "🏔" * 20_000


def test_the_last_part_of_a_long_history_decides_the_speaker_and_date_order_of_the_first(small_parts):
    dates = ["01/02/2026", "02/02/2026", "03/02/2026", "04/02/2026", "25/02/2026"]
    rows = [{"time": date, "speaker": "Ann" if date[0] == "2" else "Bob", "text": "hi"} for date in dates]
    parts = list(parse_in_parts(json_lines(rows).encode(), ParseOptions(speaker="Ann")))
    assert [[(entry.time.month, entry.kind) for entry in part.entries] for part in parts] == [
        *[[(2, MessageKind.HEARD)] * 2] * 2,
        [(2, MessageKind.SAID)],
    ]


@pytest.mark.parametrize("last_line", ['{"time": "never", "speaker": "Ann", "text": "hi"}', '{"time": '])
def test_a_fault_at_the_end_of_a_long_history_is_found_before_its_first_part(small_parts, last_line):
    with pytest.raises(InputError, match="Line 10"):
        next(parse_in_parts((transcript(*["Ann: hi"] * 9) + last_line).encode(), ParseOptions()))
