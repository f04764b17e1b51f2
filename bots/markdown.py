"""Split a long Markdown answer into messages that each render correctly on their own."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import zip_longest

from markdown_it import MarkdownIt

_BLOCK_PARSER = MarkdownIt("zero").enable(["fence", "code", "list", "blockquote", "heading", "hr"]).disable("inline")
_HEADING = re.compile(r"#{1,6} .+|\*\*.+\*\*")
_ZERO_WIDTH_JOINER = "\u200d"
_MAX_GRAPHEME_CHARS = 16


@dataclass(frozen=True)
class _Block:
    """A paragraph, or a fenced code block with the fences to put around each piece if it is split."""

    gap: str
    """The newlines between this block and the previous one."""
    source: str
    marker: str = ""
    """The list marker on the line of the opening fence."""
    opener: str = ""
    code: str = ""
    fence: str = ""


def units(text: str) -> int:
    """Return the length in UTF-16 code units, in which most emoji count as two."""
    return len(text.encode("utf-16-le", "surrogatepass")) // 2


def truncate(text: str, limit: int) -> str:
    """Return the longest start of the text that has at most `limit` UTF-16 units."""
    text = text[:limit]
    while (excess := units(text) - limit) > 0:
        text = text[: -((excess + 1) // 2)]
    return text


def split(text: str, limit: int) -> list[str]:
    """Split text into non-blank parts of at most `limit` UTF-16 units. Blank text gives no parts.

    A part ends between paragraphs if it can, else between lines, else between words. A code block
    that is longer than a part is closed there and opened again in the next.
    """
    if limit < 2:
        raise ValueError("A part must hold at least two UTF-16 units.")
    parts, blocks = _PartBuilder(limit), list(_blocks(text))
    for block, following in zip_longest(blocks, blocks[1:]):
        if following and _HEADING.fullmatch(block.source):
            parts.make_room(block.gap, block.source + following.gap + following.source)
        fence_units = units(block.opener + block.fence) + 2
        if units(block.source) <= parts.space_left(block.gap):
            parts.add(block.gap, block.source)
        elif block.code.strip() and fence_units <= limit // 2 - 2:
            parts.add_across_parts(block.gap, block.marker)
            gap = "\n" if block.marker else block.gap
            parts.add_across_parts(gap, block.code, f"{block.opener}\n", f"\n{block.fence}")
        else:
            parts.add_across_parts(block.gap, block.source)
    return ["".join(pieces) for pieces in parts.pieces]


class _PartBuilder:
    """Packs pieces of text into parts that stay within the limit."""

    def __init__(self, limit: int) -> None:
        self.pieces: list[list[str]] = []
        self._limit = limit
        self._used = 0

    def space_left(self, gap: str) -> int:
        return self._limit - self._used - len(gap) if self._used else self._limit

    def make_room(self, gap: str, text: str) -> None:
        """Begin a new part if that keeps the text in one piece."""
        if self.space_left(gap) < units(text) <= self._limit:
            self._used = 0

    def add(self, gap: str, piece: str) -> None:
        if self._used:
            piece = gap + piece
        else:
            self.pieces.append([])
        self.pieces[-1].append(piece)
        self._used += units(piece)

    def add_across_parts(self, gap: str, text: str, head: str = "", tail: str = "") -> None:
        """Add text over as many parts as it takes, each piece between `head` and `tail`."""
        if not text:
            return
        frame_units = units(head + tail)
        capacity = self._limit - frame_units
        space = self.space_left(gap) - frame_units
        needed = units(text)
        if needed > capacity:
            # Text that must be split anyway may start below a short introduction, but not at the very end of a part.
            needed = max(capacity // 2, units(text.partition("\n")[0]))
        if space < max(min(needed, capacity), 2):
            self._used, space = 0, capacity
        start = 0
        while start < len(text):
            piece, start = _next_piece(text, start, space)
            if piece.strip():
                self.add(gap, head + piece + tail)
                if start < len(text):
                    self._used, space = 0, capacity


def _next_piece(text: str, start: int, space: int) -> tuple[str, int]:
    """Return the longest piece from `start` that fits and ends at a good break, and the start of the next piece."""
    window = truncate(text[start : start + space], space)
    end = start + len(window)
    if end == len(text):
        return window, end
    for separator in "\n ":
        if (index := text.rfind(separator, start, end + 1)) >= 0:
            return text[start:index], index + 1
    earliest = max(start, end - _MAX_GRAPHEME_CHARS)
    end = next((index for index in range(end, earliest, -1) if not _are_inseparable(text[index - 1], text[index])), end)
    return text[start:end], end


def _are_inseparable(left: str, right: str) -> bool:
    """Whether a cut between two characters would break an escape, an emoji sequence or an accented letter."""
    return (
        left in ("\\", _ZERO_WIDTH_JOINER)
        or right == _ZERO_WIDTH_JOINER
        or unicodedata.category(right) in ("Mn", "Mc", "Sk")
    )


def _blocks(text: str) -> Iterator[_Block]:
    lines = text.replace("\r\n", "\n").replace("\r", "\n").split("\n")
    tokens = _BLOCK_PARSER.parse("\n".join(lines)) if "```" in text or "~~~" in text else []
    fences = {token.map[0]: (token, token.map[1]) for token in tokens if token.type == "fence" and token.map}
    start, gap = 0, ""
    while start < len(lines):
        end = start + 1
        if not lines[start].strip():
            start, gap = end, "\n\n"
            continue
        if start in fences:
            token, end = fences[start]
            prefix, fence, info = lines[start].partition(token.markup)
            # A split block is moved out of its list or quotation, because `content` lacks their markers.
            yield _Block(
                gap,
                source="\n".join(lines[start:end]),
                marker=prefix.replace(">", "").strip(),
                opener=fence + info,
                code=token.content.removesuffix("\n"),
                fence=fence,
            )
        else:
            while end < len(lines) and lines[end].strip() and end not in fences:
                end += 1
            yield _Block(gap, "\n".join(lines[start:end]))
        start, gap = end, "\n"
