"""Read a transcript, whose rows have a time, a speaker and a text."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from core.domain.accounts import MAX_NAME_CHARS
from core.domain.dates import is_time
from core.domain.errors import InputError
from core.memory.transfer.contents import ImportFormat, ParseOptions, Row
from core.memory.transfer.formats.base import Reader, Turn, Turns
from core.memory.transfer.formats.field_names import REQUIRED_FIELDS, field_values, has_transcript_keys, match_fields
from core.memory.transfer.formats.json_items import items_of
from core.memory.transfer.sources import Source

_REQUIRED_FIELDS_HINT = (
    "Each message needs a time, a speaker and a text. If the file is not a transcript, add --format records."
)


def is_message(value: Any) -> bool:
    """Other programs' names for the fields, such as `name` and `date`, count only if the values fit too."""
    if not isinstance(value, dict):
        return False
    fields = field_values(value)
    has_text_fields = fields.keys() >= REQUIRED_FIELDS and all(
        isinstance(fields[field], str) for field in ("speaker", "text")
    )
    return has_transcript_keys(value) or (has_text_fields and is_time(_raw_time(fields)))


def parse_rows(rows: Iterable[Row]) -> Turns:
    return (_parse_turn(row.place, row.value) for row in rows)


def _read(files: Sequence[Source], options: ParseOptions) -> Turns:
    return parse_rows(items_of(files))


def _parse_turn(place: str, row: Any) -> Turn:
    if not isinstance(row, dict):
        raise InputError(f"{place} is not a JSON object. {_REQUIRED_FIELDS_HINT}")
    values = field_values(row)
    speaker, conversation, source_id = (
        _name_field(place, values, field) for field in ("speaker", "conversation", "id")
    )
    time = _raw_time(values)
    for field, is_present in (("text", "text" in values), ("speaker", speaker), ("time", time not in (None, ""))):
        if not is_present:
            raise InputError(f"{place} has no {field}. {_REQUIRED_FIELDS_HINT}")
    used = match_fields(row).values()
    unread = [key for key, value in row.items() if value and key not in used]
    return Turn(place, time, speaker, _text_field(place, values, "text"), conversation, source_id, unread=unread)


def _raw_time(values: Mapping[str, Any]) -> object:
    """Return a row's unparsed time, joined with its date if that is a separate field."""
    time, date = values.get("time"), values.get("date")
    return f"{date} {time or ''}" if date and not is_time(time) else time


def _text_field(place: str, values: Mapping[str, Any], field: str) -> str:
    value = values.get(field)
    if isinstance(value, bool | list | dict):
        raise InputError(f"{place}: the {field} should be a string in quotes.")
    return "" if value is None else str(value).strip()


def _name_field(place: str, values: Mapping[str, Any], field: str) -> str:
    name = " ".join(_text_field(place, values, field).split())
    if len(name) > MAX_NAME_CHARS:
        raise InputError(f"{place}: the {field} is longer than {MAX_NAME_CHARS} characters. Shorten it.")
    return name


READER = Reader(ImportFormat.TRANSCRIPT, _read, lambda row: is_message(row.value))
