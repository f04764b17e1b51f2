"""Buttons. Each carries its command and its owner, so a click needs nothing that a restart would lose."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

from bots.slack.api import Json
from core import Action, render

ADD = "add"
REPLACE = "replace"

MAX_LABEL_CHARS = 75
MAX_VALUE_CHARS = 2_000
MAX_IN_A_ROW = 25


@dataclass(frozen=True)
class Buttons:
    owner: str
    thread: str = ""
    """Slack does not say in which thread a clicked ephemeral message stands."""

    def row(self, actions: Sequence[Action], effect: str) -> Json | None:
        """A command too long for a button gets none; the text names it."""
        buttons = [self._button(action, f"{effect}:{number}") for number, action in enumerate(actions)]
        fitting = [button for button in buttons if len(button["value"]) <= MAX_VALUE_CHARS]
        return {"type": "actions", "elements": fitting[:MAX_IN_A_ROW]} if fitting else None

    def _button(self, action: Action, action_id: str) -> Json:
        return {
            "type": "button",
            "action_id": action_id,
            "text": plain_text(render(action.label)[:MAX_LABEL_CHARS]),
            "value": json.dumps([self.owner, self.thread, action.command], ensure_ascii=False),
        } | ({"style": "danger"} if action.dangerous else {})


@dataclass(frozen=True)
class Click:
    owner: str
    thread: str
    command: str
    effect: str

    @classmethod
    def of(cls, action: Json) -> "Click":
        owner, thread, command = json.loads(action["value"])
        return cls(owner, thread, command, action["action_id"].partition(":")[0])


def plain_text(text: str) -> Json:
    return {"type": "plain_text", "text": text}
