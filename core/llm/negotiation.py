"""Getting a request through to a server that may refuse parts of it.

A refusal may be the server's rule, or the fault of one prompt. So nothing is concluded from a person's request: a test
request with a fixed prompt finds out what the server lacks, and only that is remembered for everybody.
"""

import asyncio
import logging
import re
import time
from collections.abc import Awaitable, Callable, Set
from dataclasses import replace

from langchain_core.messages import HumanMessage, SystemMessage

from core.domain.errors import ModelFailure, Outage
from core.llm import features, hooks
from core.llm.completion import Completion
from core.llm.endpoint import NO_KEY, Endpoint
from core.llm.features import TOKEN_LIMITS, WAYS_TO_CALL_TOOLS, Feature, Refused
from core.llm.requests import Request

log = logging.getLogger(__name__)

_REMEMBER_SECONDS = 3600
"""The operator may swap the model behind a name, so what a server lacks is found out again."""
_MAX_QUOTED_CHARS = 300
_TEST_PROMPT = (SystemMessage("This is a connection test."), HumanMessage("Reply with OK."))
_JSON_TEST_PROMPT = (_TEST_PROMPT[0], HumanMessage('Reply with the JSON {"ok": true}.'))
_TEST_SCHEMA = {"title": "Test", "type": "object", "properties": {"ok": {"type": "boolean"}}, "required": ["ok"]}
_DEPENDS_ON_PROMPT = (Feature.IMAGES, Feature.JSON_SCHEMA, Feature.JSON_OBJECT, Feature.TOOLS, Feature.SYSTEM)

TOOLS_FIX = (
    "Answers still draw on memory, but the model cannot search further, save a note or offer to erase. "
    "Set WHILOM_MODEL to one with tool calling, and turn that on in its server "
    "(llama.cpp: --jinja; vLLM: --enable-auto-tool-choice and --tool-call-parser)."
)
_LOSSES = {
    Feature.TOOLS: f"The model or its server does not take tools. {TOOLS_FIX}",
    Feature.STREAM: "The model server does not stream, so an answer appears only once it is complete. "
    "Allow streaming in the server or its gateway.",
    Feature.MAX_COMPLETION_TOKENS: "The model server takes no limit on an answer's tokens, so answers may cost more. "
    "If it has a field or a lower maximum of its own, set that in {options}.",
    Feature.SYSTEM: "The model takes no system message, so its instructions go as the user's and may be followed "
    "less well. Give it a chat template with a system role, or set {model} to another.",
}
"""What people notice when a feature is missing. Other features have a replacement that is as good."""
_LOSSES_OF_ONE_ANSWER = {
    Feature.TOOLS: "One message was answered without tools. {reason} If that happens often, run `whilom doctor`.",
    Feature.IMAGES: "One message was answered without its images. {reason} For images, set {model} to a model that "
    "takes them.",
}


class Unusable(ModelFailure):
    """The server accepted a request, but its answer cannot be used. It may do better without one feature."""

    def __init__(self, reason: str, without: Feature) -> None:
        super().__init__(reason)
        self.without = without


_warned_about: dict[str, dict[str, float]] = {}
"""When each warning was last logged, by server. Replies and extraction often share one, and would both log it."""


class Negotiator:
    def __init__(
        self, endpoint: Endpoint, send: Callable[[Request], Awaitable[Completion]], *, logs_warnings: bool
    ) -> None:
        self._logs_warnings = logs_warnings
        self._endpoint = endpoint
        self._send = send
        self._known = features.known_to_lack(endpoint)
        self._found: dict[Feature, float] = {}
        self._testing = asyncio.Lock()
        self._warned = _warned_about.setdefault(endpoint.url, {})
        self.losses: dict[Feature, str] = {}
        """The warning for each missing feature that people would notice."""

    @property
    def lacks(self) -> set[Feature]:
        return self._known | {feature for feature, at in self._found.items() if _is_recent(at)}

    def close(self) -> None:
        self._warned.clear()

    def warn(self, warning: str) -> None:
        """Log a warning, unless the same one was logged within the hour."""
        if self._logs_warnings and not (warning in self._warned and _is_recent(self._warned[warning])):
            self._warned[warning] = time.monotonic()
            log.warning("%s", warning)

    async def run[T](self, request: Request, wanted: Set[Feature], attempt: Callable[[Request], Awaitable[T]]) -> T:
        """Make `attempt` with as many of the wanted features as the server takes for this request."""
        wanted = {*wanted, Feature.OPTIONS} if self._endpoint.options else wanted
        dropped: dict[Feature, str] = {}
        tested = False
        while True:
            request = self._with(request, wanted, self.lacks | dropped.keys())
            try:
                result = await attempt(request)
            except Unusable as unusable:
                if unusable.without not in request.used:
                    raise
                dropped[unusable.without] = str(unusable)
            except Refused as refusal:
                if not tested and Feature.IMAGES not in refusal.suspects:
                    tested = await self._test_server(request, wanted - dropped.keys())
                    continue
                suspects = [each for each in refusal.suspects if each not in (Feature.OPTIONS, *WAYS_TO_CALL_TOOLS)]
                suspects += [each for each in _DEPENDS_ON_PROMPT if each in request.used]
                if not suspects:
                    raise ModelFailure(str(refusal)) from None
                dropped[suspects[0]] = str(refusal)
            else:
                for feature, reason in dropped.items():
                    self._report_once_dropped(feature, reason, request)
                return result

    def _with(self, request: Request, wanted: Set[Feature], lacking: Set[Feature]) -> Request:
        return replace(request, used=features.usable(wanted, lacking, self._endpoint.options))

    async def _test_server(self, refused: Request, wanted: Set[Feature]) -> bool:
        """Send a fixed prompt with the features of a refused request, and remember those that have to be left out.

        Returns False, without a test, if another request's test has changed those features meanwhile.
        """
        async with self._testing:
            if self._with(refused, wanted, self.lacks).used != refused.used:
                return False
            test = replace(refused, prompt=_TEST_PROMPT, images=())
            if refused.schema:
                test = replace(test, prompt=_JSON_TEST_PROMPT, schema={"name": "Test", "schema": _TEST_SCHEMA})
            with hooks.track_usage(hooks.TokenCounter()):  # The person whose request came first is not charged.
                found = await self._missing(test, wanted - {Feature.IMAGES})
        if Feature.OPTIONS in found:
            raise self._options_refused(found[Feature.OPTIONS])
        self._found |= dict.fromkeys(found, time.monotonic())
        for feature, refusal in found.items():
            self._report_missing(feature, refusal)
        return True

    async def _missing(self, test: Request, wanted: Set[Feature]) -> dict[Feature, Refused]:
        """The features without which the server accepts the test request, each with the refusal that it caused."""
        missing: dict[Feature, Refused] = {}
        results: dict[tuple[Feature, ...], Refused | None] = {}

        async def refusal_without(left_out: Set[Feature]) -> Refused | None:
            request = self._with(test, wanted, self.lacks | left_out)
            if (key := tuple(request.used)) not in results:
                try:
                    await self._send(request)
                    results[key] = None
                except Refused as refusal:
                    if refusal.outage:
                        raise refusal.outage from None
                    results[key] = refusal
            return results[key]

        while refusal := await refusal_without(missing.keys()):
            used = self._with(test, wanted, self.lacks | missing.keys()).used
            if not (suspects := [each for each in refusal.suspects if each in used] or used):
                raise ModelFailure(f"{refusal}{self._quote(refusal)}")
            missing[suspects[0]] = refusal
        # Some were only guesses, so each is put back in turn.
        for feature in reversed(list(missing)):
            if refusal := await refusal_without(missing.keys() - {feature}):
                missing[feature] = refusal
            else:
                del missing[feature]
        return missing

    def _options_refused(self, refusal: Refused) -> Outage:
        options = self._endpoint.options
        named = [name for name in options if re.search(rf"\b{re.escape(name)}\b", refusal.complaint)]
        fields = ", ".join(f"`{name}`" for name in named or options)
        return Outage(
            f"The model server refuses {self._endpoint.options_setting} ({fields}). "
            f"Correct or remove it.{self._quote(refusal)}"
        )

    def _report_missing(self, feature: Feature, refusal: Refused) -> None:
        if feature in _LOSSES and (feature not in TOKEN_LIMITS or self.lacks >= TOKEN_LIMITS):
            self.losses[feature] = self._fill_in(_LOSSES[feature]) + self._quote(refusal)
            self.warn(self.losses[feature])
        else:
            log.info("The model server does not take `%s` as Whilom sent it, so requests are adapted.", feature)

    def _report_once_dropped(self, feature: Feature, reason: str, request: Request) -> None:
        if feature in _LOSSES_OF_ONE_ANSWER and (request.may_call_tools or feature is not Feature.TOOLS):
            self.warn(self._fill_in(_LOSSES_OF_ONE_ANSWER[feature], reason=reason))
        else:
            log.info("One request went without `%s`. %s", feature, reason)

    def _fill_in(self, warning: str, **more: str) -> str:
        return warning.format(options=self._endpoint.options_setting, model=self._endpoint.model_setting, **more)

    def _quote(self, refusal: Refused) -> str:
        """The server's words about a test request, which holds nobody's text."""
        words = " ".join(refusal.complaint.split())
        if self._endpoint.key != NO_KEY:
            words = words.replace(self._endpoint.key, "[key]")
        return f' The server said: "{words[:_MAX_QUOTED_CHARS]}"' if words else ""


def _is_recent(moment: float) -> bool:
    return time.monotonic() - moment < _REMEMBER_SECONDS
