import codecs
import copy
import gzip
import json
from dataclasses import fields
from pathlib import Path

import pytest

from core import InputError
from core.domain.export import LINE_TYPES
from core.memory.transfer.export_writer import zip_file
from core.storage.journal.export_rows import export_key
from tests.exports.helpers import export, import_as_operator, import_in_chat, size_of, with_new_checks
from tests.imports.files import read

TIME = "2026-03-01T09:30:00Z"
SAID = {"type": "message", "account": 1, "kind": "said", "time": TIME, "zone": "UTC", "audience": 1}
SAID |= {"conversation": "c"}
LINES = [
    {"whilom_export": 1},
    {"type": "account", "id": 1, "key": "test:ann", "name": "Ann"},
    {"type": "audience", "id": 1, "room": "test:dm:ann", "space": "", "kind": "dm"},
    SAID | {"id": 1, "key": "a" * 32, "text": "I live in Seoul", "learned": True},
    SAID | {"id": 2, "key": "b" * 32, "text": "Noted, 네.", "kind": "reply", "answers": 1, "drew_on": [1]},
    {"type": "entity", "id": 1, "account": 1, "is_person": True, "name": "User", "labels": ["Entity"]},
    {"type": "entity", "id": 2, "account": 1, "name": "Seoul", "labels": ["Entity", "Place"]},
    {"type": "fact", "id": 1, "text": "User lives in Seoul", "subject": 1, "relation": "LIVES_IN", "object": 2}
    | {"valid_at": TIME, "learned_at": TIME, "message": 1, "sources": [1]},
    {"type": "end"},
]
FILE = with_new_checks(LINES)


def changed(line, **values):
    lines = copy.deepcopy(LINES)
    lines[line - 1] |= values
    return with_new_checks(lines)


def less(*numbers):
    return b"\n".join(line for number, line in enumerate(FILE.splitlines(), 1) if number not in numbers)


@pytest.mark.parametrize(
    "saved",
    [
        codecs.BOM_UTF8 + FILE.replace(b"\n", b"\r\n\r\n"),
        FILE.decode().encode("utf-16"),
        json.dumps([json.loads(line) for line in FILE.splitlines()], indent=2, sort_keys=True).encode(),
        zip_file("memory.jsonl", FILE),
        b"```json\n" + FILE + b"\n```\n",
    ],
    ids=["windows", "utf-16", "reformatted", "zip", "code block"],
)
def test_an_export_that_was_only_saved_again_reads_the_same(saved):
    assert read(saved).export == read(FILE).export
    assert len(read(saved).export.facts) == 1


@pytest.mark.parametrize(
    ("file", "cause"),
    [
        (FILE.replace(b"I live in Seoul", b"I live in Busan"), "Line 4 fails its check"),
        (less(4), "Line 4 fails its check"),
        (less(1), "Line 1 does not give a valid export version"),
        (FILE.replace(b"whilom_export", b"export"), "Line 1 does not give a valid export version"),
        (less(9), "cut off after line 8"),
        (less(*range(2, 10)), "cut off after line 1"),
        (FILE[:-60], "Line 8 is not valid JSON .* as Whilom wrote it"),
        (FILE + b"\n" + FILE, "Line 10 comes after"),
        (gzip.compress(FILE), "not a zip. Unpack it"),
        (changed(1, whilom_export=2), "Line 1: .* newer format"),
        (changed(1, whilom_export="one"), "Line 1 does not give a valid export version"),
        (changed(2, key="ann"), "Line 2 has a wrong key"),
        (changed(3, type="room"), "Line 3 has a missing or unknown type"),
        (changed(3, kind="public"), "Line 3 has a wrong kind"),
        (changed(4, id=7), "Line 4 should have the id 1"),
        (changed(4, time="2026-03-01 09:30"), "Line 4 has a wrong time"),
        (changed(4, time="0001-01-01T00:00:00+09:00"), "Line 4 has a wrong time"),
        (changed(4, time="0002-01-01T00:00:00+09:00"), "Line 4 has a wrong time"),
        (changed(4, account=2), "Line 4 refers in its field account"),
        (changed(4, audience=0), "Line 4 refers in its field audience"),
        (changed(4, link="file:///notes"), "Line 4 has a wrong link"),
        (changed(4, conversation="\ud800"), "Line 4 has a wrong conversation"),
        (changed(4, fleeting=True), "Line 4 has a wrong field"),
        (changed(4, drew_on=[2]), "Line 4 uses itself or a later"),
        (changed(5, key="a" * 32), "Line 5 repeats the field key"),
        (changed(5, kind="room_note", indexed=False), "Line 5 has a room note in a DM"),
        (changed(5, kind="notice"), "Line 5 has an indexed notice"),
        (changed(7, labels=["Two words"]), "Line 7 has a wrong labels"),
        (changed(7, attributes={"group_id": "g1"}), "Line 7 has a wrong attributes"),
        (changed(8, attributes={"size": 10**30}), "Line 8 has a wrong attributes"),
        (changed(8, sources=[2]), "Line 8 has sources that cannot"),
        (changed(8, object=3), "Line 8 refers in its field object"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_damaged_export_is_refused_with_its_line(file, cause):
    with pytest.raises(InputError, match=cause):
        read(file)


def test_an_attribute_may_have_any_name_that_an_operators_type_may_give_it():
    assert read(changed(7, attributes={"valid_at": 1})).export.entities[1].attributes == {"valid_at": 1}
    assert read(changed(8, attributes={"summary": "x"})).export.facts[0].attributes == {"summary": "x"}


def test_a_text_that_quotes_an_export_is_text():
    assert read(b"# The format\n\n```json\n" + FILE + b"\n```\n").export is None


async def test_a_refused_export_and_a_dry_run_store_nothing(away):
    assert (await import_as_operator(away, FILE, dry_run=True)).added == 2
    assert not any(size_of(away).values())
    assert "Line 8 has sources" in await import_in_chat(away, changed(8, sources=[2]))
    assert away.texts() == []


async def test_an_export_takes_over_no_message_and_no_tombstone_of_another_persons(away):
    await away.say("/remember I keep quokkas", "bob", id="test:kept")
    await away.assistant.delete(["test:buried"])
    bobs = await export(away, "bob")
    for claimed in ("test:kept", "test:buried"):
        outcome = await import_as_operator(away, changed(4, platform_id=claimed, key=export_key(claimed)))
        assert (outcome.added, outcome.erased) == (2, 0)
        await away.say(f"/forget {outcome.short_id}")
    await import_in_chat(away, changed(4, platform_id="test:later", key=export_key("test:later")))
    assert await export(away, "bob") == bobs
    assert not await away.assistant.receive(away.message("hello", "bob", id="test:buried"))
    assert await away.assistant.receive(away.message("hello", "bob", id="test:later"))


async def test_a_secret_in_an_export_is_masked_and_an_empty_text_harms_no_recall(away):
    assert "masked it" in await import_in_chat(away, changed(4, text="I live in Seoul, card 4111 1111 1111 1111"))
    assert "card [masked]" in away.texts()[0]
    await import_in_chat(away, changed(4, text=""), who="bob")
    assert "Bob lives in Seoul" in await away.say("/recall Seoul", "bob")


def test_the_docs_example_reads_and_every_field_is_documented():
    page = (Path(__file__).parents[2] / "docs" / "export.md").read_text(encoding="utf-8")
    assert read(page.split("```json\n")[1].split("```")[0]).export.accounts[0].name == "Ann"
    assert [each.name for shape in LINE_TYPES.values() for each in fields(shape) if f"`{each.name}`" not in page] == []
