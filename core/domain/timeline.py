"""The rules of time for facts: what a stated date means, when a change took place, and when a fact ends."""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from dateutil.relativedelta import relativedelta

from core.domain.clock import local
from core.domain.records import Fact, Message

_ISO_DATE = re.compile(r"\s*([1-8]\d{3})(?:-(\d\d?)(?:-(\d\d?))?)?(?!\d)")


@dataclass(frozen=True)
class Span:
    """A day, month or year in the speaker's time zone, at some point of which something happened."""

    start: datetime
    end: datetime


def parse_span(text: str, message: Message) -> Span | None:
    """Read YYYY, YYYY-MM or YYYY-MM-DD. The message's own day, month or year starts when the message was said."""
    if not (match := _ISO_DATE.match(text)):
        return None
    year, month, day = match.groups()
    said = local(message.said_at, message.zone)
    try:
        start = datetime(int(year), int(month or 1), int(day or 1), tzinfo=said.tzinfo)
    except ValueError:
        return None
    end = start + (relativedelta(days=1) if day else relativedelta(months=1 if month else 12))
    return Span((said if start <= said < end else start).astimezone(UTC), end.astimezone(UTC))


def change_time(stated: Span | None, last_true: datetime, said_at: datetime) -> datetime:
    """Return when a fact changed, given that it was still true at `last_true` and the change was told at `said_at`.

    "I moved this December" cannot mean 1 December if the person still lived in the old town on the 3rd.
    """
    if stated is None or stated.end <= last_true:
        return said_at
    return stated.start if stated.start > last_true else min(stated.end - timedelta(seconds=1), said_at)


def has_same_words(one: str, other: str) -> bool:
    return normalized_words(one) == normalized_words(other)


def normalized_words(text: str) -> tuple[str, ...]:
    return tuple(text.casefold().rstrip(".。").split())


def group_repeats(facts: Mapping[str, Fact]) -> list[list[Fact]]:
    """Group the facts that are one fact to their person, such as one told in private and again in a room.

    Each group starts with the fact that has replaced the others. A fact that ended and later became true again is two.
    """
    groups: dict[object, list[Fact]] = defaultdict(list)
    for fact in facts.values():
        latest = _latest_repeat(fact, facts)
        group = groups[normalized_words(fact.text), latest.until, latest.uuid if latest.endings else None]
        group.insert(0 if fact is latest else len(group), fact)
    return list(groups.values())


def _latest_repeat(fact: Fact, facts: Mapping[str, Fact]) -> Fact:
    visited = set()
    while fact.uuid not in visited:
        visited.add(fact.uuid)
        replacing = (facts.get(ending.by_fact) for ending in fact.endings if ending.by_fact not in visited)
        fact = next((later for later in replacing if later and has_same_words(later.text, fact.text)), fact)
    return fact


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
        repeats = past_repeats and is_replaced and has_same_words(later.text, fact.text)
        if visible and not repeats:
            ends.append(ending.at)
        elif later.uuid not in visited:
            visited.add(later.uuid)
            pending.extend(later.endings)
            if visible and later.until:
                ends.append(later.until)
    return min(ends, default=None)
