"""Store a parsed file in a person's memory, and queue its messages for learning in batches."""

import asyncio
import hashlib
import json
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime, tzinfo

from core.domain.accounts import Account
from core.domain.clock import find_zone, now
from core.domain.errors import SourcesChanged
from core.domain.records import MessageKind
from core.memory.transfer.batches import estimate_calls, join_batches, make_batches
from core.memory.transfer.contents import Entry, ImportFormat, ImportResult, ParsedFile, ignore_progress
from core.memory.transfer.export_merge import merge_export
from core.storage.journal import Journal, imports
from core.storage.journal.imports import ImportedMessage, ProgressCallback

_ALREADY_IN_ORDER = (ImportFormat.CHATGPT, ImportFormat.CLAUDE, ImportFormat.AI_STUDIO)
"""A reply in these can be dated before its question."""
_WITHOUT_CONVERSATION_IDS = (
    ImportFormat.WHATSAPP,
    ImportFormat.MESSENGER,
    ImportFormat.GEMINI,
    ImportFormat.DISCORD_CSV,
    ImportFormat.DISCORD_PACKAGE,
)
"""Their conversations are told apart by file names or the like, which change from one export to the next."""


async def store_import(
    journal: Journal,
    account: Account,
    contents: ParsedFile,
    zone: str,
    *,
    name: str = "",
    dry_run: bool = False,
    held: bool = False,
    verified_accounts: Collection[Account] | None = None,
    report: ProgressCallback = ignore_progress,
    import_id: int | None = None,
) -> ImportResult:
    """Add a parsed file to a person's memory, in one transaction and without duplicates.

    `zone` applies to times that have none, and `name` to an account that is new. With `dry_run`, nothing is stored and
    the result says what a real run would do. With `held`, learning waits for the person's consent.
    Only the operator passes `verified_accounts`: an export then keeps its audiences, and these accounts in it are
    linked with the person. A later part of a file is added to the first part's `import_id`.
    """
    if contents.export:
        transact = journal.read if dry_run else journal.write
        return await transact(
            merge_export, account, contents.export, verified_accounts, report, name=name, dry_run=dry_run, held=held
        )
    turns = await asyncio.to_thread(_to_messages, account, contents, zone)
    needs_learning = contents.format is not ImportFormat.MEM0
    seen = await journal.read(imports.find_already_imported, turns)
    while True:
        # Prepare as much as possible first, because replies wait while the import holds the write lock.
        new = [turn for turn in turns if turn.platform_id not in seen]
        batches, calls = await asyncio.to_thread(_plan_learning, new if needs_learning else [])
        if new and not dry_run:
            plan = imports.ImportPlan(
                account=account,
                name=name,
                format=contents.format,
                zone=zone,
                turns=new,
                rows=await journal.read(imports.to_rows, new),
                batches=batches,
                seen=seen,
                awaiting_consent=held,
                import_id=import_id,
                is_learned=not needs_learning,
            )
            try:
                import_id = await journal.write(imports.add, plan, report)
            except SourcesChanged:
                seen = await journal.read(imports.find_already_imported, turns)
                if seen == plan.seen:
                    raise
                continue
        erased = sum(message_id is None for message_id in seen.values())
        return ImportResult(len(new), len(contents.entries) - len(new) - erased, erased, calls, import_id)


def _plan_learning(turns: Sequence[ImportedMessage]) -> tuple[list[list[ImportedMessage]], int]:
    """Return the learner's batches, and about how many model calls they take."""
    batches = join_batches(make_batches(turns))
    return batches, estimate_calls(batches)


def _to_messages(account: Account, contents: ParsedFile, zone: str) -> list[ImportedMessage]:
    """Return the entries by conversation, each sorted by time. Equal times keep the order of the file."""
    local_zone, started = find_zone(zone) or UTC, now()
    conversations: dict[str, list[tuple[datetime, str, Entry]]] = defaultdict(list)
    for digest, entry in with_digests(account.key, contents):
        conversations[entry.conversation].append((time_of(entry, local_zone, started), f"import:{digest}", entry))
    turns = []
    for conversation in conversations.values():
        if contents.format not in _ALREADY_IN_ORDER:
            conversation.sort(key=lambda turn: turn[0])
        # The first turn's id is the key: two files may both call a conversation "1", and a title is personal text.
        key, turn = conversation[0][1], None
        for said_at, platform_id, entry in conversation:
            turn = ImportedMessage(
                platform_id, key, entry.kind, entry.source_id, entry.speaker, entry.text, said_at, turn
            )
            turns.append(turn)
    return turns


def time_of(entry: Entry, zone: tzinfo, started: datetime) -> datetime:
    time = entry.time or started
    said_at = (time if time.tzinfo else time.replace(tzinfo=zone)).astimezone(UTC)
    # A calendar entry may be in the future, but it is known now.
    return min(said_at, started) if entry.kind is MessageKind.RECORD else said_at


def with_digests(owner: str, contents: ParsedFile) -> Iterator[tuple[str, Entry]]:
    """Yield each entry with a digest of its content. The file's own ids are left out, because files reuse them."""
    occurrences: Counter[tuple[str, str]] = Counter()
    with_id: set[tuple[str, str]] = set()
    yielded: set[str] = set()
    for entry in contents.entries:
        time = entry.time and (entry.time.astimezone(UTC) if entry.time.tzinfo else entry.time).isoformat()
        has_stable_id = entry.speaker and contents.format not in _WITHOUT_CONVERSATION_IDS
        conversation = entry.conversation if has_stable_id else ""
        content = [owner, conversation, time, entry.speaker.casefold(), _canonical_text(entry)]
        digest = hashlib.sha256(json.dumps(content).encode()).hexdigest()[:32]
        if entry.source_id:
            if (digest, entry.source_id) in with_id:
                continue
            with_id.add((digest, entry.source_id))
        # "Yes" can be said twice in one minute.
        occurrences[digest, entry.conversation] += 1
        if (numbered := f"{digest}.{occurrences[digest, entry.conversation]}") not in yielded:
            yielded.add(numbered)
            yield numbered, entry


def _canonical_text(entry: Entry) -> str:
    """Normalize what saving a file again can change: whitespace, and the order of a record's keys."""
    text = entry.text
    if entry.kind is MessageKind.RECORD:
        with suppress(ValueError):
            text = json.dumps(json.loads(text), ensure_ascii=False, sort_keys=True)
    return " ".join(text.split())
