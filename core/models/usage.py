"""Counting the tokens of the requests that a piece of work makes."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

from core.models import tokens
from core.models.completion import Completion
from core.models.requests import Body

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


def count(body: Body, said: Completion) -> None:
    """What the server reports, or else an estimate. A request that timed out has said nothing, but was worked on."""
    if tally := _tally.get():
        tally.tokens += said.tokens or _estimate(body, said)


def _estimate(body: Body, said: Completion) -> int:
    contents = [message["content"] for message in body["messages"]]
    parts = [part for content in contents if isinstance(content, list) for part in content]
    texts = [*(each for each in contents if isinstance(each, str)), *(part.get("text") for part in parts), said.text]
    unseen = [body.get("tools"), body.get("response_format"), *(call.written for call in said.calls)]
    images = sum("image_url" in part for part in parts)
    return sum(tokens.estimate(str(each)) for each in [*texts, *unseen] if each) + images * _IMAGE_TOKENS
