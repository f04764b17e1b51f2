"""`whilom import` and `whilom export`."""

import asyncio
import sys
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from bots.cli import progress
from bots.cli.plural import counted
from bots.terminal.local_user import LocalUser, as_plain_text
from core import (
    MAX_FILE_BYTES,
    Account,
    Forwarded,
    ImportFormat,
    ImportResult,
    InputError,
    Installation,
    ParsedFile,
    ParseOptions,
    Settings,
    Skip,
    WhilomError,
    describe_file,
    parse_in_parts,
)

MASKED_NOTICE = "What looked like a key, a token or a card number is masked. The file itself still holds it."
_MAX_FIELDS_LISTED = 8
_ENTRY_NOUNS = {ImportFormat.TEXT: "passage", ImportFormat.RECORDS: "record", ImportFormat.MEM0: "note"}


async def import_file(
    settings: Settings,
    path: Path,
    user_name: str,
    options: ParseOptions,
    dry_run: bool = False,
    link: Sequence[str] = (),
) -> None:
    user, linked_accounts = LocalUser.from_options(user_name, None), [Account.parse(name) for name in link]
    installation = Installation(settings, progress)
    async with installation.open_memory() as memory:
        person = await memory.people.find(user.account)
        own_names = [person.account.id, person.name if person.is_stored else user.name]
        options = replace(options, own_names=own_names, bot_name=settings.whilom_name)
        result, masked, has_third_parties = None, False, False
        async for file in read_parts(path, options):
            if linked_accounts and not file.export:
                raise InputError("--link is for an export of Whilom's, and this file is none. Leave it out.")
            if result is None and not person.is_stored:
                verb = "would go" if dry_run else "goes"
                await memory.people.warn_unknown(person.account, f"the import {verb} to a new person")
            import_id = result.import_id if result else None
            part = await memory.store_import(
                person.account, file, name=user.name, link=linked_accounts, dry_run=dry_run, import_id=import_id
            )
            result = result + part if result else part
            masked, has_third_parties = masked or file.masked, has_third_parties or file.has_third_parties
        assert result
        lines = [
            describe_counts(file, result, dry_run),
            *map(as_plain_text, describe_file(file)),
            *_describe_speakers(file, has_third_parties and result.added > 0),
            *describe_unread(file),
            *_describe_contents(replace(file, masked=masked), result),
            describe_cost(result.calls, installation.has_extraction_model),
        ]
        print("\n".join(lines), flush=True)
        if not dry_run:
            await memory.index_import(person.account, result)


async def export(settings: Settings, user_name: str) -> None:
    account = Account.parse(user_name)
    async with Installation(settings, progress).open_memory() as memory:
        lines = await memory.export(account)
    await asyncio.to_thread(_write_to_stdout, lines)


async def read_parts(path: Path, options: ParseOptions) -> AsyncIterator[ParsedFile]:
    """Yield the file's parts, of which there is at least one. The bar is hidden while the caller shows its own."""
    show: Callable[[int, int], None]

    def parse() -> Iterator[ParsedFile]:
        file: Path | bytes = path
        if str(path) == "-" or not (path.is_file() or path.is_dir()):  # A pipe can be read only once.
            with sys.stdin.buffer if str(path) == "-" else path.open("rb") as stream:
                file = stream.read(MAX_FILE_BYTES + 1)
        yield from parse_in_parts(file, options, path.name, lambda done, total: show(done, total))

    options = replace(options, render_slack=_render_slack)
    parts, outcome = parse(), f"Nothing was imported from {path}."
    while True:
        try:
            with progress.progress("Reading kilobytes") as show:
                part = await asyncio.to_thread(next, parts, None)
        except OSError as error:
            raise InputError(
                f"Cannot read {error.filename or path} ({error.strerror}). Name a file that you can read."
            ) from None
        except InputError as error:
            raise InputError(f"{outcome} {error}") from None
        if part is None:
            return
        yield part
        outcome = f"Only the first part of {path} was imported. Import it again for the rest."


def _render_slack(message: dict[str, Any], names: Mapping[str, str]) -> tuple[str, Sequence[Forwarded]] | Skip:
    from bots.slack import export  # Slack's SDK is slow to import, and no other format needs it.

    return export.render(message, names)


def _write_to_stdout(lines: Iterable[bytes]) -> None:
    try:
        for line in lines:
            sys.stdout.buffer.write(line)
        sys.stdout.buffer.flush()
    except BrokenPipeError:
        raise
    except OSError as error:
        raise WhilomError(f"The export is incomplete ({error.strerror}). Write it to another place.") from None


def describe_counts(file: ParsedFile, result: ImportResult, dry_run: bool) -> str:
    noun = _ENTRY_NOUNS.get(file.format, "message")
    added = f"{'Would add' if dry_run else 'Added'} {counted(result.added, noun)}"
    if result.short_id:
        added += f" as import {result.short_id}"
    parts = [added, f"{result.known} already known"]
    if result.erased:
        parts.append(f"{result.erased} erased earlier and left out")
    if file.without_text:
        parts.append(f"{file.without_text} without text left out")
    return "; ".join(parts) + "."


def _describe_speakers(file: ParsedFile, has_third_parties: bool) -> Iterator[str]:
    if file.person and (has_third_parties or file.person != "user"):
        others = "; the others are third parties" if has_third_parties else ""
        yield f"The person is the speaker {file.person!r}{others}."
    elif has_third_parties and not file.person:
        yield "No speaker is the person, so all are third parties. --speaker NAME says who the person is."


def describe_unread(file: ParsedFile) -> Iterator[str]:
    if file.unread:
        fields = [repr(name) for name in file.unread[:_MAX_FIELDS_LISTED]]
        if len(file.unread) > _MAX_FIELDS_LISTED:
            fields.append("...")
        yield f"Fields that a transcript does not keep: {', '.join(fields)}. --format records keeps every field."


def _describe_contents(file: ParsedFile, result: ImportResult) -> Iterator[str]:
    if result.facts:
        yield f"Facts that come with it, and need no learning: {result.facts}."
    if not result.added:
        return
    if file.export:
        yield f"Its memories keep their audiences. Notes that a whole room or workspace uses: {result.room_notes}."
    for key in result.linked:
        yield f"{key!r} counts as the same person: in DMs, each account reads the memory of both."
    for key in result.unlinked:
        yield (
            f"The export's account {key!r} is not linked here, so its memory is private to this one. "
            "If it is the same person, erase the import and repeat it with --link and that name."
        )
    if file.masked:
        yield MASKED_NOTICE


def describe_cost(calls: int, has_model: bool) -> str:
    if not calls:
        return "Expect 0 model calls: there is nothing new to learn."
    when = "in `whilom run`, or now with `whilom learn`" if has_model else "once a model is set"
    return f"Expect about {counted(calls, 'model call')} as the graph is learned, {when}."
