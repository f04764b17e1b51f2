"""Find the stored facts that may bear on new messages, so that the model can refer to them and end them."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import batched

from more_itertools import interleave_longest

from core.domain.audience import PRIVATE_AUDIENCE, Audience, RoomKind, narrower_audience
from core.domain.records import HOME_AND_JOB_RELATIONS, Entity, Fact, Message
from core.domain.words import distinctive_terms
from core.memory import provenance
from core.memory.recall import Query, Recall
from core.storage.journal import Db, Journal, channels, facts, locking, messages

_SEARCH_CHARS = 2500
_MAX_CORE_FACTS = 200
_MAX_LATEST_CHANNEL_FACTS = 60
_MAX_REPEATS_READ = 10
_MESSAGES_PER_SEARCH = 8
_RECENTLY_LAPSED = timedelta(days=120)
"""A plan is still shown for this long after its date, because "we did it!" means nothing without it."""
_LINE_OVERHEAD_CHARS = 16


@dataclass(frozen=True)
class KnownFact:
    fact: Fact
    source: Message
    """The fact's primary source."""
    entities: Sequence[Entity]
    """Its subject and its object."""
    repeated_at: Sequence[datetime] = ()
    """When later messages said the same. Of a fact that the room may hear, only those that it may hear count."""

    @property
    def copied_terms(self) -> set[str]:
        """The distinctive terms of the fact and its entities that its source does not have."""
        texts = [
            provenance.full_fact_text(self.fact),
            *(f"{e.name} {list(e.attributes.values())}" for e in self.entities),
        ]
        return distinctive_terms(texts) - distinctive_terms([self.source.text])


@dataclass(frozen=True)
class Candidates:
    """The facts that had not been ended when the messages were said, the most relevant first."""

    visible: list[KnownFact]
    """Those that everyone who heard the messages may hear. Only these may shape the wording of a new fact."""
    hidden: list[KnownFact]


async def find_candidates(journal: Journal, recall: Recall, new: Sequence[Message], free_chars: int) -> Candidates:
    """Search for the messages, which share an account and an audience, and add the person's core facts and plans.

    In a DM, the search is skipped if the prompt's `free_chars` hold all that is known about the person.
    """
    audience = new[0].audience
    if audience.is_private and (everything := await journal.read(_load_all_within, new, free_chars)):
        return everything
    private_hits = await _search(recall, new, audience if audience.is_private else PRIVATE_AUDIENCE)
    # A room gets a search of its own, so that hidden facts neither sway nor crowd out the visible ones.
    is_private = audience.kind in (RoomKind.DM, RoomKind.UNKNOWN)
    hits = private_hits if is_private else await _search(recall, new, audience)
    return await journal.read(_load, new, hits, private_hits)


async def find_in_channel(journal: Journal, recall: Recall, new: Sequence[Message]) -> list[KnownFact]:
    """Search a channel's facts for each thread of a batch, and add its latest facts and its plans."""
    first, threads = new[0], defaultdict(list)
    for message in new:
        threads[message.conversation].append(message.text)
    rooms = {first.account_id: await journal.read(_audiences_heard_by, first)}
    rankings = [await journal.read(channels.latest_fact_ids, first.account_id, _MAX_LATEST_CHANNEL_FACTS)]
    for texts in threads.values() if rankings[0] else ():
        for part in batched(texts, _MESSAGES_PER_SEARCH):
            found = await recall.search_rooms(_query(first, first.audience, "\n".join(part)), rooms)
            rankings.append([int(memory.id[1:]) for memory in found if memory.kind == "fact"])
    hits = list(interleave_longest(*rankings))
    return (await journal.read(_load, new, hits, hits)).visible


def _audiences_heard_by(db: Db, message: Message) -> frozenset[int]:
    past, here = channels.past_audiences(db, [message.account_id]), message.audience
    return frozenset(audience.number for audience in past if narrower_audience(audience, here) == here)


def numbered(prefix: str, known: Iterable[KnownFact]) -> dict[str, KnownFact]:
    return {f"{prefix}{number}": fact for number, fact in enumerate(known, 1)}


def messages_behind(db: Db, quoted: Sequence[Fact]) -> set[int]:
    """Return the ids of the messages that stated the facts, and of those from which the facts took words."""
    return {fact.message_id for fact in quoted} | {m.id for fact in quoted for m in provenance.sources_of(db, fact)}


def line_chars(fact_text: str) -> int:
    return len(fact_text) + _LINE_OVERHEAD_CHARS


def within_budget(candidates: Iterable[KnownFact], chars: int) -> list[KnownFact]:
    """Take the most relevant facts that fit, and return them in the order in which they were said."""
    chosen = []
    for known in candidates:
        if (size := line_chars(known.fact.text)) <= chars:
            chosen.append(known)
            chars -= size
    return sorted(chosen, key=lambda known: (known.source.said_at, known.fact.id))


async def _search(recall: Recall, new: Sequence[Message], audience: Audience) -> list[int]:
    """Return the ids of the facts that best match the messages, with the messages taking turns."""
    rankings = []
    for message in new:
        query = _query(message, audience, message.text)
        # The profile that comes with the results may hold messages.
        rankings.append([int(memory.id[1:]) for memory in await recall.search(query) if memory.kind == "fact"])
    return list(interleave_longest(*rankings))


def _query(message: Message, audience: Audience, text: str) -> Query:
    return Query(
        account_id=message.account_id,
        here=audience,
        text=text,
        now=message.said_at,
        zone=message.zone,
        budget=_SEARCH_CHARS,
        facts_only=True,
    )


@locking.short
def _load_all_within(db: Db, new: Sequence[Message], chars: int) -> Candidates | None:
    """Return what a search would find if all of the account's facts fit into `chars`, and otherwise None."""
    chars = min(chars, _SEARCH_CHARS)
    texts = facts.some_texts(db, new[0].account_id, max(chars, 0) // _LINE_OVERHEAD_CHARS + 1)
    if sum(map(line_chars, texts.values())) > chars:
        return None
    start = min(message.said_at for message in new)
    current = [fact.id for fact in facts.by_ids(db, texts) if not fact.stops_by(start)]
    return _load(db, new, current, current) if texts else Candidates([], [])


def _load(db: Db, new: Sequence[Message], hits: Sequence[int], private_hits: Sequence[int]) -> Candidates:
    first = min(new, key=lambda message: message.position)
    account_id, audience = first.account_id, first.audience
    # A message that is learned again may have kept some of its facts.
    kept = [fact.id for fact in facts.by_primary_source(db, [message.id for message in new])]
    core = _core_fact_ids(db, account_id, first.said_at)
    found = facts.by_ids(db, {*kept, *core, *hits, *private_hits})
    message_ids = {fact.message_id for fact in found} | {end.message_id for fact in found for end in fact.endings}
    repeats = {fact.id: sorted(set(fact.sources) - {fact.message_id})[-_MAX_REPEATS_READ:] for fact in found}
    sources = {message.id: message for message in messages.by_ids(db, message_ids.union(*repeats.values()))}
    heard = {m.id: m for m in sources.values() if narrower_audience(m.audience, audience) == audience}
    entities = facts.entities_by_uuid(db, {uuid for fact in found for uuid in (fact.subject, fact.object)})

    visible: dict[int, KnownFact] = {}
    hidden: dict[int, KnownFact] = {}
    for fact in found:
        source, is_visible = sources[fact.message_id], fact.message_id in heard
        # For a room, a fact that was ended in private still holds.
        counted = heard if is_visible else sources
        has_ended = _has_ended(fact, counted, first)
        if source.account_id == account_id and (fact.id in kept or not has_ended):
            repeated_at = [counted[number].said_at for number in repeats[fact.id] if number in counted]
            known = KnownFact(fact, source, [entities[fact.subject], entities[fact.object]], repeated_at)
            (visible if is_visible else hidden)[fact.id] = known
    return Candidates(_in_order(visible, kept, hits, core), _in_order(hidden, kept, [*private_hits, *hits], core))


def _core_fact_ids(db: Db, account_id: int, time: datetime) -> list[int]:
    """Return the person's home and job first, and then the other core facts and plans, the nearest in time first."""
    core = facts.core_and_plans(db, account_id, HOME_AND_JOB_RELATIONS, time - _RECENTLY_LAPSED, _MAX_CORE_FACTS)
    core.sort(key=lambda fact: (fact.relation not in HOME_AND_JOB_RELATIONS, abs(fact.valid_at - time)))
    return [fact.id for fact in core]


def _has_ended(fact: Fact, heard: Mapping[int, Message], new: Message) -> bool:
    """Whether one of the `heard` messages has corrected the fact, or had ended it when the new one was said."""
    return any(
        ending.is_correction or (ending.at <= new.said_at and heard[ending.message_id].position <= new.position)
        for ending in fact.endings
        if ending.message_id in heard
    )


def _in_order(known: Mapping[int, KnownFact], first: Sequence[int], *rankings: Sequence[int]) -> list[KnownFact]:
    """Return the facts of `first`, and then those of the rankings in turns. Ids that are not in `known` get no turn."""
    in_turns = interleave_longest(*([fact_id for fact_id in ranking if fact_id in known] for ranking in rankings))
    return [known[fact_id] for fact_id in dict.fromkeys([*first, *in_turns]) if fact_id in known]
