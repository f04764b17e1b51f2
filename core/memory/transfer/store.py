"""Store a parsed file in a person's memory, and queue its messages for learning in batches."""

import asyncio
import hashlib
import json
import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime

from core.domain.accounts import Account
from core.domain.audience import PRIVATE_AUDIENCE
from core.domain.clock import find_zone, now
from core.domain.errors import SourcesChanged
from core.domain.export import Export
from core.domain.jobs import PurgePayload
from core.domain.records import AccountRow, Message, MessageKind
from core.memory.learning.small_talk import may_state_facts
from core.memory.transfer import export_merge
from core.memory.transfer.contents import Entry, ImportFormat, ParsedFile, ignore_progress
from core.memory.transfer.export_merge import MergePlan
from core.storage.journal import Db, Journal, accounts, export_inserts, imports, jobs
from core.storage.journal.export_rows import StoredMessage
from core.storage.journal.imports import ImportedMessage, ProgressCallback

MAX_BATCH_MESSAGES = 12
MAX_BATCH_CHARS = 6000
_REPLY_CHARS = 400
"""Extraction reads only the questions at the end of a reply."""


@dataclass(frozen=True, kw_only=True)
class _ImportOptions:
    """The keyword arguments of `store_import`, which describes them."""

    name: str
    dry_run: bool
    held: bool
    verified_accounts: Collection[Account] | None
    report: ProgressCallback


@dataclass(frozen=True)
class ImportResult:
    added: int
    known: int
    """Duplicates of messages that are already stored."""
    erased: int
    """Messages that were stored before and erased since. They are not added again."""
    calls: int
    """About how many model calls learning will take."""
    import_id: int | None
    facts: int = 0
    room_notes: int = 0
    linked: Sequence[str] = ()
    unlinked: Sequence[str] = ()
    """The export's accounts whose memories became private memories of the importing account."""

    @property
    def short_id(self) -> str:
        """The id as people see and type it. Empty if nothing was stored."""
        return f"i{self.import_id}" if self.import_id else ""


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
) -> ImportResult:
    """Add a parsed file to a person's memory, in one transaction and without duplicates.

    `zone` applies to times that have none, and `name` to an account that is new. With `dry_run`, nothing is stored and
    the result says what a real run would do. With `held`, learning waits for the person's consent.
    Only the operator passes `verified_accounts`: an export then keeps its audiences, and these accounts in it are
    linked with the person.
    """
    options = _ImportOptions(name=name, dry_run=dry_run, held=held, verified_accounts=verified_accounts, report=report)
    if contents.export:
        transact = journal.read if dry_run else journal.write
        return await transact(_import_export, account, contents.export, options)
    return await _store_entries(journal, account, contents, zone, options)


async def _store_entries(
    journal: Journal, account: Account, contents: ParsedFile, zone: str, options: _ImportOptions
) -> ImportResult:
    turns = await asyncio.to_thread(_to_messages, account, contents, zone)
    seen = await journal.read(imports.find_already_imported, turns)
    while True:
        # Prepare as much as possible first, because replies wait while the import holds the write lock.
        new = [turn for turn in turns if turn.platform_id not in seen]
        batches = await asyncio.to_thread(_join_batches, await asyncio.to_thread(_make_batches, new))
        calls = await asyncio.to_thread(_estimate_calls, batches)
        import_id = None
        if new and not options.dry_run:
            rows = await journal.read(imports.to_rows, new)
            plan = imports.ImportPlan(
                account, options.name, contents.format, zone, new, rows, batches, seen, options.held
            )
            try:
                import_id = await journal.write(imports.add, plan, options.report)
            except SourcesChanged:
                seen = await journal.read(imports.find_already_imported, turns)
                if seen == plan.seen:
                    raise
                continue
        erased = sum(message_id is None for message_id in seen.values())
        return ImportResult(len(new), len(contents.entries) - len(new) - erased, erased, calls, import_id)


def _to_messages(account: Account, contents: ParsedFile, zone: str) -> list[ImportedMessage]:
    """Return the entries by conversation, each sorted by time. Equal times keep the order of the file."""
    local_zone, started = find_zone(zone) or UTC, now()
    conversations: dict[str, list[tuple[datetime, str, Entry]]] = defaultdict(list)
    for digest, entry in _with_digests(account, contents.entries):
        time = entry.time or started
        said_at = (time if time.tzinfo else time.replace(tzinfo=local_zone)).astimezone(UTC)
        if contents.format is ImportFormat.RECORDS:
            said_at = min(said_at, started)  # A calendar entry may be in the future, but it is known now.
        conversations[entry.conversation].append((said_at, f"import:{digest}", entry))
    turns = []
    for conversation in conversations.values():
        # A ChatGPT conversation is already in order, and a reply there can be dated before its question.
        if contents.format is not ImportFormat.CHATGPT:
            conversation.sort(key=lambda turn: turn[0])
        # The first turn's id is the key: two files may both call a conversation "1", and a title is personal text.
        key, turn = conversation[0][1], None
        for said_at, platform_id, entry in conversation:
            turn = ImportedMessage(
                platform_id, key, entry.kind, entry.source_id, entry.speaker, entry.text, said_at, turn
            )
            turns.append(turn)
    return turns


def _with_digests(account: Account, entries: Sequence[Entry]) -> Iterator[tuple[str, Entry]]:
    """Yield each entry with a digest of its content. The file's own ids are left out, because files reuse them."""
    occurrences: Counter[str] = Counter()
    with_id: set[tuple[str, str]] = set()
    for entry in entries:
        time = entry.time and (entry.time.astimezone(UTC) if entry.time.tzinfo else entry.time).isoformat()
        content = json.dumps([account.key, entry.conversation, time, entry.speaker.casefold(), _canonical_text(entry)])
        digest = hashlib.sha256(content.encode()).hexdigest()[:32]
        if entry.source_id:
            if (digest, entry.source_id) in with_id:
                continue
            with_id.add((digest, entry.source_id))
        # "Yes" can be said twice in one minute.
        occurrences[digest] += 1
        yield f"{digest}.{occurrences[digest]}", entry


def _canonical_text(entry: Entry) -> str:
    """Normalize what saving a file again can change: whitespace, and the order of a record's keys."""
    text = entry.text
    if entry.kind is MessageKind.RECORD:
        with suppress(ValueError):
            text = json.dumps(json.loads(text), ensure_ascii=False, sort_keys=True)
    return " ".join(text.split())


def _import_export(db: Db, account: Account, export: Export, options: _ImportOptions) -> ImportResult:
    """Merge an export into a person's memory. With `options.dry_run`, nothing is written."""
    by_operator = options.verified_accounts is not None
    mappings = export_merge.map_accounts(db, export, account, options.verified_accounts)
    account_ids = export_merge.existing_account_ids(db, account, mappings.values())
    plan = export_merge.plan_merge(db, export, mappings, account_ids)
    batches = _make_batches(export_merge.messages_to_learn(plan))
    new_facts = sum(fact.id not in plan.existing_facts for fact in plan.export.facts)
    import_id = None
    if not options.dry_run and plan.fact_source_lines:
        target = export_merge.create_and_link_accounts(db, account, options.name, mappings.values())
        for linked in accounts.linked_accounts(db, target.id):
            accounts.bump_generation(db, linked.id)
        owners = {linked.id: linked for linked in accounts.linked_accounts(db, target.id)}
        stored = dict(plan.existing_messages)
        if plan.new:
            import_id = imports.create(db, target.id, ImportFormat.EXPORT)
            needed = {audience for line in plan.new for audience in (line.audience, line.said_to) if audience}
            audiences = export_inserts.map_audiences(db, export.audiences, needed)
            audiences[export_merge.PRIVATE_AUDIENCE_ID] = imports.audience_for(db, account).number
            rows = {line_id: accounts.upsert(db, mapping.account) for line_id, mapping in mappings.items()}
            stored |= export_inserts.insert_message_lines(db, plan.new, rows, audiences, import_id, options.report)
            export_inserts.link_message_lines(db, plan.export.messages, {line.id for line in plan.new}, stored)
        _add_facts(db, plan, stored, owners)
        for batch in batches:
            turns = [stored[int(turn.platform_id)] for turn in batch]
            assert import_id
            imports.queue_learning(db, turns[0].account_id, import_id, [[turn.id for turn in turns]], options.held)
        if new_facts and not by_operator:  # The operator's command syncs the graph itself.
            jobs.add(db, jobs.PURGE, accounts.random_id(), 0, [PurgePayload(sorted(owners))])
    others = [mapping for mapping in mappings.values() if by_operator and mapping.line.key != account.key]
    return ImportResult(
        added=len(plan.new),
        known=len(plan.existing_messages),
        erased=plan.erased,
        calls=_estimate_calls(batches),
        import_id=import_id,
        facts=new_facts,
        room_notes=sum(line.kind is MessageKind.ROOM_NOTE for line in plan.new),
        linked=[mapping.line.key for mapping in others if mapping.is_own],
        unlinked=[mapping.line.key for mapping in others if not mapping.keeps_audiences],
    )


def _add_facts(db: Db, plan: MergePlan, stored: Mapping[int, StoredMessage], owners: Mapping[int, AccountRow]) -> None:
    export, source_ids = plan.export, {line.id for line in plan.fact_source_lines}
    export_inserts.mark_learned(db, plan.fact_source_lines, stored, owners)
    facts = export_inserts.insert_fact_lines(db, export.facts, export.entities, plan.existing_facts, stored, owners)
    new = facts.keys() - plan.existing_facts.keys()
    sources = [
        (facts[fact.id], stored[source])
        for fact in export.facts
        for source in fact.sources
        if fact.id in new or source in source_ids
    ]
    ended = [
        (ending, facts[ending.fact], facts[ending.by_fact], stored[ending.message])
        for ending in export.endings
        if ending.message in source_ids or new & {ending.fact, ending.by_fact}
    ]
    export_inserts.link_fact_lines(db, sources, ended, owners)


def _make_batches(turns: Sequence[ImportedMessage]) -> list[list[ImportedMessage]]:
    """Group consecutive turns into batches for the learner, oldest first, so that later facts end earlier ones."""
    batches: list[list[ImportedMessage]] = []
    chars = 0
    for turn in turns:
        size = _size(turn)
        continues = batches and turn.after is batches[-1][-1]
        if not continues or len(batches[-1]) == MAX_BATCH_MESSAGES or chars + size > MAX_BATCH_CHARS:
            batches.append([])
            chars = 0
        batches[-1].append(turn)
        chars += size
    to_learn = (batch for batch in batches if any(turn.kind is not MessageKind.REPLY for turn in batch))
    return sorted(to_learn, key=lambda batch: batch[0].said_at)


def _join_batches(batches: Sequence[list[ImportedMessage]]) -> list[list[ImportedMessage]]:
    """Let short conversations share a batch, and so a model call. They must have one account and one audience."""
    joined: list[list[ImportedMessage]] = []
    for batch in batches:
        both = [*joined[-1], *batch] if joined else []
        if both and len(both) <= MAX_BATCH_MESSAGES and sum(map(_size, both)) <= MAX_BATCH_CHARS:
            joined[-1] = both
        else:
            joined.append(batch)
    return joined


def _size(turn: ImportedMessage) -> int:
    return min(len(turn.text), _REPLY_CHARS) if turn.kind is MessageKind.REPLY else len(turn.text)


def _estimate_calls(batches: Sequence[Sequence[ImportedMessage]]) -> int:
    sizes = (sum(len(turn.text) for turn in _informative_turns(batch)) for batch in batches)
    return sum(math.ceil(size / MAX_BATCH_CHARS) for size in sizes)


def _informative_turns(batch: Sequence[ImportedMessage]) -> Iterator[ImportedMessage]:
    for turn in batch:
        before = _as_message(turn.after) if turn.after else None
        if turn.kind is not MessageKind.REPLY and may_state_facts(_as_message(turn), before):
            yield turn


def _as_message(turn: ImportedMessage) -> Message:
    """Wrap a turn that is not stored yet, with placeholder ids, for `may_state_facts`."""
    return Message(
        0,
        0,
        PRIVATE_AUDIENCE,
        turn.conversation,
        turn.kind,
        turn.source_id,
        turn.speaker,
        turn.text,
        turn.said_at,
        "",
        None,
        False,
        None,
    )
