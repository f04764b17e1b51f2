"""Date new facts. The model is asked only about those that may have a date of their own."""

import json
import re
from collections.abc import Awaitable, Callable
from typing import Any

from graphiti_core.prompts.extract_edges import extract_timestamps_batch
from graphiti_core.prompts.models import Message

_PRESENT = re.compile(
    r"\b(?:is|are|has|have|can|cannot|(?:live|work|like|love|prefer|enjoy|hate|dislike|avoid|own|play|speak|use|know"
    r"|drive|eat|drink|want|need|keep)s|studies)\b"
)
_TIME = re.compile(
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
    """Whether it is plain English in the present tense, with no word of time, change or ending."""
    plain = fact.replace("’", "'").lower()
    return plain.isascii() and bool(_PRESENT.search(plain)) and not _TIME.search(plain.replace("n't", " not"))


type Ask = Callable[[list[Message]], Awaitable[dict[str, Any]]]


async def extract_fact_dates(request: list[Message], ask: Ask) -> dict[str, Any]:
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
