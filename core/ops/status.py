"""The state of an installation, as `whilom status` shows it."""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from core.config.settings import Settings
from core.domain.clock import now
from core.storage.journal import Db, accounts, inspection, spending, stalls, stats
from core.storage.journal.spending import GLOBAL_ACCOUNT_ID, TokenUsage
from core.storage.journal.stats import FailureStats, QueueStats

RECENT_DAYS = 30
_PRICED_TOKENS = 1_000_000


@dataclass(frozen=True)
class TokenCounts:
    answers: int = 0
    learning: int = 0


@dataclass(frozen=True)
class Tokens:
    today: TokenCounts = field(default_factory=TokenCounts)
    last_30_days: TokenCounts = field(default_factory=TokenCounts)
    cost_today: float | None = None
    cost_last_30_days: float | None = None
    """In the currency of the operator's prices, or None if there are none."""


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
class RoomStatus:
    id: str
    name: str
    listening: bool
    messages: int
    facts: int
    tokens: Tokens
    """For learning the room's memory, and for the answers given in the room."""


@dataclass(frozen=True)
class Status:
    journal: str
    daily_budgets: dict[str, int | None]
    people: list[AccountStatus] = field(default_factory=list)
    tokens: Tokens = field(default_factory=Tokens)
    backlog: dict[str, QueueStats] = field(default_factory=stats.empty_queue_stats)
    failures: list[FailureStats] = field(default_factory=list)
    stalled_since: datetime | None = None
    rooms: list[RoomStatus] = field(default_factory=list)


def read_status(settings: Settings) -> Status:
    location = "PostgreSQL" if settings.database_url else str(settings.whilom_data_dir / "journal.db")
    budgets = {"person": settings.whilom_person_tokens_per_day, "total": settings.whilom_total_tokens_per_day}
    with inspection.open_read_only(settings.whilom_data_dir, settings.database_url) as db:
        if db is None:
            return Status(location, budgets)
        today = spending.by_account(db, now().date())
        recent = spending.by_account(db, now().date() - timedelta(days=RECENT_DAYS - 1))
        tokens: dict[int, Tokens] = defaultdict(lambda: _priced(TokenUsage(), TokenUsage(), settings))
        for account_id, spent in recent.items():
            tokens[account_id] = _priced(today.get(account_id, TokenUsage()), spent, settings)
        counts = stats.count_messages_by_account(db), stats.count_facts_by_account(db)
        return Status(
            journal=location,
            daily_budgets=budgets,
            people=_account_statuses(db, tokens, *counts),
            rooms=_room_statuses(db, tokens, *counts),
            tokens=tokens[GLOBAL_ACCOUNT_ID],
            backlog=stats.queue_stats(db),
            failures=stats.failure_stats(db),
            stalled_since=stalled_since(db, settings),
        )


def stalled_since(db: Db, settings: Settings) -> datetime | None:
    since = stalls.stall_started_at(db)
    return since if since and now() - since >= timedelta(minutes=settings.whilom_stall_minutes) else None


def _priced(today: TokenUsage, recent: TokenUsage, settings: Settings) -> Tokens:
    """Learning has the prices of answers unless it has its own, and answers are free if only learning has any."""
    answers, learning = settings.whilom_model_prices, settings.whilom_extraction_prices or settings.whilom_model_prices
    counts = TokenCounts(today.answers, today.learning), TokenCounts(recent.answers, recent.learning)
    if learning is None:
        return Tokens(*counts)

    def cost(usage: TokenUsage) -> float:
        for_answers = _cost(usage.answers, usage.answers_output, answers) if answers else 0
        return for_answers + _cost(usage.learning, usage.learning_output, learning)

    return Tokens(*counts, cost(today), cost(recent))


def _cost(tokens: int, output_tokens: int, prices: tuple[float, float]) -> float:
    input_price, output_price = prices
    return ((tokens - output_tokens) * input_price + output_tokens * output_price) / _PRICED_TOKENS


def _room_statuses(
    db: Db, tokens: dict[int, Tokens], messages: dict[int, int], facts: dict[int, int]
) -> list[RoomStatus]:
    return [
        RoomStatus(
            id=room_id,
            name=name,
            listening=is_listening,
            messages=messages.get(account_id, 0) - has_instructions,
            facts=facts.get(account_id, 0),
            tokens=tokens[account_id],
        )
        for account_id, room_id, name, is_listening, has_instructions in stats.list_channels(db)
    ]


def _account_statuses(
    db: Db, tokens: dict[int, Tokens], messages: dict[int, int], facts: dict[int, int]
) -> list[AccountStatus]:
    """Members who have only been overheard are left out, since Whilom has nothing of their own."""
    authors = stats.channel_author_ids(db)
    all_accounts = [
        account
        for account in accounts.list_people(db)
        if account.introduced or account.id in messages or account.id not in authors
    ]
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
            tokens=tokens[account.id],
        )
        for account in all_accounts
    ]
