"""Any other JSON as records. One that is too long to recall becomes several, each still JSON."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

from core.domain.dates import is_time, parse_times
from core.domain.records import MessageKind
from core.memory.transfer import limits
from core.memory.transfer.admission import sanitize_imported_text
from core.memory.transfer.contents import Entry, ImportFormat, ParsedFile, ParseOptions, Row
from core.memory.transfer.formats.documents import MAX_CHUNK_CHARS, split_into_chunks
from core.memory.transfer.formats.fields import match_fields, normalize_key

_LABELS = ("name", "title", "id")
_MOST_LABEL_CHARS = 100
_EMPTY: tuple[object, ...] = (None, "", [], {})


def parse_records(rows: Iterable[Row], choices: ParseOptions) -> ParsedFile:
    found: list[tuple[str, int | None, str | None]] = []
    written: list[tuple[str, object]] = []
    chars = 0
    for row in rows:
        if row.value in _EMPTY:
            continue
        fields = match_fields(row.value) if isinstance(row.value, dict) else {}
        time, source_id = (row.value[fields[field]] if field in fields else None for field in ("time", "id"))
        # A bare number may as well be a duration.
        if dated := isinstance(time, str) and not time.isdigit() and is_time(time):
            written.append((row.place, time))
        source = str(source_id)[: limits.MAX_ID_CHARS] if isinstance(source_id, str | int) else None
        for text in map(_dump, _parts(row.value, row.place)):
            limits.check_length(f"{row.place}: a key", len(text))
            limits.check_text(chars := chars + len(text))  # Each part repeats the keys above it.
            found.append((text, len(written) - 1 if dated else None, source))
            limits.check_count(len(found), "records")
    times = parse_times(written, choices.date_order)
    entries = [
        Entry(MessageKind.RECORD, text, None if at is None else times[at], source_id=key) for text, at, key in found
    ]
    return ParsedFile(ImportFormat.RECORDS, entries)


def _parts(value: Any, place: str) -> Iterator[Any]:
    if _fits(value) or not isinstance(value, str | list | dict):
        yield value
    elif isinstance(value, str):
        limits.check_length(f"{place}: a text", len(value))
        yield from split_into_chunks(sanitize_imported_text(value))
    elif isinstance(value, list):
        yield from _runs(item for item in value if not isinstance(item, dict) and _fits(item))
        yield from (part for item in value if isinstance(item, dict) or not _fits(item) for part in _parts(item, place))
    else:
        label = _label(value)
        small = {key: field for key, field in value.items() if _fits(field)}
        yield from (label | dict(run) for run in _runs(item for item in small.items() if item[0] not in label))
        yield from (label | {key: part} for key in value if key not in small for part in _parts(value[key], place))


def _runs(items: Iterable[Any]) -> Iterator[list[Any]]:
    run: list[Any] = []
    chars = 0
    for item in items:
        size = len(_dump(item)) + len(", ")
        if run and chars + size > MAX_CHUNK_CHARS:
            yield run
            run, chars = [], 0
        run.append(item)
        chars += size
    if run:
        yield run


def _label(record: dict[str, Any]) -> dict[str, Any]:
    """What each part repeats, to say what it is a part of."""
    short = {normalize_key(key): key for key, field in record.items() if isinstance(field, str | int)}
    keys = (short[name] for name in _LABELS if name in short)
    return next(({key: record[key]} for key in keys if len(str(record[key])) <= _MOST_LABEL_CHARS), {})


def _fits(value: Any) -> bool:
    return _left_by(value, MAX_CHUNK_CHARS) >= 0 and len(_dump(value)) <= MAX_CHUNK_CHARS


def _left_by(value: Any, room: int) -> int:
    """At most what is left of the room. It stops at none, so that a large value is not read again at each level."""
    for inner in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        if (room := _left_by(inner, room)) < 0:
            break
    return room - (len(value) if isinstance(value, str) else 1)


def _dump(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
