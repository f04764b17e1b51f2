"""One Chat Completions server, asked as plainly as it needs."""

import asyncio
import base64
import json
import logging
import math
import os
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import aclosing
from typing import Any, cast

import openai
from langchain_core.messages import (
    AIMessage,
    AIMessageChunk,
    BaseMessage,
    HumanMessage,
    SystemMessage,
    ToolMessage,
    merge_message_runs,
)
from langchain_openai import ChatOpenAI
from pydantic import BaseModel, SecretStr

from core.errors import ModelFailure, Outage, PromptTooLong, SetupError, SourcesChanged, WhilomError
from core.models import failures, guard, output, tokens, usage
from core.models.endpoint import Endpoint
from core.models.features import Feature, Lacks, Refused, usable

log = logging.getLogger(__name__)

# With these, LangChain would trace every call by itself. `core.agent.tracing` traces only what the docs say.
for _name in [name for name in os.environ if name.startswith(("LANGSMITH_", "LANGCHAIN_"))]:
    del os.environ[_name]

type Tool = dict[str, Any]

_ALWAYS = {Feature.TEMPERATURE, Feature.MAX_TOKENS, Feature.MAX_COMPLETION_TOKENS, Feature.SYSTEM}
_CHECK_SECONDS = 5
_FIRST_HOLD_SECONDS = 0.5
_LEAST_OUTPUT_TOKENS = 256
_MOST_JSON_TOKENS = 8192
_MOST_CHARS_A_TOKEN = 8
"""Bounds the answer of a server that ignores `max_tokens`."""


class ChatModel:
    def __init__(self, endpoint: Endpoint, *, concurrency: int, retries: int) -> None:
        self.endpoint = endpoint
        self._slots = asyncio.Semaphore(concurrency)
        self._lacks = Lacks()
        self._name = endpoint.model
        self._drafts_are_safe: bool | None = None
        self._http = openai.DefaultAsyncHttpxClient()
        self._chat = ChatOpenAI(
            base_url=endpoint.url,
            api_key=SecretStr(endpoint.key),
            timeout=endpoint.timeout,
            max_retries=retries,
            use_responses_api=False,
            stream_usage=False,
            stream_chunk_timeout=None,
            http_async_client=self._http,
        )

    @property
    def name(self) -> str | None:
        """None until the server has named its only model."""
        return self._name

    @property
    def lacks(self) -> set[Feature]:
        return self._lacks.current()

    async def close(self) -> None:
        await self._http.aclose()

    async def check(self) -> None:
        """At the start: a wrong key or a missing model name is a `SetupError`; an outage only a warning."""
        try:
            await self._find_name()
        except Outage as outage:
            log.warning("%s Messages are stored meanwhile.", outage)

    async def answer(
        self,
        prompt: Sequence[BaseMessage],
        tools: list[Tool],
        most_tokens: int,
        on_draft: Callable[[str], None],
        images: Sequence[bytes] = (),
    ) -> AIMessage:
        """The model's text without its reasoning, or its tool calls. `images` are JPEGs; see `saw_images`."""
        names = [tool["function"]["name"] for tool in tools]

        async def attempt(used: list[Feature]) -> AIMessage:
            options = _options(used, 0.7, most_tokens) | ({"tools": tools} if Feature.TOOLS in used else {})
            said = await self._send(
                _with_images(_fit(prompt, used), images, used), used, options, most_tokens, on_draft
            )
            self._drafts_are_safe = not output.starts_in_reasoning(said.text)
            text = output.without_reasoning(said.text)[: most_tokens * _MOST_CHARS_A_TOKEN]
            if Feature.TOOLS in used:
                if said.tool_calls:
                    return AIMessage(text, tool_calls=said.tool_calls)
                if output.imitates_tool_call(text, names):
                    raise Refused("The model wrote a tool call as text.", Feature.TOOLS)
            if not text:
                raise _empty(said, used)
            return AIMessage(text, response_metadata={"saw_images": Feature.IMAGES in used})

        needed = {Feature.STREAM: True, Feature.USAGE: True, Feature.TOOLS: bool(tools), Feature.IMAGES: bool(images)}
        return await self._plainer_until_done(_ALWAYS | {each for each in needed if needed[each]}, attempt)

    async def extract(self, prompt: Sequence[BaseMessage], shape: type[BaseModel]) -> dict[str, Any]:
        schema = shape.model_json_schema()
        spelled_out = HumanMessage(f"Respond with a JSON object in this format:\n{json.dumps(schema)}")

        async def attempt(used: list[Feature]) -> dict[str, Any]:
            asked = prompt if Feature.JSON_SCHEMA in used else [*prompt, spelled_out]
            room = self.endpoint.context_tokens - sum(tokens.estimate(part.text) + 8 for part in asked)
            if room < _LEAST_OUTPUT_TOKENS:
                raise PromptTooLong("An extraction prompt does not fit. Raise WHILOM_EXTRACTION_CONTEXT_TOKENS.")
            most_tokens = min(room, _MOST_JSON_TOKENS)
            options = _options(used, 0, most_tokens)
            if Feature.JSON_SCHEMA in used:
                format_ = {"name": shape.__name__, "schema": schema}
                options["extra_body"]["response_format"] = {"type": "json_schema", "json_schema": format_}
            elif Feature.JSON_OBJECT in used:
                options["extra_body"]["response_format"] = {"type": "json_object"}
            said = await self._send(_fit(asked, used), used, options, most_tokens, None)
            text = output.without_reasoning(said.text)
            if not text:
                raise _empty(said, used)
            try:
                return shape.model_validate(output.json_object(text)).model_dump(mode="json")
            except ValueError:
                if said.response_metadata.get("finish_reason") == "length":
                    raise ModelFailure("The model's JSON was cut off.") from None
                ignored = [Feature.JSON_SCHEMA] if Feature.JSON_SCHEMA in used else []
                raise Refused("The model did not give the JSON that was asked for.", *ignored) from None

        return await self._plainer_until_done(_ALWAYS | {Feature.JSON_SCHEMA, Feature.JSON_OBJECT}, attempt)

    async def _plainer_until_done[T](self, wanted: set[Feature], attempt: Callable[[list[Feature]], Awaitable[T]]) -> T:
        lacking = self._lacks.current()
        proven: set[Feature] = set()
        last: set[Feature] = set()
        while True:
            try:
                result = await attempt(usable(wanted, lacking))
            except Refused as refusal:
                if not refusal.suspects:
                    raise ModelFailure(str(refusal)) from None
                last = {refusal.suspects[0]}
                lacking |= last
                proven |= last if refusal.certain else set()
            else:
                # Of the guesses, only the one that turned a refusal into an answer is evidence.
                self._lacks.add(proven | last)
                return result

    async def _send(
        self,
        prompt: list[BaseMessage],
        used: list[Feature],
        options: dict[str, Any],
        most_tokens: int,
        on_draft: Callable[[str], None] | None,
    ) -> AIMessage:
        try:
            async with self._slots, asyncio.timeout(self.endpoint.timeout):
                options["model"] = self._name or await self._find_name()
                await guard.check()
                if on_draft and Feature.STREAM in used:
                    said = await self._stream(prompt, options, most_tokens, on_draft)
                else:
                    said = await self._chat.ainvoke(prompt, **options)
        except SetupError as error:
            raise Outage(str(error)) from None
        except (WhilomError, SourcesChanged):
            raise
        except Exception as error:
            if isinstance(error, TimeoutError | openai.APITimeoutError):
                usage.count(prompt, options, None)
            raise failures.meaning(error, self.endpoint, used) from None
        usage.count(prompt, options, said)
        return said

    async def _stream(
        self,
        prompt: list[BaseMessage],
        options: dict[str, Any],
        most_tokens: int,
        on_draft: Callable[[str], None],
    ) -> AIMessage:
        chunks: list[AIMessageChunk] = []
        text, held_for, began = "", self._hold_seconds(options["model"]), None
        async with aclosing(cast(Any, self._chat.astream(prompt, **options))) as stream:
            async for chunk in stream:
                chunks.append(chunk)
                text += chunk.text
                if len(text) > 4 * most_tokens * _MOST_CHARS_A_TOKEN:
                    break
                began = began or (time.monotonic() if text else None)
                if began and time.monotonic() - began >= held_for and chunk.text and (shown := output.draft(text)):
                    on_draft(shown)
        whole = chunks[0] + chunks[1:]
        # Some servers put the running total into every chunk, which LangChain would add up.
        whole.usage_metadata = next((each.usage_metadata for each in reversed(chunks) if each.usage_metadata), None)
        return whole

    def _hold_seconds(self, model: str) -> float:
        """How long drafts are held back. Only a whole answer shows whether it began with untagged reasoning."""
        if self._drafts_are_safe is None:
            return math.inf if output.may_start_in_reasoning(model) else _FIRST_HOLD_SECONDS
        return 0 if self._drafts_are_safe else math.inf

    async def _find_name(self) -> str:
        endpoint = self.endpoint
        client = self._chat.root_async_client.with_options(timeout=_CHECK_SECONDS, max_retries=0)
        served: list[str] = []
        try:
            served = [model.id for model in (await client.models.list()).data]
        except openai.APIStatusError as error:
            # A key may be allowed to chat, yet not to list models.
            if error.status_code == 401 and "scope" not in error.message.lower():
                raise SetupError(f"The model server rejected {endpoint.key_setting}. Set it to a valid key.") from None
            if error.status_code == 429 or error.status_code >= 500:
                raise failures.meaning(error, endpoint, []) from None
        except openai.APIConnectionError as error:
            raise failures.meaning(error, endpoint, []) from None
        except (openai.APIError, AttributeError, TypeError, ValueError):
            pass  # Not every server lists its models.
        if self._name is None:
            chat_models = [name for name in served if "embed" not in name.lower()]
            if len(chat_models) != 1:
                offer = f"one of: {', '.join(chat_models[:10])}" if chat_models else "the model's name"
                hint = "" if served else f" It lists no models, so check too that {endpoint.url_setting} ends in /v1."
                raise SetupError(
                    f"The model server needs a model to be named. Set {endpoint.model_setting} to {offer}.{hint}"
                )
            self._name = chat_models[0]
        return self._name


def _options(used: list[Feature], temperature: float, most_tokens: int) -> dict[str, Any]:
    # As `extra_body`, because ChatOpenAI renames `max_tokens` to a field that local servers ignore.
    values = {
        Feature.USAGE: {"include_usage": True},
        Feature.TEMPERATURE: temperature,
        Feature.MAX_TOKENS: most_tokens,
        Feature.MAX_COMPLETION_TOKENS: most_tokens,
    }
    return {"extra_body": {str(feature): value for feature, value in values.items() if feature in used}}


def _empty(said: AIMessage, used: list[Feature]) -> Refused:
    spent_on_reasoning = said.response_metadata.get("finish_reason") == "length"
    suspects = (Feature.MAX_TOKENS, Feature.MAX_COMPLETION_TOKENS) if spent_on_reasoning else (Feature.TOOLS,)
    return Refused("The model's answer was empty.", *(each for each in suspects if each in used), certain=False)


def _fit(prompt: Sequence[BaseMessage], used: list[Feature]) -> list[BaseMessage]:
    """The prompt in the roles that the server takes, alternating, as many chat templates demand."""
    fitted: list[BaseMessage] = []
    for message in prompt:
        if isinstance(message, SystemMessage) and Feature.SYSTEM not in used:
            fitted.append(HumanMessage(message.text))
        elif isinstance(message, ToolMessage) and Feature.TOOLS not in used:
            fitted.append(HumanMessage(f"(Result of {message.name}, not the person's words: {message.text})"))
        elif Feature.TOOLS in used or not getattr(message, "tool_calls", None):
            fitted.append(message)
    return merge_message_runs(fitted, chunk_separator="\n\n")


def _with_images(prompt: list[BaseMessage], images: Sequence[bytes], used: list[Feature]) -> list[BaseMessage]:
    if not images:
        return prompt
    at = max(number for number, message in enumerate(prompt) if isinstance(message, HumanMessage))
    urls = (f"data:image/jpeg;base64,{base64.b64encode(image).decode()}" for image in images)
    shown = HumanMessage(
        [*({"type": "image_url", "image_url": {"url": u}} for u in urls), {"type": "text", "text": prompt[at].text}]
    )
    unseen = HumanMessage(f"(An image is attached, which you cannot see.)\n\n{prompt[at].text}")
    return [*prompt[:at], shown if Feature.IMAGES in used else unseen, *prompt[at + 1 :]]
