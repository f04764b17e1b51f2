"""`whilom doctor`."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass
from functools import partial

from bots.cli.progress import busy
from bots.discord import checks as discord_checks
from bots.discord.settings import DiscordSettings
from bots.slack import checks as slack_checks
from bots.slack.settings import SlackSettings
from core.config.settings import Settings
from core.domain.accounts import Account
from core.domain.errors import SetupError, WhilomError, describe
from core.ops.checks import CheckSkipped, CheckWarning, graph, models, storage

OK, WARNING, FAILED, SKIPPED = "ok", "warning", "FAILED", "skipped"
_JOURNAL = ("WHILOM_DATA_DIR", "WHILOM_DATABASE_URL")
_MODEL = ("OPENAI_", "WHILOM_MODEL")


@dataclass(frozen=True)
class Check:
    name: str
    run: Callable[[Settings], str | Awaitable[str]]
    needs: tuple[str, ...] = ()
    """How the names of its settings start. With one of them wrong, its default might reach another server."""
    after: str = ""


async def doctor() -> None:
    try:
        settings, faults = Settings.load_what_is_valid()
    except SetupError as error:
        _show(FAILED, "settings", str(error))
        raise WhilomError("Nothing else can be checked until .env can be read.") from None
    for fault in faults.values():
        _show(FAILED, "settings", fault)
    if not faults:
        _show(OK, "settings", "all valid")
    failed: list[str] = ["settings"] * bool(faults)
    for check in _checks():
        if wrong := [name for name in faults if name.startswith(check.needs)]:
            verdict, words = SKIPPED, f"correct {wrong[0]} first"
        elif check.after in failed:
            verdict, words = SKIPPED, f"fix {check.after} first"
        else:
            with busy(f"Checking {check.name}"):
                verdict, words = await _outcome(check, settings)
        _show(verdict, check.name, words)
        failed += [check.name] * (verdict == FAILED)
    if failed:
        raise WhilomError(f"Failed: {', '.join(failed)}.")


def _checks() -> Iterator[Check]:
    yield Check("data folder", storage.check_data_folder, ("WHILOM_DATA_DIR",))
    yield Check("disk space", storage.check_disk_space, ("WHILOM_DATA_DIR",))
    yield Check("journal", storage.check_journal, _JOURNAL)
    yield Check("graph", graph.check_graph_database, ("NEO4J_", "FALKORDB_", "WHILOM_EMBEDDED_GRAPH"))
    yield Check("backlog", storage.check_backlog, _JOURNAL)
    yield Check("Slack", partial(_platform, SlackSettings, slack_checks.check))
    yield Check("Discord", partial(_platform, DiscordSettings, discord_checks.check))
    yield Check("operator", _operator, ("WHILOM_OPERATOR",))
    yield Check("embedder", models.check_embedder, ("OPENAI_",))
    yield Check("chat", models.check_chat_model, _MODEL)
    yield Check("tools", models.check_tool_calling, _MODEL, after="chat")
    yield Check("structured output", models.check_structured_output, (*_MODEL, "WHILOM_EXTRACTION_"))


async def _outcome(check: Check, settings: Settings) -> tuple[str, str]:
    try:
        found = await asyncio.to_thread(check.run, settings)
        return OK, await found if inspect.isawaitable(found) else found
    except CheckWarning as caveat:
        return WARNING, str(caveat)
    except CheckSkipped as reason:
        return SKIPPED, str(reason)
    except WhilomError as error:
        return FAILED, str(error)
    except Exception as error:
        return FAILED, f"The check itself broke ({describe(error)}). Please report that."


async def _platform[S: (SlackSettings, DiscordSettings)](
    group: type[S], check: Callable[[S, Account | None], Awaitable[str]], settings: Settings
) -> str:
    own = group.load()
    if not own.configured:
        raise CheckSkipped("it has no tokens")
    return await check(own, Account.parse(settings.whilom_operator) if settings.whilom_operator else None)


def _operator(settings: Settings) -> str:
    if settings.whilom_operator is None:
        raise CheckSkipped("set WHILOM_OPERATOR to get a DM when learning stalls")
    operator = Account.parse(settings.whilom_operator)
    try:
        served = (SlackSettings if operator.platform == "slack" else DiscordSettings).load().configured
    except SetupError:
        raise CheckSkipped(f"fix {operator.platform.title()} first") from None
    if not served:
        raise CheckWarning(
            f"WHILOM_OPERATOR is on {operator.platform.title()}, which has no tokens here. Set them, or name another."
        )
    return f"{operator.key} gets a DM when learning stalls"


def _show(verdict: str, name: str, words: str) -> None:
    print(f"{verdict:8} {name:18} {words}", flush=True)
