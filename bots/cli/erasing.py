"""`whilom erase`."""

import asyncio
import sys
from collections.abc import Sequence
from contextlib import AsyncExitStack

from bots.cli.people import require_met
from bots.cli.progress import busy
from core.app import Store, build_eraser, open_store
from core.config.settings import Settings
from core.domain.accounts import Account
from core.domain.audience import Room, RoomKind
from core.domain.errors import InputError, SetupError, WhilomError
from core.domain.jobs import Targets
from core.domain.memories import MemoryRefusal, Reason, parse_ids
from core.memory.erasure import Eraser
from core.storage.journal import accounts, messages


async def erase(settings: Settings, user: str, ids: Sequence[str], confirmed: bool) -> None:
    account = Account.parse(user)
    async with open_store(settings) as store:
        targets, what = await _targets(store, account, ids)
        if not confirmed and not await _agrees(f"Erase {what}, for good?"):
            raise InputError("Nothing was erased.")
        with busy("Erasing"):
            await _erase(store, targets)
    print(f"Erased {what}.")


async def _targets(store: Store, account: Account, typed: Sequence[str]) -> tuple[Targets, str]:
    known = await require_met(store.journal, account)
    if not typed:
        person = await store.journal.read(accounts.linked_accounts, known.id)
        everything = Targets(accounts=[each.id for each in person], up_to=await store.journal.read(messages.last_id))
        return everything, f"the whole memory of {' and '.join(each.key for each in person)}"
    ids = parse_ids(" ".join(typed))
    if ids is None:
        raise InputError("--id: give ids such as m12, f3 or i1, as `whilom recall --json` prints them.")
    memory = store.memory(Eraser(store.journal, None))
    scope = await memory.scope(Account.from_key(known.key), Room("", "", RoomKind.DM), create=False)
    try:
        selection = await memory.select(scope, ids)
    except MemoryRefusal as refusal:
        if refusal.reason is not Reason.UNKNOWN_ID:
            raise
        raise InputError(
            f"--id: {known.key} has no memory {refusal.details['ids']}, so nothing was erased. "
            "`whilom recall --json` prints the ids."
        ) from None
    return selection.targets, f"{', '.join(ids)} of {known.key}"


async def _agrees(question: str) -> bool:
    if not sys.stdin.isatty():
        raise InputError(f"{question} Add --yes to confirm. Nothing was erased.")
    print(f"{question} [y/N] ", end="", file=sys.stderr, flush=True)
    return (await asyncio.to_thread(sys.stdin.readline)).strip().lower() in ("y", "yes")


async def _erase(store: Store, targets: Targets) -> None:
    from core.storage.graph.store import open_database

    async with AsyncExitStack() as stack:
        why_not = "The graph database is away."
        try:
            eraser = build_eraser(store, await stack.enter_async_context(open_database(store.settings)))
        except SetupError as error:
            eraser, why_not = Eraser(store.journal, None), str(error)
        async with eraser.working():
            if not await eraser.erase(targets):
                raise WhilomError(
                    f"Erased from the journal, but not yet from the graph. {why_not} "
                    "`whilom run` or `whilom learn` then finishes the erasure."
                )
