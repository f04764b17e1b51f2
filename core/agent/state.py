"""What a turn knows. Only journal ids are checkpointed: text lives in untracked channels, for one turn."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from typing import Annotated, TypedDict

from langchain_core.messages import BaseMessage
from langgraph.channels import UntrackedValue

from core.journal import Journal
from core.journal.records import Job, Message
from core.memory.recall import Memory, Query, Recall
from core.messages import Event
from core.models.chat import ChatModel
from core.models.priority import Priority
from core.results import Result

KEPT_TURNS = 20


@dataclass(frozen=True)
class Services:
    journal: Journal
    recall: Recall
    model: ChatModel | None
    priority: Priority
    recall_chars: int
    reply_tokens: int
    idle: timedelta


@dataclass(frozen=True)
class Turn:
    """LangGraph's runtime context. Whose memory is read, and for which room, is out of the model's reach."""

    services: Services
    job: Job
    asked: Message
    emit: Callable[[Event], None]

    def query(self, text: str) -> Query:
        asked = self.asked
        return Query(
            account_id=asked.account_id,
            here=asked.audience,
            text=text,
            now=asked.said_at,
            zone=asked.zone,
            budget=self.services.recall_chars,
            skip=[asked.id],
        )


class State(TypedDict, total=False):
    turns: list[int]
    history: Annotated[list[Message], UntrackedValue]
    names: Annotated[dict[int, str], UntrackedValue]
    memories: Annotated[list[Memory], UntrackedValue]
    steps: Annotated[list[BaseMessage], UntrackedValue]
    """The model's tool calls and their results."""
    sources: Annotated[frozenset[int], UntrackedValue]
    notes: Annotated[list[str], UntrackedValue]
    to_erase: Annotated[str, UntrackedValue]
    """The words of an erasure that the model proposes."""
    outcome: Annotated[str | Result, UntrackedValue]
    reply: Annotated[Message | None, UntrackedValue]
