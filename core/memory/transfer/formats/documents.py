"""Text and Markdown as passages: a paragraph each, under its heading, and short enough to recall."""

import re
from collections.abc import Iterator

from core.domain.records import MessageKind
from core.memory.transfer import limits
from core.memory.transfer.admission import sanitize_imported_text
from core.memory.transfer.contents import Entry, ImportFormat, ParsedFile

MAX_CHUNK_CHARS = 1000
_MOST_HEADING_CHARS = 200
_LINE = re.compile(r"^.*", re.MULTILINE)
_HEADING = re.compile(r" {0,3}(#{1,6})\s+\S")
_UNDERLINE = re.compile(r" {0,3}(?:={3,}|-{3,})")
_FENCE = re.compile(r" {0,3}(`{3,}+(?!.*`)|~{3,})")
_BREAKS = (("\n",), (". ", "? ", "! ", "。", "？", "！"), (" ",))


def parse_document(text: str) -> ParsedFile:
    limits.check_lines(text)
    entries: list[Entry] = []
    chars = 0
    for passage in _passages(sanitize_imported_text(text)):
        entries.append(Entry(MessageKind.DOCUMENT, passage))
        limits.check_text(chars := chars + len(passage))  # Each repeats its headings.
        limits.check_count(len(entries), "passages")
    return ParsedFile(ImportFormat.TEXT, entries)


def split_into_chunks(text: str) -> Iterator[str]:
    """The text in parts of at most `MOST_CHARS`, each ending with a line, or else a sentence, or else a word."""
    start = 0
    while start < len(text):
        end = start + MAX_CHUNK_CHARS
        if end < len(text):
            found = (max(text.rfind(mark, start + MAX_CHUNK_CHARS // 3, end) for mark in marks) for marks in _BREAKS)
            end = next((at + 1 for at in found if at > 0), end)
        if piece := text[start:end].strip():
            yield piece
        start = end


def _passages(text: str) -> Iterator[str]:
    """A passage never spans paragraphs, so a file that has grown adds only its new ones."""
    headings: dict[int, str] = {}
    bare = False
    for level, block in _blocks(text):
        if level:
            if bare and level <= max(headings):
                yield "\n".join(headings.values())
            headings = {above: heading for above, heading in headings.items() if above < level} | {level: block}
        else:
            yield from ("\n".join([*headings.values(), piece]) for piece in split_into_chunks(block))
        bare = bool(level)
    if bare:
        yield "\n".join(headings.values())


def _blocks(text: str) -> Iterator[tuple[int, str]]:
    """Each heading with its level, and each paragraph or block of code with level 0.

    Not markdown-it: it has no stream of blocks, so a file past the limits would be parsed whole before its refusal.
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
                is_heading = len(lines) == 1 and len(lines[0]) <= _MOST_HEADING_CHARS
                yield is_heading * (1 if "=" in line else 2), "\n".join(lines)
            lines = []
            continue
        elif (heading := len(line) <= _MOST_HEADING_CHARS and _HEADING.match(line)) or not line:
            if lines and (heading or not lines[-1].endswith(":")):  # "To buy:" belongs to the list after it.
                yield 0, "\n".join(lines)
                lines = []
            if heading:
                yield len(heading[1]), line.strip()
            continue
        lines.append(line)
    if lines:
        yield 0, "\n".join(lines)
