"""The workspaces in which the app is installed: that of SLACK_BOT_TOKEN, or all that came by OAuth."""

import asyncio
import json
import time
from dataclasses import asdict, replace
from weakref import WeakValueDictionary

from bots.background import Background
from bots.slack.api import TokenRejected, new_session, web_client
from bots.slack.install import Install
from bots.slack.manifest import scopes
from bots.slack.sealing import Seal
from bots.slack.settings import SlackSettings
from bots.slack.workspace import Workspace, identify, sign_in
from core import Assistant, SetupError

_PREFIX = "slack install "
_REMOVED = ("token_revoked", "account_inactive")


class Installs:
    """The journal has the list, so that all processes agree. It holds a token only from OAuth, and encrypted."""

    def __init__(self, assistant: Assistant, settings: SlackSettings, background: Background) -> None:
        self._assistant = assistant
        self._settings = settings
        self._background = background
        self._seal = Seal(settings.whilom_slack_token_key, "token") if settings.uses_oauth else None
        self._session = new_session()
        self._live: dict[str, Install] = {}
        self._turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self.outlet = "slack"

    async def open(self) -> list[Workspace]:
        if self._seal is None:
            token = self._settings.slack_bot_token.get_secret_value()
            workspace = await sign_in(web_client(self._settings, token), scopes(self._settings))
            self.outlet = workspace.space
            await self.add(workspace, token)
            return [workspace]
        found = [install for team in await self._records() if (install := await self.find(team))]
        for install in found:
            self._background.start(self._check(install), "checking a workspace's token")
        return [install.workspace for install in found]

    async def aclose(self) -> None:
        await asyncio.gather(*(install.signs.aclose() for install in self._live.values()))
        await self._session.close()

    async def find(self, team: str) -> Install | None:
        if self._seal is None:
            return self._live.get(team)
        async with self._turns.setdefault(team, asyncio.Lock()):  # So that events keep their order.
            workspace, sealed = (await self._records(team)).get(team, (None, ""))
        if workspace is None or not sealed:
            return None
        if (token := self._seal.open(sealed)) is None:
            raise SetupError(
                "WHILOM_SLACK_TOKEN_KEY is not the key that the stored Slack tokens were encrypted with. Set that one."
            )
        return self._use(workspace, token)

    async def find_any(self, team_or_organisation: str) -> Install | None:
        """For a DM, which on Enterprise Grid can come from any of the organisation's workspaces."""
        for team, (workspace, _) in (await self._records()).items():
            if team_or_organisation in (team, workspace.enterprise) and (install := await self.find(team)):
                return install
        return None

    async def add(self, workspace: Workspace, token: str) -> Install:
        record = {"workspace": asdict(workspace), "token": self._seal.close(token) if self._seal else ""}
        await self._assistant.keep(_PREFIX + workspace.team, json.dumps(record))
        for space in filter(None, (workspace.team, workspace.enterprise)):
            await self._assistant.added_to(f"slack:{space}")
        return self._use(workspace, token)

    async def refresh(self, install: Install) -> Install:
        """For when the workspace may have joined an organisation."""
        workspace, _ = await identify(install.client)
        if replace(workspace, since=install.workspace.since) == install.workspace:
            return install
        return await self.add(workspace, install.token)

    async def remove(self, install: Install, when: float) -> None:
        """An event from before the token last worked is about an earlier install."""
        workspace = install.workspace
        if when < workspace.since:
            return
        await self._assistant.removed_from(workspace.space)
        others = [other for other, _ in (await self._records()).values() if other.team != workspace.team]
        if workspace.enterprise and all(other.enterprise != workspace.enterprise for other in others):
            await self._assistant.removed_from(f"slack:{workspace.enterprise}")
        for key in (*await self._assistant.kept(f"{workspace.space}:"), _PREFIX + workspace.team):
            await self._assistant.keep(key, None)

    def _use(self, workspace: Workspace, token: str) -> Install:
        install = self._live.get(workspace.team)
        if install is None or (install.workspace, install.token) != (workspace, token):
            install = Install(self._assistant, self._settings, self._background, self._session, workspace, token)
            self._live[workspace.team] = install
            if self._settings.whilom_slack_channels:
                install.guests.read_roster()
        return install

    async def _records(self, team: str = "") -> dict[str, tuple[Workspace, str]]:
        records = map(json.loads, (await self._assistant.kept(_PREFIX + team)).values())
        return {each["workspace"]["team"]: (Workspace(**each["workspace"]), each["token"]) for each in records}

    async def _check(self, install: Install) -> None:
        """The app may have been removed while Whilom was off."""
        try:
            await self.refresh(install)
        except TokenRejected as error:
            if str(error) not in _REMOVED:
                raise
            if await self.find(install.workspace.team) is install:
                await self.remove(install, time.time())
