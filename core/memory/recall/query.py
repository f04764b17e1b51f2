"""What recall is asked, and what it gives."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime

from core.domain.audience import Audience

MAX_QUERY_CHARS = 2000
"""A longer message is searched by its start and its end."""


@dataclass(frozen=True, kw_only=True)
class Query:
    account_id: int | None
    """None for a person who is not stored, and so can recall only the room's notes."""
    here: Audience
    room: Audience | None = None
    """Where it is asked, if the notes for that room are wanted too."""
    text: str
    now: datetime
    zone: str
    budget: int
    """Characters of the memories' text."""
    before: Sequence[str] = ()
    """The turns that led up to the query, oldest first."""
    skip: Collection[int] = ()
    """Messages that are in the prompt anyway."""
    include_ended: bool = False
    matches_only: bool = False
    """Leave out what only fills the budget: weak matches, and what always matters about the person."""
    as_of: datetime | None = None
    """Only the facts that were true then and the messages said by then. What has ended is judged as of then."""

    @property
    def moment(self) -> datetime:
        return self.as_of or self.now
