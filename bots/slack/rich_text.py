"""Whilom's own Markdown as rich text, which holds people's words literally and is taken by every surface."""

import re
from collections.abc import Iterator

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from bots.slack.api import Json
from bots.slack.defusing import BREAK, escape, silence

TEXT_CHARS = 4_000

_ADDRESS = re.compile(r"((?<![\w.+-])(?:[a-z][\w+.-]*://\S*[^\s.,;:!?)]|[\w.-]+\.[a-z]{2,}\b(?:/\S*)?))", re.I)
_OWN_MARKDOWN = MarkdownIt("zero").enable(["list", "backticks", "emphasis", "escape", "entity", "newline", "link"])
_STYLES = {"strong": "bold", "em": "italic"}


def block(markdown: str) -> Json:
    return {"type": "rich_text", "elements": list(_sections(markdown))}


def summary(blocks: list[Json]) -> str:
    """The `text` beside the blocks, for notifications and screen readers."""
    sections = [section for each in blocks if each["type"] == "rich_text" for section in each["elements"]]
    text = "\n".join(line.strip("\n") for line in _lines(sections))
    return escape(_ADDRESS.sub(lambda url: re.sub("[.:]", rf"\g<0>{BREAK}", url[0]), text))[:TEXT_CHARS]


def _sections(markdown: str) -> Iterator[Json]:
    for node in SyntaxTreeNode(_OWN_MARKDOWN.parse(markdown)).children:
        if node.type == "paragraph":
            ending = [{"type": "text", "text": "\n"}] if node.next_sibling else []
            yield {"type": "rich_text_section", "elements": [*_runs(node, {}), *ending]}
        else:
            items = [{"type": "rich_text_section", "elements": list(_runs(i, {}))} for i in node.children]
            style = "bullet" if node.type == "bullet_list" else "ordered"
            yield {"type": "rich_text_list", "style": style, "elements": items}


def _runs(node: SyntaxTreeNode, style: dict[str, bool]) -> Iterator[Json]:
    if node.type in ("softbreak", "hardbreak"):
        yield {"type": "text", "text": "\n"}
    elif node.type == "link":  # Only an item's own: the brackets in people's text are escaped.
        label = "".join(run["text"] for child in node.children for run in _runs(child, {}))
        yield {"type": "link", "url": node.attrs["href"], "text": label}
        return
    elif node.type in ("text", "code_inline"):
        # An address is set as code: it can be copied, and is no link for Slack to fetch.
        for index, text in enumerate(_ADDRESS.split(node.content)):
            marks = style | {"code": True} if index % 2 or node.type == "code_inline" else style
            if text:
                yield {"type": "text", "text": silence(text)} | ({"style": marks} if marks else {})
    for child in node.children:
        yield from _runs(child, style | {_STYLES[node.type]: True} if node.type in _STYLES else style)


def _lines(blocks: list[Json], bullet: str = "") -> Iterator[str]:
    for node in blocks:
        if node["type"] == "rich_text_list":
            yield from _lines(node["elements"], "• ")
        else:
            yield bullet + "".join(run["text"] for run in node["elements"])
