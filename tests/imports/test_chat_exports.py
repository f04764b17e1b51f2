import json
from datetime import UTC, datetime
from uuid import UUID

import pytest

from bots.slack.export import render
from core import Account, ImportFormat, InputError, ParseOptions, Skip, parse_in_parts
from core.domain.records import MessageKind
from core.memory import transfer
from core.memory.transfer import limits
from tests.imports import exports
from tests.imports.exports import ANSWERED, ASKED, CHATS, slack_export, slack_message, telegram_message
from tests.imports.files import NOON, json_lines, read, transcript, zipped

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
        ("gemini", {Skip.OTHER_ACTIVITY: 103}),
        ("whatsapp, zipped", {Skip.NOTICE: 1, Skip.OTHER_FILE: 2}),
        ("telegram, all chats", {Skip.NOTICE: 1, Skip.APP: 1, Skip.EMPTY_CONVERSATION: 1, Skip.OTHER_FILE: 1}),
        ("discord", {Skip.NOTICE: 1, Skip.APP: 1}),
        ("slack", {Skip.NOTICE: 1, Skip.APP: 1}),
    ],
)
def test_what_was_skipped_is_counted_by_its_reason(name, skipped):
    assert read_as_ann(CHATS[name]).skipped == skipped


@pytest.mark.parametrize(
    "file", ["25/03/2026, 21:30 - Bob: I live in Lima", f"Author,Date,Content,Attachments\nBob,{NOON},I live in Lima,"]
)
def test_the_only_one_who_wrote_in_a_messenger_is_not_taken_for_the_person(file):
    assert read(file).entries[0].kind is MessageKind.HEARD


async def test_discord_chat_exporters_csv_adds_nothing_to_its_import_as_a_transcript(bot):
    for format, added in ((ImportFormat.TRANSCRIPT, 3), (None, 0)):
        assert (await store(bot, read(exports.DISCORD_CSV, format=format))).added == added


def test_a_threads_title_and_an_inline_bots_text_are_not_the_persons_words():
    thread = exports.discord_channel(
        50, "Moving to Lima", exports.discord_message(50, "Ann", ASKED, 1), type="GuildPublicThread"
    )
    quiz = [telegram_message(1, "Ann", ASKED, 1), telegram_message(2, "Ann", "I am a cat!", 1, via_bot="@quiz")]
    for file, other in ((thread, "[Thread: Moving to Lima]"), ({"messages": quiz}, "I am a cat!")):
        entries = read_as_ann(json.dumps(file)).entries
        assert [(e.kind, e.text) for e in entries] == [(MessageKind.SAID, ASKED), (MessageKind.FORWARDED, other)]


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


def test_a_teams_claude_export_gives_only_the_chosen_members_chats():
    ann, bob = str(UUID(int=1)), str(UUID(int=2))
    file = json.dumps([exports.CLAUDE[1] | {"uuid": owner, "account": {"uuid": owner}} for owner in (ann, bob)])
    with pytest.raises(InputError, match=r"several people.*--speaker"):
        read(file)
    contents = read(file, speaker=bob)
    assert ({entry.conversation for entry in contents.entries}, contents.skipped) == ({bob}, {Skip.OTHER_USER: 1})


async def test_discords_data_package_is_the_persons_own_words_in_utc_and_is_for_no_room(bot):
    new, old = (read(zipped(files)) for files in (exports.DISCORD_PACKAGE, exports.OLD_DISCORD_PACKAGE))
    for contents in (new, old):
        [entry] = contents.entries
        assert (entry.kind, entry.text, entry.time) == (MessageKind.SAID, ASKED, datetime.fromtimestamp(NOON, UTC))
    assert [(await store(bot, contents)).added for contents in (new, old)] == [1, 0]
    with pytest.raises(InputError, match="--user"):
        read(zipped(exports.DISCORD_PACKAGE), for_rooms=True)


@pytest.mark.parametrize(
    ("other", "kinds"), [("Human", [MessageKind.SAID, MessageKind.REPLY]), ("Ken", [MessageKind.HEARD] * 2)]
)
def test_a_speaker_named_ai_is_the_bot_only_beside_another_role(other, kinds):
    assert [entry.kind for entry in read(transcript(f"{other}: hi", "AI: hello")).entries] == kinds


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


def test_openmemorys_export_gives_the_memories_that_were_not_deleted():
    memories = [
        {"id": state, "user_id": "7f", "content": text, "state": state, "created_at": NOON, "category_ids": []}
        for state, text in (("active", "Lives in Zürich"), ("deleted", "Lives in Oslo"))
    ]
    contents = read(zipped({"memories.json": json.dumps({"user": {"id": "7f"}, "memories": memories})}))
    assert [(entry.kind, entry.text) for entry in contents.entries] == [(MessageKind.NOTE, "Lives in Zürich")]


async def test_an_export_adds_nothing_twice_whether_zipped_or_not(bot):
    for name in ("whatsapp", "messenger", "claude", "aistudio"):
        added = [(await store(bot, read_as_ann(CHATS[key]))).added for key in (f"{name}, zipped", name)]
        assert added == [2, 0], name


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
