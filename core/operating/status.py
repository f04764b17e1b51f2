"""The state of an installation, as `whilom status` shows it."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta

from core.clock import now
from core.journal import Db, accounts, census, inspection, spending, stalls
from core.journal.census import Failure, Queue
from core.journal.spending import EVERYONE, Spent
from core.settings import Settings

RECENT_DAYS = 30


@dataclass(frozen=True)
class Tokens:
    today: Spent = field(default_factory=Spent)
    last_30_days: Spent = field(default_factory=Spent)


@dataclass(frozen=True)
class Member:
    """One account."""

    id: str
    """What `--user` takes."""
    name: str
    linked_with: list[str]
    paused: bool
    messages: int
    facts: int
    tokens: Tokens


@dataclass(frozen=True)
class Status:
    journal: str
    daily_budgets: dict[str, int | None]
    people: list[Member] = field(default_factory=list)
    tokens: Tokens = field(default_factory=Tokens)
    backlog: dict[str, Queue] = field(default_factory=census.no_queues)
    failures: list[Failure] = field(default_factory=list)
    stalled_since: datetime | None = None


def read_status(settings: Settings) -> Status:
    where = "PostgreSQL" if settings.database_url else str(settings.whilom_data_dir / "journal.db")
    budgets = {"person": settings.whilom_person_tokens_per_day, "total": settings.whilom_total_tokens_per_day}
    with inspection.looking(settings.whilom_data_dir, settings.database_url) as db:
        if db is None:
            return Status(where, budgets)
        today = spending.by_account(db, now().date())
        recent = spending.by_account(db, now().date() - timedelta(days=RECENT_DAYS - 1))
        tokens = {each: Tokens(today.get(each, Spent()), spent) for each, spent in recent.items()}
        work = (census.queues(db), census.failures(db), stalled_since(db, settings))
        return Status(where, budgets, _members(db, tokens), tokens.get(EVERYONE, Tokens()), *work)


def stalled_since(db: Db, settings: Settings) -> datetime | None:
    since = stalls.since(db)
    return since if since and now() - since >= timedelta(minutes=settings.whilom_stall_minutes) else None


def _members(db: Db, tokens: dict[int, Tokens]) -> list[Member]:
    everyone, messages, facts = accounts.everyone(db), census.messages_by_account(db), census.facts_by_account(db)
    keys: dict[str, list[str]] = {}
    for account in everyone:
        keys.setdefault(account.person, []).append(account.key)
    return [
        Member(
            id=account.key,
            name=account.name,
            linked_with=[key for key in keys[account.person] if key != account.key],
            paused=account.paused,
            messages=messages.get(account.id, 0),
            facts=facts.get(account.id, 0),
            tokens=tokens.get(account.id, Tokens()),
        )
        for account in everyone
    ]
