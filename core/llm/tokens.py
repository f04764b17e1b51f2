"""Counting tokens without the model's tokeniser, which a Chat Completions server does not give out."""

import math
import re
from collections import Counter

_WORD_OR_SIGN = re.compile(r"[A-Za-z]+|\d+|\n+| {2,}|[^A-Za-z\d \n]")


def estimate_tokens(text: str) -> int:
    """A count that errs high for prose, code, numbers and CJK text alike."""
    return math.ceil(
        round(sum(_cost(piece) * times for piece, times in Counter(_WORD_OR_SIGN.findall(text)).items()), 6)
    )


def _cost(piece: str) -> float:
    if piece[0].isdigit():
        return len(piece)
    if piece.isascii():
        return max(1, len(piece) / 3.5) if piece[0].isalpha() or piece[0].isspace() else 0.75
    return len(piece.encode()) / 2.5


def truncate_to_tokens(text: str, tokens: int) -> str:
    """The longest start of the text that fits, ending between words where there are any."""
    if len(text) <= 8 * tokens and estimate_tokens(text) <= tokens:
        return text
    spent = 0.0
    for piece in _WORD_OR_SIGN.finditer(text):
        cost = _cost(piece[0])
        if spent + cost > tokens:
            return text[: piece.start() or max(0, int(len(piece[0]) * tokens / cost))]
        spent += cost
    return text


def split_by_tokens(text: str, tokens: int) -> list[str]:
    """The whole text in parts that each fit, ending with a sentence where one ends late enough."""
    parts = []
    while text:
        part = truncate_to_tokens(text, tokens) or text[0]
        if len(part) < len(text):
            end = max(part.rfind(mark) for mark in (". ", "\n", "。", "? ", "! ")) + 1
            part = part[:end] if end > len(part) / 2 else part
        parts.append(part)
        text = text[len(part) :]
    return parts
