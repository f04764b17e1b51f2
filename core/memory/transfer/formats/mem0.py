"""Read memories from mem0. Each is a fact already, and its speaker is the user whom it is about."""

from collections.abc import Sequence

from core.memory.transfer.contents import ImportFormat, ParseOptions, Row
from core.memory.transfer.formats.base import Fields, Reader, Turn, Turns
from core.memory.transfer.formats.json_items import items_of
from core.memory.transfer.sources import Source


def _matches(row: Row) -> bool:
    memory = Fields(row.value)
    has_own_fields = any(map(memory.has, ("userid", "agentid", "runid", "hash"))) or memory.has("id", "createdat")
    return isinstance(memory.get("memory"), str) and has_own_fields


def _read(files: Sequence[Source], options: ParseOptions) -> Turns:
    for row in items_of(files):
        memory = Fields(row.value)
        time = memory.get("updatedat", "createdat")
        yield Turn(row.place, time, memory.text("userid"), memory.text("memory"), source_id=memory.text("id"))


READER = Reader(ImportFormat.MEM0, _read, _matches)
