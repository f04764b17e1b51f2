"""The Slack bot, wired together."""

import logging
import re
from contextlib import aclosing

from slack_bolt.async_app import AsyncAck, AsyncApp
from slack_bolt.authorization import AuthorizeResult
from slack_sdk.web.async_client import AsyncWebClient

from bots.slack.api import SDK_LOGGER, Json, SlackError, web_client
from bots.slack.connection import Connection
from bots.slack.directory import Directory
from bots.slack.intake import Intake
from bots.slack.replies import Replies
from bots.slack.settings import SlackSettings
from bots.slack.working import WorkingSigns
from bots.slack.workspace import Workspace, sign_in
from core import Assistant

log = logging.getLogger(__name__)

_ANY = re.compile("")


async def serve(assistant: Assistant, settings: SlackSettings) -> None:
    """Run until cancelled."""
    client = web_client(settings)
    workspace = await sign_in(client)
    directory = Directory(client)
    app = _app(client, workspace, directory, Intake(assistant, client, workspace, directory))
    async with (
        aclosing(WorkingSigns(client)) as signs,
        aclosing(Connection(app, settings.slack_app_token.get_secret_value())) as connection,
    ):
        await connection.open()
        async with assistant.answering(workspace.space, Replies(client, workspace, directory, signs).deliver):
            log.info("Connected to Slack, in the workspace %s (%s).", workspace.name, workspace.team)
            await connection.keep_open()


def _app(client: AsyncWebClient, workspace: Workspace, directory: Directory, intake: Intake) -> AsyncApp:
    # Left to itself, Bolt signs in again at the first event, inside the three seconds, and switches to
    # OAuth if it finds SLACK_CLIENT_ID and SLACK_CLIENT_SECRET in the environment.
    async def authorize() -> AuthorizeResult:
        return AuthorizeResult(
            enterprise_id=workspace.enterprise or None,
            team_id=workspace.team,
            bot_token=client.token,
            bot_id=workspace.bot_id,
            bot_user_id=workspace.bot_user,
        )

    # By default Bolt acks before the listener runs. This way a listener that raises withholds the ack.
    app = AsyncApp(
        name="whilom",
        client=client,
        authorize=authorize,
        logger=SDK_LOGGER,
        process_before_response=True,
        request_verification_enabled=False,
    )

    # Bolt never acks an event without a listener, so this one takes them all.
    @app.event(_ANY)
    async def on_event(event: Json) -> None:
        if event["type"] in ("message", "app_mention"):
            await intake.message(event)
        elif event["type"] == "user_profile_changed":
            directory.profile_changed(event["user"]["id"])

    @app.command(_ANY)
    async def on_command(command: Json, ack: AsyncAck) -> None:
        await intake.command(command)
        await ack()

    @app.error
    async def on_error(error: Exception) -> None:
        # A database's error can quote the text that it failed to store.
        cause = str(error) if isinstance(error, SlackError) else type(error).__name__
        log.error("A Slack message could not be taken in (%s), so it was not acknowledged.", cause)

    return app
