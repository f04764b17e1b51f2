"""The rules for which memories are visible in which room. Every read of a memory goes through `may_use`."""

from dataclasses import dataclass
from enum import StrEnum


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


@dataclass(frozen=True)
class Room:
    """Where a message is sent. `space` is the workspace or server, and both ids start with the platform.

    `space` is empty for a DM or group that belongs to no workspace, or whose person is not a full member of it.
    """

    space: str
    id: str
    kind: RoomKind


@dataclass(frozen=True)
class Audience:
    """A room during a period in which its kind is unchanged. When the kind changes, the journal gives it a new
    number.
    """

    number: int
    space: str
    kind: RoomKind

    @property
    def is_private(self) -> bool:
        return self.kind is RoomKind.DM


PRIVATE_AUDIENCE = Audience(0, "", RoomKind.DM)
"""The audience of an import, and of a reply that only its person can see."""


def may_use(said_to: Audience, here: Audience) -> bool:
    """Whether what a person told the audience `said_to` may be used to answer them in front of `here`."""
    if here.kind is RoomKind.DM:
        return True
    if here.kind is RoomKind.UNKNOWN or said_to.kind in (RoomKind.DM, RoomKind.UNKNOWN):
        return False
    if said_to == here:
        return True
    return said_to.kind is RoomKind.OPEN and said_to.space == here.space and here.kind is not RoomKind.OUTSIDERS


def narrower_audience(earlier: Audience, here: Audience) -> Audience | None:
    """Choose the audience of a message that replaces an earlier memory: the narrower of the two.

    Returns None if neither contains the other, in which case the message must be private.
    """
    if may_use(earlier, here) or here.kind is RoomKind.UNKNOWN:
        return here
    return earlier if may_use(here, earlier) else None
