"""Rewrites Markdown for Discord, which has no tables, rules, small headings, images or tilde fences."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import takewhile

from markdown_it import MarkdownIt
from markdown_it.token import Token

from core import escape_markdown

WIDEST_TABLE = 60
"""In columns. A wider code block wraps, and its rows run into each other."""

_PARSER = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])
_RULE = "─" * 12
_BROKEN_FENCE = "`\u200b`\u200b`"
_URL = r"https?://[^\s<]+[^\s<.,:;\"')\]]"
_BREAK = re.compile(r"<br\s*/?>", re.IGNORECASE)
_INLINE = re.compile(
    r"(?<!`)(?P<ticks>`{1,3})(?!`).+?(?<!`)(?P=ticks)(?!`)|\\."
    r"|(?P<image>!)?\[(?P<label>[^\[\]\n]*)\]\((?P<url>[^\s()]+)(?: \"[^\"\n]*\")?\)"
    rf"|{_URL}"
    r"|(?<!\w)__(?P<bold>[^\s_](?:[^_\n]*[^\s_])?)__(?!\w)"
    r"|^(?P<bullet> *)[-*+] (?:\[(?P<tick>[ xX])\] )?"
)

type Row = list[Token]


def for_discord(markdown: str) -> str:
    lines = markdown.replace("\r\n", "\n").replace("\r", "\n").split("\n")
    written: list[str] = []
    done = 0
    for start, end, block in _blocks(_PARSER.parse("\n".join(lines)), lines):
        written += [*map(_inline, lines[done:start]), *block]
        done = end
    return "\n".join([*written, *map(_inline, lines[done:])])


def escape(text: str) -> str:
    """People's text as text. Inside a URL, Discord would show the backslashes and follow them."""
    pieces = re.split(f"({_URL})", text)
    return "".join(piece if at % 2 else escape_markdown(piece) for at, piece in enumerate(pieces))


def _blocks(tokens: Sequence[Token], lines: Sequence[str]) -> Iterator[tuple[int, int, list[str]]]:
    """Each block that is not ordinary text: its lines, and what stands in their place."""
    for at, token in enumerate(tokens):
        start, end = token.map or (0, 0)
        if token.type == "table_open":
            yield start, end, _table(_rows(tokens[at:]))
        elif token.type in ("fence", "code_block"):
            yield start, end, _code(token, lines[start:end])
        elif token.type == "hr":
            yield start, end, [_RULE]
        elif token.type == "heading_open" and token.level == 0:
            level, title = int(token.tag[1]), _inline(" ".join(tokens[at + 1].content.split()))
            small = f"**{title.replace('**', '')}**" if title else ""
            yield start, end, [f"{'#' * level} {title}" if level <= 3 else small]


def _code(token: Token, source: Sequence[str]) -> list[str]:
    """Discord ends a block at the first three backticks, wherever they stand."""
    plain = token.markup == "```" and "```" not in token.content
    closed = len(source) > token.content.count("\n") + 1 and source[-1].rstrip().endswith("```")
    if plain and closed:
        return list(source)
    language = token.info.split()[:1] if token.type == "fence" else []
    code = token.content.removesuffix("\n").replace("```", _BROKEN_FENCE)
    return ["".join(["```", *language]), code, "```"]


def _rows(tokens: Sequence[Token]) -> list[Row]:
    rows: list[Row] = []
    for token in takewhile(lambda token: token.type != "table_close", tokens):
        if token.type == "tr_open":
            rows.append([])
        elif token.type == "inline":
            rows[-1].append(token)
    return rows


def _table(rows: list[Row]) -> list[str]:
    cells = [[_plain(cell) for cell in row] for row in rows]
    widths = [max(map(_width, column)) for column in zip(*cells, strict=True)]
    linked = any(child.type in ("link_open", "image") for row in rows for cell in row for child in cell.children or ())
    if len(rows) > 1 and (linked or sum(widths) + 2 * (len(widths) - 1) > WIDEST_TABLE):
        return list(_records(cells[0], rows[1:]))
    cells.insert(1, ["-" * width for width in widths])
    padded = ([cell + " " * (width - _width(cell)) for cell, width in zip(row, widths, strict=True)] for row in cells)
    return ["```", *("  ".join(row).rstrip().replace("```", _BROKEN_FENCE) for row in padded), "```"]


def _records(titles: list[str], rows: list[Row]) -> Iterator[str]:
    for row in rows:
        first, *rest = (_inline(_BREAK.sub(" ", cell.content)) for cell in row)
        yield f"**{first.replace('**', '')}**" if first else _RULE
        for title, value in zip(titles[1:], rest, strict=True):
            if value:
                yield f"- {escape(title)}: {value}" if title else f"- {value}"


def _plain(cell: Token) -> str:
    words = (child.content for child in cell.children or () if child.type in ("text", "code_inline", "image"))
    return _BREAK.sub(" ", "".join(words))


def _width(text: str) -> int:
    shown = (char for char in text if unicodedata.category(char) not in ("Mn", "Cf"))
    return sum(2 if unicodedata.east_asian_width(char) in "WF" else 1 for char in shown)


def _inline(line: str) -> str:
    def rewritten(found: re.Match[str]) -> str:
        if found["url"]:
            # Discord does not mask a link whose label looks like one.
            return f"[{found['label']}]({found['url']})" if _masks(found["label"]) else found["url"]
        if found["bold"]:
            return f"**{found['bold']}**"
        if found["bullet"] is not None:
            return found["bullet"] + {None: "- ", " ": "- ☐ "}.get(found["tick"], "- ☑ ")
        return found[0]

    return _INLINE.sub(rewritten, line)


def _masks(label: str) -> bool:
    return bool(label.strip()) and "://" not in label
