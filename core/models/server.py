"""Sending a request to a Chat Completions server: in turn, within the time allowed, and again after a passing fault."""

import asyncio
import time
from collections.abc import Callable
from typing import Any

import openai
from tenacity import AsyncRetrying, retry_if_exception, stop_after_attempt, wait_exponential, wait_random

from core.errors import Outage, SetupError, SourcesChanged, WhilomError
from core.models import failures, guard, usage
from core.models.completion import Completion
from core.models.endpoint import Endpoint
from core.models.features import Feature
from core.models.requests import Body

type Reader = Callable[[str], bool]
"""Is given a stream's text so far, and says whether it wants more."""

_PATH = "/chat/completions"
_CHECK_SECONDS = 5
_CONNECT_SECONDS = 10
_LONGEST_PAUSE_WAITED_OUT = 10


class Server:
    def __init__(self, endpoint: Endpoint, concurrency: int, retries: int) -> None:
        self._endpoint = endpoint
        self.model = endpoint.model
        self._slots = asyncio.Semaphore(concurrency)
        self._retries = retries
        self._paused_until = 0.0
        self._client = openai.AsyncOpenAI(
            base_url=endpoint.url,
            api_key=endpoint.key,
            timeout=openai.Timeout(None, connect=_CONNECT_SECONDS),
            # The SDK's own retry may wait for two minutes, and then sends a prompt that an erasure has outdated.
            max_retries=0,
            http_client=openai.DefaultAioHttpClient(),
        )

    async def close(self) -> None:
        await self._client.close()

    async def complete(self, body: Body, used: list[Feature], reader: Reader = lambda text: True) -> Completion:
        retrying = AsyncRetrying(
            retry=retry_if_exception(failures.may_pass),
            stop=stop_after_attempt(self._retries + 1),
            wait=wait_exponential(0.3, max=8) + wait_random(0, 0.2),
            reraise=True,
        )
        try:
            async with self._slots, asyncio.timeout(self._endpoint.timeout):
                body = body | {"model": self.model or await self.find_model()}
                said: Completion = await retrying(self._send, body, reader)
        except SetupError as error:
            raise Outage(str(error)) from None
        except (WhilomError, SourcesChanged):
            raise
        except Exception as error:
            if isinstance(error, TimeoutError):
                usage.count(body, Completion())
            raise failures.meaning(error, self._endpoint, used) from None
        usage.count(body, said)
        return said

    async def _send(self, body: Body, reader: Reader) -> Completion:
        if (pause := self._paused_until - time.monotonic()) > _LONGEST_PAUSE_WAITED_OUT:
            raise Outage("The model server is not serving, and has asked for a pause (Retry-After).")
        await asyncio.sleep(pause)
        await guard.check()
        try:
            return await self._read(body, reader)
        except openai.APIStatusError as error:
            self._paused_until = max(self._paused_until, time.monotonic() + failures.pause_asked_for(error))
            raise

    async def _read(self, body: Body, reader: Reader) -> Completion:
        """As plain JSON: the SDK's types are not checked, and building them is most of what a stream costs."""
        said = Completion()
        if body["stream"]:
            chunks = openai.AsyncStream[object]
            async with await self._client.post(
                _PATH, body=body, cast_to=object, stream=True, stream_cls=chunks
            ) as each:
                async for chunk in each:
                    said.add(chunk)
                    if not reader(said.text):
                        break
        else:
            whole: Any = await self._client.post(_PATH, body=body, cast_to=object)
            said.add(whole)
            if whole.get("error"):
                raise failures.Reported(whole["error"])
        if said.finish_reason == "error":
            raise failures.Reported
        if not said.has_choice:
            raise ValueError("no choice")
        return said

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
