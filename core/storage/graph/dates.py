"""Find the dates of new facts, without a model call where none of them can have one."""

import json
import re
from collections.abc import Awaitable, Callable
from typing import Any

from graphiti_core.prompts.extract_edges import extract_timestamps_batch
from graphiti_core.prompts.models import Message

type _Generate = Callable[[list[Message]], Awaitable[dict[str, Any]]]

_PRESENT_TENSE = re.compile(
    r"\b(?:is|are|has|have|can|cannot|(?:live|work|like|love|prefer|enjoy|hate|dislike|avoid|own|play|speak|use|know"
    r"|drive|eat|drink|want|need|keep)s|studies)\b"
)
_TIME_WORDS = re.compile(
    r"""\d | \b(?:
        was|were|had|been|did|will|would|going|about\ to|no\ longer|anymore|any\ more|not|never|former\w*|previous\w*|ex
      | since|until|till|ago|before|after|during|when|while|last|next|this|past|soon|recent\w*|early|earlier|late|later
      | left|quit|began|over|gone|done|temporar\w*|today|tonight|tomorrow|yesterday|morning|afternoon|evening
      | (?:hour|night|week|weekend|fortnight|month|quarter|term|semester|year|decade)s?|\w*days?
      | spring|summer|autumn|fall|winter|christmas|easter|childhood
      | jan|january|feb|february|mar|march|apr|april|may|june?|july?|aug|august|sept?|oct|nov|dec|\w+ember|october
      | (?!(?:called|named)\b)\w{2,}ed
    )\b""",
    re.VERBOSE,
)


def is_timeless(fact: str) -> bool:
    """Return whether a fact is plain English in the present tense, with no word of time, change or ending."""
    normalized = fact.replace("’", "'").lower()
    return (
        normalized.isascii()
        and bool(_PRESENT_TENSE.search(normalized))
        and not _TIME_WORDS.search(normalized.replace("n't", " not"))
    )


async def extract_fact_dates(request: list[Message], generate: _Generate) -> dict[str, Any]:
    """Answer Graphiti's request for dates, calling the model only if a fact may have a date of its own."""
    facts = json.loads(request[-1].content.partition("\n<FACTS>\n")[2].rpartition("\n</FACTS>")[0])
    if all(is_timeless(fact["fact"]) for fact in facts):
        return {"timestamps": [{} for _ in facts]}
    return {"timestamps": await _request_dates(facts, generate)}


async def _request_dates(facts: list[dict[str, str]], generate: _Generate) -> list[dict[str, Any]]:
    """Return exactly one row for each fact, asking about them one by one if the model's count is wrong.

    Graphiti pairs rows with facts by position, so a missing row would shift all the later dates.
    """
    rows: list[dict[str, Any]] = (await generate(extract_timestamps_batch({"facts": facts})))["timestamps"]
    if len(rows) == len(facts):
        return rows
    if len(facts) == 1:
        return rows[:1] or [{}]
    return [row for fact in facts for row in await _request_dates([fact], generate)]
