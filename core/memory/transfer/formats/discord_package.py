"""Read the data package that Discord sends on request. It has only the person's own messages, in JSON or CSV."""

import re
from collections.abc import Iterator, Sequence

from core.domain.errors import InputError
from core.memory.transfer.contents import ImportFormat, ParseOptions, Row
from core.memory.transfer.formats.base import USER, Fields, Reader, Turn, Turns
from core.memory.transfer.formats.field_names import normalize_key
from core.memory.transfer.formats.json_items import json_items
from core.memory.transfer.formats.tables import Header, csv_rows, find_header
from core.memory.transfer.sources import Source

_FIELDS = ("id", "timestamp", "contents", "attachments")
_UTC_TIME = re.compile(r"\A(\d{4}-\d\d-\d\d[ T]\d\d:\d\d:\d\d)(?:\.\d+)?(?:\+00:00)?\Z")
"""Newer packages give no zone and no fraction of a second. Both kinds must give one time, or a message comes twice."""


def _matches(row: Row) -> bool:
    return Fields(row.value).has(*_FIELDS)


def _is_table(file: Source, head: str) -> bool:
    return file.path.suffix.lower() != ".json" and _table_header(head) is not None


def _table_header(text: str) -> Header | None:
    return find_header(text, lambda names: set(_FIELDS) <= set(map(normalize_key, names)))


def _read(files: Sequence[Source], options: ParseOptions) -> Turns:
    if options.for_rooms:
        raise InputError("Discord's data package has one person's messages, with their DMs. Import it with --user.")
    for file in files:
        with file.named_in_errors():
            for row in _rows(file):
                message = Fields(row.value)
                time = _UTC_TIME.sub(r"\1Z", message.text("timestamp"))
                yield Turn(row.place, time, USER, message.text("contents"), file.label, message.text("id"))


def _rows(file: Source) -> Iterator[Row]:
    header = _table_header(file.head())
    return csv_rows(file.text(), header) if header else json_items(file)


READER = Reader(ImportFormat.DISCORD_PACKAGE, _read, _matches, _is_table)
