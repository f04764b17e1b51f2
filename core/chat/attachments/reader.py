"""From attachments to the texts and images of a prompt, and to what the person is told of those that fail."""

import asyncio
import logging
import re
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from core.chat.adapter import Fetch
from core.chat.attachments import convert
from core.chat.results import Result
from core.domain import secrets
from core.domain.errors import InputError, Unfetchable, describe
from core.domain.messages import Attachment
from core.domain.text import make_storable
from core.memory.transfer.decoding import decode

log = logging.getLogger(__name__)

_IMAGE = re.compile(rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|RIFF....WEBP", re.DOTALL)
_NAMED_AS_BINARY = re.compile(r"\.(pdf|png|jpe?g|gif|webp)$", re.IGNORECASE)
_CONTROL = re.compile("[\x00-\x08\x0e-\x19\x1c-\x1f]")
_BY_STATUS = {convert.EXIT_LOCKED: "file_locked", convert.EXIT_TOO_LARGE: "file_too_large"}
_LIMITS = {
    "megabytes": str(convert.MAX_ATTACHMENT_BYTES // 1_000_000),
    "megapixels": str(convert.MAX_IMAGE_PIXELS // 1_000_000),
    "pages": str(convert.MAX_PDF_PAGES),
    "characters": f"{convert.MAX_TEXT_CHARS:,}",
}


@dataclass
class AttachmentContents:
    texts: list[tuple[str, str]] = field(default_factory=list)
    """Each with its file's name."""
    images: list[bytes] = field(default_factory=list)
    remarks: list[Result] = field(default_factory=list)


class _Unread(Exception):
    """Its argument is a catalogue key."""


async def read_attachments(attachments: Sequence[Attachment], fetch: Fetch | None) -> AttachmentContents:
    files = AttachmentContents()
    for attachment in attachments[: convert.MAX_FILES_READ]:
        try:
            content = await _content(await _fetched(attachment, fetch), attachment.name)
        except _Unread as unread:
            files.remarks.append(Result(unread.args[0], {"name": attachment.name, **_LIMITS}))
            continue
        if isinstance(content, bytes):
            files.images.append(content)
            continue
        if len(content) > convert.MAX_TEXT_CHARS:
            files.remarks.append(Result("file_long", {"name": attachment.name, **_LIMITS}))
        text = make_storable(content[: convert.MAX_TEXT_CHARS])
        files.texts.append((attachment.name, await asyncio.to_thread(secrets.mask_secrets, text)))
        if files.texts[-1][1] != text:
            files.remarks.append(Result("file_masked", {"name": attachment.name}))
    if len(attachments) > convert.MAX_FILES_READ:
        files.remarks.append(Result("files_too_many", {"limit": str(convert.MAX_FILES_READ)}))
    return files


async def _fetched(attachment: Attachment, fetch: Fetch | None) -> bytes:
    if attachment.size > convert.MAX_ATTACHMENT_BYTES:
        raise _Unread("file_too_large")
    try:
        if fetch:
            return await asyncio.wait_for(
                fetch(attachment, convert.MAX_ATTACHMENT_BYTES), convert.FETCH_TIMEOUT_SECONDS
            )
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
        output, _ = await asyncio.wait_for(process.communicate(data), convert.CONVERT_TIMEOUT_SECONDS)
    except TimeoutError:
        raise _Unread("file_too_large") from None
    finally:
        with suppress(ProcessLookupError):
            process.kill()
        await process.wait()
    if process.returncode:
        raise _Unread(_BY_STATUS.get(process.returncode, "file_damaged"))
    return output
