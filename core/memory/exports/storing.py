"""Adding an export to a person's memory, in one transaction."""

from collections.abc import Mapping

from core.identity import Account
from core.journal import Db, accounts, imports, jobs
from core.journal.exports import adding, placing
from core.journal.exports.ledger import Stored
from core.journal.exports.lines import Export
from core.journal.records import AccountRow, Kind
from core.memory.exports import homes, merging
from core.memory.exports.merging import Merge
from core.memory.imports.batches import batches_of, calls_for
from core.memory.imports.contents import Format
from core.memory.imports.terms import Outcome, Terms


def add(db: Db, account: Account, export: Export, terms: Terms) -> Outcome:
    """With `terms.dry_run` it only reads."""
    chosen = homes.choose(db, export, account, terms.vouched)
    merge = merging.plan(db, export, chosen, homes.existing(db, account, chosen.values()))
    batches = batches_of(merging.to_learn(merge))
    import_id = None
    new_facts = sum(fact.id not in merge.known_facts for fact in merge.export.facts)
    if not terms.dry_run and merge.taught:
        target = homes.settle(db, account, terms.name, chosen.values())
        for number in accounts.of_person(db, target.id):
            accounts.start_generation(db, number.id)
        owners = {each.id: each for each in accounts.of_person(db, target.id)}
        stored = dict(merge.known)
        if merge.new:
            import_id = imports.begin(db, target.id, Format.EXPORT)
            needed = {number for line in merge.new for number in (line.audience, line.said_to) if number}
            audiences = placing.place(db, export.audiences, needed)
            audiences[merging.PRIVATE] = imports.audience_for(db, account).number
            rows = {number: accounts.meet(db, home.account) for number, home in chosen.items()}
            stored |= adding.add_messages(db, merge.new, rows, audiences, import_id, terms.report)
            adding.link_messages(db, merge.export.messages, {line.id for line in merge.new}, stored)
        _add_graph(db, merge, stored, owners)
        for batch in batches:
            turns = [stored[int(turn.platform_id)] for turn in batch]
            assert import_id
            imports.queue_learning(db, turns[0].account_id, import_id, [[turn.id for turn in turns]], terms.held)
        if new_facts and terms.vouched is None:  # The operator's command writes the graph itself.
            jobs.add(db, jobs.PURGE, accounts.fresh(), 0, [{"graphs": sorted(owners)}])
    others = [home for home in chosen.values() if home.line.key != account.key and terms.vouched is not None]
    return Outcome(
        len(merge.new),
        len(merge.known),
        merge.erased,
        calls_for(batches),
        import_id,
        facts=new_facts,
        room_notes=sum(line.kind is Kind.ROOM_NOTE for line in merge.new),
        linked=[home.line.key for home in others if home.is_own],
        unlinked=[home.line.key for home in others if not home.keeps_audiences],
    )


def _add_graph(db: Db, merge: Merge, stored: Mapping[int, Stored], owners: Mapping[int, AccountRow]) -> None:
    export, taught = merge.export, {line.id for line in merge.taught}
    adding.mark_learned(db, merge.taught, stored, owners)
    facts = adding.add_facts(db, export.facts, export.entities, merge.known_facts, stored, owners)
    new = facts.keys() - merge.known_facts.keys()
    sources = [(facts[f.id], stored[m]) for f in export.facts for m in f.sources if f.id in new or m in taught]
    ended = [
        (ending, facts[ending.fact], facts[ending.by_fact], stored[ending.message])
        for ending in export.endings
        if ending.message in taught or new & {ending.fact, ending.by_fact}
    ]
    adding.link_facts(db, sources, ended, owners)
