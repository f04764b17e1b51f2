"""Showing what would be erased, and asking. A command and the model propose alike; only the person confirms."""

import asyncio
from collections.abc import Collection
from dataclasses import asdict, replace

from core.journal import Db, confirmations, messages
from core.journal.records import Fact, Kind, Message
from core.memory.listing.items import Lister
from core.memory.listing.known import Asker, Named, id_of
from core.results import Action, Item, Result

SHOWN = 10


async def matches(lister: Lister, words: str, skip: Collection[int] = ()) -> Named:
    return await asyncio.to_thread(lister.known.with_words, words.strip("\"'“”‘’ "), skip)


def propose(db: Db, asker: Asker, lister: Lister, found: Named, also: Collection[int] = ()) -> Result:
    """`also` is erased with the rest, unlisted: the message that asked for it, which names what is to go."""
    targets = replace(found.targets, messages=[*found.targets.messages, *also])
    number = confirmations.ask(db, asker.account_id, asker.room, "forget", asdict(targets))
    entries = _listed(db, found)
    items = [lister.item(entry) for entry in entries[:SHOWN]]
    items += [Item(f"i{each.id}", each.format, "") for each in lister.known.imports if each.id in found.imports]
    more = (Result("forget_more", {"count": f"{len(entries) - SHOWN:,}"}),) * (len(entries) > SHOWN)
    notices = (*more, Result("forget_confirm"))
    return Result("forget_matches", items=tuple(items), private=True, notices=notices, actions=buttons(number))


def quoted(lister: Lister, proposal: Result) -> set[int]:
    """The messages behind the words that a proposal shows."""
    shown = {item.id for item in proposal.items}
    worded = {fact.message_id for fact in lister.known.facts.values() if id_of(fact) in shown}
    return worded | {message.id for message in lister.known.messages.values() if id_of(message) in shown}


def _listed(db: Db, found: Named) -> list[Message | Fact]:
    """Without the replies that go anyway, because they drew on the rest."""
    roots = {source for fact in found.facts for source in fact.sources} | {each.id for each in found.messages}
    said = [message.id for message in found.messages if message.kind is not Kind.REPLY]
    implied = messages.dependents(db, (roots - {each.id for each in found.messages}) | set(said))
    shown = [message for message in found.messages if message.kind is not Kind.REPLY or message.id not in implied]
    return [*reversed(found.facts), *reversed(shown)]


def buttons(number: int) -> tuple[Action, ...]:
    erase = Action(Result("button_erase"), f"/forget yes {number}", dangerous=True)
    return erase, Action(Result("button_keep"), f"/forget no {number}")
