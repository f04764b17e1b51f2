"""Import Whilom's own export: choose the accounts that receive it, and add the messages and facts that are new."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

from core.domain.accounts import Account
from core.domain.audience import RoomKind
from core.domain.errors import InputError
from core.domain.export import AccountLine, Export, MessageLine
from core.domain.jobs import PurgePayload
from core.domain.records import LEARNABLE_KINDS, AccountRow, MessageKind
from core.memory.transfer import export_writer
from core.memory.transfer.batches import estimate_calls, make_batches
from core.memory.transfer.contents import ImportFormat, ImportResult
from core.storage.journal import Db, accounts, export_inserts, export_rows, imports, jobs, links
from core.storage.journal.export_inserts import StoredFact
from core.storage.journal.export_rows import StoredMessage
from core.storage.journal.imports import ImportedMessage, ProgressCallback

_PRIVATE_AUDIENCE_ID = -1
"""A placeholder audience id for messages that become private to the person."""


@dataclass(frozen=True)
class _AccountMapping:
    """An account in an export, and the account in this installation that receives its memories."""

    line: AccountLine
    account: Account
    keeps_audiences: bool

    @property
    def is_own(self) -> bool:
        return self.account.key == self.line.key


@dataclass(frozen=True)
class _MergePlan:
    """What an export adds to a person's memory. Existing rows stay as they are, and erased ones are not restored."""

    export: Export
    """The export without what must not be imported, and with the audiences that its messages get here."""
    existing_messages: Mapping[int, StoredMessage]
    existing_facts: Mapping[int, StoredFact]
    new: list[MessageLine]
    fact_source_lines: list[MessageLine]
    """The messages whose facts are imported: new ones, and those that are learned in the file but not yet here."""
    erased: int


def merge_export(
    db: Db,
    account: Account,
    export: Export,
    verified_accounts: Collection[Account] | None,
    report: ProgressCallback,
    *,
    name: str,
    dry_run: bool,
    held: bool,
) -> ImportResult:
    """Add an export to a person's memory. `store_import` describes the arguments."""
    by_operator = verified_accounts is not None
    mappings = _map_accounts(db, export, account, verified_accounts)
    plan = _plan_merge(db, export, mappings, _existing_account_ids(db, account, mappings.values()))
    batches = make_batches(_messages_to_learn(plan))
    new_facts = sum(fact.id not in plan.existing_facts for fact in plan.export.facts)
    import_id = None
    if not dry_run and plan.fact_source_lines:
        target = _create_and_link_accounts(db, account, name, mappings.values())
        for linked in accounts.linked_accounts(db, target.id):
            accounts.bump_generation(db, linked.id)
        owners = {linked.id: linked for linked in accounts.linked_accounts(db, target.id)}
        stored = dict(plan.existing_messages)
        if plan.new:
            import_id = imports.create(db, target.id, ImportFormat.EXPORT)
            needed = {audience for line in plan.new for audience in (line.audience, line.said_to) if audience}
            audiences = export_inserts.map_audiences(db, export.audiences, needed)
            audiences[_PRIVATE_AUDIENCE_ID] = imports.audience_for(db, account).number
            rows = {line_id: accounts.upsert(db, mapping.account) for line_id, mapping in mappings.items()}
            stored |= export_inserts.insert_message_lines(db, plan.new, rows, audiences, import_id, report)
            export_inserts.link_message_lines(db, plan.export.messages, {line.id for line in plan.new}, stored)
            export_inserts.insert_reminders(db, plan.new, stored, owners)
        _add_facts(db, plan, stored, owners)
        for batch in batches:
            turns = [stored[int(turn.platform_id)] for turn in batch]
            assert import_id
            imports.queue_learning(db, turns[0].account_id, import_id, [[turn.id for turn in turns]], held)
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


def _add_facts(db: Db, plan: _MergePlan, stored: Mapping[int, StoredMessage], owners: Mapping[int, AccountRow]) -> None:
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


def _map_accounts(
    db: Db, export: Export, target: Account, verified_accounts: Collection[Account] | None
) -> dict[int, _AccountMapping]:
    """Choose the account that receives each of the export's accounts, by the id of its line.

    `verified_accounts` holds the accounts that the operator has verified as the person's, and is None for an import
    from the chat. The file alone is never enough to link someone who already has memories here.
    """
    keys = [line.key for line in export.accounts]
    for account in verified_accounts or ():
        if account.key not in keys:
            raise InputError(f"--link: the export has no account {account.key}. It has {', '.join(keys)}.")
    main_key = target.key if target.key in keys else keys[0]
    existing = accounts.find(db, target)
    person_keys = {target.key}
    if existing:
        person_keys.update(linked.key for linked in accounts.linked_accounts(db, existing.id))
    by_operator = verified_accounts is not None
    person_keys |= {account.key for account in verified_accounts or ()}
    if by_operator and main_key == target.key and all(row.key in person_keys for row in accounts.list_all(db)):
        person_keys.update(keys)
    mappings = {}
    for line in export.accounts:
        account = Account.from_key(line.key) if line.key in person_keys else target
        mappings[line.id] = _AccountMapping(
            line, account, by_operator and (line.key == main_key or line.key in person_keys)
        )
    return mappings


def _existing_account_ids(db: Db, target: Account, mappings: Collection[_AccountMapping]) -> set[int]:
    """Return the ids of the existing accounts that are, or will be, the person's."""
    rows = filter(
        None, (accounts.find(db, account) for account in {target, *(mapping.account for mapping in mappings)})
    )
    return {linked.id for row in rows for linked in accounts.linked_accounts(db, row.id)}


def _create_and_link_accounts(db: Db, target: Account, name: str, mappings: Collection[_AccountMapping]) -> AccountRow:
    """Create and link the accounts. The export fills in only the profile fields that are empty."""
    for mapping in mappings:
        row = accounts.upsert(db, mapping.account)
        if mapping.keeps_audiences:
            profile = {"name": mapping.line.name if mapping.is_own else name, "locale": mapping.line.locale}
            accounts.upsert(
                db, mapping.account, **{field: value for field, value in profile.items() if not getattr(row, field)}
            )
            if mapping.line.zone and not row.zone:
                accounts.update_fields(db, [row.id], zone=mapping.line.zone, zone_chosen=mapping.line.zone_chosen)
        if mapping.account != target:
            links.link_accounts(db, accounts.upsert(db, target).id, row.id)
    return accounts.upsert(db, target)


def _plan_merge(
    db: Db, export: Export, mappings: Mapping[int, _AccountMapping], account_ids: Collection[int]
) -> _MergePlan:
    by_key = export_rows.messages_by_export_key(db, account_ids)
    recorded_keys = export_rows.recorded_export_keys(db, account_ids)
    existing = {line.id: by_key[line.key] for line in export.messages if line.key in by_key}
    erased = {line.id for line in export.messages if line.key in recorded_keys and line.id not in existing}
    skipped = export_writer.with_dependents(export, erased) - existing.keys()
    unlearned = export_inserts.unlearned_texts(db, account_ids)
    fact_source_ids = {
        line.id
        for line in export.messages
        if line.id not in existing or (line.learned and unlearned.get(existing[line.id].id) == line.text)
    }
    by_text = export_inserts.facts_by_text(db, account_ids)
    existing_facts = {fact.id: stored for fact in export.facts if (stored := by_text.get((fact.text, fact.learned_at)))}
    skipped_facts = {
        fact.id for fact in export.facts if fact.id not in existing_facts and fact.message not in fact_source_ids
    }
    pruned = export_writer.prune_export(export, skipped, skipped_facts)
    messages = [_assign_audience(line, mappings[line.account], export) for line in pruned.messages]
    return _MergePlan(
        export=replace(pruned, messages=messages),
        existing_messages=existing,
        existing_facts=existing_facts,
        new=[line for line in messages if line.id not in existing],
        fact_source_lines=[line for line in messages if line.id in fact_source_ids],
        erased=len(skipped),
    )


def _messages_to_learn(merge: _MergePlan) -> list[ImportedMessage]:
    """Return the new messages that still need learning, each with its line's id as `platform_id`.

    Messages that came from an imported file are chained into conversations. Live messages are learned one by one.
    """
    turns: list[ImportedMessage] = []
    previous: MessageLine | None = None
    for line in merge.new:
        from_file = bool(line.speaker) or line.kind in (MessageKind.DOCUMENT, MessageKind.RECORD)
        follows = from_file and previous is not None and _conversation_key(previous) == _conversation_key(line)
        needs_learning = line.indexed and line.kind in LEARNABLE_KINDS and not line.learned
        if needs_learning or (follows and line.kind is MessageKind.REPLY):
            after = turns[-1] if follows else None
            turn = ImportedMessage(
                str(line.id), line.conversation, line.kind, line.source_id, line.speaker, line.text, line.time, after
            )
            turns.append(turn)
        previous = line if from_file and turns and turns[-1].platform_id == str(line.id) else None
    return turns


def _conversation_key(line: MessageLine) -> tuple[int, int, str]:
    return line.account, line.audience, line.conversation


def _assign_audience(line: MessageLine, mapping: _AccountMapping, export: Export) -> MessageLine:
    if mapping.keeps_audiences and mapping.is_own:
        return line
    line = replace(
        line, platform_id=None, parts=(), copies=(), reminder=line.reminder and replace(line.reminder, dm=None)
    )
    if not mapping.keeps_audiences:
        line = replace(line, audience=_PRIVATE_AUDIENCE_ID, said_to=None)
        return replace(line, kind=MessageKind.NOTE, indexed=True) if line.kind is MessageKind.ROOM_NOTE else line
    was_private = export.audiences[line.audience - 1].kind is RoomKind.DM
    return replace(line, audience=_PRIVATE_AUDIENCE_ID) if was_private else line
