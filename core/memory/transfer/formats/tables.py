"""Find the header of a CSV table, and read its rows within the import limits."""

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
from core.memory.transfer.formats.field_names import REQUIRED_FIELDS, has_transcript_keys, match_fields
from core.memory.transfer.sources import first_lines

_SEPARATORS = ",;\t|"
_MAX_HEADER_CHARS = 4000
_LINE_WITH_END = re.compile(r".*\n|.+")
_CLOCK = re.compile(r"\d:\d\d")


@dataclass(frozen=True)
class Header:
    """A CSV header line, with its offset in the text."""

    start: int
    separator: str
    names: list[str]


def find_transcript_header(text: str) -> Header | None:
    """Find the line that names a transcript's columns. A line that names only some of them is an error."""
    complete = find_header(text, lambda names: match_fields(names).keys() >= REQUIRED_FIELDS)
    if complete is None and (partial := find_header(text, has_transcript_keys)):
        line_number = text.count("\n", 0, partial.start) + 1
        raise InputError(
            f"Line {line_number} names no {min(REQUIRED_FIELDS - match_fields(partial.names).keys())} column. "
            "A transcript needs time, speaker and text. If the file is not a transcript, "
            "add --format records or --format text."
        )
    return complete


def find_table_header(text: str) -> Header | None:
    """Find the first of the lines with the most cells, since a title above the header has fewer."""
    return max(_header_candidates(text), key=lambda header: sum(map(bool, header.names)), default=None)


def has_dated_rows(text: str) -> bool:
    """Whether the text is a table with a time in each row, like a transcript that has lost its header."""
    for separator in _SEPARATORS:
        table = [line.names for line in _header_candidates(text) if line.separator == separator]
        dated = [cells for cells in table if len(cells) >= len(REQUIRED_FIELDS) and any(map(_is_date_and_clock, cells))]
        if len(dated) >= max(2, len(first_lines(text)) * 0.6) and len(set(map(len, dated))) == 1:
            return True
    return False


def csv_rows(text: str, header: Header) -> Iterator[Row]:
    limits.check_lines(text)
    csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_ENTRY_CHARS))
    lines_above = text.count("\n", 0, header.start)
    keys = _column_keys(header, lines_above + 1)
    line_number, row_chars, all_cells = lines_above + 1, 0, 0

    def lines() -> Iterator[str]:
        nonlocal row_chars
        for line in _LINE_WITH_END.finditer(text, header.start):
            row_chars += line.end() - line.start()
            limits.check_length(f"Line {line_number}", row_chars)
            yield line[0]

    reader = csv.reader(lines(), delimiter=header.separator, skipinitialspace=True, strict=True)
    try:
        for cells in reader:
            if cells:
                all_cells += max(len(cells), len(keys))
                limits.check_cells(all_cells)
            cells = _trim_cells(cells)
            if len(cells) > len(keys):
                raise InputError(
                    f"Line {line_number} has {len(cells)} cells, and the header has {len(keys)}. "
                    f"Put a text that contains {header.separator!r} in double quotes."
                )
            if cells and cells != header.names:
                # A spreadsheet may leave out the empty cells at the end of a row.
                yield Row(line_number, dict(zip(keys, cells + [""] * (len(keys) - len(cells)), strict=True)))
            line_number, row_chars = lines_above + reader.line_num + 1, 0
    except csv.Error:
        raise InputError(
            f"Line {line_number} has a double quote that is not closed at the end of its cell. "
            'Inside a cell, write " as "".'
        ) from None


def _column_keys(header: Header, line_number: int) -> list[str]:
    keys = [name or f"column {position}" for position, name in enumerate(header.names, 1)]
    if duplicate := next((key for key, count in Counter(keys).items() if count > 1), None):
        raise InputError(f"Line {line_number} names two columns {duplicate!r}. Rename one.")
    return keys


def find_header(text: str, fits: Callable[[list[str]], bool]) -> Header | None:
    return next((header for header in _header_candidates(text) if fits(header.names)), None)


def _header_candidates(text: str) -> Iterator[Header]:
    """Split each of the first lines with each separator, stopping at a Markdown table or code block."""
    for line in takewhile(lambda line: not text.startswith(("```", "~~~", "|"), line.start()), first_lines(text)):
        if line.end() - line.start() <= _MAX_HEADER_CHARS:
            for separator in _SEPARATORS:
                names = _trim_cells(next(csv.reader([line[0]], delimiter=separator, skipinitialspace=True)))
                if len(names) > 1:
                    yield Header(line.start(), separator, names)


def _trim_cells(cells: list[str]) -> list[str]:
    cells = [cell.strip() for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _is_date_and_clock(cell: str) -> bool:
    return bool(_CLOCK.search(cell)) and is_time(cell)
