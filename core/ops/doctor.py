"""Run every check of an installation, in order, and skip those that an earlier failure makes pointless."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable, Collection, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import partial

from core.config.settings import Settings
from core.domain.accounts import Account
from core.domain.errors import SetupError, WhilomError, describe
from core.ops.checks import CheckSkipped, CheckWarning, languages, models, storage
from core.ops.progress import ProgressDisplay

_JOURNAL_SETTINGS = ("WHILOM_DATA_DIR", "WHILOM_DATABASE_URL")
_MODEL_SETTINGS = ("OPENAI_", "WHILOM_MODEL")


class Outcome(StrEnum):
    OK = "ok"
    WARNING = "warning"
    FAILED = "FAILED"
    SKIPPED = "skipped"


@dataclass(frozen=True)
class Platform:
    """A chat platform, which only its adapter can check."""

    name: str
    is_configured: Callable[[], bool]
    """Raises `SetupError` if the platform's settings are invalid."""
    check: Callable[[Account | None], Awaitable[str]]
    """Takes the operator's account, if one is set."""


@dataclass(frozen=True)
class _Check:
    name: str
    run: Callable[[Settings], str | Awaitable[str]]
    setting_prefixes: tuple[str, ...] = ()
    """The check is skipped if one of these settings is invalid, because its default might reach another server."""
    depends_on: str = ""


async def run_checks(
    platforms: Sequence[Platform], display: ProgressDisplay, show: Callable[[Outcome, str, str], None]
) -> None:
    """Call `show` with each check's outcome, name and details. At the end, raise if any has failed."""
    try:
        settings, errors = Settings.load_what_is_valid()
    except SetupError as error:
        show(Outcome.FAILED, "settings", str(error))
        raise WhilomError("Nothing else can be checked until .env can be read.") from None
    for message in errors.values():
        show(Outcome.FAILED, "settings", message)
    if not errors:
        show(Outcome.OK, "settings", "all valid")
    failed = ["settings"] if errors else []
    for check in _list_checks(platforms):
        if invalid := [name for name in errors if name.startswith(check.setting_prefixes)]:
            outcome, details = Outcome.SKIPPED, f"correct {invalid[0]} first"
        elif check.depends_on in failed:
            outcome, details = Outcome.SKIPPED, f"fix {check.depends_on} first"
        else:
            with display.busy(f"Checking {check.name}"):
                outcome, details = await _run(check, settings)
        show(outcome, check.name, details)
        if outcome is Outcome.FAILED:
            failed.append(check.name)
    if failed:
        raise WhilomError(f"Failed: {', '.join(failed)}.")


def _list_checks(platforms: Sequence[Platform]) -> list[_Check]:
    return [
        _Check("data folder", storage.check_data_folder, ("WHILOM_DATA_DIR",)),
        _Check("disk space", storage.check_disk_space, ("WHILOM_DATA_DIR",)),
        _Check("journal", storage.check_journal, _JOURNAL_SETTINGS),
        _Check("graph", storage.check_graph_database, ("NEO4J_", "FALKORDB_", "WHILOM_EMBEDDED_GRAPH")),
        _Check("backlog", storage.check_backlog, _JOURNAL_SETTINGS),
        *(_Check(platform.name, partial(_check_platform, platform)) for platform in platforms),
        _Check("operator", partial(_check_operator, platforms), ("WHILOM_OPERATOR",)),
        _Check("embedder", models.check_embedder, ("OPENAI_",)),
        _Check("languages", languages.check_languages, (*_JOURNAL_SETTINGS, "WHILOM_EMBEDDING_MODEL")),
        _Check("chat", models.check_chat_model, _MODEL_SETTINGS),
        _Check("tools", models.check_tool_calling, _MODEL_SETTINGS, depends_on="chat"),
        _Check("structured output", models.check_structured_output, (*_MODEL_SETTINGS, "WHILOM_EXTRACTION_")),
    ]


async def _run(check: _Check, settings: Settings) -> tuple[Outcome, str]:
    try:
        details = await asyncio.to_thread(check.run, settings)
        return Outcome.OK, await details if inspect.isawaitable(details) else details
    except CheckWarning as warning:
        return Outcome.WARNING, str(warning)
    except CheckSkipped as reason:
        return Outcome.SKIPPED, str(reason)
    except WhilomError as error:
        return Outcome.FAILED, str(error)
    except Exception as error:
        return Outcome.FAILED, f"The check itself broke ({describe(error)}). Please report that."


async def _check_platform(platform: Platform, settings: Settings) -> str:
    if not platform.is_configured():
        raise CheckSkipped("it has no tokens")
    return await platform.check(Account.parse(settings.whilom_operator) if settings.whilom_operator else None)


def _check_operator(platforms: Collection[Platform], settings: Settings) -> str:
    if settings.whilom_operator is None:
        raise CheckSkipped("set WHILOM_OPERATOR to get a DM when learning stalls")
    operator = Account.parse(settings.whilom_operator)
    name = operator.platform.title()
    try:
        is_served = any(platform.is_configured() for platform in platforms if platform.name == name)
    except SetupError:
        raise CheckSkipped(f"fix {name} first") from None
    if not is_served:
        raise CheckWarning(f"WHILOM_OPERATOR is on {name}, which has no tokens here. Set them, or name another.")
    return f"{operator.key} gets a DM when learning stalls"
