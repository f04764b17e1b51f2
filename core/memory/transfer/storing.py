"""Adding a file's entries to a person's memory: all of them or none, and each only once."""

import asyncio
import hashlib
import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from core.domain.accounts import Account
from core.domain.clock import find_zone, now
from core.domain.errors import SourcesChanged
from core.domain.records import MessageKind
from core.memory.transfer.batches import estimate_calls, make_batches
from core.memory.transfer.contents import Entry, ImportFormat, ParsedFile
from core.memory.transfer.exports import storing as exports
from core.memory.transfer.terms import ImportOptions, ImportResult
from core.storage.journal import Journal, imports
from core.storage.journal.imports import ImportedMessage


async def store_import(
    journal: Journal, account: Account, contents: ParsedFile, zone: str, **options: Any
) -> ImportResult:
    """Times without a zone are taken in `zone`. The options are those of `Terms`."""
    terms = ImportOptions(**options)
    if contents.export:
        transact = journal.read if terms.dry_run else journal.write
        return await transact(exports.import_export, account, contents.export, terms)
    turns = await asyncio.to_thread(_in_order, account, contents, zone)
    seen = await journal.read(imports.find_already_imported, turns)
    while True:
        # All that can be worked out beforehand is, because replies wait while the import holds the write lock.
        new = [turn for turn in turns if turn.platform_id not in seen]
        batches = await asyncio.to_thread(make_batches, new)
        calls = await asyncio.to_thread(estimate_calls, batches)
        import_id = None
        if new and not terms.dry_run:
            rows = await journal.read(imports.to_rows, new)
            plan = imports.ImportPlan(account, terms.name, contents.format, zone, new, rows, batches, seen, terms.held)
            try:
                import_id = await journal.write(imports.add, plan, terms.report)
            except SourcesChanged:
                seen = await journal.read(imports.find_already_imported, turns)
                if seen == plan.seen:
                    raise
                continue
        erased = sum(message_id is None for message_id in seen.values())
        return ImportResult(len(new), len(contents.entries) - len(new) - erased, erased, calls, import_id)


def _in_order(account: Account, contents: ParsedFile, zone: str) -> list[ImportedMessage]:
    """One conversation after another, each by time. Equal times keep the file's order."""
    here, started = find_zone(zone) or UTC, now()
    conversations: dict[str, list[tuple[datetime, str, Entry]]] = defaultdict(list)
    for digest, entry in _identified(account, contents.entries):
        time = entry.time or started
        said_at = (time if time.tzinfo else time.replace(tzinfo=here)).astimezone(UTC)
        if contents.format is ImportFormat.RECORDS:
            said_at = min(said_at, started)  # A calendar's dates lie ahead, but the record is known now.
        conversations[entry.conversation].append((said_at, f"import:{digest}", entry))
    turns = []
    for conversation in conversations.values():
        if contents.format is not ImportFormat.CHATGPT:  # There the branch is the order: a reply can be dated first.
            conversation.sort(key=lambda turn: turn[0])
        # Named after its first turn: two files may both call a conversation "1", and a title is people's text.
        key, turn = conversation[0][1], None
        for said_at, platform_id, entry in conversation:
            turn = ImportedMessage(
                platform_id, key, entry.kind, entry.source_id, entry.speaker, entry.text, said_at, turn
            )
            turns.append(turn)
    return turns


def _identified(account: Account, entries: Sequence[Entry]) -> Iterator[tuple[str, Entry]]:
    """Each entry with a digest of what it says. The file's own ids are no part of it, for files reuse them."""
    times_said: Counter[str] = Counter()
    with_id: set[tuple[str, str]] = set()
    for entry in entries:
        time = entry.time and (entry.time.astimezone(UTC) if entry.time.tzinfo else entry.time).isoformat()
        said = json.dumps([account.key, entry.conversation, time, entry.speaker.casefold(), _gist(entry)])
        digest = hashlib.sha256(said.encode()).hexdigest()[:32]
        if entry.source_id:
            if (digest, entry.source_id) in with_id:
                continue
            with_id.add((digest, entry.source_id))
        # "Yes" can be said twice in one minute.
        times_said[digest] += 1
        yield f"{digest}.{times_said[digest]}", entry


def _gist(entry: Entry) -> str:
    """The text without what saving a file again can change: its spacing, and the order of a record's keys."""
    text = entry.text
    if entry.kind is MessageKind.RECORD:
        with suppress(ValueError):
            text = json.dumps(json.loads(text), ensure_ascii=False, sort_keys=True)
    return " ".join(text.split())
