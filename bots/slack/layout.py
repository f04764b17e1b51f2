"""Lay out an answer as Slack messages: the model's Markdown as it is, and a command's result as blocks with controls.

Each button and menu option carries its command and its owner, so a click still works after a restart.
"""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from bots.markdown import split, units
from bots.slack.api import Json
from bots.slack.markup import ZERO_WIDTH_SPACE, disable_pings, sanitize_markdown, sanitize_part, sanitize_text
from core import Action, Result, render

# What a click's result does to the clicked message. These are stored in the action ids of posted messages.
ADD = "add"
REPLACE = "replace"

# Slack's limits.
MAX_LABEL_CHARS = 75
MAX_BUTTON_VALUE_CHARS = 2_000
MAX_BUTTONS_IN_ROW = 25
MAX_OPTION_VALUE_CHARS = 150
MIN_MENU_OPTIONS = 2
MAX_MENU_OPTIONS = 5
MAX_SECTION_CHARS = 3_000
MAX_SUMMARY_CHARS = 4_000

# A message takes 12,000 characters of Markdown, about 13,000 in blocks, and 50 blocks. These leave room for a preface.
MARKDOWN_CHARS = 11_500
RESULT_CHARS = 6_000
MAX_SEGMENTS = 24

_ADDRESS = re.compile(r"((?<![\w.+-])(?:[a-z][\w+.-]*://\S*[^\s.,;:!?)]|[\w.-]+\.[a-z]{2,}\b(?:/\S*)?))", re.I)
_TAG_OR_ENTITY = re.compile(r"<|&#?\w+;")
_RESULT_MARKDOWN = MarkdownIt("zero").enable(["list", "backticks", "emphasis", "escape", "entity", "newline", "link"])
_STYLES = {"strong": "bold", "em": "italic"}


@dataclass(frozen=True)
class Controls:
    """Builds the buttons and menus of an answer to one person."""

    owner: str
    thread: str = ""
    """Stored in each control, because Slack does not say which thread a clicked ephemeral message is in."""

    def buttons(self, actions: Sequence[Action], effect: str) -> Json | None:
        """Build a row of buttons. A command that is too long for a button gets none, and the text still names it."""
        buttons = []
        for number, action in enumerate(actions):
            button = {"type": "button", "action_id": f"{effect}:{number}", **self._label_and_value(action)}
            if action.dangerous:
                button["style"] = "danger"
            if len(button["value"]) <= MAX_BUTTON_VALUE_CHARS:
                buttons.append(button)
        return {"type": "actions", "elements": buttons[:MAX_BUTTONS_IN_ROW]} if buttons else None

    def menu(self, actions: Sequence[Action]) -> Json | None:
        """Build an item's overflow menu, or return None if the actions do not fit in one."""
        options = [self._label_and_value(action) for action in actions]
        if not MIN_MENU_OPTIONS <= len(options) <= MAX_MENU_OPTIONS:
            return None
        if any(len(option["value"]) > MAX_OPTION_VALUE_CHARS for option in options):
            return None
        return {"type": "overflow", "action_id": f"{ADD}:menu", "options": options}

    def _label_and_value(self, action: Action) -> Json:
        return {
            "text": plain_text(render(action.label)[:MAX_LABEL_CHARS]),
            "value": json.dumps([self.owner, self.thread, action.command], ensure_ascii=False),
        }


@dataclass(frozen=True)
class Click:
    """A click on a button, or a choice from a menu."""

    owner: str
    thread: str
    command: str
    effect: str

    @classmethod
    def from_action(cls, action: Json) -> "Click":
        owner, thread, command = json.loads(action.get("selected_option", action)["value"])
        return cls(owner, thread, command, action["action_id"].partition(":")[0])


@dataclass(frozen=True)
class MarkdownPart:
    """As much of the model's Markdown as fits in one message."""

    markdown: str

    def after(self, preface: Result) -> "MarkdownPart":
        return MarkdownPart(f"{render(preface)}\n\n{self.markdown}")

    def formatted(self) -> Json:
        return {"markdown_text": self.markdown}

    def plain(self) -> Json:
        """Return the message's arguments without formatting, for when Slack rejects the formatted ones."""
        return {"text": sanitize_text(self.markdown), "mrkdwn": False}


@dataclass(frozen=True)
class Segment:
    """A stretch of a result's text with the buttons below it, or one item with its menu. At most two blocks."""

    markdown: str
    buttons: Json | None = None
    menu: Json | None = None

    def blocks(self) -> list[Json]:
        if self.menu:
            return _item_blocks(self.markdown, self.menu)
        blocks = [_rich_text(self.markdown)] if self.markdown else []
        if self.buttons:
            blocks.append(self.buttons)
        return blocks


@dataclass(frozen=True)
class ResultPart:
    """As much of a command's result as fits in one message."""

    segments: tuple[Segment, ...]
    mention: str = ""
    """The id of the member to ping, at the start of the first line."""

    def after(self, preface: Result) -> "ResultPart":
        return ResultPart((Segment(render(preface)), *self.segments))

    def blocks(self) -> list[Json]:
        return [block for segment in self.segments for block in segment.blocks()]

    def formatted(self) -> Json:
        blocks = self.blocks()
        text = self._with_mention(_summary(blocks))
        if self.mention:
            first_line = blocks[0]["elements"][0]["elements"]
            first_line[:0] = [{"type": "user", "user_id": self.mention}, {"type": "text", "text": " "}]
        return {"blocks": blocks, "text": text}

    def plain(self) -> Json:
        arguments = MarkdownPart("\n\n".join(segment.markdown for segment in self.segments)).plain()
        return arguments | {"text": self._with_mention(arguments["text"])}

    def _with_mention(self, text: str) -> str:
        return f"<@{self.mention}> {text}" if self.mention else text


type Part = MarkdownPart | ResultPart


def parts_of(content: str | Result, controls: Controls) -> list[Part]:
    """Split an answer into messages that fit Slack's limits and ping nobody."""
    if isinstance(content, Result):
        return list(result_parts(content, controls))
    return [MarkdownPart(sanitize_part(text)) for text in split(sanitize_markdown(content), MARKDOWN_CHARS)]


def result_parts(result: Result, controls: Controls) -> Iterator[ResultPart]:
    segments: list[Segment] = []
    for segment in _segments(result, controls):
        length = sum(units(earlier.markdown) for earlier in segments) + units(segment.markdown)
        if len(segments) == MAX_SEGMENTS or length > RESULT_CHARS:
            yield ResultPart(tuple(segments))
            segments = []
        segments.append(segment)
    yield ResultPart(tuple(segments))


def plain_text(text: str) -> Json:
    return {"type": "plain_text", "text": text}


def _segments(result: Result, controls: Controls) -> Iterator[Segment]:
    """Give each item that has actions a segment of its own, and keep the text between such items together."""
    bare = replace(result, items=(), notices=())
    opening = render(bare)
    text = f"{opening}\n"
    heading = None
    for item in result.items:
        starts_group = item.heading is not None and item.heading != heading
        heading = item.heading
        rendered = render(replace(bare, items=(item if starts_group else replace(item, heading=None),)))
        title, _, line = rendered.removeprefix(opening).strip().rpartition("\n")
        if title:
            text += f"\n\n{title}"
        if not item.actions:
            text += f"\n{line}"
            continue
        yield from _split_segment(Segment(text))
        text = ""
        if menu := controls.menu(item.actions):
            yield from _split_segment(Segment(line, menu=menu))
        else:
            yield from _split_segment(Segment(line, controls.buttons(item.actions, ADD)))
    text += render(replace(result, items=())).removeprefix(opening)
    yield from _split_segment(Segment(text, controls.buttons(result.actions, REPLACE)))


def _split_segment(segment: Segment) -> Iterator[Segment]:
    """Split a segment that is too long for one message. Its controls stay with the last piece."""
    *earlier, last = split(segment.markdown, RESULT_CHARS) or [""]
    yield from map(Segment, earlier)
    if last or segment.buttons:
        yield replace(segment, markdown=last)


def _item_blocks(markdown: str, menu: Json) -> list[Json]:
    """Show an item with its menu beside it, or below it if the item needs rich text.

    Only a section can have a menu beside it. A section's mrkdwn cannot show people's text literally, and its plain
    text can hold no link, no address set as code, and nothing that Slack might read as a tag or an entity.
    """
    sections = [section for section, _ in _text_sections(_rich_text(markdown)["elements"])]
    text = "".join(map(_section_text, sections))
    has_link = any(run["type"] == "link" for section in sections for run in section["elements"])
    if has_link or _ADDRESS.search(text) or _TAG_OR_ENTITY.search(text) or units(text) > MAX_SECTION_CHARS:
        return [{"type": "rich_text", "elements": sections}, {"type": "actions", "elements": [menu]}]
    return [{"type": "section", "text": plain_text(text) | {"emoji": False}, "accessory": menu}]


def _rich_text(markdown: str) -> Json:
    """Convert a result's Markdown to rich text, which shows people's text literally and works on every surface."""
    elements = []
    for node in SyntaxTreeNode(_RESULT_MARKDOWN.parse(markdown)).children:
        if node.type == "paragraph":
            ending = [{"type": "text", "text": "\n"}] if node.next_sibling else []
            elements.append({"type": "rich_text_section", "elements": [*_runs(node, {}), *ending]})
        else:
            items = [{"type": "rich_text_section", "elements": list(_runs(item, {}))} for item in node.children]
            style = "bullet" if node.type == "bullet_list" else "ordered"
            elements.append({"type": "rich_text_list", "style": style, "elements": items})
    return {"type": "rich_text", "elements": elements}


def _runs(node: SyntaxTreeNode, style: dict[str, bool]) -> Iterator[Json]:
    if node.type in ("softbreak", "hardbreak"):
        yield {"type": "text", "text": "\n"}
    elif node.type == "link":  # Only an item's own link gets here, because brackets in people's text are escaped.
        label = "".join(run["text"] for child in node.children for run in _runs(child, {}))
        yield {"type": "link", "url": node.attrs["href"], "text": label}
        return
    elif node.type in ("text", "code_inline"):
        # An address is set as code, so that it can be copied but Slack does not fetch it.
        for index, text in enumerate(_ADDRESS.split(node.content)):
            is_code = index % 2 == 1 or node.type == "code_inline"
            run_style = style | {"code": True} if is_code else style
            if text:
                yield {"type": "text", "text": disable_pings(text)} | ({"style": run_style} if run_style else {})
    if node.type in _STYLES:
        style = style | {_STYLES[node.type]: True}
    for child in node.children:
        yield from _runs(child, style)


def _summary(blocks: list[Json]) -> str:
    """Build the `text` that goes with the blocks, for notifications and screen readers."""
    lines = []
    for block in blocks:
        if block["type"] == "section":
            lines.append(block["text"]["text"])
        elif block["type"] == "rich_text":
            for section, bullet in _text_sections(block["elements"]):
                lines.append(bullet + _section_text(section).strip("\n"))
    unlinked = _ADDRESS.sub(lambda url: re.sub("[.:]", rf"\g<0>{ZERO_WIDTH_SPACE}", url[0]), "\n".join(lines))
    return sanitize_text(unlinked)[:MAX_SUMMARY_CHARS]


def _text_sections(elements: list[Json]) -> Iterator[tuple[Json, str]]:
    """Yield each section of some rich text, with a bullet if it is in a list."""
    for element in elements:
        if element["type"] == "rich_text_list":
            yield from ((section, "• ") for section in element["elements"])
        else:
            yield element, ""


def _section_text(section: Json) -> str:
    return "".join(run["text"] for run in section["elements"])
