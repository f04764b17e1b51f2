"""`whilom erase`."""

import asyncio
import sys
from collections.abc import Sequence
from contextlib import AsyncExitStack

from bots.cli.people import require_met
from bots.cli.progress import busy
from core.audience import ONLY_THE_PERSON
from core.errors import InputError, SetupError, WhilomError
from core.identity import Account
from core.installation import Store, eraser_of, open_store
from core.journal import accounts, messages
from core.memory.forget import Eraser, Targets
from core.memory.listing.known import Asker, look_up, read_ids
from core.settings import Settings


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
        person = await store.journal.read(accounts.of_person, known.id)
        everything = Targets(accounts=[each.id for each in person], up_to=await store.journal.read(messages.last_id))
        return everything, f"the whole memory of {' and '.join(each.key for each in person)}"
    ids = read_ids(" ".join(typed))
    if ids is None:
        raise InputError("--id: give ids such as m12, f3 or i1, as `whilom recall --json` prints them.")
    named = await store.journal.read(look_up, Asker(known.id, ONLY_THE_PERSON, ONLY_THE_PERSON), ids)
    if named.unknown:
        raise InputError(
            f"--id: {known.key} has no memory {', '.join(named.unknown)}, so nothing was erased. "
            "`whilom recall --json` prints the ids."
        )
    return named.targets, f"{', '.join(ids)} of {known.key}"


async def _agrees(question: str) -> bool:
    if not sys.stdin.isatty():
        raise InputError(f"{question} Add --yes to confirm. Nothing was erased.")
    print(f"{question} [y/N] ", end="", file=sys.stderr, flush=True)
    return (await asyncio.to_thread(sys.stdin.readline)).strip().lower() in ("y", "yes")


async def _erase(store: Store, targets: Targets) -> None:
    from core.graph.store import open_database

    async with AsyncExitStack() as stack:
        why_not = "The graph database is away."
        try:
            eraser = eraser_of(store, await stack.enter_async_context(open_database(store.settings)))
        except SetupError as error:
            eraser, why_not = Eraser(store.journal, None), str(error)
        async with eraser.working():
            if not await eraser.erase(targets):
                raise WhilomError(
                    f"Erased from the journal, but not yet from the graph. {why_not} "
                    "`whilom run` or `whilom learn` then finishes the erasure."
                )
