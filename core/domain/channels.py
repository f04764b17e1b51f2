"""Channel memory: what members say in a room that has opted in, and the rule for who may use it."""

from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from enum import StrEnum

from core.domain.accounts import Account
from core.domain.audience import Audience, Room, RoomKind, may_use
from core.domain.messages import Overheard
from core.domain.readers import Group, Readers

LISTENABLE_KINDS = (RoomKind.OPEN, RoomKind.CLOSED)
_ROOM_PLATFORM = "room"

type FindReadable = Callable[[Account, Sequence[Room]], Awaitable[Collection[str]]]
"""Asks a platform for the ids of those rooms whose history a person can read now."""

type ChannelAccess = Mapping[int, frozenset[int]]
"""For each room's account id, the numbers of the audiences whose messages may be read."""


def room_account(room_id: str) -> Account:
    """Return the account that owns a room's memory, and so gives it an index and a graph of its own."""
    return Account(_ROOM_PLATFORM, room_id)


def is_room_account(key: str) -> bool:
    return key.startswith(f"{_ROOM_PLATFORM}:")


@dataclass(frozen=True, kw_only=True)
class Channel:
    """A room that has a memory, or that a moderator has changed a setting of."""

    account_id: int
    name: str
    audience: Audience
    """Who could read the room when Whilom last heard of it."""
    is_assumed: bool
    """Whether the audience is only the guess of an import, whose file did not say who could read the room."""
    listening_since: datetime | None
    """None while the memory is off. Catching up reads nothing older, so an erasure or a guest's leaving moves it."""
    outlet: str
    """The adapter that can read the room's history."""
    instructions_id: int | None
    notes_need_moderator: bool
    learning_credit: int
    """How far earlier batches exceeded the smallest size. A later batch may be that much smaller."""

    @property
    def listening(self) -> bool:
        return self.listening_since is not None

    @property
    def room(self) -> Room:
        return self.audience.as_room()

    @property
    def is_open(self) -> bool:
        """Whether the whole workspace can read the room. A public channel stays so when a guest joins it."""
        return _is_public(self.audience)


def _is_public(audience: Audience) -> bool:
    return audience.kind is RoomKind.OPEN or audience.readers.includes_everyone


def may_use_channel_memory(said_to: Audience, channel: Channel, here: Audience, *, reads_history: bool) -> bool:
    """Whether what was said to `said_to` in a channel may be used in front of `here`.

    `reads_history` matters if `here` is private, and says whether that person can read the channel's history now.
    """
    if said_to.room != channel.audience.room or said_to.kind in (RoomKind.DM, RoomKind.UNKNOWN):
        return False
    if here.is_private:
        # Opening a channel to everybody does not publish what was said while it was closed.
        return reads_history and (_is_public(said_to) or not channel.is_open)
    return may_use(said_to, here) and (here.room == said_to.room or channel.is_open)


def for_past_messages(room: Room) -> Room:
    """Return the room that past messages are stored for. Its present readers may not all be able to scroll back."""
    return replace(room, readers=Readers(without_history=[Group()])) if room.readers.without_history else room


@dataclass(frozen=True)
class HistoryPage:
    """One step of reading a room's past messages."""

    room: Room
    name: str
    posts: Sequence[Overheard]
    cursor: str
    """Where the next step starts, or empty after the last one. It is stored, so it must hold nobody's words."""


@dataclass(frozen=True)
class StoredPosts:
    added: int = 0
    duplicates: int = 0
    """Messages that are stored already, or that were erased or deleted."""
    excluded: int = 0
    """Messages whose authors have opted out, are blocked, or have paused their memory."""


class Exclusion(StrEnum):
    """Why a person's messages are kept out of a workspace's channel memory."""

    OPTED_OUT = "optout"
    BLOCKED = "blocked"


class ModerationAction(StrEnum):
    TURNED_ON = "on"
    TURNED_OFF = "off"
    ERASED = "erased"
    SET_INSTRUCTIONS = "instructions"
    RESTRICTED_NOTES = "notes_restricted"
    OPENED_NOTES = "notes_opened"
    REMOVED_NOTES = "notes_removed"
    SHARED_NOTE = "note_shared"
    REMOVED_MEMORY = "memory_removed"
    BLOCKED = "blocked"
    UNBLOCKED = "unblocked"


@dataclass(frozen=True)
class LogEntry:
    time: datetime
    action: ModerationAction
    moderator: str
    target: str
    """The name or id of the person concerned, if any."""


@dataclass(frozen=True, kw_only=True)
class ChannelStatus:
    channel: Channel | None
    messages: int = 0
    facts: int = 0
    oldest: datetime | None = None
    history_read: int | None = None
    """How many past messages have been read so far, while the history is still being read."""
    instructions: str = ""
    has_opted_out: bool = False
