"""`whilom learn`."""

from bots.cli.progress import progress
from core.errors import WhilomError
from core.installation import open_learning, open_store
from core.journal import jobs
from core.settings import Settings


async def learn(settings: Settings, retry: bool) -> None:
    async with open_store(settings) as store:
        if retry:
            await store.journal.write(jobs.take_up, jobs.LEARN)
        await store.journal.write(jobs.hasten, jobs.LEARN)
        before = left = await store.journal.read(jobs.backlog, jobs.LEARN)
        total = before.waiting
        async with open_learning(store) as learning:
            with progress("Learning") as report:
                async for left in learning.progress():
                    total = max(total, left.waiting)
                    report(total - left.waiting, total)
            stopped_by = learning.why_not or (learning.learner and learning.learner.outage)
    learned = max(0, total - left.waiting - (left.set_aside - before.set_aside))
    summary = f"Learned {learned}, waiting {left.waiting}, set aside {left.set_aside}."
    if left.waiting:
        raise WhilomError(f"{summary} {stopped_by}")
    if left.set_aside:
        raise WhilomError(f"{summary} Those can still be recalled; `whilom learn --retry` tries them again.")
    print(summary)
