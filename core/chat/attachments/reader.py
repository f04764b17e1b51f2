"""Turn attachments into texts and images for a prompt, with a notice for each file that cannot be read."""

import asyncio
import logging
import re
import sys
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from core.chat.adapter import Fetch
from core.chat.attachments import convert
from core.chat.results import Result
from core.domain import secrets
from core.domain.encoding import decode_text, normalize_lines
from core.domain.errors import Unfetchable, describe
from core.domain.messages import Attachment
from core.domain.text import make_storable

log = logging.getLogger(__name__)

_IMAGE_SIGNATURE = re.compile(rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|RIFF....WEBP", re.DOTALL)
_BINARY_EXTENSION = re.compile(r"\.(pdf|png|jpe?g|gif|webp|docx|xlsx|pptx)$", re.IGNORECASE)
_AUDIO_EXTENSION = re.compile(r"\.(mp3|m4a|mp4|og[ag]|opus|wav|flac|webm)$", re.IGNORECASE)
_AUDIO_SIGNATURE = re.compile(
    rb"(?P<ogg>OggS)|(?P<m4a>....ftypM4A)|(?P<mp4>....ftyp)|(?P<webm>\x1a\x45\xdf\xa3)|(?P<wav>RIFF....WAVE)"
    rb"|(?P<flac>fLaC)|(?P<mp3>ID3|\xff[\xe2\xe3\xf2\xf3\xfa\xfb])",
    re.DOTALL,
)
_OLD_OFFICE_SIGNATURE = b"\xd0\xcf\x11\xe0"
"""Office also uses its old format as the wrapper of a file with a password."""
_CONTROL_CHARACTER = re.compile("[\x00-\x08\x0e-\x19\x1c-\x1f]")
_NOTICE_BY_EXIT_STATUS = {
    convert.EXIT_LOCKED: "file_locked",
    convert.EXIT_TOO_LARGE: "file_over_limits",
    convert.EXIT_UNKNOWN: "file_unknown",
}
_LIMITS = {
    "megabytes": str(convert.MAX_ATTACHMENT_BYTES // 1_000_000),
    "megapixels": str(convert.MAX_IMAGE_PIXELS // 1_000_000),
    "unpacked": str(convert.MAX_UNPACKED_BYTES // 1_000_000),
    "pages": str(convert.MAX_PDF_PAGES),
    "characters": f"{convert.MAX_TEXT_CHARS:,}",
}


type Transcribe = Callable[[bytes, str], Awaitable[str]]
"""Returns the words of a recording, given with its format's extension, or raises `UnreadableFile`."""


@dataclass
class AttachmentContents:
    texts: list[tuple[str, str]] = field(default_factory=list)
    """Pairs of a file's name and its text."""
    images: list[bytes] = field(default_factory=list)
    notices: list[Result] = field(default_factory=list)


class UnreadableFile(Exception):
    """An attachment cannot be read. The argument is the catalogue key of the notice for the person."""


async def read_attachments(
    attachments: Sequence[Attachment], fetch: Fetch | None, transcribe: Transcribe | None
) -> AttachmentContents:
    files = AttachmentContents()
    for attachment in attachments[: convert.MAX_FILES_READ]:
        try:
            content: str | bytes
            if attachment.is_voice or _AUDIO_EXTENSION.search(attachment.name):
                content = await read_recording(attachment, fetch, transcribe)
            else:
                content = await _read_content(await _download(attachment, fetch), attachment.name)
        except UnreadableFile as error:
            files.notices.append(Result(error.args[0], {"name": attachment.name, **_LIMITS}))
            continue
        if isinstance(content, bytes):
            files.images.append(content)
            continue
        if len(content) > convert.MAX_TEXT_CHARS:
            files.notices.append(Result("file_long", {"name": attachment.name, **_LIMITS}))
        text = make_storable(content[: convert.MAX_TEXT_CHARS])
        masked = await asyncio.to_thread(secrets.mask_secrets, text)
        files.texts.append((attachment.name, masked))
        if masked != text:
            files.notices.append(Result("file_masked", {"name": attachment.name}))
    if len(attachments) > convert.MAX_FILES_READ:
        files.notices.append(Result("files_too_many", {"limit": str(convert.MAX_FILES_READ)}))
    return files


async def read_recording(attachment: Attachment, fetch: Fetch | None, transcribe: Transcribe | None) -> str:
    """Transcribe a recording. Its content decides its format, because the platforms' names can be wrong."""
    if transcribe is None:
        raise UnreadableFile("voice_unavailable")
    data = await _download(attachment, fetch)
    if not ((signature := _AUDIO_SIGNATURE.match(data)) and signature.lastgroup):
        raise UnreadableFile("file_damaged")
    return await transcribe(data, signature.lastgroup)


async def _download(attachment: Attachment, fetch: Fetch | None) -> bytes:
    if attachment.size > convert.MAX_ATTACHMENT_BYTES:
        raise UnreadableFile("file_over_limits")
    try:
        if fetch:
            return await asyncio.wait_for(
                fetch(attachment, convert.MAX_ATTACHMENT_BYTES), convert.FETCH_TIMEOUT_SECONDS
            )
    except Exception as error:
        level = logging.INFO if isinstance(error, Unfetchable) else logging.WARNING
        log.log(level, "An attached file could not be downloaded. %s", describe(error))
    raise UnreadableFile("file_unfetchable")


async def _read_content(data: bytes, name: str) -> str | bytes:
    """Return a file's text, or its image as bytes.

    The content decides the type. The name only reveals that a file which should be binary is damaged.
    """
    if _IMAGE_SIGNATURE.match(data):
        return await _run_converter("image", data)
    if data.startswith(b"%PDF-") or (name.lower().endswith(".pdf") and b"%PDF-" in data[:1024]):
        text = (await _run_converter("pdf", data)).decode()
    elif data.startswith(b"PK\x03\x04") and not name.lower().endswith(".zip"):
        text = (await _run_converter("office", data)).decode()
    elif data.startswith(_OLD_OFFICE_SIGNATURE):
        raise UnreadableFile("file_locked" if "EncryptedPackage".encode("utf-16-le") in data else "file_unknown")
    elif _BINARY_EXTENSION.search(name):
        raise UnreadableFile("file_damaged")
    else:
        try:
            text = normalize_lines(await asyncio.to_thread(decode_text, data))
        except UnicodeDecodeError:
            raise UnreadableFile("file_unknown") from None
        if _CONTROL_CHARACTER.search(text):
            raise UnreadableFile("file_unknown")
    if not text.strip():
        raise UnreadableFile("file_without_text")
    return text.strip()


async def _run_converter(kind: str, data: bytes) -> bytes:
    pipe = asyncio.subprocess.PIPE
    # -P stops Python from importing another package named `core` from the working directory.
    command = (sys.executable, "-P", "-m", convert.__name__, kind)
    process = await asyncio.create_subprocess_exec(*command, stdin=pipe, stdout=pipe, stderr=asyncio.subprocess.DEVNULL)
    try:
        output, _ = await asyncio.wait_for(process.communicate(data), convert.CONVERT_TIMEOUT_SECONDS)
    except TimeoutError:
        raise UnreadableFile("file_over_limits") from None
    finally:
        with suppress(ProcessLookupError):
            process.kill()
        await process.wait()
    if process.returncode:
        raise UnreadableFile(_NOTICE_BY_EXIT_STATUS.get(process.returncode, "file_damaged"))
    return output
