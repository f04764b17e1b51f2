"""Read an imported file, zip or folder: choose its files and their format, parse them, and mask their secrets."""

import re
from collections import Counter, defaultdict
from collections.abc import Generator, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path

from core.domain.errors import InputError
from core.domain.export import Export
from core.domain.secrets import MASK
from core.memory.transfer import limits
from core.memory.transfer.chats import read_chat
from core.memory.transfer.contents import (
    Entry,
    ImportFormat,
    ParsedFile,
    ParseOptions,
    Row,
    Skip,
    ignore_progress,
    sanitize_imported_text,
)
from core.memory.transfer.detection import (
    JSON_SUFFIXES,
    READERS,
    TABLE_SUFFIXES,
    detect_plain_format,
    find_reader,
    is_own_export,
)
from core.memory.transfer.formats import documents, records, transcript, unknown_chats
from core.memory.transfer.formats.base import Reader
from core.memory.transfer.formats.export import EXPORT_FIX_HINT, parse_export
from core.memory.transfer.formats.json_text import JSON_FIX_HINT, json_rows, strip_code_fence
from core.memory.transfer.sources import Source, check_total_size, open_sources, with_progress
from core.storage.journal.imports import ProgressCallback

_DOCUMENT_SUFFIXES = (".txt", ".text", ".md", ".markdown", ".mdx", ".rst", ".adoc", *JSON_SUFFIXES, *TABLE_SUFFIXES)
_MAX_SUFFIX_CHARS = 6
_CONVERSATIONS = re.compile(r"conversations(?:-\d+)?\.json", re.IGNORECASE)
_PLAIN_FORMATS = (ImportFormat.TEXT, ImportFormat.RECORDS)
_SKIPPED_ON_PURPOSE = {Skip.DIRECT_MESSAGE, Skip.OUTSIDERS, Skip.NOT_A_MEMBER, Skip.OTHER_USER}
"""A file whose messages are all left out for these reasons is not an error: the summary explains it."""
_REASONS_FOR_NOTHING = {
    Skip.DAMAGED_CONVERSATION: ": its conversations have a broken chain of messages. Export them again",
    Skip.APP: ": its messages are from bots and apps, which are skipped",
    Skip.NOTICE: ": it has notices, but no message with a speaker and a text",
    Skip.OTHER_ACTIVITY: ": none of its records is recognised as a prompt to Gemini",
    Skip.EMPTY_CONVERSATION: ": its conversations are empty",
}
_OTHER_FORMAT = "In {}: This is an export in another format, {}. Import it alone."
_NO_USABLE_MEMBER = (
    "The zip, folder or office document has no conversations.json, no other chat export that Whilom knows, and no "
    "text. Import its files one by one, or save a spreadsheet as CSV and a document as text."
)


def parse_file(
    data: bytes, options: ParseOptions, file_name: str = "", report: ProgressCallback = ignore_progress
) -> ParsedFile:
    """Parse a whole file, or raise an `InputError` that names the location and the fix. Call it off the event loop."""
    [contents] = _parse(data, file_name, options, report, in_parts=False)
    return contents


def parse_in_parts(
    file: Path | bytes, options: ParseOptions, file_name: str = "", report: ProgressCallback = ignore_progress
) -> Generator[ParsedFile]:
    """Like `parse_file`, but also for a folder, and a long chat history comes in several parts of bounded size.

    The whole file is checked before the first part is yielded. `report` is given kilobytes.
    """
    return _parse(file, file_name, options, report, in_parts=True)


def _parse(
    file: Path | bytes, name: str, options: ParseOptions, report: ProgressCallback, *, in_parts: bool
) -> Generator[ParsedFile]:
    with open_sources(file, name, options) as files:
        reader, chosen, unreadable = _choose(files, options)
        check_total_size(chosen, options)
        chosen = with_progress(chosen, report)
        if reader:
            parts = read_chat(reader.format, lambda: reader.read(chosen, options), options, in_parts=in_parts)
        elif len(chosen) == 1 and not (chosen[0].is_member and options.for_rooms):
            parts = _read_plain(chosen[0], options, in_parts=in_parts)
        else:
            parts = iter([_read_documents(chosen, options)])
        other_files = Counter({Skip.OTHER_FILE: len(files) - len(chosen) - len(unreadable)})
        for part in parts:
            if not (part.entries or part.export or part.skipped.keys() & _SKIPPED_ON_PURPOSE):
                reasons = (reason for skip, reason in _REASONS_FOR_NOTHING.items() if skip in part.skipped)
                reason = next(reasons, ": no message has a text" if part.without_text else "")
                raise InputError(f"The file holds nothing to import{reason}. {' '.join(part.unreadable[:1])}".strip())
            skipped = Counter(part.skipped) + other_files
            yield replace(_sanitize(part), skipped=skipped, unreadable=[*unreadable, *part.unreadable])


def _choose(files: Sequence[Source], options: ParseOptions) -> tuple[Reader | None, list[Source], list[str]]:
    """Return the reader if there is one, the files to read, and why any others of a zip or folder cannot be read."""
    requested = READERS.get(options.format) if options.format else None
    if len(files) == 1 and not files[0].is_member:
        [file] = files
        if options.format in _PLAIN_FORMATS or is_own_export(head := file.head()):
            return None, [file], []
        found = None
        with suppress(InputError):  # Reading the file without a reader raises the error again.
            found = find_reader(file, head)
        if requested is transcript.READER:
            return (requested if found and not found.matches_text(file, head) else None), [file], []
        return requested or found, [file], []
    return _choose_members(files, options, requested)


def _choose_members(
    files: Sequence[Source], options: ParseOptions, requested: Reader | None
) -> tuple[Reader | None, list[Source], list[str]]:
    texts = [file for file in files if file.path.suffix.lower() in _DOCUMENT_SUFFIXES]
    # Google AI Studio's files have no extension, though their names may have dots.
    candidates = [f for f in files if f.path.suffix.lower() in _DOCUMENT_SUFFIXES or not _has_extension(f)]
    check_total_size(candidates, options)
    found, errors = _group_by_reader([] if options.format in _PLAIN_FORMATS else candidates)
    if not requested and len(found.get(transcript.READER, ())) != len(texts):
        found.pop(transcript.READER, None)  # Transcripts among other documents are read with those.
    reader = requested or next((reader for reader in READERS.values() if reader in found), None)
    if reader and reader in found:
        companions = [file for file in files if file.path.name in reader.companions]
        chosen = sorted([*found.pop(reader), *companions], key=lambda file: file.name)
        if not requested:
            errors += (_OTHER_FORMAT.format(file.label, other.format) for other in found for file in found[other])
        return reader, chosen, errors
    if requested and requested is not transcript.READER:
        raise InputError(f"No file in the zip or folder has the format {requested.format}. Leave out --format.")
    if not options.format:
        unknown_chats.refuse_unread_members(files)
    # A damaged or empty export comes with files of settings, which must not pass for documents.
    if conversations := [file for file in texts if _CONVERSATIONS.fullmatch(file.path.name)]:
        return None, conversations[:1], []
    is_all_json = all(file.path.suffix.lower() in JSON_SUFFIXES for file in texts)
    if not texts or (is_all_json and len(texts) > 1 and not (options.for_rooms or options.format)):
        raise InputError(_NO_USABLE_MEMBER)
    return None, texts, []


def _group_by_reader(files: Sequence[Source]) -> tuple[dict[Reader, list[Source]], list[str]]:
    """Return the files that each reader recognizes, and the errors of those that are damaged."""
    found: dict[Reader, list[Source]] = defaultdict(list)
    errors = []
    for file in files:
        try:
            with file.named_in_errors():
                if not is_own_export(head := file.head()) and (reader := find_reader(file, head)):
                    found[reader].append(file)
        except InputError as error:
            errors.append(str(error))
    return found, errors


def _has_extension(file: Source) -> bool:
    suffix = file.path.suffix
    return suffix[1:].isalnum() and not suffix[1:].isdigit() and len(suffix) <= _MAX_SUFFIX_CHARS


def _read_plain(file: Source, options: ParseOptions, *, in_parts: bool) -> Iterator[ParsedFile]:
    """Read Whilom's own export, a document, records, or a transcript that is a table."""
    with file.named_in_errors():
        text = file.text()
        if is_own_export(text) and options.format is not ImportFormat.TEXT:
            yield _read_export(file, strip_code_fence(text))
            return
        format, rows = detect_plain_format(text, file, options.format)
        if format is ImportFormat.TRANSCRIPT:

            def read() -> Iterator[Row]:
                return file.report_rows(detect_plain_format(text, file, format)[1], text)

            yield from read_chat(format, lambda: transcript.parse_rows(read()), options, in_parts=in_parts)
            return
        if format is ImportFormat.TEXT:
            limits.check_text(len(text))
            contents = documents.parse_document(text, joins_questions=options.for_rooms)
        else:
            contents = records.parse_records(file.report_rows(rows, text), options)
        yield replace(contents, masked=_count_masks(contents.entries) > text.count(MASK))


def _read_documents(files: Sequence[Source], options: ParseOptions) -> ParsedFile:
    """Read each file of a zip or folder as a conversation of its own. One that cannot be read is reported."""
    entries: list[Entry] = []
    unreadable, masked = [], False
    for file in files:
        try:
            [contents] = _read_plain(file, options, in_parts=False)
        except InputError as error:
            unreadable.append(str(error))
            continue
        if contents.export:
            unreadable.append(f"In {file.label}: This is an export of Whilom's. Import it alone.")
        masked |= contents.masked
        entries += (
            entry
            if entry.speaker
            else replace(entry, conversation=file.path.name, source_id=entry.source_id or file.label)
            for entry in contents.entries
        )
        limits.check_count(len(entries), "passages")
    return ParsedFile(ImportFormat.TEXT, entries, masked=masked, unreadable=unreadable)


def _read_export(file: Source, text: str) -> ParsedFile:
    try:
        export = parse_export(file.report_rows(json_rows(text, limited=False), text))
    except InputError as error:
        raise InputError(str(error).replace(JSON_FIX_HINT, EXPORT_FIX_HINT)) from None
    return ParsedFile(ImportFormat.EXPORT, [], export=export, masked=_count_export_masks(export) > text.count(MASK))


def _count_export_masks(export: Export) -> int:
    messages = (f"{line.text} {line.speaker}" for line in export.messages)
    facts = (f"{line.text} {line.attributes}" for line in export.facts)
    entities = (f"{line.name} {line.attributes}" for line in export.entities)
    return sum(text.count(MASK) for text in chain(messages, facts, entities))


def _count_masks(entries: Sequence[Entry]) -> int:
    return sum(entry.text.count(MASK) for entry in entries)


def _sanitize(contents: ParsedFile) -> ParsedFile:
    # Checked before masking too, which would be slow on an oversized file.
    limits.check_text(sum(len(entry.text) for entry in contents.entries))
    entries = [_sanitize_entry(entry) for entry in contents.entries]
    limits.check_text(sum(len(entry.text.encode()) for entry in entries))
    return replace(
        contents, entries=entries, masked=contents.masked or _count_masks(entries) > _count_masks(contents.entries)
    )


def _sanitize_entry(entry: Entry) -> Entry:
    text, speaker, conversation = map(sanitize_imported_text, (entry.text, entry.speaker, entry.conversation))
    limits.check_length(f"{entry.place}: a message", len(text))
    source_id = entry.source_id and sanitize_imported_text(entry.source_id)
    return Entry(entry.kind, text, entry.time, speaker, conversation, source_id, "", entry.post, entry.forwarded)
