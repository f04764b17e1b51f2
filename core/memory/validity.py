"""What was true when: which of two contradicting facts ends the other, and when a fact ends for a listener."""

from collections.abc import Callable, Mapping
from datetime import datetime, timedelta

from core.journal.records import Ending, Fact

_DATING_ERROR = timedelta(hours=24)
"""A model dates "today" at midnight, before what was said this morning. Within a day, the order of saying decides."""


def settle(new: Fact, new_said: datetime, old: Fact, old_said: datetime) -> Ending | None:
    """The ending that follows when the model finds `new` at odds with `old`, if they share an entity and a time."""
    if not {new.subject, new.object} & {old.subject, old.object}:
        return None
    if abs(new.valid_at - old.valid_at) < _DATING_ERROR:
        new_is_later = new_said >= old_said
    else:
        new_is_later = new.valid_at > old.valid_at
    earlier, later, later_said = (old, new, new_said) if new_is_later else (new, old, old_said)
    at = later.valid_at if later.valid_at > earlier.valid_at else max(earlier.valid_at, later_said)
    if earlier.until is not None and earlier.until <= at:
        return None
    return Ending(earlier.uuid, later.uuid, later.message_id, at)


def end_of(fact: Fact, facts: Mapping[str, Fact], may_hear: Callable[[int], bool]) -> datetime | None:
    """When the fact ends. Past an ending whose message may not be heard, the chain leads to the next."""
    ends = [fact.until] if fact.until else []
    followed = {fact.uuid}
    chain = list(fact.endings)
    while chain:
        ending = chain.pop()
        if may_hear(ending.message_id):
            ends.append(ending.at)
        elif ending.by_fact not in followed:
            followed.add(ending.by_fact)
            chain.extend(facts[ending.by_fact].endings)
    return min(ends, default=None)
