"""The state of an installation, as `whilom status` shows it."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta

from core.config.settings import Settings
from core.domain.clock import now
from core.storage.journal import Db, accounts, inspection, spending, stalls, stats
from core.storage.journal.spending import GLOBAL_ACCOUNT_ID, TokenUsage
from core.storage.journal.stats import FailureStats, QueueStats

RECENT_DAYS = 30


@dataclass(frozen=True)
class Tokens:
    today: TokenUsage = field(default_factory=TokenUsage)
    last_30_days: TokenUsage = field(default_factory=TokenUsage)


@dataclass(frozen=True)
class AccountStatus:
    id: str
    """The value to give to `--user`."""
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
    people: list[AccountStatus] = field(default_factory=list)
    tokens: Tokens = field(default_factory=Tokens)
    backlog: dict[str, QueueStats] = field(default_factory=stats.empty_queue_stats)
    failures: list[FailureStats] = field(default_factory=list)
    stalled_since: datetime | None = None


def read_status(settings: Settings) -> Status:
    location = "PostgreSQL" if settings.database_url else str(settings.whilom_data_dir / "journal.db")
    budgets = {"person": settings.whilom_person_tokens_per_day, "total": settings.whilom_total_tokens_per_day}
    with inspection.open_read_only(settings.whilom_data_dir, settings.database_url) as db:
        if db is None:
            return Status(location, budgets)
        today = spending.by_account(db, now().date())
        recent = spending.by_account(db, now().date() - timedelta(days=RECENT_DAYS - 1))
        tokens = {owner: Tokens(today.get(owner, TokenUsage()), spent) for owner, spent in recent.items()}
        return Status(
            journal=location,
            daily_budgets=budgets,
            people=_account_statuses(db, tokens),
            tokens=tokens.get(GLOBAL_ACCOUNT_ID, Tokens()),
            backlog=stats.queue_stats(db),
            failures=stats.failure_stats(db),
            stalled_since=stalled_since(db, settings),
        )


def stalled_since(db: Db, settings: Settings) -> datetime | None:
    since = stalls.stall_started_at(db)
    return since if since and now() - since >= timedelta(minutes=settings.whilom_stall_minutes) else None


def _account_statuses(db: Db, tokens: dict[int, Tokens]) -> list[AccountStatus]:
    all_accounts = accounts.list_all(db)
    messages, facts = stats.count_messages_by_account(db), stats.count_facts_by_account(db)
    keys: dict[str, list[str]] = {}
    for account in all_accounts:
        keys.setdefault(account.person, []).append(account.key)
    return [
        AccountStatus(
            id=account.key,
            name=account.name,
            linked_with=[key for key in keys[account.person] if key != account.key],
            paused=account.paused,
            messages=messages.get(account.id, 0),
            facts=facts.get(account.id, 0),
            tokens=tokens.get(account.id, Tokens()),
        )
        for account in all_accounts
    ]
