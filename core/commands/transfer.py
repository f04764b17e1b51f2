"""`/memory export` and `/memory import`."""

import asyncio
import re
from dataclasses import asdict, replace
from pathlib import PurePath

from core.clock import day
from core.commands.request import Refusal, Request
from core.commands.verdicts import read_verdict
from core.errors import InputError, Unfetchable
from core.identity import Account
from core.journal import Db, accounts, confirmations, jobs
from core.journal.imports import held
from core.memory import imports
from core.memory.exports import writing
from core.memory.imports import Contents, Format, Outcome, limits
from core.memory.imports.limits import MEGABYTE
from core.memory.imports.options import read_options
from core.messages import Attachment
from core.results import Action, File, Result

ZIPPED_FROM_BYTES = MEGABYTE
_MOST_REMINDERS = 5
_COMMAND = "memory import"
_LIMIT = str(limits.MAX_CHAT_BYTES // MEGABYTE)
_ANSWER_FOR_ONE = re.compile(r"(\S+)\s+`?i([0-9]{1,9})`?\.?", re.IGNORECASE)


async def export(request: Request, rest: str) -> Result:
    if not request.readers.is_private:
        raise Refusal("export_needs_privacy")
    memory = await writing.take(request.journal, request.account_id)
    if not memory.messages:
        raise Refusal("export_empty")
    name = f"whilom-export-{day(request.time, request.zone)}"
    file = File(f"{name}.jsonl", await asyncio.to_thread(b"".join, writing.lines_of(memory)))
    if len(file.content) > ZIPPED_FROM_BYTES:
        file = File(f"{name}.zip", await asyncio.to_thread(writing.zipped, file.name, file.content))
    if len(file.content) > limits.MAX_CHAT_BYTES:
        raise Refusal("export_too_large", limit=_LIMIT)
    counts = {"messages": f"{len(memory.messages):,}", "facts": f"{len(memory.facts):,}"}
    linked = (Result("export_linked_too"),) * (len(memory.accounts) > 1)
    return Result("exported", counts, private=True, notices=linked, file=file)


async def import_(request: Request, rest: str) -> Result:
    if not request.audience.is_private:
        raise Refusal("import_needs_dm")
    request.require_unpaused()
    if not request.attachments:
        return await _answer(request, rest)
    if len(request.attachments) > 1:
        raise Refusal("import_one_file")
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
    number = await request.journal.write(confirmations.ask, request.account_id, request.audience, _COMMAND, question)
    args = {"count": f"{outcome.added:,}", "calls": f"{outcome.calls.likely:,}"}
    notices = tuple(_remarks(contents, outcome))
    return Result("import_ask_first", args, private=True, notices=notices, actions=_buttons(str(number)))


def _embedding_is_paid(request: Request) -> bool:
    embedder = request.recall.embedder
    return embedder is not None and not embedder.is_local


async def _read(request: Request, file: Attachment, options: str) -> Contents:
    if file.size > limits.MAX_CHAT_BYTES:
        raise Refusal("import_too_large", limit=_LIMIT)
    account = await request.journal.read(accounts.get, request.account_id)
    try:
        choices = replace(read_options(options), own_names=[account.name], most_unpacked=limits.MAX_CHAT_UNPACKED_BYTES)
        if request.fetch is None:
            raise Refusal("import_no_files")
        return await asyncio.to_thread(
            imports.read, await request.fetch(file, limits.MAX_CHAT_BYTES), choices, file.name
        )
    except Unfetchable as error:
        raise Refusal("import_unfetchable", cause=str(error)) from None
    except InputError as error:
        raise Refusal("import_refused_options" if "--" in str(error) else "import_refused", cause=str(error)) from None


async def _add(request: Request, contents: Contents, **options: bool) -> Outcome:
    account = await request.journal.read(accounts.get, request.account_id)
    return await imports.add(request.journal, Account.from_key(account.key), contents, request.zone, **options)


async def _store(request: Request, contents: Contents, *, agreed: bool) -> Result:
    outcome = await _add(request, contents, held=not agreed)
    notices = _remarks(contents, outcome)
    actions: tuple[Action, ...] = ()
    if outcome.import_id and outcome.calls.fewest and not agreed:
        question = {"import": outcome.import_id}
        await request.journal.write(confirmations.ask, request.account_id, request.audience, _COMMAND, question)
        notices.append(Result("import_ask", {"id": outcome.short_id, "calls": f"{outcome.calls.likely:,}"}))
        actions = _buttons(outcome.short_id)
    elif outcome.import_id:
        await request.journal.write(jobs.release_held, str(outcome.import_id))
    else:
        notices += _reminders(await request.journal.read(_held, request))
    args = {"id": outcome.short_id, "count": f"{outcome.added:,}", "known": f"{outcome.known:,}"}
    key = "imported" if outcome.added else "imported_nothing"
    return Result(key, args, private=True, notices=tuple(notices), actions=actions)


def _remarks(contents: Contents, outcome: Outcome) -> list[Result]:
    counts = {"import_facts": outcome.facts, "import_erased": outcome.erased, "import_no_text": contents.without_text}
    remarks = [Result(key, {"count": f"{count:,}"}) for key, count in counts.items() if count]
    if outcome.added and contents.format is Format.TRANSCRIPT and contents.has_third_parties:
        remarks.append(
            Result("import_speaker", {"name": contents.person}) if contents.person else Result("import_no_speaker")
        )
    return remarks + [Result("masked")] * (contents.masked and outcome.added > 0)


async def _answer(request: Request, rest: str) -> Result:
    for_one = _ANSWER_FOR_ONE.fullmatch(rest)
    verdict = read_verdict(for_one[1] if for_one else rest)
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


def _held(db: Db, request: Request) -> list[int]:
    return held(db, [account.id for account in accounts.of_person(db, request.account_id)])


def _reminders(waiting: list[int]) -> tuple[Result, ...]:
    return tuple(Result("import_waiting", {"id": f"i{number}"}) for number in waiting[-_MOST_REMINDERS:])


def _buttons(about: str) -> tuple[Action, ...]:
    return tuple(Action(Result(f"button_import_{answer}"), f"/{_COMMAND} {answer} {about}") for answer in ("yes", "no"))
