"""Build the body of a Chat Completions request from a prompt and the features that the server supports."""

import base64
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, SystemMessage, ToolMessage

from core.llm import tokens
from core.llm.features import Feature

type Json = dict[str, Any]

ORIGINAL_MESSAGE = "original_message"
"""The key in an `AIMessage.additional_kwargs` of the assistant message as the provider sent it."""

_NO_TOOLS = (
    "You have no tools now: you cannot save a note, correct or erase anything, or search. "
    "Never say that you did. If you are asked to, say that you cannot."
)
_NO_FURTHER_TOOLS = (
    "You can make no further tool calls now. The tool results in this conversation are real, and what they report "
    "was done. Answer from them, and do not claim any action that they do not show."
)
_OPTION_REQUIRES = {"tool_choice": "tools", "parallel_tool_calls": "tools", "stream_options": "stream"}


@dataclass(frozen=True, kw_only=True)
class Request:
    """What is asked of a model. `features` decides which parts of it are sent, and in what form."""

    prompt: Sequence[BaseMessage]
    temperature: float
    max_tokens: int | None
    features: list[Feature] = field(default_factory=list)
    tools: Sequence[Json] = ()
    may_call_tools: bool = True
    images: Sequence[bytes] = ()
    schema: Json | None = None
    effort: str | None = None
    """A `reasoning_effort`, for another attempt after the model spent its tokens on reasoning."""

    @property
    def has_tools(self) -> bool:
        """Whether the tools are sent. They are left out if calls must be forbidden and `tool_choice` is unsupported."""
        return Feature.TOOLS in self.features and (self.may_call_tools or Feature.TOOL_CHOICE in self.features)

    @property
    def tool_names(self) -> list[str]:
        return [tool["function"]["name"] for tool in self.tools]

    def body(self, model: str, options: Mapping[str, Any]) -> Json:
        fields: dict[Feature, Json] = {
            Feature.USAGE: {"stream_options": {"include_usage": True}},
            Feature.TEMPERATURE: {"temperature": self.temperature},
            Feature.MAX_TOKENS: {"max_tokens": self.max_tokens},
            Feature.MAX_COMPLETION_TOKENS: {"max_completion_tokens": self.max_tokens},
            Feature.JSON_SCHEMA: {"response_format": {"type": "json_schema", "json_schema": self.schema}},
            Feature.JSON_OBJECT: {"response_format": {"type": "json_object"}},
            Feature.TOOL_CHOICE: {"tool_choice": "none"},
            Feature.NO_REASONING: {"reasoning_effort": "none"},
        }
        body: Json = {"model": model, "stream": Feature.STREAM in self.features, "reasoning_effort": self.effort}
        body |= {"tools": list(self.tools) if self.has_tools else None, "messages": self._messages()}
        for feature in self.features:
            body |= fields.get(feature, {})
        if Feature.OPTIONS in self.features:
            body |= options
        # Servers refuse these fields in a request that lacks what they configure.
        misplaced = {name for name, needed in _OPTION_REQUIRES.items() if not body[needed]}
        return {name: value for name, value in body.items() if value is not None and name not in misplaced}

    def _messages(self) -> list[Json]:
        """Convert the prompt. Neighbours with the same role are joined, as many chat templates demand."""
        prompt = list(self.prompt)
        if self.tools and self.may_call_tools and not self.has_tools:
            # A model that has just saved a note must not be told that it cannot, or it denies having done so.
            has_results = any(isinstance(message, ToolMessage) for message in prompt)
            prompt = _with_instruction(prompt, _NO_FURTHER_TOOLS if has_results else _NO_TOOLS)
        messages: list[Json] = []
        for message in filter(None, map(self._convert, prompt)):
            if messages and messages[-1]["role"] == message["role"] and _is_plain(messages[-1]) and _is_plain(message):
                messages[-1]["content"] += f"\n\n{message['content']}"
            else:
                messages.append(message)
        if self.images:
            last = next(message for message in reversed(messages) if message["role"] == "user")
            last["content"] = self._with_images(last["content"])
        return messages

    def _convert(self, message: BaseMessage) -> Json | None:
        if isinstance(message, ToolMessage):
            if self.has_tools:
                return {"role": "tool", "content": message.text, "tool_call_id": message.tool_call_id}
            return {"role": "user", "content": f"(Result of {message.name}, not the person's words: {message.text})"}
        if isinstance(message, AIMessage):
            if message.tool_calls:
                return _with_tool_calls(message) if self.has_tools else None
            return {"role": "assistant", "content": message.text}
        is_system = isinstance(message, SystemMessage) and Feature.SYSTEM in self.features
        return {"role": "system" if is_system else "user", "content": message.text}

    def _with_images(self, text: str) -> str | list[Json]:
        if Feature.IMAGES not in self.features:
            return f"(An image is attached, which you cannot see.)\n\n{text}"
        urls = (f"data:image/jpeg;base64,{base64.b64encode(image).decode()}" for image in self.images)
        return [*({"type": "image_url", "image_url": {"url": url}} for url in urls), {"type": "text", "text": text}]


def _with_instruction(prompt: Sequence[BaseMessage], instruction: str) -> list[BaseMessage]:
    """Add a fixed instruction after the system message, ahead of the text that varies, so that it is cached."""
    position = 1 if prompt and isinstance(prompt[0], SystemMessage) else 0
    return [*prompt[:position], SystemMessage(instruction), *prompt[position:]]


def reasoning_tokens(messages: Sequence[BaseMessage]) -> int:
    """Estimate the tokens of the reasoning that is sent back with these messages but is not part of their text."""
    total = 0
    for message in messages:
        original = message.additional_kwargs.get(ORIGINAL_MESSAGE, {})
        texts = (value for name, value in original.items() if name != "role" and isinstance(value, str))
        total += max(0, sum(map(tokens.estimate_tokens, texts)) - tokens.estimate_tokens(message.text))
    return total


def _is_plain(message: Json) -> bool:
    return message.keys() == {"role", "content"}


def _with_tool_calls(message: AIMessage) -> Json:
    if original := message.additional_kwargs.get(ORIGINAL_MESSAGE):
        return dict(original)
    calls = [
        {
            "id": call["id"],
            "type": "function",
            "function": {"name": call["name"], "arguments": json.dumps(call["args"], ensure_ascii=False)},
        }
        for call in message.tool_calls
    ]
    return {"role": "assistant", "content": message.text or None, "tool_calls": calls}
