"""Adapt requests to a server that refuses some of their features.

A refusal may be the server's rule, or may be caused by one prompt, so nothing is concluded from a person's request. A
test request with a fixed prompt finds out what the server lacks, and only that is remembered for everybody.
"""

import asyncio
import logging
import re
import time
from collections.abc import Awaitable, Callable, Set
from dataclasses import dataclass, replace

from langchain_core.messages import HumanMessage, SystemMessage

from core.domain.errors import ModelFailure, Outage
from core.llm import features, hooks
from core.llm.completion import Completion
from core.llm.endpoint import NO_KEY, Endpoint
from core.llm.features import TOKEN_LIMITS, WAYS_TO_CALL_TOOLS, Feature, RequestRefused
from core.llm.requests import Request

log = logging.getLogger(__name__)

_FIRST_RETEST_SECONDS = 30
_RETEST_BACKOFF_FACTOR = 4
_MAX_RETEST_SECONDS = 3600
"""Every finding expires, because the operator may swap the model behind a name."""
_WARNING_INTERVAL_SECONDS = 3600
_MAX_QUOTED_CHARS = 300

_TEST_PROMPT = (SystemMessage("This is a connection test."), HumanMessage("Reply with OK."))
_JSON_TEST_PROMPT = (_TEST_PROMPT[0], HumanMessage('Reply with the JSON {"ok": true}.'))
_TEST_SCHEMA = {"title": "Test", "type": "object", "properties": {"ok": {"type": "boolean"}}, "required": ["ok"]}

_PROMPT_DEPENDENT = (Feature.IMAGES, Feature.JSON_SCHEMA, Feature.JSON_OBJECT, Feature.TOOLS, Feature.SYSTEM)
"""Features that a server may accept with one prompt and refuse with another, in the order they are dropped."""
_RETESTED_SOON = {Feature.TOOLS, Feature.STREAM, Feature.SYSTEM, Feature.RESPONSES_API}
_CONFIRMED_BY_RESEND = _RETESTED_SOON | WAYS_TO_CALL_TOOLS | {Feature.OPTIONS, Feature.MAX_COMPLETION_TOKENS}
"""Features that are too valuable to give up after one refusal, which may have been a transient error."""

TOOLS_FIX = (
    "Answers still draw on memory, but the model cannot search further, save a note or offer to erase. "
    "Set WHILOM_MODEL to one with tool calling, and turn that on in its server "
    "(llama.cpp: --jinja; vLLM: --enable-auto-tool-choice and --tool-call-parser)."
)
_MISSING_FEATURE_WARNINGS = {
    Feature.TOOLS: f"The model or its server does not take tools. {TOOLS_FIX}",
    Feature.STREAM: "The model server does not stream, so an answer appears only once it is complete. "
    "Allow streaming in the server or its gateway.",
    Feature.MAX_COMPLETION_TOKENS: "The model server takes no limit on an answer's tokens, so answers may cost more. "
    "If it has a field or a lower maximum of its own, set that in {options}.",
    Feature.SYSTEM: "The model takes no system message, so its instructions are sent as the user's and may be followed "
    "less well. Give it a chat template with a system role, or set {model} to another model.",
}
"""Features that are not listed here have an equally good replacement, and need no warning."""
_SINGLE_ANSWER_WARNINGS = {
    Feature.TOOLS: "One message was answered without tools. {reason} If that happens often, run `whilom doctor`.",
    Feature.IMAGES: "One message was answered without its images. {reason} For images, set {model} to a model that "
    "takes them.",
}

_warning_times_by_url: dict[str, dict[str, float]] = {}
"""When each warning was last logged. Replies and extraction often share a server, and would otherwise both log it."""


class UnusableAnswer(ModelFailure):
    """The server accepted a request but gave an unusable answer, and may do better without one feature."""

    def __init__(self, reason: str, retry_without: Feature) -> None:
        super().__init__(reason)
        self.retry_without = retry_without


@dataclass(frozen=True)
class _Suspension:
    """The period for which a feature that the server refused is left out of all requests."""

    started_at: float
    seconds: float

    @property
    def is_active(self) -> bool:
        return time.monotonic() < self.started_at + self.seconds


class Negotiator:
    """Sends requests with as many features as one server accepts, and tells the operator what it lacks."""

    def __init__(
        self, endpoint: Endpoint, send: Callable[[Request], Awaitable[Completion]], *, logs_warnings: bool
    ) -> None:
        self._logs_warnings = logs_warnings
        self._endpoint = endpoint
        self._send = send
        self._known_unsupported = features.known_unsupported(endpoint)
        self._suspensions: dict[Feature, _Suspension] = {}
        self._test_lock = asyncio.Lock()
        self._warning_times = _warning_times_by_url.setdefault(endpoint.url, {})
        self.warnings: dict[Feature, str] = {}
        """The warning for each missing feature that people would notice."""

    @property
    def unsupported(self) -> set[Feature]:
        suspended = {feature for feature, suspension in self._suspensions.items() if suspension.is_active}
        return self._known_unsupported | suspended

    def close(self) -> None:
        self._warning_times.clear()

    def warn(self, warning: str) -> None:
        """Log a warning, unless the same one was logged within the hour."""
        last_logged = self._warning_times.get(warning)
        is_due = last_logged is None or time.monotonic() - last_logged >= _WARNING_INTERVAL_SECONDS
        if self._logs_warnings and is_due:
            self._warning_times[warning] = time.monotonic()
            log.warning("%s", warning)

    async def run[T](self, request: Request, desired: Set[Feature], attempt: Callable[[Request], Awaitable[T]]) -> T:
        """Call `attempt` with as many of the desired features as the server accepts for this request."""
        if self._endpoint.options:
            desired = {*desired, Feature.OPTIONS}
        dropped: dict[Feature, str] = {}
        is_tested = False
        while True:
            request = self._with_features(request, desired - dropped.keys())
            try:
                result = await attempt(request)
            except UnusableAnswer as error:
                if error.retry_without not in request.features:
                    raise
                dropped[error.retry_without] = str(error)
            except RequestRefused as refusal:
                if is_tested or Feature.IMAGES in refusal.suspects:
                    dropped[_feature_to_drop(request, refusal)] = str(refusal)
                else:
                    is_tested = await self._test_server(request, desired - dropped.keys())
            else:
                self._record_success(request, dropped)
                return result

    def _with_features(self, request: Request, desired: Set[Feature]) -> Request:
        return replace(request, features=features.usable(desired, self.unsupported, self._endpoint.options))

    async def _test_server(self, refused: Request, desired: Set[Feature]) -> bool:
        """Send a fixed prompt with the features of a refused request, and suspend those that the server lacks.

        Returns False, without a test, if another request's test has changed those features meanwhile.
        """
        async with self._test_lock:
            if self._with_features(refused, desired).features != refused.features:
                return False
            test = replace(refused, prompt=_TEST_PROMPT, images=())
            if refused.schema:
                test = replace(test, prompt=_JSON_TEST_PROMPT, schema={"name": "Test", "schema": _TEST_SCHEMA})
            with hooks.track_usage(hooks.TokenCounter()):  # The person whose request came first is not charged.
                missing = await self._find_missing_features(test, desired - {Feature.IMAGES})
        if Feature.OPTIONS in missing:
            raise self._options_error(missing[Feature.OPTIONS])
        for feature in missing:
            self._suspend(feature)
        for feature, refusal in missing.items():
            self._report_missing(feature, refusal)
        return True

    async def _find_missing_features(self, test: Request, desired: Set[Feature]) -> dict[Feature, RequestRefused]:
        """Find the features that must be left out for the test request to pass, each with the refusal it caused."""
        missing: dict[Feature, RequestRefused] = {}
        results: dict[tuple[Feature, ...], RequestRefused | None] = {}

        async def try_without(omitted: Set[Feature], *, resend_if_refused: bool = False) -> RequestRefused | None:
            request = self._with_features(test, desired - omitted)
            key = tuple(request.features)
            if key not in results or (resend_if_refused and results[key]):
                results[key] = await self._send_test(request)
            return results[key]

        while refusal := await try_without(missing.keys()):
            sent = self._with_features(test, desired - missing.keys()).features
            if not sent:
                raise ModelFailure(f"{refusal}{self._quote_server(refusal)}")
            missing[_next_suspect(sent, refusal)] = refusal
        # Some suspects were only guesses, so each one is put back in turn.
        for feature in reversed(list(missing)):
            refusal = await try_without(missing.keys() - {feature}, resend_if_refused=feature in _CONFIRMED_BY_RESEND)
            if refusal:
                missing[feature] = refusal
            else:
                del missing[feature]
        return missing

    async def _send_test(self, request: Request) -> RequestRefused | None:
        try:
            await self._send(request)
        except RequestRefused as refusal:
            if refusal.outage:
                raise refusal.outage from None
            return refusal
        return None

    def _suspend(self, feature: Feature) -> None:
        seconds: float = _MAX_RETEST_SECONDS
        if feature in _RETESTED_SOON:
            previous = self._suspensions.get(feature)
            seconds = previous.seconds * _RETEST_BACKOFF_FACTOR if previous else _FIRST_RETEST_SECONDS
        self._suspensions[feature] = _Suspension(time.monotonic(), min(seconds, _MAX_RETEST_SECONDS))

    def _record_success(self, request: Request, dropped: dict[Feature, str]) -> None:
        """Reset the backoff of features that work again, and report those that this request went without."""
        for feature in set(request.features) - self.unsupported:
            self._suspensions.pop(feature, None)
            self.warnings.pop(feature, None)
        for feature, reason in dropped.items():
            if feature in _SINGLE_ANSWER_WARNINGS and (request.may_call_tools or feature is not Feature.TOOLS):
                self.warn(self._format(_SINGLE_ANSWER_WARNINGS[feature], reason=reason))
            else:
                log.info("One request was sent without `%s`. %s", feature, reason)

    def _report_missing(self, feature: Feature, refusal: RequestRefused) -> None:
        has_other_limit = feature in TOKEN_LIMITS and not self.unsupported >= TOKEN_LIMITS
        if feature in _MISSING_FEATURE_WARNINGS and not has_other_limit:
            self.warnings[feature] = self._format(_MISSING_FEATURE_WARNINGS[feature]) + self._quote_server(refusal)
            self.warn(self.warnings[feature])
        else:
            log.info("The model server does not take `%s` as Whilom sent it, so requests are adapted.", feature)

    def _options_error(self, refusal: RequestRefused) -> Outage:
        options = self._endpoint.options
        mentioned = [name for name in options if re.search(rf"\b{re.escape(name)}\b", refusal.server_message)]
        fields = ", ".join(f"`{name}`" for name in mentioned or options)
        return Outage(
            f"The model server refuses {self._endpoint.options_setting} ({fields}). "
            f"Correct or remove it.{self._quote_server(refusal)}"
        )

    def _format(self, warning: str, **values: str) -> str:
        return warning.format(options=self._endpoint.options_setting, model=self._endpoint.model_setting, **values)

    def _quote_server(self, refusal: RequestRefused) -> str:
        """Quote the server's error message. This is safe only for a test request, which holds nobody's text."""
        message = " ".join(refusal.server_message.split())
        if self._endpoint.key != NO_KEY:
            message = message.replace(self._endpoint.key, "[key]")
        return f' The server said: "{message[:_MAX_QUOTED_CHARS]}"' if message else ""


def _next_suspect(sent: list[Feature], refusal: RequestRefused) -> Feature:
    """Choose what the next test request leaves out. Tools are blamed only after every way to call them has failed."""
    suspect = next((feature for feature in refusal.suspects if feature in sent), sent[0])
    if suspect is Feature.TOOLS:
        return next((feature for feature in sent if feature in WAYS_TO_CALL_TOOLS), suspect)
    return suspect


def _feature_to_drop(request: Request, refusal: RequestRefused) -> Feature:
    """Choose what to leave out of one request that the server refuses although it accepts the test request."""
    kept = (Feature.OPTIONS, Feature.DEFAULT_REASONING, Feature.NO_REASONING)
    suspects = [feature for feature in refusal.suspects if feature not in kept]
    suspects += [feature for feature in _PROMPT_DEPENDENT if feature in request.features]
    if not suspects:
        raise ModelFailure(str(refusal)) from None
    return suspects[0]
