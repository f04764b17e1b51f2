"""`whilom recall`."""

import sys
from collections.abc import AsyncIterator
from datetime import datetime

from bots.cli.people import find_person, take_seat, warn_unknown
from bots.lines import read_lines
from bots.terminal.seat import as_plain_text
from core.app import open_store
from core.chat.items import memory_item
from core.chat.results import Result
from core.config.settings import Settings
from core.domain.clock import local, now
from core.domain.memories import Memory
from core.domain.text import json_line, make_storable
from core.memory.recall import Query
from core.storage.journal import rooms


async def recall(
    settings: Settings,
    user: str,
    room: str | None,
    text: str | None,
    budget: int | None,
    as_json: bool,
    as_of: str | None = None,
) -> None:
    seat = take_seat(user, room)
    async with open_store(settings) as store:
        seat, account = await find_person(store.journal, seat)
        here = await store.journal.read(rooms.peek_audience, seat.room)
        if account is None:
            await warn_unknown(store.journal, seat.account, "there is nothing of theirs to recall")
        zone = (account and account.zone) or settings.whilom_timezone
        then = None if as_of is None else _read_as_of(as_of, zone)
        async for asked in _queries(text):
            query = Query(
                account_id=account.id if account else None,
                here=here,
                room=here,
                text=asked,
                now=now(),
                zone=zone,
                budget=budget or settings.whilom_recall_chars,
                as_of=then,
            )
            found = await store.recall.search(query)
            print(_as_json(asked, found, zone) if as_json else _as_text(found, then or now(), zone), flush=True)


def _read_as_of(written: str, zone: str) -> datetime:
    # Reading a date loads all of the import formats, which a recall without --as-of does not need.
    from core.domain.dates import parse_as_of

    return parse_as_of(written, zone, "--as-of")


async def _queries(text: str | None) -> AsyncIterator[str]:
    if text is not None:
        yield make_storable(text)
        return
    async for line in read_lines(sys.stdin.buffer):
        if line.strip():
            yield line.strip()


def _as_text(found: list[Memory], at: datetime, zone: str) -> str:
    items = tuple(memory_item(memory, at, zone) for memory in found)
    return as_plain_text(Result("recalled" if items else "recalled_nothing", items=items))


def _as_json(query: str, found: list[Memory], zone: str) -> str:
    memories = []
    for memory in found:
        entry = {
            "id": memory.id,
            "kind": "fact" if memory.kind == "fact" else "message",
            "text": memory.text,
            "time": local(memory.time, zone).isoformat(),
            "sources": memory.sources,
        }
        if speaker := memory.speaker or ("assistant" if memory.kind == "reply" else ""):
            entry["speaker"] = speaker
        if memory.end:
            entry["until" if memory.kind == "fact" else "outdated"] = local(memory.end, zone).isoformat()
        memories.append(entry)
    return json_line({"query": query, "memories": memories})
