"""Run a subcommand: load the settings, start logging, handle signals, and show an error as one line."""

import asyncio
import gc
import logging
import os
import signal
import sys
import threading
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress

import typer

from bots.cli import logs
from core import MAX_ERASURE_SECONDS, Settings, WhilomError, describe, stop_requested, waited_for_erasures

log = logging.getLogger(__name__)

CLOSING_SECONDS = 10
"""The time allowed for closing connections and the embedded graph, after WHILOM_STOP_SECONDS for the replies."""
_INTERRUPTED_STATUS = 130


def execute(
    command: Callable[[Settings], Awaitable[None]],
    log_level: str = "warning",
    *,
    reads_settings: bool = True,
    error_if_stopped: str = "",
) -> None:
    """Run an asynchronous subcommand with the settings, until it ends or is terminated.

    SIGTERM counts as a success, unless there is an `error_if_stopped`.
    """
    with as_command(log_level):
        with logs.buffered():
            settings = Settings.load() if reads_settings else Settings()
            as_json = settings.whilom_log_format == "json"
            logs.start(settings.whilom_log_level or log_level, timed=log_level == "info", as_json=as_json)
        seconds = settings.whilom_stop_seconds + CLOSING_SECONDS
        asyncio.run(_until_terminated(command(settings), seconds, error_if_stopped))


@contextmanager
def as_command(log_level: str = "warning") -> Iterator[None]:
    """Set up the process and its logs, show an error as one line, and exit with the status."""
    status = 0
    os.umask(0o077)
    gc.freeze()  # What has been imported so far stays, so no collection needs to walk it.
    gc.set_threshold(50_000)  # With Python's default, collections would run throughout later imports and turns.
    gc.enable()
    try:
        for stream in (sys.stdout, sys.stderr):
            stream.reconfigure(encoding="utf-8", errors="replace")  # type: ignore[union-attr]
        logs.start(log_level, timed=False, as_json=os.environ.get("WHILOM_LOG_FORMAT", "").strip().lower() == "json")
        yield
    except* WhilomError as errors:
        logs.report_fatal_error(describe(errors))
        status = 1
    except* BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        status = 1
    except* KeyboardInterrupt:
        status = _INTERRUPTED_STATUS
    _exit(status)


def _exit(status: int) -> None:
    """Skip Python's own shutdown if a thread is alive: one that is still loading a model aborts in ONNX Runtime."""
    if threading.active_count() > 1:
        for stream in (sys.stdout, sys.stderr):
            with suppress(OSError):
                stream.flush()
        os._exit(status)
    raise typer.Exit(status)


async def _until_terminated(work: Awaitable[None], seconds: float, error_if_stopped: str) -> None:
    task = asyncio.ensure_future(work)

    def terminate() -> None:
        log.info("Stopping, within %g s.", seconds)
        # The timer is a thread, since the event loop itself may hang. The journal survives the exit like a crash.
        deadline = threading.Timer(seconds, _force_exit)
        deadline.daemon = True
        deadline.start()
        stop_requested.set()
        task.cancel()

    with suppress(NotImplementedError):  # Windows has no such signal.
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, terminate)
    try:
        await task
    except asyncio.CancelledError:
        if not stop_requested.is_set():
            raise
        if error_if_stopped:
            raise WhilomError(error_if_stopped) from None


def _force_exit() -> None:
    if waited_for_erasures.is_set():
        time.sleep(MAX_ERASURE_SECONDS)
    logs.report_fatal_error(
        "Not everything had closed in time. Nothing is lost: the next start finishes what was left."
    )
    os._exit(1)
