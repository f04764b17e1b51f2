"""What a turn is given. Whose memory is read, and for which room, is out of the model's reach."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta

from core.agent.web import Web
from core.journal import Journal
from core.journal.records import Job, Message
from core.memory.recall import Query, Recall
from core.messages import Event, Outlet
from core.models.chat import ChatModel
from core.models.priority import Priority
from core.naming import Naming
from core.operating.budgets import Budgets


@dataclass(frozen=True)
class Services:
    journal: Journal
    recall: Recall
    model: ChatModel | None
    priority: Priority
    budgets: Budgets
    web: Web | None
    naming: Naming
    recall_chars: int
    reply_tokens: int
    idle: timedelta


@dataclass(frozen=True)
class Turn:
    """LangGraph's runtime context."""

    services: Services
    outlet: Outlet
    job: Job
    asked: Message
    emit: Callable[[Event], None]

    def query(self, text: str) -> Query:
        asked = self.asked
        return Query(
            account_id=asked.account_id,
            here=asked.audience,
            room=asked.audience,
            text=text,
            now=asked.said_at,
            zone=asked.zone,
            budget=self.services.recall_chars,
            skip=[asked.id],
        )
