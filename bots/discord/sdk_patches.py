"""Change the behaviour of discord.py where it offers no option: its addresses, reconnection, heartbeat and logging."""

import logging
import random
import time
from typing import Any

import discord
import discord.client
import discord.gateway
from discord.gateway import DiscordWebSocket, KeepAliveHandler
from discord.http import Route
from yarl import URL

from bots.discord.settings import DiscordSettings

MIN_RECONNECT_SECONDS = 1.0
MAX_RECONNECT_SECONDS = 20.0
_BACKOFF_RESET_SECONDS = 120


def patch_sdk(settings: DiscordSettings) -> None:
    """The changes affect the whole process."""
    Route.BASE = settings.discord_api_url.rstrip("/")
    DiscordWebSocket.DEFAULT_GATEWAY = URL(settings.discord_gateway_url)
    vars(discord.client)["ExponentialBackoff"] = _ReconnectBackoff
    vars(discord.gateway)["KeepAliveHandler"] = _Heartbeat
    discord.VoiceClient.warn_nacl = discord.VoiceClient.warn_dave = False
    # At DEBUG level discord.py logs every payload, including the text of people's messages.
    logging.getLogger("discord").setLevel(logging.WARNING)
    logging.getLogger("discord.client").addFilter(_is_not_reconnect_traceback)


class _ReconnectBackoff:
    """Replaces discord.py's backoff, whose delay grows to 17 minutes: far longer than a session can be resumed."""

    def __init__(self) -> None:
        self._ceiling = MIN_RECONNECT_SECONDS
        self._last_attempt = time.monotonic()

    def delay(self) -> float:
        if time.monotonic() - self._last_attempt > _BACKOFF_RESET_SECONDS:
            self._ceiling = MIN_RECONNECT_SECONDS
        self._ceiling = min(self._ceiling * 2, MAX_RECONNECT_SECONDS)
        self._last_attempt = time.monotonic()
        return random.uniform(self._ceiling / 2, self._ceiling)


class _Heartbeat(KeepAliveHandler):
    """Notes a heartbeat's time before it is sent.

    discord.py notes it afterwards, in another thread. If Discord's response comes first, it warns of a 41 s lag.
    """

    def get_payload(self) -> dict[str, Any]:
        self._last_send = time.perf_counter()
        return super().get_payload()


def _is_not_reconnect_traceback(record: logging.LogRecord) -> bool:
    return not str(record.msg).startswith("Attempting a reconnect")
