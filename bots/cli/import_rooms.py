"""`whilom import` with `--room` or `--space`."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from bots.cli import progress
from bots.cli.import_export import MASKED_NOTICE, describe_cost, describe_counts, describe_unread, read_parts
from bots.terminal.local_user import as_plain_text, printable
from core import (
    ImportResult,
    Installation,
    ParsedFile,
    ParseOptions,
    RoomImport,
    RoomTarget,
    Settings,
    describe_file,
)


async def import_to_rooms(
    settings: Settings, path: Path, target: RoomTarget, options: ParseOptions, dry_run: bool = False
) -> None:
    installation = Installation(settings, progress)
    async with installation.open_memory() as memory:
        run, masked = memory.start_room_import(target, dry_run=dry_run), False
        async for file in read_parts(path, replace(options, for_rooms=True, bot_name=settings.whilom_name)):
            with progress.progress("Checking" if dry_run else "Storing") as report:
                await run.add(file, report)
            masked |= file.masked
        rooms = run.results.values()
        added, known = sum(room.added for room in rooms), sum(room.known for room in rooms)
        calls = sum(room.calls for room in rooms)
        lines = [
            describe_counts(file, ImportResult(added, known, 0, calls, None), dry_run),
            *map(as_plain_text, describe_file(replace(file, skipped=Counter(file.skipped) + run.skipped))),
            *describe_unread(file),
            *_describe_rooms(run, file, target),
            *([MASKED_NOTICE] if masked and added else []),
            describe_cost(calls, installation.has_extraction_model),
        ]
        print(printable("\n".join(lines)), flush=True)
        if not dry_run:
            await memory.index_messages()


def _describe_rooms(run: RoomImport, file: ParsedFile, target: RoomTarget) -> Iterator[str]:
    rooms = run.results.values()
    for room in rooms:
        label = f"#{room.name}" if room.room.space == "terminal" else f"{room.room.id} {room.name and '#'}{room.name}"
        yield f"{label.strip()} ({room.room.kind}): {room.added} new, {room.known} already known or erased."
    if excluded := sum(room.excluded for room in rooms):
        yield f"Messages skipped because their authors opted out, paused their memory or are blocked: {excluded}."
    if any(room.is_assumed and room.room.kind == "closed" for room in rooms):
        yield (
            "Rooms whose readers the file does not give are closed until the platform says otherwise. "
            "If everyone could read them, import it again with --open."
        )
    workspaces = {f"{file.format}:{channel.workspace}" for channel in file.channels if channel.workspace}
    if target.space not in (None, "terminal") and (others := workspaces - {target.space}):
        yield f"Check --space: the export is from {', '.join(sorted(others))}, not from {target.space}."
