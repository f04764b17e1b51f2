"""Split text and Markdown into passages: one paragraph each, under its headings, and short enough to recall."""

import re
from collections.abc import Iterator

from core.domain.records import MessageKind
from core.memory.transfer import limits
from core.memory.transfer.contents import Entry, ImportFormat, ParsedFile, sanitize_imported_text

MAX_CHUNK_CHARS = 1000
_MAX_HEADING_CHARS = 200
_LINE = re.compile(r"^.*", re.MULTILINE)
_HEADING = re.compile(r" {0,3}(#{1,6})\s+\S")
_UNDERLINE = re.compile(r" {0,3}(?:={3,}|-{3,})")
_FENCE = re.compile(r" {0,3}(`{3,}+(?!.*`)|~{3,})")
_QUESTION_ENDS = (":", "?", "？", "?**", "?*", "?__")
_BREAKS = (("\n",), (". ", "? ", "! ", "。", "？", "！"), (" ",))


def parse_document(text: str, *, joins_questions: bool = False) -> ParsedFile:
    """With `joins_questions`, a paragraph that ends in a question stays with the next, as an FAQ needs."""
    limits.check_lines(text)
    entries: list[Entry] = []
    chars = 0
    for passage in _passages(sanitize_imported_text(text), _QUESTION_ENDS if joins_questions else (":",)):
        entries.append(Entry(MessageKind.DOCUMENT, passage))
        chars += len(passage)
        limits.check_text(chars)  # Passages repeat their headings, so together they can be longer than the file.
        limits.check_count(len(entries), "passages")
    return ParsedFile(ImportFormat.TEXT, entries)


def split_into_chunks(text: str) -> Iterator[str]:
    """Split text into chunks of at most `MAX_CHUNK_CHARS`, at the end of a line, or else a sentence or a word."""
    start = 0
    while start < len(text):
        end = start + MAX_CHUNK_CHARS
        if end < len(text):
            breaks = (max(text.rfind(mark, start + MAX_CHUNK_CHARS // 3, end) for mark in marks) for marks in _BREAKS)
            end = next((index + 1 for index in breaks if index > 0), end)
        if piece := text[start:end].strip():
            yield piece
        start = end


def _passages(text: str, open_ends: tuple[str, ...]) -> Iterator[str]:
    """Yield the passages. None spans two paragraphs, so importing a file that has grown adds only the new ones."""
    headings: dict[int, str] = {}
    heading_has_no_body = False
    for level, block in _blocks(text, open_ends):
        if level:
            if heading_has_no_body and level <= max(headings):
                yield "\n".join(headings.values())
            headings = {above: heading for above, heading in headings.items() if above < level} | {level: block}
        else:
            yield from ("\n".join([*headings.values(), piece]) for piece in split_into_chunks(block))
        heading_has_no_body = bool(level)
    if heading_has_no_body:
        yield "\n".join(headings.values())


def _blocks(text: str, open_ends: tuple[str, ...]) -> Iterator[tuple[int, str]]:
    """Yield each heading with its level, and each paragraph or code block with level 0.

    markdown-it cannot stream blocks, so it would parse the whole of an oversized file before that could be refused.
    """
    lines: list[str] = []
    fence = ""
    for match in _LINE.finditer(text):
        line = match[0].rstrip()
        if fence:
            fence = "" if line.lstrip().startswith(fence) else fence
        elif opening := _FENCE.match(line):
            fence = opening[1]
        elif _UNDERLINE.fullmatch(line):
            if lines:
                is_heading = len(lines) == 1 and len(lines[0]) <= _MAX_HEADING_CHARS
                level = 1 if "=" in line else 2
                yield (level if is_heading else 0), "\n".join(lines)
            lines = []
            continue
        elif (heading := len(line) <= _MAX_HEADING_CHARS and _HEADING.match(line)) or not line:
            if lines and (heading or not lines[-1].endswith(open_ends)):  # "To buy:" belongs to the list after it.
                yield 0, "\n".join(lines)
                lines = []
            if heading:
                yield len(heading[1]), line.strip()
            continue
        lines.append(line)
    if lines:
        yield 0, "\n".join(lines)
