"""Buttons and menus. Each holds its owner and its command, so any process can take the click, at any time."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import batched
from typing import Any

import discord

from bots.discord.markup import clipped
from bots.markdown import units
from core import Action, Item, Result, render

MOST_CHARS = 100
"""In a `custom_id`, and in each text of a menu's option."""
_LABEL_CHARS = 80
_IN_A_ROW = _ROWS = 5
_OPTIONS = 25
_CUSTOM_ID = re.compile(r"(?P<owner>[0-9a-f]{1,16}):\d+:(?P<command>/.+)?", re.DOTALL)

type Component = dict[str, Any]


@dataclass(frozen=True)
class Click:
    owner: int
    command: str
    replaces: bool
    """A button moves its own message on, to another page or to the outcome. A menu leaves the list standing."""


def rows(result: Result, owner: int) -> list[Component]:
    """What does not fit is left out: the text names each command too."""
    by_label: dict[str, list[tuple[Item, Action]]] = {}
    for item in result.items:
        for action in item.actions:
            if units(action.command) <= MOST_CHARS:
                by_label.setdefault(_label(action, result), []).append((item, action))
    menus = [[_menu(f"{owner:x}:{at}:", *labelled)] for at, labelled in enumerate(by_label.items())]
    buttons = [_button(f"{owner:x}:{at}:{action.command}", action, result) for at, action in enumerate(result.actions)]
    fitting = [button for button in buttons if units(button["custom_id"]) <= MOST_CHARS]
    lines = [*menus, *map(list, batched(fitting, _IN_A_ROW))][-_ROWS:]
    return [{"type": discord.ComponentType.action_row.value, "components": line} for line in lines]


def read(data: Mapping[str, Any]) -> Click | None:
    found = _CUSTOM_ID.fullmatch(data.get("custom_id", ""))
    command = found and (found["command"] or next(iter(data.get("values", ())), ""))
    return Click(int(found["owner"], 16), command, bool(found["command"])) if found and command else None


def _label(action: Action, result: Result) -> str:
    return clipped(render(replace(action.label, locale=result.locale), escape=str), _LABEL_CHARS)


def _button(custom_id: str, action: Action, result: Result) -> Component:
    style = discord.ButtonStyle.danger if action.dangerous else discord.ButtonStyle.secondary
    kind = discord.ComponentType.button.value
    return {"type": kind, "style": style.value, "label": _label(action, result), "custom_id": custom_id}


def _menu(custom_id: str, label: str, entries: list[tuple[Item, Action]]) -> Component:
    names = {action.command: clipped(f"{item.id} {item.text}", MOST_CHARS) or label for item, action in entries}
    options = [{"label": name, "value": command} for command, name in names.items()][:_OPTIONS]
    kind = discord.ComponentType.select.value
    return {"type": kind, "custom_id": custom_id, "placeholder": f"{label}…", "options": options}
