import json

import pytest

from core.domain.errors import InputError
from core.memory.transfer import contents, limits
from tests.imports.files import EVERY_FORMAT, TRIP, TRIP_CSV, json_lines, read, texts, transcript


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
    monkeypatch.setattr(contents, "make_storable", lambda text: text.replace("Seoul", "*"))
    assert "Seoul" not in str(texts(EVERY_FORMAT[format]))


@pytest.mark.parametrize(
    ("limit", "file", "message"),
    [
        (
            "MAX_VALUES",
            json.dumps([{"a": 1}, {"a": [{}] * 30}], indent=1),
            "starts on line 5 holds more than 40 values",
        ),
        ("MAX_CELLS", TRIP_CSV + TRIP_CSV * 2, "more than 40 cells"),
        ("MAX_ENTRY_CHARS", json.dumps([TRIP[0], TRIP[1] | {"text": "x" * 41}]), r"\(item 2\): a message is longer"),
        ("MAX_ENTRY_CHARS", json.dumps({"a": "x" * 1001}), "Line 1: a text is longer"),
        ("MAX_ENTRIES", "[ " + "] [ " * 50 + '{"a": 1}]', "more than 40 lists"),
    ],
    ids=lambda value: value[:16],
)
def test_a_refusal_names_its_limit(monkeypatch, limit, file, message):
    monkeypatch.setattr(limits, limit, 40)
    with pytest.raises(InputError, match=message):
        read(file, "a.json" * file.startswith("["))


def test_a_pile_of_accents_is_parted_once_and_other_signs_are_left_alone():
    [text] = texts("x" + "\u0316" * 100 + " " + "─" * 100 + "❤️" * 50)

    assert text == "x" + ("\u0316" * 30 + "\u034f") * 3 + "\u0316" * 10 + " " + "─" * 100 + "❤️" * 50
    assert texts(text) == [text]
