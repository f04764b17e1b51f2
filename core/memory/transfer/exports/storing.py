"""Adding an export to a person's memory, in one transaction."""

from collections.abc import Mapping

from core.domain.accounts import Account
from core.domain.jobs import PurgePayload
from core.domain.records import AccountRow, MessageKind
from core.memory.transfer.batches import estimate_calls, make_batches
from core.memory.transfer.contents import ImportFormat
from core.memory.transfer.exports import homes, merging
from core.memory.transfer.exports.merging import MergePlan
from core.memory.transfer.terms import ImportOptions, ImportResult
from core.storage.journal import Db, accounts, imports, jobs
from core.storage.journal.exports import adding, placing
from core.storage.journal.exports.ledger import StoredMessage
from core.storage.journal.exports.lines import Export


def import_export(db: Db, account: Account, export: Export, terms: ImportOptions) -> ImportResult:
    """With `terms.dry_run` it only reads."""
    chosen = homes.map_accounts(db, export, account, terms.vouched)
    merge = merging.plan_merge(db, export, chosen, homes.existing_account_ids(db, account, chosen.values()))
    batches = make_batches(merging.messages_to_learn(merge))
    import_id = None
    new_facts = sum(fact.id not in merge.known_facts for fact in merge.export.facts)
    if not terms.dry_run and merge.fact_source_lines:
        target = homes.create_and_link_accounts(db, account, terms.name, chosen.values())
        for number in accounts.linked_accounts(db, target.id):
            accounts.bump_generation(db, number.id)
        owners = {each.id: each for each in accounts.linked_accounts(db, target.id)}
        stored = dict(merge.known)
        if merge.new:
            import_id = imports.create(db, target.id, ImportFormat.EXPORT)
            needed = {number for line in merge.new for number in (line.audience, line.said_to) if number}
            audiences = placing.map_audiences(db, export.audiences, needed)
            audiences[merging.PRIVATE_AUDIENCE_ID] = imports.audience_for(db, account).number
            rows = {number: accounts.upsert(db, home.account) for number, home in chosen.items()}
            stored |= adding.insert_message_lines(db, merge.new, rows, audiences, import_id, terms.report)
            adding.link_message_lines(db, merge.export.messages, {line.id for line in merge.new}, stored)
        _add_graph(db, merge, stored, owners)
        for batch in batches:
            turns = [stored[int(turn.platform_id)] for turn in batch]
            assert import_id
            imports.queue_learning(db, turns[0].account_id, import_id, [[turn.id for turn in turns]], terms.held)
        if new_facts and terms.vouched is None:  # The operator's command writes the graph itself.
            jobs.add(db, jobs.PURGE, accounts.random_id(), 0, [PurgePayload(sorted(owners))])
    others = [home for home in chosen.values() if home.line.key != account.key and terms.vouched is not None]
    return ImportResult(
        len(merge.new),
        len(merge.known),
        merge.erased,
        estimate_calls(batches),
        import_id,
        facts=new_facts,
        room_notes=sum(line.kind is MessageKind.ROOM_NOTE for line in merge.new),
        linked=[home.line.key for home in others if home.is_own],
        unlinked=[home.line.key for home in others if not home.keeps_audiences],
    )


def _add_graph(db: Db, merge: MergePlan, stored: Mapping[int, StoredMessage], owners: Mapping[int, AccountRow]) -> None:
    export, taught = merge.export, {line.id for line in merge.fact_source_lines}
    adding.mark_learned(db, merge.fact_source_lines, stored, owners)
    facts = adding.insert_fact_lines(db, export.facts, export.entities, merge.known_facts, stored, owners)
    new = facts.keys() - merge.known_facts.keys()
    sources = [(facts[f.id], stored[m]) for f in export.facts for m in f.sources if f.id in new or m in taught]
    ended = [
        (ending, facts[ending.fact], facts[ending.by_fact], stored[ending.message])
        for ending in export.endings
        if ending.message in taught or new & {ending.fact, ending.by_fact}
    ]
    adding.link_fact_lines(db, sources, ended, owners)
