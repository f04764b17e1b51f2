"""An outline as boxes and lines. Each label has a row and a column of its own, so none can cover another."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Literal

from PIL.ImageFont import FreeTypeFont

from core.chat.picture.fonts import Fonts
from core.chat.picture.outline import Branch, Node, Outline

type Role = Literal["centre", "entity", "relation", "more"]

SCALE = 2
"""Drawn at this size and then reduced, since Pillow's lines have hard edges."""
ROW_HEIGHT = 46 * SCALE
PADDING = 14 * SCALE
_BETWEEN_BRANCHES = 14 * SCALE
_BETWEEN_COLUMNS = 44 * SCALE
_AROUND_CENTRE = 40 * SCALE
_SIZES: dict[Role, int] = {"centre": 28, "entity": 21, "relation": 18, "more": 17}
_MOST_ROWS_ON_ONE_SIDE = 20
_NOTE_SIZE = 15
_WIDEST: dict[Role, int] = {"centre": 260, "entity": 250, "relation": 190, "more": 190}
_WIDEST_ALONE = 480
"""For an entity in a picture that has no further columns."""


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
    """Of its left edge."""
    y: float = 0
    """Of its middle."""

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


def fit_label(fonts: Fonts, text: str, size: int, widest: float) -> Label:
    font, text = fonts.fit(text[:200], size * SCALE)
    if font.getlength(text) > widest * SCALE:
        while font.getlength(f"{text}…") > widest * SCALE:
            text = text[: -max(1, len(text) // 20)].rstrip()
        text += "…"
    return Label(text, font)


def lay_out(outline: Outline, fonts: Fonts, wording: LabelFormatters) -> list[Box]:
    """The centre, whose middle is at 0, 0, and then the islands. Branches go to whichever side has fewer rows."""
    deep = bool(outline.islands) or any(node.branches for branch in outline.centre.branches for node in branch.nodes)

    def box(role: Role, text: str) -> Box:
        return Box(
            role, fit_label(fonts, text, _SIZES[role], _WIDEST[role] if deep or role != "entity" else _WIDEST_ALONE)
        )

    def of_node(node: Node, role: Role = "entity") -> Box:
        made = box(role, node.text)
        made.type, made.ended, made.children = node.type, node.ended, list(map(of_branch, node.branches))
        made.note = fit_label(fonts, note, _NOTE_SIZE, _WIDEST["more"]) if (note := wording.note(node)) else None
        return made

    def of_branch(branch: Branch) -> Box:
        made = box("relation", wording.relation(branch.relation))
        made.inward, made.ended = branch.inward, not branch.more and all(node.ended for node in branch.nodes)
        made.children = [
            *map(of_node, branch.nodes),
            *([box("more", wording.more(branch.more))] if branch.more else []),
        ]
        return made

    centre, islands = of_node(outline.centre, "centre"), list(map(of_node, outline.islands))
    centre.children = [half for branch in centre.children for half in _halved(branch)]
    centre.x = -centre.width / 2
    sides: tuple[list[Box], list[Box]] = ([], [])
    for tree in sorted([*centre.children, *islands], key=_rows, reverse=True):
        min(sides, key=lambda side: sum(map(_rows, side))).append(tree)
    for side, direction in zip(sides, (1, -1), strict=True):
        _place(sorted(side, key=lambda tree: tree.role != "relation"), direction, centre.width / 2)
    return [centre, *islands]


def _halved(branch: Box) -> list[Box]:
    """A long branch stands on both sides, or the picture would be a narrow strip."""
    middle = len(branch.children) // 2
    if _rows(branch) <= _MOST_ROWS_ON_ONE_SIDE or middle < 2:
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

    height = sum(map(_rows, trees)) * ROW_HEIGHT + (len(trees) - 1) * _BETWEEN_BRANCHES
    top = -height / 2
    for tree in trees:
        stack(tree, 0 if tree.role == "relation" else 1, top)
        top += _rows(tree) * ROW_HEIGHT + _BETWEEN_BRANCHES
    edge = start + _AROUND_CENTRE + height / 30
    for column in columns:
        edge += _BETWEEN_COLUMNS
        for box in column:
            box.x = edge if direction > 0 else -edge - box.width
        edge += max((box.width for box in column if box.children), default=0)
