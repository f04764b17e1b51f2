"""`whilom learn`, `whilom backup`, `whilom restore` and `whilom rebuild`."""

import logging
from pathlib import Path

from bots.cli import progress
from bots.cli.plural import counted
from core import Installation, RebuildReport, Settings, WhilomError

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
    print(f"Backed up {counted(count, 'message')} to {file}.")


async def restore(settings: Settings, file: Path) -> None:
    def on_restored(count: int) -> None:
        print(f"Restored {counted(count, 'message')} from {file}.", flush=True)

    _print_rebuilt(await Installation(settings, progress).restore(file, on_restored))


async def rebuild(settings: Settings, relearn: bool) -> None:
    _print_rebuilt(await Installation(settings, progress).rebuild(relearn=relearn))
    if relearn:
        log.warning("Extracting again. If this stops, `whilom learn` or `whilom run` continues it.")
        await learn(settings, retry=False)


def _print_rebuilt(report: RebuildReport) -> None:
    rebuilt = "graphs and indexes" if report.has_graph else "indexes"
    rooms = f" and {counted(report.room_count, 'room')}" if report.room_count else ""
    print(f"Rebuilt the {rebuilt} of {counted(report.account_count, 'account')}{rooms}.")
