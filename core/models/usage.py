"""Counting the tokens of the requests that a piece of work makes."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from core.models import tokens

if TYPE_CHECKING:
    from core.models.completion import Completion

_IMAGE_TOKENS = 1000


@dataclass
class Tally:
    tokens: int = 0


# A context variable reaches the calls that Graphiti makes in tasks of its own.
_tally: ContextVar[Tally | None] = ContextVar("tally", default=None)


@contextmanager
def counted_in(tally: Tally) -> Iterator[None]:
    token = _tally.set(tally)
    try:
        yield
    finally:
        _tally.reset(token)


def count(body: dict[str, Any], completion: "Completion") -> None:
    """Add a request's tokens to the current tally: what the server reports, or else an estimate."""
    if tally := _tally.get():
        sent = [body["messages"], body.get("tools"), body.get("response_format")]
        tally.tokens += completion.tokens or _estimate([*sent, completion.message()])


def _estimate(value: Any) -> int:
    if isinstance(value, dict):
        return _IMAGE_TOKENS if "image_url" in value else _estimate(list(value.values()))
    if isinstance(value, list):
        return sum(map(_estimate, value))
    return tokens.estimate(value) if isinstance(value, str) else 0
