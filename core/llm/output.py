"""Read what a model wrote: without its reasoning, as a draft that may be shown, or as JSON.

Some chat templates open the reasoning tag themselves, so only a whole answer shows whether it began with reasoning.
"""

import json
import re
import time
from collections.abc import Callable, Set
from typing import Any

_TAGS = "think|thinking|reasoning|thought"
# A tag in backticks is one that the answer talks about.
_OPEN = rf"(?<!`)(?:<(?:{_TAGS})>|\[THINK\]|<\|channel\|?>(?:analysis|thought))"
_CLOSE = rf"(?<!`)(?:</(?:{_TAGS})>|\[/THINK\]|<\|channel\|>final<\|message\|>|<channel\|>)"
_BLOCK = re.compile(rf"{_OPEN}.*?(?:{_CLOSE}|\Z)", re.DOTALL | re.IGNORECASE)
_STRAY_CLOSE = re.compile(_CLOSE, re.IGNORECASE)
_TAG_BEGUN = re.compile(r"[<\[][^\s>\]]{0,20}\Z")
_OBJECT_START = re.compile(r'\{\s*["}]')
_DECODER = json.JSONDecoder(strict=False)
_MAX_JSON_ATTEMPTS = 200


def without_reasoning(text: str) -> str:
    if "<" not in text and "think]" not in text.lower():  # This runs for each chunk of a stream.
        return text.strip()
    return _STRAY_CLOSE.split(_BLOCK.sub("", text))[-1].strip()


def starts_in_reasoning(text: str) -> bool:
    """Some chat templates open the reasoning tag themselves, so that the output only closes it."""
    return bool(_STRAY_CLOSE.search(_BLOCK.sub("", text)))


def closes_reasoning(text: str) -> bool:
    return bool(_STRAY_CLOSE.search(text))


def visible_draft(text: str) -> str:
    """What may be shown of an unfinished answer."""
    return _TAG_BEGUN.sub("", without_reasoning(text))


def imitates_tool_call(text: str, tools: list[str]) -> bool:
    """A server that ignores `tools` may hand the model's call back as text."""
    names = "|".join(tools)
    wrapped = r"<tool_call>|\[TOOL_CALLS\]|<function=|<\|python_tag\|>"
    bare = rf'\A(?:```\w*\s*)?[\[{{].{{0,80}}"(?:{names})"|\A(?:{names})\('
    return bool(re.search(f"{wrapped}|{bare}", text, re.DOTALL))


def json_objects(text: str, fields: Set[str]) -> list[dict[str, Any]]:
    """The outermost JSON objects in a text that have any of these fields, longest first.

    Prose around the answer may hold braces, or a short example.
    """
    found: list[tuple[int, dict[str, Any]]] = []
    end = attempts = 0
    while attempts < _MAX_JSON_ATTEMPTS and (start := _OBJECT_START.search(text, end)):
        attempts += 1
        try:
            value, end = _DECODER.raw_decode(text, start.start())
            found.append((end - start.start(), value))
        except json.JSONDecodeError as error:
            end = max(error.pos, start.start() + 1)
        except (RecursionError, ValueError):
            break
    found.sort(key=lambda each: -each[0])
    return [value for _, value in found if value.keys() & fields or attempts == 1]


_FIRST_HOLD_SECONDS = 0.5
_REASONING_MODEL = re.compile(r"r1|qwq|qwen-?3|deepseek|think|reason|glm|minimax|kimi|nemotron|exaone", re.IGNORECASE)
_MUSING = re.compile(
    r"\bthe user\b|用户|\A\W*(?:(?:okay|alright|hmm|first|so)\b\W*(?:so|let|i need)|let me think|we need to|thinking)",
    re.IGNORECASE,
)


class Drafts:
    """What one model's answers have shown so far."""

    def __init__(self) -> None:
        self._reasons: bool | None = None

    def shown_to(self, on_draft: Callable[[str], None], model: Callable[[], str]) -> Callable[[str], None]:
        """Takes one answer's text as it grows."""
        began, last = 0.0, ""

        def offer(text: str) -> None:
            nonlocal began, last
            if self._reasons or not text:
                return
            began, draft = began or time.monotonic(), visible_draft(text)
            if self._reasons is None and (
                time.monotonic() - began < _FIRST_HOLD_SECONDS
                or _REASONING_MODEL.search(model())
                or _MUSING.search(draft)
            ):
                return
            if draft and draft != last:
                on_draft(last := draft)

        return offer

    def learn_from(self, whole: str) -> None:
        """A tool call without text shows nothing, and a model that has reasoned once may do so again."""
        if whole.strip():
            self._reasons = self._reasons or starts_in_reasoning(whole)

    def is_unfinished_reasoning(self, text: str, model: str) -> bool:
        """Whether a text that was cut off is reasoning whose closing tag never came."""
        if closes_reasoning(text):
            return False
        if self._reasons is None:
            return bool(_REASONING_MODEL.search(model) and _MUSING.search(text))
        return self._reasons
