"""Reading an export. Anybody may have written it, so all that the journal and the graph rely on is checked."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from pydantic import TypeAdapter, ValidationError

from core.domain.audience import RoomKind
from core.domain.errors import InputError
from core.domain.records import MessageKind
from core.domain.secrets import mask_secrets
from core.domain.text import make_storable
from core.memory.transfer.contents import Row
from core.memory.transfer.exports.checks import CHECKSUM_KEY, END_LINE_TYPE, EXPORT_VERSION, VERSION_KEY, line_checksum
from core.storage.journal.exports import ledger
from core.storage.journal.exports.lines import LINE_REFERENCES, LINE_TYPES, EndingLine, Export, FactLine, MessageLine

EXPORT_FIX_HINT = "Import the export as Whilom wrote it, or make a new one."
_WORDED = ("text", "speaker", "name", "attributes")
_NEVER_INDEXED = (MessageKind.ROOM_NOTE, MessageKind.NOTICE)


def is_header(value: object) -> bool:
    return isinstance(value, dict) and VERSION_KEY in value


def parse_export(rows: Iterable[Row]) -> Export:
    adapters = {name: TypeAdapter(shape) for name, shape in LINE_TYPES.items()}
    lines: dict[str, list[Any]] = {name: [] for name in LINE_TYPES}
    places: dict[str, list[str]] = {name: [] for name in LINE_TYPES}
    for place, values in _checked(rows):
        name = values.pop("type", None)
        if not isinstance(name, str) or name not in LINE_TYPES:
            raise _damaged(place, "has no type that an export knows")
        try:
            line = adapters[name].validate_python(values | {k: _admitted(values[k]) for k in _WORDED if k in values})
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
    for judge in (_dangling, _impossible):
        for name, at, fault in judge(export):
            raise _damaged(places[name][at], fault)
    return replace(export, messages=[_with_its_own_platform_id(line) for line in export.messages])


def _damaged(place: str, fault: str) -> InputError:
    return InputError(f"{place} {fault}. {EXPORT_FIX_HINT}")


def _checked(rows: Iterable[Row]) -> Iterator[tuple[str, dict[str, Any]]]:
    """The lines between the first and the last."""
    check, place, ended = "", "", False
    for row in rows:
        place = row.place
        if ended:
            raise InputError(f"{place} comes after the export's last line. Import each export from a file of its own.")
        if not check:
            _require_version(row)
        values = dict(row.value) if isinstance(row.value, dict) else {}
        stated, is_first = values.pop(CHECKSUM_KEY, None), not check
        if stated != (check := line_checksum(values, check)):
            raise _damaged(place, "fails its check: it was edited or damaged, or a line before it is missing")
        ended = values.get("type") == END_LINE_TYPE
        if not (ended or is_first):
            yield place, values
    if not ended:
        raise InputError(f"The export is cut off after {place.lower()}. Copy or download it again.")


def _require_version(row: Row) -> None:
    version = row.value[VERSION_KEY] if is_header(row.value) else None
    if type(version) is int and version > EXPORT_VERSION:
        raise InputError(
            f"{row.place}: the export has a newer format than the version {EXPORT_VERSION} that this Whilom reads. "
            "Upgrade Whilom."
        )
    if version != EXPORT_VERSION:
        raise _damaged(row.place, "names no version of Whilom's export")


def _admitted(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _admitted(each) for name, each in value.items()}
    if isinstance(value, list):
        return list(map(_admitted, value))
    return mask_secrets(make_storable(value)) if isinstance(value, str) else value


def _with_its_own_platform_id(line: MessageLine) -> MessageLine:
    claimed = line.platform_id
    genuine = (
        claimed and not claimed.startswith(ledger.EXPORT_RECEIPT_PREFIX) and ledger.export_key(claimed) == line.key
    )
    return line if genuine or claimed is None else replace(line, platform_id=None)


def _dangling(export: Export) -> Iterator[tuple[str, int, str]]:
    sections = dict(zip(LINE_TYPES, vars(export).values(), strict=True))
    for name, references in LINE_REFERENCES.items():
        for at, line in enumerate(sections[name]):
            for field, target in references.items():
                value = getattr(line, field)
                ids = value if isinstance(value, tuple) else () if value is None else (value,)
                if ids and not 1 <= min(ids) <= max(ids) <= len(sections[target]):
                    yield name, at, f"names in its field {field} a {target} that the export does not have"


def _impossible(export: Export) -> Iterator[tuple[str, int, str]]:
    unique = [("account", "key", export.accounts), *(("message", f, export.messages) for f in ("key", "answers"))]
    for name, field, lines in unique:
        first: dict[object, int] = {}
        for at, value in enumerate(getattr(line, field) for line in lines):
            if value and first.setdefault(value, at) != at:
                yield name, at, f"repeats the field {field} of an earlier line"
    for at, message in enumerate(export.messages):
        yield from (("message", at, fault) for fault in _faults_of_message(export, message))
    for at, fact in enumerate(export.facts):
        yield from (("fact", at, fault) for fault in _faults_of_fact(export, fact))
    for at, ending in enumerate(export.endings):
        yield from (("ending", at, fault) for fault in _faults_of_ending(export, ending))


def _faults_of_message(export: Export, line: MessageLine) -> Iterator[str]:
    if max(line.drew_on, default=0) >= line.id or line.id in line.read:
        yield "draws on itself or on a later message"
    if line.indexed and line.kind in _NEVER_INDEXED:
        yield f"has an indexed {line.kind}"
    if line.learned and not line.indexed:
        yield "has a message that is learned but not indexed"
    if line.kind is MessageKind.ROOM_NOTE and export.audiences[line.audience - 1].kind is RoomKind.DM:
        yield "has a room note in a DM"
    if line.corrected_by and not _are_memories_of(export, line.account, [line.corrected_by]):
        yield "is corrected by a message that is no memory of its account"


def _faults_of_fact(export: Export, line: FactLine) -> Iterator[str]:
    account = export.messages[line.message - 1].account
    if line.message not in line.sources or not _are_memories_of(export, account, line.sources):
        yield "has sources that cannot be its own"
    if any(export.entities[end - 1].account != account for end in (line.subject, line.object)):
        yield "names an entity of another account"


def _faults_of_ending(export: Export, line: EndingLine) -> Iterator[str]:
    worded = [export.facts[number - 1].message for number in (line.fact, line.by_fact)]
    if not _are_memories_of(export, export.messages[line.message - 1].account, [line.message, *worded]):
        yield "joins memories that cannot end each other"


def _are_memories_of(export: Export, account: int, ids: Iterable[int]) -> bool:
    return all(line.account == account and line.indexed for line in (export.messages[number - 1] for number in ids))
