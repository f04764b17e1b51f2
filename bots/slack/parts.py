"""From an answer to the arguments of Slack messages that ping nobody."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from bots.markdown import split, units
from bots.slack import rich_text
from bots.slack.api import Json
from bots.slack.buttons import ADD, REPLACE, Buttons
from bots.slack.defusing import defuse, escape, make_sure
from core import Result, render

# Slack takes 12,000 characters of Markdown, about 13,000 of blocks, and 50 blocks. The rest is room for a preface.
MARKDOWN_CHARS = 11_500
RESULT_CHARS = 6_000
MAX_PIECES = 24


@dataclass(frozen=True)
class Prose:
    """As much of the model's Markdown as fits one message."""

    markdown: str

    def after(self, preface: Result) -> "Prose":
        return Prose(f"{render(preface)}\n\n{self.markdown}")

    def formatted(self) -> Json:
        return {"markdown_text": self.markdown}

    def plain(self) -> Json:
        """For when Slack turns the formatted version down."""
        return {"text": escape(self.markdown), "mrkdwn": False}


@dataclass(frozen=True)
class Piece:
    markdown: str
    buttons: Json | None = None

    def blocks(self) -> list[Json]:
        return ([rich_text.block(self.markdown)] if self.markdown else []) + ([self.buttons] if self.buttons else [])


@dataclass(frozen=True)
class Listing:
    """As much of a result as fits one message."""

    pieces: tuple[Piece, ...]

    def after(self, preface: Result) -> "Listing":
        return Listing((Piece(render(preface)), *self.pieces))

    def blocks(self) -> list[Json]:
        return [block for piece in self.pieces for block in piece.blocks()]

    def formatted(self) -> Json:
        blocks = self.blocks()
        return {"blocks": blocks, "text": rich_text.summary(blocks)}

    def plain(self) -> Json:
        return Prose("\n\n".join(piece.markdown for piece in self.pieces)).plain()


type Part = Prose | Listing


def parts_of(content: str | Result, buttons: Buttons) -> list[Part]:
    if isinstance(content, Result):
        return list(listings(content, buttons))
    return [Prose(make_sure(text)) for text in split(defuse(content), MARKDOWN_CHARS)]


def listings(result: Result, buttons: Buttons) -> Iterator[Listing]:
    held: list[Piece] = []
    for piece in _pieces(result, buttons):
        if len(held) == MAX_PIECES or sum(units(each.markdown) for each in (*held, piece)) > RESULT_CHARS:
            yield Listing(tuple(held))
            held = []
        held.append(piece)
    yield Listing(tuple(held))


def _pieces(result: Result, buttons: Buttons) -> Iterator[Piece]:
    """The text runs on until something has buttons."""
    bare = replace(result, items=(), notices=())
    opening = render(bare)
    text, heading = f"{opening}\n", None
    for item in result.items:
        shown = item if item.heading != heading else replace(item, heading=None)
        line = render(replace(bare, items=(shown,))).removeprefix(opening).strip()
        text, heading = text + ("\n\n" if shown.heading else "\n") + line, item.heading
        if item.actions:
            yield from _cut(text, buttons.row(item.actions, ADD))
            text = ""
    text += render(replace(result, items=())).removeprefix(opening)
    yield from _cut(text, buttons.row(result.actions, REPLACE))


def _cut(text: str, row: Json | None) -> Iterator[Piece]:
    *earlier, last = split(text, RESULT_CHARS) or [""]
    yield from map(Piece, earlier)
    if last or row:
        yield Piece(last, row)
