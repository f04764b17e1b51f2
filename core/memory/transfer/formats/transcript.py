"""A transcript: rows with a time, a speaker and a text."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from core.domain.accounts import MAX_NAME_CHARS
from core.domain.dates import is_time, parse_times
from core.domain.errors import InputError
from core.memory.transfer.contents import Entry, ImportFormat, ParsedFile, ParseOptions, Row
from core.memory.transfer.formats import speakers
from core.memory.transfer.formats.fields import match_fields

_MOST_UNREAD = 100
_NEEDED = "Each message needs a time, a speaker and a text. If the file is no transcript, add --format records."


@dataclass(frozen=True, slots=True)
class TranscriptTurn:
    place: str
    time: object
    speaker: str
    text: str
    conversation: str
    source_id: str


def parse_transcript(rows: Iterable[Row], choices: ParseOptions) -> ParsedFile:
    turns = []
    unread: dict[str, None] = {}
    for row in rows:
        turns.append(_turn(row.place, row.value))
        used = match_fields(row.value).values()
        if len(unread) < _MOST_UNREAD:
            unread |= {key: None for key, value in row.value.items() if value and key not in used}
    return replace(parse_turns(ImportFormat.TRANSCRIPT, turns, choices), unread=list(unread))


def parse_turns(format: ImportFormat, turns: list[TranscriptTurn], choices: ParseOptions) -> ParsedFile:
    worded = [turn for turn in turns if turn.text]
    times = parse_times([(turn.place, turn.time) for turn in worded], choices.date_order)
    names = speakers.canonical_speaker_names(turn.speaker for turn in turns)
    person = speakers.find_person(names, choices)
    kinds = {name: speakers.speaker_kind(name, person) for name in names}
    entries = [
        Entry(kinds[t.speaker], t.text, time, names[t.speaker], t.conversation, t.source_id or None, t.place)
        for t, time in zip(worded, times, strict=True)
    ]
    return ParsedFile(format, entries, person, len(turns) - len(worded))


def _turn(place: str, row: Any) -> TranscriptTurn:
    if not isinstance(row, dict):
        raise InputError(f"{place} is not a JSON object. {_NEEDED}")
    values = {field: row[key] for field, key in match_fields(row).items()}
    speaker, conversation, source_id = (_name(place, values, field) for field in ("speaker", "conversation", "id"))
    time = raw_timestamp(values)
    for field, there in (("text", "text" in values), ("speaker", speaker), ("time", time not in (None, ""))):
        if not there:
            raise InputError(f"{place} has no {field}. {_NEEDED}")
    return TranscriptTurn(place, time, speaker, _text(place, values, "text"), conversation, source_id)


def raw_timestamp(values: Mapping[str, Any]) -> object:
    time, date = values.get("time"), values.get("date")
    return f"{date} {time or ''}" if date and not is_time(time) else time


def _text(place: str, values: Mapping[str, Any], field: str) -> str:
    value = values.get(field)
    if isinstance(value, bool | list | dict):
        raise InputError(f"{place}: the {field} should be a string in quotes.")
    return "" if value is None else str(value).strip()


def _name(place: str, values: Mapping[str, Any], field: str) -> str:
    name = " ".join(_text(place, values, field).split())
    if len(name) > MAX_NAME_CHARS:
        raise InputError(f"{place}: the {field} is longer than {MAX_NAME_CHARS} characters. Shorten it.")
    return name
