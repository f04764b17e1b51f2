"""The rules of time for facts: what a stated date means, when a change took place, and when a fact ends."""

import re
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


def normalized_words(text: str) -> list[str]:
    return text.casefold().rstrip(".。").split()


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
