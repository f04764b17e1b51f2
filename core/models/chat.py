"""A chat model, asked for an answer or for JSON as plainly as its server needs."""

import json
import logging
from collections.abc import Awaitable, Callable, Sequence
from functools import lru_cache
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolCall
from pydantic import BaseModel

from core.errors import ModelFailure, Outage, PromptTooLong
from core.models import output, tokens
from core.models.drafts import Drafts
from core.models.endpoint import Endpoint
from core.models.features import Feature, Lacks, Refused, usable
from core.models.requests import Request
from core.models.server import Server

log = logging.getLogger(__name__)

type Tool = dict[str, Any]

_ALWAYS = {Feature.TEMPERATURE, Feature.MAX_TOKENS, Feature.MAX_COMPLETION_TOKENS, Feature.SYSTEM}
_LEAST_OUTPUT_TOKENS = 256
_MOST_JSON_TOKENS = 8192
_MOST_CHARS_A_TOKEN = 8
"""Bounds the answer of a server that ignores `max_tokens`."""


class ChatModel:
    def __init__(self, endpoint: Endpoint, *, concurrency: int, retries: int) -> None:
        self.endpoint = endpoint
        self._server = Server(endpoint, concurrency, retries)
        self._lacks = Lacks()
        self._drafts = Drafts()

    @property
    def name(self) -> str | None:
        """None until the server has named its only model."""
        return self._server.model

    @property
    def lacks(self) -> set[Feature]:
        return self._lacks.current()

    async def close(self) -> None:
        await self._server.close()

    async def check(self) -> None:
        """At the start: a wrong key or a missing model name is a `SetupError`; an outage only a warning."""
        try:
            await self._server.find_model()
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

        async def attempt(used: list[Feature]) -> AIMessage:
            request = Request(
                prompt=prompt, used=used, temperature=0.7, most_tokens=most_tokens, tools=tools, images=images
            )
            said = await self._server.complete(request, self._drafts.shown_to(on_draft, lambda: self.name or ""))
            self._drafts.learn_from(said.text)
            text = (output.without_reasoning(said.text) or _refusal(said))[: most_tokens * _MOST_CHARS_A_TOKEN]
            if Feature.TOOLS in used:
                # Without its unreadable arguments, a call has the tool tell the model what it needs.
                broken = (ToolCall(id=call["id"], name=call["name"] or "", args={}) for call in said.invalid_tool_calls)
                if calls := [*said.tool_calls, *broken]:
                    return AIMessage(text, tool_calls=calls)
                if output.imitates_tool_call(text, [tool["function"]["name"] for tool in tools]):
                    raise Refused("The model wrote a tool call as text.", Feature.TOOLS)
            _require_text(text, said, used)
            return AIMessage(text, response_metadata={"saw_images": Feature.IMAGES in used})

        needed = {Feature.STREAM: True, Feature.USAGE: True, Feature.TOOLS: bool(tools), Feature.IMAGES: bool(images)}
        return await self._plainer_until_done(_ALWAYS | {each for each in needed if needed[each]}, attempt)

    async def extract(self, prompt: Sequence[BaseMessage], shape: type[BaseModel]) -> dict[str, Any]:
        schema = _schema_of(shape)

        async def attempt(used: list[Feature]) -> dict[str, Any]:
            asked = list(prompt)
            if Feature.JSON_SCHEMA not in used:
                asked.append(HumanMessage(f"Respond with a JSON object in this format:\n{json.dumps(schema)}"))
            room = self.endpoint.context_tokens - sum(tokens.estimate(part.text) + 8 for part in asked)
            if room < _LEAST_OUTPUT_TOKENS:
                raise PromptTooLong("An extraction prompt does not fit. Raise WHILOM_EXTRACTION_CONTEXT_TOKENS.")
            named, most = {"name": shape.__name__, "schema": schema}, min(room, _MOST_JSON_TOKENS)
            said = await self._server.complete(
                Request(prompt=asked, used=used, temperature=0, most_tokens=most, schema=named)
            )
            text = output.without_reasoning(said.text)
            _require_text(text, said, used)
            try:
                return shape.model_validate(output.json_object(text)).model_dump(mode="json")
            except ValueError:
                if _finish(said) == "length":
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


@lru_cache
def _schema_of(shape: type[BaseModel]) -> dict[str, Any]:
    return shape.model_json_schema()


def _finish(said: AIMessage) -> str | None:
    return said.response_metadata.get("finish_reason")


def _refusal(said: AIMessage) -> str:
    return said.additional_kwargs.get("refusal") or ""


def _require_text(text: str, said: AIMessage, used: list[Feature]) -> None:
    if _finish(said) == "content_filter":
        raise ModelFailure("The model server's content filter withheld the answer.")
    if text:
        return
    if _refusal(said):
        raise ModelFailure("The model declined the request.")
    spent_on_reasoning = _finish(said) == "length"
    suspects = (Feature.MAX_TOKENS, Feature.MAX_COMPLETION_TOKENS) if spent_on_reasoning else (Feature.TOOLS,)
    raise Refused("The model's answer was empty.", *(each for each in suspects if each in used), certain=False)
