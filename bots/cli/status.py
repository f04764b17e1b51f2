"""`whilom status`."""

import asyncio
import json
from collections.abc import Sequence
from dataclasses import asdict
from datetime import datetime

from rich.cells import cell_len

from core.config.settings import Settings
from core.domain.clock import format_duration, local
from core.ops.status import RECENT_DAYS, AccountStatus, Status, read_status
from core.storage.journal.spending import TokenUsage


async def status(settings: Settings, as_json: bool) -> None:
    found = await asyncio.to_thread(read_status, settings)
    if as_json:
        print(json.dumps(asdict(found), default=datetime.isoformat))
    else:
        sections = ([f"Journal: {found.journal}"], _people(found), _tokens(found), _backlog(found, settings))
        print("\n\n".join("\n".join(lines) for lines in sections))


def _people(found: Status) -> list[str]:
    if not found.people:
        return ["Nobody is stored there yet."]
    head = ("Id", "Name", "Messages", "Facts", "Tokens today", f"In {RECENT_DAYS} days", "")
    return _table([head, *map(_person, found.people)])


def _person(member: AccountStatus) -> Sequence[str | int]:
    remarks = [*["paused"] * member.paused, *(f"linked with {key}" for key in member.linked_with)]
    spent = (_total(member.tokens.today), _total(member.tokens.last_30_days))
    return (member.id, member.name, member.messages, member.facts, *spent, ", ".join(remarks))


def _tokens(found: Status) -> list[str]:
    periods = {"Today (UTC)": found.tokens.today, f"In {RECENT_DAYS} days": found.tokens.last_30_days}
    rows = [(name, spent.answers, spent.learning, _total(spent)) for name, spent in periods.items()]
    person, total = (f"{budget:,}" if budget else "none" for budget in found.daily_budgets.values())
    return [
        *_table([("Tokens", "Answers", "Learning", "Both"), *rows]),
        f"Daily budgets: {person} a person, {total} in all.",
    ]


def _backlog(found: Status, settings: Settings) -> list[str]:
    rows = [
        (
            name.replace("_", " ").capitalize(),
            each.waiting,
            each.set_aside,
            format_duration(each.oldest_seconds) * bool(each.waiting),
        )
        for name, each in found.backlog.items()
    ]
    lines = [*_table([("Backlog", "Waiting", "Set aside", "Oldest"), *rows]), ""]
    if found.stalled_since:
        lines.append(f"Nothing has been learned since {local(found.stalled_since, settings.whilom_timezone):%F %R %Z}.")
    lines.append("Failures:" if found.failures else "No failures.")
    for each in found.failures:
        lines.append(f"  {each.queue}, {each.jobs} {'set aside' if each.set_aside else 'waiting'}: {each.cause}")
    if any(each.set_aside for each in found.failures):
        lines.append("`whilom learn --retry` takes up what was set aside.")
    return lines


def _total(spent: TokenUsage) -> int:
    return spent.answers + spent.learning


def _table(rows: Sequence[Sequence[str | int]]) -> list[str]:
    """No id is ever cut or wrapped, and no name can drive the terminal or start a line."""
    texts = [[f"{cell:,}" if isinstance(cell, int) else _plain(cell) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*texts, strict=True)]

    def padded(text: str, width: int, like: str | int) -> str:
        gap = " " * (width - cell_len(text))
        return gap + text if isinstance(like, int) else text + gap

    return ["  ".join(map(padded, row, widths, rows[-1])).rstrip() for row in texts]


def _plain(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)
