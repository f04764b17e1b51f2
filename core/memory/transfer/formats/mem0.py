"""Read memories from mem0 or its OpenMemory. Each is a fact already, and its speaker is the user whom it is about."""

from collections.abc import Sequence

from core.memory.transfer.contents import ImportFormat, ParseOptions, Row, Skip
from core.memory.transfer.formats.base import Fields, Reader, Turn, Turns
from core.memory.transfer.formats.json_items import items_of
from core.memory.transfer.sources import Source


def _matches(row: Row) -> bool:
    memory = Fields(row.value)
    has_own_fields = any(map(memory.has, ("userid", "agentid", "runid", "hash"))) or memory.has("id", "createdat")
    return (isinstance(memory.get("memory"), str) and has_own_fields) or memory.has("content", "state", "categoryids")


def _read(files: Sequence[Source], options: ParseOptions) -> Turns:
    for row in items_of(files):
        memory = Fields(row.value)
        time = memory.get("updatedat", "createdat")
        turn = Turn(row.place, time, memory.text("userid"), memory.text("memory", "content"), "", memory.text("id"))
        yield Skip.NOTICE if memory.keyword("state") == "deleted" else turn


READER = Reader(ImportFormat.MEM0, _read, _matches)
