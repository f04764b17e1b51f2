"""Events from a chat platform: a message arrives, is edited or deleted, or the app is removed."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from core.chat import commands
from core.config.settings import Settings
from core.domain.accounts import Account
from core.domain.audience import Room, RoomKind
from core.domain.messages import Attachment, Forwarded, Incoming
from core.domain.records import MessageKind
from core.memory.erasure import queue_erasure
from core.storage.journal import (
    Db,
    accounts,
    confirmations,
    edits,
    exchanges,
    jobs,
    locking,
    messages,
    rooms,
    spending,
    stats,
    third_party,
)
from core.storage.journal.erasure import Targets
from core.storage.journal.exchanges import TextClassification


class NotAllowed(Exception):
    """An allow-list keeps the message out. The transaction is undone, so nothing of it is stored."""


@locking.concurrent
def admit_incoming(
    db: Db, incoming: Incoming, worker: str | None, reading: TextClassification, settings: Settings
) -> bool:
    if not is_allowed(db, incoming, settings):
        incoming, reading = (
            _as_leaving(db, incoming, reading),
            TextClassification(is_command=True, locale=reading.locale),
        )

    def past_rate(account_id: int) -> str:
        return "" if incoming.local else _past_rate(db, account_id, settings)

    return exchanges.store_incoming(db, incoming, worker, settings.whilom_timezone, reading, past_rate)


def is_allowed(db: Db, incoming: Incoming, settings: Settings) -> bool:
    """Each list that is set has to hold it. A DM is no room."""
    spaces, in_rooms, people = (
        settings.whilom_allowed_spaces,
        settings.whilom_allowed_rooms,
        settings.whilom_allowed_people,
    )
    room, account = incoming.room, incoming.account
    if incoming.local:
        return True
    if people and not _is_listed(account.key, people):
        return False
    if room.kind is not RoomKind.DM and in_rooms and not _is_listed(room.id, in_rooms):
        return False
    if is_space_allowed(room.space, settings) or is_space_allowed(room.id.rpartition(":")[0], settings):
        return True
    return _is_members_dm(db, account, room, spaces, named=bool(people))


def is_space_allowed(space: str, settings: Settings) -> bool:
    return not settings.whilom_allowed_spaces or _is_listed(space, settings.whilom_allowed_spaces)


def _is_members_dm(db: Db, account: Account, room: Room, spaces: Collection[str], *, named: bool) -> bool:
    """A Discord DM belongs to no server, and the bot is not told who a server's members are."""
    if room.kind is not RoomKind.DM or room.id.startswith(f"{room.space}:"):
        return False
    known = accounts.find(db, account)
    return named or bool(known and any(_is_listed(space, spaces) for space in stats.spaces_of_account(db, known.id)))


def _is_listed(key: str, entries: Collection[str]) -> bool:
    """`slack:T01:U02` is listed as that, as `T01:U02`, as `U02` or as `slack:U02`."""
    platform, *ids = key.lower().split(":")
    ends = (":".join(ids[start:]) for start in range(len(ids)))
    return any(end in entries or f"{platform}:{end}" in entries for end in ends)


def _as_leaving(db: Db, incoming: Incoming, reading: TextClassification) -> Incoming:
    """Whoever is stored can still export and erase, without adding anything."""
    known = accounts.find(db, incoming.account)
    if known is None:
        raise NotAllowed
    confirmed = confirmations.resolve_yes_no(db, known.id, rooms.peek_audience(db, incoming.room), reading.verdict)
    text = confirmed if confirmed and not reading.is_command else incoming.text
    if not commands.is_export_or_forget(text):
        raise NotAllowed
    return replace(incoming, text=text, name="", zone="", attachments=(), forwarded=(), quoted=None)


def _past_rate(db: Db, account_id: int, settings: Settings) -> str:
    own, total = settings.whilom_person_messages_per_minute, settings.whilom_total_messages_per_minute
    if own and not spending.try_acquire_rate_limit(
        db, min(each.id for each in accounts.linked_accounts(db, account_id)), own
    ):
        return "person_rate"
    return "total_rate" if total and not spending.try_acquire_rate_limit(db, spending.GLOBAL_ACCOUNT_ID, total) else ""


def is_message_tracked(db: Db, platform_id: str) -> bool:
    return bool(messages.by_platform_id(db, platform_id) or third_party.dependents_of_platform_id(db, platform_id))


def apply_edit(
    db: Db,
    platform_id: str,
    text: str,
    time: datetime,
    room: Room,
    attachments: Sequence[Attachment] | None,
    forwarded: Sequence[Forwarded] | None,
) -> str | None:
    """Returns the lane of the old text's erasure. An edit into a command, or into nothing, only erases."""
    old = messages.by_platform_id(db, platform_id)
    # Discord repeats an old edit when its message is pinned.
    readers = third_party.dependents_of_platform_id(db, platform_id, before=time)
    if old is None:
        return queue_erasure(db, Targets(messages=readers)) if readers else None
    if not edits.record_edit_time(db, platform_id, time):
        return None
    said = None if commands.classify_text(text).is_command else text
    new = said if old.kind is MessageKind.SAID else commands.extract_note_text(text)
    carried = [Forwarded(each.speaker, each.text, each.link) for each in third_party.forwards_of(db, [old.id])]
    if attachments is None or old.kind is not MessageKind.SAID:
        attachments = old.attachments
    if forwarded is None or old.kind is MessageKind.ROOM_NOTE:
        forwarded = carried
    if new == old.text and _visible(attachments, forwarded) == _visible(old.attachments, carried):
        return None
    if new:
        edits.store_edit(db, old, platform_id, new, room, attachments, forwarded)
    return queue_erasure(db, Targets(messages=[old.id, *readers]))


def apply_deletion(db: Db, platform_ids: Collection[str]) -> str | None:
    stored = edits.add_tombstones(db, platform_ids)
    return queue_erasure(db, Targets(messages=stored)) if stored else None


def schedule_removal(db: Db, space: str, grace: timedelta) -> None:
    if not jobs.has_lane(db, jobs.ERASE, _lane(space)):
        queue_erasure(db, Targets(space=space), _lane(space), grace)


def cancel_removal(db: Db, space: str) -> None:
    """One that has begun goes on to its end, since what it has deleted still has to leave the files."""
    jobs.drop_lane(db, jobs.ERASE, _lane(space), unless_due=True)


def _visible(attachments: Sequence[Attachment], forwarded: Sequence[Forwarded]) -> list[object]:
    """What a reader sees of them. A file's address is left out, because Discord signs it anew for each event."""
    return [*((each.name, each.size) for each in attachments), *(each.text for each in forwarded)]


def _lane(space: str) -> str:
    return f"removal from {space}"
