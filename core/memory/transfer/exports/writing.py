"""Making an export."""

import asyncio
import io
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from pydantic import TypeAdapter

from core.domain.text import json_line
from core.memory.transfer.exports import pruning
from core.memory.transfer.exports.checks import CHECKSUM_KEY, END_LINE_TYPE, EXPORT_VERSION, VERSION_KEY, line_checksum
from core.storage.journal import Journal
from core.storage.journal.exports import gathering, ledger
from core.storage.journal.exports.lines import LINE_REFERENCES, LINE_TYPES, Export


async def create_export(journal: Journal, account_id: int) -> Export:
    """The person's whole memory, less what was said in a pause and what drew on another person's words."""
    gathered = await journal.read(gathering.load_export_snapshot, account_id)
    export = await asyncio.to_thread(_for_the_person, gathered)
    sent = {line.key: gathered.stored[line.key] for line in export.messages}
    await journal.write(ledger.record_exported, [account.id for account in export.accounts], sent)
    return export


def serialize_export(export: Export) -> Iterator[bytes]:
    check = ""
    for values in ({VERSION_KEY: EXPORT_VERSION}, *_renumbered(export), {"type": END_LINE_TYPE}):
        check = line_checksum(values, check)
        yield json_line(values | {CHECKSUM_KEY: check}).encode() + b"\n"


def zip_file(name: str, content: bytes) -> bytes:
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, content)
    return packed.getvalue()


def _for_the_person(gathered: gathering.ExportSnapshot) -> Export:
    export = pruning.prune_export(gathered.export, pruning.with_dependents(gathered.export, gathered.withheld))
    heard = {number for line in export.messages for number in (line.audience, line.said_to)}
    rooms = {audience.room for audience in export.audiences if audience.id in heard}
    audiences = [audience for audience in export.audiences if audience.room in rooms]
    return replace(export, audiences=audiences, endings=sorted(export.endings, key=lambda e: (e.fact, e.by_fact)))


def _renumbered(export: Export) -> Iterator[dict[str, Any]]:
    """The journal's ids would differ between installations, and tell how much others have said."""
    sections: dict[str, Sequence[Any]] = dict(zip(LINE_TYPES, vars(export).values(), strict=True))
    numbers = {
        name: {line.id: at for at, line in enumerate(lines, 1)} for name, lines in sections.items() if name != "ending"
    }
    for name, lines in sections.items():
        adapter = TypeAdapter(LINE_TYPES[name])
        references = {"id": name, **LINE_REFERENCES.get(name, {})}
        for line in lines:
            values = adapter.dump_python(line, mode="json", exclude_defaults=True)
            for field in references.keys() & values.keys():
                own, old = numbers[references[field]], values[field]
                values[field] = [own[each] for each in old] if isinstance(old, list) else own[old]
            yield {"type": name, **values}
