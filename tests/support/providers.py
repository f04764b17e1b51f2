"""Loopback servers that enforce the rules of hosted model providers, as their docs and their users' reports give them.

Each is a `ScriptedModel`, so `reply`, `extraction` and `calls` work in the same way:

    with Gemini() as model:
        model.reply = lambda call: "Done." if call.tool_results else Tool("save_episode", {"text": "Gate 4711"})
        ...run Whilom with model.env...
        assert model.refusals == []

A refused request is listed in `refusals`, and not in `calls`.
"""

import re
import secrets
from typing import ClassVar

from aiohttp import web

from tests.support.model import Call, text_of
from tests.support.strict_provider import Refusal, StrictProvider, event_stream, halves, require

THINKING = "Pondering the zebrafinch. "
"""What every model here thinks. It must never be shown or stored."""


def check_openai_reasoning_model(body, efforts=("none", "low", "medium", "high")):
    effort = body.get("reasoning_effort", "medium")
    require(
        "max_tokens" not in body,
        "Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead.",
    )
    require(effort in efforts, f"Unsupported value: 'reasoning_effort' does not support '{effort}' with this model.")
    require(
        effort == "none" or "tools" not in body,
        f"Function tools with reasoning_effort are not supported for {body['model']} in /v1/chat/completions. "
        "To use function tools, use /v1/responses or set reasoning_effort to 'none'.",
    )
    require(effort == "none" or "temperature" not in body, "Unsupported value: 'temperature' must be the default.")


class Gateway(StrictProvider):
    """OpenAI's model under its own name, on Chat Completions alone."""

    id = "gateway"
    model = "gpt-6-luna"
    efforts = ("none", "low", "medium", "high")

    def check(self, body):
        super().check(body)
        check_openai_reasoning_model(body, self.efforts)


class OpenAI(Gateway):
    """With the Responses API, which takes tools while the model reasons."""

    id = "openai"
    _RESPONSES_FIELDS = "model input tools tool_choice stream store include max_output_tokens reasoning text"

    def _add_routes(self, router):
        super()._add_routes(router)
        router.add_post(f"{self.path}/responses", self._respond)

    async def _respond(self, request):
        body = await request.json()
        try:
            for name in body:
                require(name in self._RESPONSES_FIELDS.split(), f"Unsupported parameter: '{name}'.")
            require(body["store"] is False, "This test's organisation does not allow 'store'.")
            require(all("name" in tool for tool in body["tools"]), "Missing required parameter: 'tools[0].name'.")
            chat = body | {"messages": list(self._as_messages(body["input"]))}
            message, finish_reason = await self._generate(Call(chat, dict(request.headers)))
        except Refusal as refusal:
            self.refusals.append(str(refusal))
            return self.error(refusal)
        output = [{"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": THINKING}]
        for call in message.get("tool_calls", ()):
            output.append({"type": "function_call", "id": "fc_1", "call_id": call["id"]} | call["function"])
        events = []
        if text := message["content"]:
            output.append({"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]})
            events += [{"type": "response.output_text.delta", "delta": piece} for piece in halves(text)]
        response = {"output": output, "usage": {"input_tokens": 7, "output_tokens": 2, "total_tokens": 9}}
        if finish_reason == "length":
            response["incomplete_details"] = {"reason": "max_output_tokens"}
        last = {"type": f"response.{'incomplete' if finish_reason == 'length' else 'completed'}", "response": response}
        return event_stream([*events, last]) if body["stream"] else web.json_response(response)

    def _as_messages(self, items):
        for before, item in zip([{}, *items], items, strict=False):
            if item.get("type") == "function_call":
                require(before.get("encrypted_content") == THINKING, "A 'function_call' lacks its 'reasoning' item.")
            elif item.get("type") == "function_call_output":
                require(item["call_id"] in self.issued, "No call was found for this output.")
                yield {"role": "tool", "content": item["output"]}
            elif "role" in item:
                parts = item["content"] if isinstance(item["content"], list) else ()
                require(all(re.match("(in|out)put_", part["type"]) for part in parts), "Invalid type of content.")
                yield item


class OpenAIAlwaysReasoning(OpenAI):
    model = "gpt-6-astra"
    efforts = ("low", "medium", "high")


class BrokenResponsesGateway(OpenAI):
    """A gateway that takes tools with reasoning on Chat Completions, and whose `/responses` fails."""

    id = "gateway"
    responses_status = 500
    """None drops the connection."""
    working_responses = 0
    """How many requests to `/responses` succeed before it starts to fail."""

    def check(self, body):
        StrictProvider.check(self, body)

    async def _respond(self, request):
        if self.working_responses:
            self.working_responses -= 1
            return await super()._respond(request)
        if self.responses_status is None:
            request.transport.abort()
        return self.error(Refusal("Unknown model for this route", self.responses_status or 500))


class Azure(Gateway):
    """The deployment's name says nothing of the model, and is not in `/models`."""

    id = "azure"
    path = "/openai/v1"
    model = "team-chat"

    def chunks(self, message, finish_reason):
        yield {"choices": [], "prompt_filter_results": [{"prompt_index": 0, "content_filter_results": {}}]}
        yield from super().chunks(message, finish_reason)

    def check(self, body):
        super().check(body)
        is_harmless = "FORBIDDEN" not in text_of(body["messages"][-1]).split("\n\n")[-1]
        require(is_harmless, "The response was filtered due to the prompt.", code="content_filter", param="prompt")

    async def _models(self, request):
        self.listing = {"id": "gpt-6-luna"}
        return await super()._models(request)


class Anthropic(StrictProvider):
    id = "anthropic"
    model = "claude-haiku-5-5"

    def check(self, body):
        super().check(body)
        has_calls = any("tool_calls" in message for message in body["messages"])
        require("tools" in body or not has_calls, "Requests with `tool_use` blocks must define `tools`.")
        body.pop("response_format", None)  # It is ignored.

    def finish(self, message, body):
        if message["content"].startswith("{"):
            message["content"] = f"I filled in each {{field}}:\n```json\n{message['content']}\n```\nEmpty is {{}}."

    async def _models(self, request):
        if request.headers.get("x-api-key") != self.key:
            return self.error(Refusal("Invalid bearer token", 401))
        return await super()._models(request)


class Gemini(StrictProvider):
    """Signs each tool call, and refuses the turn's next request without the signature."""

    id = "gemini"
    path = "/v1beta/openai"
    model = "gemini-3.5-flash-lite"

    def reset(self):
        super().reset()
        self.listing = {"id": f"models/{self.model}"}

    def finish(self, message, body):
        for call in message.get("tool_calls", ()):
            call["extra_content"] = {"google": {"thought_signature": secrets.token_urlsafe(48)}}

    def check_returned(self, message, issued):
        super().check_returned(message, issued)
        require(
            message["tool_calls"][0].get("extra_content") == issued["tool_calls"][0]["extra_content"],
            "Function call is missing a thought_signature in functionCall parts. "
            "This is required for tools to work correctly.",
        )

    def chunks(self, message, finish_reason):
        if "tool_calls" in message:  # Whole calls, without an index, and not the usual finish reason.
            return [{"choices": [{"index": 0, "delta": message, "finish_reason": "stop"}]}]
        return super().chunks(message, finish_reason)

    def error(self, refusal):
        error = {"code": refusal.status, "message": str(refusal), "status": "INVALID_ARGUMENT"}
        return web.json_response([{"error": error}], status=refusal.status)

    def _wrong_key(self):
        return Refusal("API key not valid. Please pass a valid API key.")


class DeepSeek(StrictProvider):
    id = "deepseek"
    model = "deepseek-flash"

    def check(self, body):
        super().check(body)
        kind = body.get("response_format", {}).get("type")
        require(kind != "json_schema", "This response_format type is unavailable now")
        has_word = "json" in " ".join(map(text_of, body["messages"])).lower()
        require(kind is None or has_word, "Prompt must contain the word 'json' to use 'response_format'.")

    def finish(self, message, body):
        message["reasoning_content"] = THINKING * 2

    def check_returned(self, message, issued):
        super().check_returned(message, issued)
        is_returned = message.get("reasoning_content") == issued["reasoning_content"]
        require(is_returned, "The `reasoning_content` in the thinking mode must be passed back to the API.")


class OpenRouter(Gateway):
    """Its list of models is public, and it reports the errors of the vendor behind it inside a 200."""

    id = "openrouter"
    path = "/api/v1"
    model = "openai/gpt-6-luna"

    def finish(self, message, body):
        message["reasoning"] = THINKING
        message["reasoning_details"] = [
            {"type": "reasoning.text", "text": THINKING, "index": 0, "format": "v1", "signature": "signed"},
            {"type": "reasoning.encrypted", "data": secrets.token_urlsafe(24), "index": 1, "format": "v1"},
        ]

    def deltas(self, message):
        text, encrypted = message["reasoning_details"]
        for piece in halves(text["text"]):
            yield {"reasoning_details": [text | {"text": piece, "signature": None}]}
        yield {"reasoning_details": [text | {"text": ""}]}
        yield {"reasoning_details": [encrypted]}
        yield from super().deltas(message | {"reasoning_details": None})

    def check_returned(self, message, issued):
        super().check_returned(message, issued)
        require(message.get("reasoning_details") == issued["reasoning_details"], "The reasoning blocks were modified.")

    def error(self, refusal):
        if refusal.status == 401:
            return super().error(refusal)
        error = {"code": refusal.status, "message": "Provider returned error", "metadata": {"raw": str(refusal)}}
        return web.json_response({"error": error})

    async def _models(self, request):
        return web.json_response({"data": [{"id": self.model, "context_length": 1_000_000, "pricing": {}}]})


class Mistral(StrictProvider):
    """Refuses every field that it does not know."""

    id = "mistral"
    model = "mistral-small-latest"
    _KNOWN: ClassVar = {
        "body": "model messages temperature top_p max_tokens stream response_format tools tool_choice safe_prompt",
        "message": "role content tool_calls tool_call_id name prefix",
        "call": "id type function index",
    }

    def check(self, body):
        calls = [call for message in body["messages"] for call in message.get("tool_calls", ())]
        for kind, objects in (("body", [body]), ("message", body["messages"]), ("call", calls)):
            extra = [(name, each) for each in objects for name in each if name not in self._KNOWN[kind].split()]
            faults = [{"type": "extra_forbidden", "loc": [kind, name], "input": each[name]} for name, each in extra]
            require(not faults, f"Extra inputs are not permitted: {[name for name, _ in extra]}", 422, detail=faults)
        require(all(re.fullmatch("[a-zA-Z0-9]{9}", call["id"]) for call in calls), "An id must have a length of 9.")
        roles = " ".join(message["role"] for message in body["messages"])
        require("tool user" not in roles, "Unexpected role 'user' after role 'tool'")
        super().check(body)

    def new_call_id(self):
        return secrets.token_hex(5)[:9]

    def error(self, refusal):
        message = refusal.details or str(refusal)
        return web.json_response({"object": "error", "message": message}, status=refusal.status)


HOSTED = [OpenAI, OpenAIAlwaysReasoning, Gateway, Azure, Anthropic, Gemini, DeepSeek, OpenRouter, Mistral]
