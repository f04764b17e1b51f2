"""From a file's bytes to its entries."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

from core.errors import InputError
from core.memory.imports import archives, chatgpt, documents, json_values, limits, records, transcript
from core.memory.imports.admission import admit
from core.memory.imports.contents import Choices, Contents, Entry, Format, Report, Row, unreported
from core.memory.imports.decoding import decode
from core.memory.imports.recognition import recognise

_READERS = {Format.TRANSCRIPT: transcript.read, Format.CHATGPT: chatgpt.read, Format.RECORDS: records.read}
_ROWS_PER_REPORT = 5000


def read(data: bytes, choices: Choices, file_name: str = "", report: Report = unreported) -> Contents:
    """All that the file holds, or an `InputError` that names the place and the fix. Call it off the event loop."""
    limits.check_size(len(data))
    contents = _read(data, choices, file_name, report)
    if not contents.entries:
        raise InputError(f"The file holds nothing to import{': no message has a text' * bool(contents.without_text)}.")
    entries = [_admitted(entry) for entry in contents.entries]
    limits.check_text(sum(len(entry.text.encode()) for entry in entries))
    return replace(contents, entries=entries)


def _read(data: bytes, choices: Choices, file_name: str, report: Report) -> Contents:
    if archives.is_zip(data):
        parts = (json_values.rows(decode(part, choices.encoding)) for part in archives.conversations_in(data))
        return chatgpt.read(chain.from_iterable(parts), choices)
    text = decode(data, choices.encoding)
    format, rows = recognise(text, file_name, choices.format)
    if format is Format.TEXT:
        limits.check_text(len(text))
        return documents.read(text)
    return _READERS[format](_counted(rows, text.count("\n") + 1, report), choices)


def _counted(rows: Iterator[Row], lines: int, report: Report) -> Iterator[Row]:
    for count, row in enumerate(rows, 1):
        limits.check_count(count, "rows")
        if count % _ROWS_PER_REPORT == 0:
            report(row.line, lines)
        yield row


def _admitted(entry: Entry) -> Entry:
    text, speaker, conversation = map(admit, (entry.text, entry.speaker, entry.conversation))
    return Entry(entry.kind, text, entry.time, speaker, conversation, entry.source_id and admit(entry.source_id))
