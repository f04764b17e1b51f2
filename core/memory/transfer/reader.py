"""Read an imported file: unzip it, decode it, detect its format and pass it to that format's parser."""

import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice
from pathlib import PurePath
from typing import Any

from core.domain.dates import is_time
from core.domain.encoding import decode_text
from core.domain.errors import InputError
from core.domain.export import Export
from core.domain.secrets import MASK
from core.memory.transfer import limits
from core.memory.transfer.contents import (
    Entry,
    ImportFormat,
    ParsedFile,
    ParseOptions,
    Row,
    ignore_progress,
    sanitize_imported_text,
)
from core.memory.transfer.formats import chatgpt, documents, records, transcript
from core.memory.transfer.formats.export import EXPORT_FIX_HINT, parse_export
from core.memory.transfer.formats.rows import (
    JSON_FIX_HINT,
    REQUIRED_FIELDS,
    csv_rows,
    find_table_header,
    find_transcript_header,
    has_dated_rows,
    has_transcript_keys,
    is_json,
    json_rows,
    match_fields,
    normalize_key,
)
from core.memory.transfer.formats.transcript import raw_timestamp
from core.storage.journal.imports import ProgressCallback

_PARSERS = {
    ImportFormat.TRANSCRIPT: transcript.parse_transcript,
    ImportFormat.CHATGPT: chatgpt.parse_chatgpt,
    ImportFormat.RECORDS: records.parse_records,
}
_ROWS_PER_REPORT = 5000

_CHATGPT_MEMBER = re.compile(r"(?:.*[/\\])?conversations(?:-\d+)?\.json", re.IGNORECASE)
_JSONL_MEMBER = re.compile(r"(?:.*[/\\])?[^./\\][^/\\]*\.jsonl", re.IGNORECASE)
_ZIP_ENTRY_SIGNATURE = b"PK\x01\x02"
_ZIP_ENCRYPTED_FLAG = 1
_SAFE_COMPRESSIONS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
"""The compression methods for which `zipfile` never unpacks more bytes than were requested."""
_NO_USABLE_MEMBER = (
    "The file is a zip or an office document with no conversations.json, so it is not a ChatGPT export. "
    "Unzip it, or save a spreadsheet as CSV and a document as text."
)
_UNZIP_HINT = "Unzip it, and import conversations.json."

_BINARY_SAMPLE_SIZE = 4096
_CONTROL_CHARACTER = re.compile("[\x00-\x08\x0e-\x19]")
_NOT_TEXT = (
    "The file is not text. Whilom imports transcripts (JSON Lines or CSV), ChatGPT exports, "
    "text, Markdown and JSON; save it as one of those."
)
_UTF16_HINT = " If it is UTF-16 text without a byte order mark, add --encoding utf-16-le or utf-16-be."

_SAMPLE_ROWS = 100
_SAMPLE_CHARS = 1_000_000
_WRAPPER_KEYS = ("messages", "conversations")
_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
_TABLE_SUFFIXES = (".csv", ".tsv")
_ONE_CODE_BLOCK = re.compile(r"(\s*+)```\w*+ *+(\n[^`]*+(?:`(?!``)[^`]*+)*+)```\s*+")
_EXPORT_START = re.compile(
    r'[\s\[]*+\{[^{}]*?"whilom_export"\s*:|\s*+(?:\{.*+\s++)?\{"type": ".*"check": "\w{8}"\}', re.I
)
_OPENING_FENCE = re.compile(r"\A\s*+```\w*+")
_EXPORT_SAMPLE_CHARS = 20_000
_NO_HEADER = (
    "Line 1: no header names the columns time, speaker and text. Add one if the file is a transcript; "
    "otherwise add --format records for a table, or --format text."
)


def parse_file(
    data: bytes, options: ParseOptions, file_name: str = "", report: ProgressCallback = ignore_progress
) -> ParsedFile:
    """Parse a whole file, or raise an `InputError` that names the location and the fix. Call it off the event loop."""
    limits.check_size(len(data))
    is_zipped = _is_zip(data)
    parts = _unpack_zip(data, options.max_unpacked_bytes) if is_zipped else [data]
    texts = [_decode(part, options.encoding) for part in parts]
    del parts  # Frees the unpacked bytes before parsing.
    if _is_export(texts[0]) and options.format is not ImportFormat.TEXT:
        export = _read_export(_strip_code_fence(texts[0]), report)
        contents = ParsedFile(ImportFormat.EXPORT, [], export=export)
        masks = _count_masks(export)
    else:
        contents = _read_entries(texts, options, "packed.json" if is_zipped else file_name, report)
        masks = sum(entry.text.count(MASK) for entry in contents.entries)
    return replace(contents, masked=masks > sum(text.count(MASK) for text in texts))


def _read_export(text: str, report: ProgressCallback) -> Export:
    try:
        return parse_export(_with_progress(json_rows(text, limited=False), text, report))
    except InputError as error:
        raise InputError(str(error).replace(JSON_FIX_HINT, EXPORT_FIX_HINT)) from None


def _count_masks(export: Export) -> int:
    messages = (f"{line.text} {line.speaker}" for line in export.messages)
    facts = (f"{line.text} {line.attributes}" for line in export.facts)
    entities = (f"{line.name} {line.attributes}" for line in export.entities)
    return sum(text.count(MASK) for text in chain(messages, facts, entities))


def _read_entries(texts: list[str], options: ParseOptions, file_name: str, report: ProgressCallback) -> ParsedFile:
    if len(texts) > 1:
        contents = chatgpt.parse_chatgpt(_with_row_limit(chain.from_iterable(map(json_rows, texts))), options)
    else:
        contents = _read_text(texts[0], options, file_name, report)
    if not contents.entries:
        reason = ": no message has a text" if contents.without_text else ""
        raise InputError(f"The file holds nothing to import{reason}.")
    # Checked before masking too, which would be slow on an oversized file.
    limits.check_text(sum(len(entry.text) for entry in contents.entries))
    entries = [_sanitize_entry(entry) for entry in contents.entries]
    limits.check_text(sum(len(entry.text.encode()) for entry in entries))
    return replace(contents, entries=entries)


def _read_text(text: str, options: ParseOptions, file_name: str, report: ProgressCallback) -> ParsedFile:
    format, rows = _detect_format(text, file_name, options.format)
    if format is ImportFormat.TEXT:
        limits.check_text(len(text))
        return documents.parse_document(text)
    return _PARSERS[format](_with_row_limit(_with_progress(rows, text, report)), options)


def _with_row_limit(rows: Iterator[Row]) -> Iterator[Row]:
    for count, row in enumerate(rows, 1):
        limits.check_count(count, "rows")
        yield row


def _with_progress(rows: Iterator[Row], text: str, report: ProgressCallback) -> Iterator[Row]:
    lines = text.count("\n") + 1
    for count, row in enumerate(rows, 1):
        if count % _ROWS_PER_REPORT == 0:
            report(row.line, lines)
        yield row


def _sanitize_entry(entry: Entry) -> Entry:
    text, speaker, conversation = map(sanitize_imported_text, (entry.text, entry.speaker, entry.conversation))
    limits.check_length(f"{entry.place}: a message", len(text))
    source_id = entry.source_id and sanitize_imported_text(entry.source_id)
    return Entry(entry.kind, text, entry.time, speaker, conversation, source_id)


def _is_zip(data: bytes) -> bool:
    return data.startswith((b"PK\x03\x04", b"PK\x05\x06"))


def _unpack_zip(data: bytes, max_bytes: int | None) -> list[bytes]:
    """Return the content of conversations.json or its numbered parts, or else of the only JSON Lines file.

    Nothing is written to disk, and no other member is unpacked.
    """
    if data.count(_ZIP_ENTRY_SIGNATURE) > limits.MAX_ZIP_MEMBERS:
        raise InputError(f"The zip has more than {limits.MAX_ZIP_MEMBERS:,} files. {_UNZIP_HINT}")
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            members = [member for member in archive.infolist() if _CHATGPT_MEMBER.fullmatch(member.filename)]
            jsonl_members = [member for member in archive.infolist() if _JSONL_MEMBER.fullmatch(member.filename)]
            if not members and len(jsonl_members) == 1:
                members = jsonl_members
            _check_members(members, max_bytes or limits.MAX_UNPACKED_BYTES)
            return [_read_member(archive, member) for member in sorted(members, key=lambda member: member.filename)]
    except (zipfile.BadZipFile, zlib.error, EOFError, ValueError, OverflowError, NotImplementedError):
        raise InputError("The zip is damaged or incomplete. Download it again.") from None


def _check_members(members: list[zipfile.ZipInfo], max_bytes: int) -> None:
    if not members:
        raise InputError(_NO_USABLE_MEMBER)
    if sum(member.file_size for member in members) > max_bytes:
        fix = "Import them in parts"
        if max_bytes < limits.MAX_UNPACKED_BYTES:
            fix += ", or have the operator use whilom import"
        raise InputError(f"The zip's contents unpack to more than {max_bytes // limits.MEGABYTE} MB. {fix}.")
    if any(
        member.flag_bits & _ZIP_ENCRYPTED_FLAG or member.compress_type not in _SAFE_COMPRESSIONS for member in members
    ):
        raise InputError(f"The zip has a password or an unusual compression. {_UNZIP_HINT}")


def _read_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    with archive.open(member) as stream:
        # The declared size is within the limit, and a member that is really larger fails its checksum at that size.
        return stream.read(member.file_size + 1)


def _decode(data: bytes, encoding: str | None = None) -> str:
    """Return a file's text with Unix line ends and no byte order mark, or raise an `InputError` that names the fix."""
    if data.startswith(b"%PDF-"):
        raise InputError(_NOT_TEXT)
    try:
        try:
            text = decode_text(data, encoding)
        except UnicodeDecodeError as error:
            raise _explain_decode_error(error, encoding) from None
    except (LookupError, UnicodeError):  # UnicodeError: a codec that is not meant for files, such as idna.
        raise InputError("--encoding: give the name of a text encoding, such as cp1252 or cp949.") from None
    if _looks_binary(text):
        raise InputError(_NOT_TEXT + _UTF16_HINT)
    # Concatenated files have a byte order mark where each began. DOS tools end a file with Ctrl-Z.
    return text.replace("\r\n", "\n").replace("\r", "\n").replace("\n\ufeff", "\n").lstrip("\ufeff").rstrip("\x1a")


def _explain_decode_error(error: UnicodeDecodeError, requested: str | None) -> InputError:
    # Python calls every single-byte codec "charmap".
    encoding = requested if requested and error.encoding == "charmap" else error.encoding
    sample = error.object[:_BINARY_SAMPLE_SIZE].decode(encoding, "replace")
    # Many binary formats begin with zero bytes, which look like UTF-32.
    if _looks_binary(sample) or (encoding.startswith("utf-32") and not requested):
        return InputError(_NOT_TEXT + _UTF16_HINT)
    line = error.object[: error.start].decode(encoding, "replace").count("\n") + 1
    return InputError(
        f"Line {line} is not {encoding.upper()} text. Save the file as UTF-8, or name its encoding, "
        "such as --encoding cp1252 (Western), cp949 (Korean) or cp932 (Japanese)."
    )


def _looks_binary(text: str) -> bool:
    sample = text[:_BINARY_SAMPLE_SIZE]
    return len(_CONTROL_CHARACTER.findall(sample)) > len(sample) / 100 + 1


def _strip_code_fence(text: str) -> str:
    """Unwrap a file that is a single code block, as it is when copied from a chat."""
    fenced = _ONE_CODE_BLOCK.fullmatch(text)
    return fenced[1] + fenced[2] if fenced else text


def _is_export(text: str) -> bool:
    """Recognize Whilom's export even without its header line, so that it is refused and not read as a transcript."""
    return bool(_EXPORT_START.match(_OPENING_FENCE.sub("", text[:_EXPORT_SAMPLE_CHARS])))


def _detect_format(text: str, file_name: str, requested: ImportFormat | None) -> tuple[ImportFormat, Iterator[Row]]:
    """Return the format, and the file's rows unless it is plain text.

    The content decides. A damaged transcript is still detected as one, so that it is refused with the cause. The file's
    name is used only to keep a damaged file from passing as text.
    """
    if requested is ImportFormat.TEXT or text.isspace() or not text:
        return ImportFormat.TEXT, iter(())
    suffix = PurePath(file_name).suffix.lower()
    text = _strip_code_fence(text)
    if is_json(text):
        return _detect_json_format(json_rows(text), requested)
    if requested is ImportFormat.RECORDS and (header := find_table_header(text)):
        return ImportFormat.RECORDS, csv_rows(text, header)
    if requested is not ImportFormat.CHATGPT and (header := find_transcript_header(text)):
        return ImportFormat.TRANSCRIPT, csv_rows(text, header)
    if suffix in _JSON_SUFFIXES or requested in (ImportFormat.CHATGPT, ImportFormat.RECORDS):
        return _detect_json_format(json_rows(text), requested)
    if suffix in _TABLE_SUFFIXES or requested or has_dated_rows(text):
        raise InputError(_NO_HEADER)
    return ImportFormat.TEXT, iter(())


def _detect_json_format(rows: Iterator[Row], requested: ImportFormat | None) -> tuple[ImportFormat, Iterator[Row]]:
    sample = list(_sample_rows(rows))
    if len(sample) == 1 and requested is not ImportFormat.RECORDS:
        sample = _unwrap(sample[0])
    return requested or _format_of_values([row.value for row in sample[:_SAMPLE_ROWS]]), chain(sample, rows)


def _sample_rows(rows: Iterator[Row]) -> Iterator[Row]:
    """Take the first rows: fewer if they are large, but at least two, to show whether the first is a wrapper."""
    chars = 0
    for count, row in enumerate(islice(rows, _SAMPLE_ROWS), 1):
        yield row
        if (chars := chars + row.chars) > _SAMPLE_CHARS and count >= 2:
            return


def _format_of_values(values: list[Any]) -> ImportFormat:
    if any(map(chatgpt.is_chatgpt_conversation, values)):
        return ImportFormat.CHATGPT
    return ImportFormat.TRANSCRIPT if any(map(_is_message, values)) else ImportFormat.RECORDS


def _unwrap(row: Row) -> list[Row]:
    """Return the items of a wrapper such as {"messages": [...]}, or else the row itself."""
    if not isinstance(row.value, dict):
        return [row]
    for key, inner in row.value.items():
        is_wrapper = normalize_key(key) in _WRAPPER_KEYS and isinstance(inner, list)
        if is_wrapper and _format_of_values(inner[:_SAMPLE_ROWS]) is not ImportFormat.RECORDS:
            limits.check_count(len(inner), "rows")
            return [Row(0, value, item) for item, value in enumerate(inner, 1)]
    return [row]


def _is_message(value: Any) -> bool:
    """Other programs' names for the fields, such as `name` and `date`, count only if the values fit too."""
    if not isinstance(value, dict):
        return False
    fields = {field: value[key] for field, key in match_fields(value).items()}
    has_text_fields = fields.keys() >= REQUIRED_FIELDS and all(
        isinstance(fields[field], str) for field in ("speaker", "text")
    )
    return has_transcript_keys(value) or (has_text_fields and is_time(raw_timestamp(fields)))
