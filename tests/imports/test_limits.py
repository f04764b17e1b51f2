import json
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from core.errors import InputError
from core.memory.imports import admission, limits
from tests.imports.files import TRIP, TRIP_CSV, conversation, json_lines, node, read, texts, transcript, zipped

EXPORT = json.dumps([conversation("b", a=node("root", "user", "Seoul"), b=node("a", "assistant", "Seoul?"))])
EVERY_FORMAT = {
    "JSON Lines": json_lines(TRIP).encode(),
    "CSV": TRIP_CSV.encode(),
    "ChatGPT": EXPORT.encode(),
    "zip": zipped({"conversations.json": EXPORT}),
    "text": b"# Seoul\n\nA town.\n\nA big one.",
    "records": b'[{"town": "Seoul", "date": "2026-03-01"}, {"Seoul": [1, 2]}]',
}


@pytest.mark.parametrize("format", EVERY_FORMAT)
@pytest.mark.parametrize(
    ("limit", "message"),
    [("MAX_FILE_BYTES", "larger than"), ("MAX_ENTRIES", "more than 1 "), ("MAX_TEXT_BYTES", "MB of text")],
)
def test_too_much_is_refused_in_every_format(monkeypatch, format, limit, message):
    monkeypatch.setattr(limits, limit, 1)
    with pytest.raises(InputError, match=message):
        read(EVERY_FORMAT[format])


@pytest.mark.parametrize(("limit", "message"), [("MAX_UNPACKED_BYTES", "unpack to more"), ("MAX_ZIP_MEMBERS", "files")])
def test_a_large_zip_is_refused_before_it_is_unpacked(monkeypatch, limit, message):
    monkeypatch.setattr(limits, limit, 0)
    monkeypatch.delattr("zipfile.ZipFile.open")
    with pytest.raises(InputError, match=message):
        read(EVERY_FORMAT["zip"])


@pytest.mark.parametrize("before", ["", json_lines(TRIP)])
@pytest.mark.parametrize("opening", ['{"a":', "["])
def test_deep_nesting_is_refused(before, opening):
    with pytest.raises(InputError, match="nested more than 64 levels"):
        read(before + opening * 100_000)


@pytest.mark.parametrize("format", ["JSON Lines", "CSV", "text"])
def test_endless_blank_lines_are_refused(format):
    with pytest.raises(InputError, match="more than 2,000,000 lines"):
        read(EVERY_FORMAT[format] + b"\n" * (limits.MAX_LINES + 1))


def test_brackets_in_a_text_are_no_nesting():
    assert texts(transcript('Ann: "' + "[{" * 100)) == ['"' + "[{" * 100]


@pytest.mark.parametrize("file", [transcript("Ann: hi", "Ann: {}"), "time,speaker,text\n2026-03-01,Ann,{}"])
def test_an_endless_line_is_refused(file):
    with pytest.raises(InputError, match="Line 2 is longer than"):
        read(file.replace("{}", "x" * (limits.MAX_ENTRY_CHARS + 1)))


@pytest.mark.parametrize("file", [b"", b" \r\n", b"\xef\xbb\xbf", b"[]", b"{}", b"time,speaker,text\n"])
def test_an_empty_file_is_refused(file):
    with pytest.raises(InputError, match="nothing to import"):
        read(file)


@pytest.mark.parametrize("file", [b"%PDF-1.7\n", b"\x89PNG\r\n\x1a\n" + bytes(range(256))])
def test_a_file_that_is_not_text_is_refused(file):
    with pytest.raises(InputError, match="not text"):
        read(file)


@pytest.mark.parametrize("format", EVERY_FORMAT)
def test_all_text_passes_the_one_gate(monkeypatch, format):
    assert "Seoul" in str(texts(EVERY_FORMAT[format]))
    monkeypatch.setattr(admission, "storable", lambda text: text.replace("Seoul", "*"))
    assert "Seoul" not in str(texts(EVERY_FORMAT[format]))


@settings(max_examples=400, derandomize=True, deadline=None, database=None)
@given(st.sampled_from(list(EVERY_FORMAT.values())), st.data())
def test_a_file_damaged_anywhere_is_read_or_refused_but_never_crashes(file, data):
    start = data.draw(st.integers(0, len(file)))
    end = data.draw(st.integers(start, start + 12))
    patch = data.draw(
        st.binary(max_size=3) | st.sampled_from([b'"', b"null", b"[]", b"\n", b",", b"\\ud800", b"9" * 30])
    )
    with suppress(InputError):
        entries = read(file[:start] + patch + file[end:]).entries
        assert all(entry.text.encode() and "\0" not in entry.text for entry in entries)
