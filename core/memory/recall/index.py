"""The index of one person's memory, laid out for ranking. It grows as the journal does."""

from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import batched, chain

import numpy as np
from numpy.typing import NDArray

from core.domain import words
from core.domain.accounts import USER_LABEL
from core.domain.audience import Audience, may_use
from core.domain.clock import local
from core.domain.periods import find_periods
from core.domain.records import Entity, Fact, Message, MessageKind
from core.llm.embedding import Vectors
from core.memory.recall import cues
from core.memory.recall.cues import SENTENCE

MAX_PASSAGE_CHARS = 600
"""A stored vector holds one row for each passage, so a change here needs new vectors."""
_CUT = "…"


def passage_spans(text: str) -> list[tuple[int, int]]:
    """The start and stop of each passage. They cover the text, and end with a sentence or a word where they can."""
    found, start = [], 0
    while len(text) - start > MAX_PASSAGE_CHARS:
        earliest, latest = start + MAX_PASSAGE_CHARS // 2, start + MAX_PASSAGE_CHARS
        ends = [sentence.end() for sentence in SENTENCE.finditer(text, earliest, latest) if sentence.end() < latest]
        stop = ends[-1] if ends else text.rfind(" ", earliest, latest) + 1 or latest
        found.append((start, stop))
        start = stop
    return [*found, (start, len(text))]


def split_passages(text: str) -> list[str]:
    return [text[start:stop] for start, stop in passage_spans(text)]


def excerpt(text: str, start: int, stop: int, most: int) -> str:
    """The text from `start` towards `stop` in at most `most` characters, with a mark where it is cut."""
    lead = _CUT * (start > 0)
    room = max(0, most - len(lead) - len(_CUT))
    if stop - start > room:
        space = text.rfind(" ", start + room // 2, start + room + 1)
        stop = space if space > 0 else start + room
    return (lead + text[start:stop].strip() + _CUT * (stop < len(text)))[:most]


class VectorTable:
    """A position that has no vector yet holds zeros."""

    def __init__(self) -> None:
        self.matrix: Vectors = np.zeros((0, 0), np.float32)
        self._has = np.zeros(0, np.bool_)
        self.size_at_last_embedding = 0
        """The size of the index when recall last embedded its newest entries itself."""

    def missing(self, size: int) -> NDArray[np.intp]:
        return np.concatenate([np.flatnonzero(~self._has[:size]), np.arange(len(self._has), size)])

    def put(self, first: int, vectors: Vectors, size: int) -> None:
        """Rows for the positions from `first` on, in an index of `size` positions."""
        if size > len(self._has):
            self._grow(size + size // 8, self.matrix.shape[1] or vectors.shape[1])
        if vectors.shape[1] == self.matrix.shape[1]:
            self.matrix[first : first + len(vectors)] = vectors
            self._has[first : first + len(vectors)] = True

    def cosines(self, query: Vectors, size: int) -> Vectors:
        """NaN for the positions that have no vector."""
        found = np.full(size, np.nan, np.float32)
        if len(query) == self.matrix.shape[1]:
            has = self._has[:size]
            # Not `@`: BLAS spreads so small a job over threads, which stalls when the cores are busy.
            found[: len(has)] = np.where(has, np.vecdot(self.matrix[:size], query), np.nan)
        return found

    def _grow(self, capacity: int, width: int) -> None:
        matrix = np.zeros((capacity, width), np.float32)
        if len(self._has):
            matrix[: len(self._has)] = self.matrix
        self.matrix, self._has = matrix, np.pad(self._has, (0, capacity - len(self._has)))


type Scores = NDArray[np.float32]
type Mask = NDArray[np.bool_]
type Positions = NDArray[np.intp]

KIND_CODES = {kind: code for code, kind in enumerate([*MessageKind, "fact"])}
FACT_CODE = KIND_CODES["fact"]

COLUMNS = {
    "kind": "i1",
    "audience": "i8",
    "time": "f8",
    "speaker": "i4",
    # The position of its entry's first passage, and where in the entry's text this passage lies.
    "first": "i8",
    "start": "i4",
    "stop": "i4",
    "terms": "f4",
    "asking": "f4",
    "has_names": "?",
    "topics": "i1",
    # The first and the last day of a period that the text names, as ordinals, or 0.
    "tells_from": "i4",
    "tells_to": "i4",
    # Messages: the conversation, and the conversation on that day. Facts have -1.
    "conversation": "i4",
    "sitting": "i8",
    # Facts: the numbers of their two entities. Messages have -1.
    "subject": "i8",
    "object": "i8",
    # Facts: the position of the message that gave the wording. Messages have their own.
    "origin": "i8",
}
_ROW = np.dtype(list(COLUMNS.items()))
_ROWS_AT_ONCE = 4096
_USER_TERM = USER_LABEL.casefold()


class RecallIndex:
    """Facts and the passages of messages share one range of positions. Most messages are one passage."""

    def __init__(self, generation: str) -> None:
        self.generation = generation
        self.sync_positions: dict[int, tuple[int, int]] = {}
        """For each account, the revision and the last message that the index has reached."""
        self.corrected: list[Message] = []
        self.entries: list[Message | Fact] = []
        self.rows = {name: np.zeros(0, dtype) for name, dtype in COLUMNS.items()}
        self.message_at: dict[int, int] = {}
        self.fact_at: dict[str, int] = {}
        self.facts: dict[str, Fact] = {}
        self.fact_changes = 0
        self.facts_with_endings: set[str] = set()
        self.entity_numbers: dict[str, int] = {}
        self.entity_terms: dict[int, frozenset[str]] = {}
        self.entities_by_term: dict[str, set[int]] = defaultdict(set)
        self.speakers: dict[str, int] = {"": 0}
        self.speaker_terms: dict[int, frozenset[str]] = {}
        self.postings: dict[str, tuple[array[int], array[float]]] = defaultdict(lambda: (array("i"), array("f")))
        self.stated = (array("i"), array("i"))
        """The positions of facts, and beside each that of a message that states it."""
        self.vectors: dict[str, VectorTable] = defaultdict(VectorTable)
        self._audiences: dict[int, Audience] = {}
        self._conversations: dict[str, int] = {}
        self._sittings: dict[tuple[str, int], int] = {}

    def extend(self, messages: Iterable[Message], entities: Iterable[Entity], facts: Iterable[Fact]) -> None:
        for entity in entities:
            number = self.entity_numbers.setdefault(entity.uuid, len(self.entity_numbers))
            self.entity_terms[number] = frozenset(words.tokenize(entity.name))
            for term in self.entity_terms[number]:
                self.entities_by_term[term].add(number)
        added = chain.from_iterable(chain(map(self._add_message, messages), map(self._add_fact, facts)))
        parts = [np.array(list(part), _ROW) for part in batched(added, _ROWS_AT_ONCE)]
        if parts:
            self.rows = {
                name: np.concatenate([old, *(part[name] for part in parts)]) for name, old in self.rows.items()
            }

    def heard(self, here: Audience) -> Mask:
        allowed = [number for number, said_to in self._audiences.items() if may_use(said_to, here)]
        return np.isin(self.rows["audience"], allowed)

    def message(self, message_id: int) -> Message:
        entry = self.entries[self.message_at[message_id]]
        assert isinstance(entry, Message)
        return entry

    def passage(self, at: int) -> str:
        return self.entries[at].text[self.rows["start"][at] : self.rows["stop"][at]]

    def passages_of(self, first: int) -> range:
        stop = first + 1
        while stop < len(self.entries) and self.entries[stop] is self.entries[first]:
            stop += 1
        return range(first, stop)

    def _add_message(self, message: Message) -> Iterator[tuple[float, ...]]:
        first = self.message_at[message.id] = len(self.entries)
        if message.corrected_by_id:
            self.corrected.append(message)
        self._audiences[message.audience.number] = message.audience
        today = local(message.said_at, message.zone).date()
        speaker = self.speakers.setdefault(message.speaker, len(self.speakers))
        if speaker and speaker not in self.speaker_terms:
            name = message.speaker
            self.speaker_terms[speaker] = frozenset(words.key_terms(name) or words.query_terms(name))
        conversation = self._conversations.setdefault(message.conversation, len(self._conversations))
        sitting = self._sittings.setdefault((message.conversation, today.toordinal()), len(self._sittings))
        for start, stop in passage_spans(message.text):
            text, at = message.text[start:stop], len(self.entries)
            told = next((period for period in find_periods(text, today)[0] if period.is_most_likely), None)
            yield (
                *(KIND_CODES[message.kind], message.audience.number, message.said_at.timestamp(), speaker),
                *(first, start, stop, self._add_entry(message, words.index_terms(text))),
                *(cues.question_ratio(text), bool(cues.find_proper_names(text))),
                cues.profile_topics(text) if message.kind in (MessageKind.SAID, MessageKind.NOTE) else 0,
                *((told.first.toordinal(), told.last.toordinal()) if told else (0, 0)),
                *(conversation, sitting, -1, -1, at),
            )

    def _add_fact(self, fact: Fact) -> Iterator[tuple[float, ...]]:
        known = self.facts.get(fact.uuid)
        self.facts[fact.uuid] = fact
        self.fact_changes += 1
        at = self.fact_at.setdefault(fact.uuid, len(self.entries))
        if fact.until or fact.endings:
            self.facts_with_endings.add(fact.uuid)
        for source in sorted(set(fact.sources) - set(known.sources if known else ())):
            self.stated[0].append(at)
            self.stated[1].append(self._passage_stating(fact, source))
        if known:
            self.entries[at] = fact
            return
        worded = self.message(fact.message_id)
        terms = [term for term in words.index_terms(fact.text) if term != _USER_TERM]
        terms += [term for term in words.tokenize(fact.relation.lower()) if term not in terms]
        yield (
            *(FACT_CODE, worded.audience.number, fact.valid_at.timestamp(), self.speakers[worded.speaker]),
            *(at, 0, len(fact.text), self._add_entry(fact, terms)),
            *(0, False, cues.profile_topics_of_fact(fact), 0, 0, -1, -1),
            *(self.entity_numbers[fact.subject], self.entity_numbers[fact.object]),
            self._passage_stating(fact, fact.message_id),
        )

    def _passage_stating(self, fact: Fact, message_id: int) -> int:
        first, parts = self.message_at[message_id], split_passages(self.message(message_id).text)
        if len(parts) == 1:
            return first
        terms = set(words.tokenize(fact.text))
        return first + int(np.argmax([len(terms.intersection(words.tokenize(part))) for part in parts]))

    def _add_entry(self, entry: Message | Fact, terms: Sequence[str]) -> int:
        for term, count in Counter(terms).items():
            positions, counts = self.postings[term]
            positions.append(len(self.entries))
            counts.append(count)
        self.entries.append(entry)
        return len(terms)
