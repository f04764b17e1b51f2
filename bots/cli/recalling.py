"""`whilom recall`."""

import logging
import sys
from collections.abc import AsyncIterator
from datetime import datetime

from bots.cli.people import take_seat
from bots.lines import read_lines
from bots.terminal.seat import as_plain_text
from core.clock import local, now
from core.installation import open_store
from core.journal import accounts, rooms
from core.memory.recall import Memory, Query
from core.memory.recall.moments import read_moment
from core.memory.text import json_line, storable
from core.results import Result
from core.settings import Settings

log = logging.getLogger(__name__)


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
        here = await store.journal.read(rooms.peek_audience, seat.room)
        account = await store.journal.read(accounts.find, seat.account)
        if account is None:
            log.warning(
                "Whilom has not met %s in this WHILOM_DATA_DIR, so there is nothing to recall.",
                seat.account.key,
            )
        zone = (account and account.zone) or settings.whilom_timezone
        then = None if as_of is None else read_moment(as_of, zone, "--as-of")
        async for asked in _queries(text):
            found: list[Memory] = []
            if account:
                chars = budget or settings.whilom_recall_chars
                query = Query(
                    account_id=account.id, here=here, text=asked, now=now(), zone=zone, budget=chars, as_of=then
                )
                found = await store.recall.search(query)
            print(_as_json(asked, found, zone) if as_json else _as_text(found, then or now(), zone), flush=True)


async def _queries(text: str | None) -> AsyncIterator[str]:
    if text is not None:
        yield storable(text)
        return
    async for line in read_lines(sys.stdin.buffer):
        if line.strip():
            yield line.strip()


def _as_text(found: list[Memory], at: datetime, zone: str) -> str:
    items = tuple(memory.as_item(at, zone) for memory in found)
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
