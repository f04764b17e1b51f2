"""Decide what a person's request to forget covers, and ask them first. `core.memory.erasure` then does the erasing.

Each public function is one transaction. Those that start an erasure return its lane, by which to wait for it.
"""

from collections.abc import Collection, Sequence
from dataclasses import asdict, replace

from core.domain.channels import ModerationAction
from core.domain.jobs import Targets
from core.domain.memories import NO_ACCOUNT, ErasureProposal, MemoryRefusal, MemorySelection, Reason, Scope
from core.domain.records import Message, MessageKind, stating_ids
from core.memory import kept_notes, lookup
from core.memory.channels.moderation import require_moderator, stop_reading_history
from core.memory.erasure import queue_erasure
from core.storage.journal import Db, accounts, channels, confirmations, facts, jobs, messages, moderation, source_links

_COMMAND = "forget"
_MAX_LATEST_SEARCHED = 500
_KEEP_NOTES = "keep_notes"
"""Stored with the targets of a question about everything."""


def erase_ids(db: Db, scope: Scope, ids: Sequence[str], *, unlimited: bool) -> str:
    targets = select_erasable(db, scope, ids, unlimited=unlimited).targets
    _log_moderation(db, scope, targets)
    return queue_erasure(db, targets)


def _log_moderation(db: Db, scope: Scope, targets: Targets) -> None:
    """Log it if the erasure takes a channel's whole memory, or other people's notes or messages in it."""
    for channel in channels.by_accounts(db, [targets.channel]) if targets.channel else ():
        # The question can be answered in another room, or in a DM.
        moderation.record(db, replace(scope, room=channel.audience), ModerationAction.ERASED)
    if scope.moderator and scope.account_id != NO_ACCOUNT:
        stating = stating_ids(facts.by_ids(db, targets.facts))
        authors = {m.author_id or m.account_id for m in messages.by_ids(db, {*targets.messages, *stating})}
        for author_id in sorted(authors - set(accounts.linked_ids(db, scope.account_id))):
            moderation.record(db, scope, ModerationAction.REMOVED_MEMORY, author_id, room=not scope.room.is_private)


def count_room_notes(db: Db, scope: Scope) -> int:
    return len(kept_notes.written_by(db, accounts.linked_ids(db, scope.account_id)))


def erase_everything(db: Db, scope: Scope, keep_notes: bool) -> str:
    return queue_erasure(db, _prepare_accounts(db, accounts.linked_ids(db, scope.account_id), keep_notes))


def _prepare_accounts(db: Db, account_ids: Sequence[int], keep_notes: bool) -> Targets:
    """Prepare to erase all that these accounts have said so far, and return that erasure's targets."""
    if keep_notes:
        kept_notes.anonymize(db, account_ids)
    moderation.record_erasure(db, account_ids)
    return Targets(accounts=account_ids, up_to=messages.last_id(db))


def propose(db: Db, scope: Scope, selection: MemorySelection, unlisted: Collection[int] = ()) -> ErasureProposal:
    """`unlisted` is erased with the rest: the message that asked for the erasure, which names what is to be erased."""
    number = _ask(db, scope, replace(selection.targets, messages=[*selection.targets.messages, *unlisted]))
    replies = {message.id for message in selection.messages if message.kind is MessageKind.REPLY}
    roots = stating_ids(selection.facts) | set(selection.targets.messages)
    sources = source_links.sources_by_message(db, replies)
    implied = {reply_id for reply_id in replies if sources[reply_id] & (roots - replies)}
    listed = [message for message in selection.messages if message.id not in implied]
    return ErasureProposal(number, [*reversed(selection.facts), *reversed(listed)], selection.imports)


def propose_everything(db: Db, scope: Scope, keep_notes: bool) -> ErasureProposal:
    targets = Targets(accounts=accounts.linked_ids(db, scope.account_id))
    return ErasureProposal(_ask(db, scope, targets, keep_notes=keep_notes))


def propose_channel(db: Db, scope: Scope) -> tuple[ErasureProposal, int] | None:
    require_moderator(scope)
    channel = channels.find(db, scope.room.room)
    if not (channel and (count := channels.count_messages(db, channel)[0])):
        return None
    return ErasureProposal(_ask(db, scope, Targets(channel=channel.account_id))), count


def confirm(db: Db, scope: Scope, agreed: bool, number: int | None) -> str | None:
    job = scope.origin.job
    if job and (lane := jobs.current_payload(db, job).erasure):
        return lane
    question = confirmations.pending(db, scope.account_id, _COMMAND, number)
    if question is None:
        raise MemoryRefusal(Reason.NO_ERASURE_AWAITS_CONFIRMATION)
    confirmations.drop(db, scope.account_id)
    if not agreed:
        return None
    targets = Targets(**{name: value for name, value in question.items() if name != _KEEP_NOTES})
    if targets.accounts:
        linked = accounts.linked_ids(db, scope.account_id)
        still_linked = [account_id for account_id in targets.accounts if account_id in linked]
        spared = sorted(jobs.unanswered(db, linked, after_job=job.id)) if job else []
        targets = replace(_prepare_accounts(db, still_linked, question.get(_KEEP_NOTES, False)), spared=spared)
    if targets.channel:
        stop_reading_history(db, targets.channel)
        targets = replace(targets, up_to=messages.last_id(db))
    _log_moderation(db, scope, targets)
    lane = queue_erasure(db, targets)
    if job:
        jobs.set_payload(db, job, replace(job.payload, erasure=lane))
    return lane


def _ask(db: Db, scope: Scope, targets: Targets, *, keep_notes: bool = False) -> int:
    scope.require_stored()
    return confirmations.create(db, scope.account_id, scope.room, _COMMAND, asdict(targets) | {_KEEP_NOTES: keep_notes})


def select_latest(db: Db, scope: Scope, count: int, asking_ids: Collection[int]) -> MemorySelection:
    """Select the person's last messages and notes before the request: in its conversation, or else in its room."""
    typed = [
        message
        for message in messages.latest_typed(db, scope.account_id, scope.time, _MAX_LATEST_SEARCHED)
        if message.id not in asking_ids and message.audience.room == scope.room.room and scope.may_see(message)
    ]
    here = [message for message in typed if message.conversation == scope.origin.conversation]
    return MemorySelection((here or typed)[-count:])


def _may_erase_post(db: Db, scope: Scope, post: Message) -> bool:
    is_moderator = scope.moderator and post.audience.space == scope.room.space
    return is_moderator or post.author_id in accounts.linked_ids(db, scope.account_id)


def select_erasable(db: Db, scope: Scope, ids: Sequence[str], *, unlimited: bool = False) -> MemorySelection:
    selection = lookup.select(db, scope, ids, unlimited=unlimited)
    stating = messages.by_ids(db, stating_ids(selection.facts))
    for message in [*selection.messages, *stating]:
        if message.kind is MessageKind.ROOM_NOTE:
            lookup.require_note_rights(db, scope, message)
        elif message.is_channel_memory and not _may_erase_post(db, scope, message):
            raise MemoryRefusal(Reason.CHANNEL_MEMORY_IS_SOMEBODY_ELSES)
    return replace(selection, facts=lookup.with_repeats(db, scope, selection.facts)) if selection.facts else selection
