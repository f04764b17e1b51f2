"""An answer as the messages that Discord takes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from bots.discord import buttons
from bots.discord.formatting import escape, for_discord
from bots.discord.markup import clipped
from bots.markdown import split, units
from core import File, Result, render

MESSAGE_LIMIT = 2000
CURSOR = "▌"
_PAGING = ("button_previous", "button_next")
_ITEM_CHARS = (200, 140, 100, 70, 40)


@dataclass(frozen=True)
class Part:
    text: str
    rows: Sequence[buttons.Component] = ()
    file: File | None = None


def parts_of(content: str | Result, owner: int, locale: str) -> list[Part]:
    """A file goes with the first, so that Discord refuses it before anything is said, and buttons with the last."""
    if isinstance(content, str):
        texts = split(for_discord(content), MESSAGE_LIMIT)
        return list(map(Part, texts or [render(Result("discord_blank_answer", locale=locale))]))
    parts = list(map(Part, split(_rendered(content), MESSAGE_LIMIT)))
    parts[0] = replace(parts[0], file=content.file)
    parts[-1] = replace(parts[-1], rows=buttons.rows(content, owner))
    return parts


def draft_of(markdown: str) -> str:
    """As much of an unfinished answer as one message holds, with a cursor."""
    first = next(iter(split(for_discord(markdown), MESSAGE_LIMIT - 2)), "").rstrip()
    gap = "\n" if first.endswith("```") else " "
    return first and first + gap + CURSOR


def _rendered(result: Result) -> str:
    """A page replaces the one before, so its items are shortened until it is one message."""
    whole = render(result, escape)
    if units(whole) > MESSAGE_LIMIT and any(action.label.key in _PAGING for action in result.actions):
        for most in _ITEM_CHARS:
            items = tuple(replace(item, text=clipped(item.text, most)) for item in result.items)
            if units(short := render(replace(result, items=items), escape)) <= MESSAGE_LIMIT:
                return short
    return whole
