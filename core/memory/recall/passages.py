"""Cutting a long text into passages, each of which is indexed and embedded on its own."""

from core.memory.recall.cues import SENTENCE

PASSAGE_CHARS = 600
"""A stored vector holds one row for each passage, so a change here needs new vectors."""
_CUT = "…"


def spans(text: str) -> list[tuple[int, int]]:
    """The start and stop of each passage. They cover the text, and end with a sentence or a word where they can."""
    found, start = [], 0
    while len(text) - start > PASSAGE_CHARS:
        earliest, latest = start + PASSAGE_CHARS // 2, start + PASSAGE_CHARS
        ends = [sentence.end() for sentence in SENTENCE.finditer(text, earliest, latest) if sentence.end() < latest]
        stop = ends[-1] if ends else text.rfind(" ", earliest, latest) + 1 or latest
        found.append((start, stop))
        start = stop
    return [*found, (start, len(text))]


def split(text: str) -> list[str]:
    return [text[start:stop] for start, stop in spans(text)]


def excerpt(text: str, start: int, stop: int, most: int) -> str:
    """The text from `start` towards `stop` in at most `most` characters, with a mark where it is cut."""
    lead = _CUT * (start > 0)
    room = max(0, most - len(lead) - len(_CUT))
    if stop - start > room:
        space = text.rfind(" ", start + room // 2, start + room + 1)
        stop = space if space > 0 else start + room
    return (lead + text[start:stop].strip() + _CUT * (stop < len(text)))[:most]
