"""`/memory export` and `/memory import`."""

import asyncio
import re
from dataclasses import replace
from pathlib import PurePath

from core.chat.commands.context import CommandContext, CommandError, parse_yes_no
from core.chat.import_summary import describe_file
from core.chat.results import Action, File, Result
from core.domain.clock import format_date
from core.domain.dates import DATE_ORDERS
from core.domain.errors import InputError, Unfetchable
from core.domain.messages import Attachment
from core.memory.transfer import (
    ImportFormat,
    ImportQuestion,
    ImportResult,
    ParsedFile,
    ParseOptions,
    limits,
    parse_file,
    zip_file,
)

ZIP_THRESHOLD_BYTES = limits.MEGABYTE
_MAX_WAITING_LISTED = 5
_LIMIT_IN_MEGABYTES = str(limits.MAX_CHAT_BYTES // limits.MEGABYTE)
_ANSWER_WITH_IMPORT_ID = re.compile(r"(\S+)\s+`?i([0-9]{1,9})`?\.?", re.IGNORECASE)
# A phone turns two hyphens into a dash, and straight quotes into curly ones.
_OPTION = re.compile(
    r"(?:^|\s)(?:[-–—]{1,2}|(?=[\w-]+[=:]))(speaker|date[-_ ]?order|encoding|format)\b\s*[=:]?", re.IGNORECASE
)
_QUOTES = "\"'`“”‘’ "
_ALLOWED_VALUES = {
    "date-order": DATE_ORDERS,
    "format": tuple(format for format in ImportFormat if format is not ImportFormat.EXPORT),
}


async def export(context: CommandContext, arguments: str) -> Result:
    exported = await context.memory.transfer.export(context.scope)
    if not exported.message_count:
        raise CommandError("export_empty")
    name = f"whilom-export-{format_date(context.scope.time, context.scope.zone)}"
    file = File(f"{name}.jsonl", await asyncio.to_thread(b"".join, exported.lines))
    if len(file.content) > ZIP_THRESHOLD_BYTES:
        file = File(f"{name}.zip", await asyncio.to_thread(zip_file, file.name, file.content))
    if len(file.content) > limits.MAX_CHAT_BYTES:
        raise CommandError("export_too_large", limit=_LIMIT_IN_MEGABYTES)
    counts = {"messages": f"{exported.message_count:,}", "facts": f"{exported.fact_count:,}"}
    notices = (Result("export_linked_too"),) if exported.account_count > 1 else ()
    return Result("exported", counts, private=True, notices=notices, file=file)


async def import_file(context: CommandContext, arguments: str) -> Result:
    transfer, scope, attachments = context.memory.transfer, context.scope, context.payload.attachments
    transfer.require_importable(scope)
    if not attachments:
        return await _answer_question(context, arguments)
    if len(attachments) > 1:
        raise CommandError("import_one_file")
    parsed = await _read_file(context, attachments[0], arguments)
    # Whatever is stored is embedded in the background, so with a paid embedder the question has to come first.
    if transfer.embedding_costs_money:
        preview = await transfer.add(scope, parsed, dry_run=True)
        if preview.added or preview.facts:
            unnamed = replace(attachments[0], name=f"file{PurePath(attachments[0].name).suffix}")
            number = await transfer.ask(scope, ImportQuestion(file=unnamed, options=arguments))
            cost = {"count": f"{preview.added:,}", "calls": f"{preview.calls:,}"}
            notices = tuple(_describe_import(parsed, preview))
            return Result("import_ask_first", cost, private=True, notices=notices, actions=_buttons(str(number)))
    return await _store(context, parsed, agreed=False)


def parse_import_options(text: str) -> ParseOptions:
    """Read the options of `whilom import` as people type them after `/memory import`."""
    before, *parts = _OPTION.split(text)
    if before.strip() or any(re.search(r"\s--\w", part) for part in parts):
        raise InputError(
            "The options are --speaker NAME, --date-order dmy (or mdy, or ymd), --encoding NAME and --format NAME."
        )
    options = {}
    for spelling, written_value in zip(parts[::2], parts[1::2], strict=True):
        name = "date-order" if spelling.lower().startswith("date") else spelling.lower()
        value = written_value.strip().strip(_QUOTES)
        options[name] = value = value if name == "speaker" else value.lower()
        if not value or value not in _ALLOWED_VALUES.get(name, [value]):
            raise InputError(f"--{name} takes {' or '.join(_ALLOWED_VALUES.get(name, ['a name']))}.")
    return ParseOptions(
        options.get("speaker"),
        date_order=options.get("date-order"),
        encoding=options.get("encoding"),
        format=ImportFormat(options["format"]) if "format" in options else None,
    )


async def _read_file(context: CommandContext, file: Attachment, arguments: str) -> ParsedFile:
    if file.size > limits.MAX_CHAT_BYTES:
        raise CommandError("import_too_large", limit=_LIMIT_IN_MEGABYTES)
    if context.fetch is None:
        raise CommandError("import_no_files")
    account, *_ = await context.memory.accounts(context.scope)
    try:
        options = replace(parse_import_options(arguments), max_unpacked_bytes=limits.MAX_CHAT_UNPACKED_BYTES)
        options = replace(options, own_names=[account.name], bot_name=context.bot_name)
        return await asyncio.to_thread(parse_file, await context.fetch(file, limits.MAX_CHAT_BYTES), options, file.name)
    except Unfetchable as error:
        raise CommandError("import_unfetchable", cause=str(error)) from None
    except InputError as error:
        key = "import_refused_options" if "--" in str(error) else "import_refused"
        raise CommandError(key, cause=str(error)) from None


async def _store(context: CommandContext, parsed: ParsedFile, *, agreed: bool) -> Result:
    transfer, scope = context.memory.transfer, context.scope
    result = await transfer.add(scope, parsed, held=not agreed)
    notices = _describe_import(parsed, result)
    if parsed.export and any(each.is_paused for each in await context.memory.reminders.find(scope)):
        notices.append(Result("reminders_paused"))
    actions: tuple[Action, ...] = ()
    if result.import_id and result.calls and not agreed:
        await transfer.ask(scope, ImportQuestion(result.import_id))
        notices.append(Result("import_ask", {"id": result.short_id, "calls": f"{result.calls:,}"}))
        actions = _buttons(result.short_id)
    elif result.import_id:
        await transfer.start_learning(scope, result.import_id)
    else:
        notices += _waiting_notices(await transfer.awaiting_consent(scope))
    counts = {"id": result.short_id, "count": f"{result.added:,}", "known": f"{result.known:,}"}
    key = "imported" if result.added else "imported_nothing"
    return Result(key, counts, private=True, notices=tuple(notices), actions=actions)


def _describe_import(parsed: ParsedFile, result: ImportResult) -> list[Result]:
    counts = {"import_facts": result.facts, "import_erased": result.erased, "import_no_text": parsed.without_text}
    notices = describe_file(parsed)
    notices += [Result(key, {"count": f"{count:,}"}) for key, count in counts.items() if count]
    if result.added and parsed.has_third_parties:
        speaker = Result("import_speaker", {"name": parsed.person}) if parsed.person else Result("import_no_speaker")
        notices.append(speaker)
    if result.added and parsed.masked:
        notices.append(Result("masked"))
    return notices


async def _answer_question(context: CommandContext, arguments: str) -> Result:
    """`/memory import yes` or `no`, about the last question or about an import by its id."""
    transfer, scope = context.memory.transfer, context.scope
    with_id = _ANSWER_WITH_IMPORT_ID.fullmatch(arguments)
    answer = parse_yes_no(with_id[1] if with_id else arguments)
    waiting = await transfer.awaiting_consent(scope)
    if answer is None:
        return Result("import_usage", {"limit": _LIMIT_IN_MEGABYTES}, private=True, notices=_waiting_notices(waiting))
    agreed, number = answer
    question = await transfer.open_question(scope, number)
    if question.file and not with_id:
        result = Result("import_declined", private=True)
        if agreed:
            result = await _store(context, await _read_file(context, question.file, question.options), agreed=True)
        await transfer.close_question(scope)
        return result
    import_id = int(with_id[2]) if with_id else question.import_id
    if import_id is None or import_id not in waiting:
        return Result("import_not_asked", private=True, notices=_waiting_notices(waiting))
    if import_id == question.import_id:
        await transfer.close_question(scope)
    key = "import_not_learning"
    if agreed:
        await transfer.start_learning(scope, import_id)
        key = "import_learning" if context.has_model else "import_learning_later"
    return Result(key, {"id": f"i{import_id}"}, private=True)


def _waiting_notices(import_ids: list[int]) -> tuple[Result, ...]:
    return tuple(Result("import_waiting", {"id": f"i{import_id}"}) for import_id in import_ids[-_MAX_WAITING_LISTED:])


def _buttons(subject: str) -> tuple[Action, ...]:
    return tuple(Action(Result(f"button_import_{word}"), f"/memory import {word} {subject}") for word in ("yes", "no"))
