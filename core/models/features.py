"""The parts of a request that a server may lack, and what to leave out when it refuses one."""

import logging
import re
import time
from enum import StrEnum

log = logging.getLogger(__name__)

_REMEMBER_SECONDS = 3600
"""The operator may swap the model behind a name, so what a server lacks is found out again."""


class Feature(StrEnum):
    """In the order in which they are given up when the server does not say which it dislikes."""

    IMAGES = "image_url"
    USAGE = "stream_options"
    TEMPERATURE = "temperature"
    MAX_TOKENS = "max_tokens"
    MAX_COMPLETION_TOKENS = "max_completion_tokens"
    JSON_SCHEMA = "json_schema"
    JSON_OBJECT = "json_object"
    STREAM = "stream"
    TOOLS = "tools"
    SYSTEM = "system"


_MENTIONS = {
    Feature.IMAGES: r"images?|image_url|vision|multi-?modal|mmproj|content.{0,40}string",
    Feature.USAGE: "stream_options|include_usage",
    Feature.MAX_TOKENS: "max_tokens|max_new_tokens|num_predict",
    Feature.JSON_SCHEMA: "json_schema|response_format|schema|grammar",
    Feature.JSON_OBJECT: "json_object|response_format",
    Feature.STREAM: "stream|streaming",
    Feature.TOOLS: "tools?|tool_choice|functions?",
    Feature.SYSTEM: "system (role|message|prompt|instruction)s?|role.{0,40}system|developer instruction",
}
_STAND_INS = {Feature.MAX_COMPLETION_TOKENS: Feature.MAX_TOKENS, Feature.JSON_OBJECT: Feature.JSON_SCHEMA}


class Refused(Exception):
    """The server refused a request, or answered as if part of it were not there."""

    def __init__(self, reason: str, *suspects: Feature, certain: bool = True) -> None:
        super().__init__(reason)
        self.suspects = suspects
        self.certain = certain


def usable(wanted: set[Feature], lacking: set[Feature]) -> list[Feature]:
    left = wanted - lacking - ({Feature.USAGE} if Feature.STREAM in lacking else set())
    return [feature for feature in Feature if feature in left and _STAND_INS.get(feature) not in left]


def named_in(complaint: str, used: list[Feature]) -> list[Feature]:
    return [each for each in used if re.search(rf"\b({_MENTIONS.get(each, each)})\b", complaint, re.IGNORECASE)]


class Lacks:
    """What one server was lately found to lack."""

    def __init__(self) -> None:
        self._found: dict[Feature, float] = {}

    def current(self) -> set[Feature]:
        return {feature for feature, at in self._found.items() if time.monotonic() - at < _REMEMBER_SECONDS}

    def add(self, features: set[Feature]) -> None:
        for feature in features:
            if feature not in self._found:
                log.info("The model server does not take `%s`, so it gets plainer requests.", feature)
            self._found[feature] = time.monotonic()
