"""Parse a ChatGPT export. Each conversation is a tree, of which only the branch that the person kept is read."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from core.domain.errors import InputError
from core.memory.transfer import limits
from core.memory.transfer.contents import ImportFormat, ParsedFile, ParseOptions, Row
from core.memory.transfer.formats.rows import normalize_key
from core.memory.transfer.formats.transcript import TranscriptTurn, parse_turns

_TEXT_CONTENT_TYPES = ("text", "multimodal_text")
_CITATION = re.compile(r" ?\ue200(?!entity)[^\ue200\ue201]*\ue201|【[^【】†]*†[^【】]*】")
_ENTITY = re.compile(r'\ue200entity\ue202\["[^"]*", ?"([^"]*)"[^\ue200\ue201]*\ue201')
_MARKUP_CHARACTERS = re.compile("[\ue200-\ue206]")


def is_chatgpt_conversation(value: Any) -> bool:
    fields = _fields(value)
    return "mapping" in fields and (
        "currentnode" in fields or any("parent" in _fields(node) for node in _as_dict(fields["mapping"]).values())
    )


def parse_chatgpt(rows: Iterable[Row], options: ParseOptions) -> ParsedFile:
    turns: list[TranscriptTurn] = []
    for number, row in enumerate(rows, 1):
        turns += _turns(f"Conversation {number}", _fields(row.value))
        limits.check_count(len(turns))
    return parse_turns(ImportFormat.CHATGPT, turns, replace(options, speaker=None, own_names=()))


def _turns(place: str, conversation: Mapping[str, Any]) -> Iterator[TranscriptTurn]:
    branch = _kept_branch(place, conversation)
    time = conversation.get("createtime") or conversation.get("updatetime")
    key = str(conversation.get("conversationid") or conversation.get("id") or time)[: limits.MAX_ID_CHARS]
    for node_id, message in branch:
        time = message.get("createtime") or time
        role = _lowercase(_fields(message.get("author")).get("role"))
        content = _fields(message.get("content"))
        if (
            role in ("user", "assistant")
            and _was_shown(message)
            and _lowercase(content.get("contenttype")) in _TEXT_CONTENT_TYPES
        ):
            text = _message_text(content.get("parts"))
            if text or role == "user":  # An empty reply marks a tool call.
                yield TranscriptTurn(place, time, role, text, key, node_id[: limits.MAX_ID_CHARS])


def _kept_branch(place: str, conversation: Mapping[str, Any]) -> list[tuple[str, Mapping[str, Any]]]:
    if not isinstance(conversation.get("mapping"), dict):
        raise _damaged(place, "has no mapping of messages")
    nodes = {key: _fields(node) for key, node in conversation["mapping"].items()}
    node_id = conversation.get("currentnode") or _newest_leaf(nodes)
    branch: dict[str, Mapping[str, Any]] = {}
    while node_id:
        if not isinstance(node_id, str) or node_id not in nodes or node_id in branch:
            raise _damaged(place, "has a broken chain of messages")
        branch[node_id] = _fields(nodes[node_id].get("message"))
        node_id = nodes[node_id].get("parent")
    return list(reversed(branch.items()))


def _newest_leaf(nodes: Mapping[str, Mapping[str, Any]]) -> str | None:
    def created_at(key: str) -> float:
        time = _fields(nodes[key].get("message")).get("createtime")
        return time if isinstance(time, int | float) else 0

    parents = {str(node.get("parent")) for node in nodes.values()}
    leaves = [key for key in reversed(list(nodes)) if key not in parents]
    return max(leaves or nodes, key=created_at, default=None)


def _was_shown(message: Mapping[str, Any]) -> bool:
    """False for a tool call, the model's reasoning, and the person's custom instructions."""
    return (
        _lowercase(message.get("recipient")) in ("", "all")
        and _lowercase(message.get("channel")) in ("", "final")
        and not _fields(message.get("metadata")).get("isvisuallyhiddenfromconversation")
    )


def _message_text(parts: Any) -> str:
    """Join the text of a message's parts. A part is text, an image, or a recording with its transcription."""
    part_list = parts if isinstance(parts, list) else [parts]
    texts = (part if isinstance(part, str) else _fields(part).get("text") for part in part_list)
    text = "\n".join(text for text in texts if isinstance(text, str))
    return _MARKUP_CHARACTERS.sub("", _CITATION.sub("", _ENTITY.sub(r"\1", text))).strip()


def _fields(value: Any) -> dict[str, Any]:
    return {normalize_key(key): field for key, field in _as_dict(value).items()}


def _as_dict(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _lowercase(value: Any) -> str:
    return str(value or "").strip().lower()


def _damaged(place: str, problem: str) -> InputError:
    return InputError(f"{place} of the ChatGPT export {problem}. Take it out of the file, or export again.")
