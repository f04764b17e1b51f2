"""Sending a request to a model server: in turn, within the time allowed, and again after a passing fault."""

import asyncio
import json
import os
import time
from collections.abc import Callable
from typing import Any

import openai
from tenacity import AsyncRetrying, retry_if_exception, stop_after_attempt, wait_exponential, wait_random

from core.domain.errors import Outage, SourcesChanged, WhilomError
from core.llm import failures, hooks, responses
from core.llm.completion import Completion
from core.llm.endpoint import DEFAULT_CONTEXT_TOKENS, Endpoint
from core.llm.features import Feature
from core.llm.requests import Json, Request

# With these, LangChain would trace every call by itself. `core.agent.tracing` traces only what the docs say.
for _name in [name for name in os.environ if name.startswith(("LANGSMITH_", "LANGCHAIN_"))]:
    del os.environ[_name]

type Reader = Callable[[str], None]
"""A callback that is given a stream's text so far."""

_CONNECT_SECONDS = 10
_MAX_PAUSE_WAITED_OUT = 10
_MAX_STREAMED_CHARS_PER_TOKEN = 32
"""Ends the stream of a server that ignores `max_tokens`, with room for reasoning."""


class Server:
    def __init__(self, endpoint: Endpoint, concurrency: int, retries: int) -> None:
        self._endpoint = endpoint
        self._slots = asyncio.Semaphore(concurrency)
        self._retries = retries
        self._paused_until = 0.0
        self.client = openai.AsyncOpenAI(
            base_url=endpoint.url,
            api_key=endpoint.key,
            timeout=openai.Timeout(None, connect=_CONNECT_SECONDS),
            # The SDK's own retry may wait for two minutes, and then sends a prompt that an erasure has outdated.
            max_retries=0,
            http_client=openai.DefaultAioHttpClient(),
        )

    async def close(self) -> None:
        await self.client.close()

    async def complete(self, model: str, request: Request, reader: Reader = lambda text: None) -> Completion:
        """Raises `Refused`, an `Outage` or a `ModelFailure`."""
        body = request.body(model, self._endpoint.options)
        retrying = AsyncRetrying(
            retry=retry_if_exception(failures.may_pass),
            stop=stop_after_attempt(self._retries + 1),
            wait=wait_exponential(0.3, max=8) + wait_random(0, 0.2),
            reraise=True,
        )
        try:
            async with self._slots, asyncio.timeout(self._endpoint.timeout):
                completion: Completion = await retrying(self._send, body, Feature.RESPONSES_API in request.used, reader)
        except (WhilomError, SourcesChanged):
            raise
        except Exception as error:
            if isinstance(error, TimeoutError):  # The server may have worked on it, and will charge for that.
                hooks.record_usage(body, Completion())
            raise failures.meaning(error, self._endpoint, request.used) from None
        hooks.record_usage(body, completion)
        return completion

    async def _send(self, body: Json, uses_responses_api: bool, reader: Reader) -> Completion:
        if (pause := self._paused_until - time.monotonic()) > _MAX_PAUSE_WAITED_OUT:
            raise Outage("The model server is not serving, and has asked for a pause (Retry-After).")
        await asyncio.sleep(pause)
        await hooks.run_request_guard()
        try:
            # The SDK's typed methods would drop or rename fields, and cannot read a whole answer to a streamed request.
            stream = await self.client.post(
                "/responses" if uses_responses_api else "/chat/completions",
                body=responses.from_chat_body(body) if uses_responses_api else body,
                cast_to=object,
                stream=True,
                stream_cls=openai.AsyncStream[Any],
            )
        except openai.APIStatusError as error:
            self._paused_until = max(self._paused_until, time.monotonic() + failures.pause_asked_for(error))
            raise
        async with stream:
            completion = await _read(stream, body, responses.as_chat_chunk if uses_responses_api else dict, reader)
        if not completion.is_readable:
            raise ValueError("The response has no choices.")
        return completion


def token_limit(body: Json) -> int | None:
    """The limit on the answer's tokens in a request's body, or in the operator's options."""
    limit = body.get("max_tokens") or body.get("max_completion_tokens")
    return limit if isinstance(limit, int) and limit > 0 else None


async def _read(
    stream: openai.AsyncStream[Json], body: Json, as_chunk: Callable[[Json], Json], reader: Reader
) -> Completion:
    completion = Completion()
    if not body.get("stream") or stream.response.headers.get("content-type", "").startswith("application/json"):
        completion.add(as_chunk(json.loads(await stream.response.aread())))
        return completion
    max_size = (token_limit(body) or DEFAULT_CONTEXT_TOKENS) * _MAX_STREAMED_CHARS_PER_TOKEN
    async for event in stream:
        before = len(completion.text)
        completion.add(as_chunk(event))
        if len(completion.text) > before:
            reader(completion.text)
        if completion.size > max_size:
            completion.finish_reason = "length"
            break
    return completion
