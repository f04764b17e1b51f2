"""Asking a server about its model: its name, its real context size and its shutdown date.

All of this is optional. `/models` may be missing, refused or incomplete while chat works.
"""

import asyncio
import time
from contextlib import suppress
from dataclasses import replace
from typing import Any

import openai

from core.domain.clock import now
from core.domain.errors import SetupError
from core.llm import failures
from core.llm.endpoint import DEFAULT_CONTEXT_TOKENS, HOSTED_CONTEXT_TOKENS, Endpoint
from core.llm.providers import shutdown_date
from core.llm.requests import Json

_LOOKUP_SECONDS = 5
_RETRY_SECONDS = 60
_REFRESH_SECONDS = 300
"""A local server may be restarted with another context size."""
_OLLAMA_DEFAULT_CONTEXT = 4096
_CONTEXT_FIELDS = ("max_model_len", "context_length", "max_context_length", "context_window")
_HOW_TO_RAISE_CONTEXT = {
    "ollama": "start Ollama with a larger OLLAMA_CONTEXT_LENGTH",
    "vllm": "start vLLM with a larger --max-model-len",
    "llamacpp": "start llama-server with a larger --ctx-size",
    "lmstudio": "load the model in LM Studio with a larger context length",
}


class Discovery:
    def __init__(self, endpoint: Endpoint, client: openai.AsyncOpenAI) -> None:
        self.endpoint = endpoint
        """With the model's name and context size, once the server has told them."""
        self.is_text_only = False
        self._client = client
        self._lock = asyncio.Lock()
        self._listed: Json | None = None
        self._software = ""
        self._real_context: int | None = None
        self._next_refresh = 0.0

    @property
    def is_context_a_guess(self) -> bool:
        return self.endpoint.context_is_default and self._real_context is None and not self._software

    @property
    def context_fix(self) -> str:
        """How the operator gets a larger context, as the end of a sentence."""
        if self._real_context and self.endpoint.context_tokens >= self._real_context:
            return _HOW_TO_RAISE_CONTEXT.get(self._software, "use a model with a larger context")
        return f"raise {self.endpoint.context_setting}"

    async def start(self) -> None:
        """Find the model, without waiting for a server to load it. A wrong key or no name is a `SetupError`."""
        async with self._lock:
            await self._read_model_list(verifies_key=True)
            await self._read_context(loads_model=False)

    async def refresh(self) -> None:
        """Find out what a request needs to know, unless that was done lately."""
        if time.monotonic() < self._next_refresh:
            return
        async with self._lock:
            if time.monotonic() < self._next_refresh:
                return
            if self._listed is None or self._real_context:
                await self._read_model_list(verifies_key=False)
            await self._read_context(loads_model=True)

    def warnings(self) -> list[str]:
        endpoint, real = self.endpoint, self._real_context
        found = []
        if endpoint.model and (day := shutdown_date(endpoint.model, (self._listed or {}).get("shutdown_date"))):
            verb = "was" if day < now().date() else "will be"
            example = f", such as {endpoint.provider.model}" if endpoint.provider and endpoint.provider.model else ""
            found.append(
                f"{endpoint.model} {verb} shut down by its provider on {day}. "
                f"Set {endpoint.model_setting} to a current model{example}."
            )
        if real and endpoint.context_tokens > real:
            found.append(
                f"{endpoint.context_setting} is {endpoint.context_tokens}, but the server gives {endpoint.model} only "
                f"{real} tokens, and cuts or refuses a longer prompt. Remove the setting, or {self.context_fix}."
            )
        elif real and real < DEFAULT_CONTEXT_TOKENS and endpoint.context_is_default:
            found.append(
                f"The server gives {endpoint.model} a context of only {real} tokens, which leaves little room for "
                f"memories and for learning. To get {DEFAULT_CONTEXT_TOKENS} or more, {self.context_fix}."
            )
        return found

    async def _read_model_list(self, *, verifies_key: bool) -> None:
        models: list[Json] = []
        try:
            listing: Any = await self._client.get("/models", cast_to=object, options={"timeout": _LOOKUP_SECONDS})
            models = [each for each in listing["data"] if isinstance(each["id"], str)]
        except (openai.APIError, KeyError, TypeError, ValueError) as error:
            if failures.may_pass(error):
                is_down = type(error) is openai.APIConnectionError
                if not self.endpoint.model or (is_down and verifies_key):
                    raise failures.meaning(error, self.endpoint, []) from None
                # A list that is slow or failing must not hold up every request.
                self._next_refresh = 0 if is_down else time.monotonic() + _RETRY_SECONDS
                return
        # OpenRouter's list, which has prices, is public. Anthropic's refuses the key that its chat accepts.
        if (verifies_key or not self.endpoint.model) and (not models or "pricing" in models[0]):
            await self._verify_key()
        name = self.endpoint.model or self._only_chat_model([each["id"] for each in models])
        self.endpoint = replace(self.endpoint, model=name)
        # llama.cpp serves its one model under any name.
        self._listed = _entry_for(name, models, "id") or next(
            (m for m in models if m.get("owned_by") == "llamacpp"), {}
        )

    async def _verify_key(self) -> None:
        """Only a chat request shows whether the key is good for chat."""
        body = {"model": self.endpoint.model or "default", "messages": [{"role": "user", "content": "Reply with OK."}]}
        try:
            await self._client.post(
                "/chat/completions", body=body | {"max_tokens": 16}, cast_to=str, options={"timeout": _LOOKUP_SECONDS}
            )
        except openai.APIError as error:
            if failures.rejects_key(error):
                setting = self.endpoint.key_setting
                raise SetupError(f"The model server rejected {setting}. Set it to a valid key.") from None

    def _only_chat_model(self, served: list[str]) -> str:
        chat_models = [name for name in served if "embed" not in name.lower()]
        if len(chat_models) == 1:
            return chat_models[0]
        setting, url = self.endpoint.model_setting, self.endpoint.url_setting
        if self.endpoint.provider and self.endpoint.provider.id == "azure":
            offer = "the name of your deployment."
        elif chat_models:
            offer = f"one of: {', '.join(chat_models[:10])}."
        else:
            offer = "the model's name." + (
                "" if served else f" It lists no models, so check too that {url} ends in /v1."
            )
        raise SetupError(f"The model server needs a model to be named. Set {setting} to {offer}")

    async def _read_context(self, *, loads_model: bool) -> None:
        if self._listed is None:
            return
        self._real_context = await self._reported_context(self._listed, loads_model)
        is_pending = self._software in ("ollama", "lmstudio") and self._real_context is None
        context = self._real_context or (_OLLAMA_DEFAULT_CONTEXT if is_pending else None)
        if context and self.endpoint.context_is_default:
            context = context if self.endpoint.is_local else min(context, HOSTED_CONTEXT_TOKENS)
            self.endpoint = replace(self.endpoint, context_tokens=context)
        if not is_pending:  # Otherwise the next request loads the model, and the one after it can ask.
            self._next_refresh = time.monotonic() + _REFRESH_SECONDS if self._software else float("inf")

    async def _reported_context(self, listed: Json, loads_model: bool) -> int | None:
        """The context that the server gives the model, which is often less than the model's maximum."""
        owner = listed.get("owned_by")
        if owner == "llamacpp":
            self._software = "llamacpp"
            return _size((await self._native("/props")).get("default_generation_settings"), "n_ctx")
        if owner == "organization_owner":
            self._software = "lmstudio"
            models = (await self._native("/api/v0/models")).get("data")
            return _size(_entry_for(listed["id"], models, "id"), "loaded_context_length")
        if size := _size(listed, *_CONTEXT_FIELDS):
            self._software = "vllm" if "max_model_len" in listed else ""
            return size
        return None if self.endpoint.provider else await self._ollama_context(loads_model)

    async def _ollama_context(self, loads_model: bool) -> int | None:
        """Ollama chooses the context when it loads a model, and drops what does not fit without an error."""
        name = self.endpoint.model or ""
        running = await self._native("/api/ps")
        if "models" not in running:
            return None
        self._software = "ollama"
        shown = await self._native("/api/show", {"model": name})
        self.is_text_only = "vision" not in (shown.get("capabilities") or ["vision"])
        if shown.get("remote_host"):  # A cloud model is never loaded here.
            return HOSTED_CONTEXT_TOKENS
        if loads_model and not _entry_for(name, running["models"], "name", "model"):
            await self._native("/api/generate", {"model": name, "stream": False}, self.endpoint.timeout)
            running = await self._native("/api/ps")
        return _size(_entry_for(name, running.get("models"), "name", "model"), "context_length")

    async def _native(self, path: str, body: Json | None = None, timeout_seconds: float = _LOOKUP_SECONDS) -> Json:
        """Ask the server's own API, beside `/v1`. Returns nothing if it has no such path."""
        url = self.endpoint.url.removesuffix("/v1") + path
        found: object = None
        with suppress(openai.APIError, ValueError):
            if body:
                found = await self._client.post(url, body=body, cast_to=object, options={"timeout": timeout_seconds})
            else:
                found = await self._client.get(url, cast_to=object, options={"timeout": timeout_seconds})
        return found if isinstance(found, dict) else {}


def _entry_for(name: str, entries: object, *keys: str) -> Json:
    """A model's entry in a list. Ollama adds a tag to a name, and Gemini a prefix."""
    names = {name.lower(), f"{name.lower()}:latest", f"models/{name.lower()}"}
    for entry in entries if isinstance(entries, list) else ():
        if isinstance(entry, dict) and any(str(entry.get(key)).lower() in names for key in keys):
            return entry
    return {}


def _size(entry: object, *keys: str) -> int | None:
    sizes = (entry.get(key) for key in keys) if isinstance(entry, dict) else ()
    return next((size for size in sizes if isinstance(size, int) and size > 0), None)
