"""The in-memory search index of a person's messages and facts."""

from array import array
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import lru_cache
from itertools import batched, chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from core.domain import words
from core.domain.accounts import USER_LABEL
from core.domain.audience import Audience, may_use
from core.domain.clock import local
from core.domain.records import Entity, Fact, Message, MessageKind
from core.memory.recall import profile_topics
from core.memory.recall.passages import Features, find_features, passage_spans, split_passages
from core.memory.recall.vector_table import VectorTable
from core.storage.journal.segments import Readable

type Scores = NDArray[np.float32]
type Mask = NDArray[np.bool_]
type Positions = NDArray[np.intp]

KIND_CODES = {kind: code for code, kind in enumerate([*MessageKind, "fact"])}
FACT_CODE = KIND_CODES["fact"]

_ROW_BATCH_SIZE = 4096
_NO_AUDIENCE = -1
_USER_TERM = USER_LABEL.casefold()


class _Row(NamedTuple):
    """The columns of `RecallIndex.rows` for one fact, or for one passage of a message, apart from its `Features`."""

    kind: int
    audience: int
    time: float
    speaker: int
    first: int
    """The position of the entry's first passage."""
    start: int
    stop: int
    """With `start`, the span of this passage in the entry's text."""
    terms: int
    """The number of terms in the passage."""
    origin: int
    """For a fact, the position of the passage that states it in its primary source. For a passage, its own."""
    conversation: int = -1
    session: int = -1
    """The number of one conversation on one day. Facts have no conversation and no session."""
    subject: int = -1
    object: int = -1
    """With `subject`, the numbers of a fact's two entities."""


_COLUMN_TYPES = {
    "kind": "i1",
    "audience": "i8",
    "time": "f8",
    "speaker": "i4",
    "first": "i8",
    "start": "i4",
    "stop": "i4",
    "terms": "f4",
    "origin": "i8",
    "conversation": "i4",
    "session": "i8",
    "subject": "i8",
    "object": "i8",
    "topics": "u1",
    "question_ratio": "f4",
    "has_names": "?",
    "traits": "u1",
    "period_first": "i4",
    "period_last": "i4",
}
_ROW_DTYPE = np.dtype([(name, _COLUMN_TYPES[name]) for name in _Row._fields + Features._fields])
_NO_ROWS = {name: np.zeros(0, dtype) for name, dtype in _COLUMN_TYPES.items()}


class SyncPosition(NamedTuple):
    """How much of one account has been indexed."""

    generation: str
    revision: int = -1
    last_message_id: int = 0


@dataclass(frozen=True)
class Sample:
    """What ranking must know about a large memory, of which an index holds only the candidates for one query."""

    count: int
    """The number of entries that may be read."""
    frequencies: Mapping[str, int]
    """How many of those have each of the query's terms."""
    continuing: Collection[int]
    """The ids of the messages whose previous turn, if they have one, is in the index too."""
    supporting: Collection[int]
    """The ids of the messages that are no candidates, but show where a fact was stated or when it ended."""


class RecallIndex:
    """An inverted index with NumPy columns for ranking, which grows as the journal does.

    Each fact and each passage of a message has a position in one shared range. Most messages are a single passage.
    """

    def __init__(self, readable: Readable | None = None) -> None:
        """With `readable`, that decides what may be seen, and other entries serve only as links between endings."""
        self.readable = readable
        self.sample: Sample | None = None
        self.sync_positions: dict[int, SyncPosition] = {}
        self.corrections: dict[int, int] = {}
        """For each corrected message's id, the id of the note that corrected it. Either may be outside the index."""
        self.entries: list[Message | Fact] = []
        self.rows = _NO_ROWS
        self.message_positions: dict[int, int] = {}
        self.fact_positions: dict[str, int] = {}
        self.facts: dict[str, Fact] = {}
        self.fact_changes = 0
        """Counts the changes to facts and the removals, after which the endings have to be worked out again."""
        self.removed_count = 0
        self.facts_with_endings: set[str] = set()
        self.entity_numbers: dict[str, int] = {}
        self.entity_terms: dict[int, frozenset[str]] = {}
        self.entities_by_term: dict[str, set[int]] = defaultdict(set)
        self.speakers: dict[str, int] = {"": 0}
        self.speaker_terms: dict[int, frozenset[str]] = {}
        self.postings: dict[str, tuple[array[int], array[float]]] = defaultdict(lambda: (array("i"), array("f")))
        self.fact_sources = (array("i"), array("i"))
        """Two parallel arrays of positions: a fact, and a passage that states it."""
        self.vectors: dict[str, VectorTable] = defaultdict(VectorTable)
        self.is_of_rooms = False
        """Whether the messages are channels', whose ids are not in the order of their times."""
        self._outside_threads: dict[str, int] = {}
        """The ids of channels' messages by platform id, which names a message's thread once it has a reply."""
        self._audiences: dict[int, Audience] = {}
        self._conversations: dict[tuple[int, str], int] = {}
        self._sessions: dict[tuple[int, date], int] = {}

    def extend(self, messages: Iterable[Message], entities: Iterable[Entity], facts: Iterable[Fact]) -> None:
        for entity in entities:
            number = self.entity_numbers.setdefault(entity.uuid, len(self.entity_numbers))
            self.entity_terms[number] = frozenset(words.tokenize(entity.name))
            for term in self.entity_terms[number]:
                self.entities_by_term[term].add(number)
        added = chain.from_iterable(chain(map(self._add_message, messages), map(self._add_fact, facts)))
        for batch in batched(added, _ROW_BATCH_SIZE):
            new = np.array(list(batch), _ROW_DTYPE)
            self.rows = {name: np.concatenate((old, new[name])) for name, old in self.rows.items()}

    def join_threads(self, replies: Iterable[Message]) -> None:
        """Move the first messages of these replies' threads into them, as the journal has done."""
        for reply in replies:
            if (first_id := self._outside_threads.pop(reply.conversation, None)) in self.message_positions:
                moved = replace(self.message(first_id), conversation=reply.conversation)
                passages = self.passages_of(self.message_positions[first_id])
                place = self._place_of(moved, local(moved.said_at, moved.zone).date())
                self.rows["conversation"][passages], self.rows["session"][passages] = place

    def remove(self, message_ids: Iterable[int], fact_uuids: Iterable[str]) -> None:
        """Remove those of the messages and facts that are indexed. Their positions stay, but no audience sees them."""
        for uuid in fact_uuids:
            if fact := self.facts.pop(uuid, None):
                self.facts_with_endings.discard(uuid)
                self._remove_position(self.fact_positions.pop(uuid), fact_terms(fact))
        for message_id in message_ids:
            if message_id in self.message_positions:
                for position in self.passages_of(self.message_positions.pop(message_id)):
                    self._remove_position(position, words.index_terms(self.passage(position)))
        self.fact_changes += 1

    def without_vector(self, model: str) -> Positions:
        """Return the positions that lack the model's vector, apart from the removed ones."""
        missing = self.vectors[model].missing(len(self.entries))
        is_present: Mask = self.rows["audience"][missing] != _NO_AUDIENCE
        return missing[is_present]

    def audience_mask(self, audience: Audience) -> Mask:
        """Return which positions the audience may see."""
        visible: Mask = self.rows["audience"] != _NO_AUDIENCE
        hidden = [number for number, said_to in self._audiences.items() if not may_use(said_to, audience)]
        if hidden and self.readable is None:
            visible &= np.isin(self.rows["audience"], hidden, invert=True, kind="sort")
        return visible

    def message(self, message_id: int) -> Message:
        entry = self.entries[self.message_positions[message_id]]
        assert isinstance(entry, Message)
        return entry

    def passage(self, position: int) -> str:
        return self.entries[position].text[self.rows["start"][position] : self.rows["stop"][position]]

    def message_mask(self, message_ids: Iterable[int]) -> Mask:
        """Return which positions are the first passages of these messages."""
        mask = np.zeros(len(self.entries), np.bool_)
        mask[[self.message_positions[number] for number in message_ids]] = True
        return mask

    def passages_of(self, first: int) -> range:
        """Return all the positions of the entry that starts at `first`."""
        stop = first + 1
        while stop < len(self.entries) and self.entries[stop] is self.entries[first]:
            stop += 1
        return range(first, stop)

    def _add_message(self, message: Message) -> Iterator[tuple[float, ...]]:
        first = self.message_positions[message.id] = len(self.entries)
        if message.corrected_by_id:
            self.corrections[message.id] = message.corrected_by_id
        self._audiences[message.audience.number] = message.audience
        today = local(message.said_at, message.zone).date()
        speaker = self.speakers.setdefault(message.speaker, len(self.speakers))
        if speaker and speaker not in self.speaker_terms:
            self.speaker_terms[speaker] = name_terms(message.speaker)
        conversation, session = self._place_of(message, today)
        if message.is_channel_memory:
            self.is_of_rooms = True
            if message.platform_id and message.conversation == message.audience.room:
                self._outside_threads[message.platform_id] = message.id
        for start, stop in passage_spans(message.text):
            text, position = message.text[start:stop], len(self.entries)
            row = _Row(
                kind=KIND_CODES[message.kind],
                audience=self._audience_number(message),
                time=message.said_at.timestamp(),
                speaker=speaker,
                first=first,
                start=start,
                stop=stop,
                terms=self._add_entry(message, words.index_terms(text)),
                origin=position,
                conversation=conversation,
                session=session,
            )
            yield row + find_features(text, message.kind, today)

    def _add_fact(self, fact: Fact) -> Iterator[tuple[float, ...]]:
        """Add a fact and yield its row, or update a fact that is already indexed and yield nothing."""
        existing = self.facts.get(fact.uuid)
        self.facts[fact.uuid] = fact
        self.fact_changes += 1
        position = self.fact_positions.setdefault(fact.uuid, len(self.entries))
        if fact.until or fact.endings:
            self.facts_with_endings.add(fact.uuid)
        for source in sorted(set(fact.sources) - set(existing.sources if existing else ())):
            self.fact_sources[0].append(position)
            self.fact_sources[1].append(self._passage_stating(fact, source))
        if existing:
            self.entries[position] = fact
            return
        primary_source = self.message(fact.message_id)
        row = _Row(
            kind=FACT_CODE,
            audience=self._audience_number(primary_source),
            time=fact.valid_at.timestamp(),
            speaker=self.speakers[primary_source.speaker],
            first=position,
            start=0,
            stop=len(fact.text),
            terms=self._add_entry(fact, fact_terms(fact)),
            origin=self._passage_stating(fact, fact.message_id),
            subject=self.entity_numbers[fact.subject],
            object=self.entity_numbers[fact.object],
        )
        yield row + Features(topics=profile_topics.of_fact(fact))

    def _place_of(self, message: Message, day: date) -> tuple[int, int]:
        """Return the numbers of a message's conversation and of its session."""
        room = message.account_id if message.is_channel_memory else 0
        conversation = self._conversations.setdefault((room, message.conversation), len(self._conversations))
        return conversation, self._sessions.setdefault((conversation, day), len(self._sessions))

    def _audience_number(self, message: Message) -> int:
        is_readable = self.readable is None or message.audience.number in self.readable.get(message.account_id, ())
        return message.audience.number if is_readable else _NO_AUDIENCE

    def _passage_stating(self, fact: Fact, message_id: int) -> int:
        """Return the position of the message's passage that shares the most terms with the fact."""
        first, parts = self.message_positions[message_id], split_passages(self.message(message_id).text)
        if len(parts) == 1:
            return first
        terms = set(words.tokenize(fact.text))
        return first + int(np.argmax([len(terms.intersection(words.tokenize(part))) for part in parts]))

    def _add_entry(self, entry: Message | Fact, terms: Sequence[str]) -> int:
        """Give the entry the next position, index its terms, and return their number."""
        position = len(self.entries)
        for term, count in Counter(terms).items():
            positions, counts = self.postings[term]
            positions.append(position)
            counts.append(count)
        self.entries.append(entry)
        return len(terms)

    def _remove_position(self, position: int, terms: Iterable[str]) -> None:
        for term in set(terms):
            positions, counts = self.postings[term]
            place = bisect_left(positions, position)
            if place < len(positions) and positions[place] == position:
                del positions[place], counts[place]
            if not positions:
                del self.postings[term]
        self.entries[position] = replace(self.entries[position], text="")
        self.rows["audience"][position] = _NO_AUDIENCE
        self.removed_count += 1


@lru_cache(maxsize=1024)
def name_terms(speaker: str) -> frozenset[str]:
    return frozenset(words.key_terms(speaker) or words.query_terms(speaker))


def fact_terms(fact: Fact) -> list[str]:
    terms = [term for term in words.index_terms(fact.text) if term != _USER_TERM]
    return terms + [term for term in words.tokenize(fact.relation.lower()) if term not in terms]
