"""What a turn knows. Only journal ids are checkpointed: text lives in untracked channels, for one turn."""

from typing import Annotated, TypedDict

from langchain_core.messages import BaseMessage
from langgraph.channels import UntrackedValue

from core.chat.agent.external import ExternalContext
from core.chat.agent.web import WebPage
from core.chat.results import Result
from core.domain.records import Message, MessageKind
from core.memory.recall import Memory

MAX_HISTORY_MESSAGES = 20
MAX_TURNS = 30
"""Old turns are dropped ten at a time, because each drop changes the prompt's beginning and so misses the cache."""


class State(TypedDict, total=False):
    turns: list[int]
    history: Annotated[list[Message], UntrackedValue]
    names: Annotated[dict[int, str], UntrackedValue]
    memories: Annotated[list[Memory], UntrackedValue]
    material: Annotated[ExternalContext, UntrackedValue]
    steps: Annotated[list[BaseMessage], UntrackedValue]
    """The model's tool calls and their results."""
    sources: Annotated[frozenset[int], UntrackedValue]
    pages: Annotated[list[WebPage], UntrackedValue]
    notes: Annotated[list[str], UntrackedValue]
    """Notes that the model wants to save, and that the person has to confirm first."""
    to_erase: Annotated[str, UntrackedValue]
    """The words of an erasure that the model proposes."""
    remarks: Annotated[list[Result], UntrackedValue]
    outcome: Annotated[str | Result, UntrackedValue]
    reply: Annotated[Message | None, UntrackedValue]


def has_untrusted_content(state: State) -> bool:
    """Whether words that are not the person's own may be steering the model, itself or through an earlier reply."""
    asker_only = len(state["names"]) == 1 and not any(turn.borrowed for turn in state["history"])
    others_notes = any(memory.kind == MessageKind.ROOM_NOTE for memory in state["memories"])
    return bool(state["material"] or state["pages"]) or others_notes or not asker_only
