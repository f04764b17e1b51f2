"""Web search through Tavily. Its results are data for one answer."""

import asyncio
import logging
import re
from dataclasses import dataclass
from urllib.parse import quote, urlsplit

from core.config.settings import Settings
from core.domain.errors import Outage
from core.domain.text import make_storable

log = logging.getLogger(__name__)

_RESULTS = 5
_SECONDS = 20
_QUERY_CHARS = 400
"""Tavily refuses a longer one."""
_PAGE_CHARS = 1200


@dataclass(frozen=True)
class WebPage:
    title: str
    url: str
    text: str

    @property
    def host(self) -> str:
        return urlsplit(self.url).hostname or ""


class WebSearchClient:
    def __init__(self, settings: Settings) -> None:
        from langchain_tavily import TavilySearch

        assert settings.tavily_api_key
        key, url = settings.tavily_api_key.get_secret_value(), settings.tavily_api_url
        self._tool = TavilySearch(max_results=_RESULTS, tavily_api_key=key, api_base_url=url and url.rstrip("/"))

    async def search(self, query: str) -> list[WebPage]:
        try:
            found = await asyncio.wait_for(self._tool.ainvoke({"query": query[:_QUERY_CHARS]}), _SECONDS)
        except TimeoutError as error:
            found = {"error": error}
        # The tool returns its errors, and gives a sentence where nothing was found.
        if not isinstance(found, dict):
            return []
        if "error" in found:
            status = re.match(r"Error (\d+)", str(found["error"]))
            cause = f"HTTP {status[1]}" if status else type(found["error"]).__name__
            raise Outage(f"Web search failed ({cause}). Check TAVILY_API_KEY and its plan's limit.")
        return [page for result in found["results"][:_RESULTS] if (page := _page(result))]


def _page(result: dict[str, object]) -> WebPage | None:
    url = make_storable(str(result.get("url")))
    if not re.match(r"https?://[\w.:-]+(?:[/?#]|$)", url) or len(url) > 1000:
        return None
    title, text = (make_storable(str(result.get(name) or "")) for name in ("title", "content"))
    # No sign is left that could end a Markdown link.
    return WebPage(title[:150], quote(url, safe="%/:?#&=+,;~@!$"), text[:_PAGE_CHARS])
