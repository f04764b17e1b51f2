"""Route Slack's requests to their handlers: messages, commands, clicks, edits, deletions and changes to channels."""

import logging
import re
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace

from slack_bolt import BoltResponse
from slack_bolt.async_app import AsyncAck, AsyncApp, AsyncBoltContext, AsyncBoltRequest
from slack_bolt.authorization import AuthorizeResult
from slack_bolt.error import BoltUnhandledRequestError

from bots.slack import markup
from bots.slack.api import LOOKUP_SECONDS, SDK_LOGGER, Json, SlackError, new_deadline, respond, web_client
from bots.slack.home import SEARCH, Home
from bots.slack.incoming import UserInput, room_kind
from bots.slack.installs import Install, Installs
from bots.slack.intake import Intake
from bots.slack.layout import ADD, REPLACE, Click
from bots.slack.listener import Listener
from bots.slack.manifest import SHORTCUT
from bots.slack.reader import read_message, read_overheard
from bots.slack.revisions import Revisions
from bots.slack.room_watcher import RoomWatcher
from bots.slack.rooms import Viewer
from bots.slack.settings import SlackSettings
from bots.slack.workspace import HOME
from core import SLASH_COMMANDS, Assistant, Naming, Result, RoomKind, describe, render

log = logging.getLogger(__name__)

_ANY = re.compile("")
_LAST_RETRY = "3"
_CHANNEL_NOTICES = ("channel_convert_to_private", "channel_convert_to_public", "channel_name", "group_name")

type Handler = Callable[[Install, Json], Awaitable[None]]

_NAME_LOOKUP_SECONDS = LOOKUP_SECONDS / 2
"""Looking up names must leave time to find out who can read the room."""


class Dispatcher:
    """Builds the Bolt app that Socket Mode and HTTP mode share.

    Each handler returns once the request may be acknowledged, and raises if Slack should deliver it again.
    """

    def __init__(
        self,
        assistant: Assistant,
        settings: SlackSettings,
        installs: Installs,
        home: Home,
        intake: Intake,
        listener: Listener,
        watcher: RoomWatcher,
    ) -> None:
        self._channel_listener = listener
        self._watcher = watcher
        self._settings = settings
        self._installs = installs
        self._home = home
        self._intake = intake
        self._interactions = Interactions(intake, assistant.naming)
        self._revisions = Revisions(assistant, intake, listener, home)

    def app(self) -> AsyncApp:
        async def authorize(context: AsyncBoltContext) -> AuthorizeResult | None:
            if (install := await self._install_for(context)) is None:
                return None
            return AuthorizeResult(
                enterprise_id=context.enterprise_id, team_id=context.team_id, bot_token=install.token
            )

        app = AsyncApp(
            name="whilom",
            client=web_client(self._settings, None),
            # By default, Bolt signs in again during the three seconds of the first event, and stores
            # tokens in plain files if it finds SLACK_CLIENT_ID and SLACK_CLIENT_SECRET in the environment.
            authorize=authorize,  # type: ignore[arg-type]
            user_facing_authorize_error_message=render(Result("slack_not_installed")),
            logger=SDK_LOGGER,
            # By default Bolt acks before the listener runs. This way a listener that raises withholds the ack.
            process_before_response=True,
            request_verification_enabled=False,
            raise_error_for_unhandled_request=True,
            # Ignoring the bot's own events would also drop the deletion of one of its answers.
            ignoring_self_events_enabled=False,
            # These would prepare arguments for each event that no listener takes.
            attaching_function_token_enabled=False,
            attaching_conversation_kwargs_enabled=False,
        )
        # Bolt never acknowledges a request that has no listener, so these match every request.
        app.event(_ANY)(self._listener(self._event))
        app.command(_ANY)(self._listener(self._interactions.command))
        app.block_action(_ANY)(self._listener(self._interactions.click))
        app.message_shortcut(_ANY)(self._listener(self._interactions.shortcut))
        app.error(_handle_error)
        return app

    def _listener(self, handle: Handler) -> Callable[..., Awaitable[None]]:
        async def listener(body: Json, request: AsyncBoltRequest, context: AsyncBoltContext, ack: AsyncAck) -> None:
            if install := await self._install_for(context):
                if context.enterprise_id and not install.workspace.enterprise and not _is_removal(install, body):
                    install = await self._installs.refresh(install)
                try:
                    await handle(install, body)
                except Exception as error:
                    is_last_attempt = request.headers.get("x-slack-retry-num", [""])[0] == _LAST_RETRY
                    if not (is_last_attempt and await self._intake.apologise(install, body["event"])):
                        raise
                    log.error("A Slack message could not be stored (%s). Its author was told.", describe(error))
            await ack()

        return listener

    async def _install_for(self, context: AsyncBoltContext) -> Install | None:
        """Find the request's install, once. Bolt does not call `authorize` for uninstall and revocation events."""
        if "install" not in context:
            context["install"] = await self._installs.find(context.team_id or "")
        install: Install | None = context["install"]
        return install

    async def _event(self, install: Install, body: Json) -> None:
        event = body["event"]
        match event["type"], event.get("subtype"):
            case "message", "message_changed":
                await self._revisions.changed(install, event)
            case "message", "message_deleted":
                await self._revisions.deleted(install, event)
            case "message", subtype if subtype in _CHANNEL_NOTICES:
                await self._watcher.changed(install, event["channel"], is_private=event["channel_type"] != "channel")
            case "message", _:
                deadline = new_deadline()
                await self._intake.message(install, event)
                event = event | {"is_ext_shared_channel": body.get("is_ext_shared_channel")}
                await self._channel_listener.message(install, event, deadline)
            case "app_mention", _:
                await self._intake.message(install, event)
            case "channel_id_changed", _:
                await self._revisions.channel_id_changed(install, event)
                await self._watcher.left(install, event["old_channel_id"])
            case "channel_shared" | "channel_unshared" as change, _:
                await self._watcher.changed(install, event["channel"], has_outsiders=change == "channel_shared")
            case "channel_left" | "group_left", _:
                await self._watcher.left(install, event["channel"])
            case "channel_deleted" | "group_deleted", _:
                await self._revisions.channel_deleted(install, event["channel"])
            case "user_change", _:
                install.profiles.invalidate(event["user"]["id"])
                if await install.guests.record(event["user"]):
                    self._watcher.check_all_soon(install)
            case "member_joined_channel" | "member_left_channel" as change, _:
                await self._membership_changed(install, event, has_joined=change == "member_joined_channel")
            case "app_home_opened", _:
                self._home.opened(install, event)
            case _ if _is_removal(install, body):
                await self._installs.remove(install, body["event_time"])

    async def _membership_changed(self, install: Install, event: Json, *, has_joined: bool) -> None:
        channel, user = event["channel"], event["user"]
        if user == install.workspace.bot_user:
            await (self._watcher.changed if has_joined else self._watcher.left)(install, channel)
            return
        await (install.guests.joined if has_joined else install.guests.left)(channel, user)
        if await install.guests.contains(user):
            await self._watcher.changed(install, channel, has_outsiders=has_joined)


def _is_removal(install: Install, body: Json) -> bool:
    """Whether the app was uninstalled or its bot token revoked. Revoking a person's own token does not count."""
    event = body.get("event") or {}
    if event.get("type") == "tokens_revoked":
        tokens = event.get("tokens") or {}
        return install.workspace.bot_user in (tokens.get("bot") or [])
    return event.get("type") == "app_uninstalled"


async def _handle_error(error: Exception, body: Json) -> BoltResponse | None:
    if not isinstance(error, BoltUnhandledRequestError):
        log.error("A Slack message could not be stored (%s), so it was not acknowledged.", describe(error))
        return None
    if body.get("type") == "app_rate_limited":
        log.warning(
            "Slack is dropping events because %s sent over 30,000 in an hour. Remove the app from busy channels.",
            body.get("team_id"),
        )
    return BoltResponse(status=200)


class Interactions:
    """Handles slash commands, clicks and the message shortcut, each as a command typed by whoever used it."""

    def __init__(self, intake: Intake, naming: Naming) -> None:
        self._commands = {f"/{name}" for default in SLASH_COMMANDS for name in (default, naming.command(default))}
        self._intake = intake

    async def command(self, install: Install, body: Json) -> None:
        deadline, channel, user = new_deadline(), body["channel_id"], body["user_id"]
        if body["command"].lower() not in self._commands:
            # The core would treat an unknown command as an ordinary message to the room.
            await _notify(install, deadline, user, body, "slack_old_command")
            return
        command_line = f"{body['command']} {body.get('text') or ''}"
        async with self._intake.lock(install.workspace.id(channel)):
            message = {"user": user, "text": command_line}
            rendered = await read_message(install, new_deadline(_NAME_LOOKUP_SECONDS), message, Viewer(channel, user))
            user_input = _command_input(body, channel, user, rendered.text)
            mentioned = tuple(markup.mentioned(command_line))
            await self._intake.command(install, deadline, replace(user_input, mentioned=mentioned))

    async def click(self, install: Install, body: Json) -> None:
        deadline = new_deadline()
        user, action, container = body["user"]["id"], body["actions"][0], body["container"]
        if action["action_id"] == SEARCH:
            query = (action.get("value") or "").strip()
            click = Click(user, "", f"/recall {query}" if query else "/memory", REPLACE)
        else:
            click = Click.from_action(action)
        if click.owner != user:
            await _notify(install, deadline, user, body, "slack_not_your_button")
            return
        channel = HOME if container["type"] == "view" else container["channel_id"]
        # The result is private, so it must not replace a message that the room can read.
        seen_by_others = (
            click.effect == REPLACE
            and not container.get("is_ephemeral")
            and (await room_kind(install, deadline, channel, user) is not RoomKind.DM)
        )
        user_input = _command_input(body, channel, user, click.command)
        user_input = replace(
            user_input, thread=click.thread, conversation=click.thread, click=ADD if seen_by_others else click.effect
        )
        await self._intake.command(install, deadline, user_input)

    async def shortcut(self, install: Install, body: Json) -> None:
        deadline, channel, user, message = new_deadline(), body["channel"]["id"], body["user"]["id"], body["message"]
        if body["callback_id"] != SHORTCUT:
            return
        if message.get("is_ephemeral"):
            await _notify(install, deadline, user, body, "slack_only_you_see_it")
            return
        [quoted] = await read_overheard(install, new_deadline(_NAME_LOOKUP_SECONDS), [message], Viewer(channel, user))
        user_input = replace(_command_input(body, channel, user, "/remember"), quoted=quoted)
        await self._intake.command(install, deadline, user_input)


def _command_input(body: Json, channel: str, user: str, text: str) -> UserInput:
    return UserInput(
        channel=channel, user=user, text=text, key=body["trigger_id"], response_url=body.get("response_url", "")
    )


async def _notify(install: Install, deadline: float, user: str, body: Json, key: str) -> None:
    """Show a sentence from the catalogue to the user alone, if Slack allows it."""
    profile = await install.profiles.get(deadline, user)
    text = render(Result(key, locale=profile.locale))
    with suppress(SlackError):
        response = {"response_type": "ephemeral", "replace_original": False, "text": text}
        await respond(install.no_wait_client, body["response_url"], response)
