"""Read the items of a JSON export one by one. A large file is streamed, so that memory does not grow with it."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from decimal import Decimal
from io import TextIOWrapper
from typing import Any

import ijson

from core.domain.errors import InputError
from core.memory.transfer import limits
from core.memory.transfer.contents import Row
from core.memory.transfer.formats.field_names import normalize_key
from core.memory.transfer.formats.json_text import is_json_lines, json_line_row, json_rows, strip_code_fence
from core.memory.transfer.sources import Source

type _Wrappers = Mapping[str, _Wrappers]
type _Items = Iterator[tuple[Any, Mapping[str, Any]]]

_TELEGRAM_CHATS: _Wrappers = {"list": {"messages": {}}}
_WRAPPERS: _Wrappers = {
    "messages": {},
    "conversations": {},
    "results": {},
    "memories": {},
    "chats": _TELEGRAM_CHATS,
    "leftchats": _TELEGRAM_CHATS,
}
"""The keys under which an object holds an export's items, each with the keys that lead further down."""

_CHUNK_CHARS = 64 * 1024
_SURROGATE_PAIR_CHARS = len(r"\ud83d\ude00")
_ESCAPE = re.compile(r"\\(?:\\|u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w|(u[dD][89a-fA-F]\w\w))")


def json_items(file: Source) -> Iterator[Row]:
    """Yield each item of the file's list, or of a list such as {"messages": [...]}, with the fields around that list.

    An empty inner list gives one row whose value is None.
    """
    if not file.is_large:
        text = strip_code_fence(file.text())
        rows = file.report_rows(json_rows(text), text)
    elif is_json_lines(file.head()):
        rows = (json_line_row(number, line) for number, line in file.lines() if line.strip())
    else:
        yield from _stream(file)
        return
    label = file.label
    for row in rows:
        for number, (value, parent) in enumerate(_unwrap(row.value, _WRAPPERS, {}), 1):
            yield replace(row, file=label) if value is row.value else Row(0, value, number, 0, parent, label)


def items_of(files: Iterable[Source]) -> Iterator[Row]:
    for file in files:
        with file.named_in_errors():
            yield from json_items(file)


def _unwrap(value: Any, wrappers: _Wrappers, parent: Mapping[str, Any]) -> _Items:
    keys = [key for key in value if normalize_key(key) in wrappers] if isinstance(value, dict) and wrappers else []
    keys = [key for key in keys if isinstance(value[key], list | dict)]
    if not keys:
        yield value, parent
    for key in keys:
        inner, fields = value[key], {**parent, **{name: value[name] for name in value if name not in keys}}
        for item in (inner or [None]) if isinstance(inner, list) else [inner]:
            yield from _unwrap(item, wrappers[normalize_key(key)], fields)


def _stream(file: Source) -> Iterator[Row]:
    count, label = 0, file.label
    with file.stream() as text:
        try:
            for count, (value, parent) in enumerate(_Parser(file, text).items(), 1):
                yield Row(0, value, count, 0, parent, label)
        # ijson's messages quote the file. It raises SystemError for a number with thousands of digits.
        except (ijson.JSONError, SystemError, ArithmeticError):
            raise InputError(
                f"The file is not valid JSON after item {count:,}: it is cut off or damaged. Download it again."
            ) from None


class _Parser:
    """Does for a stream what `_unwrap` does for a value. A parent has only the fields that come before its list."""

    def __init__(self, file: Source, text: TextIOWrapper) -> None:
        self._file = file
        self._text = text
        self._chars = self._values = 0
        """How much has been read since the last item."""
        self._events: Iterator[tuple[str, Any]] = ijson.basic_parse(ijson.from_iter(self._chunks()))

    def items(self) -> _Items:
        for event, value in self._events:
            yield from self._list_or_item(event, value, _WRAPPERS, {})

    def _chunks(self) -> Iterator[bytes]:
        while chunk := self._text.read(_CHUNK_CHARS):
            # An escape must not be cut in two, or `_ESCAPE` would take half of a valid pair for a broken one.
            while "\\" in chunk[-_SURROGATE_PAIR_CHARS:] and self._chars + len(chunk) <= limits.MAX_FILE_BYTES:
                if not (more := self._text.read(_SURROGATE_PAIR_CHARS)):
                    break
                chunk += more
            self._chars += len(chunk)
            self._values += chunk.count(",")
            if self._chars > limits.MAX_FILE_BYTES or self._values > limits.MAX_VALUES:
                raise InputError(
                    f"One item of the JSON is larger than {limits.MAX_FILE_BYTES // limits.MEGABYTE} MB or holds "
                    f"more than {limits.MAX_VALUES:,} values. Take it out of the file."
                )
            self._file.report_stream(self._text)
            # Exports hold halves of emoji, where a text was cut. ijson would fail on those, or garble what follows.
            yield _ESCAPE.sub(lambda escape: "\ufffd" if escape[1] else escape[0], chunk).encode()

    def _list_or_item(self, event: str, value: Any, wrappers: _Wrappers, parent: Mapping[str, Any]) -> _Items:
        if event != "start_array":
            yield from self._item(event, value, wrappers, parent)
            return
        is_empty = True
        for event, value in self._events:
            if event == "end_array":
                break
            is_empty = False
            yield from self._item(event, value, wrappers, parent)
        if is_empty and wrappers is not _WRAPPERS:
            yield None, parent

    def _item(self, event: str, value: Any, wrappers: _Wrappers, parent: Mapping[str, Any]) -> _Items:
        self._chars = self._values = 0
        if event != "start_map":
            yield self._build(event, value, 1), parent
            return
        fields: dict[str, Any] = {}
        is_wrapper = False
        for event, key in self._events:
            if event == "end_map":
                break
            event, value = next(self._events)
            if event.startswith("start_") and (inner := wrappers.get(normalize_key(key))) is not None:
                is_wrapper = True
                yield from self._list_or_item(event, value, inner, {**parent, **fields})
            else:
                fields[key] = self._build(event, value, 2)
        if not is_wrapper:
            yield fields, parent

    def _build(self, event: str, value: Any, depth: int) -> Any:
        if event not in ("start_map", "start_array"):
            return float(value) if type(value) is Decimal else value
        if depth > limits.MAX_DEPTH:
            raise InputError(f"The JSON is nested more than {limits.MAX_DEPTH} levels deep. Flatten it.")
        events = self._events
        if event == "start_map":
            fields = {}
            while (key := next(events))[0] != "end_map":
                fields[key[1]] = self._build(*next(events), depth + 1)
            return fields
        items = []
        while (item := next(events))[0] != "end_array":
            items.append(self._build(*item, depth + 1))
        return items
