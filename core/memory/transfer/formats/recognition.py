"""Telling a file's format from its content. A damaged transcript is still a transcript, so that it is refused."""

import re
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import PurePath
from typing import Any

from core.domain.dates import is_time
from core.domain.errors import InputError
from core.memory.transfer import limits
from core.memory.transfer.contents import ImportFormat, Row
from core.memory.transfer.formats import chatgpt, json_values, tables
from core.memory.transfer.formats.fields import REQUIRED_FIELDS, has_transcript_keys, match_fields, normalize_key
from core.memory.transfer.formats.transcript import raw_timestamp

_ROWS_LOOKED_AT = 100
_CHARS_LOOKED_AT = 1_000_000
_WRAPPERS = ("messages", "conversations")
_JSON_NAMES = (".json", ".jsonl", ".ndjson")
_TABLE_NAMES = (".csv", ".tsv")
_ONE_CODE_BLOCK = re.compile(r"(\s*+)```\w*+ *+(\n[^`]*+(?:`(?!``)[^`]*+)*+)```\s*+")
_EXPORT = re.compile(r'[\s\[]*+\{[^{}]*?"whilom_export"\s*:|\s*+(?:\{.*+\s++)?\{"type": ".*"check": "\w{8}"\}', re.I)
_OPENING_FENCE = re.compile(r"\A\s*+```\w*+")
_EXPORT_CHARS = 20_000
_NO_HEADER = (
    "Line 1: no header names the columns time, speaker and text. Add one if the file is a transcript; "
    "otherwise add --format records for a table, or --format text."
)


def strip_code_fence(text: str) -> str:
    """The content of a file that is one code block, as when it was copied out of a chat."""
    fenced = _ONE_CODE_BLOCK.fullmatch(text)
    return fenced[1] + fenced[2] if fenced else text


def is_export(text: str) -> bool:
    """By the first lines' shape too, so that one which has lost its first line is refused, not read as a transcript."""
    return bool(_EXPORT.match(_OPENING_FENCE.sub("", text[:_EXPORT_CHARS])))


def detect_format(text: str, file_name: str, asked: ImportFormat | None) -> tuple[ImportFormat, Iterator[Row]]:
    """The format, and its rows unless it is text. The name only keeps a damaged file from passing for text."""
    if asked is ImportFormat.TEXT or text.isspace() or not text:
        return ImportFormat.TEXT, iter(())
    suffix = PurePath(file_name).suffix.lower()
    text = strip_code_fence(text)
    if json_values.is_json(text):
        return _of_json(json_values.json_rows(text), asked)
    if asked is ImportFormat.RECORDS and (header := tables.find_table_header(text)):
        return ImportFormat.RECORDS, tables.csv_rows(text, header)
    if asked is not ImportFormat.CHATGPT and (header := tables.find_transcript_header(text)):
        return ImportFormat.TRANSCRIPT, tables.csv_rows(text, header)
    if suffix in _JSON_NAMES or asked in (ImportFormat.CHATGPT, ImportFormat.RECORDS):
        return _of_json(json_values.json_rows(text), asked)
    if suffix in _TABLE_NAMES or asked or tables.has_dated_rows(text):
        raise InputError(_NO_HEADER)
    return ImportFormat.TEXT, iter(())


def _of_json(rows: Iterator[Row], asked: ImportFormat | None) -> tuple[ImportFormat, Iterator[Row]]:
    first = list(_first(rows))
    if len(first) == 1 and asked is not ImportFormat.RECORDS:
        first = _unwrapped(first[0])
    return asked or _of_values([row.value for row in first[:_ROWS_LOOKED_AT]]), chain(first, rows)


def _first(rows: Iterator[Row]) -> Iterator[Row]:
    """Two show whether the first is a wrapper. They are all held at once, so large ones are fewer."""
    chars = 0
    for count, row in enumerate(islice(rows, _ROWS_LOOKED_AT), 1):
        yield row
        if (chars := chars + row.chars) > _CHARS_LOOKED_AT and count >= 2:
            return


def _of_values(values: list[Any]) -> ImportFormat:
    if any(map(chatgpt.is_chatgpt_conversation, values)):
        return ImportFormat.CHATGPT
    return ImportFormat.TRANSCRIPT if any(map(_is_message, values)) else ImportFormat.RECORDS


def _unwrapped(row: Row) -> list[Row]:
    """The list inside {"messages": [...]}."""
    for key, inner in row.value.items() if isinstance(row.value, dict) else ():
        listed = normalize_key(key) in _WRAPPERS and isinstance(inner, list)
        if listed and _of_values(inner[:_ROWS_LOOKED_AT]) is not ImportFormat.RECORDS:
            limits.check_count(len(inner), "rows")
            return [Row(0, value, item) for item, value in enumerate(inner, 1)]
    return [row]


def _is_message(value: Any) -> bool:
    """Other programs' names for the fields, such as `name` and `date`, count only if the values fit too."""
    if not isinstance(value, dict):
        return False
    found = {field: value[key] for field, key in match_fields(value).items()}
    worded = found.keys() >= REQUIRED_FIELDS and all(isinstance(found[field], str) for field in ("speaker", "text"))
    return has_transcript_keys(value) or (worded and is_time(raw_timestamp(found)))
