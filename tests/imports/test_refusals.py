import gzip
import json

import pytest

from core import ImportFormat, InputError
from tests.imports import exports
from tests.imports.exports import CHATS
from tests.imports.files import read, texts, zipped

ROLES = [{"role": "user", "content": "I live in Seoul."}, {"role": "assistant", "content": "Nice."}]
UNKNOWN_CHATS = {
    "roles": json.dumps({"model": "m", "messages": ROLES}),
    "nested": json.dumps([{"title": "Seoul", "chat": {"history": ROLES}}]),
    "Google Chat, one message": json.dumps({"messages": [{"creator": {"name": "Ann"}, "text": "hi"}]}),
    "IRC": "09:30 <ann> hi\n09:31 <bob> hello\n09:32 <ann> I moved\n",
    "a log of a chat": "[2026-03-01 09:30:00] Ann: hi\n[2026-03-01 09:31:00] Bob: hello\n",
    "DeepSeek": json.dumps([{"mapping": {key: {"parent": None, "message": {"fragments": []}} for key in "12"}}]),
    "WeChat": "2026-03-01 09:30:00 Ann\nhi\n\n2026-03-01 09:31:00 Bob\nhello\n\n2026-03-01 09:32:00 Ann\nI moved\n",
    "iMessage": "".join(f"Mar 01, 2026  9:30:00 AM\n{name}\nhi\n\n" for name in ("Me", "+15550100", "Me")),
    "copied from ChatGPT": "You said:\nhi\nChatGPT said:\nhello\nYou said:\nI moved\n",
    "Markdown": "# Moving\n\n## User\n\nhi\n\n## Assistant\n\nhello\n\n## User\n\nI moved\n",
    "X": 'window.YTD.direct_messages.part0 = [{"dmConversation": {}}]',
    "KakaoTalk": "[지민] [오후 9:30] 안녕\n[민수] [오후 9:31] 응\n[지민] [오후 9:32] 이사했어\n",
    "LINE": "Sun, 01/03/2026\n09:30\tAnn\thi\n09:31\tBob\thello\n09:32\tAnn\tI moved\n",
    "copied from Discord": "Ann — Today at 9:30 AM\nhi\nBob — 9:31 AM\nhello\nAnn — 9:32 AM\nI moved\n",
    "Signal": "[2026-03-01, 09:30] Ann Lee: hi\n[2026-03-02, 09:31] Bob Kim: hello\n",
    "names with signs": "[지민/개발] [오후 9:30] 안녕\n[민수🌷] [오후 9:31] 응\n[지민/개발] [오후 9:32] 이사했어\n",
    "phone numbers": "".join(f"2026-03-01 09:30:00 +1555010{number}: hi\n" for number in "010"),
    "a Chinese clock": "上午09:30\t小明\t早\n下午01:02\t我\t好\n下午01:03\t小明\t嗯\n",
    "KakaoTalk, one message": "민수 님과 카카오톡 대화\n저장한 날짜 : 2026-03-01 09:30:00\n\n[민수] [오전 9:30] 응\n",
    "LINE, one message": "[LINE] Chat history with Bob\n\nSun, 01/03/2026\n09:30\tBob\thi\n",
    "LINE on a computer": "2026.03.01 Sunday\n09:30 Ann hi\n09:31 Bob hello\n09:32 Ann I moved\n",
    "IRC with ranks": "09:30 <@ann> hi\n09:31 < bob> hello\n09:32 <@ann> I moved\n",
    "IRC with signs": "[09:30:00] <ann|away> hi\n[09:31:00] <_bob> hello\n[09:32:00] <ann|away> I moved\n",
    "IRC without times": "<ann> hi\n<bob> hello\n<ann> I moved\n<bob> oh\n",
    "Zoom": "".join(f"09:30:00 From {name} to Everyone:\n\thi\n" for name in ("Ann", "Bob", "Ann")),
    "copied from Slack": "".join(f"{name}\n  9:30 AM\nhi\n\n" for name in ("Ann", "Bob", "Ann")),
    "a meeting in Teams": "WEBVTT\n\n00:00:01.000 --> 00:00:02.000\n<v Ann Lee>hi</v>\n",
    "Teams": json.dumps({"value": [{"subject": None, "from": {}, "body": {"content": "hi"}}] * 2}),
    "a coding agent": json.dumps([*[{"type": "event"}] * 4, *({"payload": message} for message in ROLES)]),
    "a page of messages": "<html>" + '<div class="message">hi</div>' * 3,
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
        "2026-03-01 09:30:00 Started\n2026-03-01 09:31:00 Stopped\n2026-03-01 09:32:00 Started\n",
        "# Roles\n\n## User\n\nReads the page.\n\n## Assistant\n\nEdits the page.\n",
        "Monday\n09:00 Standup:\n- demo\n10:00 Review:\n- budget\n",
        "<li> milk\n<li> eggs\n<li> bread\n",
        "<h2> Milk\n<p> white\n<h2> Tea\n<p> green\n",
        "Monday\n09:00 Standup:\n- demo\nTuesday\n09:00 Standup:\n- budget\n",
        "2026.03.01 Sunday\n09:30 woke up late\n11:00 went to the market\n",
        "# Early\nstart = 09:00\nend = 17:00\n# Late\nstart = 12:00\nend = 20:00\n",
        "Seoul → Busan 09:00\nSeoul → Busan 10:00\n",
        "09:30:00 GET /api/users: 200\n09:30:01 GET /api/users: 200\n",
        "Name: Ann Lee\nPhone: 123\nName: Bob Kim\nPhone: 456\n",
    ],
)
def test_a_document_that_only_resembles_a_chat_is_text(text):
    assert read(text).format is ImportFormat.TEXT


@pytest.mark.parametrize(
    "records",
    [
        [{"title": "", "user": "ann", "content": "Buy milk"}] * 3,
        [{"key": "theme", "value": "dark"}] * 6 + [{"key": "font", "value": "serif", "user": "ann"}] * 2,
    ],
)
def test_records_that_only_resemble_a_chat_are_records(records):
    assert read(json.dumps(records)).format is ImportFormat.RECORDS


@pytest.mark.parametrize(
    ("file", "message"),
    [
        (zipped({"Takeout/Gemini Apps/MyActivity.html": "<html>", "Takeout/a.txt": "Milk"}), "choose JSON"),
        ('<!DOCTYPE html><div class="chatlog">hi</div>', "choose JSON"),
        (f"{'=' * 62}\nGuild: Acme\nChannel: general\n", "choose JSON"),
        ('<html><div class="pam _a6-g uiBoxWhite">hi</div>', "choose JSON"),
        (json.dumps(exports.DISCORD | {"messages": exports.DISCORD["messages"][-1:]}), "from bots and apps"),
        (json.dumps(exports.GEMINI[-2:-1]), "recognised as a prompt"),
        (CHATS["slack"], "only the operator can import"),
        (CHATS["telegram"][:-50], "not valid JSON"),
        ("25/3/69 21:30 - Ann: hi\n", "Gregorian"),
        (
            zipped({"Activity/Conversations_1.zip": zipped({}), "profile.json": '{"id": 1}'}),
            "in another zip, Activity/",
        ),
        ('{"data_files": [{"export_url": "https://example.com/1"}]}', "parts of a Claude export"),
        (zipped({"Takeout/Gemini/gemini_gems_data.html": "<div></div>"}), "Export My Activity"),
        (gzip.compress(b"[]"), "not a zip. Unpack it"),
    ],
    ids=lambda value: value if len(value) < 30 and isinstance(value, str) else "file",
)
def test_an_export_that_cannot_be_read_says_what_to_do(file, message):
    with pytest.raises(InputError, match=message):
        read(file)


def test_a_damaged_file_in_a_zip_is_named_and_the_others_are_read():
    contents = read(zipped({"a.json": CHATS["discord"], "b.json": json.dumps(exports.DISCORD)[:-50]}))
    assert len(contents.entries) == 2
    assert [error[:35] for error in contents.unreadable] == ["In b.json: Line 1 is not valid JSON"]


def test_a_second_export_in_a_zip_is_named_and_not_taken_for_media():
    contents = read(zipped({"result.json": CHATS["telegram"], "_chat.txt": CHATS["whatsapp"]}))
    assert contents.unreadable == ["In _chat.txt: This is an export in another format, whatsapp. Import it alone."]
