"""Read JSON, JSON Lines and CSV as rows, within the import limits, and match their keys to a transcript's fields."""

import csv
import json
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice, takewhile
from typing import Any

from core.domain.dates import is_time
from core.domain.errors import InputError
from core.memory.transfer import limits
from core.memory.transfer.contents import Row

REQUIRED_FIELDS = frozenset({"time", "speaker", "text"})

_MAX_KEY_CHARS = 100
_FIELD_ALIASES = {
    "time": "time timestamp datetime createdat createtime sentat ts date",
    "date": "date day",
    "speaker": "speaker speakername sender sendername author from username user name role",
    "text": "text message content body messagetext",
    "conversation": "conversation conversationid thread threadid chat chatid channel session sessionid",
    "id": "id messageid",
}

JSON_FIX_HINT = "Correct it, or add --format text if the file is plain text."
_DECODER = json.JSONDecoder(strict=False)
_NON_BLANK_LINE = re.compile(r"^[^\S\n]*+\S.*", re.MULTILINE)
_SPACE = re.compile(r"\s*")
_UP_TO_A_BRACKET = re.compile(r'(?:"(?:[^"\\]++|\\.)*+"?|[^"\[\]{}]++)*+(.?)', re.DOTALL)
_OPENS_AN_OBJECT = re.compile(r"""(?://.*\s+)*+[\[\s]*+\{\s*+(?:["'“}]|\w+ ?:)""")
_OPENS_A_LIST = re.compile(
    r"""(?:\[\s*+){3}|[\[\s]*+(?:(?:"[^"\n]*+"|[-\d.]++)\s*+(?:,\s*+["\d\[{-]|\]\s*+\Z|\],)|\]\s*+\Z)"""
)
_ONE_CODE_BLOCK = re.compile(r"(\s*+)```\w*+ *+(\n[^`]*+(?:`(?!``)[^`]*+)*+)```\s*+")
_SAMPLE_LINES = 20

_SEPARATORS = ",;\t|"
_MAX_HEADER_CHARS = 4000
_LINE_WITH_END = re.compile(r".*\n|.+")
_CLOCK = re.compile(r"\d:\d\d")


def match_fields(keys: Iterable[str]) -> dict[str, str]:
    """Map each transcript field to the key that holds it. `date` is included only beside a separate time."""
    return _match_fields_cached(tuple(key for key in keys if len(key) <= _MAX_KEY_CHARS))


def has_transcript_keys(keys: Iterable[str]) -> bool:
    """Whether these are the keys of a transcript, even if one is missing or misspelt."""
    names = [key for key in keys if key]
    normalized, fields = set(map(normalize_key, names)), match_fields(names)
    if "speaker" in normalized:
        return len(fields.keys() & REQUIRED_FIELDS) >= 2
    other_keys = normalized - {*REQUIRED_FIELDS, "id", "conversation"}
    allowed_others = 0 if "speaker" in fields else 1  # One may be the speaker's key, misspelt.
    return {"time", "text"} <= normalized and len(other_keys) <= allowed_others


@lru_cache(maxsize=64)
def _match_fields_cached(keys: tuple[str, ...]) -> dict[str, str]:
    normalized = {normalize_key(key): key for key in reversed(keys)}
    fields = {}
    for field, names in _FIELD_ALIASES.items():
        if name := next((name for name in names.split() if name in normalized), None):
            fields[field] = normalized[name]
    if fields.get("date") == fields.get("time"):
        fields.pop("date", None)
    return fields


def normalize_key(key: str) -> str:
    return _normalize_key_cached(key[:_MAX_KEY_CHARS])


@lru_cache(maxsize=1024)
def _normalize_key_cached(key: str) -> str:
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", key).casefold())


def first_lines(text: str) -> list[re.Match[str]]:
    """Return the first lines that are not blank."""
    return list(islice(_NON_BLANK_LINE.finditer(text), _SAMPLE_LINES))


def is_json(text: str) -> bool:
    """Whether the text is meant as JSON, valid or not. Markdown too can begin with a bracket, or quote some JSON."""
    start = text[:1000].lstrip()
    if _OPENS_AN_OBJECT.match(start) or (start.startswith("[") and _OPENS_A_LIST.match(start)):
        return True
    return _has_one_object_per_line(text) and not any(line[0].startswith(("```", "~~~")) for line in first_lines(text))


def json_rows(text: str, *, limited: bool = True) -> Iterator[Row]:
    """Yield each line of JSON Lines, each item of a list, or each of several consecutive values.

    An export is read with `limited=False`, without limits on the number and length of its lines, because Whilom must be
    able to read everything that it has written.
    """
    return _json_lines(text, limited) if is_json_lines(text) else _json_values(text.rstrip())


def json_line_row(line_number: int, line: str) -> Row:
    source = line.strip()
    value, end = _value_at(source, 0, line_number)
    if source[end:].strip() not in ("", ","):
        raise _invalid_json(json.JSONDecodeError("Extra data", source, end), line_number)
    return Row(line_number, value, chars=end)


def strip_code_fence(text: str) -> str:
    """Unwrap a file that is a single code block, as it is when copied from a chat."""
    fenced = _ONE_CODE_BLOCK.fullmatch(text)
    return fenced[1] + fenced[2] if fenced else text


def _has_one_object_per_line(text: str) -> bool:
    lines = first_lines(text)
    return 2 * sum(text.startswith(('{"', '{ "'), line.start()) for line in lines) >= max(2, len(lines))


def is_json_lines(text: str) -> bool:
    lines = first_lines(text)
    if len(lines) < 2:
        return False
    first = lines[0][0].strip()
    if first.startswith(("[", "{")) and first.endswith(("[", "{", ",")):
        return first.startswith("{") and first.endswith(",") and lines[1][0].startswith("{")
    is_whole = first[0] + first[-1] == "{}" or (first[0] + first[-1] == "[]" and not _OPENS_AN_OBJECT.match(first))
    return is_whole or _has_one_object_per_line(text)


def _json_lines(text: str, limited: bool) -> Iterator[Row]:
    limits.check_lines(text)
    if limited:
        limits.check_count(sum(1 for _ in _NON_BLANK_LINE.finditer(text)), "lines")
    line_number, counted_to = 1, 0
    for line in _NON_BLANK_LINE.finditer(text):
        line_number += text.count("\n", counted_to, line.start())
        counted_to = line.start()
        if limited:
            limits.check_length(f"Line {line_number}", line.end() - line.start())
        yield json_line_row(line_number, line[0])


def _json_values(text: str) -> Iterator[Row]:
    """Read a list item by item, so that a large file is never in memory as a whole tree."""
    line_number, counted_to = 1, 0
    for item, (start, end, value) in enumerate(_values_with_spans(text), 1):
        line_number += text.count("\n", counted_to, start)
        counted_to = start
        yield Row(line_number, value, item, end - start)


def _values_with_spans(text: str) -> Iterator[tuple[int, int, Any]]:
    position, in_list, lists = _skip_space(text, 0), False, 0
    while position < len(text) or in_list:
        if text.startswith("]" if in_list else "[", position):
            position, in_list = _skip_space(text, position + 1), not in_list
            if in_list:
                lists += 1
                limits.check_count(lists, "lists")
            continue
        value, end = _value_at(text, position, 1)
        yield position, end, value
        position = _skip_space(text, end)
        if text.startswith(",", position):
            position = _skip_space(text, position + 1)
        elif in_list and not text.startswith("]", position):
            raise _invalid_json(json.JSONDecodeError("Expecting ',' or ']'", text, position), 1)


def _skip_space(text: str, position: int) -> int:
    return space.end() if (space := _SPACE.match(text, position)) else position


def _value_at(text: str, position: int, first_line: int) -> tuple[Any, int]:
    if text.startswith(("[", "{"), position) and (problem := _exceeded_limit(text, position)):
        line = first_line + text.count("\n", 0, position)
        raise InputError(f"The JSON that starts on line {line} {problem}")
    try:
        return _DECODER.raw_decode(text, position)
    except json.JSONDecodeError as error:
        raise _invalid_json(error, first_line) from None
    except ValueError:
        line = first_line + text.count("\n", 0, position)
        raise InputError(f"The JSON that starts on line {line} has a number too long to read. Quote it.") from None


def _invalid_json(error: json.JSONDecodeError, first_line: int) -> InputError:
    return InputError(
        f"Line {first_line + error.lineno - 1} is not valid JSON ({error.msg.removesuffix(' at')} at column "
        f"{error.colno}). {JSON_FIX_HINT}"
    )


def _exceeded_limit(text: str, position: int) -> str:
    """Describe the limit that the list or object at `position` exceeds, or return "" if there is none.

    Values are estimated from commas, including those inside strings.
    """
    if len(text) <= limits.MAX_VALUES and position == 0 and text.count("[") + text.count("{") <= limits.MAX_DEPTH:
        return ""
    depth = values = 0
    for step in _UP_TO_A_BRACKET.finditer(text, position):
        opens = step[1] in ("[", "{")
        depth += 1 if opens else -1
        values += opens + text.count(",", *step.span())
        if depth > limits.MAX_DEPTH:
            return f"is nested more than {limits.MAX_DEPTH} levels deep. Flatten it."
        if values > limits.MAX_VALUES:
            return f"holds more than {limits.MAX_VALUES:,} values. Write it as a list of smaller items."
        if not depth:
            break
    return ""


@dataclass(frozen=True)
class Header:
    """A CSV header line, with its offset in the text."""

    start: int
    separator: str
    names: list[str]


def find_transcript_header(text: str) -> Header | None:
    """Find the line that names a transcript's columns. A line that names only some of them is an error."""
    complete = _find_header(text, lambda names: match_fields(names).keys() >= REQUIRED_FIELDS)
    if complete is None and (partial := _find_header(text, has_transcript_keys)):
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


def _find_header(text: str, fits: Callable[[list[str]], bool]) -> Header | None:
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
