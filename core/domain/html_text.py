"""Convert HTML to the text that a reader would see."""

import re
from html.parser import HTMLParser
from types import MappingProxyType

_MAX_COLUMNS = 63
"""Word allows no more. Without a limit, a small page of merged cells could turn into gigabytes of blanks."""
_RAISED_ORDINAL = re.compile(r"(?<=\d)\^(?=(?:st|nd|rd|th)\b)")
"""Word raises the ending of "1st" by itself, and that is no exponent."""


def html_to_text(page: str) -> str:
    parser = _PageText()
    parser.feed(page)
    parser.close()
    text = _RAISED_ORDINAL.sub("", "".join(parser.parts))
    return "\n".join(filter(None, (" ".join(line.split()) for line in text.splitlines())))


class _PageText(HTMLParser):
    """Collects the visible text of a page, with a line for each paragraph, list item and table row."""

    _LINE_TAGS = frozenset({"br", "div", "p", "pre", "blockquote", "tr", "h1", "h2", "h3", "h4", "h5", "h6"})
    _MARKS = MappingProxyType({"s": "~~", "del": "~~", "strike": "~~", "sup": "^"})
    """Without these, a price that was struck out would join the new one, and 10 to the 6th would read as 106."""

    def __init__(self) -> None:
        super().__init__()
        self.parts: list[str] = []
        self._hidden = False
        self._in_cell = False
        self._row = self._column = 0
        self._merged_until_row: dict[int, int] = {}

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._hidden = tag in ("script", "style")
        self.parts.append(self._MARKS.get(tag, ""))
        if tag == "table":
            self._merged_until_row.clear()
        elif tag == "tr":
            self._row, self._column = self._row + 1, 0
        if tag == "li":
            self.parts.append("\n[x] " if "checked" in (dict(attrs).get("class") or "").split() else "\n• ")
        elif tag in ("td", "th"):
            self._in_cell = True
            self._start_cell(dict(attrs))
        elif tag in self._LINE_TAGS:
            self.parts.append(" " if self._in_cell and tag != "tr" else "\n")

    def _start_cell(self, attributes: dict[str, str | None]) -> None:
        """Leave a blank for each place that a merged cell covers, so that a value stays under its heading."""
        while self._merged_until_row.get(self._column, 0) > self._row:
            self.parts.append(" | ")
            self._column += 1
        self.parts.append(" | ")
        spans = (attributes.get(name) or "" for name in ("rowspan", "colspan"))
        rows, columns = (int(span) if re.fullmatch("[1-9][0-9]?", span) else 1 for span in spans)
        covered = range(self._column, min(self._column + columns, _MAX_COLUMNS))
        self._merged_until_row |= dict.fromkeys(covered, self._row + rows)
        self._column += 1

    def handle_endtag(self, tag: str) -> None:
        self._hidden = False
        if tag != "sup":
            self.parts.append(self._MARKS.get(tag, ""))
        if tag in ("td", "th", "table"):
            self._in_cell = False
        elif tag in self._LINE_TAGS and not self._in_cell:
            self.parts.append("\n")

    def handle_data(self, data: str) -> None:
        if not self._hidden:
            self.parts.append(data)
