"""Hooks around each model request: a check before it is sent, and a count of its tokens afterwards."""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from core.llm import tokens

type Check = Callable[[], Awaitable[None]]

# A context variable reaches the calls that Graphiti makes in tasks of its own.
_check: ContextVar[Check | None] = ContextVar("check", default=None)


@contextmanager
def before_each_request(raise_if_stale: Check) -> Iterator[None]:
    token = _check.set(raise_if_stale)
    try:
        yield
    finally:
        _check.reset(token)


async def run_request_guard() -> None:
    if raise_if_stale := _check.get():
        await raise_if_stale()


if TYPE_CHECKING:
    from core.llm.completion import Completion

_IMAGE_TOKENS = 1000


@dataclass
class TokenCounter:
    tokens: int = 0


# A context variable reaches the calls that Graphiti makes in tasks of its own.
_tally: ContextVar[TokenCounter | None] = ContextVar("tally", default=None)


@contextmanager
def track_usage(tally: TokenCounter) -> Iterator[None]:
    token = _tally.set(tally)
    try:
        yield
    finally:
        _tally.reset(token)


def record_usage(body: dict[str, Any], completion: "Completion") -> None:
    """Add a request's tokens to the current tally: what the server reports, or else an estimate."""
    if tally := _tally.get():
        sent = [body["messages"], body.get("tools"), body.get("response_format")]
        tally.tokens += completion.tokens or _estimate([*sent, completion.message()])


def _estimate(value: Any) -> int:
    if isinstance(value, dict):
        return _IMAGE_TOKENS if "image_url" in value else _estimate(list(value.values()))
    if isinstance(value, list):
        return sum(map(_estimate, value))
    return tokens.estimate_tokens(value) if isinstance(value, str) else 0
