"""The data folder, the disk, the journal and its backlog."""

import os
import shutil
from pathlib import Path

from core.clock import now, span
from core.errors import SetupError, WhilomError
from core.journal import accounts, census, inspection, spending, stalls
from core.operating import data_folder
from core.operating.budgets import is_used_up
from core.operating.checks import Caveat, Unchecked
from core.operating.status import stalled_since
from core.settings import Settings

_MB = 10**6
LEAST_FREE, ROOMY = 100 * _MB, 1000 * _MB


def folder(settings: Settings) -> str:
    path = settings.whilom_data_dir
    nearest = _nearest(path)
    if not (nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)):
        raise SetupError(f"{nearest} is no folder that you can write to. Correct WHILOM_DATA_DIR, or its owner.")
    data_folder.require_dedicated(path)
    if exposed := data_folder.open_to_others(path):
        raise Caveat(f"{exposed[0]} is open to other users. The next start closes it, or run: chmod -R go= {path}")
    return f"{path}, for its owner only" if nearest == path else f"{path}, which the first start makes"


def disk(settings: Settings) -> str:
    path = settings.whilom_data_dir
    free = shutil.disk_usage(_nearest(path)).free
    # An erasure and an upgrade each write the journal a second time.
    needed = sum(file.stat().st_size for file in path.glob("journal.db")) * 2
    fix = "Free some, or move WHILOM_DATA_DIR to a larger disk."
    if free < LEAST_FREE + needed:
        raise SetupError(f"{free // _MB:,} MB are free, and {(LEAST_FREE + needed) // _MB:,} MB are needed. {fix}")
    if free < ROOMY + needed:
        raise Caveat(f"Only {free // _MB:,} MB are free. {fix}")
    return f"{free // _MB:,} MB free"


def journal(settings: Settings) -> str:
    kind = "PostgreSQL" if settings.database_url else "SQLite"
    try:
        with inspection.looking(settings.whilom_data_dir, settings.database_url, thorough=True) as db:
            return f"{kind}, accounts: {len(accounts.everyone(db)):,}" if db else f"{kind}, with nothing stored yet"
    except inspection.OlderFormat as older:
        raise Caveat(str(older)) from None


def backlog(settings: Settings) -> str:
    try:
        with inspection.looking(settings.whilom_data_dir, settings.database_url) as db:
            if db is None:
                return "nothing waits"
            queues, failures, since = census.queues(db), census.failures(db), stalled_since(db, settings)
            spent, held = spending.today(db, [spending.EVERYONE]), stalls.held_back(db)
    except WhilomError:
        raise Unchecked("the journal cannot be read") from None
    learning, faults, caveats = queues[census.LEARNING], [], []
    causes = " ".join(f"{each.queue.capitalize()} ({each.jobs}): {each.cause.rstrip('.')}." for each in failures[:5])
    if since and learning.waiting:
        faults.append(
            f"Nothing has been learned for {span((now() - since).total_seconds())}. "
            "Fix what fails here, and see that `whilom run` has a learner; `whilom learn` works the backlog off."
        )
    if learning.set_aside:
        faults.append(f"Set aside: {learning.set_aside}. Fix the cause, then run `whilom learn --retry`.")
    if is_used_up(spent, settings.whilom_total_tokens_per_day, "answers"):
        faults.append("WHILOM_TOTAL_TOKENS_PER_DAY is spent, so the model answers nobody until midnight UTC. Raise it.")
    for name in (census.REPLIES, census.LEARNING, census.ERASURES):
        if queues[name].oldest_seconds > settings.whilom_stall_minutes * 60:
            waiting = f"{queues[name].waiting} for up to {span(queues[name].oldest_seconds)}"
            caveats.append(f"{name.capitalize()} waiting: {waiting}; is `whilom run` running?")
    if faults:
        raise SetupError(" ".join([*faults, causes]).strip())
    if caveats or held or failures:
        raise Caveat(" ".join([*caveats, causes]).strip())
    return f"{sum(queue.waiting for queue in queues.values()) or 'nothing'} waiting"


def _nearest(path: Path) -> Path:
    return next(each for each in (path, *path.parents) if os.path.exists(each))  # noqa: PTH110
