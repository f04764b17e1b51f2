"""Read the files that people attach. Each download carries the bot token, so only Slack's own hosts are allowed."""

import asyncio
import html
import re
from contextlib import suppress
from dataclasses import dataclass, field, replace

from bots.downloads import FileHosts
from bots.slack import markup
from bots.slack.api import Json, Refused, SlackError, call
from bots.slack.blocks import OMITTED, join, objects, string
from bots.slack.content import Content
from bots.slack.installs import Install, Installs
from core import Attachment, Forwarded, Unfetchable, html_to_text

MAX_FILES = 20
MAX_TRANSCRIPT_BYTES = 1_000_000

_HOSTS = ("https://files.slack.com", "https://files-origin.slack.com", "https://files.slack-gov.com")
_CLIPS = ("slack_audio", "slack_video")
_HTML_FILETYPES = ("quip", "canvas", "email")
_AS_HTML = " html"
"""The suffix of the `source` of a file that Slack serves as a web page."""


@dataclass
class Files:
    """What a message's files add to it. All text is in Slack's markup."""

    spoken: list[str] = field(default_factory=list)
    """Transcripts of the clips that the message's author recorded."""
    forwarded: list[Forwarded] = field(default_factory=list)
    """Emails, and transcripts of other recordings."""
    attachments: list[Attachment] = field(default_factory=list)
    incomplete: bool = False
    """Whether Slack may have more to give in a moment, such as a transcript that it is still making."""


async def read(install: Install, deadline: float, content: Content, author: str) -> Files:
    """Sort a message's files into transcripts, emails and attachments for the core to fetch."""
    files = [*content.files, *content.shared_files][:MAX_FILES]
    if not files:
        return Files()
    infos = await asyncio.gather(*(_file_info(install, deadline, file) for file in files))
    transcripts = await asyncio.gather(*(_transcript(install, deadline, file) for file, _ in infos))
    result = Files()
    for index, ((file, is_final), (transcript, is_complete)) in enumerate(zip(infos, transcripts, strict=True)):
        is_clip, owner = file.get("subtype") in _CLIPS, string(file, "user")
        result.incomplete |= not (is_final and is_complete)
        is_own_clip = is_clip and index < len(content.files) and owner in ("", author)
        if transcript and is_own_clip:
            result.spoken.append(markup.escape(transcript))
        elif transcript:
            speaker = f"<@{owner}>" if is_clip and owner else ""
            result.forwarded.append(Forwarded(speaker, markup.escape(transcript), string(file, "permalink")))
        elif file.get("filetype") == "email":
            result.forwarded.append(_email(file))
            if "plain_text" not in file:
                result.attachments.append(_attachment(install, file))
            result.attachments += [_attachment(install, enclosed) for enclosed in objects(file.get("attachments"))]
        else:
            result.attachments.append(replace(_attachment(install, file), is_voice=is_own_clip))
    return result


def transcription_status(file: Json) -> str:
    return join(string(transcription, "status") for transcription in objects([file.get("transcription")]))


async def fetch(installs: Installs, attachment: Attachment, max_bytes: int) -> bytes:
    """Download an attachment for the core. A canvas or an email is converted from HTML to text."""
    team, _, source = attachment.source.partition(" ")
    install = await installs.find(team)
    if install is None:
        raise Unfetchable("Whilom is not installed in this workspace.")
    data = await _download(install, source.removesuffix(_AS_HTML), max_bytes)
    if source.endswith(_AS_HTML):
        return (await asyncio.to_thread(html_to_text, data.decode(errors="replace"))).encode()
    return data


def hosts(api_url: str) -> FileHosts:
    return FileHosts("Slack", (*_HOSTS, api_url))


async def _download(install: Install, url: str, max_bytes: int) -> bytes:
    if not install.settings.whilom_slack_files:
        raise Unfetchable("Whilom does not read files in this workspace.")
    headers = {"Authorization": f"Bearer {install.token}"}
    return await hosts(install.settings.slack_api_url).download(url, max_bytes, headers, install.client.proxy)


def _attachment(install: Install, file: Json) -> Attachment:
    url = string(file, "list_csv_download_url", "url_private_download", "url_private", "url")
    name, size = string(file, "name", "title", "filename", "id"), file.get("size")
    if file.get("filetype") in _HTML_FILETYPES:
        url, name = (string(file, "url_private") or url) + _AS_HTML, string(file, "title") or name
    return Attachment(name, size if isinstance(size, int) else 0, f"{install.workspace.team} {url}")


async def _file_info(install: Install, deadline: float, file: Json) -> tuple[Json, bool]:
    """Return the file's latest metadata, and whether it is final. In Slack Connect, events have only the file's id."""
    if not install.settings.whilom_slack_files or not _is_unfinished(file):
        return file, True
    try:
        async with asyncio.timeout_at(deadline):
            file = dict((await call(install.no_wait_client.files_info(file=file["id"])))["file"])
    except (SlackError, TimeoutError) as error:
        return file, isinstance(error, Refused)
    return file, not _is_being_transcribed(file)


def _is_unfinished(file: Json) -> bool:
    return "id" in file and (file.get("file_access") == "check_file_info" or _is_being_transcribed(file))


def _is_being_transcribed(file: Json) -> bool:
    return file.get("subtype") in _CLIPS and transcription_status(file) == "processing"


async def _transcript(install: Install, deadline: float, file: Json) -> tuple[str, bool]:
    """Return Slack's transcript of a recording, and False if a slow download left only its beginning."""
    if transcription_status(file) != "complete":
        return "", True
    preview = next(iter(objects([file["transcription"].get("preview")])), {})
    text = string(preview, "content")
    if text and not preview.get("has_more"):
        return text, True
    beginning = text and f"{text} {OMITTED}"
    try:
        with suppress(Unfetchable):
            async with asyncio.timeout_at(deadline):
                captions = await _download(install, string(file, "vtt"), MAX_TRANSCRIPT_BYTES)
            return _caption_text(captions.decode(errors="replace")) or beginning, True
    except TimeoutError:
        return beginning, False
    return beginning, True


def _caption_text(webvtt: str) -> str:
    """Extract the spoken words of a WebVTT file: in each cue, the lines after its timing."""
    cues = re.split(r"\n{2,}", webvtt.replace("\r\n", "\n"))
    lines = [line for cue in cues for line in cue.partition("-->")[2].splitlines()[1:]]
    return html.unescape(join((re.sub(r"<[^<>]*>", "", line).removeprefix("- ").strip() for line in lines), " "))


def _email(file: Json) -> Forwarded:
    def people(key: str) -> str:
        return join((string(person, "original", "name", "address") for person in objects(file.get(key))), ", ")

    headers = {"To": people("to"), "Cc": people("cc"), "Subject": string(file, "subject", "title")}
    text = join([*(f"{name}: {value}" for name, value in headers.items() if value), string(file, "plain_text")])
    return Forwarded(markup.escape(people("from")), markup.escape(text), string(file, "permalink"))
