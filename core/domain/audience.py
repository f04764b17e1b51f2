"""The rules for which memories are visible in which room. Every read of a memory goes through `may_use`."""

from dataclasses import dataclass
from enum import StrEnum

from core.domain.readers import DEFAULT_READERS, Readers


class RoomKind(StrEnum):
    DM = "dm"
    """One person alone with the bot."""
    CLOSED = "closed"
    """A private channel, group DM, role-restricted channel or private thread."""
    OUTSIDERS = "outsiders"
    """A channel that people from outside the workspace can read."""
    OPEN = "open"
    """A channel that the whole workspace or server can read."""
    UNKNOWN = "unknown"
    """The room's kind could not be looked up. Messages are stored as private, and replies use no memory."""


RESTRICTED_KINDS = (RoomKind.CLOSED, RoomKind.OUTSIDERS)
"""The kinds of room whose memories stay in that room."""


@dataclass(frozen=True)
class Room:
    """Where a message is sent. `space` is the workspace or server, and both ids start with the platform.

    `space` is empty for a DM or group that belongs to no workspace, or whose person is not a full member of it.
    """

    space: str
    id: str
    kind: RoomKind
    readers: Readers = DEFAULT_READERS
    """Needed for a closed room, or one with outsiders, if people can be let in without being shown its history."""


TERMINAL = "terminal"
"""The platform of the terminal's accounts, and the space of its rooms."""


def terminal_room(name: str, kind: RoomKind = RoomKind.OPEN) -> Room:
    return Room(TERMINAL, f"{TERMINAL}:room:{name}", kind)


@dataclass(frozen=True)
class Audience:
    """A room with one kind and one set of readers. The journal numbers each combination that a room has had."""

    number: int
    space: str
    kind: RoomKind
    room: str = ""
    readers: Readers = DEFAULT_READERS

    @property
    def is_private(self) -> bool:
        return self.kind is RoomKind.DM

    def as_room(self) -> Room:
        return Room(self.space, self.room, self.kind, self.readers)


PRIVATE_AUDIENCE = Audience(0, "", RoomKind.DM)
"""The audience of an import, and of a reply that only its person can see."""

BEING_ERASED = Room("", "being erased", RoomKind.UNKNOWN)
"""A message is moved here if its erasure takes a while. Nobody may use it any more, not even in a DM."""


def may_use(said_to: Audience, here: Audience) -> bool:
    """Whether what a person told the audience `said_to` may be used to answer them in front of `here`."""
    if said_to.room == BEING_ERASED.id:
        return False
    if here.kind is RoomKind.DM:
        return True
    if here.kind is RoomKind.UNKNOWN or said_to.kind in (RoomKind.DM, RoomKind.UNKNOWN):
        return False
    if said_to.number == here.number:
        return True
    if said_to.kind is RoomKind.OPEN:
        return said_to.space == here.space and here.kind is not RoomKind.OUTSIDERS
    if not here.room or (said_to.space, said_to.room) != (here.space, here.room):
        return False
    if here.kind is RoomKind.OPEN:
        return said_to.readers.includes_everyone
    if here.kind is RoomKind.OUTSIDERS and said_to.kind is RoomKind.CLOSED:
        return False
    # Each of the room's readers either could see the message when it was sent, or can scroll back to it.
    return said_to.readers.include(here.readers.without_history)


def was_heard_in(said_to: Audience, here: Audience) -> bool:
    """Whether a message was sent in this very room, to an audience that still covers it."""
    if said_to.number == here.number:
        return True
    return said_to.room == here.room and not here.is_private and may_use(said_to, here)


def narrower_audience(earlier: Audience, here: Audience) -> Audience | None:
    """Choose the audience of a message that replaces an earlier memory: the narrower of the two.

    Returns None if neither contains the other, in which case the message must be private.
    """
    if _contains(earlier, here) or here.kind is RoomKind.UNKNOWN:
        return here
    return earlier if _contains(here, earlier) else None


def _contains(wider: Audience, narrower: Audience) -> bool:
    """Unlike in `may_use`, access to the history does not count, because it can be taken away again."""
    if not may_use(wider, narrower):
        return False
    if narrower.is_private or wider.kind is RoomKind.OPEN:
        return True
    return narrower.kind is not RoomKind.OPEN and wider.readers.include(narrower.readers.viewers)
