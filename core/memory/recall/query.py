"""What recall is asked, and what it gives."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime

from core.chat.results import Item, Result
from core.domain.audience import Audience
from core.domain.clock import format_date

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


@dataclass(frozen=True, kw_only=True)
class Memory:
    id: str
    kind: str
    """`fact`, or the `Kind` of its message."""
    text: str
    """Of a message that is too long to give whole, an excerpt, with an ellipsis where it is cut."""
    time: datetime
    speaker: str
    """The name that a transcript gave, or empty."""
    sources: tuple[str, ...]
    drew_on: frozenset[int]
    """The messages behind its text and its end, for the provenance of a reply."""
    end: datetime | None
    """When the fact ends, or when a fact of this message did."""

    def as_item(self, now: datetime, zone: str) -> Item:
        labelled = self.kind in ("fact", "note", "room_note", "forwarded", "reply")
        labels = [Result(f"label_{self.kind}")] if labelled else []
        if self.end:
            key = "label_outdated" if self.kind != "fact" else "label_ended" if self.end <= now else "label_ends"
            labels.append(Result(key, {"date": format_date(self.end, zone)}))
        return Item(self.id, self.text, format_date(self.time, zone), self.speaker, tuple(labels))
