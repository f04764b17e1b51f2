"""A scripted model that refuses what every provider refuses. `providers.py` adds each provider's own rules."""

import json
import secrets

from aiohttp import web

from tests.support.model import Call, ScriptedModel, Status, as_message


class Refusal(Exception):
    def __init__(self, message, status=400, **details):
        super().__init__(message)
        self.status = status
        self.details = details


def require(condition, message, status=400, **details):
    if not condition:
        raise Refusal(message, status, **details)


def halves(text):
    return [text[: len(text) // 2], text[len(text) // 2 :]]


def event_stream(events):
    lines = "".join(f"data: {json.dumps(event)}\n\n" for event in events)
    return web.Response(text=f": keep-alive\n\n{lines}data: [DONE]\n\n", content_type="text/event-stream")


class StrictProvider(ScriptedModel):
    """The rules of Chat Completions that all providers share. A subclass adds its own."""

    id = ""
    model = ""
    api_key = "test-key"

    def reset(self):
        super().reset()
        self.key = self.api_key
        self.refusals = []
        self.issued = {}
        """Each assistant message that called a tool, by the call's id."""
        self.listing = {}
        """Further fields of the model's entry in `/models`."""

    @property
    def env(self):
        return super().env | ({"OPENAI_API_KEY": self.api_key, "WHILOM_MODEL": self.model} if self.api_key else {})

    def check(self, body):
        """Raise a `Refusal` if the provider would refuse this request."""
        require(body["model"] == self.model, f"The model `{body['model']}` does not exist", 404)
        require("tools" in body or "tool_choice" not in body, "'tool_choice' is only allowed with 'tools'")
        require(body.get("stream") or "stream_options" not in body, "'stream_options' is only allowed with 'stream'")
        unanswered = []
        for message in body["messages"]:
            if message["role"] == "tool":
                require(message["tool_call_id"] in unanswered, "A message with role 'tool' must answer a call")
                unanswered.remove(message["tool_call_id"])
                continue
            require(not unanswered, "Each of an assistant message's 'tool_calls' must be followed by its result")
            unanswered = [call["id"] for call in message.get("tool_calls", ())]
            if unanswered:
                require(unanswered[0] in self.issued, "Unknown id in 'tool_calls'")
                self.check_returned(message, self.issued[unanswered[0]])

    def check_returned(self, message, issued):
        """Compare an assistant message in a request with the one that the provider sent."""
        require(message.keys() <= issued.keys(), f"Unknown message fields: {message.keys() - issued.keys()}")

    def finish(self, message, body):
        """Add what the provider puts on an assistant message."""

    def deltas(self, message):
        """The message in the pieces in which the provider streams it."""
        yield {"role": "assistant", "content": ""}
        for name, value in message.items():
            if name not in ("role", "tool_calls") and value:
                yield from ({name: piece} for piece in (halves(value) if isinstance(value, str) else [value]))
        for index, call in enumerate(message.get("tool_calls", ())):
            yield {"tool_calls": [call | {"index": index, "function": call["function"] | {"arguments": ""}}]}
            for piece in halves(call["function"]["arguments"]):
                yield {"tool_calls": [{"index": index, "function": {"arguments": piece}}]}

    def chunks(self, message, finish_reason):
        for delta in self.deltas(message):
            yield {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]}
        yield {"choices": [{"index": 0, "delta": {}, "finish_reason": finish_reason}]}

    def error(self, refusal):
        return web.json_response({"error": {"message": str(refusal)} | refusal.details}, status=refusal.status)

    def new_call_id(self):
        return f"call_{secrets.token_hex(8)}"

    async def _models(self, request):
        if self._rejects_key(request):
            return self.error(self._wrong_key())
        return web.json_response({"object": "list", "data": [{"id": self.model, "object": "model"} | self.listing]})

    def _wrong_key(self):
        return Refusal("Incorrect API key provided", 401)

    async def _complete(self, request):
        body = await request.json()
        try:
            if self._rejects_key(request):
                raise self._wrong_key()
            self.check(body)
            message, finish_reason = await self._generate(Call(body, dict(request.headers)))
        except Refusal as refusal:
            self.refusals.append(str(refusal))
            return self.error(refusal)
        if body.get("stream"):
            return event_stream(self.chunks(message, finish_reason))
        return web.json_response({"choices": [{"index": 0, "message": message, "finish_reason": finish_reason}]})

    async def _generate(self, call):
        self.calls.append(call)
        answer = await self._work(call)
        if isinstance(answer, Status):
            raise Refusal(answer.message, answer.code)
        message, finish_reason = as_message(answer)
        if "tool_calls" in message and ("tools" not in call.body or call.body.get("tool_choice") == "none"):
            message, finish_reason = as_message("I cannot use a tool now.")
        for tool_call in message.get("tool_calls", ()):
            del tool_call["index"]
            tool_call["id"] = self.new_call_id()
            self.issued[tool_call["id"]] = message
        self.finish(message, call.body)
        return message, finish_reason
