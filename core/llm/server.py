"""Send a request to a model server, with a concurrency limit, a timeout and retries after transient errors."""

import asyncio
import json
import os
import time
from collections.abc import Callable, Mapping
from contextlib import aclosing, suppress
from typing import Any

import aiohttp
import httpx2
import openai
from tenacity import AsyncRetrying, retry_if_exception, stop_after_attempt, wait_exponential, wait_random

from core.domain.errors import Outage, SourcesChanged, WhilomError
from core.llm import failures, hooks, responses
from core.llm.completion import Completion
from core.llm.endpoint import DEFAULT_CONTEXT_TOKENS, Endpoint
from core.llm.events import EventReader
from core.llm.features import Feature
from core.llm.requests import Json, Request

# These variables would make LangChain trace every call. Whilom's own tracing sends only what its docs describe.
for _name in [name for name in os.environ if name.startswith(("LANGSMITH_", "LANGCHAIN_"))]:
    del os.environ[_name]

type TextCallback = Callable[[str], None]
"""Receives the text of a streamed answer so far."""

_TIMEOUT = httpx2.Timeout(None, connect=10)
_ERROR_BODY_SECONDS = 10
_MAX_RETRY_AFTER_WAIT_SECONDS = 10
_READ_INTERVAL_SECONDS = 0.05
"""A stream's chunks are read in batches, because each draft has a cost and nobody sees more than 20 a second."""
_UNBATCHED_SECONDS = 600
"""How long streams are read without pauses after one broke off. aiohttp drops what is unread when a connection breaks,
which loses the end of each answer from a server that hangs up right after it."""
_MAX_STREAMED_CHARS_PER_TOKEN = 32
"""Ends the stream of a server that ignores `max_tokens`. The generous ratio allows for reasoning."""


class _StreamInterrupted(Exception):
    """A stream ended with neither a finish reason nor `[DONE]`, so its answer may be incomplete."""

    def __init__(self, partial: Completion) -> None:
        super().__init__()
        self.partial = partial


class Server:
    """The connection to one model server."""

    def __init__(self, endpoint: Endpoint, concurrency: int, retries: int) -> None:
        self._endpoint = endpoint
        self._semaphore = asyncio.Semaphore(concurrency)
        self._retries = retries
        self._paused_until = self._unbatched_until = 0.0
        self._http = openai.DefaultAioHttpClient()
        self.client = openai.AsyncOpenAI(
            base_url=endpoint.url,
            api_key=endpoint.key,
            timeout=_TIMEOUT,
            # The SDK's own retry may wait for two minutes, and then resend text that was erased in the meantime.
            max_retries=0,
            http_client=self._http,
        )
        # Completions go straight to the SDK's HTTP client, because the SDK would build all this anew for each one.
        self._headers = self._http.headers.copy()
        for name, value in [*self.client.auth_headers.items(), *self.client.default_headers.items()]:
            if isinstance(value, str):
                self._headers[name] = value  # OPENAI_CUSTOM_HEADERS come last, and may write a name in another case.
        self._chat_url, self._responses_url = (
            httpx2.URL(f"{self.client.base_url}{path}") for path in ("chat/completions", "responses")
        )

    async def close(self) -> None:
        await self.client.close()

    async def complete(self, model: str, request: Request, on_text: TextCallback | None = None) -> Completion:
        """Return the model's completion, or raise `RequestRefused`, an `Outage` or a `ModelFailure`."""
        body = request.body(model, self._endpoint.options)
        uses_responses_api = Feature.RESPONSES_API in request.features
        retrying = AsyncRetrying(
            retry=retry_if_exception(_is_retryable),
            stop=stop_after_attempt(self._retries + 1),
            wait=wait_exponential(0.3, max=8) + wait_random(0, 0.2),
            reraise=True,
        )
        completion: Completion
        try:
            async with self._semaphore, asyncio.timeout(self._endpoint.timeout):
                completion = await retrying(self._send, body, uses_responses_api, on_text)
        except _StreamInterrupted as interruption:
            completion = interruption.partial
            if not (completion.text or completion.has_tool_calls):
                raise failures.Trouble("The model server ended its stream before the answer began.") from None
            completion.mark_cut()
        except (WhilomError, SourcesChanged):
            raise
        except Exception as error:
            if isinstance(error, TimeoutError):  # The server may have worked on the request, and will charge for it.
                hooks.record_usage(body, Completion())
            raise failures.translate_error(error, self._endpoint, request.features) from None
        return completion

    async def _send(self, body: Json, uses_responses_api: bool, on_text: TextCallback | None) -> Completion:
        pause = self._paused_until - time.monotonic()
        if pause > _MAX_RETRY_AFTER_WAIT_SECONDS:
            raise Outage("The model server is not serving, and has asked for a pause (Retry-After).")
        if pause > 0:
            await asyncio.sleep(pause)
        await hooks.run_request_guard()
        as_chunk: Callable[[Json], Json] = responses.as_chat_chunk if uses_responses_api else dict
        url = self._responses_url if uses_responses_api else self._chat_url
        sent = responses.from_chat_body(body) if uses_responses_api else responses.without_output_items(body)
        # The SDK's typed methods would drop or rename fields, and cannot read a whole answer to a streamed request.
        request = httpx2.Request(
            "POST", url, headers=self._headers, json=sent, extensions={"timeout": _TIMEOUT.as_dict()}
        )
        try:
            async with aclosing(await self._http.send(request, stream=True)) as response:
                if not response.is_success:
                    raise await self._status_error(response)
                is_json = response.headers.get("content-type", "").startswith("application/json")
                is_streamed, events = body.get("stream") and not is_json, EventReader(response)
                if is_streamed:
                    completion = await self._read_stream(events, token_limit(body), as_chunk, on_text)
                else:
                    completion = Completion()
                    completion.add(as_chunk(json.loads(await response.aread())))
        except (httpx2.RequestError, aiohttp.ClientError, OSError) as error:
            raise openai.APIConnectionError(request=request) from error
        if not completion.has_choice:
            raise ValueError("The response has no choices.")
        hooks.record_usage(body, completion)
        # Some servers send only one of the two end markers.
        if is_streamed and not (completion.finish_reason or events.received_done):
            raise _StreamInterrupted(completion)
        return completion

    async def _read_stream(
        self,
        events: EventReader,
        max_tokens: int | None,
        as_chunk: Callable[[Json], Json],
        on_text: TextCallback | None,
    ) -> Completion:
        completion = Completion()
        max_chars = (max_tokens or DEFAULT_CONTEXT_TOKENS) * _MAX_STREAMED_CHARS_PER_TOKEN
        interval = _READ_INTERVAL_SECONDS if time.monotonic() > self._unbatched_until else 0
        try:
            async with aclosing(events.batches()) as batches:
                async for batch in batches:
                    previous_length = len(completion.text)
                    for event in batch:
                        completion.add(as_chunk(event))
                        if completion.received_chars > max_chars:
                            completion.mark_cut()
                            return completion
                    if on_text and len(completion.text) > previous_length:
                        on_text(completion.text)
                    if interval and batch and not (completion.finish_reason or events.received_done):
                        await asyncio.sleep(0 if events.has_backlog else interval)
        except httpx2.RequestError:
            self._unbatched_until = time.monotonic() + _UNBATCHED_SECONDS
            raise
        return completion

    async def _status_error(self, response: httpx2.Response) -> openai.APIStatusError:
        """Read a failure as the SDK would, and note the pause that the server asks for."""
        self._paused_until = max(self._paused_until, time.monotonic() + failures.retry_after_seconds(response.headers))
        body: Any = None
        with suppress(httpx2.RequestError, ValueError, TimeoutError):
            await asyncio.wait_for(response.aread(), _ERROR_BODY_SECONDS)
            body = response.text.strip()
            body = json.loads(body)
        details = body.get("error", body) if isinstance(body, dict) else body
        return openai.APIStatusError(f"Error code: {response.status_code}", response=response, body=details)


def token_limit(body: Mapping[str, Any]) -> int | None:
    """Return the limit on the answer's tokens in a request body or in the operator's options."""
    limit = body.get("max_tokens") or body.get("max_completion_tokens")
    return limit if isinstance(limit, int) and limit > 0 else None


def _is_retryable(error: BaseException) -> bool:
    return isinstance(error, _StreamInterrupted) or failures.is_transient(error)
