"""What was true when: the order of statements, which fact ends which, and when a fact ends for an audience."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta

from core.domain.records import Ending, Fact

_DATING_ERROR = timedelta(hours=24)
"""A model dates "today" at midnight, before what was said this morning. Within a day, the order of saying decides."""


@dataclass(frozen=True)
class StatementTime:
    valid_at: datetime
    said_at: datetime
    message_id: int

    def follows(self, other: "StatementTime") -> bool:
        if abs(self.valid_at - other.valid_at) < _DATING_ERROR:
            return (self.said_at, self.message_id) >= (other.said_at, other.message_id)
        return self.valid_at > other.valid_at


def statement_time(fact: Fact, said_at: datetime) -> StatementTime:
    return StatementTime(fact.valid_at, said_at, fact.message_id)


def normalized_words(text: str) -> list[str]:
    return text.casefold().split()


def resolve_contradiction(new: Fact, new_said: datetime, old: Fact, old_said: datetime) -> Ending | None:
    """The ending that follows when the model finds `new` at odds with `old`, if they share an entity and a time."""
    if not {new.subject, new.object} & {old.subject, old.object}:
        return None
    new_is_later = statement_time(new, new_said).follows(statement_time(old, old_said))
    earlier, later, later_said = (old, new, new_said) if new_is_later else (new, old, old_said)
    at = later.valid_at if later.valid_at > earlier.valid_at else max(earlier.valid_at, later_said)
    if earlier.until is not None and earlier.until <= at:
        return None
    return Ending(earlier.uuid, later.uuid, later.message_id, at)


def fact_end_time(
    fact: Fact, facts: Mapping[str, Fact], may_hear: Callable[[int], bool], *, past_repeats: bool = False
) -> datetime | None:
    """When the fact ends. Past an ending whose message may not be heard, the chain leads to the next.

    With `past_repeats`, it also leads past a fact in the same words: the result is when they stopped being true.
    """
    ends = [fact.until] if fact.until else []
    followed = {fact.uuid}
    chain = list(fact.endings)
    while chain:
        ending = chain.pop()
        heard, later = may_hear(ending.message_id), facts[ending.by_fact]
        repeats = (
            past_repeats and not ending.is_correction and normalized_words(later.text) == normalized_words(fact.text)
        )
        if heard and not repeats:
            ends.append(ending.at)
        elif later.uuid not in followed:
            followed.add(later.uuid)
            chain.extend(later.endings)
            ends += [later.until] if heard and later.until else []
    return min(ends, default=None)
