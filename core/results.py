"""What Whilom says in its own words: a catalogue key with arguments and items, and its Markdown."""

import re
import tomllib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache
from importlib import resources
from itertools import groupby

from pydantic import TypeAdapter


@dataclass(frozen=True)
class Action:
    """A button. A click is taken in as the command, typed by whoever clicked, so it needs no state of its own."""

    label: "Result"
    command: str
    dangerous: bool = False


@dataclass(frozen=True)
class File:
    name: str
    content: bytes = field(repr=False)


@dataclass(frozen=True)
class Item:
    """One memory in a list. `text` and `speaker` are people's words; `labels` are catalogue entries."""

    id: str
    text: str
    date: str
    speaker: str = ""
    labels: tuple["Result", ...] = ()
    link: str = ""
    """The platform's own address of the message."""
    heading: "Result | None" = None
    """Stands above the first of the items that share it."""
    actions: tuple[Action, ...] = ()


@dataclass(frozen=True)
class Result:
    key: str
    args: Mapping[str, str] = field(default_factory=dict)
    items: tuple[Item, ...] = ()
    private: bool = False
    """Only the person may see it. An adapter that cannot show it so sends it by DM, or not at all."""
    notices: tuple["Result", ...] = ()
    """Sentences that follow the items."""
    actions: tuple[Action, ...] = ()
    """The text names each command too, for an adapter that has no buttons."""
    file: File | None = None


def to_json(result: Result) -> str:
    return TypeAdapter(Result).dump_json(result).decode()


def from_json(text: str) -> Result:
    return TypeAdapter(Result).validate_json(text)


_MARKUP = re.compile(r"[\\`*_~\[\]<|]|^[#>+-]|&(?=#?\w+;)")


def escape_markdown(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", text)


def render(result: Result, escape: Callable[[str], str] = escape_markdown) -> str:
    """The result as Markdown. People's text goes through `escape`, so that it stays text."""

    def plain(text: str) -> str:
        return escape(" ".join(text.split()))

    lines = [_catalogue()[result.key].format_map({name: plain(arg) for name, arg in result.args.items()})]
    for heading, items in groupby(result.items, lambda item: item.heading):
        lines += ["", f"**{render(heading, escape)}**", ""] if heading else [""]
        for item in items:
            name = f"`{item.id}` " if item.id else ""
            speaker = f"{plain(item.speaker)}: " if item.speaker else ""
            about = [item.date, *(render(label, escape) for label in item.labels)]
            about += [f"[{render(Result('label_link'))}]({item.link})"] if item.link else []
            lines.append(f"- {name}{speaker}{plain(item.text)} ({', '.join(filter(None, about))})")
    return "\n\n".join(["\n".join(lines), *(render(notice, escape) for notice in result.notices)])


@cache
def _catalogue() -> dict[str, str]:
    entries: dict[str, str] = {}
    for file in (resources.files("core") / "locales" / "en").iterdir():
        entries |= tomllib.loads(file.read_text(encoding="utf-8"))
    return entries
