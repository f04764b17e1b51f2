"""Where a message's words have gone. Erasing it and making it private both follow them."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from core.journal import Db, erasure, facts, messages, overheard
from core.journal.records import Fact, Kind, Message
from core.memory.provenance import traces


@dataclass(frozen=True)
class Carriers:
    messages: list[Message]
    """The messages themselves, and the replies and notes that drew on them."""
    readers: list[Fact]
    """The facts of other messages, whose extraction read one of those."""
    facts: list[Fact]
    """The readers that took one of the terms."""


def of(db: Db, ids: Collection[int], terms: set[str]) -> Carriers:
    """A reply names a fact in its prompt by the fact's own message, so the words are followed through each fact."""
    reached: set[int] = set()
    readers: dict[int, Fact] = {}
    taken: dict[int, set[str]] = {}
    new = set(ids)
    while new:
        new |= overheard.readers_of_stored(db, new)
        new = (new | messages.dependents(db, new)) - reached
        reached |= new
        found = [f for f in erasure.facts_that_read(db, new) if f.id not in readers and f.message_id not in reached]
        readers |= {fact.id: fact for fact in found}
        taking = taken_by(db, found, terms)
        taken |= taking
        words = set[str]().union(*taking.values())
        drew = messages.dependents(db, {readers[number].message_id for number in taking}) - reached
        new = {each.id for each in messages.by_ids(db, drew) if may_hold(each, words)}
    left = [fact for fact in readers.values() if fact.message_id not in reached]
    return Carriers(messages.by_ids(db, reached), left, [fact for fact in left if fact.id in taken])


def with_their_facts(db: Db, sources: Sequence[Message]) -> list[Message]:
    """Each with all the words that a prompt can have had from it."""
    worded = defaultdict(list)
    for fact in facts.worded_by(db, [source.id for source in sources]):
        worded[fact.message_id].append(fact.text)
    return [replace(source, text="\n".join([source.text, *worded[source.id]])) for source in sources]


def taken_by(db: Db, readers: Sequence[Fact], terms: set[str]) -> dict[int, set[str]]:
    """For each fact that has any, the terms that its own message did not give it."""
    own = {m.id: [m.text, m.speaker] for m in messages.by_ids(db, {fact.message_id for fact in readers})}
    return {f.id: found for f in readers if (found := traces.taken(traces.wording(f), own[f.message_id], terms))}


def may_hold(message: Message, words: set[str]) -> bool:
    """A reply may have put them in other words. A note is the person's memory, and goes only if it has them."""
    return message.kind in (Kind.REPLY, Kind.NOTICE) or traces.carries(message.text, [], words)
