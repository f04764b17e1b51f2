"""The optional parts of a request, which a server may refuse, and what replaces each of them."""

import re
from collections.abc import Mapping, Set
from enum import StrEnum
from typing import Any

from core.domain.errors import Outage
from core.llm.endpoint import Endpoint


class Feature(StrEnum):
    """An optional part of a request. If a server does not say what it refuses, they are left out in this order."""

    IMAGES = "image_url"
    USAGE = "stream_options"
    TEMPERATURE = "temperature"
    MAX_TOKENS = "max_tokens"
    MAX_COMPLETION_TOKENS = "max_completion_tokens"
    JSON_SCHEMA = "json_schema"
    JSON_OBJECT = "json_object"
    TOOL_CHOICE = "tool_choice"
    """Forbids further tool calls while the tools stay in the request, so that the prompt cache still hits."""
    DEFAULT_REASONING = "reasoning"
    """Leaves `reasoning_effort` unset. With that, OpenAI's current models refuse tools on Chat Completions."""
    NO_REASONING = "reasoning_effort"
    """Sets `reasoning_effort` to `none`."""
    RESPONSES_API = "responses"
    """The only way to use tools with an OpenAI model whose reasoning cannot be turned off."""
    STREAM = "stream"
    OPTIONS = "options"
    """The operator's own fields. Only a test request goes without them, to see whether they are what is refused."""
    TOOLS = "tools"
    SYSTEM = "system"


WAYS_TO_CALL_TOOLS = frozenset({Feature.DEFAULT_REASONING, Feature.NO_REASONING, Feature.RESPONSES_API})
TOKEN_LIMITS = frozenset({Feature.MAX_TOKENS, Feature.MAX_COMPLETION_TOKENS})

_FALLBACK_FOR = {
    Feature.MAX_COMPLETION_TOKENS: {Feature.MAX_TOKENS},
    Feature.JSON_OBJECT: {Feature.JSON_SCHEMA},
    Feature.NO_REASONING: {Feature.DEFAULT_REASONING},
    Feature.RESPONSES_API: {Feature.DEFAULT_REASONING, Feature.NO_REASONING},
}
"""Each key is sent only if none of the features that it replaces can be."""
_DEPENDENT_FEATURES = {Feature.STREAM: {Feature.USAGE}, Feature.TOOLS: {Feature.TOOL_CHOICE, *WAYS_TO_CALL_TOOLS}}
_OVERRIDDEN_BY_OPTION = {
    "temperature": {Feature.TEMPERATURE},
    "stream_options": {Feature.USAGE},
    "max_tokens": TOKEN_LIMITS,
    "max_completion_tokens": TOKEN_LIMITS,
    "response_format": {Feature.JSON_SCHEMA, Feature.JSON_OBJECT},
    "reasoning_effort": {Feature.NO_REASONING},
    "reasoning": {Feature.NO_REASONING},
}
_ERROR_PATTERNS = {
    Feature.IMAGES: r"images?|image_url|vision|multi-?modal|mmproj|content.{0,40}string",
    Feature.USAGE: "stream_options|include_usage",
    Feature.MAX_TOKENS: "max_tokens|max_new_tokens|max_output_tokens|num_predict",
    Feature.MAX_COMPLETION_TOKENS: "max_completion_tokens|max_output_tokens",
    Feature.JSON_SCHEMA: "json_schema|response_format|schema|grammar",
    Feature.JSON_OBJECT: "json_object|response_format",
    Feature.DEFAULT_REASONING: "reasoning_effort|v1/responses",
    Feature.NO_REASONING: r"reasoning([_. ]effort)?|v1/responses",
    Feature.STREAM: "stream|streaming",
    Feature.TOOLS: "tools?|tool_choice|tool_calls?|functions?",
    Feature.SYSTEM: "system (role|message|prompt|instruction)s?|role.{0,40}system|developer instruction",
}
_OPENAI_REASONING_MODEL = re.compile(r"(openai/)?gpt-(5\.[6-9]|[6-9])\b")


class RequestRefused(Exception):
    """The server refused a request, or answered as if a part of it were not there."""

    def __init__(self, reason: str, *suspects: Feature, server_message: str = "", outage: Outage | None = None) -> None:
        super().__init__(reason)
        self.suspects = suspects
        """The features that the server's message names."""
        self.server_message = server_message
        """The server's own message. It may quote the prompt, so it is shown only for a test request."""
        self.outage = outage
        """The outage that the message describes. It counts only for a test request, as a prompt could imitate it."""


def usable(desired: Set[Feature], unsupported: Set[Feature], options: Mapping[str, Any]) -> list[Feature]:
    """Return the features to send: those that the server supports and the operator's options do not override."""
    available = set(desired - unsupported)
    if Feature.OPTIONS in available:
        available -= _overridden_by(options)
    for feature, dependents in _DEPENDENT_FEATURES.items():
        if feature not in available:
            available -= dependents
    fallbacks_not_needed = {fallback for fallback, preferred in _FALLBACK_FOR.items() if preferred & available}
    available -= fallbacks_not_needed
    return [feature for feature in Feature if feature in available]


def _overridden_by(options: Mapping[str, Any]) -> set[Feature]:
    overridden = {feature for name in options for feature in _OVERRIDDEN_BY_OPTION.get(name, ())}
    overridden |= {feature for feature in (Feature.STREAM, Feature.TOOLS) if not options.get(feature.value, True)}
    reasoning = options.get("reasoning")
    nested_effort = reasoning.get("effort") if isinstance(reasoning, dict) else None
    if options.get("reasoning_effort", nested_effort) == "none":
        overridden.discard(Feature.NO_REASONING)  # The option asks for the same thing as the feature.
    return overridden


def mentioned_in(server_message: str, sent: list[Feature], options: Mapping[str, Any]) -> list[Feature]:
    """Return the sent features that an error message names."""
    patterns = _ERROR_PATTERNS | {Feature.OPTIONS: "|".join(map(re.escape, options))}
    return [
        feature
        for feature in sent
        if re.search(rf"\b({patterns.get(feature, feature)})\b", server_message, re.IGNORECASE)
    ]


def known_unsupported(endpoint: Endpoint) -> set[Feature]:
    """Return what an endpoint is known to refuse. A wrong entry costs little, because each feature has a fallback."""
    provider = endpoint.provider.id if endpoint.provider else ""
    if _OPENAI_REASONING_MODEL.match(endpoint.model or ""):
        return {Feature.MAX_TOKENS, Feature.TEMPERATURE, Feature.DEFAULT_REASONING}
    if provider in ("openai", "azure"):
        return {Feature.MAX_TOKENS}
    return {Feature.USAGE} if provider == "mistral" else set()
