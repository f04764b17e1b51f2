"""`whilom manifest`."""

import json
import sys

from bots.discord.invite import invite_url
from bots.discord.settings import DiscordSettings
from bots.slack.manifest import manifest
from core import SetupError


async def show(platform: str | None) -> None:
    if platform == "discord":
        print(invite_url(DiscordSettings.load()))
        return
    print(json.dumps(manifest(), indent=2), flush=True)
    if platform is None:
        # On stderr, so that stdout stays a manifest that can be saved or pasted whole.
        try:
            print(f"Discord's invite URL: {invite_url(DiscordSettings.load())}", file=sys.stderr)
        except SetupError as error:
            print(f"No invite URL for Discord yet: {error}", file=sys.stderr)
