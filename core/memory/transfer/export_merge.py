"""Plan the import of an export: which accounts receive it, and which of its messages and facts are new."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

from core.domain.accounts import Account
from core.domain.audience import RoomKind
from core.domain.errors import InputError
from core.domain.export import AccountLine, Export, MessageLine
from core.domain.records import LEARNABLE_KINDS, AccountRow, MessageKind
from core.memory.transfer import export_writer
from core.storage.journal import Db, accounts, export_inserts, export_rows, links
from core.storage.journal.export_inserts import StoredFact
from core.storage.journal.export_rows import StoredMessage
from core.storage.journal.imports import ImportedMessage

PRIVATE_AUDIENCE_ID = -1
"""A placeholder audience id for messages that become private to the person."""


@dataclass(frozen=True)
class AccountMapping:
    """An account in an export, and the account in this installation that receives its memories."""

    line: AccountLine
    account: Account
    keeps_audiences: bool

    @property
    def is_own(self) -> bool:
        return self.account.key == self.line.key


def map_accounts(
    db: Db, export: Export, target: Account, verified_accounts: Collection[Account] | None
) -> dict[int, AccountMapping]:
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
        mappings[line.id] = AccountMapping(
            line, account, by_operator and (line.key == main_key or line.key in person_keys)
        )
    return mappings


def existing_account_ids(db: Db, target: Account, mappings: Collection[AccountMapping]) -> set[int]:
    """Return the ids of the existing accounts that are, or will be, the person's."""
    rows = filter(
        None, (accounts.find(db, account) for account in {target, *(mapping.account for mapping in mappings)})
    )
    return {linked.id for row in rows for linked in accounts.linked_accounts(db, row.id)}


def create_and_link_accounts(db: Db, target: Account, name: str, mappings: Collection[AccountMapping]) -> AccountRow:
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


@dataclass(frozen=True)
class MergePlan:
    """What an export adds to a person's memory. Existing rows stay as they are, and erased ones are not restored."""

    export: Export
    """The export without what must not be imported, and with the audiences that its messages get here."""
    existing_messages: Mapping[int, StoredMessage]
    existing_facts: Mapping[int, StoredFact]
    new: list[MessageLine]
    fact_source_lines: list[MessageLine]
    """The messages whose facts are imported: new ones, and those that are learned in the file but not yet here."""
    erased: int


def plan_merge(
    db: Db, export: Export, mappings: Mapping[int, AccountMapping], account_ids: Collection[int]
) -> MergePlan:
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
    return MergePlan(
        export=replace(pruned, messages=messages),
        existing_messages=existing,
        existing_facts=existing_facts,
        new=[line for line in messages if line.id not in existing],
        fact_source_lines=[line for line in messages if line.id in fact_source_ids],
        erased=len(skipped),
    )


def messages_to_learn(merge: MergePlan) -> list[ImportedMessage]:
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


def _assign_audience(line: MessageLine, mapping: AccountMapping, export: Export) -> MessageLine:
    if mapping.keeps_audiences and mapping.is_own:
        return line
    line = replace(
        line, platform_id=None, parts=(), copies=(), reminder=line.reminder and replace(line.reminder, dm=None)
    )
    if not mapping.keeps_audiences:
        line = replace(line, audience=PRIVATE_AUDIENCE_ID, said_to=None)
        return replace(line, kind=MessageKind.NOTE, indexed=True) if line.kind is MessageKind.ROOM_NOTE else line
    was_private = export.audiences[line.audience - 1].kind is RoomKind.DM
    return replace(line, audience=PRIVATE_AUDIENCE_ID) if was_private else line
