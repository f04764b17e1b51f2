"""How a long task shows its progress, without knowing about terminals."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Protocol


class ProgressDisplay(Protocol):
    def progress(self, label: str) -> AbstractContextManager[Callable[[int, int], None]]:
        """Show a step of known size. The yielded function takes the amount done and the total."""

    def busy(self, label: str) -> AbstractContextManager[None]:
        """Show a step of unknown size."""

    def notice(self, text: str) -> None:
        """Show a line that stays."""


@contextmanager
def counter(display: ProgressDisplay, label: str, total: int) -> Iterator[Callable[[int], None]]:
    """Like `ProgressDisplay.progress`, but the yielded function takes the amount done since its last call."""
    done = 0
    with display.progress(label) as report:

        def advance(count: int) -> None:
            nonlocal done
            done = min(done + count, total)
            report(done, total)

        yield advance
