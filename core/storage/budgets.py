"""The daily token budgets of a person, of channel memory and of the installation."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, time, timedelta
from typing import Literal

from core.config import metrics
from core.config.settings import OperatingSettings
from core.domain.clock import now
from core.llm import hooks
from core.storage.journal import Db, Journal, accounts, spending
from core.storage.journal.locking import short
from core.storage.journal.spending import GLOBAL_ACCOUNT_ID, TokenUsage

type Purpose = Literal["answers", "learning"]
type Budget = Literal["person_budget", "channel_budget", "total_budget"]

LEARNING_SHARE = 0.75
"""The largest share of a budget that learning may use, so that a large import leaves tokens for answers."""


@dataclass(frozen=True)
class Budgets:
    journal: Journal
    settings: OperatingSettings

    async def spent(self, account_id: int | None, purpose: Purpose) -> Budget | None:
        """Return the budget that is used up today for this purpose, if any. Work in progress may overdraw a budget.

        Without an account, the work is learning from channels, which share one budget.
        """
        return await self.journal.read(self._spent, account_id, purpose)

    @asynccontextmanager
    async def charge_usage(self, account_id: int, purpose: Purpose, room_id: int | None = None) -> AsyncIterator[None]:
        """Charge the tokens used inside the context to the account, even if the work fails.

        They are also recorded under `room_id`, the account of the channel in which the person asked.
        """
        counter = hooks.TokenCounter()
        try:
            with hooks.track_usage(counter):
                yield
        finally:
            if counter.tokens:
                metrics.TOKENS.labels(purpose).inc(counter.tokens)
                usage = TokenUsage(**{purpose: counter.tokens, f"{purpose}_output": counter.output_tokens})
                await self.journal.write(spending.add, account_id, usage, room_id)

    @short
    def _spent(self, db: Db, account_id: int | None, purpose: Purpose) -> Budget | None:
        if is_budget_spent(spending.today(db, [GLOBAL_ACCOUNT_ID]), self.settings.whilom_total_tokens_per_day, purpose):
            return "total_budget"
        if account_id is None:
            budget = self.settings.whilom_channel_tokens_per_day
            return "channel_budget" if budget and spending.channels_today(db).learning >= budget else None
        person = spending.today(db, accounts.linked_ids(db, account_id))
        return "person_budget" if is_budget_spent(person, self.settings.whilom_person_tokens_per_day, purpose) else None


def is_budget_spent(spent: TokenUsage, budget: int | None, purpose: Purpose) -> bool:
    if budget is None:
        return False
    share = budget * LEARNING_SHARE
    if purpose == "learning" and spent.learning >= share:
        return True
    return spent.answers + min(spent.learning, share) >= budget


def next_budget_reset() -> datetime:
    return datetime.combine(now().date() + timedelta(days=1), time(), UTC)
