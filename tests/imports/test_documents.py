import json
from datetime import date

import pytest

from core.domain.errors import InputError
from core.domain.records import MessageKind
from core.memory.transfer import ImportFormat
from tests.imports.files import TRIP, TRIP_CSV, json_lines, read, texts

NOTES = """# Rex

## Food
He can't eat chicken.

To buy:

- salmon
- rice

## Tricks
```sh
# not a heading

sit
```

Vet
===

## Dr Kim, Tuesdays
"""


def test_markdown_becomes_paragraphs_under_their_headings():
    assert {entry.kind for entry in read(NOTES).entries} == {MessageKind.DOCUMENT}
    assert texts(NOTES) == [
        "# Rex\n## Food\nHe can't eat chicken.",
        "# Rex\n## Food\nTo buy:\n- salmon\n- rice",
        "# Rex\n## Tricks\n```sh\n# not a heading\n\nsit\n```",
        "Vet\n## Dr Kim, Tuesdays",
    ]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-32"])
def test_a_document_saved_on_windows_reads_the_same(encoding):
    assert read(("\n" + NOTES).replace("\n", " \r\n").encode(encoding)) == read(NOTES)


@pytest.mark.parametrize("sentence", ["The ferry leaves at nine. ", "東京に住んでいます。", "x"])
def test_a_long_paragraph_is_cut_between_sentences_and_loses_nothing(sentence):
    passages = texts(sentence * 3000)
    assert max(map(len, passages)) <= 1000
    assert all(passage.endswith(sentence.strip()) for passage in passages)
    assert "".join(passages).replace(" ", "") == sentence.replace(" ", "") * 3000


@pytest.mark.parametrize(
    "text",
    [
        "[Rex](https://example.org) is my dog.",
        "[1] A footnote.",
        "[[Rex]] is my dog.",
        "[2026-03-01] Went hiking.",
        "[2026-03-01, 09:30] Went hiking.",
        "{{name}} is a template.",
        "42",
        f"Like so:\n```\n{json_lines(TRIP)}```",
        f"The format:\n\n```csv\n{TRIP_CSV}```",
        "| time | speaker | text |\n|---|---|---|\n| 9:30 | Ann | hi |",
        "Milk, eggs, bread\nApples, pears, plums",
    ],
)
def test_text_that_only_resembles_json_or_csv_is_text(text):
    assert read(text).format is ImportFormat.TEXT


@pytest.mark.parametrize("write", [json.dumps, json_lines, lambda rows: json.dumps(rows, indent=2)])
def test_other_json_becomes_a_record_each(write):
    pets = [{"id": 7, "name": "Rex", "date": "1 March 2020", "tags": ["dog"]}, {"name": "Soup", "time": 45000}]
    first, second = read(write(pets)).entries
    assert [(entry.kind, json.loads(entry.text)) for entry in (first, second)] == [
        (MessageKind.RECORD, pet) for pet in pets
    ]
    assert (first.source_id, first.time.date(), second.time) == ("7", date(2020, 3, 1), None)


@pytest.mark.parametrize(
    "value",
    [
        {"name": "Soup", "time": "45 min", "text": "Boil.", "serves": 2},
        {"user": {"login": "ann"}, "created_at": "2026-03-01", "body": "It fails."},
        {"mapping": {"a": "b"}},
        ["tea", "rice"],
    ],
)
def test_json_that_only_resembles_a_history_is_records(value):
    assert read(json.dumps(value)).format is ImportFormat.RECORDS


def test_a_list_on_each_line_is_a_record_each():
    assert texts('["Rex", 3]\n["Tom", 5]') == ['["Rex", 3]', '["Tom", 5]']


def test_a_long_record_becomes_short_ones_that_say_whose_they_are():
    trips = [{"town": f"Town {number}", "note": "fine " * 20} for number in range(30)]
    parts = [
        json.loads(text) for text in texts(json.dumps({"name": "Ann", "age": 40, "trips": trips, "bio": "ab " * 900}))
    ]
    assert {part["name"] for part in parts} == {"Ann"}
    assert parts[0] == {"name": "Ann", "age": 40}
    assert [part["trips"] for part in parts if "trips" in part] == trips
    assert " ".join(part["bio"] for part in parts if "bio" in part).split() == ["ab"] * 900


def test_a_table_that_is_no_transcript_is_imported_only_when_asked():
    table = "Pets\nname;kind\nRex;dog\n"
    with pytest.raises(InputError, match="--format records"):
        read(table, "pets.csv")
    assert texts(table, "pets.csv", format=ImportFormat.RECORDS) == ['{"name": "Rex", "kind": "dog"}']


@pytest.mark.parametrize("format", [ImportFormat.TEXT, ImportFormat.RECORDS])
def test_a_named_format_overrules_the_content(format):
    assert read(json_lines(TRIP), format=format).format is format


def test_an_export_of_whiloms_does_not_pass_for_records():
    with pytest.raises(InputError, match="newer format"):
        read(json_lines([{"whilom_export": 99}, {"a": 1}]))


def test_unmarked_utf16_that_starts_in_korean_is_refused_with_the_option_that_reads_it():
    file = "안녕하세요. 저는 부산에 살아요.".encode("utf-16-le")
    with pytest.raises(InputError, match="--encoding utf-16-le"):
        read(file)
    assert read(file, encoding="utf-16-le").entries[0].text == "안녕하세요. 저는 부산에 살아요."
