"""The commands for channel memory: a moderator's switches and tools, and a member's opt-out."""

from dataclasses import replace

from core.chat import items
from core.chat.commands.context import CommandContext, CommandError, split_first_word
from core.chat.results import Item, Result, localize
from core.domain.audience import RoomKind
from core.domain.channels import ChannelStatus, LogEntry
from core.domain.clock import format_date, format_time
from core.domain.errors import Undeliverable

_CLEAR_WORDS = ("clear", "none", "off", "reset", "remove", "delete")


async def channel(context: CommandContext, arguments: str) -> Result:
    word, rest = split_first_word(arguments)
    subcommand = _SUBCOMMANDS.get(word.lower())
    if subcommand is None:
        raise CommandError("channel_usage")
    return await subcommand(context, rest)


async def _turn_on(context: CommandContext, arguments: str) -> Result:
    """The room is told first, so that nothing is ever stored in a room that could not be told."""
    channels, scope, platform = context.memory.channels, context.scope, context.platform
    channels.require_can_turn_on(scope)
    if (current := await channels.find(scope)) and current.listening:
        return Result("channel_already_on", private=True)
    if platform and (obstacle := await platform.obstacle(scope.room.room)):
        return replace(obstacle, private=True)
    days = channels.history_days if platform else 0
    history = [Result("channel_announces_history", {"days": f"{days:g}"})] if days else []
    notices = (*history, Result(f"channel_announces_{scope.room.kind}"), Result("channel_announces_optout"))
    announcement = Result("channel_announces_on", notices=notices)
    if platform and not await _post(context, announcement):
        return Result("channel_not_announced", private=True)
    await channels.turn_on(scope, context.room_name, context.outlet if platform else None)
    return Result("channel_turned_on", private=True) if platform else announcement


async def _turn_off(context: CommandContext, arguments: str) -> Result:
    key = "channel_already_off"
    if await context.memory.channels.turn_off(context.scope):
        key = "channel_turned_off" if await _post(context, Result("channel_announces_off")) else "channel_announces_off"
    result = Result(key, private=True)
    question = await _erase(context, "")
    if not question.actions:  # Nothing is stored.
        return result
    return replace(result, notices=(replace(question, actions=()),), actions=question.actions)


async def _erase(context: CommandContext, arguments: str) -> Result:
    if (proposed := await context.memory.propose_erasing_channel(context.scope)) is None:
        return Result("channel_empty", private=True)
    proposal, count = proposed
    return Result("channel_erase", {"count": f"{count:,}"}, private=True, actions=items.erasure_buttons(proposal))


async def _post(context: CommandContext, result: Result) -> bool:
    """Post in the room, and return False if that is not possible."""
    if context.platform is None:
        return False
    try:
        await context.platform.post(context.scope.room.room, localize(result, context.scope.locale, context.commands))
    except Undeliverable:
        return False
    return True


async def _status(context: CommandContext, arguments: str) -> Result:
    status = await context.memory.channels.status(context.scope)
    is_on = status.channel is not None and status.channel.listening
    notices = _status_notices(status, context.scope.zone)
    if is_on and context.scope.room.kind is RoomKind.OUTSIDERS:
        notices.insert(0, Result("channel_status_outsiders"))
    # As an item, the instructions' text is not stored with the result.
    shown = [Item("", status.instructions, "", heading=Result("channel_instructions"))] if status.instructions else []
    key = "channel_status_on" if is_on else "channel_status_off"
    return Result(key, items=tuple(shown), private=True, notices=tuple(notices))


def _status_notices(status: ChannelStatus, zone: str) -> list[Result]:
    notices = []
    if status.oldest:
        counts = {"messages": f"{status.messages:,}", "facts": f"{status.facts:,}"}
        notices.append(Result("channel_status_counts", counts | {"date": format_date(status.oldest, zone)}))
    if status.history_read is not None:
        notices.append(Result("history_progress", {"count": f"{status.history_read:,}"}))
    if status.channel and status.channel.notes_need_moderator:
        notices.append(Result("notes_restricted"))
    if status.has_opted_out:
        notices.append(Result("channel_status_opted_out"))
    return notices


async def _instructions(context: CommandContext, text: str) -> Result:
    if not text:
        raise CommandError("channel_instructions_usage")
    text = "" if text.lower() in _CLEAR_WORDS else text
    await context.memory.channels.set_instructions(context.scope, context.room_name, text)
    return Result("channel_instructions_set" if text else "channel_instructions_cleared", private=True)


async def _notes(context: CommandContext, arguments: str) -> Result:
    channels, (word, person) = context.memory.channels, split_first_word(arguments)
    if word.lower() in ("moderators", "mods", "everyone", "all"):
        to_moderators = word.lower().startswith("mod")
        await channels.restrict_notes(context.scope, context.room_name, to_moderators=to_moderators)
        return Result("notes_restricted" if to_moderators else "notes_opened", private=True)
    if word.lower() not in ("remove", "delete", "erase") or not (person or context.mentions):
        raise CommandError("channel_notes_usage")
    count = await channels.remove_notes(context.scope, person, context.mentions)
    return Result("notes_removed" if count else "notes_none_to_remove", {"count": f"{count:,}"}, private=True)


async def _log(context: CommandContext, arguments: str) -> Result:
    def to_item(entry: LogEntry) -> Item:
        label = Result(f"log_{entry.action}", {"name": entry.target})
        return Item("", entry.moderator, format_time(entry.time, context.scope.zone), labels=(label,))

    entries = await context.memory.channels.log(context.scope)
    if not entries:
        return Result("log_empty", private=True)
    return items.paginate("log", entries, to_item, items.split_page(arguments)[1], "/memory channel log")


_SUBCOMMANDS = {
    "": _status,
    "status": _status,
    "on": _turn_on,
    "off": _turn_off,
    "erase": _erase,
    "instructions": _instructions,
    "notes": _notes,
    "log": _log,
}


async def block(context: CommandContext, person: str) -> Result:
    await context.memory.channels.block(context.scope, person, context.mentions)
    return Result("blocked", private=True)


async def unblock(context: CommandContext, person: str) -> Result:
    was_blocked = await context.memory.channels.unblock(context.scope, person, context.mentions)
    return Result("unblocked" if was_blocked else "not_blocked", private=True)


async def opt_out(context: CommandContext, arguments: str) -> Result:
    is_complete = await context.memory.channels.opt_out(context.scope)
    key = "opted_out" if context.scope.room.space else "opted_out_everywhere"
    return Result(key, private=True, notices=() if is_complete else (Result("erased_but_graph"),))


async def opt_in(context: CommandContext, arguments: str) -> Result:
    return Result("opted_in" if await context.memory.channels.opt_in(context.scope) else "not_opted_out", private=True)
