"""`/memory remind`, `/memory reminders` and `/memory digest`."""

import re
from dataclasses import replace

from core.chat.commands.context import CommandContext, CommandError
from core.chat.items import paginate, split_page
from core.chat.reminders import ReminderEditor, cancel_button
from core.chat.results import Item, Result
from core.domain.memories import MemoryRefusal, parse_ids
from core.domain.reminders import Reminder
from core.domain.when_parser import parse_when, split_when

_CHANGE = re.compile(r"(cancel|delete|remove|stop|move|snooze|resume)(?:\s+(.*))?", re.IGNORECASE | re.DOTALL)
_CHANGE_BY_ID = re.compile(r"\w+\s+`?m\d+\b", re.IGNORECASE)
_ID_AND_TIME = re.compile(r"(?:`?(m\d{1,9})\b`?)?\s*(.*)", re.IGNORECASE | re.DOTALL)


async def remind(context: CommandContext, arguments: str) -> Result:
    if not arguments:
        raise CommandError("remind_usage")
    if arguments.lower() == "list" or (_CHANGE.match(arguments) and _CHANGE_BY_ID.match(arguments)):
        return await manage(context, arguments)
    editor = _editor(context)
    reminder = await editor.add(*split_when(re.sub(r"(?i)^me\s+", "", arguments)))
    return replace(editor.confirmation("reminder_set", reminder), actions=(cancel_button(reminder),))


async def manage(context: CommandContext, arguments: str) -> Result:
    editor = _editor(context)
    if (change := _CHANGE.fullmatch(arguments)) is None:
        words, page = split_page(arguments)
        if words.lower() not in ("", "list"):
            raise CommandError("reminders_usage")
        return await _list(editor, page)
    verb, rest = change[1].lower(), change[2] or ""
    if verb == "resume":
        result = await _resume(editor, rest)
    elif verb in ("move", "snooze"):
        result = await _reschedule(editor, verb, rest)
    else:
        result = await _cancel(editor, rest)
    return replace(result, private=True)


async def digest(context: CommandContext, arguments: str) -> Result:
    editor, scope = _editor(context), context.scope
    pending = await context.memory.reminders.find(scope)
    here = [each for each in pending if each.details.is_digest and each.message.audience.room == scope.room.room]
    if arguments.lower() in ("off", "stop", "cancel", "none"):
        for old in here:
            await editor.cancel(old)
        return Result("digest_off" if here else "digest_none", private=True)
    if not arguments:
        result = editor.confirmation("digest_set", here[0]) if here else Result("digest_none")
        return replace(result, private=True)
    channel = None if scope.room.is_private else await context.memory.channels.find(scope)
    if not (channel or scope.room.is_private):
        raise CommandError("channel_status_off")
    try:
        when = parse_when(arguments)
    except MemoryRefusal:
        raise CommandError("digest_usage") from None
    result = editor.confirmation("digest_set", await editor.add_digest(when, channel.name if channel else ""))
    if scope.room.is_private and not (await context.memory.channels.resolve(scope)).channels:
        result = replace(result, notices=(*result.notices, Result("catchup_no_memory")))
    return replace(result, private=True)


async def _list(editor: ReminderEditor, page: int) -> Result:
    def to_item(reminder: Reminder) -> Item:
        return replace(editor.item(reminder), actions=(cancel_button(reminder),))

    if not (pending := await editor.memory.reminders.find(editor.scope)):
        return Result("reminders_none", private=True)
    paused = [Result("reminders_paused")] if any(reminder.is_paused for reminder in pending) else []
    return paginate("reminders", pending, to_item, page, "/memory reminders", *paused, Result("reminders_usage"))


async def _cancel(editor: ReminderEditor, name: str) -> Result:
    if not name:
        raise CommandError("reminders_usage")
    is_all = name.lower() in ("all", "everything")
    found = await (editor.memory.reminders.find(editor.scope) if is_all else editor.matching(name))
    if not found or (len(found) > 1 and not (is_all or parse_ids(name))):
        return editor.choice(found)
    cancelled = [await editor.cancel(reminder) for reminder in found]
    if len(cancelled) > 1:
        return Result("reminders_cancelled", {"count": str(len(cancelled))})
    return editor.cancellation(cancelled[0])


async def _reschedule(editor: ReminderEditor, verb: str, arguments: str) -> Result:
    match = _ID_AND_TIME.fullmatch(arguments)
    assert match
    name, phrase = match.groups("")
    if verb == "move" and not (name and phrase):
        raise CommandError("reminders_usage")
    if not (found := await editor.matching(name)):
        return editor.choice(found)
    change = editor.move if verb == "move" else editor.snooze
    return editor.confirmation("reminder_moved", await change(found[0], phrase))


async def _resume(editor: ReminderEditor, name: str) -> Result:
    found = await (editor.matching(name) if name not in ("", "all") else editor.memory.reminders.find(editor.scope))
    resumed = [await editor.resume(reminder) for reminder in found if reminder.is_paused]
    listed = await _list(editor, 1)
    return replace(listed, notices=(Result("reminders_resumed", {"count": str(len(resumed))}), *listed.notices))


def _editor(context: CommandContext) -> ReminderEditor:
    assert context.readdress
    return ReminderEditor(context.memory, context.scope, context.payload, context.readdress)
