"""Slash commands, clicks and the message shortcut. Each is taken in as a command, typed by whoever used it."""

from contextlib import suppress
from dataclasses import replace

from bots.slack import threads
from bots.slack.address import HOME
from bots.slack.api import Json, SlackError, respond
from bots.slack.buttons import ADD, REPLACE, Click
from bots.slack.home import SEARCH
from bots.slack.incoming import LOOKUP_SECONDS, Arrival, kind_of, new_deadline
from bots.slack.install import Install
from bots.slack.intake import Intake
from bots.slack.manifest import SHORTCUT
from bots.slack.names import Viewer
from bots.slack.reader import read_text
from core import SLASH_COMMANDS, Naming, Result, RoomKind, render

_READING_SECONDS = LOOKUP_SECONDS / 2
"""Looking up names must leave time to learn who can read the room."""


class Interactions:
    def __init__(self, intake: Intake, naming: Naming) -> None:
        self._commands = {f"/{name}" for own in SLASH_COMMANDS for name in (own, naming.command(own))}
        self._intake = intake

    async def command(self, install: Install, body: Json) -> None:
        deadline, channel = new_deadline(), body["channel_id"]
        if body["command"].lower() not in self._commands:  # The core would take it for something said to the room.
            await _tell(install, deadline, body["user_id"], body, "slack_old_command")
            return
        typed = f"{body['command']} {body.get('text') or ''}"
        async with self._intake.turn(install.workspace.id(channel)):
            text = await read_text(install, new_deadline(_READING_SECONDS), typed, Viewer(channel, body["user_id"]))
            await self._intake.command(install, deadline, _arrival(body, channel, body["user_id"], text))

    async def click(self, install: Install, body: Json) -> None:
        deadline, user, action, container = new_deadline(), body["user"]["id"], body["actions"][0], body["container"]
        if action["action_id"] == SEARCH:
            words = (action.get("value") or "").strip()
            click = Click(user, "", f"/recall {words}" if words else "/memory", REPLACE)
        else:
            click = Click.of(action)
        if click.owner != user:
            await _tell(install, deadline, user, body, "slack_not_your_button")
            return
        channel = HOME if container["type"] == "view" else container["channel_id"]
        # The result is private, so it must not take the place of a message that the room can read.
        seen_by_others = (
            click.effect == REPLACE
            and not container.get("is_ephemeral")
            and (await kind_of(install, deadline, channel, user) is not RoomKind.DM)
        )
        arrival = _arrival(body, channel, user, click.command)
        arrival = replace(
            arrival, thread=click.thread, conversation=click.thread, click=ADD if seen_by_others else click.effect
        )
        await self._intake.command(install, deadline, arrival)

    async def shortcut(self, install: Install, body: Json) -> None:
        deadline, channel, message = new_deadline(), body["channel"]["id"], body["message"]
        if body["callback_id"] != SHORTCUT:
            return
        if message.get("is_ephemeral"):
            await _tell(install, deadline, body["user"]["id"], body, "slack_only_you_see_it")
            return
        viewer = Viewer(channel, body["user"]["id"])
        [quoted] = await threads.overheard(install, new_deadline(_READING_SECONDS), [message], viewer)
        arrival = replace(_arrival(body, channel, body["user"]["id"], "/remember"), quoted=quoted)
        await self._intake.command(install, deadline, arrival)


def _arrival(body: Json, channel: str, user: str, text: str) -> Arrival:
    return Arrival(
        channel=channel, user=user, text=text, key=body["trigger_id"], response_url=body.get("response_url", "")
    )


async def _tell(install: Install, deadline: float, user: str, body: Json, key: str) -> None:
    profile = await install.profiles.by(deadline, user)
    words = render(Result(key, locale=profile.locale))
    with suppress(SlackError):
        shown = {"response_type": "ephemeral", "replace_original": False, "text": words}
        await respond(install.hasty_client, body["response_url"], shown)
