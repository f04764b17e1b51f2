"""What an operator calls the bot and its slash commands."""

import re
from typing import Annotated

from pydantic import BeforeValidator, Field, StringConstraints

from core.configuration import SettingsGroup

SLASH_COMMANDS = ("remember", "recall", "forget", "memory")
_NAME = re.compile(r"[a-z0-9][a-z0-9_-]{0,30}")
"""What both platforms take."""


def _pairs(written: object) -> object:
    if not isinstance(written, str):
        return written
    names: dict[str, str] = {}
    for pair in filter(None, re.split(r"[,;\s]+", re.sub(r"\s*=\s*", "=", written.lower().replace("/", "")))):
        own, _, new = pair.partition("=")
        if own not in SLASH_COMMANDS or not _NAME.fullmatch(new):
            raise ValueError(
                f"it should be pairs such as memory=brain, each with one of {', '.join(SLASH_COMMANDS)} "
                "and a new name of up to 31 letters, digits, - and _"
            )
        if new != own and new in (*SLASH_COMMANDS, "help", *names.values()):
            raise ValueError(f"the name {new} is taken by another command")
        names[own] = new
    return names


class Naming(SettingsGroup):
    whilom_name: Annotated[str, StringConstraints(max_length=32)] = "Whilom"
    whilom_persona: Annotated[str, StringConstraints(max_length=2000)] = ""
    whilom_commands: Annotated[dict[str, str], BeforeValidator(_pairs)] = Field(default_factory=dict)

    def command(self, own_name: str) -> str:
        """The name, without its slash, under which one of `SLASH_COMMANDS` is registered."""
        return self.whilom_commands.get(own_name, own_name)

    def with_own_name(self, text: str) -> str:
        """A typed command as the core knows it. The own names keep working as messages, and in buttons."""
        typed = re.match(r"/([\w-]+)(?!\S)", text)
        for own, new in self.whilom_commands.items():
            if typed and typed[1].lower() == new:
                return f"/{own}{text[typed.end() :]}"
        return text
