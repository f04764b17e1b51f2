"""Graphiti's request for the dates of new facts, answered with exactly one row for each."""

import json
from collections.abc import Awaitable, Callable
from typing import Any

from graphiti_core.prompts.extract_edges import extract_timestamps_batch
from graphiti_core.prompts.models import Message

from core.graph.tense import is_timeless

type Ask = Callable[[list[Message]], Awaitable[dict[str, Any]]]


async def dates_for(request: list[Message], ask: Ask) -> dict[str, Any]:
    """Graphiti pairs rows with facts by position, so a row that the model left out would shift the later dates."""
    facts = json.loads(request[-1].content.partition("\n<FACTS>\n")[2].rpartition("\n</FACTS>")[0])
    rows = [{} for _ in facts] if all(is_timeless(each["fact"]) for each in facts) else await _rows(facts, ask)
    return {"timestamps": rows}


async def _rows(facts: list[dict[str, str]], ask: Ask) -> list[dict[str, Any]]:
    rows: list[dict[str, Any]] = (await ask(extract_timestamps_batch({"facts": facts})))["timestamps"]
    if len(rows) == len(facts):
        return rows
    if len(facts) == 1:
        return rows[:1] or [{}]
    return [row for fact in facts for row in await _rows([fact], ask)]
