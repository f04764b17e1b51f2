"""The commands for a person's own settings: pausing, the time zone, linked accounts, and a fresh conversation."""

import asyncio
import difflib
import re
from dataclasses import replace

from core.chat.commands.context import CommandContext, CommandError
from core.chat.results import Action, Item, Result
from core.domain.clock import local
from core.domain.zones import describe_zone, normalize_zone, zones_by_name, zones_named
from core.memory.service import LINK_CODE_LIFETIME


async def pause(context: CommandContext, arguments: str) -> Result:
    # Memory was paused when the command arrived, because the next message may be stored before this runs.
    return Result("paused", private=True)


async def resume(context: CommandContext, arguments: str) -> Result:
    await context.memory.inbox.end_pauses()
    return Result("resumed" if context.scope.paused else "not_paused", private=True)


async def new_conversation(context: CommandContext, arguments: str) -> Result:
    await context.reset_conversation(context.scope.origin.conversation)
    return Result("fresh")


async def link(context: CommandContext, arguments: str) -> Result:
    if code := re.sub(r"[\W_]", "", arguments).upper():
        other = await context.memory.link(context.scope, code)
        return Result("linked", {"name": other.name or other.key, "account": other.key}, private=True)
    code = await context.memory.create_link_code(context.scope)
    half, minutes = len(code) // 2, LINK_CODE_LIFETIME.seconds // 60
    return Result("link_code", {"code": f"{code[:half]}-{code[half:]}", "minutes": str(minutes)}, private=True)


async def unlink(context: CommandContext, arguments: str) -> Result:
    await context.memory.unlink(context.scope)
    return Result("unlinked", private=True)


async def timezone(context: CommandContext, arguments: str) -> Result:
    def describe(key: str, zone: str) -> Result:
        time = f"{local(context.scope.time, zone):%H:%M}"
        return Result(key, {"zone": describe_zone(zone), "time": time}, private=True)

    if not arguments:
        return describe("zone_is", context.scope.zone)
    if arguments.lower() in ("auto", "reset", "default"):
        await context.memory.set_timezone(context.scope, "")
        return Result("zone_reset", private=True)
    zones = await asyncio.to_thread(zones_named, arguments)
    if len(zones) == 1:
        await context.memory.set_timezone(context.scope, zones[0])
        pending = await context.memory.reminders.find(context.scope)
        is_elsewhere = any(reminder.details.schedule.zone != zones[0] for reminder in pending)
        return replace(describe("zone_set", zones[0]), notices=(Result("reminders_keep_zone"),) if is_elsewhere else ())
    if not (offered := zones or _similar_zones(arguments)):
        raise CommandError("zone_unknown")
    choices = tuple(Item("", zone, f"{local(context.scope.time, zone):%H:%M}") for zone in offered)
    return Result("zone_choose", items=choices, private=True, actions=tuple(map(_zone_button, offered)))


def _similar_zones(typed: str) -> list[str]:
    names = difflib.get_close_matches(normalize_zone(typed)[:60], zones_by_name(), cutoff=0.8)
    return list(dict.fromkeys(zone for name in names for zone in zones_by_name()[name]))


def _zone_button(zone: str) -> Action:
    city = zone.rpartition("/")[2].replace("_", " ")
    return Action(Result("button_zone", {"city": city}), f"/memory timezone {zone}")
