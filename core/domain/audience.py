"""Who may hear what. Every read of a memory goes through `may_use`."""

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
    """The platform would not say. What is said is stored as private, and the reply uses no memory."""


@dataclass(frozen=True)
class Room:
    """Where something is said. `space` is the workspace or server; both ids start with the platform.

    The space is empty for a DM or group that belongs to no workspace, or whose person is no full member of it.
    """

    space: str
    id: str
    kind: RoomKind


@dataclass(frozen=True)
class Audience:
    """A room for as long as it keeps one kind. The journal numbers these: a new kind is a new number."""

    number: int
    space: str
    kind: RoomKind

    @property
    def is_private(self) -> bool:
        return self.kind is RoomKind.DM


PRIVATE_AUDIENCE = Audience(0, "", RoomKind.DM)
"""The audience of an import, and of a reply that only its person can see."""


def may_use(said_to: Audience, here: Audience) -> bool:
    """Whether what a person said to one audience may be used in an answer to them before another."""
    if here.kind is RoomKind.DM:
        return True
    if here.kind is RoomKind.UNKNOWN or said_to.kind in (RoomKind.DM, RoomKind.UNKNOWN):
        return False
    if said_to == here:
        return True
    return said_to.kind is RoomKind.OPEN and said_to.space == here.space and here.kind is not RoomKind.OUTSIDERS


def narrower_audience(earlier: Audience, here: Audience) -> Audience | None:
    """For words said here that replace an earlier memory: they reach no room that either does not.

    None if neither lies within the other, which leaves the person alone.
    """
    if may_use(earlier, here) or here.kind is RoomKind.UNKNOWN:
        return here
    return earlier if may_use(here, earlier) else None
