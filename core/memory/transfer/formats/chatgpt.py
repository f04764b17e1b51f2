"""Read a ChatGPT export. Each conversation is a tree, of which only the branch that the person kept is read."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from core.memory.transfer.contents import ImportFormat, ParseOptions, Row, Skip
from core.memory.transfer.formats.base import ASSISTANT, USER, Fields, Reader, Turn, Turns
from core.memory.transfer.formats.json_items import items_of
from core.memory.transfer.sources import Source

_TEXT_CONTENT_TYPES = ("text", "multimodal_text")
_CITATION = re.compile(r" ?\ue200(?!entity)[^\ue200\ue201]*\ue201|【[^【】†]*†[^【】]*】")
_ENTITY = re.compile(r'\ue200entity\ue202\["[^"]*", ?"([^"]*)"[^\ue200\ue201]*\ue201')
_MARKUP_CHARACTERS = re.compile("[\ue200-\ue206]")


def _matches(row: Row) -> bool:
    conversation = Fields(row.value)
    return conversation.has("mapping") and (
        conversation.has("currentnode")
        or conversation.has("title", "createtime")
        or any(node.child("message").has("author") for node in _nodes(conversation).values())
    )


def _read(files: Sequence[Source], options: ParseOptions) -> Turns:
    for row in items_of(files):
        conversation = Fields(row.value)
        nodes = _nodes(conversation)
        branch = _kept_branch(nodes, conversation.text("currentnode"))
        if branch is None:
            yield Skip.DAMAGED_CONVERSATION
        else:
            yield from list(_turns(row.place, conversation, branch)) or [Skip.EMPTY_CONVERSATION]


def _turns(place: str, conversation: Fields, branch: Mapping[str, Fields]) -> Turns:
    time = conversation.get("createtime", "updatetime")
    key = str(conversation.get("conversationid", "id") or time)
    for node_id, message in branch.items():
        time = message.get("createtime") or time
        role, content = message.child("author").keyword("role"), message.child("content")
        if role in (USER, ASSISTANT) and _was_shown(message) and content.keyword("contenttype") in _TEXT_CONTENT_TYPES:
            text = _message_text(content.get("parts"))
            if text or role == USER:  # An empty reply marks a tool call.
                yield Turn(place, time, role, text, key, node_id)


def _nodes(conversation: Fields) -> dict[str, Fields]:
    mapping = conversation.get("mapping")
    return {key: Fields(node) for key, node in mapping.items()} if isinstance(mapping, dict) else {}


def _kept_branch(nodes: Mapping[str, Fields], current: str) -> dict[str, Fields] | None:
    """Return the messages from the root to the current node by id, or None if that chain is broken."""
    node_id = current if current in nodes else _newest_leaf(nodes)
    branch: dict[str, Fields] = {}
    while node_id:
        if node_id not in nodes or node_id in branch:
            return None
        branch[node_id] = nodes[node_id].child("message")
        node_id = nodes[node_id].text("parent")
    return dict(reversed(branch.items()))


def _newest_leaf(nodes: Mapping[str, Fields]) -> str:
    def created_at(key: str) -> float:
        time = nodes[key].child("message").get("createtime")
        return time if isinstance(time, int | float) else 0

    parents = {node.text("parent") for node in nodes.values()}
    leaves = [key for key in reversed(list(nodes)) if key not in parents]
    return max(leaves or nodes, key=created_at, default="")


def _was_shown(message: Fields) -> bool:
    """False for a tool call, the model's reasoning, and the person's custom instructions."""
    return (
        message.keyword("recipient") in ("", "all")
        and message.keyword("channel") in ("", "final")
        and not message.child("metadata").get("isvisuallyhiddenfromconversation")
    )


def _message_text(parts: Any) -> str:
    """Join the text of a message's parts. A part is text, an image, or a recording with its transcription."""
    part_list = parts if isinstance(parts, list) else [parts]
    texts = (part if isinstance(part, str) else Fields(part).get("text") for part in part_list)
    text = "\n".join(text for text in texts if isinstance(text, str))
    return _MARKUP_CHARACTERS.sub("", _CITATION.sub("", _ENTITY.sub(r"\1", text))).strip()


READER = Reader(ImportFormat.CHATGPT, _read, _matches)
