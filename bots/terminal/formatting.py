"""Markdown as a chat shows it."""

from markdown_it import MarkdownIt
from rich.markdown import Markdown

from bots.terminal.seat import printable
from core import Result, escape_markdown, render

# Rich's own parser takes `List<String>` for HTML, which it then leaves out.
_PARSER = MarkdownIt("commonmark", {"html": False}).enable(["strikethrough", "table"])


def formatted(content: str | Result) -> Markdown:
    # A link's address is shown, not hidden behind its words. The theme uses the terminal's own colours.
    shown = Markdown("", hyperlinks=False, code_theme="ansi_dark")
    shown.parsed = _PARSER.parse(printable(content if isinstance(content, str) else render(content, _escape)))
    for block in shown.parsed:
        for token in block.children or ():
            if token.type == "softbreak":
                token.type = "hardbreak"
    return shown


def _escape(text: str) -> str:
    """Control characters go first: one may hide a sign that is markup without it."""
    return escape_markdown(" ".join(printable(text).split()))
