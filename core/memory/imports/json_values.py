"""JSON and JSON Lines, read within the limits."""

import json
import re
from collections.abc import Iterator
from typing import Any

from core.errors import InputError
from core.memory.imports import limits

type Row = tuple[str, Any]
"""A value, after its place in the file as an error names it."""

_LINE = re.compile(r"^[^\S\n]*\S.*", re.MULTILINE)
_NOT_A_BRACKET = re.compile(r'(?:"(?:[^"\\]++|\\.)*+"?|[^"\[\]{}]++)*+', re.DOTALL)


def lines(text: str) -> Iterator[Row]:
    number, counted_to = 1, 0
    for count, line in enumerate(_LINE.finditer(text), 1):
        number += text.count("\n", counted_to, line.start())
        counted_to = line.start()
        limits.check_count(count, "lines")
        limits.check_line(number, line.end() - line.start())
        yield f"Line {number}", parse(line[0].strip(), number)


def parse(text: str, first_line: int = 1) -> Any:
    _check_depth(text, first_line)
    try:
        return json.loads(text, strict=False)
    except json.JSONDecodeError as error:
        raise InputError(
            f"Line {first_line + error.lineno - 1} is not valid JSON ({error.msg.removesuffix(' at')} at column "
            f"{error.colno}). Correct it, or add --format text if the file is plain text."
        ) from None
    except ValueError:
        raise InputError(f"The JSON that starts on line {first_line} has a number too long to read.") from None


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
