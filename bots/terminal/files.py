"""Files at the terminal: a path stands for an upload, and the working folder for a download."""

import asyncio
import itertools
import os
import re
from dataclasses import replace
from pathlib import Path

from core import Attachment, File, Incoming, Result, Unfetchable

_IMPORT = re.compile(r"(/memory\s+import)\s++((?:(?!--)\S++\s*+)++)(.*)", re.IGNORECASE | re.DOTALL)


def with_named_file(message: Incoming, text: str) -> Incoming:
    """`/memory import PATH --options`, where `text` is the message with its command's own name."""
    found = _IMPORT.fullmatch(text.strip())
    if found is None:
        return message
    # A file that is dragged into a terminal comes in quotes, or with its spaces escaped.
    typed = found[2].rstrip()
    spellings = (typed, typed.strip("\"'"), re.sub(r"\\(.)", r"\1", typed))
    paths = [os.path.expanduser(each) for each in spellings]  # noqa: PTH111 (`Path` raises for an unknown user)
    path = next(filter(os.path.isfile, paths), None)
    if path is None and not re.search(r"[./\\]\S", typed):
        return message  # No file, but an answer such as `yes i3`.
    file = Path(path or paths[1]).absolute()
    attachment = Attachment(file.name, file.stat().st_size if path else 0, str(file))
    return replace(message, text=f"{found[1]} {found[3]}", attachments=(attachment,))


async def fetch(attachment: Attachment, most: int) -> bytes:
    return await asyncio.to_thread(_read, Path(attachment.source), most)


def saved(content: str | Result) -> str | Result:
    """Write the result's file, and have the result say where."""
    if isinstance(content, str) or content.file is None:
        return content
    try:
        notice = Result("file_saved", {"path": str(_write(content.file))})
    except OSError as error:
        notice = Result("file_not_saved", {"cause": error.strerror or ""})
    return replace(content, notices=(notice, *content.notices))


def _read(path: Path, most: int) -> bytes:
    try:
        if path.exists() and not path.is_file():
            raise Unfetchable(f"{path} is no plain file.")
        with path.open("rb") as stream:
            content = stream.read(most + 1)
    except OSError as error:
        raise Unfetchable(f"{path}: {error.strerror}.") from None
    if len(content) > most:
        raise Unfetchable(f"{path} is too large.")
    return content


def _write(file: File) -> Path:
    first = Path(Path(file.name).name).absolute()
    for path in itertools.chain([first], (first.with_stem(f"{first.stem}-{n}") for n in itertools.count(2))):
        try:
            descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL | getattr(os, "O_BINARY", 0), 0o600)
        except FileExistsError:
            continue
        try:
            with os.fdopen(descriptor, "wb") as stream:
                stream.write(file.content)
        except OSError:
            path.unlink()
            raise
        break
    return path
