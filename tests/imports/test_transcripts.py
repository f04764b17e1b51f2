import json
import unicodedata
from datetime import datetime

import pytest

from core.domain.errors import InputError
from core.domain.records import MessageKind
from core.memory.transfer import ImportFormat
from tests.imports.files import TRIP, TRIP_CSV, json_lines, read, texts, transcript

LINES = json_lines(TRIP)
SAME = {
    "a BOM": LINES.encode("utf-8-sig"),
    "UTF-16": LINES.encode("utf-16"),
    "UTF-16 without a mark": LINES.encode("utf-16-be"),
    "CRLF and blank lines": "\r\n" + LINES.replace("\n", "\r\n \r\n"),
    "keys in another case": json_lines({key.upper(): value for key, value in row.items()} for row in TRIP),
    "commas between lines": LINES.replace("}\n", "},\n"),
    "accents as macOS stores them": unicodedata.normalize("NFD", LINES).replace("Zoe\u0308", "Zoë"),
    "a code fence": f"```json\n{LINES}```\n",
    "a list": json.dumps(TRIP),
    "an indented list": json.dumps(TRIP, indent=2),
    "a list with an item a line": "[" + LINES.strip().replace("\n", ",\n") + "]",
    "indented objects": "\n".join(json.dumps(row, indent=2) for row in TRIP),
    "a list under messages": json.dumps({"messages": TRIP}),
    "CSV": TRIP_CSV,
    "CSV from Excel": TRIP_CSV.replace("\n", "\r\n").encode("utf-8-sig"),
    "semicolons": "sep=;\n" + TRIP_CSV.replace(",", ";").replace("tea;", "tea,"),
    "tabs in UTF-16": TRIP_CSV.replace(",", "\t").replace("tea\t", "tea,").encode("utf-16"),
    "a title row": "Our trip, March,,,\n,,,,\n" + TRIP_CSV,
    "empty rows and columns": TRIP_CSV.replace("\n", ",,\n,,,,,,\n\n"),
    "a repeated header": TRIP_CSV.replace("m3", "id,conversation,time,speaker,text\nm3"),
    "other column names": TRIP_CSV.replace("time,speaker,text", " Sent At ,From,MESSAGE"),
    "date and time apart": TRIP_CSV.replace("time,", "date,time,").replace("T09", ",09").replace("T18", ",18"),
    "days first": TRIP_CSV.replace("2026-03-25T", "25/03/2026 ").replace("2026-04-02T", "02/04/2026 "),
    "months first": TRIP_CSV.replace("2026-03-25T", "3/25/26 ").replace("2026-04-02T", "4/2/26 "),
}


def test_a_transcript_gives_each_message_with_its_speaker_time_and_id():
    entries = read(LINES, speaker="ann").entries
    assert [(e.kind, e.speaker, e.text, e.time.isoformat(), e.source_id, e.conversation) for e in entries] == [
        (kind, row["speaker"], row["text"], row["time"], row["id"], "trip")
        for kind, row in zip([MessageKind.SAID, MessageKind.HEARD, MessageKind.REPLY], TRIP, strict=True)
    ]


@pytest.mark.parametrize("variant", SAME)
def test_a_variant_reads_like_the_clean_file_whatever_its_name(variant):
    assert read(SAME[variant], "notes.txt") == read(LINES)


@pytest.mark.parametrize(
    ("speakers", "choices", "person"),
    [
        (["Ann", "Bob"], {"speaker": " BOB"}, "Bob"),
        (["Ann", "Bob"], {"own_names": ["ann"]}, "Ann"),
        (["Ann", "Bob"], {"speaker": "Bob", "own_names": ["ann"]}, "Bob"),
        (["Ann", "Assistant"], {}, "Ann"),
        (["User", "Bob"], {}, "User"),
        (["Ann", "Bob"], {}, None),
    ],
)
def test_the_person_is_the_named_speaker_or_else_the_obvious_one(speakers, choices, person):
    entries = read(transcript(*(f"{name}: hello" for name in speakers)), **choices).entries
    assert [entry.speaker for entry in entries if entry.kind is MessageKind.SAID] == [person] * bool(person)


@pytest.mark.parametrize(("speaker", "cause"), [("Anne", "names nobody"), ("assistant", "is the bot")])
def test_a_wrong_speaker_is_refused_with_the_right_ones(speaker, cause):
    with pytest.raises(InputError, match=f"{cause}.*'Ann', 'Zoë'"):
        read(LINES, speaker=speaker)


@pytest.mark.parametrize("number", [1, 2, 4])
@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"time": "2026-03-01", "speaker": "Ann", "text": "secret', "not valid JSON"),
        ('{"time": "2026-03-01", "speaker": "Ann", "text": "secret"', "not valid JSON"),
        ('{"time": "2026-03-01", "speaker": "Ann",', "not valid JSON"),
        ("{'time': '2026-03-01', 'speaker': 'Ann', 'text': 'secret'}", "not valid JSON"),
        ("a secret line", "not valid JSON"),
        ('["secret"]', "not a JSON object"),
        ('{"time": "2026-03-01", "text": "secret"}', "no speaker"),
        ('{"speaker": "Ann", "text": "secret"}', "no time"),
        ('{"time": "2026-03-01", "speaker": "Ann", "txet": "secret"}', "no text"),
        ('{"time": "secret 1", "speaker": "Ann", "text": "hi"}', "time cannot be read"),
        ('{"time": "2026-02-30", "speaker": "Ann", "text": "hi"}', "time 2026-02-30 cannot be read"),
        ('{"time": "2026-03-01", "speaker": "Ann", "text": ["secret"]}', "should be a string"),
    ],
)
def test_a_bad_line_is_reported_by_number_without_its_words(line, cause, number):
    lines = LINES.splitlines()
    lines.insert(number - 1, line)
    with pytest.raises(InputError, match=rf"^Line {number}\b.*{cause}") as refusal:
        read("\n".join(lines))
    assert "secret" not in str(refusal.value)


@pytest.mark.parametrize(
    ("file", "message"),
    [
        (LINES[:50], "Line 1 is not valid JSON"),
        ("// saved today\n" + json.dumps(TRIP, indent=1), "Line 1 is not valid JSON"),
        (LINES[20:], "Line 1 is not valid JSON"),
        ("\n\n" + LINES[:-9], "Line 5 is not valid JSON"),
        (json.dumps(TRIP, indent=1)[:-2], "Line 22 is not valid JSON"),
        (json.dumps([*TRIP, {"text": "hi"}]), r"Line 1 \(item 4\) has no speaker"),
        (LINES.replace('"time"', '"tiem"'), "Line 1 has no time"),
        (LINES.replace('"speaker"', '"speeker"'), "Line 1 has no speaker"),
        ('{"time": "2026-03-01", "text": "hi"}', "Line 1 has no speaker"),
        (TRIP_CSV.replace("time", "tiem"), "Line 1 names no time column"),
        (TRIP_CSV.replace("speaker", "speeker"), "Line 1 names no speaker column"),
        (TRIP_CSV.partition("\n")[2], "no header names the columns"),
        (TRIP_CSV.replace("in Seoul", "in Seoul, Korea"), "Line 2 has 6 cells.*double quotes"),
        (TRIP_CSV.replace('녹차!"', "녹차!"), "Line 3 has a double quote that is not closed"),
        (TRIP_CSV[:-3], "Line 4 has a double quote that is not closed"),
        (TRIP_CSV.replace("tea, ", "tea,\n\n") + "m4,trip,,Ann,hi", "Line 7 has no time"),
        (TRIP_CSV.replace("id,", "text,"), "Line 1 names two columns 'text'"),
        (TRIP_CSV.encode("cp1252", "replace"), "Line 3 is not UTF-8.*--encoding"),
    ],
)
def test_a_damaged_transcript_passes_for_neither_text_nor_records(file, message):
    with pytest.raises(InputError, match=message):
        read(file)


def test_a_speaker_has_one_name_however_it_is_spelt():
    entries = read(transcript("Zoe\u0308: a", "ZOË: b", "ｚｏë: c")).entries
    assert {(entry.speaker, entry.kind) for entry in entries} == {("Zoë", MessageKind.SAID)}


def test_a_named_encoding_is_used():
    assert read(TRIP_CSV.encode("cp1252", "replace"), encoding="cp1252").entries[1].speaker == "Zoë"


def test_a_cell_keeps_its_lines_and_may_be_long():
    text = "one\n\ntwo\u2028" + "x" * 200_000
    assert texts(f'time,speaker,text\r\n2026-03-01,Ann,"{text}"\r\n') == [text]


def test_what_is_left_out_is_counted_and_named():
    contents = read("time,speaker,text,mood\n2026-03-01,Ann,hi,glad\n2026-03-01,Ann\n")
    assert (contents.format, contents.without_text, contents.unread) == (ImportFormat.TRANSCRIPT, 1, ["mood"])


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("2026-03-01T09:30:00+09:00", "2026-03-01T09:30+09:00"),
        ("2026-03-01 9:30 PM", "2026-03-01T21:30"),
        ("1 March 2026, 09:30", "2026-03-01T09:30"),
        ("Mar 1st, 2026 9:30am PST", "2026-03-01T09:30-08:00"),
        ("01-Mar-26", "2026-03-01T00:00"),
        ("Sun Mar 01 2026 09:30:00 GMT+0900 (Korean Standard Time)", "2026-03-01T09:30+09:00"),
        ("25.03.2026 09.30", "2026-03-25T09:30"),
        ("2026/3/1 9:30", "2026-03-01T09:30"),
        ("2026년 3월 1일 오후 9:30", "2026-03-01T21:30"),
        ("2026-03-01 09:30 Asia/Seoul", "2026-03-01T09:30+09:00"),
        ("20260301", "2026-03-01T00:00"),
        ("46082,5", "2026-03-01T12:00"),
        (1772366400, "2026-03-01T12:00Z"),
        (1772366400000, "2026-03-01T12:00Z"),
    ],
)
def test_a_time_is_read_as_it_was_meant(written, meant):
    [entry] = read(json_lines([{"time": written, "speaker": "Ann", "text": "hi"}])).entries
    assert entry.time == datetime.fromisoformat(meant)


def test_an_ambiguous_date_names_its_line_its_value_and_the_fix():
    file = "time,speaker,text\n2026-01-01,Ann,hi\n01/02/2026,Ann,ho\n"
    with pytest.raises(InputError, match=r"Line 3: the date 01/02/2026 is ambiguous.*--date-order dmy for 1 February"):
        read(file)
    assert [read(file, date_order=order).entries[1].time.month for order in ("dmy", "mdy")] == [2, 1]


def test_dates_in_two_orders_are_refused():
    with pytest.raises(InputError, match="Line 3: 03/25/2026 does not have day, month and year in the order"):
        read("time,speaker,text\n25/03/2026,Ann,hi\n03/25/2026,Ann,ho\n")
