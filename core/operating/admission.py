"""Who is heard at all, and how often the model answers them. Decided in the transaction that takes a message in."""

from collections.abc import Collection
from dataclasses import replace

from core import commands
from core.audience import Room, RoomKind
from core.identity import Account
from core.journal import Db, accounts, census, confirmations, exchanges, locking, rooms, spending
from core.journal.exchanges import Reading
from core.messages import Incoming
from core.settings import Settings


class NotAllowed(Exception):
    """An allow-list keeps the message out. The transaction is undone, so nothing of it is stored."""


@locking.concurrent
def take_in(db: Db, incoming: Incoming, worker: str | None, reading: Reading, settings: Settings) -> bool:
    if not is_allowed(db, incoming, settings):
        incoming, reading = _as_leaving(db, incoming, reading), Reading(is_command=True, locale=reading.locale)

    def past_rate(account_id: int) -> str:
        return "" if incoming.local else _past_rate(db, account_id, settings)

    return exchanges.take_in(db, incoming, worker, settings.whilom_timezone, reading, past_rate)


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
    if serves(room.space, settings) or serves(room.id.rpartition(":")[0], settings):
        return True
    return _is_members_dm(db, account, room, spaces, named=bool(people))


def serves(space: str, settings: Settings) -> bool:
    return not settings.whilom_allowed_spaces or _is_listed(space, settings.whilom_allowed_spaces)


def _is_members_dm(db: Db, account: Account, room: Room, spaces: Collection[str], *, named: bool) -> bool:
    """A Discord DM belongs to no server, and the bot is not told who a server's members are."""
    if room.kind is not RoomKind.DM or room.id.startswith(f"{room.space}:"):
        return False
    known = accounts.find(db, account)
    return named or bool(known and any(_is_listed(space, spaces) for space in census.spaces_of(db, known.id)))


def _is_listed(key: str, entries: Collection[str]) -> bool:
    """`slack:T01:U02` is listed as that, as `T01:U02`, as `U02` or as `slack:U02`."""
    platform, *ids = key.lower().split(":")
    ends = (":".join(ids[start:]) for start in range(len(ids)))
    return any(end in entries or f"{platform}:{end}" in entries for end in ends)


def _as_leaving(db: Db, incoming: Incoming, reading: Reading) -> Incoming:
    """Whoever is stored can still export and erase, without adding anything."""
    known = accounts.find(db, incoming.account)
    if known is None:
        raise NotAllowed
    confirmed = confirmations.hear(db, known.id, rooms.peek_audience(db, incoming.room), reading.verdict)
    text = confirmed if confirmed and not reading.is_command else incoming.text
    if not commands.is_for_leaving(text):
        raise NotAllowed
    return replace(incoming, text=text, name="", zone="", attachments=(), forwarded=(), quoted=None)


def _past_rate(db: Db, account_id: int, settings: Settings) -> str:
    own, total = settings.whilom_person_messages_per_minute, settings.whilom_total_messages_per_minute
    if own and not spending.take_turn(db, min(each.id for each in accounts.of_person(db, account_id)), own):
        return "person_rate"
    return "total_rate" if total and not spending.take_turn(db, spending.EVERYONE, total) else ""
