"""Translate to and from OpenAI's Responses API, for models that accept tools only there."""

from collections.abc import Iterator

from core.llm.requests import Json

_OUTPUT_ITEMS = "output_items"
"""The field of an assistant message that holds the response's items, with their encrypted reasoning."""
_MIN_OUTPUT_TOKENS = 16


def from_chat_body(chat: Json) -> Json:
    """Convert a Chat Completions body for `/responses`. Unknown fields are passed on unchanged."""
    body: Json = {"store": False, "include": ["reasoning.encrypted_content"]} | chat
    body["input"] = [item for message in body.pop("messages") for item in _input_items(message)]
    body.pop("stream_options", None)
    if "tools" in body:
        # This API makes a schema strict by default, which would make every argument required.
        body["tools"] = [{"type": "function", "strict": False} | tool["function"] for tool in body["tools"]]
    for name in ("max_tokens", "max_completion_tokens"):
        if name in body:
            body["max_output_tokens"] = max(body.pop(name), _MIN_OUTPUT_TOKENS)
    for name, group, key in (("reasoning_effort", "reasoning", "effort"), ("verbosity", "text", "verbosity")):
        if name in body:
            body[group] = {key: body.pop(name)} | body.get(group, {})
    return body


def without_output_items(chat: Json) -> Json:
    """Remove the Responses API's items from a body, for a turn that has fallen back to Chat Completions."""
    messages = [
        {name: value for name, value in message.items() if name != _OUTPUT_ITEMS} for message in chat["messages"]
    ]
    return chat | {"messages": messages}


def as_chat_chunk(event: Json) -> Json:
    """Convert a streamed event, or a whole response, to a Chat Completions chunk."""
    match event.get("type"):
        case "response.output_text.delta":
            return {"choices": [{"delta": {"content": event["delta"]}}]}
        case "response.completed" | "response.incomplete" | "response.failed":
            return _last_chunk(event["response"], with_text=False)
        case "error":
            return {"error": event}
        case None:
            return _last_chunk(event, with_text=True)
    return {}


def _last_chunk(response: Json, *, with_text: bool) -> Json:
    if response.get("error"):
        return {"error": response["error"]}
    output = response["output"]
    parts = [part for item in output if item["type"] == "message" for part in item["content"]]
    calls = [
        {"index": index, "id": item["call_id"], "function": {"name": item["name"], "arguments": item["arguments"]}}
        for index, item in enumerate(output)
        if item["type"] == "function_call"
    ]
    delta = {
        "content": "".join(part.get("text", "") for part in parts) if with_text else "",
        "refusal": "".join(part.get("refusal", "") for part in parts) or None,
        "tool_calls": calls,
        _OUTPUT_ITEMS: output,
    }
    reason = (response.get("incomplete_details") or {}).get("reason") or "stop"
    choice = {"delta": delta, "finish_reason": "length" if reason == "max_output_tokens" else reason}
    return {"choices": [choice], "usage": response.get("usage")}


def _input_items(message: Json) -> Iterator[Json]:
    if message["role"] == "tool":
        yield {"type": "function_call_output", "call_id": message["tool_call_id"], "output": message["content"]}
    elif _OUTPUT_ITEMS in message:
        yield from message[_OUTPUT_ITEMS]
    elif "tool_calls" in message:
        for call in message["tool_calls"]:
            yield {"type": "function_call", "call_id": call["id"]} | call["function"]
    elif isinstance(message["content"], str):
        yield message
    else:
        yield message | {"content": [_input_part(part) for part in message["content"]]}


def _input_part(part: Json) -> Json:
    if part["type"] == "text":
        return {"type": "input_text", "text": part["text"]}
    return {"type": "input_image", "image_url": part["image_url"]["url"], "detail": "auto"}
