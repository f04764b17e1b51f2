"""What Whilom says in its own words: a catalogue key with arguments and items, its translation, and its Markdown."""

import re
import tomllib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from importlib import resources
from itertools import groupby

from pydantic import TypeAdapter

from core.domain.errors import SetupError

ENGLISH = "en"


def translate(key: str, locale: str) -> str:
    """`pt-BR` is looked up in `pt-br`, then in `pt`."""
    tag = re.split(r"[.@]", locale.lower().replace("_", "-"))[0]
    for language in (tag, tag.partition("-")[0]):
        if language in languages() and key in catalogue(language):
            return catalogue(language)[key]
    return catalogue(ENGLISH)[key]


@cache
def languages() -> frozenset[str]:
    return frozenset(folder.name for folder in (resources.files("core.chat") / "locales").iterdir() if folder.is_dir())


@cache
def catalogue(language: str) -> dict[str, str]:
    entries: dict[str, str] = {}
    for file in (resources.files("core.chat") / "locales" / language).iterdir():
        if file.name.endswith(".toml"):
            try:
                entries |= tomllib.loads(file.read_text(encoding="utf-8-sig"))
            except ValueError as error:  # No TOML, or no UTF-8.
                raise SetupError(
                    f"core/chat/locales/{language}/{file.name} cannot be read ({error}). "
                    "Correct it, and save it as UTF-8."
                ) from None
    return entries


def guess_locale(text: str) -> str:
    """For a platform that names no locale, as Discord does not for a message."""
    return "ko" if re.search("[\uac00-\ud7a3]", text) else ""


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
    """The platform's own address of the message, or with `link_text` that of a web page."""
    link_text: str = ""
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
    locale: str = ""
    """The person's language. Labels, headings and notices take it from here."""
    commands: Mapping[str, str] = field(default_factory=dict)
    """The operator's names for the slash commands."""


def localize(result: Result, locale: str, commands: Mapping[str, str]) -> Result:
    """The result and its buttons for one person, in one installation."""

    def labelled(actions: tuple[Action, ...]) -> tuple[Action, ...]:
        return tuple(replace(action, label=replace(action.label, locale=locale)) for action in actions)

    items = tuple(replace(item, actions=labelled(item.actions)) for item in result.items)
    return replace(result, items=items, actions=labelled(result.actions), locale=locale, commands=commands)


def to_json(result: Result) -> str:
    return _json().dump_json(result).decode()


def from_json(text: str) -> Result:
    return _json().validate_json(text)


@cache
def _json() -> TypeAdapter[Result]:
    return TypeAdapter(Result)


_COMMAND = re.compile(r"(?<=`/)[a-z]+")
_MARKUP = re.compile(r"[\\`*_~\[\]<|]|^[#>+-]|&(?=#?\w+;)")
_NUMBERED = re.compile(r"^(\d+)([.)])(?= |$)")


def escape_markdown(text: str) -> str:
    return _NUMBERED.sub(r"\1\\\2", _MARKUP.sub(r"\\\g<0>", text))


def render(result: Result, escape: Callable[[str], str] = escape_markdown) -> str:
    """The result as Markdown. People's text goes through `escape`, so that it stays text."""

    def plain(text: str) -> str:
        return escape(" ".join(text.split()))

    def inner(part: Result) -> str:
        return render(replace(part, locale=result.locale, commands=result.commands), escape)

    def line(item: Item) -> str:
        link = item.link and f"[{plain(item.link_text) or inner(Result('label_link'))}]({item.link})"
        about = ", ".join(filter(None, [item.date, *map(inner, item.labels), link]))
        speaker = item.speaker and f"{plain(item.speaker)}:"
        return " ".join(
            filter(None, ["-", item.id and f"`{item.id}`", speaker, plain(item.text), about and f"({about})"])
        )

    words = _COMMAND.sub(lambda own: result.commands.get(own[0], own[0]), translate(result.key, result.locale))
    lines = [words.format_map({name: plain(arg) for name, arg in result.args.items()})]
    for heading, items in groupby(result.items, lambda item: item.heading):
        lines += ["", f"**{inner(heading)}**", ""] if heading else [""]
        lines += map(line, items)
    return "\n\n".join(["\n".join(lines), *map(inner, result.notices)])
