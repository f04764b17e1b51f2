"""Progress on stderr: a bar on a terminal, and a line now and then elsewhere."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

_SECONDS_BETWEEN_LINES = 5


@contextmanager
def progress(doing: str) -> Iterator[Callable[[int, int], None]]:
    """Gives a function to call with how much is done, and of how much."""
    if sys.stderr.isatty():
        columns = (TextColumn(doing), BarColumn(), MofNCompleteColumn(), TimeRemainingColumn())
        with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
            task = bar.add_task(doing, total=None)
            yield lambda done, total: bar.update(task, completed=done, total=total)
        return
    last = float("-inf")

    def report(done: int, total: int) -> None:
        nonlocal last
        if done < total and time.monotonic() - last >= _SECONDS_BETWEEN_LINES:
            last = time.monotonic()
            print(f"{doing}: {done} of {total}", file=sys.stderr, flush=True)

    yield report


@contextmanager
def counting(doing: str, total: int) -> Iterator[Callable[[int], None]]:
    """Gives a function to call with how much more is done."""
    done = 0
    with progress(doing) as report:

        def advance(count: int) -> None:
            nonlocal done
            done = min(done + count, total)
            report(done, total)

        yield advance


@contextmanager
def busy(doing: str) -> Iterator[None]:
    """A spinner, on a terminal only."""
    with Console(stderr=True).status(doing) if sys.stderr.isatty() else nullcontext():
        yield
