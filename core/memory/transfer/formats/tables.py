"""CSV as rows, with whichever separator it has and from wherever its header stands."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import takewhile

from core.domain.dates import is_time
from core.domain.errors import InputError
from core.memory.transfer import limits
from core.memory.transfer.contents import Row
from core.memory.transfer.formats.fields import REQUIRED_FIELDS, has_transcript_keys, match_fields
from core.memory.transfer.formats.json_values import first_lines

_SEPARATORS = ",;\t|"
_MOST_HEADER_CHARS = 4000
_LINE = re.compile(r".*\n|.+")
_CLOCK = re.compile(r"\d:\d\d")


@dataclass(frozen=True)
class Header:
    start: int
    separator: str
    names: list[str]


def find_transcript_header(text: str) -> Header | None:
    """The line that names a transcript's columns, if there is one. One that names only some is refused."""
    complete = _first(text, lambda names: match_fields(names).keys() >= REQUIRED_FIELDS)
    if complete is None and (partial := _first(text, has_transcript_keys)):
        number = text.count("\n", 0, partial.start) + 1
        raise InputError(
            f"Line {number} names no {min(REQUIRED_FIELDS - match_fields(partial.names).keys())} column. "
            "A transcript needs time, speaker and text. If the file is no transcript, "
            "add --format records or --format text."
        )
    return complete


def find_table_header(text: str) -> Header | None:
    """The first of the lines with the most cells: a title has fewer."""
    return max(_candidates(text), key=lambda header: sum(map(bool, header.names)), default=None)


def has_dated_rows(text: str) -> bool:
    """Whether it is a table with a time in each row, as a transcript is that has lost its header."""
    for separator in _SEPARATORS:
        table = [line.names for line in _candidates(text) if line.separator == separator]
        dated = [cells for cells in table if len(cells) >= len(REQUIRED_FIELDS) and any(map(_is_date_and_clock, cells))]
        if len(dated) >= max(2, len(first_lines(text)) * 0.6) and len(set(map(len, dated))) == 1:
            return True
    return False


def csv_rows(text: str, header: Header) -> Iterator[Row]:
    limits.check_lines(text)
    csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_ENTRY_CHARS))
    above = text.count("\n", 0, header.start)
    keys = _keys(header, above + 1)
    number, row_chars, all_cells = above + 1, 0, 0

    def lines() -> Iterator[str]:
        nonlocal row_chars
        for line in _LINE.finditer(text, header.start):
            row_chars += line.end() - line.start()
            limits.check_length(f"Line {number}", row_chars)
            yield line[0]

    reader = csv.reader(lines(), delimiter=header.separator, skipinitialspace=True, strict=True)
    try:
        for cells in reader:
            limits.check_cells(all_cells := all_cells + (max(len(cells), len(keys)) if cells else 0))
            cells = _trimmed(cells)
            if len(cells) > len(keys):
                raise InputError(
                    f"Line {number} has {len(cells)} cells, and the header has {len(keys)}. "
                    f"Put a text that contains {header.separator!r} in double quotes."
                )
            if cells and cells != header.names:
                # A spreadsheet may leave out the empty cells at the end of a row.
                yield Row(number, dict(zip(keys, cells + [""] * (len(keys) - len(cells)), strict=True)))
            number, row_chars = above + reader.line_num + 1, 0
    except csv.Error:
        raise InputError(
            f'Line {number} has a double quote that is not closed at the end of its cell. Inside a cell, write " as "".'
        ) from None


def _keys(header: Header, number: int) -> list[str]:
    keys = [name or f"column {at}" for at, name in enumerate(header.names, 1)]
    if twice := next((key for key, count in Counter(keys).items() if count > 1), None):
        raise InputError(f"Line {number} names two columns {twice!r}. Rename one.")
    return keys


def _first(text: str, fits: Callable[[list[str]], bool]) -> Header | None:
    return next((header for header in _candidates(text) if fits(header.names)), None)


def _candidates(text: str) -> Iterator[Header]:
    """Each of the first lines under each separator. A table or an example in Markdown is part of its text."""
    for line in takewhile(lambda line: not text.startswith(("```", "~~~", "|"), line.start()), first_lines(text)):
        if line.end() - line.start() <= _MOST_HEADER_CHARS:
            for separator in _SEPARATORS:
                names = _trimmed(next(csv.reader([line[0]], delimiter=separator, skipinitialspace=True)))
                if len(names) > 1:
                    yield Header(line.start(), separator, names)


def _trimmed(cells: list[str]) -> list[str]:
    cells = [cell.strip() for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _is_date_and_clock(cell: str) -> bool:
    return bool(_CLOCK.search(cell)) and is_time(cell)
