"""The commands that change memory: saving, correcting, sharing and erasing."""

import re
from collections.abc import Sequence
from dataclasses import replace

from core.chat import items
from core.chat.attachments.keep import keep_files
from core.chat.attachments.reader import read_attachments
from core.chat.commands import browse
from core.chat.commands.context import CommandContext, CommandError, parse_one_id, parse_yes_no
from core.chat.results import Result, from_json
from core.domain.memories import AudienceChange, ErasureProposal, MemoryRefusal, Reason, parse_ids
from core.domain.messages import Attachment
from core.domain.records import Fact, Message, MessageKind

_EVERYTHING = re.compile(r"(?:everything|all|me|전부|모두)[.!]*(?:\s+(.*))?", re.IGNORECASE)
_BUT_NOTES = re.compile(
    r"(?:(?:but|except|keep)(?: my| the)?(?: channel| team)? notes|메모는? ?(?:빼고|제외))[.!]*", re.IGNORECASE
)


async def remember(context: CommandContext, text: str) -> Result:
    memory, scope = context.memory, context.scope
    quoted = context.payload.quoted
    if attachments := (quoted or context.payload).attachments:
        return await _remember_with_files(context, text, attachments)
    if quoted:
        return replace(
            items.saved_result(await memory.remember_quoted(scope, quoted), scope, is_copy=True), private=True
        )
    if answer := parse_yes_no(text):
        note_id = await memory.confirm_notes(scope, *answer, read_notes=_proposed_notes)
        return items.saved_result(note_id, scope) if note_id else Result("note_not_saved")
    return items.saved_result(await memory.remember(scope, text, context.payload.forwarded), scope)


async def _remember_with_files(context: CommandContext, text: str, attachments: Sequence[Attachment]) -> Result:
    """Keep the files of the command or of the quoted message, and any words that came with them."""
    memory, scope, quoted = context.memory, context.scope, context.payload.quoted
    if scope.paused:
        raise MemoryRefusal(Reason.MEMORY_IS_PAUSED)
    words_id = None
    if quoted and (quoted.text or quoted.forwarded):
        words_id = await memory.remember_quoted(scope, quoted)
    elif context.payload.forwarded or text.lower() not in ("", "this"):
        words_id = await memory.remember(scope, text, context.payload.forwarded)
    files = await read_attachments(attachments, context.fetch, context.transcribe)
    post = replace(scope.origin, id=quoted.id, link=quoted.link) if quoted else scope.origin
    result = await keep_files(memory, scope, files, post)
    if words_id:
        saved = items.saved_result(words_id, scope, is_copy=bool(quoted))
        result = replace(saved, notices=(*saved.notices, result))
    return replace(result, private=bool(quoted))


def _proposed_notes(question: str) -> list[str]:
    return [item.text for item in from_json(question).items]


async def add_room_note(context: CommandContext, text: str) -> Result:
    if not text:
        return await browse.room_notes(context, "")
    return Result("noted_for_room", {"id": await context.memory.add_room_note(context.scope, text)})


async def forget(context: CommandContext, arguments: str) -> Result:
    memory, scope = context.memory, context.scope
    if not arguments:
        raise CommandError("forget_usage")
    everything = _EVERYTHING.fullmatch(arguments)
    if everything and (not everything[1] or _BUT_NOTES.fullmatch(everything[1])):
        return await _ask_about_everything(context, keep_notes=bool(everything[1]))
    if answer := parse_yes_no(everything[1] if everything else arguments):
        is_complete = await memory.confirm_erasure(scope, *answer)
        return Result("forget_kept", private=True) if is_complete is None else items.erased_result(is_complete)
    if ids := parse_ids(arguments):
        extent = await memory.preview_erasure(scope, ids)
        return items.erased_result(await memory.forget(scope, ids), extent)
    proposal: ErasureProposal | None
    if ids := parse_ids(arguments.removeprefix("ask ")):  # A button sends this, since a click may be a slip.
        proposal = await memory.propose_erasure(scope, ids)
    elif (proposal := await memory.propose_erasing_matches(scope, arguments)) is None:
        return Result("forget_nothing", private=True)
    return items.proposal_result(proposal, await context.formatter())


async def _ask_about_everything(context: CommandContext, *, keep_notes: bool) -> Result:
    memory, scope = context.memory, context.scope
    proposal = await memory.propose_erasing_everything(scope, keep_notes=keep_notes)
    notices = [Result("forget_linked_too")] if len(await memory.accounts(scope)) > 1 else []
    if count := await memory.count_own_room_notes(scope):
        notices.append(Result("forget_notes_stay" if keep_notes else "forget_notes_too", {"count": f"{count:,}"}))
    return Result("forget_everything", private=True, notices=tuple(notices), actions=items.erasure_buttons(proposal))


async def correct(context: CommandContext, arguments: str) -> Result:
    words = arguments.split(maxsplit=1)
    if len(words) < 2:
        raise CommandError("correct_usage")
    memory_id = parse_one_id(words[0].rstrip(":"), "correct_usage")
    correction = await context.memory.correct(context.scope, memory_id, words[1])
    ids = {"id": memory_id, "note": correction.note_id}
    notices = (Result("corrected_partly", ids),) if correction.is_partial else ()
    return Result("corrected", ids, private=True, notices=notices)


async def restore(context: CommandContext, arguments: str) -> Result:
    memory_id = parse_one_id(arguments, "restore_usage")
    await context.memory.restore(context.scope, memory_id)
    return Result("restored", {"id": memory_id}, private=True)


async def share(context: CommandContext, arguments: str) -> Result:
    memory_id = parse_one_id(arguments, "share_usage")
    change = await context.memory.share(context.scope, memory_id)
    key = "note_widened" if _is_room_note(change) else f"shared_{change.audience.kind}"
    notices = (Result("shared_instead"),) if change.left_earlier_room else ()
    return Result(key, {"id": memory_id}, private=True, notices=notices)


async def make_private(context: CommandContext, arguments: str) -> Result:
    memory_id = parse_one_id(arguments, "private_usage")
    change = await context.memory.make_private(context.scope, memory_id)
    key = "private_fact" if isinstance(change.entry, Fact) else "private_message"
    return Result("note_narrowed" if _is_room_note(change) else key, {"id": memory_id}, private=True)


def _is_room_note(change: AudienceChange) -> bool:
    return isinstance(change.entry, Message) and change.entry.kind is MessageKind.ROOM_NOTE
