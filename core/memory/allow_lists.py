"""Whom Whilom serves: the operator's allow-lists, and the blocks that moderators have set."""

from collections.abc import Collection

from core.config.settings import Settings
from core.domain.accounts import Account
from core.domain.audience import Room, RoomKind
from core.domain.channels import Exclusion
from core.domain.messages import Incoming
from core.storage.journal import Db, accounts, moderation, stats


def allows_message(db: Db, message: Incoming, settings: Settings) -> bool:
    """A message has to pass each allow-list that is set. The list of rooms does not apply to DMs."""
    room = message.room
    # A guest's DM belongs to no workspace, but its id starts with that of one.
    spaces = (room.space, room.id.rpartition(":")[0])
    if not message.moderator and moderation.excluded_spaces(db, message.account.key, Exclusion.BLOCKED) & {*spaces}:
        return False
    if message.local:
        return True
    if not (allows_person(message.account, settings) and allows_room(room, settings)):
        return False
    if any(allows_space(space, settings) for space in spaces):
        return True
    if room.kind is not RoomKind.DM or room.id.startswith(f"{room.space}:"):
        return False
    # A Discord DM belongs to no server, so its person has to be listed, or to have spoken in an allowed server.
    account = accounts.find(db, message.account)
    spoken_in = stats.spaces_of_account(db, account.id) if account else ()
    return bool(settings.whilom_allowed_people) or any(allows_space(space, settings) for space in spoken_in)


def allows_person(account: Account, settings: Settings) -> bool:
    return _passes(account.key, settings.whilom_allowed_people)


def allows_room(room: Room, settings: Settings) -> bool:
    return room.kind is RoomKind.DM or _passes(room.id, settings.whilom_allowed_rooms)


def allows_space(space: str, settings: Settings) -> bool:
    return _passes(space, settings.whilom_allowed_spaces)


def _passes(key: str, entries: Collection[str]) -> bool:
    """An empty list lets everything pass. `slack:T01:U02` may be listed as that, `T01:U02`, `U02` or `slack:U02`."""
    platform, *ids = key.lower().split(":")
    suffixes = (":".join(ids[start:]) for start in range(len(ids)))
    return not entries or any(suffix in entries or f"{platform}:{suffix}" in entries for suffix in suffixes)
