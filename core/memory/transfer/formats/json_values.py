"""JSON and JSON Lines as rows, read within the limits."""

import json
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

from core.domain.errors import InputError
from core.memory.transfer import limits
from core.memory.transfer.contents import Row

JSON_FIX_HINT = "Correct it, or add --format text if the file is plain text."
_DECODER = json.JSONDecoder(strict=False)
_LINE = re.compile(r"^[^\S\n]*+\S.*", re.MULTILINE)
_SPACE = re.compile(r"\s*")
_UP_TO_A_BRACKET = re.compile(r'(?:"(?:[^"\\]++|\\.)*+"?|[^"\[\]{}]++)*+(.?)', re.DOTALL)
_OPENS_AN_OBJECT = re.compile(r"""(?://.*\s+)*+[\[\s]*+\{\s*+(?:["'“}]|\w+ ?:)""")
_OPENS_A_LIST = re.compile(
    r"""(?:\[\s*+){3}|[\[\s]*+(?:(?:"[^"\n]*+"|[-\d.]++)\s*+(?:,\s*+["\d\[{-]|\]\s*+\Z|\],)|\]\s*+\Z)"""
)
_LINES_LOOKED_AT = 20


def first_lines(text: str) -> list[re.Match[str]]:
    """The first lines that are not blank."""
    return list(islice(_LINE.finditer(text), _LINES_LOOKED_AT))


def is_json(text: str) -> bool:
    """Whether it is meant as JSON, valid or not. Markdown too can begin with a bracket, or quote some JSON."""
    start = text[:1000].lstrip()
    if _OPENS_AN_OBJECT.match(start) or (start.startswith("[") and _OPENS_A_LIST.match(start)):
        return True
    return _has_an_object_a_line(text) and not any(line[0].startswith(("```", "~~~")) for line in first_lines(text))


def json_rows(text: str, *, limited: bool = True) -> Iterator[Row]:
    """Each line of JSON Lines, each item of a list, or each of the values that follow one another.

    An export's lines are not `limited` in number and length, since Whilom has to read all that it has written.
    """
    return _lines(text, limited) if _is_json_lines(text) else _values(text.rstrip())


def _has_an_object_a_line(text: str) -> bool:
    lines = first_lines(text)
    return 2 * sum(text.startswith(('{"', '{ "'), line.start()) for line in lines) >= max(2, len(lines))


def _is_json_lines(text: str) -> bool:
    lines = first_lines(text)
    if len(lines) < 2:
        return False
    first = lines[0][0].strip()
    if first.startswith(("[", "{")) and first.endswith(("[", "{", ",")):
        return first.startswith("{") and first.endswith(",") and lines[1][0].startswith("{")
    is_whole = first[0] + first[-1] == "{}" or (first[0] + first[-1] == "[]" and not _OPENS_AN_OBJECT.match(first))
    return is_whole or _has_an_object_a_line(text)


def _lines(text: str, limited: bool) -> Iterator[Row]:
    limits.check_lines(text)
    if limited:
        limits.check_count(sum(1 for _ in _LINE.finditer(text)), "lines")
    number, counted_to = 1, 0
    for line in _LINE.finditer(text):
        number += text.count("\n", counted_to, line.start())
        counted_to = line.start()
        if limited:
            limits.check_length(f"Line {number}", line.end() - line.start())
        written = line[0].strip()
        value, end = _value_at(written, 0, number)
        if written[end:].strip() not in ("", ","):
            raise _invalid(json.JSONDecodeError("Extra data", written, end), number)
        yield Row(number, value, chars=end)


def _values(text: str) -> Iterator[Row]:
    """A list is read item by item, so that a large export is never in memory as a whole tree."""
    number, counted_to = 1, 0
    for item, (start, end, value) in enumerate(_with_spans(text), 1):
        number += text.count("\n", counted_to, start)
        counted_to = start
        yield Row(number, value, item, end - start)


def _with_spans(text: str) -> Iterator[tuple[int, int, Any]]:
    at, in_list, lists = _skip(text, 0), False, 0
    while at < len(text) or in_list:
        if text.startswith("]" if in_list else "[", at):
            at, in_list = _skip(text, at + 1), not in_list
            limits.check_count(lists := lists + in_list, "lists")
            continue
        value, end = _value_at(text, at, 1)
        yield at, end, value
        at = _skip(text, end)
        if text.startswith(",", at):
            at = _skip(text, at + 1)
        elif in_list and not text.startswith("]", at):
            raise _invalid(json.JSONDecodeError("Expecting ',' or ']'", text, at), 1)


def _skip(text: str, at: int) -> int:
    return space.end() if (space := _SPACE.match(text, at)) else at


def _value_at(text: str, at: int, first_line: int) -> tuple[Any, int]:
    if text.startswith(("[", "{"), at) and (excess := _excess(text, at)):
        line = first_line + text.count("\n", 0, at)
        raise InputError(f"The JSON that starts on line {line} {excess}")
    try:
        return _DECODER.raw_decode(text, at)
    except json.JSONDecodeError as error:
        raise _invalid(error, first_line) from None
    except ValueError:
        line = first_line + text.count("\n", 0, at)
        raise InputError(f"The JSON that starts on line {line} has a number too long to read. Quote it.") from None


def _invalid(error: json.JSONDecodeError, first_line: int) -> InputError:
    return InputError(
        f"Line {first_line + error.lineno - 1} is not valid JSON ({error.msg.removesuffix(' at')} at column "
        f"{error.colno}). {JSON_FIX_HINT}"
    )


def _excess(text: str, at: int) -> str:
    """Why the list or object here is not to be parsed, if it is not. A comma in a string counts as a value too."""
    if len(text) <= limits.MAX_VALUES and at == 0 and text.count("[") + text.count("{") <= limits.MAX_DEPTH:
        return ""
    depth = values = 0
    for step in _UP_TO_A_BRACKET.finditer(text, at):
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
