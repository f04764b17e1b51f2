"""Lay an outline out as boxes. Each label has its own row and column, so labels never overlap."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Literal

from PIL.ImageFont import FreeTypeFont

from core.chat.picture.fonts import Fonts
from core.chat.picture.outline import Branch, Node, Outline

type Role = Literal["centre", "entity", "relation", "more"]

SCALE = 2
"""The picture is drawn at this scale and then reduced, because Pillow does not antialias lines."""
ROW_HEIGHT = 46 * SCALE
PADDING = 14 * SCALE
_BRANCH_GAP = 14 * SCALE
_COLUMN_GAP = 44 * SCALE
_CENTRE_GAP = 40 * SCALE
_FONT_SIZES: dict[Role, int] = {"centre": 28, "entity": 21, "relation": 18, "more": 17}
_MAX_ROWS_PER_SIDE = 20
_NOTE_FONT_SIZE = 15
_MAX_WIDTHS: dict[Role, int] = {"centre": 260, "entity": 250, "relation": 190, "more": 190}
_MAX_SHALLOW_ENTITY_WIDTH = 480
"""The width limit of an entity in a picture that has no further columns."""


@dataclass(frozen=True)
class Label:
    text: str
    font: FreeTypeFont

    @property
    def width(self) -> float:
        return self.font.getlength(self.text)


@dataclass
class Box:
    role: Role
    label: Label
    type: str = ""
    ended: bool = False
    note: Label | None = None
    inward: bool = False
    children: list["Box"] = field(default_factory=list)
    x: float = 0
    """The position of the left edge."""
    y: float = 0
    """The position of the vertical middle."""

    @property
    def width(self) -> float:
        padding = {"centre": 1.6, "entity": 1, "relation": 0.5, "more": 0.5}[self.role] * PADDING
        return self.label.width + 2 * padding + (self.note.width + PADDING / 2 if self.note else 0)

    @property
    def height(self) -> float:
        return ROW_HEIGHT * (1.3 if self.role == "centre" else 0.8)

    def with_descendants(self) -> Iterator["Box"]:
        yield self
        for child in self.children:
            yield from child.with_descendants()


@dataclass(frozen=True)
class LabelFormatters:
    relation: Callable[[str], str]
    more: Callable[[int], str]
    note: Callable[[Node], str]


def fit_label(fonts: Fonts, text: str, size: int, max_width: float) -> Label:
    font, text = fonts.fit(text[:200], size * SCALE)
    if font.getlength(text) > max_width * SCALE:
        while font.getlength(f"{text}…") > max_width * SCALE:
            text = text[: -max(1, len(text) // 20)].rstrip()
        text += "…"
    return Label(text, font)


def lay_out(outline: Outline, fonts: Fonts, formatters: LabelFormatters) -> list[Box]:
    """Return the centre box, centred on (0, 0), and then the islands. Each branch goes to the side with fewer rows."""
    deep = outline.islands or any(node.branches for branch in outline.centre.branches for node in branch.nodes)
    max_widths = _MAX_WIDTHS if deep else _MAX_WIDTHS | {"entity": _MAX_SHALLOW_ENTITY_WIDTH}

    def box(role: Role, text: str) -> Box:
        return Box(role, fit_label(fonts, text, _FONT_SIZES[role], max_widths[role]))

    def node_box(node: Node, role: Role = "entity") -> Box:
        result = box(role, node.text)
        result.type, result.ended, result.children = node.type, node.ended, list(map(branch_box, node.branches))
        if note := formatters.note(node):
            result.note = fit_label(fonts, note, _NOTE_FONT_SIZE, _MAX_WIDTHS["more"])
        return result

    def branch_box(branch: Branch) -> Box:
        result = box("relation", formatters.relation(branch.relation))
        result.inward, result.ended = branch.inward, not branch.more and all(node.ended for node in branch.nodes)
        result.children = list(map(node_box, branch.nodes))
        if branch.more:
            result.children.append(box("more", formatters.more(branch.more)))
        return result

    centre, islands = node_box(outline.centre, "centre"), list(map(node_box, outline.islands))
    centre.children = [half for branch in centre.children for half in _split_long_branch(branch)]
    centre.x = -centre.width / 2
    sides: tuple[list[Box], list[Box]] = ([], [])
    for tree in sorted([*centre.children, *islands], key=_rows, reverse=True):
        min(sides, key=lambda side: sum(map(_rows, side))).append(tree)
    for side, direction in zip(sides, (1, -1), strict=True):
        _place(sorted(side, key=lambda tree: tree.role != "relation"), direction, centre.width / 2)
    return [centre, *islands]


def _split_long_branch(branch: Box) -> list[Box]:
    """Split a long branch in two, one half for each side, so that the picture is not a narrow strip."""
    middle = len(branch.children) // 2
    if _rows(branch) <= _MAX_ROWS_PER_SIDE or middle < 2:
        return [branch]
    return [replace(branch, children=part) for part in (branch.children[:middle], branch.children[middle:])]


def _rows(box: Box) -> int:
    return sum(map(_rows, box.children)) or 1


def _place(trees: list[Box], direction: int, start: float) -> None:
    columns: list[list[Box]] = [[] for _ in range(4)]

    def stack(box: Box, column: int, top: float) -> None:
        columns[column].append(box)
        box.y = top + _rows(box) * ROW_HEIGHT / 2
        for child in box.children:
            stack(child, column + 1, top)
            top += _rows(child) * ROW_HEIGHT

    height = sum(map(_rows, trees)) * ROW_HEIGHT + (len(trees) - 1) * _BRANCH_GAP
    top = -height / 2
    for tree in trees:
        stack(tree, 0 if tree.role == "relation" else 1, top)
        top += _rows(tree) * ROW_HEIGHT + _BRANCH_GAP
    edge = start + _CENTRE_GAP + height / 30
    for column in columns:
        edge += _COLUMN_GAP
        for box in column:
            box.x = edge if direction > 0 else -edge - box.width
        edge += max((box.width for box in column if box.children), default=0)
