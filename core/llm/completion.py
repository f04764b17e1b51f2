"""Assemble the assistant's message from a Chat Completions response, streamed or whole.

Every field is kept, known or not. Providers put signatures and reasoning on a message that calls tools, and refuse the
next request unless they come back. LangChain's `ChatOpenAI` drops such fields, which is why it is not used here.
"""

import json
import re
import secrets
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from langchain_core.messages import ToolCall

from core.llm.failures import ErrorInBody
from core.llm.requests import Json

_TEXT_FIELD = re.compile(r"content|refusal|text|summary|reasoning|thinking|thought|(reasoning|thinking)_(content|text)")
_TEXT_PARTS = ("text", "thinking", "reasoning.text", "reasoning.summary")
_JSON_STRING = re.compile(r'"(?:[^"\\]|\\.?)*+(?:"|\Z)', re.DOTALL)
_DECODER = json.JSONDecoder(strict=False)


@dataclass
class Completion:
    """A model's response, built up from one or more chunks."""

    fields: Json = field(default_factory=dict)
    """The message's fields other than its role and its tool calls."""
    text: str = ""
    """The content, which may still hold reasoning in tags."""
    finish_reason: str = ""
    tokens: int = 0
    """The prompt's and the answer's tokens, if the server reports them."""
    output_tokens: int = 0
    received_chars: int = 0
    """The characters of text, reasoning and arguments that have arrived."""
    has_choice: bool = False
    _calls: list[Json] = field(default_factory=list)
    _calls_by_index: dict[int, Json] = field(default_factory=dict)

    @property
    def is_cut(self) -> bool:
        """Whether the output stopped early. Some servers report `tool_calls` even for a call that they cut off."""
        if self.finish_reason in ("length", "max_tokens", "model_length"):
            return True
        return self.has_tool_calls and _is_truncated_json(self._calls[-1]["function"]["arguments"])

    @property
    def has_tool_calls(self) -> bool:
        return bool(self._calls)

    @property
    def is_last_call_complete(self) -> bool:
        objects, rest = _split_json_objects(self._calls[-1]["function"]["arguments"])
        return bool(objects) and not rest

    @property
    def is_filtered(self) -> bool:
        return self.finish_reason.startswith(("content_filter", "safety", "prohibited_content"))

    @property
    def refusal(self) -> str:
        return str(self.fields.get("refusal") or "")

    def mark_cut(self) -> None:
        self.finish_reason = "length"

    def add(self, chunk: Json) -> None:
        """Add a chunk of a stream, or a whole response."""
        choice = (chunk.get("choices") or [{}])[0]
        if error := chunk.get("error") or choice.get("error"):
            raise ErrorInBody(error)
        if usage := chunk.get("usage"):  # Some servers put a running total into every chunk.
            summed = (usage.get("prompt_tokens") or 0) + (usage.get("completion_tokens") or 0)
            self.tokens = max(0, usage.get("total_tokens") or 0, summed)
            # Some servers count reasoning only in the total.
            prompt_tokens = usage.get("prompt_tokens") or usage.get("input_tokens")
            self.output_tokens = max(0, self.tokens - prompt_tokens) if prompt_tokens else 0
        if not choice or choice.get("index"):
            return
        self.has_choice = True
        self.finish_reason = (choice.get("finish_reason") or self.finish_reason).lower()
        if self.finish_reason == "error":
            raise ErrorInBody({})
        is_fragment = choice.get("delta") is not None
        if is_fragment and len(choice["delta"]) == 1 and self._add_plain_text(choice["delta"].get("content")):
            return
        delta = dict(choice["delta"] if is_fragment else choice.get("message") or {})
        delta.pop("role", None)
        for call in delta.pop("tool_calls", None) or ():
            self._add_call(dict(call), is_fragment)
        if is_fragment and not delta.get("content"):
            delta.pop("content", None)
        self.text += _text_of(delta.get("content"))
        self.received_chars += sum(
            len(str(value)) for name, value in delta.items() if value and _TEXT_FIELD.fullmatch(name)
        )
        _merge(self.fields, delta)

    def message(self) -> Json:
        """Return the message as it is sent back to the provider, with one JSON object and one id for each call."""
        calls: list[Json] = []
        for call in self._calls:
            first, *extra_objects = _argument_objects(call["function"]["arguments"])
            calls.append(call | {"function": call["function"] | {"arguments": first}})
            name = call["function"]["name"]
            calls += ({"function": {"name": name, "arguments": arguments}} for arguments in extra_objects)
        ids: set[str] = set()
        for call in calls:
            if not call.get("id") or call["id"] in ids:
                call["id"] = secrets.token_hex(5)[:9]  # Mistral's templates take exactly nine letters or digits.
            ids.add(call["id"])
            call.setdefault("type", "function")
        return {"role": "assistant", "content": None} | self.fields | ({"tool_calls": calls} if calls else {})

    def _add_plain_text(self, content: object) -> bool:
        """A short way for nearly every chunk of a stream, which only continues the text."""
        if not (isinstance(content, str) and isinstance(self.fields.get("content"), str)):
            return False
        self.text += content
        self.fields["content"] += content
        self.received_chars += len(content)
        return True

    def _add_call(self, fragment: Json, is_fragment: bool) -> None:
        index, call_id = fragment.pop("index", None), fragment.pop("id", None)
        function = dict(fragment.pop("function", None) or {})
        name, arguments = function.pop("name", None) or "", function.pop("arguments", None) or ""
        arguments = arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False)
        call = self._continued_call(index, call_id, name, arguments) if is_fragment else None
        if call is None:
            call = {"function": {"name": "", "arguments": ""}}
            self._calls.append(call)
        if index is not None:
            self._calls_by_index[index] = call
        call["id"] = call.get("id") or call_id
        if name != call["function"]["name"]:
            call["function"]["name"] += name
        call["function"]["arguments"] += arguments
        _merge(call, fragment | {"function": function})
        self.received_chars += len(arguments) + 1

    def _continued_call(self, index: int | None, call_id: str | None, name: str, arguments: str) -> Json | None:
        """Find the call that a fragment continues. Servers omit or repeat indexes and ids, so neither is enough."""
        if index is not None:
            call = self._calls_by_index.get(index)
        else:
            same_id = [earlier for earlier in self._calls if call_id and earlier["id"] == call_id]
            call = (same_id or self._calls)[-1] if self._calls else None
        if call is None or not name:
            return call
        if call_id and call["id"] and call_id != call["id"]:
            return None
        so_far = call["function"]
        if so_far["name"] and name != so_far["name"] and so_far["arguments"]:
            return None
        starts_new_object = arguments.lstrip().startswith("{") and _is_json(so_far["arguments"])
        return None if starts_new_object else call


def tool_calls_of(message: Json) -> list[ToolCall]:
    return [
        ToolCall(id=call["id"], name=call["function"]["name"], args=_DECODER.decode(call["function"]["arguments"]))
        for call in message.get("tool_calls", ())
    ]


def _argument_objects(arguments: str) -> list[str]:
    """Return the distinct argument objects. Invalid arguments become `{}`, so that the tool says what it needs."""
    objects, _ = _split_json_objects(arguments)
    non_empty = [text for text in objects if text[1:-1].strip()]
    return list(dict.fromkeys(non_empty)) or ["{}"]


def _split_json_objects(text: str) -> tuple[list[str], str]:
    """Split `{…}{…}`, as servers send two calls under one id, into the objects and the text that is left over."""
    objects, rest = [], text.strip()
    with suppress(ValueError, RecursionError):
        while rest.startswith("{"):
            _, end = _DECODER.raw_decode(rest)
            objects.append(rest[:end])
            rest = rest[end:].lstrip(", \r\n\t")
    return objects, rest


def _is_truncated_json(text: str) -> bool:
    """Whether a text ends with a JSON object that was begun but never closed."""
    _, rest = _split_json_objects(text)
    if not rest.startswith("{"):
        return False
    outside_strings = _JSON_STRING.sub("", rest)
    return outside_strings.count("{") > outside_strings.count("}")


def _is_json(text: str) -> bool:
    try:
        _DECODER.decode(text)
    except (ValueError, RecursionError):
        return False
    return True


def _text_of(content: Any) -> str:
    if isinstance(content, list):
        return "".join(part.get("text") or "" for part in content if part.get("type") == "text")
    return content or ""


def _merge(target: Json, fragment: Json) -> None:
    for name, value in fragment.items():
        if value is not None:
            target[name] = _join_field(name, target[name], value) if name in target else value


def _join_field(name: str, old: Any, new: Any) -> Any:
    """Join two chunks of one field. Text is concatenated, and any other value that is repeated is kept once."""
    if isinstance(old, dict) and isinstance(new, dict):
        _merge(old, new)
        return old
    if isinstance(old, str) and isinstance(new, str):
        return old if old == new and not _TEXT_FIELD.fullmatch(name) else old + new
    if isinstance(old, list) or isinstance(new, list):
        parts = _as_parts(old)
        for part in _as_parts(new):
            if parts and _is_same_block(parts[-1], part):
                _merge(parts[-1], part)
            else:
                parts.append(part)
        return parts
    return new


def _as_parts(value: Any) -> list[Any]:
    if isinstance(value, list):
        return value
    return [{"type": "text", "text": value}] if value else []


def _is_same_block(last: Any, part: Any) -> bool:
    """Whether two entries of a list belong to the same block of text. A signature ends a block."""
    if not (isinstance(last, dict) and isinstance(part, dict)) or last.get("signature"):
        return False
    same_id = not (last.get("id") and part.get("id")) or last["id"] == part["id"]
    same_place = last.get("type") == part.get("type") and last.get("index") == part.get("index")
    return same_id and same_place and last.get("type") in _TEXT_PARTS
