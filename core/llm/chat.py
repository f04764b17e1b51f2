"""A chat model, asked for an answer or for JSON in whatever way its server accepts."""

import asyncio
import json
import logging
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage
from pydantic import BaseModel, ValidationError

from core.domain.errors import ContentFiltered, ModelFailure, Outage, PromptTooLong, SetupError
from core.llm import failures, output, tokens
from core.llm.completion import Completion, tool_calls_of
from core.llm.discovery import Discovery
from core.llm.endpoint import Endpoint
from core.llm.features import TOKEN_LIMITS, WAYS_TO_CALL_TOOLS, Feature, Refused
from core.llm.negotiation import Negotiator, Unusable
from core.llm.output import Drafts
from core.llm.requests import ORIGINAL_MESSAGE, Json, Request, with_instruction
from core.llm.server import Reader, Server, token_limit
from core.llm.tracing import traced

log = logging.getLogger(__name__)

_ALWAYS_WANTED = {Feature.TEMPERATURE, Feature.SYSTEM, *TOKEN_LIMITS}
_MIN_JSON_TOKENS = 256
_MAX_JSON_TOKENS = 8192
_MORE_ROOM = 4
"""How many times as many tokens a request gets after it ran out of them."""
_MAX_CHARS_PER_TOKEN = 8
"""Bounds the answer of a server that ignores `max_tokens`."""


class ChatModel:
    def __init__(self, endpoint: Endpoint, *, concurrency: int, retries: int, logs_warnings: bool = True) -> None:
        """`logs_warnings` is False for a caller that reports `warnings` itself."""
        self._server = Server(endpoint, concurrency, retries)
        self._discovery = Discovery(endpoint, self._server.client)
        self._negotiator = Negotiator(endpoint, self._complete, logs_warnings=logs_warnings)
        self._drafts = Drafts()

    @property
    def endpoint(self) -> Endpoint:
        """With the name and the context size that the server has reported so far."""
        return self._discovery.endpoint

    @property
    def name(self) -> str | None:
        """None until the server has named its only model."""
        return self.endpoint.model

    @property
    def lacks(self) -> set[Feature]:
        return self._negotiator.lacks

    @property
    def warnings(self) -> list[str]:
        """What the operator should know of this model and its server, each with its fix."""
        return [*self._discovery.warnings(), *self._negotiator.losses.values()]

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
        """At the start: a wrong key or a missing model name is a `SetupError`; an outage only a warning."""
        try:
            await self._discovery.start()
        except Outage as outage:
            log.warning("%s Messages are stored meanwhile.", outage)
        self._log_findings()

    async def context_tokens(self) -> int:
        """The size that prompt and answer must fit. Asking may make a local server load the model."""
        try:
            async with asyncio.timeout(self.endpoint.timeout):
                await self._discovery.refresh()
        except SetupError as error:
            raise Outage(str(error)) from None
        except TimeoutError as error:
            raise failures.meaning(error, self.endpoint, []) from None
        self._log_findings()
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
        """The model's text without its reasoning, or its tool calls. `images` are JPEGs.

        A message with tool calls has to go back in the next prompt as it is. `response_metadata` says whether the text
        `is_cut`, and whether the model `saw_images` and `had_tools`.
        """
        await self.context_tokens()
        wanted = _ALWAYS_WANTED | {Feature.STREAM, Feature.USAGE}
        if tools and tools_fit:
            wanted |= {Feature.TOOLS, *WAYS_TO_CALL_TOOLS, *([] if may_call_tools else [Feature.TOOL_CHOICE])}
        if images and self._discovery.is_text_only:
            self.warn(f"{self.name} takes no images. For images, set {self.endpoint.model_setting} to a vision model.")
        elif images:
            wanted |= {Feature.IMAGES}
        request = Request(
            prompt=prompt,
            temperature=0.7,
            max_tokens=max_tokens,
            tools=tools,
            may_call_tools=may_call_tools,
            images=images,
        )
        max_chars = (token_limit(dict(self.endpoint.options)) or max_tokens) * _MAX_CHARS_PER_TOKEN
        attempt = partial(self._attempt_answer, on_draft, max_chars)
        return await traced(self.name or "", prompt, self._negotiator.run(request, wanted, attempt))

    async def extract(self, prompt: Sequence[BaseMessage], shape: type[BaseModel]) -> dict[str, Any]:
        """A JSON object of this shape. The schema is in the prompt too, since some servers ignore `response_format`."""
        schema = _schema_of(shape)
        prompt = with_instruction(prompt, f"Respond with a JSON object in this format:\n{json.dumps(schema)}")
        room = await self.context_tokens() - _size(prompt)
        if room < _MIN_JSON_TOKENS:
            raise PromptTooLong(
                f"An extraction prompt does not fit the model's context. To fix it, {self.context_fix}."
            )
        named_schema = {"name": shape.__name__, "schema": schema}
        request = Request(prompt=prompt, temperature=0, max_tokens=min(room, _MAX_JSON_TOKENS), schema=named_schema)
        wanted = _ALWAYS_WANTED | {Feature.JSON_SCHEMA, Feature.JSON_OBJECT}
        return await self._negotiator.run(request, wanted, partial(self._attempt_extraction, shape))

    async def _attempt_answer(self, on_draft: Callable[[str], None], max_chars: int, request: Request) -> AIMessage:
        def text_of(completion: Completion) -> str:
            if completion.is_cut and self._drafts.is_unfinished_reasoning(completion.text, self.name or ""):
                return ""
            return output.without_reasoning(completion.text) or completion.refusal

        completion = await self._complete_within_limit(
            request,
            lambda completion: bool(text_of(completion) or "tool_calls" in completion.message()),
            lambda: self._drafts.shown_to(on_draft, lambda: self.name or ""),
        )
        text, message = text_of(completion), completion.message()
        if text or not completion.is_cut:
            self._drafts.learn_from(completion.text)
        if request.has_tools and "tool_calls" in message:
            if not request.may_call_tools:
                raise Unusable("The model called a tool although that was forbidden.", Feature.TOOLS)
            return AIMessage(text, tool_calls=tool_calls_of(message), additional_kwargs={ORIGINAL_MESSAGE: message})
        if request.has_tools and output.imitates_tool_call(text, [tool["function"]["name"] for tool in request.tools]):
            raise Unusable("The model wrote a tool call as text, which its server did not parse.", Feature.TOOLS)
        if not text and completion.is_cut:
            raise ModelFailure(
                "The model spent all its tokens on reasoning. "
                f"Raise WHILOM_REPLY_TOKENS, or lower its reasoning in {self.endpoint.options_setting}."
            )
        if not text:
            raise Unusable("The model's answer was empty.", Feature.TOOLS)
        facts = {
            "is_cut": completion.is_cut or len(text) > max_chars,
            "saw_images": Feature.IMAGES in request.used,
            "had_tools": request.has_tools,
        }
        return AIMessage(text[:max_chars], response_metadata=facts)

    async def _attempt_extraction(self, shape: type[BaseModel], request: Request) -> dict[str, Any]:
        def parse(completion: Completion) -> dict[str, Any] | None:
            text = output.without_reasoning(completion.text)
            if completion.is_cut and not text.startswith(("{", "```")):
                return None  # Any JSON in it may be a draft from the middle of untagged reasoning.
            for found in output.json_objects(text, shape.model_fields.keys()):
                with suppress(ValidationError):
                    return shape.model_validate(found).model_dump(mode="json")
            return None

        completion = await self._complete_within_limit(request, lambda completion: parse(completion) is not None)
        if (parsed := parse(completion)) is not None:
            return parsed
        if completion.is_cut:
            raise ModelFailure("The model's JSON was cut off.")
        if completion.refusal:
            raise ModelFailure("The model declined the request.")
        raise Unusable("The model did not give the JSON that was asked for.", Feature.JSON_SCHEMA)

    async def _complete_within_limit(
        self,
        request: Request,
        is_usable: Callable[[Completion], bool],
        new_reader: Callable[[], Reader] = lambda: lambda text: None,
    ) -> Completion:
        """If the tokens run out before there is anything to use, ask again: with more room, then less reasoning."""
        completion = await self._complete(request, new_reader())
        if not completion.is_cut or is_usable(completion):
            return completion
        sent = [self._body(request)]
        for alternatives in self._retries_after_cut(request):
            for retry in alternatives:
                if (body := self._body(retry)) in sent:
                    continue
                sent.append(body)
                with suppress(Refused, PromptTooLong):
                    completion = await self._complete(retry, new_reader())
                    break
            if not completion.is_cut or is_usable(completion):
                break
        return completion

    def _retries_after_cut(self, request: Request) -> list[list[Request]]:
        """Two further attempts. Each lists alternatives, of which the first that the server accepts is used."""
        limit = request.max_tokens or 0
        room = self.endpoint.context_tokens - _size(request.prompt) - tokens.estimate_tokens(json.dumps(request.tools))
        if self._discovery.is_context_a_guess:
            room = max(room, 2 * limit)
        roomier = replace(request, max_tokens=max(limit, min(room, limit * _MORE_ROOM)))
        doubled = replace(request, max_tokens=max(limit, min(room, limit * 2)))
        # A reply is streamed, and so is bounded even without a limit.
        last = roomier if request.schema else replace(request, max_tokens=None)
        less_reasoning = [replace(each, effort=effort) for each in (last, request) for effort in ("none", "low")]
        return [[roomier, doubled], [*less_reasoning, last]]

    async def _complete(self, request: Request, reader: Reader = lambda text: None) -> Completion:
        completion = await self._server.complete(self.name or "", request, reader)
        if completion.is_filtered:
            raise ContentFiltered("The model server's content filter withheld the answer.")
        return completion

    def _body(self, request: Request) -> Json:
        return request.body(self.name or "", self.endpoint.options)

    def _log_findings(self) -> None:
        for warning in self._discovery.warnings():
            self.warn(warning)


@lru_cache
def _schema_of(shape: type[BaseModel]) -> dict[str, Any]:
    return shape.model_json_schema()


def _size(prompt: Sequence[BaseMessage]) -> int:
    return sum(tokens.estimate_tokens(message.text) + 8 for message in prompt)
