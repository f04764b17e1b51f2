"""Check the data folder, the disk, the journal, the graph database and the backlog."""

import os
import shutil
from pathlib import Path

from core.config.settings import Settings
from core.domain.clock import format_duration, now
from core.domain.errors import SetupError, WhilomError
from core.ops import data_folder
from core.ops.checks import CheckSkipped, CheckWarning
from core.ops.status import stalled_since
from core.storage.budgets import is_budget_spent
from core.storage.graph import availability, probes
from core.storage.journal import accounts, inspection, spending, stats

_MB = 10**6
_MIN_FREE_BYTES = 100 * _MB
_LOW_SPACE_BYTES = 1000 * _MB


def check_data_folder(settings: Settings) -> str:
    path = settings.whilom_data_dir
    nearest = _nearest_existing(path)
    if not (nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)):
        raise SetupError(f"{nearest} is not a folder that you can write to. Correct WHILOM_DATA_DIR, or its owner.")
    data_folder.require_dedicated_folder(path)
    if exposed := data_folder.find_exposed_paths(path):
        raise CheckWarning(
            f"{exposed[0]} is open to other users. The next start closes it, or run: chmod -R go= {path}"
        )
    return f"{path}, for its owner only" if nearest == path else f"{path}, which the first start makes"


def check_disk_space(settings: Settings) -> str:
    path = settings.whilom_data_dir
    free = shutil.disk_usage(_nearest_existing(path)).free
    # An erasure and an upgrade each write the journal a second time.
    needed = sum(file.stat().st_size for file in path.glob("journal.db")) * 2
    fix = "Free some, or move WHILOM_DATA_DIR to a larger disk."
    if free < _MIN_FREE_BYTES + needed:
        raise SetupError(f"{free // _MB:,} MB are free, and {(_MIN_FREE_BYTES + needed) // _MB:,} MB are needed. {fix}")
    if free < _LOW_SPACE_BYTES + needed:
        raise CheckWarning(f"Only {free // _MB:,} MB are free. {fix}")
    return f"{free // _MB:,} MB free"


def check_journal(settings: Settings) -> str:
    kind = "PostgreSQL" if settings.database_url else "SQLite"
    try:
        with inspection.open_read_only(settings.whilom_data_dir, settings.database_url, thorough=True) as db:
            return f"{kind}, accounts: {len(accounts.list_people(db)):,}" if db else f"{kind}, with nothing stored yet"
    except inspection.OutdatedSchemaError as outdated:
        raise CheckWarning(str(outdated)) from None


async def check_graph_database(settings: Settings) -> str:
    if reason := availability.unavailable_reason(settings):
        raise CheckWarning(reason)
    try:
        description = await probes.probe_database(settings)
    except (SetupError, OSError):
        if settings.neo4j_uri or settings.falkordb_url:
            raise
        raise SetupError(
            "The embedded graph database does not start. Install libgomp (Debian: libgomp1), "
            "or set NEO4J_URI or FALKORDB_URL, or WHILOM_EMBEDDED_GRAPH=false."
        ) from None
    if description is None:
        raise CheckWarning(availability.NO_GRAPH_MESSAGE)
    return description


def check_backlog(settings: Settings) -> str:
    try:
        with inspection.open_read_only(settings.whilom_data_dir, settings.database_url) as db:
            if db is None:
                return "nothing waiting"
            queues, failures, since = stats.queue_stats(db), stats.failure_stats(db), stalled_since(db, settings)
            spent = spending.today(db, [spending.GLOBAL_ACCOUNT_ID])
    except inspection.OutdatedSchemaError:
        raise CheckSkipped("the journal is not upgraded yet") from None
    except WhilomError:
        raise CheckSkipped("the journal cannot be read") from None
    learning, errors, warnings = queues[stats.LEARNING_QUEUE], [], []
    causes = " ".join(
        f"{failure.queue.capitalize()} ({failure.jobs}): {failure.cause.rstrip('.')}." for failure in failures[:5]
    )
    if since and learning.waiting:
        errors.append(
            f"Nothing has been learned for {format_duration((now() - since).total_seconds())}. "
            "Fix what fails here, and check that `whilom run` has a learner, or run `whilom learn`."
        )
    if learning.set_aside:
        errors.append(f"Set aside: {learning.set_aside}. Fix the cause, then run `whilom learn --retry`.")
    if is_budget_spent(spent, settings.whilom_total_tokens_per_day, "answers"):
        errors.append("WHILOM_TOTAL_TOKENS_PER_DAY is spent, so the model answers nobody until midnight UTC. Raise it.")
    for name in (stats.REPLIES_QUEUE, stats.LEARNING_QUEUE, stats.ERASURES_QUEUE):
        if queues[name].oldest_seconds > settings.whilom_stall_minutes * 60:
            waiting = f"{queues[name].waiting} for up to {format_duration(queues[name].oldest_seconds)}"
            warnings.append(f"{name.capitalize()} waiting: {waiting}; is `whilom run` running?")
    if errors:
        raise SetupError(" ".join([*errors, causes]).strip())
    if warnings or failures:
        raise CheckWarning(" ".join([*warnings, causes]).strip())
    return f"{sum(queue.waiting for queue in queues.values()) or 'nothing'} waiting"


def _nearest_existing(path: Path) -> Path:
    return next(folder for folder in (path, *path.parents) if os.path.exists(folder))  # noqa: PTH110
