"""A command as it was typed: by whom, where and when."""

from dataclasses import dataclass
from datetime import datetime

from core.agent.graph import Agent
from core.audience import ONLY_THE_PERSON, Audience, RoomKind
from core.journal import Journal
from core.journal.records import Job
from core.memory.recall import Recall


@dataclass(frozen=True, kw_only=True)
class Request:
    journal: Journal
    recall: Recall
    agent: Agent
    id: str
    account_id: int
    conversation: str
    audience: Audience
    text: str
    time: datetime
    zone: str
    link: str
    can_whisper: bool

    @classmethod
    def of(cls, job: Job, agent: Agent) -> "Request":
        command = dict(job.payload["command"])
        number, space, kind = command.pop("audience")
        return cls(
            journal=agent.services.journal,
            recall=agent.services.recall,
            agent=agent,
            id=job.payload["id"],
            account_id=job.account_id,
            conversation=job.lane,
            audience=Audience(number, space, RoomKind(kind)),
            time=datetime.fromisoformat(command.pop("time")),
            **command,
        )

    @property
    def readers(self) -> Audience:
        """Who sees a private result."""
        return ONLY_THE_PERSON if self.can_whisper else self.audience
