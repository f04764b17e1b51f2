"""Store a parsed file in a person's memory, and queue its messages for learning in batches."""

import asyncio
import hashlib
import json
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime, tzinfo

from core.domain.accounts import Account
from core.domain.clock import find_zone, now
from core.domain.errors import SourcesChanged
from core.domain.export import Export
from core.domain.jobs import PurgePayload
from core.domain.records import AccountRow, MessageKind
from core.memory.transfer import export_merge
from core.memory.transfer.batches import estimate_calls, join_batches, make_batches
from core.memory.transfer.contents import Entry, ImportFormat, ParsedFile, ignore_progress
from core.memory.transfer.export_merge import MergePlan
from core.storage.journal import Db, Journal, accounts, export_inserts, imports, jobs
from core.storage.journal.export_rows import StoredMessage
from core.storage.journal.imports import ImportedMessage, ProgressCallback

_ALREADY_IN_ORDER = (ImportFormat.CHATGPT, ImportFormat.CLAUDE, ImportFormat.AI_STUDIO)
"""A reply in these can be dated before its question."""
_WITHOUT_CONVERSATION_IDS = (ImportFormat.WHATSAPP, ImportFormat.MESSENGER, ImportFormat.GEMINI)
"""Their conversations are told apart by file names or the like, which change from one export to the next."""


@dataclass(frozen=True, kw_only=True)
class _ImportOptions:
    """The keyword arguments of `store_import`, which describes them."""

    name: str
    dry_run: bool
    held: bool
    verified_accounts: Collection[Account] | None
    report: ProgressCallback
    import_id: int | None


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

    def __add__(self, later: "ImportResult") -> "ImportResult":
        """Combine the results of two parts of one file."""
        counts = {name: getattr(self, name) + getattr(later, name) for name in ("added", "known", "erased", "calls")}
        return replace(later, **counts)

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
    import_id: int | None = None,
) -> ImportResult:
    """Add a parsed file to a person's memory, in one transaction and without duplicates.

    `zone` applies to times that have none, and `name` to an account that is new. With `dry_run`, nothing is stored and
    the result says what a real run would do. With `held`, learning waits for the person's consent.
    Only the operator passes `verified_accounts`: an export then keeps its audiences, and these accounts in it are
    linked with the person. A later part of a file is added to the first part's `import_id`.
    """
    options = _ImportOptions(
        name=name, dry_run=dry_run, held=held, verified_accounts=verified_accounts, report=report, import_id=import_id
    )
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
        to_learn = [] if contents.format is ImportFormat.MEM0 else new
        batches = await asyncio.to_thread(join_batches, await asyncio.to_thread(make_batches, to_learn))
        calls = await asyncio.to_thread(estimate_calls, batches)
        import_id = options.import_id
        if new and not options.dry_run:
            rows = await journal.read(imports.to_rows, new)
            plan = imports.ImportPlan(
                account,
                options.name,
                contents.format,
                zone,
                new,
                rows,
                batches,
                seen,
                options.held,
                import_id,
                not to_learn,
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
        is_named = entry.speaker and contents.format not in _WITHOUT_CONVERSATION_IDS
        content = [
            owner,
            entry.conversation if is_named else "",
            time,
            entry.speaker.casefold(),
            _canonical_text(entry),
        ]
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


def _import_export(db: Db, account: Account, export: Export, options: _ImportOptions) -> ImportResult:
    """Merge an export into a person's memory. With `options.dry_run`, nothing is written."""
    by_operator = options.verified_accounts is not None
    mappings = export_merge.map_accounts(db, export, account, options.verified_accounts)
    account_ids = export_merge.existing_account_ids(db, account, mappings.values())
    plan = export_merge.plan_merge(db, export, mappings, account_ids)
    batches = make_batches(export_merge.messages_to_learn(plan))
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
            export_inserts.insert_reminders(db, plan.new, stored, owners)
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
        calls=estimate_calls(batches),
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
