"""The optional parts of a request, which a server may refuse, and what replaces each of them."""

import re
from collections.abc import Mapping, Set
from enum import StrEnum
from typing import Any

from core.domain.errors import Outage
from core.llm.endpoint import Endpoint


class Feature(StrEnum):
    """Listed in the order in which they are left out when a server does not say what it refuses."""

    IMAGES = "image_url"
    USAGE = "stream_options"
    TEMPERATURE = "temperature"
    MAX_TOKENS = "max_tokens"
    MAX_COMPLETION_TOKENS = "max_completion_tokens"
    JSON_SCHEMA = "json_schema"
    JSON_OBJECT = "json_object"
    TOOL_CHOICE = "tool_choice"
    """Forbids further tool calls, while the tools stay in the request and so in the provider's cache."""
    DEFAULT_REASONING = "reasoning"
    """Leaves `reasoning_effort` unset. OpenAI's current models refuse tools on Chat Completions then."""
    NO_REASONING = "reasoning_effort"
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
_ONLY_WITH = {Feature.STREAM: {Feature.USAGE}, Feature.TOOLS: {Feature.TOOL_CHOICE, *WAYS_TO_CALL_TOOLS}}
_OVERRIDDEN_BY_OPTION = {
    "temperature": {Feature.TEMPERATURE},
    "stream_options": {Feature.USAGE},
    "max_tokens": TOKEN_LIMITS,
    "max_completion_tokens": TOKEN_LIMITS,
    "response_format": {Feature.JSON_SCHEMA, Feature.JSON_OBJECT},
    "reasoning_effort": {Feature.NO_REASONING},
    "reasoning": {Feature.NO_REASONING},
}
_MENTIONS = {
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


class Refused(Exception):
    """The server refused a request, or answered as if a part of it were not there."""

    def __init__(self, reason: str, *suspects: Feature, complaint: str = "", outage: Outage | None = None) -> None:
        super().__init__(reason)
        self.suspects = suspects
        """The features that the server's message names."""
        self.complaint = complaint
        """The server's own words. They may quote the prompt, so they are shown only for a test request."""
        self.outage = outage
        """What the complaint means if the server says the same of every request, and is not quoting this one."""


def usable(wanted: Set[Feature], lacking: Set[Feature], options: Mapping[str, Any]) -> list[Feature]:
    """The features to send: those that the server takes and the operator's options leave to Whilom."""
    left = set(wanted - lacking)
    if Feature.OPTIONS in left:
        left -= {feature for name in options for feature in _OVERRIDDEN_BY_OPTION.get(name, ())}
        left -= {feature for feature in (Feature.STREAM, Feature.TOOLS) if not options.get(feature.value, True)}
    for feature, dependents in _ONLY_WITH.items():
        if feature not in left:
            left -= dependents
    return [feature for feature in Feature if feature in left and not _FALLBACK_FOR.get(feature, set()) & left]


def named_in(complaint: str, used: list[Feature], options: Mapping[str, Any]) -> list[Feature]:
    mentions = _MENTIONS | {Feature.OPTIONS: "|".join(map(re.escape, options))}
    return [each for each in used if re.search(rf"\b({mentions.get(each, each)})\b", complaint, re.IGNORECASE)]


def known_to_lack(endpoint: Endpoint) -> set[Feature]:
    """What need not be found out from a refusal. A wrong entry costs little, since each has a fallback."""
    provider = endpoint.provider.id if endpoint.provider else ""
    if _OPENAI_REASONING_MODEL.match(endpoint.model or ""):
        return {Feature.MAX_TOKENS, Feature.TEMPERATURE, Feature.DEFAULT_REASONING}
    if provider in ("openai", "azure"):
        return {Feature.MAX_TOKENS}
    return {Feature.USAGE} if provider == "mistral" else set()
