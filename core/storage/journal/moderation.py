"""Who has opted out of channel memory or is blocked, and the log of what moderators did."""

from collections.abc import Collection
from datetime import datetime

from sqlalchemy import ColumnElement, FromClause, Text, bindparam, delete, func, insert, select

from core.domain.audience import Room
from core.domain.channels import Exclusion, LogEntry, ModerationAction
from core.domain.clock import now
from core.domain.memories import Scope
from core.domain.records import AccountRow, Message
from core.storage.journal import prepared, schema
from core.storage.journal.database import Db, insert_or_ignore
from core.storage.journal.schema import accounts, audiences, exclusions, messages, moderation_log, receipts

EVERY_SPACE = ""
"""The space of an opt-out that was sent in a DM which belongs to no workspace."""
_ERASURE_RECEIPT = "erasure of account "

_OF_KEY = select(*exclusions.c["space", "reason"]).join(accounts).where(accounts.c.key == bindparam("key"))
_OF_ID = select(*exclusions.c["space", "reason"]).where(exclusions.c.account_id == bindparam("account_id"))
_IS_EXCLUDED = (
    select(exclusions.c.account_id)
    .where(exclusions.c.account_id == accounts.c.id, exclusions.c.space.in_([bindparam("space"), EVERY_SPACE]))
    .exists()
)
_AUTHORS = select(accounts.c.key, accounts.c.id, accounts.c.paused | _IS_EXCLUDED).where(
    accounts.c.key.in_(bindparam("keys", expanding=True))
)


def find_authors(db: Db, space: str, keys: Collection[str]) -> dict[str, int | None]:
    """Map the stored ones of these accounts to their ids, or to None if their messages may not be stored."""
    rows = prepared.rows(db, _AUTHORS, {"space": space, "keys": list(keys)})
    return {key: None if is_excluded else account_id for key, account_id, is_excluded in rows}


def excluded_spaces(db: Db, account: int | str, reason: Exclusion) -> set[str]:
    """Return the spaces that an account, given by its id or its key, has opted out of or is blocked in."""
    rows = prepared.rows(db, _OF_ID if isinstance(account, int) else _OF_KEY, {"account_id": account, "key": account})
    return {row.space for row in rows if row.reason == reason}


def exclude(db: Db, space: str, account_id: int, reason: Exclusion) -> bool:
    """Returns False if the exclusion was there already."""
    row = {"space": space, "account_id": account_id, "reason": reason}
    return bool(db.execute(insert_or_ignore(db, exclusions), row).rowcount)


def readmit(db: Db, spaces: Collection[str], account_id: int, reason: Exclusion) -> bool:
    """Returns False if there was no such exclusion."""
    statement = delete(exclusions).filter_by(account_id=account_id, reason=reason)
    return bool(db.execute(statement.where(exclusions.c.space.in_(spaces))).rowcount)


def record_erasure(db: Db, account_ids: Collection[int]) -> None:
    """Leave a tombstone for all that these people have said so far, including what no channel's memory has read yet."""
    keys = [f"{_ERASURE_RECEIPT}{account_id}" for account_id in account_ids]
    db.execute(delete(receipts).where(receipts.c.platform_id.in_(keys)))
    for key in keys:
        db.execute(insert(receipts).values(platform_id=key, received_at=now()))


def erasure_times(db: Db, keys: Collection[str]) -> dict[str, datetime]:
    """Return, by key, when each of these accounts last had its whole memory erased."""
    is_its_receipt = receipts.c.platform_id == _ERASURE_RECEIPT + accounts.c.id.cast(Text)
    times = select(accounts.c.key, receipts.c.received_at).join_from(accounts, receipts, is_its_receipt)
    return dict(db.execute(times.where(accounts.c.key.in_(keys))).all())


def people_named(db: Db, space: str, name: str) -> list[AccountRow]:
    """Return the accounts that have said something in a space under this name, in any letter case."""
    in_space = messages.c.audience_id.in_(select(audiences.c.id).where(audiences.c.space == space))
    speakers = select(messages.c.author_id, messages.c.speaker).where(in_space, messages.c.author_id.is_not(None))
    has_spoken = select(messages.c.id).where(messages.c.account_id == accounts.c.id, in_space).exists()
    askers = select(accounts.c.id, accounts.c.name).where(has_spoken)
    ids = {number for number, known in db.execute(speakers.union(askers)) if known.casefold() == name.casefold()}
    return [AccountRow(*row) for row in db.execute(select(accounts).where(accounts.c.id.in_(ids)))]


def record(db: Db, scope: Scope, action: ModerationAction, target_id: int | None = None, *, room: bool = True) -> None:
    """Log what the scope's moderator did. Without `room`, the act concerns the whole workspace."""
    where = {"space": scope.room.space, "room": scope.room.room if room else ""}
    db.execute(
        insert(moderation_log).values(at=now(), action=action, actor_id=scope.account_id, target_id=target_id, **where)
    )


def is_moderators_note(db: Db, note: Message, room: Room) -> bool:
    """Whether a note's author has acted as a moderator, or wrote it while only moderators could add one.

    A platform does not say with an edit whether its author is a moderator.
    """
    log = moderation_log.c
    acts = select(log.action).where(log.space == room.space).order_by(log.id.desc()).limit(1)
    switches = log.action.in_([ModerationAction.RESTRICTED_NOTES, ModerationAction.OPENED_NOTES])
    rule_then = db.scalar(acts.where(log.room == room.id, switches, log.at <= note.said_at))
    return rule_then == ModerationAction.RESTRICTED_NOTES or bool(db.scalar(acts.filter_by(actor_id=note.account_id)))


def read_log(db: Db, space: str, room_id: str, limit: int) -> list[LogEntry]:
    """Return what moderators did in a room or to its whole workspace, latest first."""
    log, actor, target = moderation_log.c, accounts.alias(), accounts.alias()

    def name_of(person: FromClause) -> ColumnElement[str]:
        """Somebody who has only been overheard has a name only in their messages."""
        speaker = select(messages.c.speaker).where(messages.c.author_id == person.c.id).order_by(messages.c.id.desc())
        known = (func.nullif(name, "") for name in (person.c.name, speaker.limit(1).scalar_subquery()))
        return func.coalesce(*known, person.c.key, "")

    rows = db.execute(
        select(log.at, log.action, name_of(actor), name_of(target))
        .join_from(moderation_log, actor, actor.c.id == log.actor_id)
        .outerjoin(target, target.c.id == log.target_id)
        .where(log.space == space, log.room.in_([room_id, ""]))
        .order_by(log.id.desc())
        .limit(limit)
    )
    return [LogEntry(at, ModerationAction(action), *people) for at, action, *people in rows]


def drop_space(db: Db, space: str) -> None:
    """Delete a workspace's channels and log. Opt-outs and blocks stay, in case the app is installed again."""
    room_accounts = select(schema.channels.c.account_id).where(schema.channels.c.space == space)
    db.execute(accounts.update().where(accounts.c.id.in_(room_accounts)).values(name=""))
    for table in (schema.channels, moderation_log):
        db.execute(delete(table).where(table.c.space == space))
