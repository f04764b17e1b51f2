"""Files that people attach. Their addresses are signed, so the bot's token stays at home."""

from bots.downloads import FileHosts
from core import Attachment, Unfetchable

_HOSTS = ("https://cdn.discordapp.com", "https://media.discordapp.net")


def hosts(api_url: str) -> FileHosts:
    return FileHosts("Discord", (*_HOSTS, api_url))


async def fetch(api_url: str, attachment: Attachment, most_bytes: int) -> bytes:
    if attachment.size > most_bytes:
        raise Unfetchable("The file is too large.")
    return await hosts(api_url).download(attachment.source, most_bytes)
