"""Counting the tokens of the requests that a piece of work makes."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from core.models import tokens

if TYPE_CHECKING:
    from langchain_core.messages import AIMessage, BaseMessage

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


def count(prompt: "Sequence[BaseMessage]", options: dict[str, Any], said: "AIMessage | None") -> None:
    """What the server reports, or else an estimate. A request that timed out has said nothing, but was worked on."""
    tally = _tally.get()
    if tally is None:
        return
    if said and (usage := said.usage_metadata):
        reported = max(usage["total_tokens"], usage["input_tokens"] + usage["output_tokens"])
        if reported > 0:
            tally.tokens += reported
            return
    unseen = [options.get("tools"), options["extra_body"].get("response_format"), said and said.tool_calls]
    texts = [*(part.text for part in prompt), said.text if said else "", *(str(each) for each in unseen if each)]
    images = sum(len(part.content) - 1 for part in prompt if isinstance(part.content, list))
    tally.tokens += sum(map(tokens.estimate, texts)) + images * _IMAGE_TOKENS
