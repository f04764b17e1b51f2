"""Web search through Tavily. The results are used for one answer only."""

import asyncio
import re
from dataclasses import dataclass
from urllib.parse import quote, urlsplit

from core.config.settings import Settings
from core.domain.errors import Outage
from core.domain.text import make_storable

_MAX_RESULTS = 5
_TIMEOUT_SECONDS = 20
_MAX_QUERY_CHARS = 400
"""Tavily refuses longer queries."""
_MAX_PAGE_CHARS = 1200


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
        self._tool = TavilySearch(max_results=_MAX_RESULTS, tavily_api_key=key, api_base_url=url and url.rstrip("/"))

    async def search(self, query: str) -> list[WebPage]:
        try:
            response = await asyncio.wait_for(self._tool.ainvoke({"query": query[:_MAX_QUERY_CHARS]}), _TIMEOUT_SECONDS)
        except TimeoutError as error:
            response = {"error": error}
        # The tool returns errors instead of raising them, and returns a string when there are no results.
        if not isinstance(response, dict):
            return []
        if "error" in response:
            status = re.match(r"Error (\d+)", str(response["error"]))
            cause = f"HTTP {status[1]}" if status else type(response["error"]).__name__
            raise Outage(f"Web search failed ({cause}). Check TAVILY_API_KEY and its plan's limit.")
        return [page for result in response["results"][:_MAX_RESULTS] if (page := _parse_page(result))]


def _parse_page(result: dict[str, object]) -> WebPage | None:
    url = make_storable(str(result.get("url")))
    if not re.match(r"https?://[\w.:-]+(?:[/?#]|$)", url) or len(url) > 1000:
        return None
    title, text = (make_storable(str(result.get(name) or "")) for name in ("title", "content"))
    # Quoting encodes every character that could end a Markdown link.
    return WebPage(title[:150], quote(url, safe="%/:?#&=+,;~@!$"), text[:_MAX_PAGE_CHARS])
