"""Giving a memory a wider or a narrower audience, at its owner's command. Each function is one transaction."""

from core.domain.audience import Audience, may_use
from core.domain.records import Fact, Message, MessageKind
from core.memory import provenance
from core.memory.provenance import copy_fact_to_note
from core.storage.journal import Db, accounts, facts, messages, rooms
from core.storage.journal.schema import extraction_sources


def share_memory(db: Db, entry: Message | Fact, audience: Audience) -> None:
    """Only the memory itself: not the rest of a fact's message, nor what a message's facts took from its context."""
    if isinstance(entry, Fact):
        [worded] = messages.by_ids(db, [entry.message_id])
        copy_fact_to_note(db, entry, worded, audience, [worded.id])
        return
    context = messages.by_ids(db, messages.sources_of(db, extraction_sources, entry.id))
    unheard = provenance.distinctive_terms(each.text for each in context if not may_use(each.audience, audience))
    for fact in facts.by_primary_source(db, [entry.id]):
        if provenance.has_copied_terms(provenance.full_fact_text(fact), [entry.text], unheard):
            copy_fact_to_note(db, fact, entry, entry.audience, [entry.id])
    _move(db, [entry], audience)


def make_private(db: Db, stating: list[Message]) -> None:
    """With every reply that drew on them, and every fact that took words from them."""
    private = rooms.private_audience(db)
    carrying = provenance.derived_from(
        db, [message.id for message in stating], provenance.distinctive_terms(each.text for each in stating)
    )
    for fact in carrying.facts:
        [worded] = messages.by_ids(db, [fact.message_id])
        if not worded.audience.is_private:
            copy_fact_to_note(db, fact, worded, private, [worded.id])
    _move(db, [message for message in carrying.messages if not message.audience.is_private], private)


def move_room_note(db: Db, note: Message, audience: Audience) -> None:
    """A reply that drew on it while it was the whole workspace's is not used in any room again."""
    assert note.kind is MessageKind.ROOM_NOTE
    drew = messages.by_ids(db, messages.dependents(db, [note.id]))
    _move(db, [note], audience)
    if audience.number != rooms.workspace_audience(db, audience.space).number:
        _move(db, [reply for reply in drew if not reply.audience.is_private], rooms.private_audience(db))


def _move(db: Db, moved: list[Message], audience: Audience) -> None:
    messages.set_audience(db, [message.id for message in moved], audience)
    for account_id in sorted({message.account_id for message in moved}):
        accounts.bump_generation(db, account_id)
