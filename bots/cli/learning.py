"""`whilom learn`."""

import asyncio
import sys
import time
from contextlib import suppress

from bots.cli.progress import busy, progress
from core.app import LearningRuntime, open_learning, open_store
from core.config.settings import Settings
from core.domain.errors import WhilomError
from core.llm import endpoint
from core.storage.budgets import is_budget_spent
from core.storage.graph import availability
from core.storage.journal import jobs, spending, stalls

_PROGRESS_SECONDS = 20


async def learn(settings: Settings, retry: bool) -> None:
    if endpoint.for_extraction(settings):
        await wait_for_graph(settings)
    # The operator has asked for this work, so only the installation's budget bounds it.
    async with open_store(settings.model_copy(update={"whilom_person_tokens_per_day": None})) as store:
        if retry:
            await store.journal.write(jobs.requeue_set_aside, jobs.LEARN)
        await store.journal.write(jobs.make_due, jobs.LEARN)
        before = left = await store.journal.read(jobs.backlog, jobs.LEARN)
        total = before.waiting
        async with open_learning(store) as learning:
            with progress("Learning") as report:
                while True:
                    async for left in learning.progress():
                        total = max(total, left.waiting)
                        report(total - left.waiting, total)
                    if not left.waiting or (stopped_by := await _obstacle(learning, settings)):
                        break
                    # A `whilom run` beside this one has put off what a person's budget does not cover.
                    await store.journal.write(jobs.make_due, jobs.LEARN)
                    learning.wake()
    learned = max(0, total - left.waiting - (left.set_aside - before.set_aside))
    summary = f"Learned {learned}, waiting {left.waiting}, set aside {left.set_aside}."
    if left.waiting:
        raise WhilomError(f"{summary} {stopped_by}")
    if left.set_aside:
        raise WhilomError(f"{summary} Those can still be recalled; `whilom learn --retry` tries them again.")
    print(summary)


async def wait_for_graph(settings: Settings) -> None:
    """If the embedded graph database is being compiled, say so and wait until that succeeds or fails."""
    if availability.unavailable_reason(settings) != availability.BUILDING_MESSAGE:
        return
    print("Waiting for the graph database, which is being compiled in the background...", file=sys.stderr, flush=True)
    started = time.monotonic()
    with busy("Compiling"):
        while True:
            with suppress(TimeoutError):
                await asyncio.wait_for(
                    availability.wait_for_availability_change(settings, availability.BUILDING_MESSAGE),
                    _PROGRESS_SECONDS,
                )
                return
            print(f"  still compiling, after {time.monotonic() - started:.0f} s", file=sys.stderr, flush=True)


async def _obstacle(learning: LearningRuntime, settings: Settings) -> str:
    if learning.learner is None or learning.learner.outage:
        return (
            str(learning.learner.outage)
            if learning.learner
            else learning.disabled_reason or availability.BUILDING_MESSAGE
        )
    spent = await learning.journal.read(spending.today, [spending.GLOBAL_ACCOUNT_ID])
    return stalls.TOTAL_BUDGET_SPENT if is_budget_spent(spent, settings.whilom_total_tokens_per_day, "learning") else ""
