"""`whilom doctor`. The checks are in `core.ops.doctor`, except for those of the platforms."""

from bots.cli import progress
from bots.discord import checks as discord_checks
from bots.discord.settings import DiscordSettings
from bots.slack import checks as slack_checks
from bots.slack.settings import SlackSettings
from core import doctor as core_doctor

_PLATFORMS = (
    core_doctor.Platform(
        name="Slack",
        is_configured=lambda: SlackSettings.load().configured,
        check=lambda operator: slack_checks.check(SlackSettings.load(), operator),
    ),
    core_doctor.Platform(
        name="Discord",
        is_configured=lambda: DiscordSettings.load().configured,
        check=lambda operator: discord_checks.check(DiscordSettings.load(), operator),
    ),
)


async def doctor() -> None:
    await core_doctor.run_checks(_PLATFORMS, progress, _print_result)


def _print_result(outcome: str, name: str, details: str) -> None:
    print(f"{outcome:8} {name:18} {details}", flush=True)
