"""Flatten Block Kit and legacy attachments into Slack's markup, keeping only what a reader can see.

Mentions, channels and dates come out as tags, so that `markup.to_plain_text` resolves them as in a message's text.
"""

import re
from collections.abc import Iterable
from typing import Any

from bots.slack.api import Json
from bots.slack.markup import escape

MAX_DEPTH = 16
MAX_NODES = 30_000
"""Enough for Slack's largest table, 100 rows of 20 cells, with formatting in every cell."""
OMITTED = "[…]"

# The fields that hold visible content, in reading order. Any block without a rule of its own is read through these,
# which covers new kinds too.
_VISIBLE_FIELDS = (
    *("label", "name", "title", "subtitle", "caption", "author_name", "provider_name", "hero_image"),
    *("text", "body", "content", "description", "details", "output", "fields"),
    *("elements", "element", "child_blocks", "blocks", "block", "rows", "items", "tasks"),
    *("subtext", "hint", "sources", "accessory", "actions"),
)
_HIDDEN_FIELDS = (
    "value",
    "confirm",
    "metadata",
    "private_metadata",
    "workflow",
    "options",
    "option_groups",
    "fallback",
)
_LINK_TYPES = {"link", "url", "canvas", "file", "list_record", "citation"}
_LINK_TYPES |= {"message_mention", "attachment_mention", "work_object_mention", "workflow_mention"}
_STYLE_MARKS = {"code": "`", "strike": "~", "italic": "_", "bold": "*"}
_SELECTED_TAGS = {"user": "@", "channel": "#", "conversation": "#"}
_MAX_INDENT = 8
_NOT_A_TAG = re.compile(r"(<[@#!][^<>\s][^<>]*>)|[<>]")
_PIPE_OUTSIDE_TAG = re.compile(r"(<[^<>]*>)|\|")


def objects(value: Any) -> list[Json]:
    """Return the JSON objects in a list. Apps fill these payloads freely, so anything else is skipped."""
    return [entry for entry in value if isinstance(entry, dict)] if isinstance(value, list) else []


def string(node: Json, *keys: str) -> str:
    """Return the first of these fields that holds text or a number."""
    values = (node.get(key) for key in keys)
    return next((str(value) for value in values if type(value) in (str, int, float) and value != ""), "")


def join(parts: Iterable[str], separator: str = "\n") -> str:
    return separator.join(part for part in parts if part.strip())


def link(url: str, label: str) -> str:
    """Build a link tag. `label` is already markup."""
    if not re.match(r"[a-zA-Z][\w+.-]*:", url) or "<" in label:
        return label or escape(url)
    return f"<{escape(url).replace('|', '%7C')}|{label}>"


class BlockRenderer:
    """Renders the blocks and attachments of one message, within one budget for size and nesting."""

    def __init__(self) -> None:
        self._nodes = 0
        self._depth = 0

    def render(self, node: Any) -> str:
        """Render a block, an element, a text object, or a list of them."""
        if isinstance(node, str):
            return _plain(node)
        if not node or not isinstance(node, dict | list):
            return ""
        self._nodes += 1
        if self._nodes > MAX_NODES:
            return OMITTED if self._nodes == MAX_NODES + 1 else ""
        if isinstance(node, list):
            return join(self.render(child) for child in node if not isinstance(child, list))
        if self._depth >= MAX_DEPTH:
            return OMITTED
        if node.get("visible_to_user_ids"):
            return ""
        self._depth += 1
        try:
            return self._render_object(node)
        finally:
            self._depth -= 1

    def attachment(self, attachment: Json) -> str:
        """Render a legacy attachment, without the `fallback` that only notifications show."""
        fields = [
            join([string(field, "title"), string(field, "value")], ": ") for field in objects(attachment.get("fields"))
        ]
        title = string(attachment, "title")
        footer, ts = string(attachment, "footer"), string(attachment, "ts")
        return join(
            [
                string(attachment, "pretext"),
                join([string(attachment, "author_name"), string(attachment, "author_subname")], " "),
                title and link(string(attachment, "title_link"), title),
                string(attachment, "text"),
                *fields,
                self.render(attachment.get("blocks")),
                "[image]" if attachment.get("image_url") and not title else "",
                self._side_by_side(attachment.get("actions")),
                join([footer, ts and f"<!date^{escape(ts)}^{{date}} {{time}}>"], " · "),
            ]
        )

    def _render_object(self, node: Json) -> str:
        kind = string(node, "type")
        for rule in (self._text, self._rich_text, self._control, self._block):
            if (rendered := rule(kind, node)) is not None:
                return rendered
        return self._visible_fields(node)

    def _visible_fields(self, node: Json, *skipped: str) -> str:
        text = join(self.render(node.get(field)) for field in _VISIBLE_FIELDS if field not in skipped)
        return text or self.render(node.get("alt_text") or node.get("fallback")) or self._other_fields(node)

    def _other_fields(self, node: Json) -> str:
        """Search the objects in unknown fields for text. Bare strings there are assumed to be ids, and are skipped."""
        known_fields = (*_VISIBLE_FIELDS, *_HIDDEN_FIELDS)
        nested = [value for field, value in node.items() if field not in known_fields]
        return join(self.render(objects(value if isinstance(value, list) else [value])) for value in nested)

    def _text(self, kind: str, node: Json) -> str | None:
        """Render a text object or an inline element of rich text."""
        text = string(node, "text")
        match kind:
            case "mrkdwn":
                return text
            case "markdown":
                return _NOT_A_TAG.sub(lambda match: match[1] or escape(match[0]), text)
            case "text":
                return _styled(escape(text), node.get("style"))
            case "raw_text" | "raw_number" | "color":
                return escape(string(node, "text", "value"))
            case "emoji":
                return f":{escape(string(node, 'name'))}:"
            case "user" | "canvas_user_mention":
                return _tag("@", string(node, "user_id"))
            case "channel":
                return _tag("#", string(node, "channel_id"))
            case "usergroup":
                return _tag("!subteam^", string(node, "usergroup_id"))
            case "broadcast":
                return _tag("!", string(node, "range"))
            case "team":
                return "@workspace"
            case "date":
                template = escape(string(node, "format")).replace("|", "/")
                return f"<!date^{escape(string(node, 'timestamp'))}^{template}|{escape(string(node, 'fallback'))}>"
            case "salesforce_data_field":
                return escape(string(node, "salesforce_field_label"))
            case "canvas_message_unfurl":
                return "[message]"
            case _ if kind in _LINK_TYPES:
                label = "" if node.get("hide_title") else string(node, "text", "label")
                return link(string(node, "url"), escape(label)) or f"[{kind.replace('_', ' ')}]"
        return None

    def _rich_text(self, kind: str, node: Json) -> str | None:
        match kind:
            case "rich_text":
                return join(self.render(child).removesuffix("\n") for child in objects(node.get("elements")))
            case "rich_text_section":
                return self._inline(node)
            case "rich_text_quote":
                return "\n".join(f"&gt; {line}" for line in self._inline(node).splitlines())
            case "rich_text_preformatted":
                return f"```{escape(string(node, 'language'))}\n{self._inline(node)}\n```"
            case "rich_text_list":
                indent = "    " * min(_count(node.get("indent")), _MAX_INDENT)
                items = enumerate(objects(node.get("elements")), _count(node.get("offset")) + 1)
                if node.get("style") == "ordered":
                    return join(f"{indent}{number}. {self.render(item)}" for number, item in items)
                return join(f"{indent}• {self.render(item)}" for _, item in items)
        return None

    def _control(self, kind: str, node: Json) -> str | None:
        """Render a button, a menu or an input as its label or its current choice."""
        if kind in ("overflow", "feedback_buttons", "icon_button", "icon", "file_input"):
            return ""
        if kind in ("button", "workflow_button"):
            return _bracketed(self.render(node.get("text")))
        if kind in ("checkboxes", "radio_buttons"):
            selected = [*objects(node.get("initial_options")), node.get("initial_option")]
            options = objects(node.get("options"))
            return join(f"[{'x' if option in selected else ' '}] {self.render(option)}" for option in options)
        if kind.endswith(("select", "picker", "_input")):
            return _bracketed(self._choice(node) or self.render(node.get("placeholder") or node.get("text")))
        return None

    def _choice(self, node: Json) -> str:
        for name, prefix in _SELECTED_TAGS.items():
            ids = node.get(f"initial_{name}s") or [node.get(f"initial_{name}")]
            if not isinstance(ids, list):
                continue
            if tags := join((_tag(prefix, key) for key in ids if isinstance(key, str)), ", "):
                return tags
        if seconds := string(node, "initial_date_time"):
            return f"<!date^{escape(seconds)}^{{date}} {{time}}>"
        options = objects(node.get("initial_options") or node.get("selected_options") or [node.get("initial_option")])
        entered = node.get("initial_value") or node.get("initial_date") or node.get("initial_time")
        return join((self.render(option.get("text")) for option in options), ", ") or self.render(entered)

    def _block(self, kind: str, node: Json) -> str | None:
        match kind:
            case "table" | "data_table":
                rows = node.get("rows")
                return join([self.render(node.get("caption")), *map(self._row, rows if isinstance(rows, list) else [])])
            case "context" | "actions" | "context_actions":
                return self._side_by_side(node.get("elements"))
            case "image":
                labels = dict.fromkeys([self.render(node.get("title")), self.render(node.get("alt_text"))])
                return f"[{join(['image', join(labels, ', ')], ': ')}]"
            case "video":
                title = link(string(node, "title_url"), self.render(node.get("title")))
                return join([f"[video] {title}", self._visible_fields(node, "title")])
            case "call":
                call = next(iter(objects([node.get("call")])), {})
                return join(
                    ["[call]", *(self.render(details.get("name")) for details in objects([call.get("v1")]))], " "
                )
            case "alert" | "task_card":
                state = string(node, "level", "status").replace("_", " ")
                return join([_bracketed(escape(state)) if state != "default" else "", self._visible_fields(node)], " ")
            case "" if "task_id" in node:  # The tasks of a plan may leave out their type.
                return self._block("task_card", node)
            case "container" if node.get("rich_text_title"):
                return join([self.render(node["rich_text_title"]), self._visible_fields(node, "title")])
            case "layout" if not node.get("is_label_visible"):
                return self._visible_fields(node, "label")
            case "auth_provider":
                identity = [self.render(node.get(key)) for key in ("connected_identity", "connected_context")]
                return join([self._visible_fields(node), *identity])
            case "data_visualization":
                return join([self.render(node.get("title")), *map(_chart, objects([node.get("chart")]))])
        return None

    def _inline(self, node: Json) -> str:
        return "".join(map(self.render, objects(node.get("elements"))))

    def _side_by_side(self, elements: Any) -> str:
        return join(map(self.render, objects(elements)), " ")

    def _row(self, row: Any) -> str:
        if not isinstance(row, list) or self._nodes > MAX_NODES:
            return ""
        cells = (" ".join(self.render(cell).split()) for cell in row)
        escaped = (_PIPE_OUTSIDE_TAG.sub(lambda match: match[1] or r"\|", cell) for cell in cells)
        return f"| {' | '.join(escaped)} |"


def _plain(text: str) -> str:
    """Escape only angle brackets: plain text has no tags, but Slack may deliver it with entities."""
    return text.replace("<", "&lt;").replace(">", "&gt;")


def _styled(text: str, style: Any) -> str:
    """Add the marks that a person types for these styles. Crossed-out text, above all, must not read as current."""
    if not isinstance(style, dict) or not (stripped := text.strip()):
        return text
    marks = "".join(mark for name, mark in _STYLE_MARKS.items() if style.get(name))
    return text.replace(stripped, f"{marks[::-1]}{stripped}{marks}", 1)


def _tag(prefix: str, key: str) -> str:
    return f"<{prefix}{key}>" if key.isalnum() else ""


def _bracketed(label: str) -> str:
    return label and f"[{label}]"


def _count(value: Any) -> int:
    return max(value, 0) if isinstance(value, int) else 0


def _chart(chart: Json) -> str:
    def points(values: Any) -> str:
        return join((f"{string(point, 'label')}: {string(point, 'value')}" for point in objects(values)), ", ")

    configs = objects([chart.get("axis_config")])
    axes = [join([string(config, "y_label"), string(config, "x_label")], " by ") for config in configs]
    series = [join([string(line, "name"), points(line.get("data"))], " – ") for line in objects(chart.get("series"))]
    return escape(join([*axes, points(chart.get("segments")), *series]))
