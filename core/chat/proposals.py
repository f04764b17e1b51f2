"""Showing what would be erased, and asking. A command and the model propose alike; only the person confirms."""

import asyncio
from collections.abc import Collection
from dataclasses import asdict, replace

from core.chat.items import ItemFormatter
from core.chat.results import Action, Item, Result
from core.domain.records import Fact, Message, MessageKind
from core.memory.visible import MemorySelection, Viewer, short_id
from core.storage.journal import Db, confirmations, messages

SHOWN = 10


async def find_erasure_matches(lister: ItemFormatter, words: str, skip: Collection[int] = ()) -> MemorySelection:
    return await asyncio.to_thread(lister.known.find_by_words, words.strip("\"'“”‘’ "), skip)


def create_erasure_proposal(
    db: Db, asker: Viewer, lister: ItemFormatter, found: MemorySelection, also: Collection[int] = ()
) -> Result:
    """`also` is erased with the rest, unlisted: the message that asked for it, which names what is to go."""
    targets = replace(found.targets, messages=[*found.targets.messages, *also])
    number = confirmations.create(db, asker.account_id, asker.room, "forget", asdict(targets))
    entries = _listed(db, found)
    items = [lister.item(entry) for entry in entries[:SHOWN]]
    items += [Item(f"i{each.id}", each.format, "") for each in lister.known.imports if each.id in found.imports]
    more = (Result("forget_more", {"count": f"{len(entries) - SHOWN:,}"}),) * (len(entries) > SHOWN)
    notices = (*more, Result("forget_confirm"))
    return Result(
        "forget_matches", items=tuple(items), private=True, notices=notices, actions=confirmation_buttons(number)
    )


def quoted_message_ids(lister: ItemFormatter, proposal: Result) -> set[int]:
    """The messages behind the words that a proposal shows."""
    shown = {item.id for item in proposal.items}
    worded = {fact.message_id for fact in lister.known.facts.values() if short_id(fact) in shown}
    return worded | {message.id for message in lister.known.messages.values() if short_id(message) in shown}


def _listed(db: Db, found: MemorySelection) -> list[Message | Fact]:
    """Without the replies that go anyway, because they drew on the rest."""
    roots = {source for fact in found.facts for source in fact.sources} | {each.id for each in found.messages}
    said = [message.id for message in found.messages if message.kind is not MessageKind.REPLY]
    implied = messages.dependents(db, (roots - {each.id for each in found.messages}) | set(said))
    shown = [
        message for message in found.messages if message.kind is not MessageKind.REPLY or message.id not in implied
    ]
    return [*reversed(found.facts), *reversed(shown)]


def confirmation_buttons(number: int) -> tuple[Action, ...]:
    erase = Action(Result("button_erase"), f"/forget yes {number}", dangerous=True)
    return erase, Action(Result("button_keep"), f"/forget no {number}")
