"""Find the stored facts that may bear on new messages, so that the model can refer to them and end them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta
from itertools import chain, zip_longest

from core.domain.audience import PRIVATE_AUDIENCE, narrower_audience
from core.domain.records import Entity, Fact, Message
from core.memory.recall import Query, Recall
from core.storage.journal import Db, Journal, facts, messages

_SEARCH_CHARS = 2500
_MAX_CORE_FACTS = 200
_RECENTLY_LAPSED = timedelta(days=120)
"""A plan is still shown for this long after its date, because "we did it!" means nothing without it."""
_HOME_AND_JOB = ("LIVES_IN", "WORKS_AT")
_LINE_OVERHEAD_CHARS = 16


@dataclass(frozen=True)
class KnownFact:
    fact: Fact
    source: Message
    """The fact's primary source."""
    entities: Sequence[Entity]
    """Its subject and its object."""


@dataclass(frozen=True)
class Candidates:
    """The facts that had not been ended when the messages were said, the most relevant first."""

    visible: list[KnownFact]
    """Those that everyone who heard the messages may hear. Only these may shape the wording of a new fact."""
    hidden: list[KnownFact]


async def find_candidates(journal: Journal, recall: Recall, new: Sequence[Message]) -> Candidates:
    """Search for the messages, which share an account and an audience, and add the person's core facts and plans."""
    rankings = [await recall.search(_query(message)) for message in new]
    return await journal.read(_load, [int(memory.id[1:]) for memory in _interleave(rankings)], new)


def within_budget(candidates: Iterable[KnownFact], chars: int) -> list[KnownFact]:
    """Take the most relevant facts that fit, and return them in the order in which they were said."""
    chosen = []
    for known in candidates:
        if (size := len(known.fact.text) + _LINE_OVERHEAD_CHARS) <= chars:
            chosen.append(known)
            chars -= size
    return sorted(chosen, key=lambda known: (known.source.said_at, known.fact.id))


def _query(message: Message) -> Query:
    return Query(
        account_id=message.account_id,
        here=message.audience if message.audience.is_private else PRIVATE_AUDIENCE,
        text=message.text,
        now=message.said_at,
        zone=message.zone,
        budget=_SEARCH_CHARS,
        include_ended=not message.audience.is_private,  # For a room, a fact that was ended in private still holds.
        facts_only=True,
    )


def _interleave[T](lists: Iterable[Sequence[T]]) -> Iterator[T]:
    return (item for item in chain.from_iterable(zip_longest(*lists)) if item is not None)


def _load(db: Db, hits: Sequence[int], new: Sequence[Message]) -> Candidates:
    account_id, audience, start = new[0].account_id, new[0].audience, min(message.said_at for message in new)
    # A message that is learned again may have kept some of its facts.
    own = facts.by_primary_source(db, [message.id for message in new])
    core = facts.core_and_plans(db, account_id, _HOME_AND_JOB, start - _RECENTLY_LAPSED, _MAX_CORE_FACTS)
    core.sort(key=lambda fact: (fact.relation not in _HOME_AND_JOB, abs(fact.valid_at - start)))
    found = {fact.id: fact for fact in facts.by_ids(db, set(hits))}
    ranked = {fact.id: fact for fact in [*own, *_interleave([[found[id] for id in hits if id in found], core])]}
    causes = {ending.message_id for fact in ranked.values() for ending in fact.endings}
    sources = {m.id: m for m in messages.by_ids(db, causes | {fact.message_id for fact in ranked.values()})}
    entities = facts.entities_by_uuid(db, {uuid for fact in ranked.values() for uuid in (fact.subject, fact.object)})

    def is_visible(message_id: int) -> bool:
        return narrower_audience(sources[message_id].audience, audience) == audience

    candidates = Candidates([], [])
    for fact in ranked.values():
        source, is_shown = sources[fact.message_id], is_visible(fact.message_id)
        endings = (ending for ending in fact.endings if is_visible(ending.message_id) or not is_shown)
        has_ended = any(e.is_correction or max(e.at, sources[e.message_id].said_at) <= start for e in endings)
        if source.account_id == account_id and (fact in own or not has_ended):
            known = KnownFact(fact, source, [entities[fact.subject], entities[fact.object]])
            (candidates.visible if is_shown else candidates.hidden).append(known)
    return candidates
