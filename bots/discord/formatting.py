"""Turn an answer into Discord messages: rewrite its Markdown, split it to size, and attach buttons and menus."""

import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import batched, takewhile
from typing import Any

import discord
from markdown_it import MarkdownIt
from markdown_it.token import Token

from bots.discord.menu_paths import with_menu_paths
from bots.markdown import split, truncate, units
from core import Action, File, Item, Result, escape_markdown, render

MAX_MESSAGE_CHARS = 2000
MAX_VALUE_CHARS = 100
"""Discord's limit for a `custom_id`, and for the label and value of a menu option or autocomplete choice."""
MAX_OPTIONS = 25
_MAX_LABEL_CHARS = 80
_MAX_ROWS = 5
_MAX_BUTTONS_PER_ROW = 5
_MAX_TABLE_WIDTH = 60
"""In character cells. A wider code block wraps, which makes its rows unreadable."""
_SHORTENED_ITEM_CHARS = (200, 140, 100, 70, 40)

_CURSOR = "▌"
_RULE = "─" * 12
_ESCAPED_FENCE = "`\u200b`\u200b`"
_PAGING_LABELS = ("button_previous", "button_next")
_BULLETS = {None: "- ", " ": "- ☐ ", "x": "- ☑ ", "X": "- ☑ "}

_PARSER = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])
_URL = r"https?://[^\s<]+[^\s<.,:;\"')\]]"
_LINE_BREAK_TAG = re.compile(r"<br\s*/?>", re.IGNORECASE)
_INLINE_MARKUP = re.compile(
    r"(?<!`)(?P<ticks>`{1,3})(?!`).+?(?<!`)(?P=ticks)(?!`)|\\."
    r"|(?P<image>!)?\[(?P<label>[^\[\]\n]*)\]\((?P<url>[^\s()]+)(?: \"[^\"\n]*\")?\)"
    rf"|{_URL}"
    r"|(?<!\w)__(?P<bold>[^\s_](?:[^_\n]*[^\s_])?)__(?!\w)"
    r"|^(?P<indent> *)[-*+] (?:\[(?P<checkbox>[ xX])\] )?"
)
_CUSTOM_ID = re.compile(r"(?P<owner>[0-9a-f]{1,16}):\d+:(?P<command>/.+)?", re.DOTALL)

type Component = dict[str, Any]
type _TableRow = list[Token]


@dataclass(frozen=True)
class MessagePart:
    """One Discord message of an answer."""

    text: str
    rows: Sequence[Component] = ()
    file: File | None = None
    pings: int | None = None
    """The only user whom a mention in the text may notify."""


def split_answer(content: str | Result, owner_id: int, locale: str) -> list[MessagePart]:
    """Split an answer into messages, with its buttons on the last one.

    A file goes on the first, so that nothing has been posted yet if Discord rejects it.
    """
    if isinstance(content, str):
        texts = split(for_discord(content), MAX_MESSAGE_CHARS)
        return [MessagePart(text) for text in texts or [render(Result("discord_blank_answer", locale=locale))]]
    parts = [MessagePart(text) for text in split(_render_result(content), MAX_MESSAGE_CHARS)]
    parts[0] = replace(parts[0], file=content.file)
    parts[-1] = replace(parts[-1], rows=component_rows(content, owner_id))
    return parts


def draft_text(markdown: str) -> str:
    """Return as much of an unfinished answer as fits in one message, followed by a cursor."""
    texts = split(for_discord(markdown), MAX_MESSAGE_CHARS - 2)
    if not texts:
        return ""
    first = texts[0].rstrip()
    separator = "\n" if first.endswith("```") else " "
    return first + separator + _CURSOR


def _shorten(text: str, limit: int) -> str:
    """Put the text on one line of at most `limit` UTF-16 units."""
    text = " ".join(text.split())
    if units(text) <= limit:
        return text
    return truncate(text, limit - 1).rstrip() + "…"


def _render_result(result: Result) -> str:
    """Paging edits one message in place, so the items of a paged list are shortened until the page fits in one."""
    memory_command = result.commands.get("memory", "memory")
    text = with_menu_paths(render(result, escape), memory_command)
    if units(text) > MAX_MESSAGE_CHARS and any(action.label.key in _PAGING_LABELS for action in result.actions):
        for limit in _SHORTENED_ITEM_CHARS:
            items = tuple(replace(item, text=_shorten(item.text, limit)) for item in result.items)
            shortened = with_menu_paths(render(replace(result, items=items), escape), memory_command)
            if units(shortened) <= MAX_MESSAGE_CHARS:
                return shortened
    return text


# Buttons and menus. Each carries its owner's id and its command, so any process can handle a click at any time.


@dataclass(frozen=True)
class Click:
    owner_id: int
    command: str
    replaces_message: bool
    """A button replaces its message with another page or with the outcome. A menu leaves the list as it is."""


def component_rows(result: Result, owner_id: int) -> list[Component]:
    """Build a result's menus and buttons. Any that exceed Discord's limits are omitted, as the text names them too."""
    entries_by_label: dict[str, list[tuple[Item, Action]]] = {}
    for item in result.items:
        for action in item.actions:
            if units(action.command) <= MAX_VALUE_CHARS:
                entries_by_label.setdefault(_label(action, result), []).append((item, action))
    rows = []
    for index, (label, entries) in enumerate(entries_by_label.items()):
        rows.append([_menu(f"{owner_id:x}:{index}:", label, entries)])

    buttons = []
    for index, action in enumerate(result.actions):
        custom_id = f"{owner_id:x}:{index}:{action.command}"
        if units(custom_id) <= MAX_VALUE_CHARS:
            buttons.append(_button(custom_id, action, result))
    rows += [list(row) for row in batched(buttons, _MAX_BUTTONS_PER_ROW)]
    return [{"type": discord.ComponentType.action_row.value, "components": row} for row in rows[-_MAX_ROWS:]]


def parse_click(data: Mapping[str, Any]) -> Click | None:
    """Decode a component interaction, or return None if `component_rows` did not build the component."""
    match = _CUSTOM_ID.fullmatch(data.get("custom_id", ""))
    if match is None:
        return None
    command = match["command"] or next(iter(data.get("values", ())), "")
    if not command:
        return None
    return Click(int(match["owner"], 16), command, replaces_message=bool(match["command"]))


def option_label(item: Item) -> str:
    return _shorten(f"{item.id} {item.text}", MAX_VALUE_CHARS)


def _label(action: Action, result: Result) -> str:
    return _shorten(render(replace(action.label, locale=result.locale), escape=str), _MAX_LABEL_CHARS)


def _button(custom_id: str, action: Action, result: Result) -> Component:
    style = discord.ButtonStyle.danger if action.dangerous else discord.ButtonStyle.secondary
    kind = discord.ComponentType.button.value
    return {"type": kind, "style": style.value, "label": _label(action, result), "custom_id": custom_id}


def _menu(custom_id: str, label: str, entries: list[tuple[Item, Action]]) -> Component:
    names = {action.command: option_label(item) or label for item, action in entries}
    options = [{"label": name, "value": command} for command, name in names.items()][:MAX_OPTIONS]
    kind = discord.ComponentType.select.value
    return {"type": kind, "custom_id": custom_id, "placeholder": f"{label}…", "options": options}


# Markdown


def for_discord(markdown: str) -> str:
    """Rewrite what Discord cannot display: tables, rules, small headings, images and tilde fences."""
    lines = markdown.replace("\r\n", "\n").replace("\r", "\n").split("\n")
    output: list[str] = []
    position = 0
    for start, end, replacement in _rewrite_blocks(_PARSER.parse("\n".join(lines)), lines):
        output += map(_rewrite_inline, lines[position:start])
        output += replacement
        position = end
    output += map(_rewrite_inline, lines[position:])
    return "\n".join(output)


def escape(text: str) -> str:
    """Escape Markdown in people's text, except in URLs, where Discord would take a backslash as part of the link."""
    pieces = re.split(f"({_URL})", text)
    return "".join(piece if index % 2 else escape_markdown(piece) for index, piece in enumerate(pieces))


def _rewrite_blocks(tokens: Sequence[Token], lines: Sequence[str]) -> Iterator[tuple[int, int, list[str]]]:
    """Yield the line range of each table, code block, rule and heading, with the lines that replace it."""
    for index, token in enumerate(tokens):
        start, end = token.map or (0, 0)
        if token.type == "table_open":
            yield start, end, _table(_table_rows(tokens[index:]))
        elif token.type in ("fence", "code_block"):
            yield start, end, _code_block(token, lines[start:end])
        elif token.type == "hr":
            yield start, end, [_RULE]
        elif token.type == "heading_open" and token.level == 0:
            yield start, end, [_heading(int(token.tag[1]), tokens[index + 1].content)]


def _heading(level: int, content: str) -> str:
    title = _rewrite_inline(" ".join(content.split()))
    if level <= 3:
        return f"{'#' * level} {title}"
    return _bold(title) if title else ""


def _bold(text: str) -> str:
    return f"**{text.replace('**', '')}**"


def _code_block(token: Token, source: Sequence[str]) -> list[str]:
    """Discord closes a code block at the next three backticks, even in mid-line, so inner ones are escaped."""
    is_plain = token.markup == "```" and "```" not in token.content
    is_closed = len(source) > token.content.count("\n") + 1 and source[-1].rstrip().endswith("```")
    if is_plain and is_closed:
        return list(source)
    info = token.info.split() if token.type == "fence" else []
    language = info[0] if info else ""
    return [f"```{language}", token.content.removesuffix("\n").replace("```", _ESCAPED_FENCE), "```"]


def _table_rows(tokens: Sequence[Token]) -> list[_TableRow]:
    rows: list[_TableRow] = []
    for token in takewhile(lambda token: token.type != "table_close", tokens):
        if token.type == "tr_open":
            rows.append([])
        elif token.type == "inline":
            rows[-1].append(token)
    return rows


def _table(rows: list[_TableRow]) -> list[str]:
    """Render a table as an aligned code block, or as a list if it is too wide or has links."""
    cells = [[_plain_text(cell) for cell in row] for row in rows]
    widths = [max(map(_width, column)) for column in zip(*cells, strict=True)]
    children = (child for row in rows for cell in row for child in cell.children or ())
    has_links = any(child.type in ("link_open", "image") for child in children)
    if len(rows) > 1 and (has_links or sum(widths) + 2 * (len(widths) - 1) > _MAX_TABLE_WIDTH):
        return list(_table_as_list(cells[0], rows[1:]))
    cells.insert(1, ["-" * width for width in widths])
    padded = ([cell + " " * (width - _width(cell)) for cell, width in zip(row, widths, strict=True)] for row in cells)
    return ["```", *("  ".join(row).rstrip().replace("```", _ESCAPED_FENCE) for row in padded), "```"]


def _table_as_list(headers: list[str], rows: list[_TableRow]) -> Iterator[str]:
    for row in rows:
        first, *values = (_rewrite_inline(_LINE_BREAK_TAG.sub(" ", cell.content)) for cell in row)
        yield _bold(first) if first else _RULE
        for header, value in zip(headers[1:], values, strict=True):
            if value:
                yield f"- {escape(header)}: {value}" if header else f"- {value}"


def _plain_text(cell: Token) -> str:
    texts = (child.content for child in cell.children or () if child.type in ("text", "code_inline", "image"))
    return _LINE_BREAK_TAG.sub(" ", "".join(texts))


def _width(text: str) -> int:
    visible = (char for char in text if unicodedata.category(char) not in ("Mn", "Cf"))
    return sum(2 if unicodedata.east_asian_width(char) in "WF" else 1 for char in visible)


def _rewrite_inline(line: str) -> str:
    return _INLINE_MARKUP.sub(_rewrite_match, line)


def _rewrite_match(match: re.Match[str]) -> str:
    if url := match["url"]:
        label = match["label"]
        # Discord does not render a link whose label is blank or looks like a URL.
        return f"[{label}]({url})" if label.strip() and "://" not in label else url
    if match["bold"]:
        return f"**{match['bold']}**"
    if match["indent"] is not None:
        return match["indent"] + _BULLETS[match["checkbox"]]
    return match[0]
