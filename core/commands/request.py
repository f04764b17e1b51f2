"""A command as it was typed: by whom, where and when."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from pydantic import TypeAdapter

from core.agent.graph import Agent
from core.audience import ONLY_THE_PERSON, Audience, RoomKind
from core.journal import Db, Journal, jobs
from core.journal.records import Fact, Job, Message
from core.memory.forget import Eraser
from core.memory.listing.items import Lister
from core.memory.listing.known import Asker, Known, Named, look_up, read_ids
from core.memory.recall import Query, Recall
from core.messages import Attachment, Fetch, Forwarded, Overheard
from core.results import Result

MOST_IDS = 500
_MOST_NAMED = 10


class Refusal(Exception):
    """The command cannot be done as it was typed. Its result says why, to the person alone."""

    def __init__(self, key: str, **args: str) -> None:
        self.result = Result(key, args, private=True)


@dataclass(frozen=True, kw_only=True)
class Request:
    journal: Journal
    recall: Recall
    agent: Agent
    eraser: Eraser
    fetch: Fetch | None
    job: Job
    audience: Audience
    text: str
    time: datetime
    zone: str
    link: str
    can_whisper: bool
    moderator: bool
    paused: bool
    """Whether memory was paused when the command came."""

    @classmethod
    def of(cls, job: Job, agent: Agent, eraser: Eraser, fetch: Fetch | None) -> "Request":
        command = dict(job.payload["command"])
        number, space, kind = command.pop("audience")
        return cls(
            journal=agent.services.journal,
            recall=agent.services.recall,
            agent=agent,
            eraser=eraser,
            fetch=fetch,
            job=job,
            audience=Audience(number, space, RoomKind(kind)),
            time=datetime.fromisoformat(command.pop("time")),
            **command,
        )

    @property
    def id(self) -> str:
        return str(self.job.payload["id"])

    @property
    def account_id(self) -> int:
        return self.job.account_id

    @property
    def conversation(self) -> str:
        return self.job.lane

    @property
    def attachments(self) -> Sequence[Attachment]:
        return [Attachment(**each) for each in self.job.payload["attachments"]]

    @property
    def forwarded(self) -> Sequence[Forwarded]:
        # A job that release 0.1.0 queued has no such key.
        return [Forwarded(**each) for each in self.job.payload.get("forwarded", ())]

    @property
    def quoted(self) -> Overheard | None:
        quoted = self.job.payload["quoted"]
        return TypeAdapter(Overheard).validate_python(quoted) if quoted else None

    @property
    def readers(self) -> Audience:
        """Who sees a private result."""
        return ONLY_THE_PERSON if self.can_whisper else self.audience

    @property
    def asker(self) -> Asker:
        return Asker(self.account_id, self.readers, self.audience)

    def query(self, words: str) -> Query:
        return Query(
            account_id=self.account_id,
            here=self.readers,
            room=self.audience,
            text=words,
            now=self.time,
            zone=self.zone,
            budget=self.agent.services.recall_chars,
            matches_only=True,
        )

    def require_unpaused(self) -> None:
        if self.paused:
            raise Refusal("refused_while_paused")

    def require_undeleted(self, db: Db) -> None:
        """Before its words are stored. Deleting a command's message takes its job away, at any moment."""
        jobs.hold(db, self.job)

    async def lister(self) -> Lister:
        return Lister(await self.journal.read(Known, self.asker), self.time, self.zone)

    async def named(self, ids: Sequence[str]) -> Named:
        if len(ids) > MOST_IDS:
            raise Refusal("too_many_ids", limit=str(MOST_IDS))
        named = await self.journal.read(look_up, self.asker, ids)
        if named.unknown:
            more = ", …" * (len(named.unknown) > _MOST_NAMED)
            raise Refusal("unknown_id", ids=", ".join(named.unknown[:_MOST_NAMED]) + more)
        return named

    async def one(self, typed: str, usage: str) -> Message | Fact:
        """The message or fact that the text names."""
        ids = read_ids(typed)
        if not ids or len(ids) > 1 or ids[0].startswith("i"):
            raise Refusal(usage)
        named = await self.named(ids)
        return named.facts[0] if named.facts else named.messages[0]
