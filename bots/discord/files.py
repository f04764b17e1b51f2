"""Reads the files that people attach, from Discord's own hosts alone."""

import asyncio

import aiohttp
from yarl import URL

from core import Attachment, Unfetchable

FILE_HOSTS = ("https://cdn.discordapp.com", "https://media.discordapp.net")
_SECONDS = 60
_MOST_REDIRECTS = 3
_REDIRECTS = (301, 302, 303, 307, 308)


class Files:
    def __init__(self, api_url: str) -> None:
        self._origins = {_origin(URL(url)) for url in (*FILE_HOSTS, api_url)}

    def trusts(self, url: URL) -> bool:
        return _origin(url) in self._origins

    async def fetch(self, attachment: Attachment, most_bytes: int) -> bytes:
        if attachment.size > most_bytes:
            raise Unfetchable("The file is too large.")
        try:
            # A session of its own: a file's URL is signed, so the bot's token stays at home.
            async with asyncio.timeout(_SECONDS), aiohttp.ClientSession() as session:
                return await self._follow(session, URL(attachment.source, encoded=True), most_bytes)
        except (aiohttp.ClientError, OSError, ValueError) as error:
            raise Unfetchable(f"Discord did not send the file ({type(error).__name__}).") from None

    async def _follow(self, session: aiohttp.ClientSession, url: URL, most_bytes: int) -> bytes:
        for _ in range(_MOST_REDIRECTS + 1):
            if not self.trusts(url):
                raise Unfetchable("The file is not on one of Discord's own hosts.")
            async with session.get(url, allow_redirects=False) as response:
                if response.status not in _REDIRECTS:
                    return await _read(response, most_bytes)
                url = url.join(URL(response.headers.get("Location", ""), encoded=True))
        raise Unfetchable("Discord redirects the file too often.")


async def _read(response: aiohttp.ClientResponse, most_bytes: int) -> bytes:
    if response.status != 200:
        raise Unfetchable(f"Discord did not send the file (HTTP {response.status}).")
    content = bytearray()
    async for chunk in response.content.iter_chunked(1 << 16):
        content += chunk
        if len(content) > most_bytes:
            raise Unfetchable("The file is too large.")
    return bytes(content)


def _origin(url: URL) -> tuple[str, str | None, int | None]:
    return url.scheme, url.host, url.port
