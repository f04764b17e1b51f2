"""Provenance: which messages a fact or note took its words from, and what was derived from a message.

Words are traced by their distinctive terms. A text has copied a term if it shares the term with another message, and
its own message does not have that term.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from core.domain.audience import Audience
from core.domain.export import MessageLine
from core.domain.records import BOT_KINDS, Fact, Message, MessageKind, personalize_fact
from core.domain.words import distinctive_terms
from core.memory.recall.cues import find_proper_names
from core.storage.journal import Db, accounts, erasure, facts, messages, source_links, third_party
from core.storage.journal.schema import extraction_sources, prompt_sources


@dataclass(frozen=True)
class DerivedMemories:
    """Everything that was derived from some messages."""

    messages: list[Message]
    """The messages themselves, and the replies and notes that used them as a source."""
    context_facts: list[Fact]
    """The facts of other messages whose extraction had one of `messages` as context."""
    facts: list[Fact]
    """The context facts that copied a term."""


def copied_terms(text: str, own_texts: Iterable[str], foreign_terms: set[str]) -> set[str]:
    """Return the foreign terms that occur in `text` but in none of `own_texts`, from which it was made."""
    shared = distinctive_terms([text]) & foreign_terms
    return shared - distinctive_terms(own_texts) if shared else set()


def has_copied_terms(text: str, own_texts: Iterable[str], foreign_terms: set[str]) -> bool:
    return bool(copied_terms(text, own_texts, foreign_terms))


def full_fact_text(fact: Fact) -> str:
    """Return every word that a fact stores: its text, its relation and its attributes."""
    return _join_fact_words(fact.text, fact.relation, fact.attributes)


def terms_from_context(
    text: str, relation: str, attributes: Mapping[str, object], source: Message | MessageLine, context_terms: set[str]
) -> set[str]:
    """Return the terms that a fact copied from the context of its extraction, and not from its source message.

    A fact that has any is erased with that context, both in the journal and in an export.
    """
    return copied_terms(_join_fact_words(text, relation, attributes), [source.text, source.speaker], context_terms)


def _join_fact_words(text: str, relation: str, attributes: Mapping[str, object]) -> str:
    return " ".join([text, relation.replace("_", " ").lower(), *map(str, attributes.values())])


def quoted_sources(text: str, own_texts: Sequence[str], sources: Sequence[Message]) -> list[Message]:
    """Return the sources from which `text` copied terms. A reply counts only for terms that no other source has."""

    def is_quoted(source: Message, explained_by: Sequence[str]) -> bool:
        return has_copied_terms(text, explained_by, distinctive_terms([source.text]))

    originals = [source for source in sources if source.kind is not MessageKind.REPLY and is_quoted(source, own_texts)]
    other_texts = [*own_texts, *(source.text for source in originals)]
    replies = [source for source in sources if source.kind is MessageKind.REPLY and is_quoted(source, other_texts)]
    return originals + replies


def may_contain_terms(message: Message, words: set[str]) -> bool:
    """A reply or notice may paraphrase its sources. A note is the person's memory, so it must really have a term."""
    return message.kind in BOT_KINDS or has_copied_terms(message.text, [], words)


def with_fact_texts(db: Db, sources: Sequence[Message]) -> list[Message]:
    """Append to each message the texts of its facts, since a prompt may have shown those in its place."""
    fact_texts = defaultdict(list)
    for fact in facts.by_primary_source(db, [source.id for source in sources]):
        fact_texts[fact.message_id].append(fact.text)
    return [replace(source, text="\n".join([source.text, *fact_texts[source.id]])) for source in sources]


def own_terms(db: Db, stored: Sequence[Message]) -> set[str]:
    """Return the terms by which to trace these messages: their own, and the names that only their facts have."""
    return distinctive_terms(message.text for message in stored).union(*respelled_names(db, stored).values())


def author_terms(stored: Iterable[Message]) -> set[str]:
    """Return the terms of the authors' names. A prompt shows a channel's message under its author's name."""
    return distinctive_terms(message.speaker for message in stored if message.is_channel_memory)


def respelled_names(db: Db, stored: Sequence[Message]) -> dict[int, set[str]]:
    """For each message, return the terms of the names that its facts spell out, such as "New York" for "nyc".

    Later facts can copy such a name from the known facts, although no message has it.
    """
    texts = {message.id: message.text for message in stored}
    names: dict[int, set[str]] = defaultdict(set)
    for fact in facts.by_primary_source(db, texts):
        if new := distinctive_terms(find_proper_names(fact.text)) - distinctive_terms([texts[fact.message_id]]):
            names[fact.message_id] |= new - distinctive_terms(source.text for source in sources_of(db, fact))
    return names


def copied_terms_by_fact(db: Db, context_facts: Sequence[Fact], terms: set[str]) -> dict[int, set[str]]:
    """Return which of `terms` each fact copied, by the fact's id. Facts that copied none are left out."""
    sources = {message.id: message for message in messages.by_ids(db, {fact.message_id for fact in context_facts})}
    return {
        fact.id: copied
        for fact in context_facts
        if (copied := terms_from_context(fact.text, fact.relation, fact.attributes, sources[fact.message_id], terms))
    }


def sources_of(db: Db, fact: Fact) -> list[Message]:
    """Return the messages from which a fact copied terms.

    The candidates are the context of its extraction and, if its source is a note, what that note was made from.
    """
    text = full_fact_text(fact)
    [message] = messages.by_ids(db, [fact.message_id])
    context_ids = messages.sources_of(db, extraction_sources, message.id)
    note_source_ids = messages.sources_of(db, prompt_sources, message.id) - set(fact.sources)
    from_context = _origins(db, text, [message.text, message.speaker], context_ids)
    return messages.by_ids(db, from_context | _origins(db, text, [], note_source_ids))


def _origins(db: Db, text: str, own_texts: list[str], ids: set[int]) -> set[int]:
    """Follow the terms that `text` copied from these messages back to where they were first said.

    Replies are followed but not returned, because a reply is erased with any source that it repeats.
    """
    origins: dict[int, Message] = {}
    while candidates := messages.by_ids(db, ids - origins.keys()):
        quoted_ids = {source.id for source in quoted_sources(text, own_texts, with_fact_texts(db, candidates))}
        quoted = [message for message in candidates if message.id in quoted_ids]
        origins |= {message.id: message for message in quoted}
        own_texts = [*own_texts, *(message.text for message in quoted if message.kind is MessageKind.SAID)]
        ids = set()
        for message in quoted:
            ids |= messages.sources_of(db, prompt_sources, message.id)
            ids |= messages.sources_of(db, extraction_sources, message.id)
    return {message.id for message in origins.values() if message.kind is not MessageKind.REPLY}


def derived_from(db: Db, ids: Collection[int], terms: set[str]) -> DerivedMemories:
    """Find the facts, notes and replies derived from these messages, whose distinctive terms are `terms`.

    A reply records a fact in its prompt under the fact's source message, so the search continues through each fact that
    copied a term.
    """
    reached: set[int] = set()
    context_facts: dict[int, Fact] = {}
    copied: dict[int, set[str]] = {}
    frontier = set(ids)
    while frontier:
        frontier |= third_party.overheard_dependents(db, frontier)
        frontier = (frontier | messages.dependents(db, frontier)) - reached
        reached |= frontier
        new_facts = [
            f
            for f in erasure.facts_with_context(db, frontier)
            if f.id not in context_facts and f.message_id not in reached
        ]
        context_facts |= {fact.id: fact for fact in new_facts}
        newly_copied = copied_terms_by_fact(db, new_facts, terms)
        copied |= newly_copied
        words = set[str]().union(*newly_copied.values())
        dependents = messages.dependents(db, {context_facts[fact_id].message_id for fact_id in newly_copied}) - reached
        frontier = {message.id for message in messages.by_ids(db, dependents) if may_contain_terms(message, words)}
    remaining = [fact for fact in context_facts.values() if fact.message_id not in reached]
    return DerivedMemories(messages.by_ids(db, reached), remaining, [fact for fact in remaining if fact.id in copied])


def copy_fact_to_note(db: Db, fact: Fact, message: Message, audience: Audience, sources: Collection[int] = ()) -> int:
    """Store a fact as a note, which replaces `message` as the fact's primary source, and return the note's id.

    The note is erased with any of `sources`, and with any message from which the fact copied terms.
    """
    text = personalize_fact(fact, "" if message.is_channel_memory else accounts.get(db, message.account_id).name)
    author = {"author_id": message.author_id, "speaker": message.speaker, "link": message.link}
    said_to = messages.original_audience_id(db, message.id)
    relink_dependents(db, [fact])
    note_id = messages.add(
        db,
        message.account_id,
        audience,
        message.conversation,
        MessageKind.NOTE,
        text,
        message.said_at,
        message.zone,
        import_id=message.import_id,
        said_to_id=said_to,
        **(author if message.is_channel_memory else {}),
    )
    source_links.add_prompt_sources(db, note_id, {*sources, *(source.id for source in sources_of(db, fact))})
    facts.reassign_to_note(db, fact, note_id, accounts.bump_generation(db, message.account_id))
    return note_id


def relink_dependents(db: Db, leaving: Iterable[Fact]) -> None:
    """Link the replies and notes that used these facts directly to the facts' sources.

    Call this before a fact is deleted or gets another source message, so that its words can still be traced.
    """
    source_links.add_all_prompt_sources(db, sources_through_facts(db, leaving))


def sources_through_facts(db: Db, used: Iterable[Fact]) -> dict[int, set[int]]:
    """For each reply or note that used one of these facts, return the messages whose words it may have through them."""
    found: dict[int, set[int]] = defaultdict(set)
    for fact in used:
        terms = {source.id: distinctive_terms([source.text]) for source in sources_of(db, fact)}
        if not terms:
            continue
        # Only the direct readers: whatever read them in turn, which can be a whole conversation, is reached by them.
        readers = {reader_id for _, reader_id in source_links.readers_of(db, [fact.message_id])}
        for reader in messages.by_ids(db, readers):
            found[reader.id] |= {number for number, words in terms.items() if may_contain_terms(reader, words)}
    return found


def relink_before_erasure(db: Db, derived: DerivedMemories) -> list[Fact]:
    """Prepare to delete `derived.messages`, and return the facts of other messages that must be deleted too.

    A fact that got a third message's words by way of the deleted ones is linked to that message directly. If that
    message is another account's, the fact is deleted, because unlinking the accounts would not remove those words.
    """
    to_delete = list(derived.facts)
    kept = [fact for fact in derived.context_facts if fact not in to_delete]
    terms = distinctive_terms(message.text for message in derived.messages) if kept else set()
    copied = copied_terms_by_fact(db, kept, terms)
    for fact in kept:
        if fact.id not in copied:
            continue
        sources = sources_of(db, fact)
        [message] = messages.by_ids(db, [fact.message_id])
        if all(source.account_id == message.account_id for source in sources):
            messages.add_sources(db, extraction_sources, message.id, (source.id for source in sources))
        else:
            to_delete.append(fact)
    relink_dependents(db, to_delete)
    return to_delete
