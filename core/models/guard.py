"""A last look before each request, so that a prompt made before an erasure is not sent after it."""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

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


async def check() -> None:
    if raise_if_stale := _check.get():
        await raise_if_stale()
