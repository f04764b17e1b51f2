"""Download attachments, but only from a platform's own hosts. The target of each redirect is checked too."""

import asyncio
from collections.abc import Iterable, Mapping

import aiohttp
from yarl import URL

from core import Unfetchable

_TIMEOUT_SECONDS = 120
_MAX_REDIRECTS = 3

_CHUNK_BYTES = 2**16


class FileHosts:
    """The origins (scheme, host and port) from which a platform's files may be downloaded."""

    def __init__(self, platform: str, urls: Iterable[str]) -> None:
        self._platform = platform
        self._origins = {_origin(URL(url)) for url in urls}

    def include(self, url: URL) -> bool:
        """Whether the URL is on one of these hosts. A URL that contains credentials is never accepted."""
        return "@" not in url.raw_authority and _origin(url) in self._origins

    async def download(
        self, source: str, max_bytes: int, headers: Mapping[str, str] | None = None, proxy: str | None = None
    ) -> bytes:
        """Download a file of at most `max_bytes`, or raise `Unfetchable`."""
        try:
            async with (
                asyncio.timeout(_TIMEOUT_SECONDS),
                aiohttp.ClientSession(headers=headers, proxy=proxy) as session,
            ):
                # Re-encoding a signed URL would invalidate its signature.
                return await self._get(session, URL(source, encoded=source.isascii()), max_bytes)
        except (aiohttp.ClientError, OSError, ValueError) as error:
            raise Unfetchable(f"{self._platform} did not send the file ({type(error).__name__}).") from None

    async def _get(self, session: aiohttp.ClientSession, url: URL, max_bytes: int) -> bytes:
        for _ in range(_MAX_REDIRECTS + 1):
            if not self.include(url):
                raise Unfetchable(f"The file is not on one of {self._platform}'s own hosts.")
            async with session.get(url, allow_redirects=False) as response:
                if response.status == 200:
                    return await _read_body(response, max_bytes)
                if "Location" not in response.headers:
                    raise Unfetchable(f"{self._platform} did not send the file (HTTP {response.status}).")
                url = url.join(URL(response.headers["Location"], encoded=True))
        raise Unfetchable(f"{self._platform} redirected the download too many times.")


async def _read_body(response: aiohttp.ClientResponse, max_bytes: int) -> bytes:
    content = bytearray()
    async for chunk in response.content.iter_chunked(_CHUNK_BYTES):
        content += chunk
        if len(content) > max_bytes:
            raise Unfetchable(f"The file is too large: it has more than {max_bytes:,} bytes.")
    return bytes(content)


def _origin(url: URL) -> tuple[str, str | None, int | None]:
    return url.scheme, url.host and url.host.lower(), url.port
