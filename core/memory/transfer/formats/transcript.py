"""Parse a transcript, whose rows have a time, a speaker and a text, and decide which speaker is the person."""

import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from core.domain.accounts import MAX_NAME_CHARS
from core.domain.dates import is_time, parse_times
from core.domain.errors import InputError
from core.domain.records import MessageKind
from core.memory.transfer.contents import Entry, ImportFormat, ParsedFile, ParseOptions, Row
from core.memory.transfer.formats.rows import match_fields

_MAX_IGNORED_FIELDS = 100
_REQUIRED_FIELDS_HINT = (
    "Each message needs a time, a speaker and a text. If the file is not a transcript, add --format records."
)

_BOT_SPEAKER = "assistant"
_MAX_LISTED_SPEAKERS = 8


@dataclass(frozen=True, slots=True)
class TranscriptTurn:
    place: str
    time: object
    speaker: str
    text: str
    conversation: str
    source_id: str


def parse_transcript(rows: Iterable[Row], options: ParseOptions) -> ParsedFile:
    turns = []
    ignored: dict[str, None] = {}
    for row in rows:
        turns.append(_parse_turn(row.place, row.value))
        used = match_fields(row.value).values()
        if len(ignored) < _MAX_IGNORED_FIELDS:
            ignored |= {key: None for key, value in row.value.items() if value and key not in used}
    return replace(parse_turns(ImportFormat.TRANSCRIPT, turns, options), unread=list(ignored))


def parse_turns(format: ImportFormat, turns: list[TranscriptTurn], options: ParseOptions) -> ParsedFile:
    with_text = [turn for turn in turns if turn.text]
    times = parse_times([(turn.place, turn.time) for turn in with_text], options.date_order)
    names = canonical_speaker_names(turn.speaker for turn in turns)
    person = find_person(names, options)
    bot_names = _bot_names(options)
    kinds = {name: _speaker_kind(name, person, bot_names) for name in names}
    entries = [
        Entry(
            kinds[turn.speaker],
            turn.text,
            time,
            names[turn.speaker],
            turn.conversation,
            turn.source_id or None,
            turn.place,
        )
        for turn, time in zip(with_text, times, strict=True)
    ]
    return ParsedFile(format, entries, person, len(turns) - len(with_text))


def _parse_turn(place: str, row: Any) -> TranscriptTurn:
    if not isinstance(row, dict):
        raise InputError(f"{place} is not a JSON object. {_REQUIRED_FIELDS_HINT}")
    values = {field: row[key] for field, key in match_fields(row).items()}
    speaker, conversation, source_id = (
        _name_field(place, values, field) for field in ("speaker", "conversation", "id")
    )
    time = raw_timestamp(values)
    for field, is_present in (("text", "text" in values), ("speaker", speaker), ("time", time not in (None, ""))):
        if not is_present:
            raise InputError(f"{place} has no {field}. {_REQUIRED_FIELDS_HINT}")
    return TranscriptTurn(place, time, speaker, _text_field(place, values, "text"), conversation, source_id)


def raw_timestamp(values: Mapping[str, Any]) -> object:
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


def find_person(speakers: Iterable[str], options: ParseOptions) -> str | None:
    """Return the speaker who is the importing person, or None if the file does not show who that is."""
    humans: dict[str, str] = {}
    bot_names = _bot_names(options)
    for speaker in dict.fromkeys(speakers):
        if _normalize_name(speaker) not in bot_names:
            humans.setdefault(_normalize_name(speaker), speaker)
    if options.speaker is None:
        named = (humans[name] for name in map(_normalize_name, [*options.own_names, "user"]) if name in humans)
        return next(named, None) or (next(iter(humans.values())) if len(humans) == 1 else None)
    if _normalize_name(options.speaker) in humans:
        return humans[_normalize_name(options.speaker)]
    listed = ", ".join(map(repr, list(humans.values())[:_MAX_LISTED_SPEAKERS]))
    if len(humans) > _MAX_LISTED_SPEAKERS:
        listed += ", ..."
    cause = "is the bot" if _normalize_name(options.speaker) == _BOT_SPEAKER else "names nobody in the file"
    fix = f"Give one of its speakers: {listed}." if humans else "Leave it out: the file has no human speaker."
    raise InputError(f"--speaker {options.speaker!r} {cause}. {fix}")


def canonical_speaker_names(speakers: Iterable[str]) -> dict[str, str]:
    """Map each spelling of a name to its first spelling in the file, so that "ANN" becomes "Ann"."""
    first: dict[str, str] = {}
    return {speaker: first.setdefault(_normalize_name(speaker), speaker) for speaker in dict.fromkeys(speakers)}


def _bot_names(options: ParseOptions) -> set[str]:
    """Return the normalized names that mean the bot. A person who has the bot's name stays the person."""
    own_names = map(_normalize_name, [options.speaker or "", *options.own_names, "user"])
    return {_BOT_SPEAKER, *{"whilom", _normalize_name(options.bot_name)}.difference(own_names)}


def _speaker_kind(speaker: str, person: str | None, bot_names: set[str]) -> MessageKind:
    if _normalize_name(speaker) in bot_names:
        return MessageKind.REPLY
    return MessageKind.SAID if person and _normalize_name(speaker) == _normalize_name(person) else MessageKind.HEARD


def _normalize_name(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())
