"""Link the texts that outlive an erasure to the sources of the erased texts in their prompts.

Such a text may have a source's words by way of an erased text, so it must still be erased or made private with it.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from core.domain.records import BOT_KINDS, MessageKind
from core.domain.words import distinctive_terms
from core.memory import provenance
from core.memory.erasure_reach import Reach
from core.storage.journal import Db, facts, messages, source_links


@dataclass(frozen=True)
class Relink:
    """How the sources of one surviving text change."""

    reader_id: int
    erased: set[int]
    """The erased texts that it read, directly or through other erased texts."""
    inherited: set[int]
    is_bots: bool


def relink_survivors(db: Db, reach: Reach) -> None:
    """Relink every survivor, in the transaction that deletes the erased texts."""
    erased = {message.id for message in reach.derived.messages}
    _add_links(db, _plan(db, reach, _sources_by_reader(db, erased)))
    for old_id, new_ids in reach.successors.items():
        source_links.pass_to_new_version(db, old_id, new_ids, erased)


def plan_detaching(db: Db, reach: Reach) -> list[Relink]:
    """Plan the relinking of the surviving replies and notices that the erasure no longer has to trace."""
    erased = {message.id for message in reach.derived.messages}
    sources = _sources_by_reader(db, erased)
    own_facts = facts.by_primary_source(db, erased)
    for reader_id, source_ids in provenance.sources_through_facts(db, own_facts).items():
        if reader_id not in erased:
            sources[reader_id] |= source_ids
    # An erased notice is found through the reply that it follows.
    needed = {message.follows_id for message in reach.derived.messages if message.kind is MessageKind.NOTICE}
    return [relink for relink in _plan(db, reach, sources) if relink.is_bots and relink.reader_id not in needed]


def detach(db: Db, relinks: Sequence[Relink]) -> None:
    """Relink some survivors, and delete their links to the erased texts.

    A plan that another erasure has made out of date is skipped, which leaves that text to `relink_survivors`.
    """
    involved = {each.reader_id: {each.reader_id, *each.erased, *each.inherited} for each in relinks}
    stored = messages.existing_ids(db, set[int]().union(*involved.values()))
    current = [each for each in relinks if involved[each.reader_id] <= stored]
    _add_links(db, current)
    source_links.remove_prompt_sources(db, {each.reader_id: each.erased for each in current})


def _sources_by_reader(db: Db, erased: set[int]) -> defaultdict[int, set[int]]:
    sources = defaultdict(set)
    for source_id, reader_id in source_links.readers_of(db, erased):
        if reader_id not in erased:
            sources[reader_id].add(source_id)
    return sources


def _plan(db: Db, reach: Reach, sources_by_reader: dict[int, set[int]]) -> list[Relink]:
    erased = {message.id for message in reach.derived.messages}
    sources = source_links.sources_by_message(db, erased)
    relinks = []
    for survivor in messages.by_ids(db, sources_by_reader):
        ancestors, pending = set[int](), sources_by_reader[survivor.id]
        while pending:
            ancestors |= pending
            pending = {source for number in pending & erased for source in sources[number]} - ancestors
        inherited = {new for old in ancestors for new in reach.successors.get(old, ())}
        if survivor.kind in BOT_KINDS:
            inherited |= ancestors - erased
        else:
            earlier = provenance.with_fact_texts(db, messages.by_ids(db, ancestors - erased))
            inherited |= {m.id for m in earlier if provenance.may_contain_terms(survivor, distinctive_terms([m.text]))}
        relinks.append(Relink(survivor.id, ancestors & erased, inherited, survivor.kind in BOT_KINDS))
    return relinks


def _add_links(db: Db, relinks: Sequence[Relink]) -> None:
    source_links.add_all_prompt_sources(db, {each.reader_id: each.inherited for each in relinks})
    source_links.inherit_overheard(db, {each.reader_id: each.erased for each in relinks if each.is_bots})
