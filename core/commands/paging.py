"""Long lists, a page at a time."""

import math
import re
from collections.abc import Callable, Sequence

from core.results import Action, Item, Result

PAGE = 10
_PAGE_NUMBER = re.compile(r"(.*?) ?(?:\bpage ?|^)(\d{1,4})", re.IGNORECASE | re.DOTALL)


def split_page(typed: str, *, bare: bool = True) -> tuple[str, int]:
    """`tea page 2`. With `bare`, a number alone is a page too."""
    typed = " ".join(typed.split())
    found = _PAGE_NUMBER.fullmatch(typed)
    return (found[1], int(found[2])) if found and (bare or not typed.isdigit()) else (typed, 1)


def paged[T](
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
