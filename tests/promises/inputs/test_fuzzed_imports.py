"""Generated files of every format: what was written is what is read, and damage meets only Whilom's own error."""

import copy
import csv
import io
import itertools
import json
import unicodedata
from dataclasses import fields
from datetime import UTC, datetime

from hypothesis import strategies as st

from core import InputError
from core.domain.export import LINE_TYPES
from core.domain.records import MessageKind
from core.memory.transfer import ImportFormat
from tests.exports.conftest import PLAIN
from tests.exports.helpers import export, import_as_operator, lines, with_new_checks
from tests.exports.test_damage import FILE, LINES
from tests.imports import exports
from tests.imports.files import EVERY_FORMAT, conversation, json_lines, node, read, texts, zipped
from tests.promises.inputs.fuzzing import (
    SCRAPS,
    awkward,
    holds,
    holds_in_the_loop,
    made_of,
    with_numbered_words,
    worded,
)
from tests.support.bot import Bot

times = st.integers(10**9, 2 * 10**9).map(lambda seconds: datetime.fromtimestamp(seconds, UTC))
turns = st.lists(st.tuples(times, st.sampled_from(["user", "assistant"]), worded), min_size=1, max_size=5)
encodings = st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-32"])
line_ends = st.sampled_from(["\n", "\r\n", "\r"])
json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | awkward | st.sampled_from(["\ud800", "\0", "x " * 700]),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(awkward | st.just("time"), inner, max_size=4),
    max_leaves=8,
)


def as_rows(said):
    return [{"time": time.isoformat(), "speaker": who, "text": text} for time, who, text in said]


def as_table(separator):
    def write(said):
        table = io.StringIO()
        writer = csv.DictWriter(table, ["time", "speaker", "text"], delimiter=separator, lineterminator="\n")
        writer.writeheader()
        writer.writerows(as_rows(said))
        return table.getvalue()

    return write


def as_chatgpt(said):
    nodes = {
        f"n{at}": node(f"n{at - 1}" if at else "root", who, text, time=time.timestamp())
        for at, (time, who, text) in enumerate(said)
    }
    return json.dumps([conversation(f"n{len(said) - 1}", **nodes)])


WRITERS = {
    "lines": lambda said: json_lines(as_rows(said)),
    "list": lambda said: json.dumps(as_rows(said)),
    "indented": lambda said: json.dumps(as_rows(said), indent=2, ensure_ascii=False),
    "wrapped": lambda said: json.dumps({"messages": as_rows(said)}, indent=1),
    "chatgpt": as_chatgpt,
    **{f"table with {separator!r}": as_table(separator) for separator in ",;\t|"},
}


def test_a_history_reads_back_as_it_was_written_in_every_format(reach):
    def check(said, format, encoding, line_end, packed):
        file = WRITERS[format](said).replace("\n", line_end).encode(encoding)
        if packed and format in ("lines", "chatgpt"):
            file = zipped({"chat.jsonl" if format == "lines" else "conversations.json": file})

        entries = read(file).entries

        assert [(entry.time, entry.speaker, entry.text) for entry in entries] == [
            (time, who, unicodedata.normalize("NFC", text.strip())) for time, who, text in said
        ]
        assert [entry.kind is MessageKind.REPLY for entry in entries] == [who == "assistant" for _, who, _ in said]

    holds(reach, 80, check, turns, st.sampled_from(list(WRITERS)), encodings, line_ends, st.booleans())


def test_a_document_loses_no_word_and_keeps_their_order_in_short_passages(reach):
    scraps = [*SCRAPS, "\n# ", "\n### ", "\n===\n", "\n---\n", "\n```\n", ":\n\n", " long. " * 80]

    def check(document):
        text, words = document
        passages = texts(f"{text} end", format=ImportFormat.TEXT)

        whole = "".join("".join(passages).split())
        assert words == sorted(words, key=whole.index)
        assert all(passage.strip() and len(passage) <= 1000 + 6 * 201 for passage in passages)

    holds(reach, 60, check, with_numbered_words(scraps, 40))


def leaves(value):
    if isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from leaves(inner)
    else:
        yield from str(value).split()


def test_a_record_becomes_short_ones_that_are_still_json_and_hold_every_value(reach):
    keys = st.sampled_from(["name", "id", "a", "b", "c", '"', "녹차"])
    plain = st.none() | st.integers(0, 10**6) | made_of(["tea ", '" ', "\\ ", "\n", "a long sentence. " * 40], 4)
    nested = st.recursive(plain, lambda inner: st.lists(inner, max_size=4) | st.dictionaries(keys, inner), max_leaves=9)

    def check(record):
        parts = [json.loads(text) for text in texts(json.dumps(record), format=ImportFormat.RECORDS)]

        assert set(leaves(parts)) == set(leaves(record))
        assert len(list(leaves(parts))) >= len(list(leaves(record)))
        assert max(len(json.dumps(part, ensure_ascii=False)) for part in parts) <= 2000

    holds(reach, 50, check, st.dictionaries(keys, nested, min_size=1))


def read_or_refused(file, name="", **choices):
    try:
        entries = read(file, name, **choices).entries
    except InputError as refusal:
        assert str(refusal).isprintable()  # noqa: PT017
        return
    for entry in entries:
        assert entry.text.strip()
        assert b"\0" not in f"{entry.text}{entry.speaker}{entry.conversation}{entry.source_id}".encode()


def test_a_file_damaged_anywhere_is_read_or_refused_in_one_printable_line(reach):
    patches = st.binary(max_size=3) | made_of([*SCRAPS, "\\ud800", "\\u0000", "9" * 30, "1e999", "[]", "{}"], 3).map(
        str.encode
    )
    damage = st.lists(st.tuples(st.integers(0, 999), st.integers(0, 12), patches), min_size=1, max_size=3)

    def check(file, cuts, name, format, encoding):
        for at, length, patch in cuts:
            at %= len(file) + 1
            file = file[:at] + patch + file[at + length :]
        read_or_refused(file, name, format=format, encoding=encoding)

    holds(
        reach,
        200,
        check,
        st.sampled_from([*EVERY_FORMAT.values(), FILE, exports.WHATSAPP.encode()]),
        damage,
        st.sampled_from(["", "a.csv", "a.json"]),
        st.none() | st.sampled_from(ImportFormat).filter(lambda format: format is not ImportFormat.EXPORT),
        st.none() | st.sampled_from(["cp949", "utf-16", "utf-7", "idna", "hex", "unicode_escape", "punycode", "a\0"]),
    )


def places(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places(value[key])


def test_json_with_any_value_in_any_field_is_read_or_refused(reach):
    said = [(datetime(2026, 3, 1, tzinfo=UTC), who, "Tea?") for who in ("user", "assistant")]
    files = [as_chatgpt(said), WRITERS["list"](said), WRITERS["wrapped"](said), EVERY_FORMAT["records"]]
    chats = (exports.CLAUDE, exports.GEMINI[-1:], exports.AI_STUDIO, exports.ALL_OF_TELEGRAM, exports.MESSENGER)
    files += map(json.dumps, (*chats, exports.DISCORD, exports.MEM0))

    def check(file, at, value):
        document = json.loads(file)
        holder, key = (found := list(places(document)))[at % len(found)]
        holder[key] = value
        read_or_refused(json.dumps(document))

    holds(reach, 80, check, st.sampled_from(files), st.integers(0, 99), json_values)


async def test_an_export_with_any_value_in_any_field_is_refused_or_works_and_is_exported_again(tmp_path, reach):
    named = [
        (at, field.name)
        for at, line in enumerate(LINES)
        if line.get("type") in LINE_TYPES
        for field in fields(LINE_TYPES[line["type"]])
    ]
    likely = [0, 1, 2, True, [], [1], [2], [1, 1], [1, 2], "0002-01-01T00:00:00+23:00", "9998-12-31T23:59:59-23:00"]
    values = st.sampled_from([*likely, *map(str, MessageKind), "open", "closed", "unknown", "Asia/Seoul", "../UTC"])
    changes = st.lists(st.tuples(st.sampled_from(named), values | worded | json_values), min_size=1, max_size=2)
    people = (f"p{number}" for number in itertools.count())

    async def check(changed):
        written, who = copy.deepcopy(LINES), next(people)
        for (at, field), value in changed:
            written[at][field] = value
        try:
            await import_as_operator(bot, with_new_checks(written), who)
        except InputError:
            return
        reach.totals["stored"] += 1
        for command in ("/memory", "/memory timeline", "/recall Seoul", "/memory why", "/memory topics"):
            await bot.assistant.look(bot.message(command, who))
        again = await export(bot, who)
        assert len(read(again).export.messages) == len(lines(again, "message"))
        assert (await import_as_operator(bot, again, who)).added == 0

    async with Bot(tmp_path, **PLAIN) as bot:
        await holds_in_the_loop(reach, 40, check, changes)
    assert reach.totals["stored"]
