"""`whilom learn`."""

from bots.cli.progress import progress
from core.errors import WhilomError
from core.installation import Learning, open_learning, open_store
from core.journal import jobs, spending, stalls
from core.operating.budgets import is_used_up
from core.settings import Settings


async def learn(settings: Settings, retry: bool) -> None:
    # The operator has asked for this work, so only the installation's budget bounds it.
    async with open_store(settings.model_copy(update={"whilom_person_tokens_per_day": None})) as store:
        if retry:
            await store.journal.write(jobs.take_up, jobs.LEARN)
        await store.journal.write(jobs.hasten, jobs.LEARN)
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
                    await store.journal.write(jobs.hasten, jobs.LEARN)
                    learning.wake()
    learned = max(0, total - left.waiting - (left.set_aside - before.set_aside))
    summary = f"Learned {learned}, waiting {left.waiting}, set aside {left.set_aside}."
    if left.waiting:
        raise WhilomError(f"{summary} {stopped_by}")
    if left.set_aside:
        raise WhilomError(f"{summary} Those can still be recalled; `whilom learn --retry` tries them again.")
    print(summary)


async def _obstacle(learning: Learning, settings: Settings) -> str:
    if learning.learner is None or learning.learner.outage:
        return str(learning.learner.outage) if learning.learner else learning.why_not
    spent = await learning.journal.read(spending.today, [spending.EVERYONE])
    return stalls.TOTAL_SPENT if is_used_up(spent, settings.whilom_total_tokens_per_day, "learning") else ""
