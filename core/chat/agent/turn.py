"""What a turn is given. Whose memory is read, and for which room, is out of the model's reach."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta

from core.chat.adapter import Event, Outlet
from core.chat.agent.web import WebSearchClient
from core.config.settings import Naming
from core.domain.records import Job, Message
from core.llm.chat import ChatModel
from core.llm.scheduler import RequestScheduler
from core.memory.recall import Query, Recall
from core.storage.budgets import Budgets
from core.storage.journal import Journal


@dataclass(frozen=True)
class Services:
    journal: Journal
    recall: Recall
    model: ChatModel | None
    priority: RequestScheduler
    budgets: Budgets
    web: WebSearchClient | None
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
