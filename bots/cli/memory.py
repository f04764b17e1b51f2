"""`whilom recall` and `whilom erase`."""

import asyncio
import sys
from collections.abc import AsyncIterator, Sequence
from dataclasses import replace
from datetime import datetime

import core
from bots.cli import progress
from bots.cli.plural import counted
from bots.lines import read_lines
from bots.terminal.local_user import LocalUser, as_plain_text
from core import Account, InputError, Installation, Memory, Result, Settings


async def recall(
    settings: Settings,
    user_name: str | None,
    room_name: str | None,
    text: str | None,
    budget: int | None,
    as_json: bool,
    as_of: str | None = None,
) -> None:
    user = LocalUser.from_options(user_name, room_name)
    async with Installation(settings, progress).open_memory() as memory:
        person = await memory.people.find(user.account)
        user = await replace(user, account=person.account).in_known_room(memory.service.channels.known_room)
        if not (person.is_stored or room_name):
            await memory.people.warn_unknown(user.account, "there is nothing of theirs to recall")
        zone = (await memory.service.scope(user.account, user.room, create=False)).zone
        moment = None if as_of is None else core.parse_as_of(as_of, zone, "--as-of")
        async for query in _read_queries(text):
            # A scope holds the current time, and stdin may stay open for long.
            scope = await memory.service.scope(user.account, user.room, create=False)
            memories = await memory.service.recall(scope, query, as_of=moment, matches_only=False, max_chars=budget)
            if as_json:
                print(core.json_line({"query": query, "memories": [_to_json(m, zone) for m in memories]}), flush=True)
            else:
                print(_format_memories(memories, moment or scope.time, zone), flush=True)


async def erase(
    settings: Settings,
    user_name: str,
    ids: Sequence[str],
    confirmed: bool,
    keep_notes: bool = False,
    even_if_unknown: bool = False,
) -> None:
    if ids and keep_notes:
        raise InputError("--keep-notes is for erasing a whole person, so leave out either it or --id.")
    account = Account.parse(user_name)
    async with Installation(settings, progress).open_memory() as memory:
        plan = await memory.plan_erasure(account, ids, even_if_unknown=even_if_unknown)
        notes = counted(plan.room_notes, "channel note")
        if plan.room_notes and not (confirmed or keep_notes):
            if sys.stdin.isatty():
                keep_notes = await _confirm(f"This person wrote {notes}. Keep them for the team, without the name?")
            else:
                print(f"This person wrote {notes}. --keep-notes keeps them without the name.", file=sys.stderr)
        description = plan.description
        if plan.room_notes:
            description += f", except {notes}, kept without the name" if keep_notes else f", including {notes}"
        if not confirmed and not await _confirm(f"Erase {description}, for good?"):
            raise InputError("Nothing was erased.")
        with progress.busy("Erasing"):
            await memory.erase(plan, keep_notes=keep_notes)
    print(f"Erased {description}.")


async def _read_queries(text: str | None) -> AsyncIterator[str]:
    if text is not None:
        yield core.make_storable(text)
        return
    async for line in read_lines(sys.stdin.buffer):
        if line.strip():
            yield line.strip()


def _format_memories(memories: Sequence[Memory], moment: datetime, zone: str) -> str:
    items = tuple(core.memory_item(memory, moment, zone) for memory in memories)
    return as_plain_text(Result("recalled" if items else "recalled_nothing", items=items))


def _to_json(memory: Memory, zone: str) -> dict[str, object]:
    entry: dict[str, object] = {
        "id": memory.id,
        "kind": "fact" if memory.kind == "fact" else "message",
        "text": memory.text,
        "time": core.local(memory.time, zone).isoformat(),
        "sources": memory.sources,
    }
    if memory.speaker or memory.kind == "reply":
        entry["speaker"] = memory.speaker or "assistant"
    if memory.channel:
        entry |= {"channel": memory.channel, "link": memory.link}
    if memory.end:
        entry["until" if memory.kind == "fact" else "outdated"] = core.local(memory.end, zone).isoformat()
    if memory.end_reason:
        entry["reason"] = memory.end_reason
    if memory.ended_facts:
        entry["ended_facts"] = [_to_json(fact, zone) for fact in memory.ended_facts]
    return entry


async def _confirm(question: str) -> bool:
    if not sys.stdin.isatty():
        raise InputError(f"{question} Add --yes to confirm. Nothing was erased.")
    print(f"{question} [y/N] ", end="", file=sys.stderr, flush=True)
    return (await asyncio.to_thread(sys.stdin.readline)).strip().lower() in ("y", "yes")
