"""The rules of time for facts: which statement is later, which fact ends which, and when a fact ends."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta

from core.domain.records import Ending, Fact

_DATE_TOLERANCE = timedelta(hours=24)
"""Facts that are dated closer together than this are ordered by when they were said.

A model dates "today" at midnight, which is before anything that was said earlier that day.
"""


@dataclass(frozen=True)
class StatementTime:
    """When a fact became true, and when and in which message it was stated."""

    valid_at: datetime
    said_at: datetime
    message_id: int

    def follows(self, other: "StatementTime") -> bool:
        if abs(self.valid_at - other.valid_at) < _DATE_TOLERANCE:
            return (self.said_at, self.message_id) >= (other.said_at, other.message_id)
        return self.valid_at > other.valid_at


def statement_time(fact: Fact, said_at: datetime) -> StatementTime:
    return StatementTime(fact.valid_at, said_at, fact.message_id)


def normalized_words(text: str) -> list[str]:
    return text.casefold().split()


def resolve_contradiction(new: Fact, new_said_at: datetime, old: Fact, old_said_at: datetime) -> Ending | None:
    """Return how the later of two contradictory facts ends the earlier one.

    Return None if the facts share no entity, or if the earlier one had already ended.
    """
    if not {new.subject, new.object} & {old.subject, old.object}:
        return None
    new_is_later = statement_time(new, new_said_at).follows(statement_time(old, old_said_at))
    earlier, later, later_said_at = (old, new, new_said_at) if new_is_later else (new, old, old_said_at)
    ended_at = later.valid_at if later.valid_at > earlier.valid_at else max(earlier.valid_at, later_said_at)
    if earlier.until is not None and earlier.until <= ended_at:
        return None
    return Ending(earlier.uuid, later.uuid, later.message_id, ended_at)


def fact_end_time(
    fact: Fact, facts: Mapping[str, Fact], is_visible: Callable[[int], bool], *, past_repeats: bool = False
) -> datetime | None:
    """Return when the fact ends for an audience, which sees the messages whose ids `is_visible` accepts.

    An ending from a hidden message is skipped, and the chain of endings is followed to the next one. With
    `past_repeats`, an ending by a fact with the same text is skipped too, so the result is when that text stopped being
    true.
    """
    ends = [fact.until] if fact.until else []
    visited = {fact.uuid}
    pending = list(fact.endings)
    while pending:
        ending = pending.pop()
        visible, later = is_visible(ending.message_id), facts[ending.by_fact]
        is_replaced = ending.by_fact != ending.fact and not ending.is_correction
        repeats = past_repeats and is_replaced and normalized_words(later.text) == normalized_words(fact.text)
        if visible and not repeats:
            ends.append(ending.at)
        elif later.uuid not in visited:
            visited.add(later.uuid)
            pending.extend(later.endings)
            if visible and later.until:
                ends.append(later.until)
    return min(ends, default=None)
