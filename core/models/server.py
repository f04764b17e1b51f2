"""Sending a request to a Chat Completions server: in turn, within the time allowed, and again after a passing fault."""

import asyncio
import os
import time
import warnings
from collections.abc import Callable
from contextlib import aclosing
from typing import Any, cast

import openai
from langchain_core.messages import AIMessage, AIMessageChunk
from langchain_core.outputs import ChatGenerationChunk
from langchain_openai import ChatOpenAI
from pydantic import SecretStr
from tenacity import AsyncRetrying, retry_if_exception, stop_after_attempt, wait_exponential, wait_random

from core.errors import Outage, SetupError, SourcesChanged, WhilomError
from core.models import failures, guard, usage
from core.models.endpoint import Endpoint
from core.models.features import Feature
from core.models.requests import Request

# With these, LangChain would trace every call by itself. `core.agent.tracing` traces only what the docs say.
for _name in [name for name in os.environ if name.startswith(("LANGSMITH_", "LANGCHAIN_"))]:
    del os.environ[_name]
# An answer in parts draws this warning, which quotes it.
warnings.filterwarnings("ignore", "Pydantic serializer warnings")

type Reader = Callable[[str], None]
"""Is given a stream's text so far."""

_CHECK_SECONDS = 5
_CONNECT_SECONDS = 10
_LONGEST_PAUSE_WAITED_OUT = 10
_MOST_STREAMED_A_TOKEN = 32
"""Characters. It ends the stream of a server that ignores `max_tokens`, with room for reasoning."""


class _Chat(ChatOpenAI):
    def _convert_chunk_to_generation_chunk(self, chunk: dict[str, Any], *args: Any) -> ChatGenerationChunk | None:
        """ChatOpenAI keeps a refusal only where the answer is not streamed."""
        converted = super()._convert_chunk_to_generation_chunk(chunk, *args)
        if converted and chunk.get("choices") and (refusal := chunk["choices"][0]["delta"].get("refusal")):
            converted.message.additional_kwargs["refusal"] = refusal
        return converted


class Server:
    def __init__(self, endpoint: Endpoint, concurrency: int, retries: int) -> None:
        self._endpoint = endpoint
        self.model = endpoint.model
        self._slots = asyncio.Semaphore(concurrency)
        self._retries = retries
        self._paused_until = 0.0
        self._chat = _Chat(
            base_url=endpoint.url,
            api_key=SecretStr(endpoint.key),
            timeout=(_CONNECT_SECONDS, None, None, None),
            # The SDK's own retry may wait for two minutes, and then sends a prompt that an erasure has outdated.
            max_retries=0,
            use_responses_api=False,
            stream_usage=False,
            stream_chunk_timeout=None,
            http_async_client=openai.DefaultAioHttpClient(),
        )
        self._client: openai.AsyncOpenAI = self._chat.root_async_client

    async def close(self) -> None:
        await self._client.close()

    async def complete(self, request: Request, reader: Reader = lambda text: None) -> AIMessage:
        retrying = AsyncRetrying(
            retry=retry_if_exception(failures.may_pass),
            stop=stop_after_attempt(self._retries + 1),
            wait=wait_exponential(0.3, max=8) + wait_random(0, 0.2),
            reraise=True,
        )
        try:
            async with self._slots, asyncio.timeout(self._endpoint.timeout):
                options = request.options() | {"model": self.model or await self.find_model()}
                said: AIMessage = await retrying(self._send, request, reader, options)
        except SetupError as error:
            raise Outage(str(error)) from None
        except (WhilomError, SourcesChanged):
            raise
        except Exception as error:
            if isinstance(error, TimeoutError):
                usage.count(request, AIMessage(""))
            raise failures.meaning(error, self._endpoint, request.used) from None
        usage.count(request, said)
        if said.response_metadata.get("finish_reason") == "error":
            raise failures.Trouble(failures.REPORTED)
        return said

    async def _send(self, request: Request, reader: Reader, options: dict[str, Any]) -> AIMessage:
        if (pause := self._paused_until - time.monotonic()) > _LONGEST_PAUSE_WAITED_OUT:
            raise Outage("The model server is not serving, and has asked for a pause (Retry-After).")
        await asyncio.sleep(pause)
        await guard.check()
        try:
            if Feature.STREAM in request.used:
                return await self._stream(request, reader, options)
            return await self._chat.ainvoke(request.messages(), **options)
        except openai.APIStatusError as error:
            self._paused_until = max(self._paused_until, time.monotonic() + failures.pause_asked_for(error))
            raise

    async def _stream(self, request: Request, reader: Reader, options: dict[str, Any]) -> AIMessage:
        chunks: list[AIMessageChunk] = []
        text, left = "", request.most_tokens * _MOST_STREAMED_A_TOKEN
        async with aclosing(cast(Any, self._chat.astream(request.messages(), **options))) as stream:
            async for chunk in stream:
                chunks.append(chunk)
                if more := chunk.text:
                    reader(text := text + more)
                left -= len(more) + sum(len(call["args"] or "") for call in chunk.tool_call_chunks)
                if left < 0:
                    break
        whole = chunks[0] + chunks[1:]
        # Some servers put the running total into every chunk, or repeat the reason, and LangChain would add them up.
        whole.usage_metadata = next((each.usage_metadata for each in reversed(chunks) if each.usage_metadata), None)
        reasons = (each.response_metadata.get("finish_reason") for each in reversed(chunks))
        whole.response_metadata["finish_reason"] = next(filter(None, reasons), None)
        return whole

    async def find_model(self) -> str:
        """The model's name. It also shows whether the server takes the key."""
        served = await self._served()
        if self.model is None:
            chat_models = [name for name in served if "embed" not in name.lower()]
            if len(chat_models) != 1:
                setting, url = self._endpoint.model_setting, self._endpoint.url_setting
                offer = f"one of: {', '.join(chat_models[:10])}" if chat_models else "the model's name"
                hint = "" if served else f" It lists no models, so check too that {url} ends in /v1."
                raise SetupError(f"The model server needs a model to be named. Set {setting} to {offer}.{hint}")
            self.model = chat_models[0]
        return self.model

    async def _served(self) -> list[str]:
        try:
            return [model.id for model in (await self._client.models.list(timeout=_CHECK_SECONDS)).data]
        except (openai.APIError, AttributeError, TypeError, ValueError) as error:
            # A key may be allowed to chat, yet not to list models.
            if isinstance(error, openai.AuthenticationError) and "scope" not in error.message.lower():
                setting = self._endpoint.key_setting
                raise SetupError(f"The model server rejected {setting}. Set it to a valid key.") from None
            if failures.may_pass(error):
                raise failures.meaning(error, self._endpoint, []) from None
            return []  # Not every server lists its models.
