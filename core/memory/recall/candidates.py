"""Load what a search of the stored index found into an in-memory index, with the turns and facts around it."""

from collections.abc import Collection, Mapping, Sequence
from itertools import chain, pairwise

from core.domain.accounts import user_node_uuid
from core.domain.records import Message
from core.llm.embedding import Vectors
from core.memory.recall.graph_search import MAX_DEGREE, MAX_FACTS
from core.memory.recall.index import RecallIndex, Sample
from core.memory.recall.index_sync import Synced, extend_with_links, owners_of
from core.memory.recall.stored_search import StoredSearch, interleave
from core.storage.journal import Db, facts, messages, related
from core.storage.journal.segments import Readable

_MAX_LOADED_CHARS = 300_000
_REACHES = (12,) * 4 + (3,) * 36
"""How many turns are loaded on either side of each of the best messages."""
_FACTS_TO_FOLLOW, _STEPS_TO_FOLLOW = 6, 2


def load_candidates(db: Db, search: StoredSearch, vector: Vectors | None) -> Synced:
    """Return an index of the best entries, with their neighbours, their facts and the facts that those link to."""
    hits, readable = search.find(db, vector), search.readable
    owners, audiences = owners_of(db, readable, search.query), frozenset[int]().union(*readable.values())
    user_nodes = {user_node_uuid(owner.group_id) for owner in owners}
    linked = _follow_facts(db, hits.best.facts[:_FACTS_TO_FOLLOW], user_nodes, audiences)
    found_facts = {fact.id: fact for fact in facts.by_ids(db, {*hits.best.facts, *hits.tagged.facts, *linked})}

    reaches = dict.fromkeys(hits.latest_messages[:1], min(_REACHES))
    reaches |= zip(hits.best.messages, _REACHES, strict=False)
    threads = _threads(db, reaches, readable)
    neighbours = list(chain.from_iterable(threads.values()))
    sources = [found_facts[number].message_id for number in [*hits.best.facts, *linked] if number in found_facts]
    ordered = interleave([hits.best.messages, neighbours, sources, hits.tagged.messages, hits.latest_messages])
    chosen = _load_messages(db, ordered, readable)

    stated = related.facts_stated_in(db, chosen, audiences)
    replaced = related.facts_ended_by(db, stated.union(found_facts), audiences)
    more_facts = facts.by_ids(db, (stated | replaced) - found_facts.keys())
    index = RecallIndex(readable)
    extend_with_links(db, index, list(chosen.values()), [*found_facts.values(), *more_facts])

    # A thread that has fewer earlier turns than were asked for begins with its conversation's first.
    first_turns = {turns[0] for match, turns in threads.items() if turns.index(match) < reaches[match]}
    next_turns = {later for turns in threads.values() for earlier, later in pairwise(turns) if earlier in chosen}
    index.sample = Sample(
        count=hits.count,
        frequencies=hits.frequencies,
        continuing=(first_turns | next_turns) & chosen.keys(),
        supporting=index.message_positions.keys() - chosen.keys(),
    )
    if hits.mean_vector is not None:
        index.vectors[search.model].mean = hits.mean_vector
    return index, owners


def _follow_facts(db: Db, fact_ids: Sequence[int], user_nodes: set[str], audiences: Collection[int]) -> list[int]:
    """Return the facts that these lead to through their entities, other than user nodes and hubs."""
    visited = set(user_nodes)
    reached: list[int] = []
    for _ in range(_STEPS_TO_FOLLOW):
        ends_of = {fact.id: (fact.subject, fact.object) for fact in facts.by_ids(db, fact_ids)}
        entities = dict.fromkeys(end for number in fact_ids for end in ends_of.get(number, ()) if end not in visited)
        found: list[int] = []
        for entity in list(entities)[: 2 * _FACTS_TO_FOLLOW]:
            visited.add(entity)
            about = related.facts_about(db, entity, audiences, MAX_DEGREE + 1)
            if len(about) <= MAX_DEGREE and len(found) + len(about) <= MAX_FACTS:
                found += about
        reached += found
        fact_ids = found
    return reached


def _threads(db: Db, reaches: Mapping[int, int], readable: Readable) -> dict[int, list[int]]:
    """Return the id of each of some messages between those of its neighbours in the conversation."""
    by_id = {message.id: message for message in messages.by_ids(db, reaches)}
    return {
        number: related.turns_around(db, message, readable[message.account_id], reach)
        for number, reach in reaches.items()
        if (message := by_id.get(number))
    }


def _load_messages(db: Db, ids: Sequence[int], readable: Readable) -> dict[int, Message]:
    """Load the readable messages in the order of `ids`, until they are too long in all."""
    by_id = {message.id: message for message in messages.by_ids(db, ids)}
    loaded, chars = {}, 0
    for message in filter(None, map(by_id.get, ids)):
        if chars < _MAX_LOADED_CHARS and message.audience.number in readable[message.account_id]:
            loaded[message.id] = message
            chars += len(message.text)
    return loaded
