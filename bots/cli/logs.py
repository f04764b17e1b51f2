"""Logs on stderr: lines for a person, or JSON for a collector."""

import json
import logging
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from logging.handlers import BufferingHandler

from core import describe

_PLACEHOLDER = re.compile(r"%(?:\((?P<name>[^)]*)\))?(?P<format>[-#0 +]*\d*(?:\.\d+)?[diouxXeEfFgGcrsa%])")
_OMITTED = "[omitted]"


class _Stderr(logging.Handler):
    """Print Whilom's own records as they are, and a library's without the values that could quote a person."""

    def __init__(self) -> None:
        super().__init__()
        self._settings_warnings: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        if record.name == "core.config.loader":
            # A command may read the same settings several times.
            if record.getMessage() in self._settings_warnings:
                return
            self._settings_warnings.add(record.getMessage())
        if record.name.partition(".")[0] not in ("core", "bots"):
            error = record.exc_info and record.exc_info[1]
            cause = f" ({describe(error)})" if error else ""
            record.msg, record.args = f"{record.name}: {_without_text(record)}{cause}", ()
        record.exc_info = record.exc_text = None
        # Looked up each time, because the prompt and progress bars put their own stream in its place.
        with suppress(OSError):
            print(self.format(record), file=sys.stderr, flush=True)


def _without_text(record: logging.LogRecord) -> str:
    """Fill a record's format string with its numbers, and mark each other value as omitted."""
    if not record.args:
        # The values may have been formatted into the message already.
        return f"a message from line {record.lineno} of {record.filename}"
    named = record.args if isinstance(record.args, Mapping) else {}
    positional = iter(record.args if isinstance(record.args, tuple) else [record.args])

    def fill(placeholder: re.Match[str]) -> str:
        if placeholder["format"] == "%":
            return "%"
        value = named.get(placeholder["name"], "") if placeholder["name"] else next(positional, "")
        if value is None or isinstance(value, int | float):
            with suppress(TypeError, ValueError, OverflowError):
                return f"%{placeholder['format']}" % (value,)
        return _OMITTED

    return _PLACEHOLDER.sub(fill, str(record.msg))


class _JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        entry = {"time": time, "level": record.levelname.lower(), "logger": record.name, "process": record.process}
        return json.dumps(entry | {"message": record.getMessage()})


def start(level: str, *, timed: bool, as_json: bool) -> None:
    handler = _Stderr()
    plain = logging.Formatter("%(asctime)s %(levelname)s %(message)s" if timed else "%(message)s")
    handler.setFormatter(_JsonFormatter() if as_json else plain)
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.captureWarnings(True)
    for package in ("core", "bots"):
        logging.getLogger(package).setLevel(level.upper())


@contextmanager
def buffered() -> Iterator[None]:
    """Delay the core's records, since loading the settings can warn before the log format is known."""
    logger, buffer = logging.getLogger("core"), BufferingHandler(sys.maxsize)
    logger.addHandler(buffer)
    logger.propagate = False
    try:
        yield
    finally:
        logger.removeHandler(buffer)
        logger.propagate = True
        for record in buffer.buffer:
            logger.handle(record)


def report_fatal_error(message: str) -> None:
    if any(isinstance(handler.formatter, _JsonFormatter) for handler in logging.getLogger().handlers):
        logging.getLogger("bots.cli").error("%s", message)
    else:
        print(f"whilom: {message}", file=sys.stderr)
