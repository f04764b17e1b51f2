"""Loopback servers that enforce the rules of local model servers. `providers` shows how to use one."""

import json

from aiohttp import web

from tests.support.providers import THINKING
from tests.support.strict_provider import StrictProvider, require


class LocalServer(StrictProvider):
    """Takes no key, serves one model, and has a chat template that wants the system message first."""

    api_key = None
    context = 16_384

    def check(self, body):
        super().check(body)
        roles = [message["role"] for message in body["messages"]]
        require("system" not in roles[1:], "System message must be at the beginning.")


class Ollama(LocalServer):
    """Loads its model on demand, and drops the oldest messages that do not fit without an error."""

    id = "ollama"
    model = "qwen3:8b"
    context = 4096

    def reset(self):
        super().reset()
        self.listing = {"owned_by": "library"}
        self.is_loaded = False
        self.capabilities = ["completion", "tools", "thinking"]
        self.truncated = 0

    def check(self, body):
        super().check(body)
        self.is_loaded = True
        body.pop("tool_choice", None)  # It is ignored.
        while len(json.dumps(body, ensure_ascii=False)) / 4 > self.context and len(body["messages"]) > 1:
            del body["messages"][0]
            self.truncated += 1

    def finish(self, message, body):
        message["reasoning"] = THINKING

    def _add_routes(self, router):
        super()._add_routes(router)
        router.add_get("/api/ps", self._running)
        router.add_post("/api/show", self._show)
        router.add_post("/api/generate", self._load)

    async def _running(self, request):
        entry = {"name": self.model, "model": self.model, "context_length": self.context}
        return web.json_response({"models": [entry] if self.is_loaded else []})

    async def _show(self, request):
        return web.json_response({"model_info": {"qwen3.context_length": 40_960}, "capabilities": self.capabilities})

    async def _load(self, request):
        self.is_loaded = await request.json() == {"model": self.model, "stream": False}
        return web.json_response({"done": True, "done_reason": "load"})


class VLLM(LocalServer):
    id = "vllm"
    model = "Qwen/Qwen3-8B"
    has_tool_parser = True

    def reset(self):
        super().reset()
        self.listing = {"owned_by": "vllm", "max_model_len": self.context}

    def check(self, body):
        super().check(body)
        require(
            self.has_tool_parser or "tools" not in body or body.get("tool_choice") == "none",
            '"auto" tool choice requires --enable-auto-tool-choice and --tool-call-parser to be set',
        )
        needed = len(json.dumps(body["messages"])) // 4 + body.get("max_tokens", 0)
        require(needed <= self.context, f"This model's maximum context length is {self.context} tokens.")

    def finish(self, message, body):
        message["reasoning"] = THINKING


class LlamaCpp(LocalServer):
    id = "llamacpp"
    model = "model.gguf"

    def reset(self):
        super().reset()
        self.listing = {"owned_by": "llamacpp", "meta": {"n_ctx_train": 131_072}}

    def finish(self, message, body):
        message["reasoning_content"] = THINKING

    def _add_routes(self, router):
        super()._add_routes(router)
        router.add_get("/props", self._props)

    async def _props(self, request):
        return web.json_response({"default_generation_settings": {"n_ctx": self.context}})


class LMStudio(LocalServer):
    """Leaves the model's thinking in the text."""

    id = "lmstudio"
    model = "qwen/qwen3-8b"

    def reset(self):
        super().reset()
        self.listing = {"owned_by": "organization_owner"}

    def check(self, body):
        super().check(body)
        kind = body.get("response_format", {}).get("type")
        require(kind != "json_object", "'response_format.type' must be 'json_schema' or 'text'")

    def finish(self, message, body):
        message["content"] = f'<think>{THINKING} {{"edges": []}}</think>\n\n{message["content"]}'

    def _add_routes(self, router):
        super()._add_routes(router)
        router.add_get("/api/v0/models", self._native_models)

    async def _native_models(self, request):
        entry = {"id": self.model, "max_context_length": 32_768, "loaded_context_length": self.context}
        return web.json_response({"data": [entry]})


LOCAL = [Ollama, VLLM, LlamaCpp, LMStudio]
