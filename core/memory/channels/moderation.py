"""What moderators decide about a room's memory, and what a member decides about their own part in it.

Each public function is one transaction. Those that start an erasure return its lane, by which to wait for it.
"""

from collections.abc import Sequence
from datetime import datetime

from core.domain.accounts import Account
from core.domain.audience import RoomKind
from core.domain.channels import LISTENABLE_KINDS, Channel, Exclusion, LogEntry, ModerationAction, is_room_account
from core.domain.clock import now
from core.domain.errors import InputError
from core.domain.jobs import HistoryPayload, Targets
from core.domain.memories import MemoryRefusal, Reason, Scope
from core.domain.records import AccountRow, MessageKind
from core.memory import kept_notes
from core.memory.erasure import queue_erasure
from core.storage.journal import Db, accounts, channels, jobs, messages, moderation

MAX_INSTRUCTION_CHARS = 1000
MAX_LOG_ENTRIES = 200


def require_moderator(scope: Scope, *, in_channel: bool = True) -> None:
    """Without `in_channel`, a DM that belongs to a workspace will do too."""
    if scope.room.kind is RoomKind.UNKNOWN:
        raise MemoryRefusal(Reason.CHANNEL_IS_UNKNOWN)
    if not scope.room.space or (in_channel and scope.room.is_private):
        raise MemoryRefusal(Reason.NOT_IN_A_CHANNEL)
    if not scope.moderator:
        raise MemoryRefusal(Reason.NOT_A_MODERATOR)


def require_listenable(scope: Scope) -> None:
    require_moderator(scope)
    if scope.room.kind not in LISTENABLE_KINDS:
        raise MemoryRefusal(Reason.CHANNEL_HAS_OUTSIDERS)


def turn_on(db: Db, scope: Scope, name: str, outlet: str, history_since: datetime | None) -> None:
    require_listenable(scope)
    channel = _moderated_channel(db, scope, name)
    channels.update_fields(db, channel, listening_since=scope.time, outlet=outlet)
    moderation.record(db, scope, ModerationAction.TURNED_ON)
    if history_since:
        payload = HistoryPayload(room=scope.room.room, since=history_since, locale=scope.locale, shows_progress=True)
        jobs.add_history(db, outlet, channel.account_id, payload)


def turn_off(db: Db, scope: Scope) -> bool:
    """Returns False if the room was not listening."""
    require_moderator(scope)
    channel = channels.find(db, scope.room.room)
    if not (channel and channel.listening):
        return False
    channels.update_fields(db, channel, listening_since=None)
    jobs.drop_lane(db, jobs.history_queue(channel.outlet), scope.room.room)
    moderation.record(db, scope, ModerationAction.TURNED_OFF)
    return True


def stop_reading_history(db: Db, account_id: int) -> None:
    """Keep a channel whose memory is being erased, but stays on, from reading the same messages in again."""
    for channel in channels.by_accounts(db, [account_id]):
        if channel.listening:
            channels.update_fields(db, channel, listening_since=now())
            jobs.drop_lane(db, jobs.history_queue(channel.outlet), channel.audience.room)


def set_instructions(db: Db, scope: Scope, name: str, text: str) -> str | None:
    """Replace the room's instructions, or remove them if the text is empty.

    They are stored as a message, so that they have an audience and are erased like any other text.
    """
    if len(text) > MAX_INSTRUCTION_CHARS:
        raise MemoryRefusal(Reason.INSTRUCTIONS_ARE_TOO_LONG, limit=f"{MAX_INSTRUCTION_CHARS:,}")
    channel, new_id = _moderated_channel(db, scope, name), None
    if text:
        where = (channel.account_id, scope.room, f"instructions of {scope.room.room}")
        new_id = messages.add(db, *where, MessageKind.NOTE, text, scope.time, scope.zone, indexed=False)
    channels.update_fields(db, channel, instructions_id=new_id)
    moderation.record(db, scope, ModerationAction.SET_INSTRUCTIONS)
    old_id = channel.instructions_id
    return queue_erasure(db, Targets(messages=[old_id], replaced_by=new_id)) if old_id else None


def restrict_notes(db: Db, scope: Scope, name: str, to_moderators: bool) -> None:
    channels.update_fields(db, _moderated_channel(db, scope, name), notes_need_moderator=to_moderators)
    moderation.record(db, scope, ModerationAction.RESTRICTED_NOTES if to_moderators else ModerationAction.OPENED_NOTES)


def remove_notes(db: Db, scope: Scope, account: Account) -> tuple[int, str | None]:
    """Erase all the room notes that a person wrote in this workspace, and return how many there were."""
    person = _moderated_person(db, scope, account)
    ids = [note.id for note in kept_notes.written_by(db, [person.id]) if note.audience.space == scope.room.space]
    if not ids:
        return 0, None
    moderation.record(db, scope, ModerationAction.REMOVED_NOTES, person.id, room=False)
    return len(ids), queue_erasure(db, Targets(messages=ids))


def block(db: Db, scope: Scope, account: Account) -> None:
    person = _moderated_person(db, scope, account)
    if person.id == scope.account_id:
        raise MemoryRefusal(Reason.CANNOT_BLOCK_ONESELF)
    if moderation.exclude(db, scope.room.space, person.id, Exclusion.BLOCKED):
        moderation.record(db, scope, ModerationAction.BLOCKED, person.id, room=False)


def unblock(db: Db, scope: Scope, account: Account) -> bool:
    """Returns False if the person was not blocked."""
    person = _moderated_person(db, scope, account)
    if was_blocked := moderation.readmit(db, [scope.room.space], person.id, Exclusion.BLOCKED):
        moderation.record(db, scope, ModerationAction.UNBLOCKED, person.id, room=False)
    return was_blocked


def read_log(db: Db, scope: Scope) -> list[LogEntry]:
    require_moderator(scope, in_channel=False)
    return moderation.read_log(db, scope.room.space, scope.room.room, MAX_LOG_ENTRIES)


def opt_out(db: Db, scope: Scope) -> str:
    """Take all of a person's accounts out of this workspace's channel memory, or from a DM that has none, of all."""
    scope.require_stored()
    account_ids = accounts.linked_ids(db, scope.account_id)
    for account_id in account_ids:
        moderation.exclude(db, scope.room.space, account_id, Exclusion.OPTED_OUT)
    targets = Targets(authors=account_ids, authors_space=scope.room.space, up_to=messages.last_id(db))
    return queue_erasure(db, targets)


def opt_in(db: Db, scope: Scope) -> bool:
    """Returns False if the person had not opted out."""
    spaces = moderation.excluded_spaces(db, scope.account_id, Exclusion.OPTED_OUT)
    if scope.room.space and moderation.EVERY_SPACE in spaces and not scope.room.is_private:
        raise MemoryRefusal(Reason.OPT_IN_NEEDS_A_DM)
    if scope.room.space:
        spaces &= {scope.room.space, moderation.EVERY_SPACE}
    for account_id in accounts.linked_ids(db, scope.account_id):
        moderation.readmit(db, spaces, account_id, Exclusion.OPTED_OUT)
    return bool(spaces)


def _moderated_channel(db: Db, scope: Scope, name: str) -> Channel:
    require_moderator(scope)
    room = scope.room.as_room()
    channel = channels.get_or_create(db, room, name)
    channels.record_state(db, channel, room, name)
    return channel


def _moderated_person(db: Db, scope: Scope, account: Account) -> AccountRow:
    require_moderator(scope, in_channel=False)
    return accounts.upsert(db, account)


def find_person(db: Db, scope: Scope, typed: str, mentions: Sequence[Account]) -> Account:
    """Find the one person whom a moderator mentions, or names by their id or display name. A name takes a long read."""
    require_moderator(scope, in_channel=False)
    if len(mentions) == 1:
        return mentions[0]
    name = typed.strip("`<>@! ")
    found = [] if mentions or not name else _with_id(db, scope, name)
    if name and not (mentions or found):
        found = [row for row in moderation.people_named(db, scope.room.space, name) if not is_room_account(row.key)]
    if len(found) == 1:
        return Account.from_key(found[0].key)
    raise MemoryRefusal(Reason.PERSON_IS_AMBIGUOUS if found or mentions else Reason.PERSON_IS_UNKNOWN)


def _with_id(db: Db, scope: Scope, typed: str) -> list[AccountRow]:
    """Find an account of the moderator's own platform by its whole key, or by the last part of it."""
    prefix = accounts.get(db, scope.account_id).key.rpartition(":")[0]
    try:
        account = Account.parse(typed if typed.startswith(f"{prefix}:") else f"{prefix}:{typed}")
    except InputError:
        return []
    return [row] if (row := accounts.find(db, account)) else []
