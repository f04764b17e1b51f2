"""Reading what a model wrote: without its reasoning, and as JSON however it was wrapped."""

import json
import re
from typing import Any

_TAGS = "think|thinking|reasoning|thought"
# A tag in backticks is one that the answer talks about.
_OPEN = rf"(?<!`)(?:<(?:{_TAGS})>|\[THINK\]|<\|channel\|?>(?:analysis|thought))"
_CLOSE = rf"(?<!`)(?:</(?:{_TAGS})>|\[/THINK\]|<\|channel\|>final<\|message\|>|<channel\|>)"
_BLOCK = re.compile(rf"{_OPEN}.*?(?:{_CLOSE}|\Z)", re.DOTALL | re.IGNORECASE)
_STRAY_CLOSE = re.compile(_CLOSE, re.IGNORECASE)
_TAG_BEGUN = re.compile(r"[<\[][^\s>\]]{0,20}\Z")


def without_reasoning(text: str) -> str:
    if "<" not in text and "think]" not in text.lower():  # This runs for each chunk of a stream.
        return text.strip()
    return _STRAY_CLOSE.split(_BLOCK.sub("", text))[-1].strip()


def starts_in_reasoning(text: str) -> bool:
    """Some chat templates open the reasoning tag themselves, so that the output only closes it."""
    return bool(_STRAY_CLOSE.search(_BLOCK.sub("", text)))


def draft(text: str) -> str:
    """What may be shown of an unfinished answer."""
    return _TAG_BEGUN.sub("", without_reasoning(text))


def imitates_tool_call(text: str, tools: list[str]) -> bool:
    """A server that ignores `tools` may hand the model's call back as text."""
    names = "|".join(tools)
    wrapped = r"<tool_call>|\[TOOL_CALLS\]|<function=|<\|python_tag\|>"
    bare = rf'\A(?:```\w*\s*)?[\[{{].{{0,80}}"(?:{names})"|\A(?:{names})\('
    return bool(re.search(f"{wrapped}|{bare}", text, re.DOTALL))


def json_object(text: str) -> Any:
    """The first JSON object in the text. Raises `ValueError` if there is none, or it is cut off."""
    try:
        return json.JSONDecoder(strict=False).raw_decode(text, text.index("{"))[0]
    except RecursionError:
        raise ValueError("nested too deeply") from None
