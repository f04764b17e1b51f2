"""A command as it was typed: by whom, where and when."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from pydantic import TypeAdapter

from core.chat.adapter import Fetch
from core.chat.agent.graph import Agent
from core.chat.items import ItemFormatter
from core.chat.results import Result
from core.domain.audience import PRIVATE_AUDIENCE, Audience, RoomKind
from core.domain.messages import Attachment, Forwarded, Overheard
from core.domain.records import Fact, Job, Message
from core.memory.erasure import Eraser
from core.memory.recall import Query, Recall
from core.memory.visible import MemorySelection, Viewer, VisibleMemories, parse_ids, resolve_ids
from core.storage.journal import Db, Journal, jobs

MAX_IDS = 500
_MOST_NAMED = 10


class CommandError(Exception):
    """The command cannot be done as it was typed. Its result says why, to the person alone."""

    def __init__(self, key: str, **args: str) -> None:
        self.result = Result(key, args, private=True)


@dataclass(frozen=True, kw_only=True)
class CommandContext:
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
    def of(cls, job: Job, agent: Agent, eraser: Eraser, fetch: Fetch | None) -> "CommandContext":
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
        return PRIVATE_AUDIENCE if self.can_whisper else self.audience

    @property
    def viewer(self) -> Viewer:
        return Viewer(self.account_id, self.readers, self.audience)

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

    def require_not_paused(self) -> None:
        if self.paused:
            raise CommandError("refused_while_paused")

    def require_not_deleted(self, db: Db) -> None:
        """Before its words are stored. Deleting a command's message takes its job away, at any moment."""
        jobs.update_leased(db, self.job)

    async def load_formatter(self) -> ItemFormatter:
        return ItemFormatter(await self.journal.read(VisibleMemories, self.viewer), self.time, self.zone)

    async def named(self, ids: Sequence[str]) -> MemorySelection:
        if len(ids) > MAX_IDS:
            raise CommandError("too_many_ids", limit=str(MAX_IDS))
        named = await self.journal.read(resolve_ids, self.viewer, ids)
        if named.unknown:
            more = ", …" * (len(named.unknown) > _MOST_NAMED)
            raise CommandError("unknown_id", ids=", ".join(named.unknown[:_MOST_NAMED]) + more)
        return named

    async def one(self, typed: str, usage: str) -> Message | Fact:
        """The message or fact that the text names."""
        ids = parse_ids(typed)
        if not ids or len(ids) > 1 or ids[0].startswith("i"):
            raise CommandError(usage)
        named = await self.named(ids)
        return named.facts[0] if named.facts else named.messages[0]


_VERDICT = re.compile(
    r"(?:(yes|y|confirm|네|예|응)|no|n|cancel|아니요?|아뇨|취소)(?:\s+(\d{1,9}))?[.!]*", re.IGNORECASE
)


def parse_yes_no(typed: str) -> tuple[bool, int | None] | None:
    """Whether the person agrees, and to which question if a button says so. None for any other text."""
    found = _VERDICT.fullmatch(typed)
    return found and (bool(found[1]), int(found[2]) if found[2] else None)
