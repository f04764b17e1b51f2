"""Convert HTML to the text that a reader would see."""

from html.parser import HTMLParser


def html_to_text(page: str) -> str:
    parser = _PageText()
    parser.feed(page)
    parser.close()
    return "\n".join(filter(None, (" ".join(line.split()) for line in "".join(parser.parts).splitlines())))


class _PageText(HTMLParser):
    """Collects the visible text of a page, with a line for each paragraph, list item and table row."""

    _LINE_TAGS = frozenset({"br", "div", "p", "pre", "blockquote", "tr", "h1", "h2", "h3", "h4", "h5", "h6"})

    def __init__(self) -> None:
        super().__init__()
        self.parts: list[str] = []
        self._hidden = False
        self._in_cell = False

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._hidden = tag in ("script", "style")
        if tag == "li":
            self.parts.append("\n[x] " if "checked" in (dict(attrs).get("class") or "").split() else "\n• ")
        elif tag in ("td", "th"):
            self._in_cell = True
            self.parts.append(" | ")
        elif tag in self._LINE_TAGS:
            self.parts.append(" " if self._in_cell and tag != "tr" else "\n")

    def handle_endtag(self, tag: str) -> None:
        self._hidden = False
        if tag in ("td", "th", "table"):
            self._in_cell = False
        elif tag in self._LINE_TAGS and not self._in_cell:
            self.parts.append("\n")

    def handle_data(self, data: str) -> None:
        if not self._hidden:
            self.parts.append(data)
