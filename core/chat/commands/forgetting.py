"""`/forget`."""

import re
from dataclasses import asdict, replace

from core.chat import proposals
from core.chat.commands.context import CommandContext, CommandError, parse_yes_no
from core.chat.results import Result
from core.domain.records import MessageKind
from core.memory.erasure import queue_erasure
from core.memory.visible import MemorySelection, parse_ids, short_id
from core.storage.journal import Db, accounts, confirmations, jobs, messages
from core.storage.journal.erasure import Targets

_EVERYTHING = re.compile(r"(?:everything|all|me|전부|모두)[.!]*(?:\s+(.*))?", re.IGNORECASE)
_NEAR_MATCHES = 5


async def forget(request: CommandContext, rest: str) -> Result:
    if not rest:
        raise CommandError("forget_usage")
    everything = _EVERYTHING.fullmatch(rest)
    if everything and not everything[1]:
        return await request.journal.write(_ask_about_everything, request)
    if verdict := parse_yes_no(everything[1] if everything else rest):
        return await _settle(request, *verdict)
    if ids := parse_ids(rest):
        return await _erased(request, await request.journal.write(queue_erasure, (await _own(request, ids)).targets))
    lister = await request.load_formatter()
    if ids := parse_ids(rest.removeprefix("ask ")):  # A button's command: one click is easily a slip.
        found = await _own(request, ids)
    else:
        found = await proposals.find_erasure_matches(lister, rest) or await _near_matches(request, rest)
    if not found:
        return Result("forget_nothing", private=True)
    return await request.journal.write(proposals.create_erasure_proposal, request.viewer, lister, found)


async def _own(request: CommandContext, ids: list[str]) -> MemorySelection:
    named = await request.named(ids)
    person = [account.id for account in await request.journal.read(accounts.linked_accounts, request.account_id)]
    for note in named.messages:
        if note.kind is MessageKind.ROOM_NOTE and note.account_id not in person and not request.moderator:
            raise CommandError("note_not_yours", id=short_id(note))
    return named


async def _near_matches(request: CommandContext, words: str) -> MemorySelection:
    found = await request.recall.search(replace(request.query(words), include_ended=True))
    near = await request.named([memory.id for memory in found[:_NEAR_MATCHES] if memory.kind != MessageKind.ROOM_NOTE])
    stating = {source for fact in near.facts for source in fact.sources}
    return replace(near, messages=[message for message in near.messages if message.id not in stating])


def _ask_about_everything(db: Db, request: CommandContext) -> Result:
    person = [account.id for account in accounts.linked_accounts(db, request.account_id)]
    number = confirmations.create(db, request.account_id, request.audience, "forget", asdict(Targets(accounts=person)))
    linked = (Result("forget_linked_too"),) * (len(person) > 1 and request.readers.is_private)
    return Result("forget_everything", private=True, notices=linked, actions=proposals.confirmation_buttons(number))


async def _settle(request: CommandContext, agreed: bool, number: int | None) -> Result:
    lane = await request.journal.write(_take_answer, request, agreed, number)
    return await _erased(request, lane) if lane else Result("forget_kept", private=True)


def _take_answer(db: Db, request: CommandContext, agreed: bool, number: int | None) -> str | None:
    """The lane stands in the command's job, so that after a crash the command waits for the same erasure."""
    if lane := jobs.current_payload(db, request.job).get("erasure"):
        return str(lane)
    asked = confirmations.pending(db, request.account_id, "forget", number)
    if asked is None:
        raise CommandError("forget_not_asked")
    confirmations.drop(db, request.account_id)
    if not agreed:
        return None
    targets = Targets(**asked)
    if targets.accounts:
        person = [account.id for account in accounts.linked_accounts(db, request.account_id)]
        later = sorted(jobs.unanswered(db, person, after_job=request.job.id))
        still_linked = [number for number in targets.accounts if number in person]
        targets = Targets(accounts=still_linked, up_to=messages.last_id(db), spared=later)
    lane = queue_erasure(db, targets)
    jobs.set_payload(db, request.job, {**request.job.payload, "erasure": lane})
    return lane


async def _erased(request: CommandContext, lane: str) -> Result:
    return Result("erased" if await request.eraser.wait_for_erasure(lane) else "erased_but_graph", private=True)
