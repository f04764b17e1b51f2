"""The order of statements in a person's history, which is the same in whatever order they are learned."""

from dataclasses import dataclass
from datetime import datetime, timedelta

_DATING_ERROR = timedelta(hours=24)
"""A model dates "today" at midnight, before what was said this morning. Within a day, the order of saying decides."""


@dataclass(frozen=True)
class Moment:
    valid_at: datetime
    said_at: datetime
    message_id: int

    def follows(self, other: "Moment") -> bool:
        if abs(self.valid_at - other.valid_at) < _DATING_ERROR:
            return (self.said_at, self.message_id) >= (other.said_at, other.message_id)
        return self.valid_at > other.valid_at
