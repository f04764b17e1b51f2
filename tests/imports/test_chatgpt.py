import json

import pytest

from core.domain.errors import InputError
from core.domain.records import MessageKind
from core.memory.transfer import Skip
from tests.imports.files import NOON, conversation, node, read, texts, zipped

PLANS = conversation(
    "answer",
    system=node("root", "system", "You are helpful."),
    profile=node("system", "user", "Be brief.", metadata={"is_visually_hidden_from_conversation": True}),
    asked=node("profile", "user", {"asset_pointer": "file-1"}, "I moved to Busan.", kind="multimodal_text"),
    thought=node("asked", "assistant", "Let me think.", kind="thoughts"),
    call=node("thought", "assistant", "search('Busan')", recipient="web"),
    result=node("call", "tool", "Busan is a port."),
    answer=node("result", "assistant", "Try Haeundae. \ue200cite\ue202turn0search1\ue201", time=NOON + 5),
    abandoned=node("profile", "user", "I moved to Oslo.", time=NOON + 99),
)
EXPORT = json.dumps([PLANS])


def test_only_the_words_of_the_kept_branch_are_read_with_their_dates():
    assert [(entry.kind, entry.text, entry.time.timestamp()) for entry in read(EXPORT).entries] == [
        (MessageKind.SAID, "I moved to Busan.", NOON),
        (MessageKind.REPLY, "Try Haeundae.", NOON + 5),
    ]


@pytest.mark.parametrize(
    "file",
    [
        json.dumps([PLANS], indent=2).replace("\n", "\r\n").encode("utf-16"),
        json.dumps(PLANS),
        json.dumps({"conversations": [PLANS]}),
        EXPORT.replace('"mapping"', '"Mapping"').replace("current_node", "currentNode"),
        zipped({"chat.html": "<p>", "user.json": "{}", "conversations.json": EXPORT}),
        zipped({"export/conversations.json": EXPORT, "__MACOSX/export/._conversations.json": "\0"}),
        zipped({"conversations-000.json": "[]", "conversations-001.json": EXPORT}),
    ],
    ids=["UTF-16", "one conversation", "wrapped", "keys", "zip", "zip of a folder", "zip in parts"],
)
def test_a_variant_of_an_export_reads_the_same(file):
    assert read(file) == read(EXPORT)


def test_without_a_current_node_the_newest_branch_is_kept():
    assert texts(json.dumps([PLANS | {"current_node": None}])) == ["I moved to Oslo."]


def test_a_message_without_a_date_takes_the_one_before_it():
    export = [conversation("b", a=node("root", "user", "one", time=None), b=node("a", "assistant", "two", time=None))]
    assert [entry.time.timestamp() for entry in read(json.dumps(export)).entries] == [NOON - 60] * 2


def test_empty_and_damaged_conversations_are_counted_and_the_others_are_read():
    empty = [PLANS | {"mapping": None}, PLANS | {"mapping": {}}, {"title": "x"}, conversation("gone")]
    contents = read(json.dumps([*empty, conversation("a", a=node("lost", "user", "x")), PLANS]))
    assert contents.entries == read(EXPORT).entries
    assert contents.skipped == {Skip.EMPTY_CONVERSATION: 4, Skip.DAMAGED_CONVERSATION: 1}


def test_speech_is_read_from_its_transcription():
    spoken = node("root", "user", {"content_type": "audio_transcription", "text": "hello"}, kind="multimodal_text")
    assert texts(json.dumps([conversation("a", a=spoken)])) == ["hello"]


@pytest.mark.parametrize(
    ("file", "message"),
    [
        (json.dumps([conversation("a", a=node("b", "user", "x"), b=node("a", "user", "y"))]), "broken chain"),
        (
            zipped({"conversations.json": EXPORT[:-40], "user.json": '{"id": "u1"}'}),
            "conversations.json.*not valid JSON",
        ),
        (EXPORT[:-40], "not valid JSON"),
        (zipped({"conversations.json": EXPORT})[:-30], "zip is damaged"),
        (zipped({"xl/workbook.xml": "<a/>"}), "no conversations.json.*save a spreadsheet as CSV"),
    ],
    ids=["loop", "cut off in a zip", "cut off", "cut-off zip", "spreadsheet"],
)
def test_a_damaged_export_is_refused_with_its_cause(file, message):
    with pytest.raises(InputError, match=message):
        read(file)
