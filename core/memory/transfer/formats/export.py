"""Parse Whilom's own export. Anyone may have written the file, so all that the journal and graph rely on is checked."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from pydantic import TypeAdapter, ValidationError

from core.domain.audience import RoomKind
from core.domain.errors import InputError
from core.domain.export import LINE_REFERENCES, LINE_TYPES, EndingLine, Export, FactLine, MessageLine
from core.domain.records import MessageKind
from core.domain.secrets import sanitize
from core.memory.transfer.contents import Row
from core.storage.journal import export_rows

EXPORT_VERSION = 1
VERSION_KEY = "whilom_export"
CHECKSUM_KEY = "check"
END_LINE_TYPE = "end"

EXPORT_FIX_HINT = "Import the export as Whilom wrote it, or make a new one."
_FREE_TEXT_FIELDS = ("text", "speaker", "name", "attributes")
_NEVER_INDEXED = (MessageKind.ROOM_NOTE, MessageKind.NOTICE, MessageKind.REMINDER)


def line_checksum(values: Mapping[str, Any], previous_checksum: str) -> str:
    """Return a line's checksum, which also covers all earlier lines.

    It is computed from the parsed values, so a file that was only reformatted still passes. It detects damage, but says
    nothing about who wrote the file.
    """
    canonical = json.dumps(values, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256((previous_checksum + canonical).encode()).hexdigest()[:8]


def parse_export(rows: Iterable[Row]) -> Export:
    adapters = {name: TypeAdapter(line_type) for name, line_type in LINE_TYPES.items()}
    lines: dict[str, list[Any]] = {name: [] for name in LINE_TYPES}
    places: dict[str, list[str]] = {name: [] for name in LINE_TYPES}
    for place, values in _verified_lines(rows):
        name = values.pop("type", None)
        if not isinstance(name, str) or name not in LINE_TYPES:
            raise _damaged(place, "has a missing or unknown type")
        sanitized = {key: _sanitize(values[key]) for key in _FREE_TEXT_FIELDS if key in values}
        try:
            line = adapters[name].validate_python(values | sanitized)
        except ValidationError as error:
            first = error.errors()[0]
            field = first["loc"][0] if first["loc"][0] in LINE_TYPES[name].__slots__ else "field"
            raise _damaged(place, f"has a wrong {field} ({first['msg'].removeprefix('Value error, ')})") from None
        if getattr(line, "id", len(lines[name]) + 1) != len(lines[name]) + 1:
            raise _damaged(place, f"should have the id {len(lines[name]) + 1}")
        lines[name].append(line)
        places[name].append(place)
    export = Export(*lines.values())
    if not export.accounts:
        raise _damaged("The export", "has no account")
    for find_problems in (_dangling_references, _inconsistencies):
        for name, index, problem in find_problems(export):
            raise _damaged(places[name][index], problem)
    return replace(export, messages=[_drop_forged_platform_id(line) for line in export.messages])


def _damaged(place: str, problem: str) -> InputError:
    return InputError(f"{place} {problem}. {EXPORT_FIX_HINT}")


def _verified_lines(rows: Iterable[Row]) -> Iterator[tuple[str, dict[str, Any]]]:
    """Verify the checksums, and yield the location and values of each line between the header and the end marker."""
    checksum, place, ended = "", "", False
    for row in rows:
        place = row.place
        if ended:
            raise InputError(f"{place} comes after the export's last line. Import each export from a file of its own.")
        if not checksum:
            _require_version(row)
        values = dict(row.value) if isinstance(row.value, dict) else {}
        stated, is_first = values.pop(CHECKSUM_KEY, None), not checksum
        if stated != (checksum := line_checksum(values, checksum)):
            raise _damaged(place, "fails its check: it was edited or damaged, or a line before it is missing")
        ended = values.get("type") == END_LINE_TYPE
        if not (ended or is_first):
            yield place, values
    if not ended:
        raise InputError(f"The export is cut off after {place.lower()}. Copy or download it again.")


def _require_version(row: Row) -> None:
    version = row.value.get(VERSION_KEY) if isinstance(row.value, dict) else None
    if type(version) is int and version > EXPORT_VERSION:
        raise InputError(
            f"{row.place}: the export has a newer format than the version {EXPORT_VERSION} that this Whilom reads. "
            "Upgrade Whilom."
        )
    if version != EXPORT_VERSION:
        raise _damaged(row.place, "does not give a valid export version")


def _sanitize(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _sanitize(item) for name, item in value.items()}
    if isinstance(value, list):
        return list(map(_sanitize, value))
    return sanitize(value) if isinstance(value, str) else value


def _drop_forged_platform_id(line: MessageLine) -> MessageLine:
    """Keep a message's platform id only if the message's key was derived from it."""
    claimed = line.platform_id
    genuine = (
        claimed
        and not claimed.startswith(export_rows.EXPORT_RECEIPT_PREFIX)
        and export_rows.export_key(claimed) == line.key
    )
    return line if genuine or claimed is None else replace(line, platform_id=None)


def _dangling_references(export: Export) -> Iterator[tuple[str, int, str]]:
    """Yield the line type, index and description of each reference to a line that does not exist."""
    sections = dict(zip(LINE_TYPES, vars(export).values(), strict=True))
    for name, references in LINE_REFERENCES.items():
        for index, line in enumerate(sections[name]):
            for field, target in references.items():
                value = getattr(line, field)
                if value is None:
                    continue
                ids = value if isinstance(value, tuple) else (value,)
                if ids and not 1 <= min(ids) <= max(ids) <= len(sections[target]):
                    yield name, index, f"refers in its field {field} to a {target} that the export does not have"


def _inconsistencies(export: Export) -> Iterator[tuple[str, int, str]]:
    """Yield the line type, index and description of each state that the journal could not have produced."""
    unique = [
        ("account", "key", export.accounts),
        ("message", "key", export.messages),
        ("message", "answers", export.messages),
    ]
    for name, field, lines in unique:
        first: dict[object, int] = {}
        for index, value in enumerate(getattr(line, field) for line in lines):
            if value and first.setdefault(value, index) != index:
                yield name, index, f"repeats the field {field} of an earlier line"
    for index, message in enumerate(export.messages):
        yield from (("message", index, problem) for problem in _message_problems(export, message))
    for index, fact in enumerate(export.facts):
        yield from (("fact", index, problem) for problem in _fact_problems(export, fact))
    for index, ending in enumerate(export.endings):
        yield from (("ending", index, problem) for problem in _ending_problems(export, ending))


def _message_problems(export: Export, line: MessageLine) -> Iterator[str]:
    if max(line.drew_on, default=0) >= line.id or line.id in line.read:
        yield "uses itself or a later message as a source"
    if line.indexed and line.kind in _NEVER_INDEXED:
        yield f"has an indexed {line.kind}"
    if (line.kind is MessageKind.REMINDER) != bool(line.reminder):
        yield "has a reminder without a schedule, or a schedule without a reminder"
    if line.learned and not line.indexed:
        yield "has a message that is learned but not indexed"
    if line.kind is MessageKind.ROOM_NOTE and export.audiences[line.audience - 1].kind is RoomKind.DM:
        yield "has a room note in a DM"
    if line.corrected_by and not _are_memories_of(export, line.account, [line.corrected_by]):
        yield "is corrected by a message that is not a memory of its account"


def _fact_problems(export: Export, line: FactLine) -> Iterator[str]:
    account = export.messages[line.message - 1].account
    if line.message not in line.sources or not _are_memories_of(export, account, line.sources):
        yield "has sources that cannot be its own"
    if any(export.entities[end - 1].account != account for end in (line.subject, line.object)):
        yield "names an entity of another account"


def _ending_problems(export: Export, line: EndingLine) -> Iterator[str]:
    primary_sources = [export.facts[number - 1].message for number in (line.fact, line.by_fact)]
    if not _are_memories_of(export, export.messages[line.message - 1].account, [line.message, *primary_sources]):
        yield "joins memories that cannot end each other"


def _are_memories_of(export: Export, account: int, ids: Iterable[int]) -> bool:
    return all(line.account == account and line.indexed for line in (export.messages[number - 1] for number in ids))
