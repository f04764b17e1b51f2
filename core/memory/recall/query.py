"""The input of a recall search."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime

from core.domain.audience import Audience

MAX_QUERY_CHARS = 2000
"""A longer message is searched by its start and its end."""


@dataclass(frozen=True, kw_only=True)
class Query:
    account_id: int | None
    """None for a person who has no stored account, and can therefore recall only room notes."""
    here: Audience
    room: Audience | None = None
    """The room in which the query is made, if that room's notes should be searched too."""
    text: str
    now: datetime
    zone: str
    budget: int
    """The maximum total length of the recalled text, in characters."""
    before: Sequence[str] = ()
    """The turns that led up to the query, oldest first."""
    skip: Collection[int] = ()
    """The ids of messages to leave out, because the prompt already has them."""
    include_ended: bool = False
    facts_only: bool = False
    matches_only: bool = False
    """Return only good matches, without filling the budget with weak matches and profile facts."""
    needs_match: bool = False
    """Return nothing unless there is a good match. If there is one, weak matches fill the budget as usual."""
    prefer_facts: bool = False
    """Among good matches too, leave out a message that its facts restate."""
    typed: bool = False
    """A person typed the search, and will read its matches as a list. See `listing.py` and `spelling.py`.

    With no text and no `as_of`, the list has the latest memories.
    """
    synonyms: Sequence[str] = ()
    """Other words for what a typed search asks for, in any language. A statement with one of them is a match."""
    as_of: datetime | None = None
    """Search as of this time: only facts true and messages said by then, with later endings ignored."""

    @property
    def moment(self) -> datetime:
        return self.as_of or self.now
