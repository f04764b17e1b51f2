"""The Slack adapter's entry point, which wires its parts together.

A request arrives through `transport`, and `dispatch` routes it. `intake` writes it to the journal, and `replies` sends
the core's answer. For channel memory, `listener` stores the other messages, and `channels` serves the core.
"""

import asyncio
import logging
from contextlib import AsyncExitStack, aclosing
from functools import partial

from bots.background import Background
from bots.slack import files
from bots.slack.channels import SlackChannels
from bots.slack.direct import readdress, with_direct_messages
from bots.slack.dispatch import Dispatcher
from bots.slack.home import Home
from bots.slack.installs import Installs
from bots.slack.intake import Intake
from bots.slack.listener import Listener
from bots.slack.manifest import INSTALL_PATH
from bots.slack.oauth import OAuth
from bots.slack.reader import read_thread
from bots.slack.replies import Replies
from bots.slack.room_watcher import RoomWatcher
from bots.slack.settings import SlackSettings
from bots.slack.transport import SocketConnection, http_server
from bots.slack.workspace import Workspace
from core import Assistant

log = logging.getLogger(__name__)


async def serve(assistant: Assistant, settings: SlackSettings) -> None:
    """Run the Slack bot until cancelled."""
    async with AsyncExitStack() as stack:
        background = await stack.enter_async_context(aclosing(Background("Slack")))
        installs = await stack.enter_async_context(aclosing(Installs(assistant, settings, background)))
        # Background work uses the installs' connections, so it has to stop before they close.
        stack.push_async_callback(background.aclose)
        workspaces = await installs.open()
        home = Home(assistant, background)
        intake = Intake(assistant, installs.outlet, background)
        watcher = RoomWatcher(assistant, installs, background)
        listener = Listener(assistant, watcher, background)
        await watcher.narrow_all()
        background.start(watcher.keep_checking())
        for install in await installs.list_all():
            await intake.backlog.resume(install)
            await listener.backlog.resume(install)
        app = Dispatcher(assistant, settings, installs, home, intake, listener, watcher).app()
        connection = None
        if not settings.uses_http:
            connection = SocketConnection(app, settings.slack_app_token.get_secret_value(), background)
            await stack.enter_async_context(aclosing(connection))
            await connection.open()
        if settings.uses_http or settings.uses_oauth:
            oauth = OAuth(assistant, settings, installs) if settings.uses_oauth else None
            await stack.enter_async_context(http_server(app, settings, oauth))
        deliver = with_direct_messages(installs, Replies(assistant, installs, home).deliver)
        fetch = partial(files.fetch, installs)
        if not settings.uses_oauth and (organisation := workspaces[0].enterprise):
            # A DM to an account that names the organisation, not a workspace, is queued under this outlet.
            await stack.enter_async_context(assistant.answering(f"slack:{organisation}", deliver))
        read = partial(read_thread, assistant, installs)
        readdress_reminder = partial(readdress, installs.outlet)
        channels = SlackChannels(assistant, installs, watcher, background)

        async def catch_up() -> None:
            await assistant.catch_up_channels(installs.outlet)
            await watcher.narrow_all()

        async with assistant.answering(
            installs.outlet, deliver, fetch, read, merge_bursts=True, readdress=readdress_reminder, channels=channels
        ):
            _log_connected(settings, workspaces)
            if connection:
                await connection.keep_open(lambda: background.start(catch_up(), "catching up on channels"))
            await asyncio.Event().wait()


def _log_connected(settings: SlackSettings, workspaces: list[Workspace]) -> None:
    if settings.uses_http or settings.uses_oauth:
        log.info("Listening for Slack on %s, port %d.", settings.whilom_slack_host, settings.whilom_slack_port)
    if settings.uses_oauth:
        page = f"{settings.whilom_slack_public_url}{INSTALL_PATH}"
        log.info("Connected to Slack. Workspaces: %d. To add one, open %s", len(workspaces), page)
    else:
        log.info("Connected to Slack, in the workspace %s (%s).", workspaces[0].name, workspaces[0].team)
