"""From a file's bytes to its entries."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

from core.domain.errors import InputError
from core.domain.secrets import MASK
from core.memory.transfer import limits
from core.memory.transfer.admission import sanitize_imported_text
from core.memory.transfer.contents import Entry, ImportFormat, ParsedFile, ParseOptions, Row, ignore_progress
from core.memory.transfer.decoding import decode
from core.memory.transfer.exports import reading as exports
from core.memory.transfer.formats import archives, chatgpt, documents, json_values, records, transcript
from core.memory.transfer.formats.recognition import detect_format, is_export, strip_code_fence
from core.storage.journal.exports.lines import Export
from core.storage.journal.imports import ProgressCallback

_READERS = {
    ImportFormat.TRANSCRIPT: transcript.parse_transcript,
    ImportFormat.CHATGPT: chatgpt.parse_chatgpt,
    ImportFormat.RECORDS: records.parse_records,
}
_ROWS_PER_REPORT = 5000


def parse_file(
    data: bytes, choices: ParseOptions, file_name: str = "", report: ProgressCallback = ignore_progress
) -> ParsedFile:
    """All that the file holds, or an `InputError` that names the place and the fix. Call it off the event loop."""
    limits.check_size(len(data))
    packed = archives.is_zip(data)
    texts = [
        decode(part, choices.encoding)
        for part in (archives.unpack_zip(data, choices.max_unpacked_bytes) if packed else [data])
    ]
    if is_export(texts[0]) and choices.format is not ImportFormat.TEXT:
        export = _read_export(strip_code_fence(texts[0]), report)
        contents, stored = ParsedFile(ImportFormat.EXPORT, [], export=export), _masks_in_export(export)
    else:
        contents = _read_entries(texts, choices, "packed.json" if packed else file_name, report)
        stored = sum(entry.text.count(MASK) for entry in contents.entries)
    return replace(contents, masked=stored > sum(text.count(MASK) for text in texts))


def _read_export(text: str, report: ProgressCallback) -> Export:
    try:
        return exports.parse_export(_reported(json_values.json_rows(text, limited=False), text, report))
    except InputError as error:
        raise InputError(str(error).replace(json_values.JSON_FIX_HINT, exports.EXPORT_FIX_HINT)) from None


def _masks_in_export(export: Export) -> int:
    worded = (f"{line.text} {line.speaker}" for line in export.messages)
    learned = (f"{line.text} {line.attributes}" for line in export.facts)
    named = (f"{line.name} {line.attributes}" for line in export.entities)
    return sum(text.count(MASK) for text in chain(worded, learned, named))


def _read_entries(texts: list[str], choices: ParseOptions, file_name: str, report: ProgressCallback) -> ParsedFile:
    if len(texts) > 1:
        contents = chatgpt.parse_chatgpt(_counted(chain.from_iterable(map(json_values.json_rows, texts))), choices)
    else:
        contents = _read_text(texts[0], choices, file_name, report)
    if not contents.entries:
        raise InputError(f"The file holds nothing to import{': no message has a text' * bool(contents.without_text)}.")
    limits.check_text(sum(len(entry.text) for entry in contents.entries))  # Masking all of it would take long.
    entries = [_admitted(entry) for entry in contents.entries]
    limits.check_text(sum(len(entry.text.encode()) for entry in entries))
    return replace(contents, entries=entries)


def _read_text(text: str, choices: ParseOptions, file_name: str, report: ProgressCallback) -> ParsedFile:
    format, rows = detect_format(text, file_name, choices.format)
    if format is ImportFormat.TEXT:
        limits.check_text(len(text))
        return documents.parse_document(text)
    return _READERS[format](_counted(_reported(rows, text, report)), choices)


def _counted(rows: Iterator[Row]) -> Iterator[Row]:
    for count, row in enumerate(rows, 1):
        limits.check_count(count, "rows")
        yield row


def _reported(rows: Iterator[Row], text: str, report: ProgressCallback) -> Iterator[Row]:
    lines = text.count("\n") + 1
    for count, row in enumerate(rows, 1):
        if count % _ROWS_PER_REPORT == 0:
            report(row.line, lines)
        yield row


def _admitted(entry: Entry) -> Entry:
    text, speaker, conversation = map(sanitize_imported_text, (entry.text, entry.speaker, entry.conversation))
    limits.check_length(f"{entry.place}: a message", len(text))
    return Entry(
        entry.kind, text, entry.time, speaker, conversation, entry.source_id and sanitize_imported_text(entry.source_id)
    )
