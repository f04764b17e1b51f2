"""Log in to Discord and hold the gateway connections, with one client for each shard.

discord.py's `AutoShardedClient` is not used, because it starts a new session after a failed reconnection and loses
the messages sent in between. A plain client resumes its session.
"""

import asyncio
import logging
import math
import time
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import Any

import aiohttp
import discord

from bots.discord.api import NO_PINGS, Payload
from bots.discord.catch_up import CatchUp
from bots.discord.inbox import Inbox
from bots.discord.interactions import InteractionHandler
from bots.discord.invite import invite_url_of
from bots.discord.room_watcher import RoomWatcher
from bots.discord.rooms import find_roles
from bots.discord.servers import ServerTracker
from bots.discord.settings import PORTAL, TOKEN_HINT, DiscordSettings
from core import SetupError, describe

log = logging.getLogger(__name__)

LOGIN_INTERVAL_SECONDS = 5.2
_START_TIMEOUT_SECONDS = 30
_RESERVED_LOGINS = 20
_RICH_CONTENT = ("attachments", "embeds", "components", "poll", "sticker_items", "message_snapshots", "reactions")

_TOKEN_REJECTED = f"Discord rejected DISCORD_TOKEN. Set it again: {TOKEN_HINT}."
_GATEWAY_UNREACHABLE = (
    "Discord's gateway cannot be reached. Check the network, and DISCORD_GATEWAY_URL if you have set it."
)
INTENT_NOT_GRANTED = (
    "DISCORD_MESSAGE_CONTENT is set, but the application does not have that intent. Turn on "
    f"Bot > Message Content Intent at {PORTAL}, or unset DISCORD_MESSAGE_CONTENT."
)
_CLOSE_CODE_ERRORS = {
    4004: _TOKEN_REJECTED,
    4010: "Discord rejected the shard settings. Correct DISCORD_SHARDS, or unset it to let Discord choose.",
    4011: "One of the bot's shards has over 2,500 servers. Raise DISCORD_SHARDS, or unset it and restart.",
    4014: INTENT_NOT_GRANTED,
}


class LoginLimiter:
    """Spaces out gateway logins. Discord allows one every five seconds in each of `max_concurrency` buckets."""

    def __init__(self) -> None:
        self.max_concurrency = 1
        self._next_login_at: dict[int, float] = {}

    async def wait(self, shard_id: int) -> None:
        bucket, now = shard_id % self.max_concurrency, time.monotonic()
        login_at = max(now, self._next_login_at.get(bucket, now))
        self._next_login_at[bucket] = login_at + LOGIN_INTERVAL_SECONDS
        await asyncio.sleep(login_at - now)

    def record_success(self, shard_id: int) -> None:
        """Restart the interval at Discord's response, since the login may have been delayed in transit."""
        bucket = shard_id % self.max_concurrency
        self._next_login_at[bucket] = max(self._next_login_at.get(bucket, 0), time.monotonic() + LOGIN_INTERVAL_SECONDS)


class Shard(discord.Client):
    """One gateway connection, which receives the events of some of the servers. Shard 0 also receives the DMs."""

    def __init__(self, settings: DiscordSettings, limiter: LoginLimiter) -> None:
        intents = discord.Intents(guilds=True, guild_messages=True, dm_messages=True)
        intents.message_content = settings.discord_message_content
        # The message cache is off: the bot keeps messages only in the journal.
        super().__init__(intents=intents, allowed_mentions=NO_PINGS, max_messages=None)
        self._settings = settings
        self._limiter = limiter
        self.first_attempt_ended = asyncio.Event()
        self.ever_connected = False
        self._online = False
        self._payload: Payload = {}
        """The JSON of the message that is being dispatched."""
        parsers = self._connection.parsers
        for event in ("MESSAGE_CREATE", "MESSAGE_UPDATE"):
            parsers[event] = partial(self._parse_message, parsers[event])
        parsers["GUILD_CREATE"] = partial(self._parse_guild, parsers["GUILD_CREATE"])

    def assign(self, shard_id: int, shard_count: int, inbox: Inbox) -> None:
        """Set up the shard before it connects. The count is known only after login, too late for the constructor."""
        self.shard_id = shard_id
        self.shard_count = self._connection.shard_count = shard_count
        self.catch_up = CatchUp(inbox, self._parse_fetched_message)
        self._messages = self.catch_up.messages
        self._interactions = InteractionHandler(inbox)
        self._servers = ServerTracker(inbox)
        self._rooms = RoomWatcher(inbox)

    def live_guild(self, guild_id: int) -> discord.Guild | None:
        """Return a server from the cache, unless changes to it may have been missed."""
        guild = self.get_guild(guild_id)
        return guild if self._online and guild and not guild.unavailable else None

    async def before_identify_hook(self, shard_id: int | None, *, initial: bool = False) -> None:
        await self._limiter.wait(shard_id or 0)

    def dispatch(self, event: str, /, *args: Any, **kwargs: Any) -> None:
        # Events are handled synchronously. An `on_message` handler would run later, when a resumed session may
        # already have replayed a permission change that came after the message.
        try:
            self._handle(event, args[0] if args else None)
        except Exception as error:
            log.error("A Discord event (%s) could not be read: %s.", event, describe(error))
        super().dispatch(event, *args, **kwargs)

    def _parse_message(self, parse: Callable[[Any], None], payload: Payload) -> None:
        self._payload = payload
        parse(_without_rich_content(payload))
        self._payload = {}

    def _parse_guild(self, parse: Callable[[Any], None], payload: Payload) -> None:
        """At login, discord.py dispatches `guild_available` from a task, which the server's messages can overtake."""
        parse(payload)
        if (guild := self.get_guild(int(payload["id"]))) and not guild.unavailable:
            self.dispatch("guild_create", guild)

    def _parse_fetched_message(self, payload: Payload) -> discord.Message:
        data: Any = _without_rich_content(payload)
        channel: Any = self._connection._get_guild_channel(data)[0]
        return discord.Message(state=self._connection, channel=channel, data=data)

    def _handle(self, event: str, data: Any) -> None:
        match event:
            case "message":
                self.catch_up.on_message(data, self._payload)
            case "raw_message_edit":
                self._messages.on_edit(data.message, self._payload)
            case "raw_message_delete":
                self._messages.on_delete(data.channel_id, [data.message_id])
            case "raw_bulk_message_delete":
                self._messages.on_delete(data.channel_id, data.message_ids)
            case "interaction":
                self._interactions.on_interaction(data)
            case "guild_create":
                self._servers.record_readers(data)
            case "guild_join" | "guild_available":
                self._servers.on_join(data)
                self._rooms.on_change(data)
            case "guild_channel_update" | "guild_role_update" | "guild_role_delete" | "member_update" | "thread_remove":
                self._rooms.on_change(data.guild)
            case "thread_join" if data.is_private():
                self._rooms.on_change(data.guild)
            case "guild_channel_delete":
                self._rooms.on_channel_delete(data)
            case "raw_thread_delete":
                self._rooms.on_thread_delete(data)
            case "guild_remove":
                self._servers.on_remove(data)
            case "connect":
                self._limiter.record_success(self.shard_id or 0)
                self._servers.on_connect()
                self.catch_up.on_connect()
                self._rooms.on_connect()
                self._mark_online()
            case "ready":
                self.catch_up.on_ready()
                self._check_member_role()
            case "resumed":
                self._mark_online()
            case "disconnect":
                self._mark_offline()

    def _mark_online(self) -> None:
        shard_suffix = f", shard {self.shard_id} of {self.shard_count}" if self.shard_count != 1 else ""
        if self.ever_connected:
            log.info("Reconnected to Discord%s.", shard_suffix)
        elif self.guilds or shard_suffix:
            log.info("Connected to Discord as %s%s.", self.user, shard_suffix)
        else:
            invite = invite_url_of(str(self.application_id))
            log.info("Connected to Discord as %s. The bot is not in any server yet. Invite it: %s", self.user, invite)
        self._online = self.ever_connected = True
        self.first_attempt_ended.set()

    def _mark_offline(self) -> None:
        if self._online:
            log.info("Lost the connection to Discord. Reconnecting.")
        elif self.ws:
            # After a failed reconnection Discord says to use its main gateway. discord.py would retry the session's.
            self.ws.gateway = self.ws.DEFAULT_GATEWAY
        self._online = False
        self.first_attempt_ended.set()

    def _check_member_role(self) -> None:
        roles = self._settings.discord_member_role
        if roles and self.shard_count == 1 and not any(find_roles(guild, roles) for guild in self.guilds):
            log.warning("DISCORD_MEMBER_ROLE matches no role in the bot's servers. Set it to a role's name or id.")


@asynccontextmanager
async def setup_errors() -> AsyncIterator[None]:
    """Put a timeout on start-up requests, and turn their failures into a `SetupError` that names the setting."""
    try:
        async with asyncio.timeout(_START_TIMEOUT_SECONDS):
            yield
    except discord.LoginFailure:
        raise SetupError(_TOKEN_REJECTED) from None
    # discord.py raises KeyError or TypeError on a response that is not Discord's, such as a proxy's page.
    except (discord.HTTPException, aiohttp.ClientError, OSError, KeyError, TypeError) as error:
        cause = f"HTTP {error.status}" if isinstance(error, discord.HTTPException) else type(error).__name__
        raise SetupError(
            f"Discord's API cannot be reached ({cause}). Check the network, and DISCORD_API_URL if you "
            "have set it: it should end in /api/v10."
        ) from None


async def plan_shards(
    client: discord.Client, settings: DiscordSettings, limiter: LoginLimiter
) -> tuple[int, Sequence[int]]:
    """Return the total number of shards, and the ids of those that this process runs."""
    try:
        recommended_count, _, quota = await client.http.get_bot_gateway()
    except (discord.HTTPException, discord.GatewayNotFound, KeyError):
        recommended_count, quota = 1, None
    shard_count = settings.discord_shards or recommended_count
    shard_ids = settings.discord_shard_ids or range(shard_count)
    # Discord resets the token of a bot that uses up a day's logins, as one in a restart loop would.
    if quota and quota["remaining"] < _RESERVED_LOGINS + len(shard_ids):
        minutes = math.ceil(quota["reset_after"] / 60_000)
        raise SetupError(
            f"DISCORD_TOKEN has only {quota['remaining']} of today's logins left, and Discord revokes the token when "
            f"they run out. Fix whatever keeps restarting the bot, and start it again in {minutes} min."
        )
    limiter.max_concurrency = quota.get("max_concurrency", 1) if quota else 1
    return shard_count, shard_ids


async def run_shards(shards: Sequence[Shard]) -> None:
    """Connect the shards one after another, and keep them running until one ends or the task is cancelled."""
    connections: list[asyncio.Task[None]] = []
    try:
        for shard in shards:
            await shard.catch_up.load()
            connections.append(asyncio.create_task(shard.connect()))
            if not await _await_first_connection(shard, connections[-1]):
                break
        ended, _ = await asyncio.wait(connections, return_when=asyncio.FIRST_COMPLETED)
        for connection in ended:
            connection.result()
    except discord.PrivilegedIntentsRequired:
        raise SetupError(INTENT_NOT_GRANTED) from None
    except discord.ConnectionClosed as error:
        fallback = f"Discord's gateway refused the bot (code {error.code}). Check DISCORD_GATEWAY_URL, if it is set."
        raise SetupError(_CLOSE_CODE_ERRORS.get(error.code, fallback)) from None
    finally:
        for shard in shards:
            shard.catch_up.stop()
        for connection in connections:
            connection.cancel()
        await asyncio.gather(*connections, return_exceptions=True)


async def _await_first_connection(shard: Shard, connection: asyncio.Task[None]) -> bool:
    """Return False if the gateway refuses the bot, in which case `connection` ends with the reason.

    An unreachable gateway raises `SetupError` here, because discord.py would retry it forever.
    """
    connection.add_done_callback(lambda _: shard.first_attempt_ended.set())
    with suppress(TimeoutError):
        await asyncio.wait_for(shard.first_attempt_ended.wait(), _START_TIMEOUT_SECONDS)
    if not (shard.ever_connected or shard.is_closed() or connection.done()):
        raise SetupError(_GATEWAY_UNREACHABLE)
    return shard.ever_connected


def _without_rich_content(message: Payload) -> Payload:
    """Hide from discord.py the parts of a message that `content` reads straight from the JSON.

    discord.py drops some of what people see in these parts. A part that it cannot parse, such as a voice message with
    a damaged waveform, would also end the connection.
    """
    plain = {name: value for name, value in message.items() if name not in _RICH_CONTENT}
    if replied_to := message.get("referenced_message"):
        plain["referenced_message"] = _without_rich_content(replied_to)
    return plain
