"""Provenance: which messages a fact or note took its words from, and what was derived from a message."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace

from core.domain.audience import Audience
from core.domain.records import Fact, Message, MessageKind, personalize_fact
from core.domain.words import distinctive_terms
from core.storage.journal import Db, accounts, erasure, facts, messages, third_party
from core.storage.journal.schema import extraction_sources, prompt_sources


def copied_terms(text: str, own: Iterable[str], foreign: set[str]) -> set[str]:
    """The foreign terms in the text, without those of the texts that it was made from."""
    found = distinctive_terms([text]) & foreign
    return found and found - distinctive_terms(own)


def has_copied_terms(text: str, own: Iterable[str], foreign: set[str]) -> bool:
    return bool(copied_terms(text, own, foreign))


def quoted_sources(text: str, own: Sequence[str], sources: Sequence[Message]) -> list[Message]:
    """The sources from which the text took words. A reply counts only for words that no other has."""
    said = [
        each
        for each in sources
        if each.kind is not MessageKind.REPLY and has_copied_terms(text, own, distinctive_terms([each.text]))
    ]
    rather = [*own, *(each.text for each in said)]
    return said + [
        each
        for each in sources
        if each.kind is MessageKind.REPLY and has_copied_terms(text, rather, distinctive_terms([each.text]))
    ]


def full_fact_text(fact: Fact) -> str:
    return " ".join([fact.text, fact.relation.replace("_", " ").lower(), *map(str, fact.attributes.values())])


def copy_fact_to_note(db: Db, fact: Fact, worded: Message, audience: Audience, sources: Collection[int] = ()) -> int:
    """With `sources`, the note is erased when one of them is. It also goes with what the fact took words from."""
    text = personalize_fact(fact, accounts.get(db, worded.account_id).name)
    note = (worded.conversation, MessageKind.NOTE, text, worded.said_at, worded.zone)
    said_to = messages.original_audience_id(db, worded.id)
    relink_dependents(db, [fact])
    note_id = messages.add(db, worded.account_id, audience, *note, import_id=worded.import_id, said_to_id=said_to)
    messages.add_sources(db, prompt_sources, note_id, {*sources, *(each.id for each in sources_of(db, fact))})
    facts.reassign_to_note(db, fact, note_id, accounts.bump_generation(db, worded.account_id))
    return note_id


@dataclass(frozen=True)
class DerivedMemories:
    messages: list[Message]
    """The messages themselves, and the replies and notes that drew on them."""
    readers: list[Fact]
    """The facts of other messages, whose extraction read one of those."""
    facts: list[Fact]
    """The readers that took one of the terms."""


def derived_from(db: Db, ids: Collection[int], terms: set[str]) -> DerivedMemories:
    """A reply names a fact in its prompt by the fact's own message, so the words are followed through each fact."""
    reached: set[int] = set()
    readers: dict[int, Fact] = {}
    taken: dict[int, set[str]] = {}
    new = set(ids)
    while new:
        new |= third_party.overheard_dependents(db, new)
        new = (new | messages.dependents(db, new)) - reached
        reached |= new
        found = [f for f in erasure.facts_with_context(db, new) if f.id not in readers and f.message_id not in reached]
        readers |= {fact.id: fact for fact in found}
        taking = copied_terms_by_fact(db, found, terms)
        taken |= taking
        words = set[str]().union(*taking.values())
        drew = messages.dependents(db, {readers[number].message_id for number in taking}) - reached
        new = {each.id for each in messages.by_ids(db, drew) if may_contain_terms(each, words)}
    left = [fact for fact in readers.values() if fact.message_id not in reached]
    return DerivedMemories(messages.by_ids(db, reached), left, [fact for fact in left if fact.id in taken])


def with_fact_texts(db: Db, sources: Sequence[Message]) -> list[Message]:
    """Each with all the words that a prompt can have had from it."""
    worded = defaultdict(list)
    for fact in facts.by_primary_source(db, [source.id for source in sources]):
        worded[fact.message_id].append(fact.text)
    return [replace(source, text="\n".join([source.text, *worded[source.id]])) for source in sources]


def copied_terms_by_fact(db: Db, readers: Sequence[Fact], terms: set[str]) -> dict[int, set[str]]:
    """For each fact that has any, the terms that its own message did not give it."""
    own = {m.id: [m.text, m.speaker] for m in messages.by_ids(db, {fact.message_id for fact in readers})}
    return {f.id: found for f in readers if (found := copied_terms(full_fact_text(f), own[f.message_id], terms))}


def may_contain_terms(message: Message, words: set[str]) -> bool:
    """A reply may have put them in other words. A note is the person's memory, and goes only if it has them."""
    return message.kind in (MessageKind.REPLY, MessageKind.NOTICE) or has_copied_terms(message.text, [], words)


def sources_of(db: Db, fact: Fact) -> list[Message]:
    """Out of what its extraction read, and what its message was made from if that is a note."""
    wording, [worded] = full_fact_text(fact), messages.by_ids(db, [fact.message_id])
    read = messages.sources_of(db, extraction_sources, worded.id)
    quoted = messages.sources_of(db, prompt_sources, worded.id) - set(fact.sources)
    found = _origins(db, wording, [worded.text, worded.speaker], read) | _origins(db, wording, [], quoted)
    return messages.by_ids(db, found)


def relink_dependents(db: Db, leaving: Iterable[Fact]) -> None:
    """Before facts are dropped or get another message: what quoted one is then traced without it."""
    for fact in leaving:
        lenders = sources_of(db, fact)
        for drew in messages.by_ids(db, messages.dependents(db, [fact.message_id])) if lenders else []:
            lent = (each.id for each in lenders if may_contain_terms(drew, distinctive_terms([each.text])))
            messages.add_sources(db, prompt_sources, drew.id, lent)


def relink_before_erasure(db: Db, going: DerivedMemories) -> list[Fact]:
    """Before the messages are deleted: a fact that had a word of a third one through them is tied to that.

    Returns the facts of other messages that have to go. One that lives on another account's word is among them,
    since nothing would part it from that word when the accounts are unlinked.
    """
    dropped = list(going.facts)
    staying = [fact for fact in going.readers if fact not in dropped]
    borrowing = (
        copied_terms_by_fact(db, staying, distinctive_terms(each.text for each in going.messages)) if staying else {}
    )
    for fact in (fact for fact in staying if fact.id in borrowing):
        lenders, [worded] = sources_of(db, fact), messages.by_ids(db, [fact.message_id])
        if all(each.account_id == worded.account_id for each in lenders):
            messages.add_sources(db, extraction_sources, worded.id, (each.id for each in lenders))
        else:
            dropped.append(fact)
    relink_dependents(db, dropped)
    return dropped


def _origins(db: Db, text: str, own: list[str], ids: set[int]) -> set[int]:
    """Back to where the words were first said. Not a reply, which is erased with anything in its prompt."""
    found: dict[int, Message] = {}
    while sources := messages.by_ids(db, ids - found.keys()):
        lending = {each.id for each in quoted_sources(text, own, with_fact_texts(db, sources))}
        found |= {each.id: each for each in sources if each.id in lending}
        own = [*own, *(each.text for each in sources if each.id in lending and each.kind is MessageKind.SAID)]
        tables = (prompt_sources, extraction_sources)
        ids = {source for each in lending for table in tables for source in messages.sources_of(db, table, each)}
    return {each.id for each in found.values() if each.kind is not MessageKind.REPLY}
