"""Runs the Discord bot: logs in, holds the gateway, and wires it to the core."""

import asyncio
import logging
import math
from contextlib import suppress
from typing import Any

import aiohttp
import discord

from bots.discord import commands, sdk
from bots.discord.background import Background
from bots.discord.intake import OUTLET, Intake
from bots.discord.invite import invite_url_of
from bots.discord.replies import Replies
from bots.discord.sending import NO_PINGS
from bots.discord.settings import WHERE_THE_TOKEN_IS, DiscordSettings
from core import Assistant, SetupError

log = logging.getLogger(__name__)

START_SECONDS = 30
STOP_SECONDS = 3
SPARE_LOGINS = 20
_AUTHENTICATION_FAILED, _SHARDING_REQUIRED = 4004, 4011

_REJECTED = f"Discord rejected DISCORD_TOKEN. Set it again: {WHERE_THE_TOKEN_IS}."
_NO_GATEWAY = "Discord's gateway cannot be reached. Check the network, and DISCORD_GATEWAY_URL if you have set it."


async def serve(assistant: Assistant, settings: DiscordSettings) -> None:
    """Answer on Discord until cancelled."""
    if settings.discord_token is None:
        raise SetupError(f"DISCORD_TOKEN is not set. Set it in the environment or in .env: {WHERE_THE_TOKEN_IS}.")
    sdk.prepare(settings)
    bot = _Bot(assistant)
    try:
        await _log_in(bot, settings.discord_token.get_secret_value())
        async with assistant.answering(OUTLET, bot.replies.deliver):
            await _listen(bot)
    finally:
        await bot.shut_down()


class _Bot(discord.Client):
    def __init__(self, assistant: Assistant) -> None:
        intents = discord.Intents(guilds=True, guild_messages=True, dm_messages=True)
        # No cache of messages: the bot keeps only what is addressed to it, and that in the journal.
        super().__init__(intents=intents, allowed_mentions=NO_PINGS, max_messages=None)
        self._background = Background()
        self.replies = Replies(self, self._background)
        self._intake = Intake(self, assistant, self.replies, self._background)
        self.first_try = asyncio.Event()
        self.ever_connected = False
        self._online = False

    def dispatch(self, event: str, /, *args: Any, **kwargs: Any) -> None:
        # An `on_message` handler runs later, by when a resumed session may have replayed a change of the
        # channel's permissions that came after the message.
        try:
            match event:
                case "message":
                    self._intake.hear(*args)
                case "interaction":
                    self._intake.hear_command(*args)
                case "connect" | "resumed":
                    self._connected()
                case "disconnect":
                    self._disconnected()
        except Exception as error:
            log.error("A Discord event (%s) could not be read: %s.", event, type(error).__name__)
        super().dispatch(event, *args, **kwargs)

    async def shut_down(self) -> None:
        try:
            await self._background.finish(STOP_SECONDS)
            with suppress(TimeoutError):
                await asyncio.wait_for(self.close(), STOP_SECONDS)
        finally:
            await self.http.close()

    def _connected(self) -> None:
        if self.ever_connected:
            log.info("Discord's gateway is back.")
        elif self.guilds:
            log.info("Connected to Discord as %s.", self.user)
        else:
            invite = invite_url_of(str(self.application_id))
            log.info("Connected to Discord as %s. It is in no server yet; invite it: %s", self.user, invite)
        self._online = self.ever_connected = True
        self.first_try.set()

    def _disconnected(self) -> None:
        if self._online:
            log.info("Discord's gateway has gone away. Reconnecting.")
        self._online = False
        self.first_try.set()


async def _log_in(bot: _Bot, token: str) -> None:
    try:
        async with asyncio.timeout(START_SECONDS):
            await bot.login(token)
            await _spare_the_token(bot)
            if bot.application_id is not None:
                await commands.sync(bot, bot.application_id)
    except discord.LoginFailure:
        raise SetupError(_REJECTED) from None
    # The last two are how the SDK fails on an answer that is not Discord's, such as a proxy's page.
    except (discord.HTTPException, aiohttp.ClientError, OSError, KeyError, TypeError) as error:
        cause = f"HTTP {error.status}" if isinstance(error, discord.HTTPException) else type(error).__name__
        raise SetupError(
            f"Discord's API cannot be reached ({cause}). Check the network, and DISCORD_API_URL if you "
            "have set it: it should end in /api/v10."
        ) from None


async def _spare_the_token(bot: _Bot) -> None:
    """Discord resets the token of a bot that uses up a day's logins, as one in a restart loop would."""
    try:
        _, _, logins = await bot.http.get_bot_gateway()
    except (discord.HTTPException, discord.GatewayNotFound, KeyError):
        return
    if logins["remaining"] <= SPARE_LOGINS:
        minutes = math.ceil(logins["reset_after"] / 60_000)
        raise SetupError(
            f"DISCORD_TOKEN has only {logins['remaining']} of today's logins left, and Discord resets it at "
            f"none. Stop what keeps restarting the bot, and start it again in {minutes} min."
        )


async def _listen(bot: _Bot) -> None:
    gateway = asyncio.create_task(bot.connect())
    gateway.add_done_callback(lambda _: bot.first_try.set())
    try:
        with suppress(TimeoutError):
            await asyncio.wait_for(bot.first_try.wait(), START_SECONDS)
        # A gateway that refuses the bot has said why; one that was never reached would be tried for ever.
        if not bot.ever_connected and not bot.is_closed():
            raise SetupError(_NO_GATEWAY)
        await gateway
    except discord.ConnectionClosed as closed:
        raise SetupError(_explain(closed.code)) from None
    finally:
        gateway.cancel()
        await asyncio.gather(gateway, return_exceptions=True)


def _explain(close_code: int) -> str:
    if close_code == _AUTHENTICATION_FAILED:
        return _REJECTED
    if close_code == _SHARDING_REQUIRED:
        return "The bot of DISCORD_TOKEN is in more servers than one connection serves. Keep it under 2,500."
    return f"Discord's gateway refused the bot (code {close_code}). Check DISCORD_GATEWAY_URL, if set."
