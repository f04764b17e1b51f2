"""Files that people attach. The bot token goes with each request, so none goes to a host that is not Slack's."""

import asyncio
from contextlib import suppress

import aiohttp
from yarl import URL

from bots.slack.api import Json, SlackError, call
from bots.slack.install import Install
from bots.slack.installs import Installs
from bots.slack.settings import SlackSettings
from core import Attachment, Unfetchable

DOWNLOAD_SECONDS = 120
MAX_REDIRECTS = 3

_FILE_HOSTS = ("files.slack.com", "files-origin.slack.com", "files.slack-gov.com")
_CHUNK_BYTES = 2**16


async def attachments(install: Install, deadline: float, message: Json) -> tuple[Attachment, ...]:
    files = await asyncio.gather(*(_described(install, deadline, file) for file in message.get("files") or []))
    return tuple(
        Attachment(
            name=file.get("name") or file.get("title") or file.get("id", ""),
            size=file.get("size") or 0,
            source=f"{install.workspace.team} {file.get('url_private_download') or file.get('url_private') or ''}",
        )
        for file in files
        if file.get("mode") != "tombstone"
    )


async def fetch(settings: SlackSettings, installs: Installs, attachment: Attachment, most: int) -> bytes:
    team, _, source = attachment.source.partition(" ")
    install = await installs.find(team)
    if install is None or not settings.whilom_slack_files:
        raise Unfetchable("Whilom does not read files in this workspace.")
    headers = {"Authorization": f"Bearer {install.token}"}
    try:
        url = URL(source)
        async with asyncio.timeout(DOWNLOAD_SECONDS), aiohttp.ClientSession(headers=headers) as session:
            for _hop in range(MAX_REDIRECTS + 1):
                if not is_slacks(url, settings.slack_api_url):
                    raise Unfetchable("The file is not on Slack's own file host.")
                async with session.get(url, allow_redirects=False, proxy=install.client.proxy) as response:
                    if "Location" not in response.headers:
                        return await _content(response, most)
                    url = url.join(URL(response.headers["Location"]))
    except (aiohttp.ClientError, OSError, ValueError) as error:
        raise Unfetchable(f"Slack did not give the file ({type(error).__name__}).") from None
    raise Unfetchable("Slack redirected the download too often.")


def is_slacks(url: URL, api_url: str) -> bool:
    api, origin = URL(api_url), (url.scheme, url.host, url.port)
    allowed = [(api.scheme, api.host, api.port), *(("https", host, 443) for host in _FILE_HOSTS)]
    return url.user is None and origin in allowed


async def _content(response: aiohttp.ClientResponse, most: int) -> bytes:
    if response.status != 200:
        raise Unfetchable(f"Slack did not give the file (HTTP {response.status}).")
    content = bytearray()
    async for chunk in response.content.iter_chunked(_CHUNK_BYTES):
        content += chunk
        if len(content) > most:
            raise Unfetchable(f"The file is longer than {most:,} bytes.")
    return bytes(content)


async def _described(install: Install, deadline: float, file: Json) -> Json:
    """In a Slack Connect channel, the event has no more than the file's id."""
    if file.get("file_access") == "check_file_info":
        with suppress(SlackError, TimeoutError):
            async with asyncio.timeout_at(deadline):
                return dict((await call(install.client.files_info(file=file["id"])))["file"])
    return file
