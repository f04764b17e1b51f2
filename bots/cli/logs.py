"""Logs on stderr: lines for a person, or JSON for a collector."""

import json
import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from logging.handlers import BufferingHandler

from core.errors import describe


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


class _Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        entry = {"time": time, "level": record.levelname.lower(), "logger": record.name, "process": record.process}
        return json.dumps(entry | {"message": record.getMessage()})


def start(level: str, *, timed: bool, as_json: bool) -> None:
    handler = _Stderr()
    lines = logging.Formatter("%(asctime)s %(levelname)s %(message)s" if timed else "%(message)s")
    handler.setFormatter(_Json() if as_json else lines)
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.captureWarnings(True)
    for package in ("core", "bots"):
        logging.getLogger(package).setLevel(level.upper())


@contextmanager
def held_back() -> Iterator[None]:
    """Reading the settings can warn, and only then is the format known."""
    logger, held = logging.getLogger("core"), BufferingHandler(sys.maxsize)
    logger.addHandler(held)
    logger.propagate = False
    try:
        yield
    finally:
        logger.removeHandler(held)
        logger.propagate = True
        for record in held.buffer:
            logger.handle(record)


def last_words(words: str) -> None:
    """Why the command fails."""
    if any(isinstance(handler.formatter, _Json) for handler in logging.getLogger().handlers):
        logging.getLogger("bots.cli").error("%s", words)
    else:
        print(f"whilom: {words}", file=sys.stderr)
