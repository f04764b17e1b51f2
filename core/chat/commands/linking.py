"""`/memory link` and `/memory unlink`."""

import re
import secrets

from core.chat.commands.context import CommandContext, CommandError
from core.chat.results import Result
from core.memory.erasure import queue_erasure
from core.storage.journal import Db, accounts, confirmations, links
from core.storage.journal.erasure import Targets

_SIGNS = "ABCDEFGHJKMNPQRSTUVWXYZ23456789"
"""Without those that look alike."""
_HALF = 4


async def link(request: CommandContext, typed: str) -> Result:
    code = re.sub(r"[\W_]", "", typed).upper()
    if not request.audience.is_private:
        if code:
            await request.journal.write(links.redeem_code, request.account_id, code)
        raise CommandError("link_seen_by_others" if code else "link_needs_dm")
    if code:
        return await request.journal.write(_redeem, request.account_id, code)
    code = "".join(secrets.choice(_SIGNS) for _ in range(2 * _HALF))
    await request.journal.write(links.create_code, request.account_id, code)
    minutes = str(links.CODE_LIFETIME.seconds // 60)
    return Result("link_code", {"code": f"{code[:_HALF]}-{code[_HALF:]}", "minutes": minutes}, private=True)


async def unlink(request: CommandContext, rest: str) -> Result:
    await request.eraser.wait_for_erasure(await request.journal.write(_part, request.account_id))
    return Result("unlinked", private=True)


def _redeem(db: Db, account_id: int, code: str) -> Result:
    """A refusal is returned, not raised, so that the wrong try is committed."""
    if not links.has_attempts_left(db, account_id):
        return Result("link_locked", private=True)
    other_id = links.redeem_code(db, account_id, code)
    if other_id is None or other_id == account_id:
        return Result("link_own_code" if other_id else "link_wrong", private=True)
    links.link_accounts(db, account_id, other_id)
    other = accounts.get(db, other_id)
    return Result("linked", {"name": other.name or other.key, "account": other.key}, private=True)


def _part(db: Db, account_id: int) -> str:
    person = accounts.linked_accounts(db, account_id)
    if len(person) == 1:
        raise CommandError("not_linked")
    for account in person:  # An open question may name the other's memories.
        confirmations.drop(db, account.id)
    return queue_erasure(db, Targets(messages=links.unlink_account(db, account_id)))
