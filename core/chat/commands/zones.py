"""`/memory timezone`."""

import asyncio
import re
from functools import cache
from zoneinfo import available_timezones

from core.chat.commands.context import CommandContext, CommandError
from core.chat.results import Result
from core.domain.clock import local
from core.storage.journal import accounts

_OFFSET = re.compile(r"(?:utc|gmt)?([+-])0?(\d{1,2})(?::?00)?")


async def timezone(request: CommandContext, typed: str) -> Result:
    if typed.lower() in ("auto", "reset", "default"):
        await request.journal.write(accounts.set_timezone, request.account_id, "")
        return Result("zone_reset", private=True)
    zone = await asyncio.to_thread(_zone_named, typed) if typed else request.zone
    if zone is None:
        raise CommandError("zone_unknown")
    if typed:
        await request.journal.write(accounts.set_timezone, request.account_id, zone)
    shown = {"zone": zone, "time": f"{local(request.time, zone):%H:%M}"}
    return Result("zone_set" if typed else "zone_is", shown, private=True)


def _zone_named(typed: str) -> str | None:
    """`Asia/Seoul`, `new york` or `UTC+9`."""
    name = "_".join(typed.lower().strip("`\"'. ").split())
    if offset := _OFFSET.fullmatch(name.replace("_", "")):
        # The zones under Etc have their sign the other way round.
        name = f"etc/gmt{'-' if offset[1] == '+' else '+'}{int(offset[2])}"
    return _zones().get(name)


@cache
def _zones() -> dict[str, str]:
    zones = sorted(available_timezones())
    return {zone.rpartition("/")[2].lower(): zone for zone in reversed(zones)} | {zone.lower(): zone for zone in zones}
