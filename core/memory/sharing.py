"""Change who may hear a memory: share it, make it private, or link two accounts so that they share one memory.

Each public function is one transaction.
"""

from core.domain.audience import Audience, RoomKind, may_use
from core.domain.channels import ModerationAction
from core.domain.jobs import Targets
from core.domain.memories import AudienceChange, MemoryRefusal, Reason, Scope
from core.domain.records import BOT_KINDS, AccountRow, Fact, Message, MessageKind
from core.memory import lookup, provenance
from core.memory.erasure import queue_erasure
from core.storage.journal import Db, accounts, confirmations, edits, facts, jobs, links, messages, moderation, rooms
from core.storage.journal.schema import extraction_sources


def share(db: Db, scope: Scope, memory_id: str) -> AudienceChange:
    scope.require_stored()
    entry, source = lookup.select_one(db, scope, memory_id)
    if source.kind is MessageKind.ROOM_NOTE:
        if not scope.moderator:
            raise MemoryRefusal(Reason.ONLY_A_MODERATOR_MAY_SHARE_A_ROOM_NOTE)
        if not scope.room.space or source.audience.space != scope.room.space:
            raise MemoryRefusal(Reason.NOWHERE_TO_SHARE_FROM_HERE)
        moderation.record(db, scope, ModerationAction.SHARED_NOTE, source.account_id, room=False)
        return _move_room_note(db, source, rooms.workspace_audience(db, source.audience.space))
    _require_shareable(scope, source, memory_id)
    audience = _wider_audience(db, scope.room)
    if may_use(source.audience, audience):
        return AudienceChange(entry, audience)
    _require_answered(db, [source])
    if isinstance(entry, Fact):  # Only the fact is shared, and not the rest of its message.
        provenance.copy_fact_to_note(db, entry, source, audience, [source.id])
    else:
        _share_message(db, entry, audience)
    left_earlier_room = source.audience.kind is not RoomKind.UNKNOWN and not may_use(audience, source.audience)
    return AudienceChange(entry, audience, left_earlier_room)


def make_private(db: Db, scope: Scope, memory_id: str) -> AudienceChange:
    """Make a memory private, with every reply that used it and every fact that took words from it."""
    entry, source = lookup.select_one(db, scope, memory_id)
    if source.kind is MessageKind.ROOM_NOTE:
        lookup.require_note_rights(db, scope, source)
        return _move_room_note(db, source, rooms.original_audience(db, source))
    stating = messages.by_ids(db, entry.sources) if isinstance(entry, Fact) else [source]
    _require_answered(db, stating)
    private = rooms.private_audience(db)
    terms = provenance.own_terms(db, stating)
    derived = provenance.derived_from(db, [message.id for message in stating], terms)
    for fact in derived.facts:
        [fact_source] = messages.by_ids(db, [fact.message_id])
        if not fact_source.audience.is_private:
            provenance.copy_fact_to_note(db, fact, fact_source, private, [fact_source.id])
    edits.change_audience(db, [message for message in derived.messages if not message.audience.is_private], private)
    return AudienceChange(entry, private)


def link(db: Db, scope: Scope, code: str) -> AccountRow | Reason:
    """Link with the account that made the code. A refusal is returned, not raised, so that a wrong try is committed."""
    if not scope.room.is_private:
        links.redeem_code(db, scope.account_id, code)
        return Reason.LINK_CODE_WAS_SEEN_BY_OTHERS
    if not links.has_attempts_left(db, scope.account_id):
        return Reason.TOO_MANY_WRONG_LINK_CODES
    other_id = links.redeem_code(db, scope.account_id, code)
    if other_id is None:
        return Reason.LINK_CODE_IS_WRONG
    if other_id == scope.account_id:
        return Reason.LINK_CODE_IS_THIS_ACCOUNTS_OWN
    links.link_accounts(db, scope.account_id, other_id)
    return accounts.get(db, other_id)


def unlink(db: Db, scope: Scope) -> str:
    """Separate the account from the others. Returns the lane of the erasure of what each side took from the other."""
    account_ids = accounts.linked_ids(db, scope.account_id)
    if len(account_ids) < 2:
        raise MemoryRefusal(Reason.ACCOUNT_IS_NOT_LINKED)
    for account_id in account_ids:  # An open question may name the other account's memories.
        confirmations.drop(db, account_id)
    return queue_erasure(db, Targets(messages=links.unlink_account(db, scope.account_id), strict=True))


def _require_shareable(scope: Scope, source: Message, memory_id: str) -> None:
    if source.kind in BOT_KINDS or source.fleeting:
        raise MemoryRefusal(Reason.CANNOT_BE_SHARED, id=memory_id)
    if source.kind is MessageKind.FORWARDED or (source.kind is MessageKind.HEARD and not source.import_id):
        raise MemoryRefusal(Reason.CANNOT_SHARE_OTHER_PEOPLES_WORDS, id=memory_id)
    if source.account_id != scope.account_id:
        raise MemoryRefusal(Reason.CANNOT_SHARE_FROM_A_LINKED_ACCOUNT, id=memory_id)


def _require_answered(db: Db, moved: list[Message]) -> None:
    """A turn takes its audience from its message, so an unanswered one made private would get all of the memory."""
    if jobs.unanswered(db, {message.account_id for message in moved}) & {message.id for message in moved}:
        raise MemoryRefusal(Reason.MESSAGE_IS_STILL_BEING_ANSWERED)


def _wider_audience(db: Db, room: Audience) -> Audience:
    """Sharing from a room shares with that room, and sharing from a DM shares with the DM's workspace."""
    if room.kind is RoomKind.UNKNOWN or (room.is_private and not room.space):
        raise MemoryRefusal(Reason.NOWHERE_TO_SHARE_FROM_HERE)
    return rooms.workspace_audience(db, room.space) if room.is_private else room


def _share_message(db: Db, message: Message, audience: Audience) -> None:
    """Facts that took words from earlier turns, which the new audience may not hear, keep their old audience."""
    context = messages.by_ids(db, messages.sources_of(db, extraction_sources, message.id))
    hidden_terms = provenance.own_terms(db, [turn for turn in context if not may_use(turn.audience, audience)])
    for fact in facts.by_primary_source(db, [message.id]):
        if provenance.has_copied_terms(provenance.full_fact_text(fact), [message.text], hidden_terms):
            provenance.copy_fact_to_note(db, fact, message, message.audience, [message.id])
    edits.change_audience(db, [message], audience)


def _move_room_note(db: Db, note: Message, audience: Audience) -> AudienceChange:
    """When a note returns to its room, replies that used it elsewhere in the workspace become private."""
    replies = messages.by_ids(db, messages.dependents(db, [note.id]))
    edits.change_audience(db, [note], audience)
    if audience.number != rooms.workspace_audience(db, audience.space).number:
        public = [reply for reply in replies if not reply.audience.is_private]
        edits.change_audience(db, public, rooms.private_audience(db))
    return AudienceChange(note, audience)
