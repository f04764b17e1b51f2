"""What Whilom says in its own words: a catalogue key with arguments and items, and its Markdown."""

import re
import tomllib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache
from importlib import resources

from pydantic import TypeAdapter


@dataclass(frozen=True)
class Item:
    """One memory in a list. `text` and `speaker` are people's words; `labels` are catalogue entries."""

    id: str
    text: str
    date: str
    speaker: str = ""
    labels: tuple["Result", ...] = ()


@dataclass(frozen=True)
class Result:
    key: str
    args: Mapping[str, str] = field(default_factory=dict)
    items: tuple[Item, ...] = ()
    private: bool = False
    """Only the person may see it. An adapter that cannot show it so sends it by DM, or not at all."""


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
    if result.items:
        lines.append("")
    for item in result.items:
        speaker = f"{plain(item.speaker)}: " if item.speaker else ""
        about = ", ".join([item.date, *(render(label, escape) for label in item.labels)])
        lines.append(f"- {speaker}{plain(item.text)} ({about})")
    return "\n".join(lines)


@cache
def _catalogue() -> dict[str, str]:
    entries: dict[str, str] = {}
    for file in (resources.files("core") / "locales" / "en").iterdir():
        entries |= tomllib.loads(file.read_text(encoding="utf-8"))
    return entries
