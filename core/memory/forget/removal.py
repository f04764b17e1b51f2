"""Taking messages out of the journal, with all that was made of them. Each function is one transaction."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from core.identity import USER_LABEL
from core.journal import Db, accounts, erasure, exchanges, facts, messages
from core.journal.erasure import Targets
from core.journal.records import Entity, Fact
from core.memory.provenance import carriers, lenders, traces
from core.memory.provenance.rewording import as_note

AT_ONCE = 200
"""Messages in one transaction, so that other people's messages are stored in between."""


@dataclass(frozen=True)
class Portion:
    """Some of the messages that were asked for."""

    roots: list[int]
    terms: set[str]
    dependents: list[int]
    """The latest first: one that outlived its source could no longer be traced."""


def in_messages(db: Db, targets: Targets) -> Targets:
    """A fact is erased by erasing each message that states it. Their other facts are kept, as notes."""
    erased = facts.by_ids(db, targets.facts)
    stating = {source for fact in erased for source in fact.sources} - set(targets.messages)
    # A fact that was shared is worded by a note, which goes with the message.
    going = stating | messages.dependents(db, stating)
    kept = [f for f in erasure.facts_stated_in(db, stating) if f.message_id in going and f.id not in targets.facts]
    worded = {message.id: message for message in messages.by_ids(db, {fact.message_id for fact in kept})}
    for fact in kept:
        if fact.message_id not in targets.messages:
            as_note(db, fact, worded[fact.message_id], worded[fact.message_id].audience)
    return erasure.with_own_accounts(db, replace(targets, facts=(), messages=sorted({*targets.messages, *stating})))


def next_portion(db: Db, targets: Targets) -> Portion | None:
    roots = messages.by_ids(db, erasure.next_messages(db, targets, AT_ONCE))
    if not roots:
        return None
    ids = [root.id for root in roots]
    return Portion(ids, traces.telling(root.text for root in roots), sorted(messages.dependents(db, ids), reverse=True))


def remove(db: Db, ids: Collection[int], terms: set[str]) -> set[int]:
    """Delete these, with their dependents and their facts. Returns the accounts whose graphs have to follow."""
    carrying = carriers.of(db, ids, terms)
    going, readers = carrying.messages, carrying.readers
    ids = {message.id for message in going}
    stated = erasure.facts_stated_in(db, ids)
    gone = [fact for fact in stated if fact.message_id in ids] + lenders.bridge(db, carrying)
    learned_again = messages.by_ids(db, {source for fact in gone for source in fact.sources} - ids)
    changed = erasure.pass_endings_on(db, [fact.id for fact in gone], ids) | {fact.id for fact in stated}
    erasure.delete_messages(db, ids)

    revisions = {each: accounts.start_generation(db, each) for each in sorted({m.account_id for m in going})}
    for account_id, revision in revisions.items():
        facts.touch(db, account_id, changed, revision)
    for message in learned_again:
        messages.change(db, [message.id], learned=None)
        exchanges.queue_learning(db, message.account_id, message.id)
    _strip_entities(db, [*stated, *readers], terms)
    read_them = messages.by_ids(db, {fact.message_id for fact in readers})
    return {m.account_id for m in going if m.learned is not None} | {m.account_id for m in learned_again + read_them}


def _strip_entities(db: Db, touched: Sequence[Fact], terms: set[str]) -> None:
    """An entity is named as it was first, and its attributes come from any message."""
    for entity in erasure.prune_entities(db, {end for fact in touched for end in (fact.subject, fact.object)}):
        name = _name_without(db, entity, terms)
        if name != entity.name or entity.attributes:
            erasure.strip_entity(db, entity.uuid, name)


def _name_without(db: Db, entity: Entity, terms: set[str]) -> str:
    if entity.name == USER_LABEL or not traces.carries(entity.name, [], terms):
        return entity.name
    about = erasure.facts_about(db, entity.uuid)
    unsupported = terms - traces.telling(fact.text for fact in about)
    kept = [word for word in entity.name.split() if not traces.carries(word, [], unsupported)]
    return " ".join(kept) or about[0].text[:200]
