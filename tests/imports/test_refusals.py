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
