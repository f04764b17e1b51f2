"""`whilom learn`, `whilom backup`, `whilom restore` and `whilom rebuild`."""

import logging
from pathlib import Path

from bots.cli import progress
from core import Installation, Settings, WhilomError

log = logging.getLogger(__name__)


async def learn(settings: Settings, retry: bool) -> None:
    report = await Installation(settings, progress).learn(retry=retry)
    summary = f"Learned {report.learned}, waiting {report.waiting}, set aside {report.set_aside}."
    if report.waiting:
        raise WhilomError(f"{summary} {report.obstacle}")
    if report.set_aside:
        raise WhilomError(f"{summary} Those can still be recalled; `whilom learn --retry` tries them again.")
    print(summary)


async def backup(settings: Settings, file: Path) -> None:
    count = await Installation(settings, progress).back_up(file)
    print(f"Backed up {count} messages to {file}.")


async def restore(settings: Settings, file: Path) -> None:
    def on_restored(count: int) -> None:
        print(f"Restored {count} messages from {file}.", flush=True)

    report = await Installation(settings, progress).restore(file, on_restored)
    _print_rebuilt(report.account_count, report.has_graph)


async def rebuild(settings: Settings, relearn: bool) -> None:
    report = await Installation(settings, progress).rebuild(relearn=relearn)
    _print_rebuilt(report.account_count, report.has_graph)
    if relearn:
        log.warning("Extracting again. If this stops, `whilom learn` or `whilom run` goes on with it.")
        await learn(settings, retry=False)


def _print_rebuilt(account_count: int, has_graph: bool) -> None:
    rebuilt = "graphs and indexes" if has_graph else "indexes"
    noun = "account" if account_count == 1 else "accounts"
    print(f"Rebuilt the {rebuilt} of {account_count} {noun}.")
