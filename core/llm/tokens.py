"""Estimate token counts without the model's tokeniser, which a Chat Completions server does not expose."""

import math
import re
from collections import Counter

TOKENS_PER_MESSAGE = 8
TOKENS_PER_IMAGE = 1000
_WORD_OR_SYMBOL = re.compile(r"[A-Za-z]+|\d+|\n+| {2,}|[^A-Za-z\d \n]")
_MAX_REMEMBERED = 4096
_estimates: dict[int, int] = {}
"""Recent estimates, since most of a prompt repeats. The keys are hashes, so that no erased text is held."""


def estimate_tokens(text: str) -> int:
    """Return an estimate that errs on the high side for prose, code, numbers and CJK text alike."""
    if (known := _estimates.get(hash(text))) is not None:
        return known
    pieces = Counter(_WORD_OR_SYMBOL.findall(text))
    total = sum(_piece_tokens(piece) * count for piece, count in pieces.items())
    if len(_estimates) >= _MAX_REMEMBERED:
        _estimates.clear()
    # Rounding first keeps floating-point error from adding a token.
    estimate = _estimates[hash(text)] = math.ceil(round(total, 6))
    return estimate


def _piece_tokens(piece: str) -> float:
    if piece[0].isdigit():
        return len(piece)
    if not piece.isascii():
        return len(piece.encode()) / 2.5
    if piece[0].isalpha() or piece[0].isspace():
        return max(1, len(piece) / 3.5)
    return 0.75


def truncate_to_tokens(text: str, tokens: int) -> str:
    """Return the longest prefix that fits in `tokens`, ending between words if possible."""
    if len(text) <= 8 * tokens and estimate_tokens(text) <= tokens:
        return text
    total = 0.0
    for piece in _WORD_OR_SYMBOL.finditer(text):
        cost = _piece_tokens(piece[0])
        if total + cost > tokens:
            return text[: piece.start() or max(0, int(len(piece[0]) * tokens / cost))]
        total += cost
    return text


def split_by_tokens(text: str, tokens: int) -> list[str]:
    """Split a text into parts that fit in `tokens`. A part ends at a sentence if one ends in its second half."""
    parts = []
    while text:
        part = truncate_to_tokens(text, tokens) or text[0]
        if len(part) < len(text):
            end = max(part.rfind(mark) for mark in (". ", "\n", "。", "? ", "! ")) + 1
            part = part[:end] if end > len(part) / 2 else part
        parts.append(part)
        text = text[len(part) :]
    return parts
