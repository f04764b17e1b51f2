"""From an answer to the arguments of Slack messages that ping nobody."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from bots.markdown import split
from bots.slack.api import Json
from core import Result, render

# Slack takes 12,000 characters of Markdown and advises 4,000 of `text`. The rest is room for a preface.
MARKDOWN_CHARS = 11_500
RESULT_CHARS = 3_500
TEXT_CHARS = 4_000

_BREAK = "\u200b"
# Markdown can spell each of these signs as itself, after a backslash, or as an entity.
_AT = r"(?:\\?@|&commat;|&#0*64;|&#x0*40;)"
_OPEN = r"(?:\\?<|&lt;|&#0*60;|&#x0*3c;)"
_BANG = r"(?:\\?!|&excl;|&#0*33;|&#x0*21;)"
_SPECIAL = r"(?:channel|here|everyone|group|subteam)(?![a-z0-9])"
_TAG = re.compile(rf"<[@!]((?-i:[UW][A-Z0-9]+)|{_SPECIAL})(?:\^\w+)?(?:\|@?([^<>\n]{{1,80}}))?>", re.I)
_PING = re.compile(rf"{_OPEN}(?:{_AT}(?=\w)|{_BANG}(?={_SPECIAL}))|(?<![a-z0-9]){_AT}(?={_SPECIAL})", re.IGNORECASE)
_CODE = r"^[ \t]*(?P<fence>`{3,}|~{3,}).*?(?:^[ \t]*(?P=fence)|\Z)|`[^`\n]+`"
_HANDLE = re.compile(rf"(?P<code>{_CODE})|(?<![\w/]){_AT}(?=\w)", re.MULTILINE | re.DOTALL)
_BANGS = r"(?<!!)!+(?=\[)"
_IMAGE = re.compile(rf"(?P<code>{_CODE})|{_BANGS}", re.MULTILINE | re.DOTALL)
_ADDRESS = re.compile(r"((?<![\w.+-])(?:[a-z][\w+.-]*://\S*[^\s.,;:!?)]|[\w.-]+\.[a-z]{2,}\b(?:/\S*)?))", re.I)

_COMMONMARK = MarkdownIt("commonmark", {"html": False}).enable("table")
_OWN_MARKDOWN = MarkdownIt("zero").enable(["list", "backticks", "emphasis", "escape", "entity", "newline"])
_STYLES = {"strong": "bold", "em": "italic"}


@dataclass(frozen=True)
class Part:
    """What fits one Slack message."""

    markdown: str
    from_model: bool

    def after(self, preface: str) -> "Part":
        return Part(f"{render(Result(preface))}\n\n{self.markdown}", self.from_model)

    def formatted(self) -> Json:
        if self.from_model:
            return {"markdown_text": self.markdown}
        # Rich text, because it holds people's words literally, and a `response_url` may not take Markdown.
        blocks = list(_rich_text(SyntaxTreeNode(_OWN_MARKDOWN.parse(self.markdown))))
        summary = "\n".join(line.strip("\n") for line in _lines(blocks))
        summary = _ADDRESS.sub(lambda url: re.sub("[.:]", rf"\g<0>{_BREAK}", url[0]), summary)
        return {"blocks": [{"type": "rich_text", "elements": blocks}], "text": _escape(summary)[:TEXT_CHARS]}

    def plain(self) -> Json:
        """For when Slack turns the formatted version down."""
        return {"text": _escape(self.markdown), "mrkdwn": False}


def parts(content: str | Result) -> list[Part]:
    if isinstance(content, Result):
        return [Part(text, from_model=False) for text in split(render(content), RESULT_CHARS)]
    return [Part(_make_sure(text), from_model=True) for text in split(defuse(content), MARKDOWN_CHARS)]


def defuse(markdown: str) -> str:
    """Mentions become text, and images links. Code is changed only where it spells out a ping."""
    markdown = _TAG.sub(lambda tag: f"@{_BREAK}{tag[2] or tag[1]}", markdown)
    markdown = _IMAGE.sub(lambda found: found["code"] or "", markdown)
    return _silence(_HANDLE.sub(lambda found: found["code"] or found[0] + _BREAK, markdown))


def _make_sure(part: str) -> str:
    """A cut can bare a ping, and stray backticks can pass an image off as code."""
    if "![" in part and "<img " in _COMMONMARK.render(part):
        part = re.sub(_BANGS, "", part)
    return _silence(part)


def _silence(text: str) -> str:
    return _PING.sub(rf"\g<0>{_BREAK}", text)


def _escape(text: str) -> str:
    return _silence(text).replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def _rich_text(document: SyntaxTreeNode) -> Iterator[Json]:
    for block in document.children:
        if block.type == "paragraph":
            ending = [{"type": "text", "text": "\n"}] if block.next_sibling else []
            yield {"type": "rich_text_section", "elements": [*_runs(block, {}), *ending]}
        else:
            items = [{"type": "rich_text_section", "elements": list(_runs(i, {}))} for i in block.children]
            style = "bullet" if block.type == "bullet_list" else "ordered"
            yield {"type": "rich_text_list", "style": style, "elements": items}


def _runs(node: SyntaxTreeNode, style: dict[str, bool]) -> Iterator[Json]:
    if node.type in ("softbreak", "hardbreak"):
        yield {"type": "text", "text": "\n"}
    elif node.type in ("text", "code_inline"):
        # An address is set as code: it can be copied, and is no link for Slack to fetch.
        for index, text in enumerate(_ADDRESS.split(node.content)):
            marks = style | {"code": True} if index % 2 or node.type == "code_inline" else style
            if text:
                yield {"type": "text", "text": _silence(text)} | ({"style": marks} if marks else {})
    for child in node.children:
        yield from _runs(child, style | {_STYLES[node.type]: True} if node.type in _STYLES else style)


def _lines(blocks: list[Json], bullet: str = "") -> Iterator[str]:
    for block in blocks:
        if block["type"] == "rich_text_list":
            yield from _lines(block["elements"], "• ")
        else:
            yield bullet + "".join(run["text"] for run in block["elements"])
