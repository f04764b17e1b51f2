"""Hooks around each model request: a guard that runs before it is sent, and a count of its tokens afterwards.

Both are context variables, so that they also reach the requests that Graphiti makes in tasks of its own.
"""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from core.llm import tokens

if TYPE_CHECKING:
    from core.llm.completion import Completion

type RequestGuard = Callable[[], Awaitable[None]]


@dataclass
class TokenCounter:
    tokens: int = 0
    output_tokens: int = 0


_guard: ContextVar[RequestGuard | None] = ContextVar("request_guard", default=None)
_counter: ContextVar[TokenCounter | None] = ContextVar("token_counter", default=None)


@contextmanager
def before_each_request(raise_if_stale: RequestGuard) -> Iterator[None]:
    """Run a guard before each request in this block, retries included, so that erased text is never sent."""
    token = _guard.set(raise_if_stale)
    try:
        yield
    finally:
        _guard.reset(token)


async def run_request_guard() -> None:
    if raise_if_stale := _guard.get():
        await raise_if_stale()


@contextmanager
def track_usage(counter: TokenCounter) -> Iterator[None]:
    """Add the tokens of each request in this block to `counter`."""
    token = _counter.set(counter)
    try:
        yield
    finally:
        _counter.reset(token)


def record_usage(body: dict[str, Any], completion: "Completion") -> None:
    """Add a request's tokens to the current counter. They are estimated if the server does not report them."""
    if counter := _counter.get():
        sent = [body["messages"], body.get("tools"), body.get("response_format")]
        counter.tokens += completion.tokens or _estimate_tokens([*sent, completion.message()])
        counter.output_tokens += completion.output_tokens or _estimate_tokens(completion.message())


def record_tokens(count: int) -> None:
    if counter := _counter.get():
        counter.tokens += count


def _estimate_tokens(value: Any) -> int:
    if isinstance(value, dict):
        return tokens.TOKENS_PER_IMAGE if "image_url" in value else _estimate_tokens(list(value.values()))
    if isinstance(value, list):
        return sum(map(_estimate_tokens, value))
    return tokens.estimate_tokens(value) if isinstance(value, str) else 0
