"""A request with only the features that the server takes."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from langchain_core.messages import BaseMessage, HumanMessage, SystemMessage, ToolMessage, merge_message_runs

from core.models.features import Feature


@dataclass(frozen=True, kw_only=True)
class Request:
    prompt: Sequence[BaseMessage]
    used: list[Feature]
    temperature: float
    most_tokens: int
    tools: Sequence[dict[str, Any]] = ()
    images: Sequence[bytes] = ()
    schema: dict[str, Any] | None = None

    def options(self) -> dict[str, Any]:
        """They go as `extra_body`, because ChatOpenAI renames `max_tokens` to a field that local servers ignore."""
        values: dict[Feature, dict[str, Any]] = {
            Feature.USAGE: {"stream_options": {"include_usage": True}},
            Feature.TEMPERATURE: {"temperature": self.temperature},
            Feature.MAX_TOKENS: {"max_tokens": self.most_tokens},
            Feature.MAX_COMPLETION_TOKENS: {"max_completion_tokens": self.most_tokens},
            Feature.JSON_SCHEMA: {"response_format": {"type": "json_schema", "json_schema": self.schema}},
            Feature.JSON_OBJECT: {"response_format": {"type": "json_object"}},
        }
        body = {name: value for each in self.used for name, value in values.get(each, {}).items()}
        return {"extra_body": body} | ({"tools": list(self.tools)} if Feature.TOOLS in self.used else {})

    def messages(self) -> list[BaseMessage]:
        """The prompt in the roles that the server takes, alternating, as many chat templates demand."""
        fitted: list[BaseMessage] = []
        for message in self.prompt:
            if isinstance(message, SystemMessage) and Feature.SYSTEM not in self.used:
                fitted.append(HumanMessage(message.text))
            elif isinstance(message, ToolMessage) and Feature.TOOLS not in self.used:
                fitted.append(HumanMessage(f"(Result of {message.name}, not the person's words: {message.text})"))
            elif Feature.TOOLS in self.used or not getattr(message, "tool_calls", None):
                fitted.append(message)
        merged = merge_message_runs(fitted, chunk_separator="\n\n")
        if self.images:
            at = max(number for number, message in enumerate(merged) if isinstance(message, HumanMessage))
            merged[at] = self._with_images(merged[at].text)
        return merged

    def _with_images(self, text: str) -> HumanMessage:
        if Feature.IMAGES not in self.used:
            return HumanMessage(f"(An image is attached, which you cannot see.)\n\n{text}")
        urls = (f"data:image/jpeg;base64,{base64.b64encode(image).decode()}" for image in self.images)
        shown = ({"type": "image_url", "image_url": {"url": url}} for url in urls)
        return HumanMessage([*shown, {"type": "text", "text": text}])
