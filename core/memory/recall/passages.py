"""Split a long message into the passages that are indexed and embedded, and cut excerpts from it."""

from core.memory.recall.cues import SENTENCE

MAX_PASSAGE_CHARS = 600
"""Stored vectors hold one row for each passage, so changing this requires embedding all messages again."""
_ELLIPSIS = "…"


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
