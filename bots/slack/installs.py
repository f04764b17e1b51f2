"""The workspaces in which the app is installed: the one of SLACK_BOT_TOKEN, or all that were added through OAuth."""

import asyncio
import base64
import json
import time
from dataclasses import asdict, replace
from weakref import WeakValueDictionary

import aiohttp
from cryptography.fernet import Fernet, InvalidToken
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from pydantic import SecretStr

from bots.background import Background
from bots.slack.api import TokenRejected, new_session, web_client
from bots.slack.fairness import Allowance, DraftRateLimiter, PacedClient, PostPacer
from bots.slack.indicators import WorkingIndicators
from bots.slack.manifest import scopes
from bots.slack.members import Guests, ListedProfiles, Profiles
from bots.slack.rooms import Names, Rooms
from bots.slack.settings import SlackSettings
from bots.slack.workspace import Workspace, identify, sign_in
from core import Assistant, SetupError

_EXTRA_CALLS_PER_MINUTE = 20
"""For reading threads, and for listing a person's channels. Slack allows 50 of each."""

_KEY_PREFIX = "slack install "
_UNINSTALLED_ERRORS = ("token_revoked", "account_inactive")


class Install:
    """The app in one workspace: its ids, its clients, and what is known about the members and rooms."""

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
        self.no_wait_client = web_client(settings, token, session, wait_for_rate_limit=False)
        self.paced_client = PacedClient(self.no_wait_client)
        self.thread_reads = Allowance(_EXTRA_CALLS_PER_MINUTE)
        self.membership_checks = Allowance(_EXTRA_CALLS_PER_MINUTE)
        self.pacer = PostPacer()
        self.profiles = Profiles(self.no_wait_client, workspace)
        self.guests = Guests(assistant, self.client, workspace, background)
        self.rooms = Rooms(self.client, self.no_wait_client, self.guests)
        own_name = {workspace.bot_user: assistant.naming.whilom_name}
        self.names = Names(self.no_wait_client, self.profiles, self.rooms, own_name)
        # Channel memory has look-ups of its own, so that it does not use up those of answers.
        self.listed_profiles = ListedProfiles(self.paced_client, workspace, self.guests.checked)
        self.listed_names = Names(self.paced_client, self.listed_profiles, self.rooms, own_name)
        self.indicators = WorkingIndicators(
            self.client, self.no_wait_client, agent_view=settings.whilom_slack_agent_view
        )
        self.draft_limiter = DraftRateLimiter()
        self.rekeyed: set[str] = set()
        self.heard_types: set[str] = set()
        """The types of channel from which a message event has come."""


class Cipher:
    """Encrypts with WHILOM_SLACK_TOKEN_KEY. Each purpose has its own derived key, so values cannot be swapped."""

    def __init__(self, secret: SecretStr, purpose: str) -> None:
        key = HKDF(SHA256(), 32, salt=None, info=purpose.encode()).derive(secret.get_secret_value().encode())
        self._fernet = Fernet(base64.urlsafe_b64encode(key))

    def encrypt(self, text: str) -> str:
        return self._fernet.encrypt(text.encode()).decode()

    def decrypt(self, encrypted: str, max_age_seconds: int | None = None) -> str | None:
        """Return the text, or None if it was encrypted with another key, was changed, or is too old."""
        try:
            return self._fernet.decrypt(encrypted, max_age_seconds).decode()
        except (InvalidToken, ValueError):
            return None


class Installs:
    """All of the app's installs. The list is in the journal, so that every process sees the same one.

    Only tokens that came from OAuth are stored, and they are encrypted.
    """

    def __init__(self, assistant: Assistant, settings: SlackSettings, background: Background) -> None:
        self._assistant = assistant
        self._settings = settings
        self._background = background
        self._cipher = Cipher(settings.whilom_slack_token_key, "token") if settings.uses_oauth else None
        self._session = new_session()
        self._loaded: dict[str, Install] = {}
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self.outlet = "slack"

    async def open(self) -> list[Workspace]:
        """Sign in with SLACK_BOT_TOKEN, or load the OAuth installs, and return their workspaces."""
        if self._cipher is None:
            token = self._settings.slack_bot_token.get_secret_value()
            workspace = await sign_in(web_client(self._settings, token), scopes(self._settings))
            self.outlet = workspace.space
            await self.add(workspace, token)
            return [workspace]
        installs = await self.list_all()
        for install in installs:
            self._background.start(self._check(install), "checking a workspace's token")
        return [install.workspace for install in installs]

    async def aclose(self) -> None:
        await asyncio.gather(*(install.indicators.aclose() for install in self._loaded.values()))
        await self._session.close()

    async def find(self, team: str) -> Install | None:
        if self._cipher is None:
            return self._loaded.get(team)
        async with self._locks.setdefault(team, asyncio.Lock()):  # The lock keeps events in order.
            workspace, encrypted_token = (await self._records(team)).get(team, (None, ""))
        if workspace is None or not encrypted_token:
            return None
        if (token := self._cipher.decrypt(encrypted_token)) is None:
            raise SetupError(
                "WHILOM_SLACK_TOKEN_KEY is not the key that the stored Slack tokens were encrypted with. Set that one."
            )
        return self._load(workspace, token)

    async def list_all(self) -> list[Install]:
        return [install for team in await self._records() if (install := await self.find(team))]

    async def find_any(self, team_or_organisation: str) -> Install | None:
        """Find an install that can send a DM. On Enterprise Grid, any of the organisation's workspaces can."""
        for team, (workspace, _) in (await self._records()).items():
            if team_or_organisation in (team, workspace.enterprise) and (install := await self.find(team)):
                return install
        return None

    async def add(self, workspace: Workspace, token: str) -> Install:
        record = {"workspace": asdict(workspace), "token": self._cipher.encrypt(token) if self._cipher else ""}
        await self._assistant.keep(_KEY_PREFIX + workspace.team, json.dumps(record))
        for space in filter(None, (workspace.team, workspace.enterprise)):
            await self._assistant.added_to(f"slack:{space}")
        return self._load(workspace, token)

    async def refresh(self, install: Install) -> Install:
        """Identify the workspace again, because it may have joined an organisation."""
        workspace, _ = await identify(install.client)
        if replace(workspace, since=install.workspace.since) == install.workspace:
            return install
        return await self.add(workspace, install.token)

    async def remove(self, install: Install, when: float) -> None:
        """Remove an install. An event from before the token last worked is about an earlier install, and is ignored."""
        workspace = install.workspace
        if when < workspace.since <= time.time():  # A later `since` is from before the clock was set back.
            return
        await self._assistant.removed_from(workspace.space)
        others = [other for other, _ in (await self._records()).values() if other.team != workspace.team]
        if workspace.enterprise and all(other.enterprise != workspace.enterprise for other in others):
            await self._assistant.removed_from(f"slack:{workspace.enterprise}")
        for key in (*await self._assistant.kept(f"{workspace.space}:"), _KEY_PREFIX + workspace.team):
            await self._assistant.keep(key, None)

    def _load(self, workspace: Workspace, token: str) -> Install:
        install = self._loaded.get(workspace.team)
        if install is None or (install.workspace, install.token) != (workspace, token):
            install = Install(self._assistant, self._settings, self._background, self._session, workspace, token)
            self._loaded[workspace.team] = install
            if self._settings.whilom_slack_channels:
                install.guests.read_roster()
        return install

    async def _records(self, team: str = "") -> dict[str, tuple[Workspace, str]]:
        records = map(json.loads, (await self._assistant.kept(_KEY_PREFIX + team)).values())
        return {record["workspace"]["team"]: (Workspace(**record["workspace"]), record["token"]) for record in records}

    async def _check(self, install: Install) -> None:
        """Check the token, because the app may have been removed while Whilom was not running."""
        try:
            await self.refresh(install)
        except TokenRejected as error:
            if str(error) not in _UNINSTALLED_ERRORS:
                raise
            if await self.find(install.workspace.team) is install:
                await self.remove(install, time.time())
