"""Ask a server about its model: its name, its real context size and its shutdown date.

Every lookup may fail without harm, because `/models` may be missing, refused or incomplete while chat works.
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

_LOOKUP_TIMEOUT_SECONDS = 5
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
    """What one server has reported about its model."""

    def __init__(self, endpoint: Endpoint, client: openai.AsyncOpenAI) -> None:
        self.endpoint = endpoint
        """The endpoint, updated with the model name and context size once the server has reported them."""
        self.is_text_only = False
        self._client = client
        self._lock = asyncio.Lock()
        self._model_entry: Json | None = None
        self._software = ""
        self._server_context: int | None = None
        self._next_refresh = 0.0

    @property
    def is_context_a_guess(self) -> bool:
        return self.endpoint.context_is_default and self._server_context is None and not self._software

    @property
    def context_fix(self) -> str:
        """How the operator gets a larger context, worded to end a sentence."""
        if self._server_context and self.endpoint.context_tokens >= self._server_context:
            return _HOW_TO_RAISE_CONTEXT.get(self._software, "use a model with a larger context")
        return f"raise {self.endpoint.context_setting}"

    async def start(self) -> None:
        """Find the model, without waiting for a server to load it. A wrong key or no name raises `SetupError`."""
        async with self._lock:
            await self._read_model_list(verifies_key=True)
            await self._read_context(loads_model=False)

    async def refresh(self) -> None:
        """Look up the model's name and context size, unless that was done recently."""
        if time.monotonic() < self._next_refresh:
            return
        async with self._lock:
            if time.monotonic() < self._next_refresh:
                return
            if self._model_entry is None or self._server_context:
                await self._read_model_list(verifies_key=False)
            await self._read_context(loads_model=True)

    def warnings(self) -> list[str]:
        endpoint, reported = self.endpoint, self._server_context
        warnings = []
        if endpoint.model and (day := shutdown_date(endpoint.model, (self._model_entry or {}).get("shutdown_date"))):
            verb = "was" if day < now().date() else "will be"
            example = f", such as {endpoint.provider.model}" if endpoint.provider and endpoint.provider.model else ""
            warnings.append(
                f"{endpoint.model} {verb} shut down by its provider on {day}. "
                f"Set {endpoint.model_setting} to a current model{example}."
            )
        if reported and endpoint.context_tokens > reported:
            warnings.append(
                f"{endpoint.context_setting} is {endpoint.context_tokens}, but the server gives {endpoint.model} only "
                f"{reported} tokens, and cuts or refuses a longer prompt. Remove the setting, or {self.context_fix}."
            )
        elif reported and reported < DEFAULT_CONTEXT_TOKENS and endpoint.context_is_default:
            warnings.append(
                f"The server gives {endpoint.model} a context of only {reported} tokens, which leaves little room "
                f"for memories and for learning. To get {DEFAULT_CONTEXT_TOKENS} or more, {self.context_fix}."
            )
        return warnings

    async def _read_model_list(self, *, verifies_key: bool) -> None:
        models: list[Json] = []
        try:
            listing: Any = await self._client.get(
                "/models", cast_to=object, options={"timeout": _LOOKUP_TIMEOUT_SECONDS}
            )
            models = [entry for entry in listing["data"] if isinstance(entry["id"], str)]
        except (openai.APIError, KeyError, TypeError, ValueError) as error:
            if failures.is_transient(error):
                is_down = type(error) is openai.APIConnectionError
                if not self.endpoint.model or (is_down and verifies_key):
                    raise failures.translate_error(error, self.endpoint, []) from None
                # A list that is slow or failing must not hold up every request.
                self._next_refresh = 0 if is_down else time.monotonic() + _RETRY_SECONDS
                return
        # The list may say nothing about the key: OpenRouter's (with prices) is public, and Anthropic's refuses it.
        if (verifies_key or not self.endpoint.model) and (not models or "pricing" in models[0]):
            await self._verify_key()
        name = self.endpoint.model or self._only_chat_model([entry["id"] for entry in models])
        self.endpoint = replace(self.endpoint, model=name)
        # llama.cpp serves its one model under any name.
        llamacpp_entry = next((entry for entry in models if entry.get("owned_by") == "llamacpp"), {})
        self._model_entry = _entry_for(name, models, "id") or llamacpp_entry

    async def _verify_key(self) -> None:
        """Try the key with a tiny chat request, and raise `SetupError` if the server rejects it."""
        body = {"model": self.endpoint.model or "default", "messages": [{"role": "user", "content": "Reply with OK."}]}
        try:
            await self._client.post(
                "/chat/completions",
                body=body | {"max_tokens": 16},
                cast_to=str,
                options={"timeout": _LOOKUP_TIMEOUT_SECONDS},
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
            suggestion = "the name of your deployment."
        elif chat_models:
            suggestion = f"one of: {', '.join(chat_models[:10])}."
        elif served:
            suggestion = "the model's name."
        else:
            suggestion = f"the model's name. It lists no models, so check too that {url} ends in /v1."
        raise SetupError(f"The model server needs a model to be named. Set {setting} to {suggestion}")

    async def _read_context(self, *, loads_model: bool) -> None:
        if self._model_entry is None:
            return
        self._server_context = await self._reported_context(self._model_entry, loads_model)
        is_pending = self._software in ("ollama", "lmstudio") and self._server_context is None
        context = self._server_context or (_OLLAMA_DEFAULT_CONTEXT if is_pending else None)
        if context and self.endpoint.context_is_default:
            context = context if self.endpoint.is_local else min(context, HOSTED_CONTEXT_TOKENS)
            self.endpoint = replace(self.endpoint, context_tokens=context)
        if not is_pending:  # Otherwise the next request loads the model, and the one after it can ask.
            self._next_refresh = time.monotonic() + _REFRESH_SECONDS if self._software else float("inf")

    async def _reported_context(self, model_entry: Json, loads_model: bool) -> int | None:
        """Return the context that the server gives the model, which is often less than the model's maximum."""
        owner = model_entry.get("owned_by")
        if owner == "llamacpp":
            self._software = "llamacpp"
            return _positive_int((await self._call_native_api("/props")).get("default_generation_settings"), "n_ctx")
        if owner == "organization_owner":
            self._software = "lmstudio"
            models = (await self._call_native_api("/api/v0/models")).get("data")
            return _positive_int(_entry_for(model_entry["id"], models, "id"), "loaded_context_length")
        if size := _positive_int(model_entry, *_CONTEXT_FIELDS):
            self._software = "vllm" if "max_model_len" in model_entry else ""
            return size
        return None if self.endpoint.provider else await self._ollama_context(loads_model)

    async def _ollama_context(self, loads_model: bool) -> int | None:
        """Ask Ollama, which chooses the context when it loads a model and silently drops what does not fit."""
        name = self.endpoint.model or ""
        running = await self._call_native_api("/api/ps")
        if "models" not in running:
            return None
        self._software = "ollama"
        details = await self._call_native_api("/api/show", {"model": name})
        self.is_text_only = "vision" not in (details.get("capabilities") or ["vision"])
        if details.get("remote_host"):  # A cloud model is never loaded here.
            return HOSTED_CONTEXT_TOKENS
        if loads_model and not _entry_for(name, running["models"], "name", "model"):
            await self._call_native_api("/api/generate", {"model": name, "stream": False}, self.endpoint.timeout)
            running = await self._call_native_api("/api/ps")
        return _positive_int(_entry_for(name, running.get("models"), "name", "model"), "context_length")

    async def _call_native_api(
        self, path: str, body: Json | None = None, timeout_seconds: float = _LOOKUP_TIMEOUT_SECONDS
    ) -> Json:
        """Call the server's own API outside `/v1`. Returns an empty dict if the call fails."""
        url = self.endpoint.url.removesuffix("/v1") + path
        options: openai.RequestOptions = {"timeout": timeout_seconds}
        response: object = None
        with suppress(openai.APIError, ValueError):
            if body:
                response = await self._client.post(url, body=body, cast_to=object, options=options)
            else:
                response = await self._client.get(url, cast_to=object, options=options)
        return response if isinstance(response, dict) else {}


def _entry_for(name: str, entries: object, *keys: str) -> Json:
    """Find a model's entry in a list. Ollama adds a tag to the name, and Gemini adds a prefix."""
    names = {name.lower(), f"{name.lower()}:latest", f"models/{name.lower()}"}
    for entry in entries if isinstance(entries, list) else ():
        if isinstance(entry, dict) and any(str(entry.get(key)).lower() in names for key in keys):
            return entry
    return {}


def _positive_int(entry: object, *keys: str) -> int | None:
    sizes = (entry.get(key) for key in keys) if isinstance(entry, dict) else ()
    return next((size for size in sizes if isinstance(size, int) and size > 0), None)
