"""A Chat Completions server on loopback, whose answers are derived from the prompts that it gets.

It runs in a thread of its own, so tests with and without an event loop can use it:

    with ScriptedModel() as model:
        model.reply = lambda call: "**hi**"       # the default repeats the recalled memories
        ...run Whilom with model.env...
        assert "secret" not in model.reply_to("what do you know?").prompt
"""

import asyncio
import contextlib
import json
import re
import threading
import zlib
from dataclasses import dataclass

from aiohttp import web

from tests.support import extractor


def text_of(message):
    content = message.get("content") or ""
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in content)


@dataclass
class Call:
    body: dict
    headers: dict

    @property
    def prompt(self):
        """All the text that the model was given."""
        return "\n".join(map(text_of, self.body["messages"]))

    @property
    def images(self):
        contents = (m["content"] for m in self.body["messages"] if isinstance(m.get("content"), list))
        return [part["image_url"]["url"] for content in contents for part in content if "image_url" in part]

    @property
    def said(self):
        """The last message of a person."""
        return next(text_of(m) for m in reversed(self.body["messages"]) if m["role"] == "user").split("\n\n")[-1]

    @property
    def memories(self):
        """All that was recalled, in the profile or not."""
        return [
            *self.section("profile"),
            *self.section("memories"),
            *self.section("channels"),
            *self.section("instructions"),
        ]

    def section(self, tag):
        block = re.search(rf"<{tag}>\n(.*?)\n</{tag}>", self.prompt, re.DOTALL)
        return [json.loads(line) for line in block[1].splitlines()] if block else []

    @property
    def tool_results(self):
        return [message["content"] for message in self.body["messages"] if message["role"] == "tool"]

    @property
    def shape(self):
        """The name of the JSON that an extraction asks for, in a parameter or only in its prompt. None for a reply."""
        if given := self.body.get("response_format", {}).get("json_schema"):
            return given["name"].removesuffix("WithFields")
        instructions = text_of(self.body["messages"][0])
        if "Answer in JSON" not in instructions:
            return None
        if '"keywords"' in instructions:
            return "Translation"
        return "Proposal" if '"add"' in instructions else "Endings"

    @property
    def turns(self):
        """The turns that an extraction shows."""
        return extractor.turns_in(self.prompt)


@dataclass
class Tool:
    """What `reply` returns to call a tool."""

    name: str
    arguments: dict


@dataclass
class Status:
    """What `reply`, `extraction` or `intercept` returns to answer with an HTTP error."""

    code: int
    message: str = "scripted failure"


@dataclass
class CutOff:
    """Text that ends with `finish_reason: length`."""

    text: str


def repeat_memories(call):
    remembered = "; ".join(memory["text"] for memory in call.memories)
    return f"I remember: {remembered}" if remembered else "I know nothing about that."


def extract(call):
    if call.shape == "Translation":
        return json.dumps({"keywords": []})
    return json.dumps(extractor.answer(call.shape, call.prompt), ensure_ascii=False)


def extract_reading(call, pronoun, name):
    """Like `extract`, but it takes the pronoun for that name, which the new messages need not have."""
    known, heading, turns = call.prompt.rpartition("Messages:\n")
    turns = re.sub(rf"\b{pronoun}\b", name, turns)
    answer = extractor.answer(call.shape, known + heading + turns)
    said = {turn.number: turn.text for turn in call.turns}
    for item in [*answer.get("add", []), *answer["end"]]:
        if item["quote"] not in said[item["message"]]:
            item["quote"] = item["quote"].replace(name, pronoun)
    return json.dumps(answer, ensure_ascii=False)


class ScriptedModel:
    path = "/v1"

    def __init__(self):
        self.port = 0
        self.extracting = 0
        """How many extractions it is working on."""
        self.reset()

    def reset(self):
        self.calls = []
        self.reply = repeat_memories
        """Call -> text, Tool, Status or CutOff. It may be async, to hold an answer back."""
        self.extraction = extract
        self.intercept = lambda call: None
        """Sees every request first. Anything but None is the answer."""
        self.reply_seconds = 0
        self.extraction_seconds = 0
        self.one_at_a_time = False
        self.finishes_abandoned = False
        """Whether it works on at a request whose client has gone."""
        self.streams = True
        self.stream_seconds = 0
        """How long a streamed answer takes from its first words to its last."""
        self.chunk_chars = 40
        self.models = ["scripted"]
        self.transcript = Status(404)
        """What the speech API answers: text or a `Status`."""
        self.recordings = []
        self.key = None
        self.usage = None
        """The tokens that it reports for each request, if any."""

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}{self.path}"

    @property
    def env(self):
        return {"OPENAI_BASE_URL": self.url}

    @property
    def replies(self):
        return [call for call in self.calls if not call.shape]

    @property
    def extractions(self):
        return [call for call in self.calls if call.shape]

    def reply_to(self, words):
        """The last request for an answer to a message with these words."""
        return next(call for call in reversed(self.replies) if words in call.said)

    def __enter__(self):
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def start(self):
        """Listen, on the same port as before."""
        asyncio.run_coroutine_threadsafe(self._start(), self._loop).result()

    def stop(self):
        if self._runner:
            asyncio.run_coroutine_threadsafe(self._stop(), self._loop).result()
        self._runner = None

    async def _start(self):
        self._turn = asyncio.Lock()
        app = web.Application(client_max_size=2**24)
        self._add_routes(app.router)
        # As llama.cpp and Ollama do, it drops a request whose client has gone.
        self._runner = web.AppRunner(app, handler_cancellation=True, shutdown_timeout=0.1, access_log=None)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", self.port).start()
        self.port = self._runner.addresses[0][1]

    def _add_routes(self, router):
        router.add_get(f"{self.path}/models", self._models)
        router.add_post(f"{self.path}/chat/completions", self._complete)
        router.add_post(f"{self.path}/embeddings", self._embed)
        router.add_post(f"{self.path}/audio/transcriptions", self._transcribe)

    async def _transcribe(self, request):
        form = await request.post()
        with form["file"].file as audio:
            self.recordings.append((form["model"], form["file"].filename, audio.read()))
        return (
            error(self.transcript)
            if isinstance(self.transcript, Status)
            else web.json_response({"text": self.transcript})
        )

    async def _stop(self):
        await self._runner.cleanup()
        abandoned = asyncio.all_tasks() - {asyncio.current_task()}
        for task in abandoned:
            task.cancel()
        await asyncio.gather(*abandoned, return_exceptions=True)

    def _rejects_key(self, request):
        return self.key and request.headers["Authorization"] != f"Bearer {self.key}"

    async def _models(self, request):
        if self._rejects_key(request):
            return error(Status(401, "Incorrect API key provided"))
        return web.json_response({"object": "list", "data": [{"id": name, "object": "model"} for name in self.models]})

    async def _embed(self, request):
        """A bag of hashed words."""
        rows = []
        for text in (await request.json())["input"]:
            rows.append([0.01] * 64)
            for word in re.findall(r"\w+", text.lower()):
                rows[-1][zlib.crc32(word.encode()) % 64] += 1
        return web.json_response({"data": [{"index": at, "embedding": row} for at, row in enumerate(rows)]})

    async def _complete(self, request):
        if self._rejects_key(request):
            return error(Status(401, "Incorrect API key provided"))
        call = Call(await request.json(), dict(request.headers))
        self.calls.append(call)
        answer = await (asyncio.shield(self._work(call)) if self.finishes_abandoned else self._work(call))
        if isinstance(answer, Status):
            return error(answer)
        message, finish = as_message(answer)
        head = {"id": "scripted", "created": 0, "model": call.body["model"]}
        if self.usage and (not call.body.get("stream") or call.body.get("stream_options")):
            head["usage"] = {"prompt_tokens": self.usage - 1, "completion_tokens": 1, "total_tokens": self.usage}
        if not (call.body.get("stream") and self.streams):
            choice = {"index": 0, "message": message, "finish_reason": finish}
            return web.json_response(head | {"object": "chat.completion", "choices": [choice]})
        text, size = message["content"], self.chunk_chars
        deltas = [message | {"content": ""}, *({"content": text[at : at + size]} for at in range(0, len(text), size))]
        choices = [{"index": 0, "delta": delta, "finish_reason": None} for delta in deltas]
        choices.append({"index": 0, "delta": {}, "finish_reason": finish})
        events = [json.dumps(head | {"object": "chat.completion.chunk", "choices": [choice]}) for choice in choices]
        lines = [f"data: {event}\n\n" for event in [*events, "[DONE]"]]
        if not self.stream_seconds:
            return web.Response(text="".join(lines), content_type="text/event-stream")
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)
        started = self._loop.time()
        for count, line in enumerate(lines, 1):
            await response.write(line.encode())
            if (ahead := started + self.stream_seconds * count / len(lines) - self._loop.time()) > 0:
                await asyncio.sleep(ahead)
        return response

    async def _work(self, call):
        async with self._turn if self.one_at_a_time else contextlib.nullcontext():
            answer = self.intercept(call)
            if answer is None:
                self.extracting += bool(call.shape)
                try:
                    await asyncio.sleep(self.extraction_seconds if call.shape else self.reply_seconds)
                finally:
                    self.extracting -= bool(call.shape)
                answer = (self.extraction if call.shape else self.reply)(call)
            return await answer if asyncio.iscoroutine(answer) else answer


def as_message(answer):
    if isinstance(answer, Tool):
        function = {"name": answer.name, "arguments": json.dumps(answer.arguments)}
        calls = [{"index": 0, "id": "call_1", "type": "function", "function": function}]
        return {"role": "assistant", "content": "", "tool_calls": calls}, "tool_calls"
    if isinstance(answer, CutOff):
        return {"role": "assistant", "content": answer.text}, "length"
    return {"role": "assistant", "content": answer}, "stop"


def error(status):
    return web.json_response({"error": {"message": status.message, "type": "error"}}, status=status.code)
