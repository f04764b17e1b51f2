"""The bot's own messages: a `Result` names a catalogue entry, which is translated and rendered as Markdown."""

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

_COMMAND = re.compile(r"(?<=`/)[a-z]+")
_MARKUP = re.compile(r"[\\`*_~\[\]<|]|^[#>+-]|&(?=#?\w+;)")
_NUMBERED = re.compile(r"^(\d+)([.)])(?= |$)")


@dataclass(frozen=True)
class Action:
    """A button. A click runs `command` as if the person who clicked had typed it, so a button needs no state."""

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
    """The URL of the message on its platform, or of a web page if `link_text` is set."""
    link_text: str = ""
    heading: "Result | None" = None
    """Shown once, above consecutive items that have the same heading."""
    actions: tuple[Action, ...] = ()


@dataclass(frozen=True)
class Result:
    """A message from the bot: a catalogue key with its arguments, and any items, buttons and file."""

    key: str
    args: Mapping[str, str] = field(default_factory=dict)
    items: tuple[Item, ...] = ()
    private: bool = False
    """Only the person may see the result. An adapter that cannot ensure this sends it by DM, or not at all."""
    notices: tuple["Result", ...] = ()
    """Sentences that follow the items."""
    actions: tuple[Action, ...] = ()
    """Buttons. The text also names each command, for adapters that have no buttons."""
    file: File | None = None
    locale: str = ""
    """The person's language, which also applies to the labels, headings and notices."""
    commands: Mapping[str, str] = field(default_factory=dict)
    """The operator's names for the slash commands."""


def translate(key: str, locale: str) -> str:
    """Look up a catalogue entry. For the locale `pt-BR`, try `pt-br`, then `pt`, then English."""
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
            except ValueError as error:  # Invalid TOML or invalid UTF-8.
                raise SetupError(
                    f"core/chat/locales/{language}/{file.name} cannot be read ({error}). "
                    "Correct it, and save it as UTF-8."
                ) from None
    return entries


def guess_locale(text: str) -> str:
    """Guess the locale from the text's script, for platforms such as Discord that give none with a message."""
    return "ko" if re.search("[\uac00-\ud7a3]", text) else ""


def localize(result: Result, locale: str, commands: Mapping[str, str]) -> Result:
    """Set the person's locale and the installation's command names on a result and its buttons."""

    def labelled(actions: tuple[Action, ...]) -> tuple[Action, ...]:
        return tuple(replace(action, label=replace(action.label, locale=locale)) for action in actions)

    items = tuple(replace(item, actions=labelled(item.actions)) for item in result.items)
    return replace(result, items=items, actions=labelled(result.actions), locale=locale, commands=commands)


def to_json(result: Result) -> str:
    return _result_adapter().dump_json(result).decode()


def from_json(text: str) -> Result:
    return _result_adapter().validate_json(text)


@cache
def _result_adapter() -> TypeAdapter[Result]:
    return TypeAdapter(Result)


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
        details = ", ".join(filter(None, [item.date, *map(inner, item.labels), link]))
        speaker = item.speaker and f"{plain(item.speaker)}:"
        return " ".join(
            filter(None, ["-", item.id and f"`{item.id}`", speaker, plain(item.text), details and f"({details})"])
        )

    template = _COMMAND.sub(lambda match: result.commands.get(match[0], match[0]), translate(result.key, result.locale))
    lines = [template.format_map({name: plain(arg) for name, arg in result.args.items()})]
    for heading, items in groupby(result.items, lambda item: item.heading):
        lines += ["", f"**{inner(heading)}**", ""] if heading else [""]
        lines += map(line, items)
    return "\n\n".join(["\n".join(lines), *map(inner, result.notices)])
