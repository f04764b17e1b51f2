"""The body of a Chat Completions request, with only the features that the server takes."""

import base64
import json
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from core.models.features import Feature

if TYPE_CHECKING:
    from langchain_core.messages import BaseMessage

type Body = dict[str, Any]

_ROLES = {"system": "system", "human": "user", "ai": "assistant", "tool": "tool"}


def body_of(
    prompt: "Sequence[BaseMessage]",
    used: list[Feature],
    temperature: float,
    most_tokens: int,
    *,
    tools: Sequence[Body] = (),
    images: Sequence[bytes] = (),
    schema: Body | None = None,
) -> Body:
    values: dict[Feature, Body] = {
        Feature.STREAM: {"stream": True},
        Feature.USAGE: {"stream_options": {"include_usage": True}},
        Feature.TEMPERATURE: {"temperature": temperature},
        Feature.MAX_TOKENS: {"max_tokens": most_tokens},
        Feature.MAX_COMPLETION_TOKENS: {"max_completion_tokens": most_tokens},
        Feature.TOOLS: {"tools": tools},
        Feature.JSON_SCHEMA: {"response_format": {"type": "json_schema", "json_schema": schema}},
        Feature.JSON_OBJECT: {"response_format": {"type": "json_object"}},
    }
    messages = _alternating([fitted for message in prompt if (fitted := _fit(message, used))])
    if images:
        _attach(images, next(each for each in reversed(messages) if each["role"] == "user"), used)
    plain = {"messages": messages, "stream": False}
    return plain | {name: value for each in used for name, value in values.get(each, {}).items()}


def _fit(message: "BaseMessage", used: list[Feature]) -> Body | None:
    """The message in a role that the server takes."""
    role, text = _ROLES[message.type], str(message.text)
    if role == "system" and Feature.SYSTEM not in used:
        return {"role": "user", "content": text}
    if role == "tool" and Feature.TOOLS not in used:
        return {"role": "user", "content": f"(Result of {message.name}, not the person's words: {text})"}
    if role == "tool":
        return {"role": role, "content": text, "tool_call_id": getattr(message, "tool_call_id", None)}
    if calls := [_call(each) for each in getattr(message, "tool_calls", [])]:
        return {"role": role, "content": text or None, "tool_calls": calls} if Feature.TOOLS in used else None
    return {"role": role, "content": text}


def _call(call: Body) -> Body:
    function = {"name": call["name"], "arguments": json.dumps(call["args"], ensure_ascii=False)}
    return {"id": call["id"], "type": "function", "function": function}


def _alternating(messages: list[Body]) -> list[Body]:
    """Many chat templates refuse two messages in a row from one role."""
    merged: list[Body] = []
    for message in messages:
        if merged and merged[-1]["role"] == message["role"] and len(merged[-1]) == len(message) == 2:
            merged[-1]["content"] += f"\n\n{message['content']}"
        else:
            merged.append(message)
    return merged


def _attach(images: Sequence[bytes], message: Body, used: list[Feature]) -> None:
    if Feature.IMAGES in used:
        urls = (f"data:image/jpeg;base64,{base64.b64encode(image).decode()}" for image in images)
        shown = ({"type": "image_url", "image_url": {"url": url}} for url in urls)
        message["content"] = [*shown, {"type": "text", "text": message["content"]}]
    else:
        message["content"] = f"(An image is attached, which you cannot see.)\n\n{message['content']}"
