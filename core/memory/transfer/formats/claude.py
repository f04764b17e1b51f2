"""Read the conversations of a Claude export."""

import re
from collections.abc import Sequence

from core.domain.errors import InputError
from core.memory.transfer.contents import ImportFormat, ParseOptions, Row, Skip
from core.memory.transfer.formats.base import ASSISTANT, USER, Fields, Reader, Turn, Turns, join_lines
from core.memory.transfer.formats.json_items import items_of
from core.memory.transfer.sources import Source

_SPEAKERS = {"human": USER, "user": USER, "assistant": ASSISTANT}
_ACCOUNT_ID = re.compile(r"[\da-f-]{36}")
_SEVERAL_ACCOUNTS = (
    "The export has the chats of several people. Add --speaker with the uuid that its users.json gives for one of them."
)
_TOOL_PLACEHOLDER = re.compile(r"(?:```\n)?This block is not supported on your current device yet\.(?:\n```)?")


def _matches(row: Row) -> bool:
    conversation = Fields(row.value)
    messages = conversation.children("chatmessages")[:1]
    return conversation.has("chatmessages", "uuid") or any(message.keyword("sender") == "human" for message in messages)


def _read(files: Sequence[Source], options: ParseOptions) -> Turns:
    chosen = _ACCOUNT_ID.fullmatch((options.speaker or "").lower())
    person = chosen[0] if chosen else ""
    for row in items_of(files):
        conversation = Fields(row.value)
        # A team's export has every member's chats.
        owner = conversation.child("account").keyword("uuid")
        person = person or owner
        if owner and owner != person:
            if not chosen:
                raise InputError(_SEVERAL_ACCOUNTS)
            yield Skip.OTHER_USER
            continue
        time = conversation.get("createdat", "updatedat")
        key = conversation.text("uuid", "createdat")
        messages = _kept_branch(conversation.children("chatmessages"))
        if not messages:
            yield Skip.EMPTY_CONVERSATION
        for message in messages:
            time = message.get("createdat") or time
            speaker = _SPEAKERS.get(message.keyword("sender"))
            yield Turn(row.place, time, speaker, _text(message), key, message.text("uuid")) if speaker else Skip.NOTICE
            yield from (Skip.ATTACHMENT for _ in message.items("attachments"))


def _kept_branch(messages: list[Fields]) -> list[Fields]:
    """Leave out what an edit or a retry replaced. Newer exports name each message's parent, but not the kept branch."""
    if not messages or not all(message.text("parentmessageuuid") for message in messages[1:]):
        return messages
    by_id, parents = {m.text("uuid"): m for m in messages}, {m.text("parentmessageuuid") for m in messages}
    if parents.isdisjoint(by_id):
        return messages
    leaves = [key for key in reversed(by_id) if key not in parents]
    key = max(leaves, key=lambda leaf: by_id[leaf].text("createdat"), default="")
    branch = []
    while key in by_id:
        branch.append(by_id.pop(key))
        key = branch[-1].text("parentmessageuuid")
    return branch[::-1]


def _text(message: Fields) -> str:
    """Prefer the parts, because `text` can be empty, or can have the model's thinking mixed in."""
    parts = message.children("content")
    spoken = join_lines(*(part.text("text") for part in parts if part.keyword("type") in ("text", "voice_note")))
    has_thinking = any(part.keyword("type") == "thinking" for part in parts)
    return _TOOL_PLACEHOLDER.sub("", spoken or ("" if has_thinking else message.text("text", "content"))).strip()


READER = Reader(ImportFormat.CLAUDE, _read, _matches)
