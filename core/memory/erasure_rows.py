"""Delete one batch of an erasure from the journal, and repair the facts, endings and entities that stay."""

from collections.abc import Collection, Sequence

from core.domain.accounts import USER_LABEL
from core.domain.records import Fact, Message, stating_ids
from core.memory import erasure_reach, provenance, relinking
from core.memory.erasure_rules import entity_name_without, pass_on_endings
from core.storage.journal import Db, accounts, erasure, exchanges, facts, messages, removals


def erase_messages(
    db: Db, derived: provenance.DerivedMemories, terms: set[str], reach: erasure_reach.Reach | None = None
) -> set[int]:
    """Delete messages with what was derived from them. Return the accounts whose graphs must be purged.

    `reach` is given if some texts that used the messages stay.
    """
    ids = {message.id for message in derived.messages}
    stated = erasure.facts_stated_in(db, ids)
    own_facts = [fact for fact in stated if fact.message_id in ids]
    deleted = own_facts + provenance.relink_before_erasure(db, derived)
    if reach:
        provenance.relink_dependents(db, own_facts)
        relinking.relink_survivors(db, reach)
    to_relearn = _messages_to_relearn(db, deleted, ids)
    changed_fact_ids = _delete_facts(db, [fact.id for fact in deleted], ids) | {fact.id for fact in stated}
    erasure.delete_messages(db, ids)

    had_context = messages.by_ids(db, {fact.message_id for fact in derived.context_facts})
    account_ids = sorted({message.account_id for message in [*derived.messages, *to_relearn, *had_context]})
    owners = [accounts.get(db, account_id) for account_id in account_ids]
    for owner in owners:
        facts.touch(db, owner.id, changed_fact_ids, accounts.bump_generation(db, owner.id))
    for message in to_relearn:
        messages.update_fields(db, [message.id], learned=None)
        if not message.is_channel_memory:  # A channel's messages are found and learned in batches.
            exchanges.queue_learning(db, message.account_id, message.id)
    deleted_entities = _strip_entities(db, [*stated, *derived.context_facts], terms)
    unlearned = [message.id for message in to_relearn]
    removal = removals.Removal(sorted(ids), unlearned, [fact.uuid for fact in deleted], deleted_entities)
    for owner in owners:
        removals.record(db, owner, removal)

    learned = [message for message in derived.messages if message.learned is not None]
    return {message.account_id for message in [*learned, *to_relearn, *had_context]}


def _messages_to_relearn(db: Db, deleted: Sequence[Fact], erased_ids: set[int]) -> list[Message]:
    """Return the remaining messages that state the facts, or that ended one without a new fact, oldest first.

    An edited or restated fact is learned anew, and only "sold the car" itself can then end it again.
    """
    endings = (ending for fact in deleted for ending in fact.endings if ending.by_fact == ending.fact)
    ending_ids = {ending.message_id for ending in endings if not ending.is_correction}
    remaining = messages.by_ids(db, (stating_ids(deleted) | ending_ids) - erased_ids)
    return sorted(remaining, key=lambda message: message.position)


def _delete_facts(db: Db, fact_ids: Sequence[int], message_ids: Collection[int]) -> set[int]:
    """Delete facts and pass their endings on. Return the remaining facts whose endings change."""
    erased = set(fact_ids)
    position = {fact_id: index for index, fact_id in enumerate(fact_ids)}
    endings = erasure.endings_involving(db, erased)
    # Where two chains reach the same fact, the one through the earlier of `fact_ids` wins.
    endings.sort(key=lambda ending: position.get(ending.by_fact, -1), reverse=True)
    changed = erasure.facts_ended_in(db, message_ids) | {ending.fact for ending in endings}
    for ending in pass_on_endings(endings, erased):
        facts.add_ending(
            db, ending.fact, ending.by_fact, ending.message, ending.at, ending.effective_reason, undone=ending.undone
        )
    erasure.delete_facts(db, erased)
    return changed - erased


def _strip_entities(db: Db, affected: Sequence[Fact], terms: set[str]) -> list[str]:
    """Remove erased words from the facts' entities, and return those that were deleted because no fact is left.

    Attributes may come from any message, so all are cleared.
    """
    uuids = {uuid for fact in affected for uuid in (fact.subject, fact.object)}
    remaining = erasure.prune_entities(db, uuids)
    for entity in remaining:
        name = entity.name
        if name != USER_LABEL and provenance.has_copied_terms(name, [], terms):
            name = entity_name_without(name, [fact.text for fact in erasure.facts_about(db, entity.uuid)], terms)
        if name != entity.name or entity.attributes:
            erasure.strip_entity(db, entity.uuid, name)
    return sorted(uuids - {entity.uuid for entity in remaining})
