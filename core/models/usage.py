"""Counting the tokens of the requests that a piece of work makes."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TYPE_CHECKING

from core.models import tokens
from core.models.features import Feature

if TYPE_CHECKING:
    from langchain_core.messages import AIMessage

    from core.models.requests import Request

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


def count(request: "Request", said: "AIMessage") -> None:
    """What the server reports, or else an estimate. A request that timed out has said nothing, but was worked on."""
    if tally := _tally.get():
        tally.tokens += _reported(said) or _estimate(request, said)


def _reported(said: "AIMessage") -> int:
    usage = said.usage_metadata
    return max(0, usage["total_tokens"], usage["input_tokens"] + usage["output_tokens"]) if usage else 0


def _estimate(request: "Request", said: "AIMessage") -> int:
    options = request.options()
    unseen = [options.get("tools"), options["extra_body"].get("response_format"), said.tool_calls]
    texts = [*(part.text for part in request.prompt), said.text, *(str(each) for each in unseen if each)]
    images = len(request.images) if Feature.IMAGES in request.used else 0
    return sum(map(tokens.estimate, texts)) + images * _IMAGE_TOKENS
