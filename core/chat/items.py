"""Messages and facts as the items of a list, a page at a time."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from core.chat.results import Action, Item, Result
from core.domain.clock import format_date
from core.domain.records import Fact, Message, MessageKind
from core.memory.provenance import personalize_fact
from core.memory.visible import VisibleMemories, short_id

LISTED_CHARS = 300
_LABELLED = (MessageKind.NOTE, MessageKind.ROOM_NOTE, MessageKind.FORWARDED, MessageKind.REPLY)


def message_item(message: Message, zone: str, most: int = LISTED_CHARS) -> Item:
    labels = (Result(f"label_{message.kind}"),) if message.kind in _LABELLED else ()
    text = message.text if len(message.text) <= most else message.text[: most - 1] + "…"
    return Item(short_id(message), text, format_date(message.said_at, zone), message.speaker, labels)


def with_buttons(item: Item) -> Item:
    why = Action(Result("button_why"), f"/memory why {item.id}")
    return replace(item, actions=(why, Action(Result("button_forget"), f"/forget ask {item.id}", dangerous=True)))


@dataclass(frozen=True)
class ItemFormatter:
    known: VisibleMemories
    now: datetime
    zone: str

    def item(self, entry: Message | Fact, heading: str = "", most: int = LISTED_CHARS) -> Item:
        if isinstance(entry, Fact):
            item = Item(
                short_id(entry), personalize_fact(entry, self.known.name), format_date(entry.valid_at, self.zone)
            )
        else:
            item = message_item(entry, self.zone, most)
        return replace(
            item, labels=(*item.labels, *self._standing(entry)), heading=Result(heading) if heading else None
        )

    def _standing(self, entry: Message | Fact) -> list[Result]:
        if correction := self.known.correction(entry):
            return [Result("label_corrected", {"id": short_id(correction)})]
        if isinstance(entry, Fact) and (end := self.known.end(entry)):
            return [Result("label_ended" if end <= self.now else "label_ends", {"date": format_date(end, self.zone)})]
        return []


PAGE = 10
_PAGE_NUMBER = re.compile(r"(.*?) ?(?:\bpage ?|^)(\d{1,4})", re.IGNORECASE | re.DOTALL)


def split_page(typed: str, *, bare: bool = True) -> tuple[str, int]:
    """`tea page 2`. With `bare`, a number alone is a page too."""
    typed = " ".join(typed.split())
    found = _PAGE_NUMBER.fullmatch(typed)
    return (found[1], int(found[2])) if found and (bare or not typed.isdigit()) else (typed, 1)


def paginate[T](
    key: str, entries: Sequence[T], item: Callable[[T], Item], page: int, command: str, *notices: Result, **args: str
) -> Result:
    """A page past the end shows the last, since a list may have shrunk under its button."""
    last = max(1, math.ceil(len(entries) / PAGE))
    page = min(max(page, 1), last)
    items = tuple(map(item, entries[(page - 1) * PAGE : page * PAGE]))
    turns = [("button_previous", page - 1), ("button_next", page + 1)]
    actions = tuple(Action(Result(label), f"{command} page {to}") for label, to in turns if 1 <= to <= last)
    place = {"page": str(page), "last": str(last), "next": str(page + 1)}
    footer = [Result("page_last" if page == last else "page", place)] if last > 1 else []
    return Result(key, args, items, private=True, notices=(*footer, *notices), actions=actions)
