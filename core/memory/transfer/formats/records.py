"""Parse any other JSON or table as records. A record that is too long to recall is split into several JSON values."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

from core.domain.dates import is_time, parse_times
from core.domain.records import MessageKind
from core.memory.transfer import limits
from core.memory.transfer.contents import Entry, ImportFormat, ParsedFile, ParseOptions, Row, sanitize_imported_text
from core.memory.transfer.formats.documents import MAX_CHUNK_CHARS, split_into_chunks
from core.memory.transfer.formats.field_names import field_values, normalize_key

_LABEL_KEYS = ("name", "title", "id")
_MAX_LABEL_CHARS = 100
_EMPTY: tuple[object, ...] = (None, "", [], {})


def parse_records(rows: Iterable[Row], options: ParseOptions) -> ParsedFile:
    records: list[tuple[str, int | None, str | None]] = []
    raw_times: list[tuple[str, object]] = []
    chars = 0
    for row in rows:
        if row.value in _EMPTY:
            continue
        fields = field_values(row.value) if isinstance(row.value, dict) else {}
        time, source_id = fields.get("time"), fields.get("id")
        # A bare number could just as well be a duration.
        if dated := isinstance(time, str) and not time.isdigit() and is_time(time):
            raw_times.append((row.place, time))
        source = str(source_id)[: limits.MAX_ID_CHARS] if isinstance(source_id, str | int) else None
        for text in map(_dump, _split_record(row.value, row.place)):
            limits.check_length(f"{row.place}: a key", len(text))
            chars += len(text)
            limits.check_text(chars)  # Parts repeat their parents' keys, so together they can be longer than the file.
            records.append((text, len(raw_times) - 1 if dated else None, source))
            limits.check_count(len(records), "records")
    times = parse_times(raw_times, options.date_order)
    entries = [
        Entry(MessageKind.RECORD, text, None if time_index is None else times[time_index], source_id=key)
        for text, time_index, key in records
    ]
    return ParsedFile(ImportFormat.RECORDS, entries)


def _split_record(value: Any, place: str) -> Iterator[Any]:
    if _fits(value) or not isinstance(value, str | list | dict):
        yield value
    elif isinstance(value, str):
        limits.check_length(f"{place}: a text", len(value))
        yield from split_into_chunks(sanitize_imported_text(value))
    elif isinstance(value, list):
        yield from _group_to_fit(item for item in value if not isinstance(item, dict) and _fits(item))
        yield from (
            part for item in value if isinstance(item, dict) or not _fits(item) for part in _split_record(item, place)
        )
    else:
        label = _label(value)
        small = {key: field for key, field in value.items() if _fits(field)}
        yield from (
            label | dict(group) for group in _group_to_fit(item for item in small.items() if item[0] not in label)
        )
        yield from (
            label | {key: part} for key in value if key not in small for part in _split_record(value[key], place)
        )


def _group_to_fit(items: Iterable[Any]) -> Iterator[list[Any]]:
    group: list[Any] = []
    chars = 0
    for item in items:
        size = len(_dump(item)) + len(", ")
        if group and chars + size > MAX_CHUNK_CHARS:
            yield group
            group, chars = [], 0
        group.append(item)
        chars += size
    if group:
        yield group


def _label(record: dict[str, Any]) -> dict[str, Any]:
    """Return the name, title or id that every part repeats, to identify its record."""
    short = {normalize_key(key): key for key, field in record.items() if isinstance(field, str | int)}
    keys = (short[name] for name in _LABEL_KEYS if name in short)
    return next(({key: record[key]} for key in keys if len(str(record[key])) <= _MAX_LABEL_CHARS), {})


def _fits(value: Any) -> bool:
    return _remaining_budget(value, MAX_CHUNK_CHARS) >= 0 and len(_dump(value)) <= MAX_CHUNK_CHARS


def _remaining_budget(value: Any, budget: int) -> int:
    """Return an upper bound of the characters left after `value`.

    The count stops below zero, so that a large value is not traversed again at each level.
    """
    if isinstance(value, dict | list):
        for child in value.values() if isinstance(value, dict) else value:
            budget = _remaining_budget(child, budget)
            if budget < 0:
                break
    return budget - (len(value) if isinstance(value, str) else 1)


def _dump(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
