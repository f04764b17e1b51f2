"""One connection to Discord's gateway, which hears a share of the servers. Shard 0 hears the DMs too.

The SDK's `AutoShardedClient` logs in afresh after a failed reconnection, and so loses what was said meanwhile.
A plain client for each shard resumes.
"""

import asyncio
import logging
from collections.abc import Callable
from functools import partial
from typing import Any

import discord

from bots.discord import sdk
from bots.discord.inbox import Inbox
from bots.discord.intake import Intake
from bots.discord.interactions import Interactions
from bots.discord.invite import invite_url_of
from bots.discord.login import Logins
from bots.discord.names import Payload
from bots.discord.places import member_roles_of
from bots.discord.sending import NO_PINGS
from bots.discord.servers import Servers
from bots.discord.settings import DiscordSettings
from core import describe

log = logging.getLogger(__name__)


class Shard(discord.Client):
    def __init__(self, settings: DiscordSettings, logins: Logins) -> None:
        intents = discord.Intents(guilds=True, guild_messages=True, dm_messages=True)
        intents.message_content = settings.discord_message_content
        # No cache of messages: the bot keeps only what is addressed to it, and that in the journal.
        super().__init__(intents=intents, allowed_mentions=NO_PINGS, max_messages=None)
        self._settings = settings
        self._logins = logins
        self.first_try = asyncio.Event()
        self.ever_connected = False
        self._online = False
        self._payload: Payload = {}
        """The JSON of the message that is being dispatched."""
        parsers = self._connection.parsers
        for event in ("MESSAGE_CREATE", "MESSAGE_UPDATE"):
            parsers[event] = partial(self._parse_message, parsers[event])

    def _parse_message(self, parse: Callable[[Any], None], payload: Payload) -> None:
        self._payload = payload
        parse(sdk.without_rich_content(payload))
        self._payload = {}

    def serve(self, shard_id: int, shard_count: int, inbox: Inbox) -> None:
        """The count is known only after a login, so it cannot be given to the SDK's constructor."""
        self.shard_id = shard_id
        self.shard_count = self._connection.shard_count = shard_count
        self._intake, self._interactions, self._servers = Intake(inbox), Interactions(inbox), Servers(inbox)

    async def before_identify_hook(self, shard_id: int | None, *, initial: bool = False) -> None:
        await self._logins.wait(shard_id or 0)

    def dispatch(self, event: str, /, *args: Any, **kwargs: Any) -> None:
        # An `on_message` handler runs later, by when a resumed session may have replayed a change of the
        # channel's permissions that came after the message.
        try:
            self._hear(event, args[0] if args else None)
        except Exception as error:
            log.error("A Discord event (%s) could not be read: %s.", event, describe(error))
        super().dispatch(event, *args, **kwargs)

    def _hear(self, event: str, about: Any) -> None:
        match event:
            case "message":
                self._intake.hear(about, self._payload)
            case "raw_message_edit":
                self._intake.edited(about.message, self._payload)
            case "raw_message_delete":
                self._intake.deleted(about.channel_id, [about.message_id])
            case "raw_bulk_message_delete":
                self._intake.deleted(about.channel_id, about.message_ids)
            case "interaction":
                self._interactions.hear(about)
            case "guild_join" | "guild_available":
                self._servers.seen(about)
            case "guild_remove":
                self._servers.left(about)
            case "connect":
                self._logins.succeeded(self.shard_id or 0)
                self._servers.listed()
                self._connected()
            case "ready":
                self._check_member_role()
            case "resumed":
                self._connected()
            case "disconnect":
                self._disconnected()

    def _connected(self) -> None:
        share = f", shard {self.shard_id} of {self.shard_count}" if self.shard_count != 1 else ""
        if self.ever_connected:
            log.info("Discord's gateway is back%s.", share)
        elif self.guilds or share:
            log.info("Connected to Discord as %s%s.", self.user, share)
        else:
            invite = invite_url_of(str(self.application_id))
            log.info("Connected to Discord as %s. It is in no server yet; invite it: %s", self.user, invite)
        self._online = self.ever_connected = True
        self.first_try.set()

    def _disconnected(self) -> None:
        if self._online:
            log.info("Discord's gateway has gone away. Reconnecting.")
        elif self.ws:
            # After a failed reconnection Discord wants its main gateway tried. The SDK would keep to the session's own.
            self.ws.gateway = self.ws.DEFAULT_GATEWAY
        self._online = False
        self.first_try.set()

    def _check_member_role(self) -> None:
        named = self._settings.discord_member_role
        if named and self.shard_count == 1 and not any(member_roles_of(guild, named) for guild in self.guilds):
            log.warning("No server of the bot has the role of DISCORD_MEMBER_ROLE. Give the role's name or its id.")
