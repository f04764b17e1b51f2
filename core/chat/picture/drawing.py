"""Draw an outline as a PNG."""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from PIL import Image, ImageDraw

from core.chat.picture.fonts import Fonts
from core.chat.picture.layout import PADDING, ROW_HEIGHT, SCALE, Box, Label, LabelFormatters, fit_label, lay_out
from core.chat.picture.outline import Outline
from core.chat.results import ENGLISH, catalogue, translate
from core.domain.clock import format_date

type Point = tuple[float, float]

_COLOURS = {
    "Person": ("#dbe8ff", "#3b6fd4"),
    "Place": ("#d9f2e3", "#2b9460"),
    "Organisation": ("#ffe8cc", "#d07c1a"),
    "Project": ("#eadffb", "#8356cf"),
    "Preference": ("#fddfe8", "#cf4b78"),
    "Event": ("#d6f2f5", "#1d93a3"),
    "Thing": ("#faf3c8", "#9c8412"),
    "": ("#eceff3", "#76808f"),
}
_BACKGROUND, _INK, _SOFT_INK, _FADED_INK = "#ffffff", "#1b2230", "#4a5465", "#868e9b"
_LINE, _FADED_LINE, _CENTRE = "#929cad", "#cfd4dc", "#26334d"
_MARGIN = 36 * SCALE
_CURVE_STEPS = 40
_LEGEND_SIZE = 16


@dataclass(frozen=True)
class Picture:
    png: bytes
    has_missing_glyphs: bool


def draw_picture(outline: Outline, locale: str, zone: str) -> Picture:
    """Render an outline as a PNG. This is slow, so call it off the event loop."""
    fonts = Fonts()
    if not fonts.can_render(translate("picture_ended", locale)):
        locale = ENGLISH
    outline.centre.text = outline.centre.text or translate("picture_you", locale)
    trees = lay_out(outline, fonts, _label_formatters(locale, zone))
    boxes = [box for tree in trees for box in tree.with_descendants()]
    legend = _legend(boxes, fonts, locale)
    left, right = min(box.x for box in boxes), max(box.x + box.width for box in boxes)
    top, bottom = min(box.y for box in boxes) - ROW_HEIGHT / 2, max(box.y for box in boxes) + ROW_HEIGHT / 2
    legend_width = sum(box.width + PADDING for box in legend)
    width = max(right - left, legend_width) + 2 * _MARGIN
    legend_height = 1.5 * ROW_HEIGHT if legend else 0
    image = Image.new("RGB", (int(width), int(bottom - top + 2 * _MARGIN + legend_height)), _BACKGROUND)
    for box in boxes:
        box.x, box.y = box.x + (width - left - right) / 2, box.y - top + _MARGIN
    x = (width - legend_width + PADDING) / 2
    for box in legend:
        box.x, box.y, x = x, image.height - _MARGIN - ROW_HEIGHT / 4, x + box.width + PADDING
    pen = ImageDraw.Draw(image)
    edges = [(box, child) for box in boxes for child in box.children]
    for parent, child in sorted(edges, key=lambda edge: not edge[1].ended):  # Faded lines go under the others.
        _draw_edge(pen, parent, child)
    for box in boxes:
        _draw_box(pen, box)
    for box in legend:
        _draw_legend_entry(pen, box)
    buffer = io.BytesIO()
    image.reduce(SCALE).save(buffer, "PNG")
    return Picture(buffer.getvalue(), fonts.has_missing_glyphs)


def relation_in_words(relation: str, locale: str) -> str:
    """Return a relation's label. Relations are named in English, and only the built-in ones have translations."""
    key = f"relation_{relation.lower()}"
    return translate(key, locale) if key in catalogue(ENGLISH) else relation.replace("_", " ").lower()


def _label_formatters(locale: str, zone: str) -> LabelFormatters:
    return LabelFormatters(
        lambda relation: relation_in_words(relation, locale),
        lambda count: translate("picture_more", locale).format(count=count),
        lambda node: (
            translate("picture_until", locale).format(date=format_date(node.until, zone)[:-3]) if node.until else ""
        ),
    )


def _legend(boxes: Sequence[Box], fonts: Fonts, locale: str) -> list[Box]:
    used = {box.type for box in boxes if box.role == "entity" and not box.ended}
    keys = [(f"picture_{type.lower()}", type, False) for type in _COLOURS if type and type in used]
    if any(box.ended for box in boxes):
        keys.append(("picture_ended", "", True))
    return [
        Box("entity", fit_label(fonts, translate(key, locale), _LEGEND_SIZE, 300), type, ended)
        for key, type, ended in keys
    ]


def _draw_edge(pen: ImageDraw.ImageDraw, parent: Box, child: Box) -> None:
    """Draw the line between two boxes. Its arrow points at the fact's object."""
    rightward = child.x > parent.x
    start = (parent.x + parent.width if rightward else parent.x, parent.y)
    end = (child.x if rightward else child.x + child.width, child.y)
    tip = (9 if rightward else -9) * SCALE
    points_out = child.role == "entity" and not parent.inward
    points_in = child.role == "relation" and child.inward
    curve = _curve(start, (end[0] - tip, end[1]) if points_out or points_in else end)
    colour = _FADED_LINE if child.ended or child.role == "more" else _LINE
    for dash in _dashes(curve) if child.ended else [curve]:
        pen.line(dash, colour, 2 * SCALE, "curve")
    if points_out or points_in:
        (x, y), back = (end, -tip) if points_out else ((end[0] - tip, end[1]), tip)
        pen.polygon([(x, y), (x + back, y - 5 * SCALE), (x + back, y + 5 * SCALE)], colour)


def _curve(start: Point, end: Point) -> list[Point]:
    """Return the points of a Bézier curve that is horizontal at both ends."""
    steps = (step / _CURVE_STEPS for step in range(_CURVE_STEPS + 1))
    shares = ((1.5 * t - 1.5 * t**2 + t**3, 3 * t**2 - 2 * t**3) for t in steps)
    return [(start[0] + (end[0] - start[0]) * across, start[1] + (end[1] - start[1]) * down) for across, down in shares]


def _dashes(curve: list[Point]) -> list[list[Point]]:
    dashes, travelled = [], 0.0
    for one, other in pairwise(curve):
        if travelled % (11 * SCALE) < 6 * SCALE:
            dashes.append([one, other])
        travelled += abs(complex(*other) - complex(*one))
    return dashes


def _colours(box: Box) -> tuple[str, str]:
    return (_BACKGROUND, _FADED_LINE) if box.ended else _COLOURS.get(box.type, _COLOURS[""])


def _draw_box(pen: ImageDraw.ImageDraw, box: Box) -> None:
    frame = (box.x, box.y - box.height / 2, box.x + box.width, box.y + box.height / 2)
    if box.role == "centre":
        pen.rounded_rectangle(frame, box.height / 2, _CENTRE)
    elif box.role == "entity":
        pen.rounded_rectangle(frame, box.height / 2, *_colours(box), round(1.5 * SCALE))
    ink = _FADED_INK if box.ended else {"centre": _BACKGROUND, "entity": _INK}.get(box.role, _SOFT_INK)
    if box.note:
        _text(pen, box.label, box.x + PADDING, box.y, ink)
        _text(pen, box.note, box.x + 1.5 * PADDING + box.label.width, box.y, ink)
    else:
        _text(pen, box.label, box.x + (box.width - box.label.width) / 2, box.y, ink)


def _draw_legend_entry(pen: ImageDraw.ImageDraw, box: Box) -> None:
    pen.circle((box.x + PADDING / 2, box.y), PADDING * 0.6, *_colours(box), round(1.5 * SCALE))
    _text(pen, box.label, box.x + 1.6 * PADDING, box.y, _SOFT_INK)


def _text(pen: ImageDraw.ImageDraw, label: Label, x: float, middle: float, ink: str) -> None:
    # Align by the baseline, because fonts differ in the space that they reserve above and below their glyphs.
    pen.text((x, middle + label.font.size * 0.36), label.text, ink, label.font, anchor="ls")
