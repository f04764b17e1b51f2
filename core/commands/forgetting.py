"""`/forget`."""

import re
from dataclasses import asdict, replace

from core.commands.request import Refusal, Request
from core.commands.verdicts import read_verdict
from core.journal import Db, accounts, confirmations, jobs, messages
from core.journal.records import Kind
from core.memory import forget as erasing
from core.memory.forget import Targets, proposals
from core.memory.listing.known import Named, id_of, read_ids
from core.results import Result

_EVERYTHING = re.compile(r"(?:everything|all|me|전부|모두)[.!]*(?:\s+(.*))?", re.IGNORECASE)
_NEAR_MATCHES = 5


async def forget(request: Request, rest: str) -> Result:
    if not rest:
        raise Refusal("forget_usage")
    everything = _EVERYTHING.fullmatch(rest)
    if everything and not everything[1]:
        return await request.journal.write(_ask_about_everything, request)
    if verdict := read_verdict(everything[1] if everything else rest):
        return await _settle(request, *verdict)
    if ids := read_ids(rest):
        return await _erased(request, await request.journal.write(erasing.queue, (await _own(request, ids)).targets))
    lister = await request.lister()
    if ids := read_ids(rest.removeprefix("ask ")):  # A button's command: one click is easily a slip.
        found = await _own(request, ids)
    else:
        found = await proposals.matches(lister, rest) or await _near_matches(request, rest)
    if not found:
        return Result("forget_nothing", private=True)
    return await request.journal.write(proposals.propose, request.asker, lister, found)


async def _own(request: Request, ids: list[str]) -> Named:
    named = await request.named(ids)
    person = [account.id for account in await request.journal.read(accounts.of_person, request.account_id)]
    for note in named.messages:
        if note.kind is Kind.ROOM_NOTE and note.account_id not in person and not request.moderator:
            raise Refusal("note_not_yours", id=id_of(note))
    return named


async def _near_matches(request: Request, words: str) -> Named:
    found = await request.recall.search(replace(request.query(words), with_ended=True))
    near = await request.named([memory.id for memory in found[:_NEAR_MATCHES] if memory.kind != Kind.ROOM_NOTE])
    stating = {source for fact in near.facts for source in fact.sources}
    return replace(near, messages=[message for message in near.messages if message.id not in stating])


def _ask_about_everything(db: Db, request: Request) -> Result:
    person = [account.id for account in accounts.of_person(db, request.account_id)]
    number = confirmations.ask(db, request.account_id, request.audience, "forget", asdict(Targets(accounts=person)))
    linked = (Result("forget_linked_too"),) * (len(person) > 1 and request.readers.is_private)
    return Result("forget_everything", private=True, notices=linked, actions=proposals.buttons(number))


async def _settle(request: Request, agreed: bool, number: int | None) -> Result:
    lane = await request.journal.write(_take_answer, request, agreed, number)
    return await _erased(request, lane) if lane else Result("forget_kept", private=True)


def _take_answer(db: Db, request: Request, agreed: bool, number: int | None) -> str | None:
    """The lane stands in the command's job, so that after a crash the command waits for the same erasure."""
    if lane := jobs.payload_now(db, request.job).get("erasure"):
        return str(lane)
    asked = confirmations.pending(db, request.account_id, "forget", number)
    if asked is None:
        raise Refusal("forget_not_asked")
    confirmations.drop(db, request.account_id)
    if not agreed:
        return None
    targets = Targets(**asked)
    if targets.accounts:
        person = [account.id for account in accounts.of_person(db, request.account_id)]
        later = sorted(jobs.unanswered(db, person, after_job=request.job.id))
        still_linked = [number for number in targets.accounts if number in person]
        targets = Targets(accounts=still_linked, up_to=messages.last_id(db), spared=later)
    lane = erasing.queue(db, targets)
    jobs.set_payload(db, request.job, {**request.job.payload, "erasure": lane})
    return lane


async def _erased(request: Request, lane: str) -> Result:
    return Result("erased" if await request.eraser.finished(lane) else "erased_but_graph", private=True)
