"""A loopback Chat Completions server that sends the responses that a test gives it, byte for byte."""

import inspect
import json
from dataclasses import dataclass, field

from aiohttp import web
from langchain_core.messages import HumanMessage
from pydantic import BaseModel

from core.llm.chat import ChatModel
from core.llm.endpoint import Endpoint

HELLO = [HumanMessage("hello")]
TOOLS = [{"type": "function", "function": {"name": "look_up", "parameters": {"type": "object"}}}]


class Town(BaseModel):
    town: str


def delta(finish=None, **said):
    return {"choices": [{"index": 0, "delta": said, "finish_reason": finish}]}


def call(arguments, name=None, **more):
    return delta(tool_calls=[{"function": {"name": name, "arguments": arguments}} | more])


def stream(*chunks, end="data: [DONE]\n\n"):
    events = "".join(f"data: {json.dumps(chunk)}\n\n" for chunk in chunks)
    return web.Response(text=f": keep-alive\n\n{events}{end}", content_type="text/event-stream")


def whole(finish="stop", **said):
    return web.json_response({"choices": [{"message": said | {"role": "assistant"}, "finish_reason": finish}]})


def status(code, message="No", headers=None):
    return web.json_response({"error": {"message": message}}, status=code, headers=headers)


@dataclass
class Wire:
    responses: list = field(default_factory=list)
    requests: list = field(default_factory=list)
    drafts: list = field(default_factory=list)
    endpoint: Endpoint = None
    chat: ChatModel = None

    async def respond(self, request):
        self.requests.append(await request.json())
        response = self.responses.pop(0)
        if response is None:
            request.transport.abort()
            return web.Response()
        return await response(request) if inspect.iscoroutinefunction(response) else response

    async def answer(self, *responses, prompt=HELLO):
        self.responses += responses
        return await self.chat.answer(prompt, TOOLS, 100, self.drafts.append)

    async def extract(self, *responses):
        self.responses += responses
        return await self.chat.extract(HELLO, Town)
