"""Where Discord's menu has the commands that do not fit directly under `/memory`, which can have only 25 entries."""

import re

from core import Naming

MENU_PATHS = {
    "memory optin": "memory channel optin",
    "memory block": "memory channel block",
    "memory unblock": "memory channel unblock",
    "memory remind": "memory reminders add",
    "memory reminders": "memory reminders list",
    "memory digest": "memory reminders digest",
}
_COMMAND_NAMES = {path: name for name, path in MENU_PATHS.items()}


def with_menu_paths(markdown: str, memory_command: str) -> str:
    """Name the commands in a sentence as the menu does. `memory_command` is the operator's name for `/memory`."""

    def to_path(match: re.Match[str]) -> str:
        name = f"memory {match[1]}"
        return f"`/{memory_command}{MENU_PATHS.get(name, name).removeprefix('memory')}"

    # A word after `reminders`, such as `move`, has an entry of its own in the menu.
    return re.sub(rf"(?<!\\)`/{re.escape(memory_command)} (?!reminders \w)(\w+)", to_path, markdown)


def without_menu_path(text: str, naming: Naming) -> str:
    """Write a command that begins with a menu path as the core knows it. Any other text is left unchanged."""
    match = re.match(r"/(memory \w+ \w+)(.*)", naming.with_own_name(text), re.DOTALL)
    name = match and _COMMAND_NAMES.get(match[1].lower())
    return f"/{name}{match[2]}" if match and name else text
