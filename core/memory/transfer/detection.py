"""Detect a file's format from its content. Its name only keeps a damaged file from passing as text."""

import re
from collections.abc import Iterator
from itertools import chain, islice

from core.domain.errors import InputError
from core.memory.transfer import limits
from core.memory.transfer.contents import ImportFormat, Row
from core.memory.transfer.formats import (
    ai_studio,
    chatgpt,
    claude,
    discord,
    discord_csv,
    discord_package,
    gemini,
    mem0,
    messenger,
    slack,
    telegram,
    transcript,
    unknown_chats,
    whatsapp,
)
from core.memory.transfer.formats.base import Reader
from core.memory.transfer.formats.field_names import normalize_key
from core.memory.transfer.formats.json_items import json_items
from core.memory.transfer.formats.json_text import is_json, json_rows, strip_code_fence
from core.memory.transfer.formats.tables import csv_rows, find_table_header, find_transcript_header, has_dated_rows
from core.memory.transfer.sources import Source

_ASSISTANTS = (chatgpt, claude, gemini, ai_studio)
_MESSENGERS = (discord, discord_csv, discord_package, slack, telegram, messenger, whatsapp)
READERS: dict[ImportFormat, Reader] = {
    module.READER.format: module.READER for module in (*_ASSISTANTS, *_MESSENGERS, mem0, transcript)
}
"""If a zip or folder holds several formats, the first of these is read: the others may be attachments."""

JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
TABLE_SUFFIXES = (".csv", ".tsv")
_SAMPLE_ROWS = 100
_SAMPLE_CHARS = 1_000_000
_EXPORT_START = re.compile(
    r'[\s\[]*+\{[^{}]*?"whilom_export"\s*:|\s*+(?:\{.*+\s++)?\{"type": ".*"check": "\w{8}"\}', re.I
)
_OPENING_FENCE = re.compile(r"\A\s*+```\w*+")
_EXPORT_SAMPLE_CHARS = 20_000
_NO_HEADER = (
    "Line 1: no header names the columns time, speaker and text. Add one if the file is a transcript; "
    "otherwise add --format records for a table, or --format text."
)


def is_own_export(head: str) -> bool:
    """Recognize Whilom's export even without its header line, so that it is refused and not read as a transcript."""
    return bool(_EXPORT_START.match(_OPENING_FENCE.sub("", head[:_EXPORT_SAMPLE_CHARS])))


def find_reader(file: Source, head: str) -> Reader | None:
    """Return the reader for a chat export or a JSON transcript. Raises `InputError` for JSON that is damaged early."""
    if reader := next((reader for reader in READERS.values() if reader.matches_text(file, head)), None):
        return reader
    if not (is_json(_OPENING_FENCE.sub("", head)) or file.path.suffix.lower() in JSON_SUFFIXES):
        return None
    for count, row in enumerate(json_items(file), 1):
        if reader := next((reader for reader in READERS.values() if reader.matches(row)), None):
            return reader
        # Any number of other products' records can come before Gemini's first.
        if count >= _SAMPLE_ROWS and not gemini.is_activity(row):
            break
    return None


def detect_plain_format(text: str, file: Source, requested: ImportFormat | None) -> tuple[ImportFormat, Iterator[Row]]:
    """For a file that has no reader, return its format, and its rows unless it is plain text.

    A damaged transcript is still detected as one, so that it is refused with the cause.
    """
    if requested is ImportFormat.TEXT or text.isspace() or not text:
        return ImportFormat.TEXT, iter(())
    suffix = file.path.suffix.lower()
    text = strip_code_fence(text)
    if is_json(text):
        return _detect_json_format(json_rows(text), requested)
    header = find_table_header(text)
    if header and (requested is ImportFormat.RECORDS or (not requested and _is_faq(header.names))):
        return ImportFormat.RECORDS, csv_rows(text, header)
    if header := find_transcript_header(text):
        return ImportFormat.TRANSCRIPT, csv_rows(text, header)
    if suffix in JSON_SUFFIXES or requested is ImportFormat.RECORDS:
        return _detect_json_format(json_rows(text), requested)
    if suffix in TABLE_SUFFIXES or requested or has_dated_rows(text):
        raise InputError(_NO_HEADER)
    unknown_chats.refuse_html_export(file, text[:_SAMPLE_CHARS])
    unknown_chats.refuse_text_chat(text[:_SAMPLE_CHARS])
    return ImportFormat.TEXT, iter(())


def _is_faq(columns: list[str]) -> bool:
    return {"question", "answer"} <= {normalize_key(name).removesuffix("s") for name in columns}


def _detect_json_format(rows: Iterator[Row], requested: ImportFormat | None) -> tuple[ImportFormat, Iterator[Row]]:
    sample = list(_sample_rows(rows))
    format = requested
    if format is None:
        values = [row.value for row in sample]
        format = ImportFormat.TRANSCRIPT if any(map(transcript.is_message, values)) else ImportFormat.RECORDS
        if format is ImportFormat.RECORDS:
            unknown_chats.refuse_json_chat(values)
    return format, limits.limit_count(chain(sample, rows), "rows")


def _sample_rows(rows: Iterator[Row]) -> Iterator[Row]:
    """Take the first rows, and fewer if they are large."""
    chars = 0
    for row in islice(rows, _SAMPLE_ROWS):
        yield row
        if (chars := chars + row.chars) > _SAMPLE_CHARS:
            return
