"""What watches a `whilom run`: its readiness, and whether learning stalls."""

import logging
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager
from functools import partial

from bots.discord.settings import DiscordSettings
from bots.slack.settings import SlackSettings
from core.app import LearningRuntime
from core.config.settings import Settings
from core.domain.accounts import Account
from core.ops import stall_alerts
from core.ops.monitor import Monitor
from core.storage.queue import in_background

log = logging.getLogger(__name__)

type Route = Callable[[Account], tuple[str, Mapping[str, str]]]
"""The outlet and the address of a DM to an account."""


def routes(slack: SlackSettings, discord: DiscordSettings) -> dict[str, Route]:
    """For each platform that has tokens."""
    found: dict[str, Route] = {}
    if slack.configured:
        from bots.slack import direct as on_slack

        found["slack"] = partial(on_slack.route_to, slack)
    if discord.configured:
        from bots.discord import direct as on_discord

        found["discord"] = on_discord.route_to
    return found


@asynccontextmanager
async def watched(
    monitor: Monitor, settings: Settings, learning: LearningRuntime, platforms: Mapping[str, Route]
) -> AsyncIterator[None]:
    if settings.database_url and settings.whilom_embedded_graph and not (settings.neo4j_uri or settings.falkordb_url):
        log.warning(
            "The journal is in PostgreSQL, but the graph is embedded, where only this machine can erase from it. "
            "With several machines, set NEO4J_URI or FALKORDB_URL."
        )
    operator = None
    if settings.whilom_operator:
        account = Account.parse(settings.whilom_operator)
        if account.platform in platforms:
            operator = stall_alerts.OperatorContact(account, *platforms[account.platform](account))
        elif platforms:
            log.warning("WHILOM_OPERATOR is on %s, which this process does not serve.", account.platform.title())
    async with in_background(
        lambda: stall_alerts.watch_for_stalls(learning.journal, settings, operator, lambda: learning.disabled_reason)
    ):
        with monitor.serving(learning.journal, platforms):
            yield
