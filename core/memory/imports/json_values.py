"""JSON and JSON Lines as rows, read within the limits."""

import json
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

from core.errors import InputError
from core.memory.imports import limits
from core.memory.imports.contents import Row

FIX = "Correct it, or add --format text if the file is plain text."
_DECODER = json.JSONDecoder(strict=False)
_LINE = re.compile(r"^[^\S\n]*+\S.*", re.MULTILINE)
_SPACE = re.compile(r"\s*")
_NOT_A_BRACKET = re.compile(r'(?:"(?:[^"\\]++|\\.)*+"?|[^"\[\]{}]++)*+', re.DOTALL)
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


def rows(text: str, *, counted: bool = True) -> Iterator[Row]:
    """Each line of JSON Lines, each item of a list, or each of the values that follow one another."""
    return _lines(text, counted) if _is_json_lines(text) else _values(text.rstrip())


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


def _lines(text: str, counted: bool) -> Iterator[Row]:
    limits.check_lines(text)
    if counted:
        limits.check_count(sum(1 for _ in _LINE.finditer(text)), "lines")
    number, counted_to = 1, 0
    for line in _LINE.finditer(text):
        number += text.count("\n", counted_to, line.start())
        counted_to = line.start()
        limits.check_line(number, line.end() - line.start())
        written = line[0].strip()
        _check_depth(written, number)
        value, end = _value_at(written, 0, number)
        if written[end:].strip() not in ("", ","):
            raise _invalid(json.JSONDecodeError("Extra data", written, end), number)
        yield Row(number, value)


def _values(text: str) -> Iterator[Row]:
    """A list is read item by item, so that a large export is never in memory as a whole tree."""
    _check_depth(text, 1)
    number, counted_to = 1, 0
    for item, (start, value) in enumerate(_with_starts(text), 1):
        number += text.count("\n", counted_to, start)
        counted_to = start
        yield Row(number, value, item)


def _with_starts(text: str) -> Iterator[tuple[int, Any]]:
    at, in_list = _skip(text, 0), False
    while at < len(text) or in_list:
        if text.startswith("]" if in_list else "[", at):
            at, in_list = _skip(text, at + 1), not in_list
            continue
        value, end = _value_at(text, at, 1)
        yield at, value
        at = _skip(text, end)
        if text.startswith(",", at):
            at = _skip(text, at + 1)
        elif in_list and not text.startswith("]", at):
            raise _invalid(json.JSONDecodeError("Expecting ',' or ']'", text, at), 1)


def _skip(text: str, at: int) -> int:
    return space.end() if (space := _SPACE.match(text, at)) else at


def _value_at(text: str, at: int, first_line: int) -> tuple[Any, int]:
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
        f"{error.colno}). {FIX}"
    )


def _check_depth(text: str, first_line: int) -> None:
    if text.count("[") + text.count("{") <= limits.MAX_DEPTH:
        return
    depth = 0
    for skipped in _NOT_A_BRACKET.finditer(text):
        if skipped.start() == skipped.end() < len(text):
            depth += 1 if text[skipped.end()] in "[{" else -1
            if depth > limits.MAX_DEPTH:
                line = first_line + text.count("\n", 0, skipped.end())
                raise InputError(f"Line {line} is nested more than {limits.MAX_DEPTH} levels deep. Flatten it.")
