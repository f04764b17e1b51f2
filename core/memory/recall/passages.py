"""Split a message into the passages that are indexed and embedded, describe them, and cut excerpts from them."""

from datetime import date
from typing import NamedTuple

from core.domain.periods import find_periods
from core.domain.records import MessageKind
from core.memory.recall import cues, profile_topics
from core.memory.recall.cues import SENTENCE
from core.memory.recall.traits import find_traits

MAX_PASSAGE_CHARS = 600
"""Stored vectors hold one row for each passage, so changing this requires embedding all messages again."""
_ELLIPSIS = "…"
_MAX_CACHED_FEATURES = 8192


class Features(NamedTuple):
    """What ranking knows about a passage, apart from its terms."""

    topics: int = 0
    """Its `ProfileTopic` flags."""
    question_ratio: float = 0
    has_names: bool = False
    traits: int = 0
    period_first: int = 0
    period_last: int = 0
    """With `period_first`, the days that the passage mentions, as ordinals. Both are 0 if it mentions none."""


_cached_features: dict[int, Features] = {}
"""Searches of a large memory load many of the same messages. The keys are hashes, so no erased text stays here."""


def find_features(text: str, kind: MessageKind, day: date) -> Features:
    """Describe a passage of a message that was sent on that day."""
    key = hash((text, kind, day))
    if features := _cached_features.get(key):
        return features
    period = next((period for period in find_periods(text, day)[0] if period.is_most_likely), None)
    features = Features(
        topics=profile_topics.of_text(text) if kind in (MessageKind.SAID, MessageKind.NOTE) else 0,
        question_ratio=cues.question_ratio(text),
        has_names=bool(cues.find_proper_names(text)),
        traits=0 if kind is MessageKind.REPLY else find_traits(text),
        period_first=period.first.toordinal() if period else 0,
        period_last=period.last.toordinal() if period else 0,
    )
    if len(_cached_features) >= _MAX_CACHED_FEATURES:
        _cached_features.clear()
    _cached_features[key] = features
    return features


def passage_spans(text: str) -> list[tuple[int, int]]:
    """Return the start and stop of each passage of a text, cut at the end of a sentence or word where possible."""
    spans, start = [], 0
    while len(text) - start > MAX_PASSAGE_CHARS:
        earliest, latest = start + MAX_PASSAGE_CHARS // 2, start + MAX_PASSAGE_CHARS
        ends = [sentence.end() for sentence in SENTENCE.finditer(text, earliest, latest) if sentence.end() < latest]
        stop = ends[-1] if ends else text.rfind(" ", earliest, latest) + 1 or latest
        spans.append((start, stop))
        start = stop
    return [*spans, (start, len(text))]


def split_passages(text: str) -> list[str]:
    return [text[start:stop] for start, stop in passage_spans(text)]


def excerpt(text: str, start: int, stop: int, max_chars: int) -> str:
    """Return `text[start:stop]`, shortened to `max_chars`, with an ellipsis wherever the text is cut."""
    prefix = _ELLIPSIS if start > 0 else ""
    available = max(0, max_chars - len(prefix) - len(_ELLIPSIS))
    if stop - start > available:
        space = text.rfind(" ", start + available // 2, start + available + 1)
        stop = space if space > 0 else start + available
    suffix = _ELLIPSIS if stop < len(text) else ""
    return (prefix + text[start:stop].strip() + suffix)[:max_chars]
