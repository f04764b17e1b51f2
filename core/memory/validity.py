"""What was true when: which of two contradicting facts ends the other, and when a fact ends for a listener."""

from collections.abc import Callable, Mapping
from datetime import datetime

from core.journal.moments import Moment
from core.journal.records import Ending, Fact


def moment_of(fact: Fact, said_at: datetime) -> Moment:
    return Moment(fact.valid_at, said_at, fact.message_id)


def wording_of(text: str) -> list[str]:
    return text.casefold().split()


def settle(new: Fact, new_said: datetime, old: Fact, old_said: datetime) -> Ending | None:
    """The ending that follows when the model finds `new` at odds with `old`, if they share an entity and a time."""
    if not {new.subject, new.object} & {old.subject, old.object}:
        return None
    new_is_later = moment_of(new, new_said).follows(moment_of(old, old_said))
    earlier, later, later_said = (old, new, new_said) if new_is_later else (new, old, old_said)
    at = later.valid_at if later.valid_at > earlier.valid_at else max(earlier.valid_at, later_said)
    if earlier.until is not None and earlier.until <= at:
        return None
    return Ending(earlier.uuid, later.uuid, later.message_id, at)


def end_of(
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
        repeats = past_repeats and not ending.is_correction and wording_of(later.text) == wording_of(fact.text)
        if heard and not repeats:
            ends.append(ending.at)
        elif later.uuid not in followed:
            followed.add(later.uuid)
            chain.extend(later.endings)
            ends += [later.until] if heard and later.until else []
    return min(ends, default=None)
