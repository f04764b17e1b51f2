"""Running a subcommand: its settings, its logs, its signals, and its errors as one line."""

import asyncio
import logging
import os
import signal
import sys
import threading
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TYPE_CHECKING

import typer

from core.errors import WhilomError, describe

if TYPE_CHECKING:
    from core.settings import Settings

_INTERRUPTED = 130


class _Stderr(logging.Handler):
    """Whilom's own records as they are. A library's may quote a person, so only their format string is shown."""

    def emit(self, record: logging.LogRecord) -> None:
        if record.name.partition(".")[0] not in ("core", "bots"):
            error = record.exc_info and record.exc_info[1]
            gist = str(record.msg) if record.args else f"a message from line {record.lineno} of {record.filename}"
            record.msg, record.args = (
                f"{record.name}: {gist}" + (f" ({describe(error)})" if error else ""),
                (),
            )
        record.exc_info = record.exc_text = None
        # Looked up each time, because the prompt and progress bars put their own stream in its place.
        with suppress(OSError):
            print(self.format(record), file=sys.stderr, flush=True)


def execute(command: "Callable[[Settings], Awaitable[None]]", log_level: str = "warning") -> None:
    from core.settings import Settings

    status = 0
    try:
        for stream in (sys.stdout, sys.stderr):
            stream.reconfigure(encoding="utf-8", errors="replace")  # type: ignore[union-attr]
        settings = Settings.load()
        _start_logging(settings.whilom_log_level or log_level, timed=log_level == "info")
        asyncio.run(_until_terminated(command(settings)))
    except* WhilomError as errors:
        print(f"whilom: {describe(errors)}", file=sys.stderr)
        status = 1
    except* BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        status = 1
    except* KeyboardInterrupt:
        status = _INTERRUPTED
    _exit(status)


def _exit(status: int) -> None:
    """All is closed by now. But if a thread is still loading a model, Python's own shutdown aborts in ONNX Runtime."""
    if threading.active_count() > 1:
        for stream in (sys.stdout, sys.stderr):
            with suppress(OSError):
                stream.flush()
        os._exit(status)
    raise typer.Exit(status)


def _start_logging(level: str, timed: bool) -> None:
    handler = _Stderr()
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s" if timed else "%(message)s"))
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.captureWarnings(True)
    for package in ("core", "bots"):
        logging.getLogger(package).setLevel(level.upper())


async def _until_terminated(work: Awaitable[None]) -> None:
    task = asyncio.ensure_future(work)
    terminated = asyncio.Event()

    def terminate() -> None:
        terminated.set()
        task.cancel()

    with suppress(NotImplementedError):  # Windows has no such signal.
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, terminate)
    try:
        await task
    except asyncio.CancelledError:
        if not terminated.is_set():
            raise
