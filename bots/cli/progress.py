"""Progress on stderr: a bar on a terminal, and an occasional line elsewhere.

The module itself is passed to the core as its `ProgressDisplay`. Rich is imported only on a terminal.
"""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_SECONDS_BETWEEN_LINES = 5


@contextmanager
def progress(label: str) -> Iterator[Callable[[int, int], None]]:
    """Yield a function that takes the amount done and the total."""
    if sys.stderr.isatty():
        from rich.console import Console
        from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

        columns = (TextColumn(label), BarColumn(), MofNCompleteColumn(), TimeRemainingColumn())
        with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
            task = bar.add_task(label, total=None)
            yield lambda done, total: bar.update(task, completed=done, total=total)
        return
    last_line_at = float("-inf")

    def report(done: int, total: int) -> None:
        nonlocal last_line_at
        if done < total and time.monotonic() - last_line_at >= _SECONDS_BETWEEN_LINES:
            last_line_at = time.monotonic()
            notice(f"{label}: {done} of {total}")

    yield report


@contextmanager
def busy(label: str) -> Iterator[None]:
    """Show a spinner, on a terminal only."""
    if not sys.stderr.isatty():
        yield
        return
    from rich.console import Console

    with Console(stderr=True).status(label):
        yield


def notice(text: str) -> None:
    print(text, file=sys.stderr, flush=True)
