"""Files that people attach. The bot token goes with each request, so none goes to a host that is not Slack's."""

import asyncio
from contextlib import suppress

from bots.downloads import FileHosts
from bots.slack.api import Json, SlackError, call
from bots.slack.install import Install
from bots.slack.installs import Installs
from bots.slack.settings import SlackSettings
from core import Attachment, Unfetchable

_HOSTS = ("https://files.slack.com", "https://files-origin.slack.com", "https://files.slack-gov.com")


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
    return await hosts(settings.slack_api_url).download(source, most, headers, install.client.proxy)


def hosts(api_url: str) -> FileHosts:
    return FileHosts("Slack", (*_HOSTS, api_url))


async def _described(install: Install, deadline: float, file: Json) -> Json:
    """In a Slack Connect channel, the event has no more than the file's id."""
    if file.get("file_access") == "check_file_info":
        with suppress(SlackError, TimeoutError):
            async with asyncio.timeout_at(deadline):
                return dict((await call(install.client.files_info(file=file["id"])))["file"])
    return file
