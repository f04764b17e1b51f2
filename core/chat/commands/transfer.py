"""`/memory export` and `/memory import`."""

import asyncio
import re
from dataclasses import asdict, replace
from pathlib import PurePath

from core.chat.commands.context import CommandContext, CommandError, parse_yes_no
from core.chat.commands.import_options import parse_import_options
from core.chat.results import Action, File, Result
from core.domain.accounts import Account
from core.domain.clock import format_date
from core.domain.errors import InputError, Unfetchable
from core.domain.messages import Attachment
from core.memory import transfer
from core.memory.transfer import ImportFormat, ImportResult, ParsedFile, limits
from core.memory.transfer.exports import writing
from core.memory.transfer.limits import MEGABYTE
from core.storage.journal import Db, accounts, confirmations, jobs
from core.storage.journal.imports import awaiting_consent

ZIP_THRESHOLD_BYTES = MEGABYTE
_MOST_REMINDERS = 5
_COMMAND = "memory import"
_LIMIT = str(limits.MAX_CHAT_BYTES // MEGABYTE)
_ANSWER_FOR_ONE = re.compile(r"(\S+)\s+`?i([0-9]{1,9})`?\.?", re.IGNORECASE)


async def export(request: CommandContext, rest: str) -> Result:
    if not request.readers.is_private:
        raise CommandError("export_needs_privacy")
    memory = await writing.create_export(request.journal, request.account_id)
    if not memory.messages:
        raise CommandError("export_empty")
    name = f"whilom-export-{format_date(request.time, request.zone)}"
    file = File(f"{name}.jsonl", await asyncio.to_thread(b"".join, writing.serialize_export(memory)))
    if len(file.content) > ZIP_THRESHOLD_BYTES:
        file = File(f"{name}.zip", await asyncio.to_thread(writing.zip_file, file.name, file.content))
    if len(file.content) > limits.MAX_CHAT_BYTES:
        raise CommandError("export_too_large", limit=_LIMIT)
    counts = {"messages": f"{len(memory.messages):,}", "facts": f"{len(memory.facts):,}"}
    linked = (Result("export_linked_too"),) * (len(memory.accounts) > 1)
    return Result("exported", counts, private=True, notices=linked, file=file)


async def import_(request: CommandContext, rest: str) -> Result:
    if not request.audience.is_private:
        raise CommandError("import_needs_dm")
    request.require_not_paused()
    if not request.attachments:
        return await _answer(request, rest)
    if len(request.attachments) > 1:
        raise CommandError("import_one_file")
    [file] = request.attachments
    contents = await _read(request, file, rest)
    if not _embedding_is_paid(request):
        return await _store(request, contents, agreed=False)
    # Whatever is stored is embedded in the background, so here the question has to come first.
    outcome = await _add(request, contents, dry_run=True)
    if not (outcome.added or outcome.facts):
        return await _store(request, contents, agreed=False)
    unnamed = replace(file, name=f"file{PurePath(file.name).suffix}")
    question = {"file": asdict(unnamed), "options": rest}
    number = await request.journal.write(confirmations.create, request.account_id, request.audience, _COMMAND, question)
    args = {"count": f"{outcome.added:,}", "calls": f"{outcome.calls.expected_calls:,}"}
    notices = tuple(_remarks(contents, outcome))
    return Result("import_ask_first", args, private=True, notices=notices, actions=_buttons(str(number)))


def _embedding_is_paid(request: CommandContext) -> bool:
    embedder = request.recall.embedder
    return embedder is not None and not embedder.is_local


async def _read(request: CommandContext, file: Attachment, options: str) -> ParsedFile:
    if file.size > limits.MAX_CHAT_BYTES:
        raise CommandError("import_too_large", limit=_LIMIT)
    account = await request.journal.read(accounts.get, request.account_id)
    try:
        choices = replace(
            parse_import_options(options), own_names=[account.name], max_unpacked_bytes=limits.MAX_CHAT_UNPACKED_BYTES
        )
        if request.fetch is None:
            raise CommandError("import_no_files")
        return await asyncio.to_thread(
            transfer.parse_file, await request.fetch(file, limits.MAX_CHAT_BYTES), choices, file.name
        )
    except Unfetchable as error:
        raise CommandError("import_unfetchable", cause=str(error)) from None
    except InputError as error:
        raise CommandError(
            "import_refused_options" if "--" in str(error) else "import_refused", cause=str(error)
        ) from None


async def _add(request: CommandContext, contents: ParsedFile, **options: bool) -> ImportResult:
    account = await request.journal.read(accounts.get, request.account_id)
    return await transfer.store_import(
        request.journal, Account.from_key(account.key), contents, request.zone, **options
    )


async def _store(request: CommandContext, contents: ParsedFile, *, agreed: bool) -> Result:
    outcome = await _add(request, contents, held=not agreed)
    notices = _remarks(contents, outcome)
    actions: tuple[Action, ...] = ()
    if outcome.import_id and outcome.calls.min_calls and not agreed:
        question = {"import": outcome.import_id}
        await request.journal.write(confirmations.create, request.account_id, request.audience, _COMMAND, question)
        notices.append(Result("import_ask", {"id": outcome.short_id, "calls": f"{outcome.calls.expected_calls:,}"}))
        actions = _buttons(outcome.short_id)
    elif outcome.import_id:
        await request.journal.write(jobs.release_held, str(outcome.import_id))
    else:
        notices += _reminders(await request.journal.read(_held, request))
    args = {"id": outcome.short_id, "count": f"{outcome.added:,}", "known": f"{outcome.known:,}"}
    key = "imported" if outcome.added else "imported_nothing"
    return Result(key, args, private=True, notices=tuple(notices), actions=actions)


def _remarks(contents: ParsedFile, outcome: ImportResult) -> list[Result]:
    counts = {"import_facts": outcome.facts, "import_erased": outcome.erased, "import_no_text": contents.without_text}
    remarks = [Result(key, {"count": f"{count:,}"}) for key, count in counts.items() if count]
    if outcome.added and contents.format is ImportFormat.TRANSCRIPT and contents.has_third_parties:
        remarks.append(
            Result("import_speaker", {"name": contents.person}) if contents.person else Result("import_no_speaker")
        )
    return remarks + [Result("masked")] * (contents.masked and outcome.added > 0)


async def _answer(request: CommandContext, rest: str) -> Result:
    for_one = _ANSWER_FOR_ONE.fullmatch(rest)
    verdict = parse_yes_no(for_one[1] if for_one else rest)
    waiting = await request.journal.read(_held, request)
    if verdict is None:
        return Result("import_usage", {"limit": _LIMIT}, private=True, notices=_reminders(waiting))
    agreed, number = verdict
    asked = await request.journal.read(confirmations.pending, request.account_id, _COMMAND, number) or {}
    if "file" in asked and not for_one:
        result = Result("import_declined", private=True)
        if agreed:
            contents = await _read(request, Attachment(**asked["file"]), asked["options"])
            result = await _store(request, contents, agreed=True)
        await request.journal.write(confirmations.drop, request.account_id)
        return result
    meant = int(for_one[2]) if for_one else asked.get("import")
    if meant not in waiting:
        return Result("import_not_asked", private=True, notices=_reminders(waiting))
    if asked.get("import") == meant:
        await request.journal.write(confirmations.drop, request.account_id)
    if agreed:
        await request.journal.write(jobs.release_held, str(meant))
    learning = "import_learning" if request.agent.services.model else "import_learning_later"
    return Result(learning if agreed else "import_not_learning", {"id": f"i{meant}"}, private=True)


def _held(db: Db, request: CommandContext) -> list[int]:
    return awaiting_consent(db, [account.id for account in accounts.linked_accounts(db, request.account_id)])


def _reminders(waiting: list[int]) -> tuple[Result, ...]:
    return tuple(Result("import_waiting", {"id": f"i{number}"}) for number in waiting[-_MOST_REMINDERS:])


def _buttons(about: str) -> tuple[Action, ...]:
    return tuple(Action(Result(f"button_import_{answer}"), f"/{_COMMAND} {answer} {about}") for answer in ("yes", "no"))
