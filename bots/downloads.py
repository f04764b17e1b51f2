"""Fetching an attachment from a platform's own hosts, and from no other, redirects included."""

import asyncio
from collections.abc import Iterable, Mapping

import aiohttp
from yarl import URL

from core import Unfetchable

MOST_SECONDS = 120
MOST_REDIRECTS = 3

_CHUNK_BYTES = 2**16


class FileHosts:
    def __init__(self, platform: str, urls: Iterable[str]) -> None:
        self._platform = platform
        self._origins = {_origin(URL(url)) for url in urls}

    def include(self, url: URL) -> bool:
        return "@" not in url.raw_authority and _origin(url) in self._origins

    async def download(
        self, source: str, most_bytes: int, headers: Mapping[str, str] | None = None, proxy: str | None = None
    ) -> bytes:
        try:
            async with asyncio.timeout(MOST_SECONDS), aiohttp.ClientSession(headers=headers, proxy=proxy) as session:
                # As it came: a signed address must not be spelt anew.
                return await self._follow(session, URL(source, encoded=source.isascii()), most_bytes)
        except (aiohttp.ClientError, OSError, ValueError) as error:
            raise Unfetchable(f"{self._platform} did not send the file ({type(error).__name__}).") from None

    async def _follow(self, session: aiohttp.ClientSession, url: URL, most_bytes: int) -> bytes:
        for _ in range(MOST_REDIRECTS + 1):
            if not self.include(url):
                raise Unfetchable(f"The file is not on one of {self._platform}'s own hosts.")
            async with session.get(url, allow_redirects=False) as response:
                if response.status == 200:
                    return await _read(response, most_bytes)
                if "Location" not in response.headers:
                    raise Unfetchable(f"{self._platform} did not send the file (HTTP {response.status}).")
                url = url.join(URL(response.headers["Location"], encoded=True))
        raise Unfetchable(f"{self._platform} redirects the file too often.")


async def _read(response: aiohttp.ClientResponse, most_bytes: int) -> bytes:
    content = bytearray()
    async for chunk in response.content.iter_chunked(_CHUNK_BYTES):
        content += chunk
        if len(content) > most_bytes:
            raise Unfetchable(f"The file is too large: it has more than {most_bytes:,} bytes.")
    return bytes(content)


def _origin(url: URL) -> tuple[str, str | None, int | None]:
    return url.scheme, url.host and url.host.lower(), url.port
