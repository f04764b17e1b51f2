"""Which of Slack's requests goes where. Socket Mode and HTTP mode share this Bolt app."""

import logging
import re
from collections.abc import Awaitable, Callable

from slack_bolt import BoltResponse
from slack_bolt.async_app import AsyncAck, AsyncApp, AsyncBoltContext, AsyncBoltRequest
from slack_bolt.authorization import AuthorizeResult
from slack_bolt.error import BoltUnhandledRequestError

from bots.slack.api import SDK_LOGGER, Json, web_client
from bots.slack.home import Home
from bots.slack.install import Install
from bots.slack.installs import Installs
from bots.slack.intake import Intake
from bots.slack.interactions import Interactions
from bots.slack.revisions import Revisions
from bots.slack.settings import SlackSettings
from core import Assistant, Result, describe, render

log = logging.getLogger(__name__)

_ANY = re.compile("")
_LAST_RETRY = "3"

type Handler = Callable[[Install, Json], Awaitable[None]]


class Dispatch:
    """Each handler returns once the ack may be sent, and raises if Slack should deliver the request again."""

    def __init__(
        self, assistant: Assistant, settings: SlackSettings, installs: Installs, home: Home, intake: Intake
    ) -> None:
        self._settings = settings
        self._installs = installs
        self._home = home
        self._intake = intake
        self._interactions = Interactions(self._intake, assistant.naming)
        self._revisions = Revisions(assistant, self._intake, home)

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
            # Left to itself, Bolt signs in again at the first event, inside the three seconds, and keeps
            # tokens in plain files if it finds SLACK_CLIENT_ID and SLACK_CLIENT_SECRET in the environment.
            authorize=authorize,  # type: ignore[arg-type]
            user_facing_authorize_error_message=render(Result("slack_not_installed")),
            logger=SDK_LOGGER,
            # By default Bolt acks before the listener runs. This way a listener that raises withholds the ack.
            process_before_response=True,
            request_verification_enabled=False,
            raise_error_for_unhandled_request=True,
            # That would also drop the deletion of one of the bot's own answers.
            ignoring_self_events_enabled=False,
        )
        # Bolt never acks a request without a listener, so these take them all.
        app.event(_ANY)(self._listener(self._event))
        app.command(_ANY)(self._listener(self._interactions.command))
        app.block_action(_ANY)(self._listener(self._interactions.click))
        app.message_shortcut(_ANY)(self._listener(self._interactions.shortcut))
        app.error(_report)
        return app

    def _listener(self, handle: Handler) -> Callable[..., Awaitable[None]]:
        async def listener(body: Json, request: AsyncBoltRequest, context: AsyncBoltContext, ack: AsyncAck) -> None:
            if install := await self._install_for(context):
                if context.enterprise_id and not install.workspace.enterprise and not _is_removal(install, body):
                    install = await self._installs.refresh(install)
                try:
                    await handle(install, body)
                except Exception as error:
                    is_last = request.headers.get("x-slack-retry-num", [""])[0] == _LAST_RETRY
                    if not (is_last and await self._intake.apologise(install, body["event"])):
                        raise
                    log.error("A Slack message could not be taken in (%s). Its author was told.", describe(error))
            await ack()

        return listener

    async def _install_for(self, context: AsyncBoltContext) -> Install | None:
        """Looked up once for a request. Bolt does not authorize those of a removal."""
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
            case "message" | "app_mention", _:
                await self._intake.message(install, event)
            case "channel_id_changed", _:
                await self._revisions.channel_renumbered(install, event)
            case "user_change", _:
                install.profiles.changed(event["user"]["id"])
                await install.guests.note(event["user"])
            case "member_joined_channel", _:
                await install.guests.joined(event["channel"], event["user"])
            case "member_left_channel", _:
                await install.guests.left(event["channel"], event["user"])
            case "app_home_opened", _:
                self._home.opened(install, event)
            case _ if _is_removal(install, body):
                await self._installs.remove(install, body["event_time"])


def _is_removal(install: Install, body: Json) -> bool:
    """A person who revokes their own token removes nothing."""
    event = body.get("event") or {}
    revoked = (event.get("tokens") or {}).get("bot") or [] if event.get("type") == "tokens_revoked" else []
    return event.get("type") == "app_uninstalled" or install.workspace.bot_user in revoked


async def _report(error: Exception, body: Json) -> BoltResponse | None:
    if not isinstance(error, BoltUnhandledRequestError):
        log.error("A Slack message could not be taken in (%s), so it was not acknowledged.", describe(error))
        return None
    if body.get("type") == "app_rate_limited":
        log.warning(
            "Slack is dropping events of %s, which has passed 30,000 an hour. Take the app out of busy channels.",
            body.get("team_id"),
        )
    return BoltResponse(status=200)
