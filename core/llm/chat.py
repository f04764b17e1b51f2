"""Ask a chat model for an answer or for JSON. Start reading this package here."""

import asyncio
import json
import logging
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.outputs import ChatGeneration, LLMResult
from langchain_core.runnables.config import (
    ensure_config,
    get_async_callback_manager_for_config,
    var_child_runnable_config,
)
from pydantic import BaseModel, ValidationError

from core.domain.errors import ContentFiltered, ModelFailure, Outage, PromptTooLong, SetupError
from core.llm import failures, output, tokens
from core.llm.completion import Completion, tool_calls_of
from core.llm.discovery import Discovery
from core.llm.endpoint import Endpoint, token_limit_options
from core.llm.features import TOKEN_LIMITS, WAYS_TO_CALL_TOOLS, Feature, RequestRefused
from core.llm.negotiation import Negotiator, UnusableAnswer
from core.llm.requests import ORIGINAL_MESSAGE, Json, Request
from core.llm.server import Server, TextCallback, token_limit

log = logging.getLogger(__name__)

_BASE_FEATURES = {Feature.TEMPERATURE, Feature.SYSTEM, *TOKEN_LIMITS}
_MIN_JSON_TOKENS = 256
_MAX_JSON_TOKENS = 8192
_RETRY_TOKEN_FACTOR = 4
_MAX_CHARS_PER_TOKEN = 8
"""Limits the answer of a server that ignores `max_tokens`."""


class ChatModel:
    """A model on a Chat Completions server, with requests adapted to what that server accepts."""

    def __init__(self, endpoint: Endpoint, *, concurrency: int, retries: int, logs_warnings: bool = True) -> None:
        """Pass `logs_warnings=False` if the caller reports `warnings` itself."""
        self._server = Server(endpoint, concurrency, retries)
        self._discovery = Discovery(endpoint, self._server.client)
        self._negotiator = Negotiator(endpoint, self._complete, logs_warnings=logs_warnings)
        self._draft_filter = output.DraftFilter()

    @property
    def endpoint(self) -> Endpoint:
        """The endpoint, with the model name and context size that the server has reported so far."""
        return self._discovery.endpoint

    @property
    def name(self) -> str | None:
        """The model's name, or None if it is not configured and the server has not reported it yet."""
        return self.endpoint.model

    @property
    def lacks(self) -> set[Feature]:
        """The features that requests currently leave out because the server does not support them."""
        return self._negotiator.unsupported

    @property
    def warnings(self) -> list[str]:
        """The operator's warnings about this model and its server, each with its fix."""
        return [*self._discovery.warnings(), *self._negotiator.warnings.values()]

    @property
    def context_fix(self) -> str:
        return self._discovery.context_fix

    def warn(self, warning: str) -> None:
        """Log a warning about this model, at most once an hour."""
        self._negotiator.warn(warning)

    async def close(self) -> None:
        self._negotiator.close()
        await self._server.close()

    async def check(self) -> None:
        """Check the server at startup. A wrong key or no model name raises `SetupError`; an outage is only logged."""
        try:
            await self._discovery.start()
        except Outage as outage:
            log.warning("%s Messages are stored meanwhile.", outage)
        self._log_discovery_warnings()

    async def context_tokens(self) -> int:
        """Return the size that prompt and answer must fit. This may make a local server load the model."""
        try:
            async with asyncio.timeout(self.endpoint.timeout):
                await self._discovery.refresh()
        except SetupError as error:
            raise Outage(str(error)) from None
        except TimeoutError as error:
            raise failures.translate_error(error, self.endpoint, []) from None
        self._log_discovery_warnings()
        return self.endpoint.context_tokens

    async def answer(
        self,
        prompt: Sequence[BaseMessage],
        tools: list[Json],
        max_tokens: int,
        on_draft: Callable[[str], None],
        images: Sequence[bytes] = (),
        *,
        may_call_tools: bool = True,
        tools_fit: bool = True,
    ) -> AIMessage:
        """Return the model's text without its reasoning, or its tool calls. `images` are JPEGs.

        A message with tool calls must be put into the next prompt unchanged. A text answer's `response_metadata` says
        whether it `is_cut` (or replaces a tool call that was), and whether the model `saw_images` and `had_tools`.
        """
        await self.context_tokens()
        desired = _BASE_FEATURES | {Feature.STREAM, Feature.USAGE}
        if tools and tools_fit:
            desired |= {Feature.TOOLS, *WAYS_TO_CALL_TOOLS}
            if not may_call_tools:
                desired.add(Feature.TOOL_CHOICE)
        if images and self._discovery.is_text_only:
            self.warn(f"{self.name} takes no images. For images, set {self.endpoint.model_setting} to a vision model.")
        elif images:
            desired.add(Feature.IMAGES)
        request = Request(
            prompt=prompt,
            temperature=0.7,
            max_tokens=max_tokens,
            tools=tools,
            may_call_tools=may_call_tools,
            images=images,
        )
        max_chars = (token_limit(self.endpoint.options) or max_tokens) * _MAX_CHARS_PER_TOKEN
        lost_tool_call = False

        async def attempt(request: Request) -> AIMessage:
            nonlocal lost_tool_call
            completion = await self._complete_or_retry_cut(request, partial(self._is_usable_answer, request), on_draft)
            if self._ends_in_tool_call(request, completion):
                lost_tool_call = True
                reason = f"The model's tool call was cut off at the token limit. {self._reply_limit_fix()}"
                raise UnusableAnswer(reason, Feature.TOOLS)
            return self._to_message(request, completion, max_chars, lost_tool_call)

        return await _traced(self.name or "", prompt, self._negotiator.run(request, desired, attempt))

    async def extract(self, prompt: Sequence[BaseMessage], shape: type[BaseModel]) -> dict[str, Any]:
        """Return a JSON object of this shape. The prompt must describe it too, as some servers ignore a schema."""
        available = await self.context_tokens() - _prompt_tokens(prompt)
        if available < _MIN_JSON_TOKENS:
            raise PromptTooLong(
                f"An extraction prompt does not fit the model's context. To fix it, {self.context_fix}."
            )
        request = Request(
            prompt=prompt,
            temperature=0,
            max_tokens=min(available, _MAX_JSON_TOKENS),
            schema={"name": shape.__name__, "schema": _schema_of(shape)},
        )
        desired = _BASE_FEATURES | {Feature.JSON_SCHEMA, Feature.JSON_OBJECT}
        return await self._negotiator.run(request, desired, partial(self._attempt_extraction, shape))

    def _answer_text(self, completion: Completion) -> str:
        if completion.is_cut and self._draft_filter.is_unfinished_reasoning(completion.text, self.name or ""):
            return ""
        return output.without_reasoning(completion.text) or completion.refusal

    def _ends_in_tool_call(self, request: Request, completion: Completion) -> bool:
        """Whether the completion was cut off inside a tool call. A server may return such a call as plain text."""
        if not (request.has_tools and completion.is_cut):
            return False
        if completion.has_tool_calls:
            return not completion.is_last_call_complete
        return output.imitates_tool_call(self._answer_text(completion), request.tool_names)

    def _is_usable_answer(self, request: Request, completion: Completion) -> bool:
        has_content = completion.has_tool_calls or bool(self._answer_text(completion))
        return has_content and not self._ends_in_tool_call(request, completion)

    def _to_message(self, request: Request, completion: Completion, max_chars: int, lost_tool_call: bool) -> AIMessage:
        text = self._answer_text(completion)
        if text or not completion.is_cut:
            self._draft_filter.observe(completion.text)
        if request.has_tools and completion.has_tool_calls:
            if not request.may_call_tools:
                raise UnusableAnswer("The model called a tool although that was forbidden.", Feature.TOOLS)
            message = completion.message()
            return AIMessage(text, tool_calls=tool_calls_of(message), additional_kwargs={ORIGINAL_MESSAGE: message})
        if request.has_tools and output.imitates_tool_call(text, request.tool_names):
            raise UnusableAnswer("The model wrote a tool call as text, which its server did not parse.", Feature.TOOLS)
        if not text and completion.is_cut:
            raise ModelFailure(f"The model spent all its tokens on reasoning. {self._reply_limit_fix()}")
        if not text:
            raise UnusableAnswer("The model's answer was empty.", Feature.TOOLS)
        metadata = {
            "is_cut": completion.is_cut or len(text) > max_chars or lost_tool_call,
            "saw_images": Feature.IMAGES in request.features,
            "had_tools": request.has_tools,
        }
        return AIMessage(text[:max_chars], response_metadata=metadata)

    async def _attempt_extraction(self, shape: type[BaseModel], request: Request) -> dict[str, Any]:
        completion = await self._complete_or_retry_cut(request, lambda result: _parse_json(result, shape) is not None)
        if (parsed := _parse_json(completion, shape)) is not None:
            return parsed
        if completion.is_cut:
            raise ModelFailure(f"The model's JSON was cut off. {self._limit_option_fix()}".strip())
        if completion.refusal:
            raise ModelFailure("The model declined the request.")
        raise UnusableAnswer("The model did not give the JSON that was asked for.", Feature.JSON_SCHEMA)

    def _limit_option_fix(self) -> str:
        """Return the fix for a token limit in the operator's options, or an empty string if they set none."""
        names = " and ".join(f"`{name}`" for name in token_limit_options(self.endpoint.options))
        return f"Raise or remove {names} in {self.endpoint.options_setting}." if names else ""

    def _reply_limit_fix(self) -> str:
        general_fix = f"Raise WHILOM_REPLY_TOKENS, or lower its reasoning in {self.endpoint.options_setting}."
        return self._limit_option_fix() or general_fix

    async def _complete_or_retry_cut(
        self, request: Request, is_usable: Callable[[Completion], bool], on_draft: TextCallback | None = None
    ) -> Completion:
        """Send a request. If the tokens run out too early, retry with more tokens and then with less reasoning."""
        completion = await self._complete(request, on_draft)
        if not completion.is_cut or is_usable(completion):
            return completion
        sent_bodies = [self._body(request)]
        for alternatives in self._retries_after_cut(request):
            for retry in alternatives:
                if (body := self._body(retry)) in sent_bodies:
                    continue
                sent_bodies.append(body)
                with suppress(RequestRefused, PromptTooLong):
                    completion = await self._complete(retry, on_draft)
                    break
            if not completion.is_cut or is_usable(completion):
                break
        return completion

    def _retries_after_cut(self, request: Request) -> list[list[Request]]:
        """Plan two retries. Each is a list of alternatives, of which the first that the server accepts is used."""
        limit = request.max_tokens or 0
        input_tokens = _prompt_tokens(request.prompt) + tokens.estimate_tokens(json.dumps(request.tools))
        available = self.endpoint.context_tokens - input_tokens
        if self._discovery.is_context_a_guess:
            available = max(available, 2 * limit)
        enlarged = replace(request, max_tokens=max(limit, min(available, limit * _RETRY_TOKEN_FACTOR)))
        doubled = replace(request, max_tokens=max(limit, min(available, limit * 2)))
        # A reply can go without a limit, because the length of its stream is capped.
        largest = enlarged if request.schema else replace(request, max_tokens=None)
        less_reasoning = [replace(base, effort=effort) for base in (largest, request) for effort in ("none", "low")]
        return [[enlarged, doubled], [*less_reasoning, largest]]

    async def _complete(self, request: Request, on_draft: TextCallback | None = None) -> Completion:
        model = self.name or ""
        on_text = self._draft_filter.wrap(on_draft, model) if on_draft else None
        completion = await self._server.complete(model, request, on_text)
        if completion.is_filtered:
            raise ContentFiltered("The model server's content filter withheld the answer.")
        return completion

    def _body(self, request: Request) -> Json:
        return request.body(self.name or "", self.endpoint.options)

    def _log_discovery_warnings(self) -> None:
        for warning in self._discovery.warnings():
            self.warn(warning)


@lru_cache
def _schema_of(shape: type[BaseModel]) -> dict[str, Any]:
    """Return the schema without references, and without the titles and descriptions that cost tokens in each call."""
    whole = shape.model_json_schema()

    def shorten(part: Json) -> Json:
        part = whole["$defs"][part["$ref"].rpartition("/")[2]] if "$ref" in part else part
        short = {name: part[name] for name in ("type", "enum", "required") if name in part}
        if "items" in part:
            short["items"] = shorten(part["items"])
        if "properties" in part:
            short["properties"] = {name: shorten(field) for name, field in part["properties"].items()}
        return short

    return shorten(whole)


def _prompt_tokens(prompt: Sequence[BaseMessage]) -> int:
    return sum(tokens.estimate_tokens(message.text) + tokens.TOKENS_PER_MESSAGE for message in prompt)


def _parse_json(completion: Completion, shape: type[BaseModel]) -> dict[str, Any] | None:
    text = output.without_reasoning(completion.text)
    if completion.is_cut and not text.startswith(("{", "```")):
        return None  # JSON in such a text may be a draft from the middle of untagged reasoning.
    for candidate in output.json_objects(text, shape.model_fields.keys()):
        with suppress(ValidationError):
            return shape.model_validate(candidate).model_dump(mode="json")
    return None


async def _traced(model: str, prompt: Sequence[BaseMessage], call: Awaitable[AIMessage]) -> AIMessage:
    """Await a model call, and report it to the tracers of the current LangGraph run, without any reasoning."""
    config = var_child_runnable_config.get() or {}
    if not getattr(callbacks := config.get("callbacks"), "handlers", callbacks):
        return await call
    manager = get_async_callback_manager_for_config(ensure_config())
    [run] = await manager.on_chat_model_start({}, [list(map(_without_provider_fields, prompt))], name=model)
    try:
        answer = await call
    except BaseException as error:
        await run.on_llm_error(error)
        raise
    await run.on_llm_end(LLMResult(generations=[[ChatGeneration(message=_without_provider_fields(answer))]]))
    return answer


def _without_provider_fields(message: BaseMessage) -> BaseMessage:
    return message.model_copy(update={"additional_kwargs": {}})
