"""Read a text of JSON or JSON Lines as rows, within the import limits."""

import json
import re
from collections.abc import Iterator
from typing import Any

from core.domain.errors import InputError
from core.memory.transfer import limits
from core.memory.transfer.contents import Row
from core.memory.transfer.sources import NON_BLANK_LINE, first_lines

JSON_FIX_HINT = "Correct it, or add --format text if the file is plain text."
_DECODER = json.JSONDecoder(strict=False)
_SPACE = re.compile(r"\s*")
_UP_TO_A_BRACKET = re.compile(r'(?:"(?:[^"\\]++|\\.)*+"?|[^"\[\]{}]++)*+(.?)', re.DOTALL)
_OPENS_AN_OBJECT = re.compile(r"""(?://.*\s+)*+[\[\s]*+\{\s*+(?:["'“}]|\w+ ?:)""")
_OPENS_A_LIST = re.compile(
    r"""(?:\[\s*+){3}|[\[\s]*+(?:(?:"[^"\n]*+"|-?[\d.]++)\s*+(?:,\s*+["\d\[{-]|\]\s*+\Z|\],)|\]\s*+\Z)"""
)
_ONE_CODE_BLOCK = re.compile(r"(\s*+)```\w*+ *+(\n[^`]*+(?:`(?!``)[^`]*+)*+)```\s*+")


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
        limits.check_count(sum(1 for _ in NON_BLANK_LINE.finditer(text)), "lines")
    line_number, counted_to = 1, 0
    for line in NON_BLANK_LINE.finditer(text):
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
