"""Cuts a long Markdown answer into messages that each read well alone."""

import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass

from markdown_it import MarkdownIt

_BLOCKS = MarkdownIt("zero").enable(["fence", "code", "list", "blockquote", "heading", "hr"]).disable("inline")
_JOINER = "\u200d"
_LONGEST_CLUSTER = 16


@dataclass(frozen=True)
class _Block:
    """A paragraph, or a fenced code block with what is needed to fence a piece of it."""

    gap: str
    """The line ends between this block and the one before."""
    source: str
    marker: str = ""
    """The list marker on the line of the opening fence."""
    opener: str = ""
    code: str = ""
    fence: str = ""


def units(text: str) -> int:
    """Length in UTF-16 units, in which an emoji counts twice."""
    return len(text.encode("utf-16-le", "surrogatepass")) // 2


def split(text: str, limit: int) -> list[str]:
    """Parts of at most `limit` UTF-16 units, none of them blank, so blank text has no parts.

    A part ends between paragraphs if it can, else between lines, else between words. A code block
    that is longer than a part is closed there and opened again in the next.
    """
    if limit < 2:
        raise ValueError("A part must hold at least two UTF-16 units.")
    parts = _Parts(limit)
    for block in _blocks(text):
        fencing = units(block.opener + block.fence) + 2
        if units(block.source) <= parts.room(block.gap):
            parts.add(block.gap, block.source)
        elif block.code.strip() and fencing <= limit // 2 - 2:
            parts.spread(block.gap, block.marker)
            gap = "\n" if block.marker else block.gap
            parts.spread(gap, block.code, f"{block.opener}\n", f"\n{block.fence}")
        else:
            parts.spread(block.gap, block.source)
    return ["".join(pieces) for pieces in parts.pieces]


class _Parts:
    def __init__(self, limit: int) -> None:
        self.pieces: list[list[str]] = []
        self._limit = limit
        self._used = 0

    def room(self, gap: str) -> int:
        return self._limit - self._used - len(gap) if self._used else self._limit

    def add(self, gap: str, piece: str) -> None:
        if self._used:
            piece = gap + piece
        else:
            self.pieces.append([])
        self.pieces[-1].append(piece)
        self._used += units(piece)

    def spread(self, gap: str, text: str, head: str = "", tail: str = "") -> None:
        """Add text over as many parts as it takes, each piece between `head` and `tail`."""
        if not text:
            return
        frame = units(head + tail)
        whole = self._limit - frame
        room = self.room(gap) - frame
        # What must be cut anyway may begin under a short introduction, but not at a part's very end.
        needed = units(text) if units(text) <= whole else max(whole // 2, units(text.partition("\n")[0]))
        if room < max(min(needed, whole), 2):
            self._used, room = 0, whole
        start = 0
        while start < len(text):
            piece, start = _take(text, start, room)
            if piece.strip():
                self.add(gap, head + piece + tail)
                if start < len(text):
                    self._used, room = 0, whole


def _take(text: str, start: int, room: int) -> tuple[str, int]:
    """The piece from `start` that fits, and where the next one starts."""
    window = text[start : start + room]
    while (excess := units(window) - room) > 0:
        window = window[: -((excess + 1) // 2)]
    end = start + len(window)
    if end == len(text):
        return window, end
    for separator in "\n ":
        if (at := text.rfind(separator, start, end + 1)) >= 0:
            return text[start:at], at + 1
    earliest = max(start, end - _LONGEST_CLUSTER)
    end = next((at for at in range(end, earliest, -1) if not _belong_together(text[at - 1], text[at])), end)
    return text[start:end], end


def _belong_together(left: str, right: str) -> bool:
    return left in ("\\", _JOINER) or right == _JOINER or unicodedata.category(right) in ("Mn", "Mc", "Sk")


def _blocks(text: str) -> Iterator[_Block]:
    lines = text.replace("\r\n", "\n").replace("\r", "\n").split("\n")
    tokens = _BLOCKS.parse("\n".join(lines)) if "```" in text or "~~~" in text else []
    fences = {token.map[0]: (token, token.map[1]) for token in tokens if token.type == "fence" and token.map}
    start, gap = 0, ""
    while start < len(lines):
        end = start + 1
        if not lines[start].strip():
            start, gap = end, "\n\n"
            continue
        if start in fences:
            code, end = fences[start]
            lead, fence, info = lines[start].partition(code.markup)
            # A piece stands outside the list or quotation that held the block, whose marks `content` lacks.
            piece = (lead.replace(">", "").strip(), fence + info, code.content.removesuffix("\n"), fence)
            yield _Block(gap, "\n".join(lines[start:end]), *piece)
        else:
            while end < len(lines) and lines[end].strip() and end not in fences:
                end += 1
            yield _Block(gap, "\n".join(lines[start:end]))
        start, gap = end, "\n"
