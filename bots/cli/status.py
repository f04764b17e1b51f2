"""`whilom status`."""

import asyncio
import json
from collections.abc import Sequence
from dataclasses import asdict
from datetime import datetime

from rich.cells import cell_len

from core import RECENT_DAYS, AccountStatus, Settings, Status, format_duration, local, read_status

type Row = Sequence[str | int]


async def status(settings: Settings, as_json: bool) -> None:
    report = await asyncio.to_thread(read_status, settings)
    if as_json:
        print(json.dumps(asdict(report), default=datetime.isoformat))
        return
    sections = [
        [f"Journal: {report.journal}"],
        _format_people(report),
        _format_rooms(report),
        _format_tokens(report),
        _format_backlog(report),
        _format_failures(report, settings.whilom_timezone),
    ]
    print("\n\n".join("\n".join(lines) for lines in sections if lines))


def _format_people(report: Status) -> list[str]:
    if not report.people:
        return ["Nobody is stored there yet."]
    header = ("Id", "Name", "Messages", "Facts", "Tokens today", f"In {RECENT_DAYS} days", "")
    return _table([header, *map(_account_row, report.people)])


def _account_row(account: AccountStatus) -> Row:
    notes = ["paused"] if account.paused else []
    notes += [f"linked with {key}" for key in account.linked_with]
    today, recent = account.tokens.today, account.tokens.last_30_days
    return (
        account.id,
        account.name,
        account.messages,
        account.facts,
        today.answers + today.learning,
        recent.answers + recent.learning,
        ", ".join(notes),
    )


def _format_rooms(report: Status) -> list[str]:
    rows: list[Row] = [
        ("Room", "Name", "Memory", "Messages", "Facts", "Tokens today", f"In {RECENT_DAYS} days", "Cost")
    ]
    for room in report.rooms:
        tokens = (usage.answers + usage.learning for usage in (room.tokens.today, room.tokens.last_30_days))
        switch, cost = "on" if room.listening else "off", _format_cost(room.tokens.cost_last_30_days)
        rows.append((room.id, room.name, switch, room.messages, room.facts, *tokens, cost))
    return _table(_without_unknown_costs(rows)) if report.rooms else []


def _format_cost(cost: float | None) -> str:
    return "" if cost is None else f"{cost:,.2f}"


def _without_unknown_costs(rows: Sequence[Row]) -> Sequence[Row]:
    return rows if rows[-1][-1] else [row[:-1] for row in rows]


def _format_tokens(report: Status) -> list[str]:
    tokens = report.tokens
    periods = [
        ("Today (UTC)", tokens.today, tokens.cost_today),
        (f"In {RECENT_DAYS} days", tokens.last_30_days, tokens.cost_last_30_days),
    ]
    rows = [
        (name, usage.answers, usage.learning, usage.answers + usage.learning, _format_cost(cost))
        for name, usage, cost in periods
    ]
    person, total = (f"{budget:,}" if budget else "none" for budget in report.daily_budgets.values())
    return [
        *_table(_without_unknown_costs([("Tokens", "Answers", "Learning", "Both", "Cost"), *rows])),
        f"Daily budgets: {person} a person, {total} in all.",
    ]


def _format_backlog(report: Status) -> list[str]:
    rows: list[Row] = [("Backlog", "Waiting", "Set aside", "Oldest")]
    for name, queue in report.backlog.items():
        age = format_duration(queue.oldest_seconds) if queue.waiting else ""
        rows.append((name.replace("_", " ").capitalize(), queue.waiting, queue.set_aside, age))
    return _table(rows)


def _format_failures(report: Status, zone: str) -> list[str]:
    lines = []
    if report.stalled_since:
        lines.append(f"Nothing has been learned since {local(report.stalled_since, zone):%F %R %Z}.")
    lines.append("Failures:" if report.failures else "No failures.")
    for failure in report.failures:
        state = "set aside" if failure.set_aside else "waiting"
        lines.append(f"  {failure.queue}, {failure.jobs} {state}: {failure.cause}")
    if any(failure.set_aside for failure in report.failures):
        lines.append("`whilom learn --retry` retries what was set aside.")
    return lines


def _table(rows: Sequence[Row]) -> list[str]:
    """Align the cells without cutting or wrapping any, and with numbers on the right."""
    texts = [[f"{cell:,}" if isinstance(cell, int) else _printable(cell) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*texts, strict=True)]

    def padded(text: str, width: int, sample: str | int) -> str:
        gap = " " * (width - cell_len(text))
        return gap + text if isinstance(sample, int) else text + gap

    return ["  ".join(map(padded, row, widths, rows[-1])).rstrip() for row in texts]


def _printable(text: str) -> str:
    """Blank out control characters, with which a name could drive the terminal or start a line."""
    return "".join(character if character.isprintable() else " " for character in text)
