"""What discord.py has no option for. All of it holds for the whole process."""

import logging
import random
import time

import discord
import discord.client
from discord.gateway import DiscordWebSocket
from discord.http import Route
from yarl import URL

from bots.discord.names import Payload
from bots.discord.settings import DiscordSettings

LONGEST_PAUSE_SECONDS = 20.0
_RICH_CONTENT = ("attachments", "embeds", "components", "poll", "sticker_items", "message_snapshots", "reactions")


def prepare(settings: DiscordSettings) -> None:
    Route.BASE = settings.discord_api_url.rstrip("/")
    DiscordWebSocket.DEFAULT_GATEWAY = URL(settings.discord_gateway_url)
    vars(discord.client)["ExponentialBackoff"] = Backoff
    discord.VoiceClient.warn_nacl = discord.VoiceClient.warn_dave = False
    # At DEBUG it logs every payload, and so what people say.
    logging.getLogger("discord").setLevel(logging.WARNING)
    logging.getLogger("discord.client").addFilter(_is_no_reconnect_traceback)


def without_rich_content(message: Payload) -> Payload:
    """Leave out the parts of a message that `content` reads from its JSON.

    The SDK drops some of what people see in them. One that it cannot parse, such as a voice message with a damaged
    waveform, would end the connection.
    """
    plain = {name: value for name, value in message.items() if name not in _RICH_CONTENT}
    if replied_to := message.get("referenced_message"):
        plain["referenced_message"] = without_rich_content(replied_to)
    return plain


class Backoff:
    """The pause before a reconnection. The SDK's grows to 17 minutes, and a session does not wait so long."""

    def __init__(self) -> None:
        self._ceiling = 1.0
        self._last = time.monotonic()

    def delay(self) -> float:
        recovered = time.monotonic() - self._last > 6 * LONGEST_PAUSE_SECONDS
        self._ceiling = 2.0 if recovered else min(self._ceiling * 2, LONGEST_PAUSE_SECONDS)
        self._last = time.monotonic()
        return random.uniform(self._ceiling / 2, self._ceiling)


def _is_no_reconnect_traceback(record: logging.LogRecord) -> bool:
    return not str(record.msg).startswith("Attempting a reconnect")
