"""From attachments to the texts and images of a prompt, and to what the person is told of those that fail."""

import asyncio
import logging
import re
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from core.attachments import convert, limits
from core.errors import InputError, Unfetchable, describe
from core.memory import secrets
from core.memory.imports.decoding import decode
from core.memory.text import storable
from core.messages import Attachment, Fetch
from core.results import Result

log = logging.getLogger(__name__)

_IMAGE = re.compile(rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|RIFF....WEBP", re.DOTALL)
_NAMED_AS_BINARY = re.compile(r"\.(pdf|png|jpe?g|gif|webp)$", re.IGNORECASE)
_CONTROL = re.compile("[\x00-\x08\x0e-\x19\x1c-\x1f]")
_BY_STATUS = {convert.LOCKED: "file_locked", convert.TOO_LARGE: "file_too_large"}
_LIMITS = {
    "megabytes": str(limits.MOST_BYTES // 1_000_000),
    "megapixels": str(limits.MOST_PIXELS // 1_000_000),
    "pages": str(limits.MOST_PAGES),
    "characters": f"{limits.MOST_CHARS:,}",
}


@dataclass
class Files:
    texts: list[tuple[str, str]] = field(default_factory=list)
    """Each with its file's name."""
    images: list[bytes] = field(default_factory=list)
    remarks: list[Result] = field(default_factory=list)


class _Unread(Exception):
    """Its argument is a catalogue key."""


async def read(attachments: Sequence[Attachment], fetch: Fetch | None) -> Files:
    files = Files()
    for attachment in attachments[: limits.MOST_FILES]:
        try:
            content = await _content(await _fetched(attachment, fetch), attachment.name)
        except _Unread as unread:
            files.remarks.append(Result(unread.args[0], {"name": attachment.name, **_LIMITS}))
            continue
        if isinstance(content, bytes):
            files.images.append(content)
            continue
        if len(content) > limits.MOST_CHARS:
            files.remarks.append(Result("file_long", {"name": attachment.name, **_LIMITS}))
        text = storable(content[: limits.MOST_CHARS])
        files.texts.append((attachment.name, await asyncio.to_thread(secrets.mask, text)))
        if files.texts[-1][1] != text:
            files.remarks.append(Result("file_masked", {"name": attachment.name}))
    if len(attachments) > limits.MOST_FILES:
        files.remarks.append(Result("files_too_many", {"limit": str(limits.MOST_FILES)}))
    return files


async def _fetched(attachment: Attachment, fetch: Fetch | None) -> bytes:
    if attachment.size > limits.MOST_BYTES:
        raise _Unread("file_too_large")
    try:
        if fetch:
            return await asyncio.wait_for(fetch(attachment, limits.MOST_BYTES), limits.FETCH_SECONDS)
    except Exception as error:
        log.log(
            logging.INFO if isinstance(error, Unfetchable) else logging.WARNING,
            "A file was not fetched. %s",
            describe(error),
        )
    raise _Unread("file_unfetchable")


async def _content(data: bytes, name: str) -> str | bytes:
    """Told by the bytes. The name only shows that a file which should be binary is damaged."""
    if _IMAGE.match(data):
        return await _converted("image", data)
    if data.startswith(b"%PDF-") or (name.lower().endswith(".pdf") and b"%PDF-" in data[:1024]):
        text = (await _converted("pdf", data)).decode()
    elif _NAMED_AS_BINARY.search(name):
        raise _Unread("file_damaged")
    else:
        try:
            text = await asyncio.to_thread(decode, data, None)
        except InputError:
            raise _Unread("file_unknown") from None
        if _CONTROL.search(text):
            raise _Unread("file_unknown")
    if not text.strip():
        raise _Unread("file_without_text")
    return text.strip()


async def _converted(kind: str, data: bytes) -> bytes:
    pipe = asyncio.subprocess.PIPE
    # -P keeps a `core` in the working folder from being taken for this one.
    command = (sys.executable, "-P", "-m", convert.__name__, kind)
    process = await asyncio.create_subprocess_exec(*command, stdin=pipe, stdout=pipe, stderr=asyncio.subprocess.DEVNULL)
    try:
        output, _ = await asyncio.wait_for(process.communicate(data), limits.CONVERT_SECONDS)
    except TimeoutError:
        raise _Unread("file_too_large") from None
    finally:
        with suppress(ProcessLookupError):
            process.kill()
        await process.wait()
    if process.returncode:
        raise _Unread(_BY_STATUS.get(process.returncode, "file_damaged"))
    return output
