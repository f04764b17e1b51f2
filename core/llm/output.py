"""Read what a model wrote: without its reasoning, as a draft that may be shown, or as JSON.

Some chat templates open the reasoning tag themselves, so only a whole answer shows whether it began with reasoning.
"""

import json
import re
import time
from collections.abc import Callable, Set
from typing import Any

_TAGS = "think|thinking|reasoning|thought"
# A tag in backticks is being quoted by the answer, and does not mark reasoning.
_OPEN = rf"(?<!`)(?:<(?:{_TAGS})>|\[THINK\]|<\|channel\|?>(?:analysis|thought))"
_CLOSE = rf"(?<!`)(?:</(?:{_TAGS})>|\[/THINK\]|<\|channel\|>final<\|message\|>|<channel\|>)"
_REASONING_BLOCK = re.compile(rf"{_OPEN}.*?(?:{_CLOSE}|\Z)", re.DOTALL | re.IGNORECASE)
_CLOSING_TAG = re.compile(_CLOSE, re.IGNORECASE)
_PARTIAL_TAG = re.compile(r"[<\[][^\s>\]]{0,20}\Z")
_OBJECT_START = re.compile(r'\{\s*["}]')
_DECODER = json.JSONDecoder(strict=False)
_MAX_JSON_ATTEMPTS = 200
_FIRST_HOLD_SECONDS = 0.5
_REASONING_MODEL = re.compile(r"r1|qwq|qwen-?3|deepseek|think|reason|glm|minimax|kimi|nemotron|exaone", re.IGNORECASE)
_REASONING_PHRASE = re.compile(
    r"\bthe user\b|用户|\A\W*(?:(?:okay|alright|hmm|first|so)\b\W*(?:so|let|i need)|let me think|we need to|thinking)",
    re.IGNORECASE,
)


def without_reasoning(text: str) -> str:
    if "<" not in text and "think]" not in text.lower():  # A fast path, as this runs for each chunk of a stream.
        return text.strip()
    return _CLOSING_TAG.split(_REASONING_BLOCK.sub("", text))[-1].strip()


def imitates_tool_call(text: str, tools: list[str]) -> bool:
    """Whether a text is a tool call, as returned by a server that ignores `tools` or cannot parse the call."""
    names = "|".join(tools)
    wrapped = r"<tool_call>|\[TOOL_CALLS\]|<function=|<\|python_tag\|>"
    bare = rf'\A(?:```\w*\s*)?[\[{{].{{0,80}}"(?:{names})"|\A(?:{names})\('
    return bool(re.search(f"{wrapped}|{bare}", text, re.DOTALL))


def json_objects(text: str, fields: Set[str]) -> list[dict[str, Any]]:
    """Return the outermost JSON objects in a text that have any of these fields, longest first.

    There can be several, because the prose around the answer may hold braces or a short example. A lone object
    without the fields counts only if it is empty, since its content would be lost.
    """
    candidates: list[tuple[int, dict[str, Any]]] = []
    end = attempts = 0
    while attempts < _MAX_JSON_ATTEMPTS and (start := _OBJECT_START.search(text, end)):
        attempts += 1
        try:
            value, end = _DECODER.raw_decode(text, start.start())
            candidates.append((end - start.start(), value))
        except json.JSONDecodeError as error:
            end = max(error.pos, start.start() + 1)
        except (RecursionError, ValueError):
            break
    candidates.sort(key=lambda candidate: -candidate[0])
    return [value for _, value in candidates if value.keys() & fields or (attempts == 1 and not any(value.values()))]


class DraftFilter:
    """Keeps reasoning out of drafts, by learning whether a model begins its output with untagged reasoning."""

    def __init__(self) -> None:
        self._starts_in_reasoning: bool | None = None
        """None until the model has given a whole answer. Until then, its name and opening words are used to guess."""

    def wrap(self, on_draft: Callable[[str], None], model: str) -> Callable[[str], None]:
        """Return a callback for the growing text of one answer, which passes on only what may be shown."""
        started_at = 0.0
        last_draft = ""

        def on_text(text: str) -> None:
            nonlocal started_at, last_draft
            if self._starts_in_reasoning or not text:
                return
            started_at = started_at or time.monotonic()
            draft = _PARTIAL_TAG.sub("", without_reasoning(text))
            if self._starts_in_reasoning is None and (
                time.monotonic() - started_at < _FIRST_HOLD_SECONDS
                or _REASONING_MODEL.search(model)
                or _REASONING_PHRASE.search(draft)
            ):
                return
            if draft and draft != last_draft:
                last_draft = draft
                on_draft(draft)

        return on_text

    def observe(self, answer: str) -> None:
        """Learn from a whole answer. A model that has begun with untagged reasoning once is expected to do so again."""
        if answer.strip() and not self._starts_in_reasoning:
            self._starts_in_reasoning = bool(_CLOSING_TAG.search(_REASONING_BLOCK.sub("", answer)))

    def is_unfinished_reasoning(self, text: str, model: str) -> bool:
        """Whether a text that was cut off is reasoning whose closing tag never came."""
        if _CLOSING_TAG.search(text):
            return False
        if self._starts_in_reasoning is None:
            return bool(_REASONING_MODEL.search(model) and _REASONING_PHRASE.search(text))
        return self._starts_in_reasoning
