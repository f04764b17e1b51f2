"""Adding a file's entries to a person's memory: all of them or none, and each only once."""

import asyncio
import hashlib
import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from core.clock import find_zone, now
from core.identity import Account
from core.journal import Db, Journal, accounts, imports
from core.journal.imports import Imported
from core.memory.imports.batches import Calls, batches_of, calls_for
from core.memory.imports.contents import Contents, Entry


@dataclass(frozen=True)
class Outcome:
    added: int
    known: int
    erased: int
    """Imported once and erased since. They stay out."""
    calls: Calls
    import_id: int | None


async def add(
    journal: Journal, account: Account, contents: Contents, zone: str, *, name: str = "", dry_run: bool = False
) -> Outcome:
    """Times without a zone are taken in `zone`. A dry run stores nothing, and tells what a real one would do."""
    turns = await asyncio.to_thread(_in_order, account, contents.entries, zone)
    import_id = None
    if dry_run:
        seen = await journal.read(imports.seen_before, turns)
    else:
        seen, import_id = await journal.write(_store, account, name, zone, contents.format, turns)
    new = [turn for turn in turns if turn.platform_id not in seen]
    erased = sum(message_id is None for message_id in seen.values())
    calls = await asyncio.to_thread(lambda: calls_for(batches_of(new)))
    return Outcome(len(new), len(contents.entries) - len(new) - erased, erased, calls, import_id)


def _store(
    db: Db, account: Account, name: str, zone: str, format: str, turns: Sequence[Imported]
) -> tuple[dict[str, int | None], int | None]:
    seen = imports.seen_before(db, turns)
    new = [turn for turn in turns if turn.platform_id not in seen]
    if not new:
        return seen, None
    person = accounts.find(db, account) or accounts.meet(db, account, name)
    return seen, imports.add(db, person, format, zone, new, batches_of(new), seen)


def _in_order(account: Account, entries: Sequence[Entry], zone: str) -> list[Imported]:
    """One conversation after another, each by time. Equal times keep the file's order."""
    here, started = find_zone(zone) or UTC, now()
    conversations: dict[str, list[tuple[datetime, str, Entry]]] = defaultdict(list)
    for digest, entry in _identified(account, entries):
        time = entry.time or started
        said_at = (time if time.tzinfo else time.replace(tzinfo=here)).astimezone(UTC)
        conversations[entry.conversation].append((said_at, f"import:{digest}", entry))
    turns = []
    for conversation in conversations.values():
        conversation.sort(key=lambda turn: turn[0])
        # Named after its first turn: two files may both call a conversation "1", and a title is people's text.
        key, turn = conversation[0][1], None
        for said_at, platform_id, entry in conversation:
            turn = Imported(platform_id, key, entry.kind, entry.source_id, entry.speaker, entry.text, said_at, turn)
            turns.append(turn)
    return turns


def _identified(account: Account, entries: Sequence[Entry]) -> Iterator[tuple[str, Entry]]:
    """Each entry with a digest of what it says. The file's own ids are no part of it, for files reuse them."""
    times_said: Counter[str] = Counter()
    with_id: set[tuple[str, str]] = set()
    for entry in entries:
        time = entry.time and (entry.time.astimezone(UTC) if entry.time.tzinfo else entry.time).isoformat()
        said = json.dumps([account.key, entry.conversation, time, entry.speaker, entry.text])
        digest = hashlib.sha256(said.encode()).hexdigest()[:32]
        if entry.source_id:
            if (digest, entry.source_id) in with_id:
                continue
            with_id.add((digest, entry.source_id))
        # "Yes" can be said twice in one minute.
        times_said[digest] += 1
        yield f"{digest}.{times_said[digest]}", entry
