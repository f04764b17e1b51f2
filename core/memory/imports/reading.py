"""From a file's bytes to its entries."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

from core.errors import InputError
from core.journal.exports.lines import Export
from core.journal.imports import Report
from core.memory.exports import reading as exports
from core.memory.imports import limits
from core.memory.imports.admission import admit
from core.memory.imports.contents import Choices, Contents, Entry, Format, Row, unreported
from core.memory.imports.decoding import decode
from core.memory.imports.formats import archives, chatgpt, documents, json_values, records, transcript
from core.memory.imports.formats.recognition import is_export, recognise, unfenced
from core.memory.secrets import MASK

_READERS = {Format.TRANSCRIPT: transcript.read, Format.CHATGPT: chatgpt.read, Format.RECORDS: records.read}
_ROWS_PER_REPORT = 5000


def read(data: bytes, choices: Choices, file_name: str = "", report: Report = unreported) -> Contents:
    """All that the file holds, or an `InputError` that names the place and the fix. Call it off the event loop."""
    limits.check_size(len(data))
    packed = archives.is_zip(data)
    texts = [
        decode(part, choices.encoding) for part in (archives.unpack(data, choices.most_unpacked) if packed else [data])
    ]
    if is_export(texts[0]) and choices.format is not Format.TEXT:
        export = _read_export(unfenced(texts[0]), report)
        contents, stored = Contents(Format.EXPORT, [], export=export), _masks_in_export(export)
    else:
        contents = _read_entries(texts, choices, "packed.json" if packed else file_name, report)
        stored = sum(entry.text.count(MASK) for entry in contents.entries)
    return replace(contents, masked=stored > sum(text.count(MASK) for text in texts))


def _read_export(text: str, report: Report) -> Export:
    try:
        return exports.read(_reported(json_values.rows(text, limited=False), text, report))
    except InputError as error:
        raise InputError(str(error).replace(json_values.FIX, exports.FIX)) from None


def _masks_in_export(export: Export) -> int:
    worded = (f"{line.text} {line.speaker}" for line in export.messages)
    learned = (f"{line.text} {line.attributes}" for line in export.facts)
    named = (f"{line.name} {line.attributes}" for line in export.entities)
    return sum(text.count(MASK) for text in chain(worded, learned, named))


def _read_entries(texts: list[str], choices: Choices, file_name: str, report: Report) -> Contents:
    if len(texts) > 1:
        contents = chatgpt.read(_counted(chain.from_iterable(map(json_values.rows, texts))), choices)
    else:
        contents = _read_text(texts[0], choices, file_name, report)
    if not contents.entries:
        raise InputError(f"The file holds nothing to import{': no message has a text' * bool(contents.without_text)}.")
    limits.check_text(sum(len(entry.text) for entry in contents.entries))  # Masking all of it would take long.
    entries = [_admitted(entry) for entry in contents.entries]
    limits.check_text(sum(len(entry.text.encode()) for entry in entries))
    return replace(contents, entries=entries)


def _read_text(text: str, choices: Choices, file_name: str, report: Report) -> Contents:
    format, rows = recognise(text, file_name, choices.format)
    if format is Format.TEXT:
        limits.check_text(len(text))
        return documents.read(text)
    return _READERS[format](_counted(_reported(rows, text, report)), choices)


def _counted(rows: Iterator[Row]) -> Iterator[Row]:
    for count, row in enumerate(rows, 1):
        limits.check_count(count, "rows")
        yield row


def _reported(rows: Iterator[Row], text: str, report: Report) -> Iterator[Row]:
    lines = text.count("\n") + 1
    for count, row in enumerate(rows, 1):
        if count % _ROWS_PER_REPORT == 0:
            report(row.line, lines)
        yield row


def _admitted(entry: Entry) -> Entry:
    text, speaker, conversation = map(admit, (entry.text, entry.speaker, entry.conversation))
    limits.check_length(f"{entry.place}: a message", len(text))
    return Entry(entry.kind, text, entry.time, speaker, conversation, entry.source_id and admit(entry.source_id))
