"""The app in one workspace: its ids, its clients, and what is known of its members and rooms."""

import aiohttp

from bots.background import Background
from bots.slack.api import web_client
from bots.slack.guests import Guests
from bots.slack.names import Names
from bots.slack.pace import Pace
from bots.slack.profiles import Profiles
from bots.slack.rooms import Rooms
from bots.slack.settings import SlackSettings
from bots.slack.working import WorkingSigns
from bots.slack.workspace import Workspace
from core import Assistant


class Install:
    def __init__(
        self,
        assistant: Assistant,
        settings: SlackSettings,
        background: Background,
        session: aiohttp.ClientSession,
        workspace: Workspace,
        token: str,
    ) -> None:
        self.workspace = workspace
        self.settings = settings
        self.token = token
        self.client = web_client(settings, token, session)
        self.hasty_client = web_client(settings, token, session, waits=False)
        self.profiles = Profiles(self.hasty_client, workspace)
        self.guests = Guests(assistant, self.client, workspace, background)
        self.rooms = Rooms(self.client, self.hasty_client, self.guests)
        own_name = {workspace.bot_user: assistant.naming.whilom_name}
        self.names = Names(self.hasty_client, self.profiles, self.rooms, own_name)
        self.signs = WorkingSigns(self.client, self.hasty_client, agent_view=settings.whilom_slack_agent_view)
        self.pace = Pace()
        self.rekeyed: set[str] = set()
