"""One account's memory, laid out for ranking. It grows as the journal does, and decides nothing."""

from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from core.audience import Audience, may_use
from core.clock import local
from core.journal.records import Entity, Fact, Kind, Message
from core.memory.recall import words
from core.models.embedding import Vectors

KINDS = {kind: code for code, kind in enumerate([*Kind, "fact"])}
FACT = KINDS["fact"]

ROW = np.dtype(
    [
        ("kind", "i1"),
        ("audience", "i8"),
        ("time", "f8"),
        ("terms", "f4"),
        ("speaker", "i4"),
        # Messages: the conversation on that day, and the positions of the turns on either side, or -1.
        ("sitting", "i4"),
        ("previous", "i4"),
        ("next", "i4"),
        # Facts: the numbers of their two entities, or -1.
        ("subject", "i4"),
        ("object", "i4"),
    ]
)


class Index:
    """Messages and facts share one range of positions."""

    def __init__(self, generation: str) -> None:
        self.generation = generation
        self.revision = -1
        self.last_message_id = 0
        self.entries: list[Message | Fact] = []
        self.rows = np.zeros(0, ROW)
        self.message_at: dict[int, int] = {}
        self.fact_at: dict[str, int] = {}
        self.facts: dict[str, Fact] = {}
        self.may_end: set[str] = set()
        self.entities: dict[str, Entity] = {}
        self.entity_numbers: dict[str, int] = {}
        self.speakers: dict[str, int] = {"": 0}
        self.postings: dict[str, tuple[array[int], array[float]]] = defaultdict(lambda: (array("i"), array("f")))
        self.stated = (array("i"), array("i"))
        """The positions of facts, and beside each that of a message that states it."""
        self.vectors: dict[str, VectorTable] = {}
        self._audiences: dict[int, Audience] = {}
        self._sittings: dict[tuple[str, int], int] = {}
        self._last_turn: dict[str, int] = {}

    def extend(self, messages: Iterable[Message], entities: Iterable[Entity], facts: Iterable[Fact]) -> None:
        first = len(self.entries)
        for entity in entities:
            self.entities[entity.uuid] = entity
            self.entity_numbers.setdefault(entity.uuid, len(self.entity_numbers))
        rows = [self._add_message(message) for message in messages]
        rows += filter(None, map(self._add_fact, facts))
        self.rows = np.concatenate([self.rows, np.array(rows, ROW)])
        later = first + np.flatnonzero(self.rows["previous"][first:] >= 0)
        self.rows["next"][self.rows["previous"][later]] = later

    def usable(self, here: Audience) -> NDArray[np.bool_]:
        allowed = [number for number, said_to in self._audiences.items() if may_use(said_to, here)]
        return np.isin(self.rows["audience"], allowed)

    def message(self, message_id: int) -> Message:
        entry = self.entries[self.message_at[message_id]]
        assert isinstance(entry, Message)
        return entry

    def _add_message(self, message: Message) -> tuple[float, ...]:
        at = self.message_at[message.id] = len(self.entries)
        self.last_message_id = message.id
        self._audiences[message.audience.number] = message.audience
        sitting = (message.conversation, local(message.said_at, message.zone).toordinal())
        previous = self._last_turn.get(message.conversation, -1)
        self._last_turn[message.conversation] = at
        return (
            KINDS[message.kind],
            message.audience.number,
            message.said_at.timestamp(),
            self._add_entry(message),
            self.speakers.setdefault(message.speaker, len(self.speakers)),
            self._sittings.setdefault(sitting, len(self._sittings)),
            *(previous, -1, -1, -1),
        )

    def _add_fact(self, fact: Fact) -> tuple[float, ...] | None:
        known = self.facts.get(fact.uuid)
        self.facts[fact.uuid] = fact
        at = self.fact_at.setdefault(fact.uuid, len(self.entries))
        if fact.until or fact.endings:
            self.may_end.add(fact.uuid)
        for source in set(fact.sources) - set(known.sources if known else ()):
            self.stated[0].append(at)
            self.stated[1].append(self.message_at[source])
        if known:
            self.entries[at] = fact
            return None
        worded = self.message(fact.message_id)
        return (
            FACT,
            worded.audience.number,
            fact.valid_at.timestamp(),
            self._add_entry(fact),
            self.speakers[worded.speaker],
            *(-1, -1, -1, self.entity_numbers[fact.subject], self.entity_numbers[fact.object]),
        )

    def _add_entry(self, entry: Message | Fact) -> int:
        terms = words.index_terms(entry.text)
        for term, count in Counter(terms).items():
            positions, counts = self.postings[term]
            positions.append(len(self.entries))
            counts.append(count)
        self.entries.append(entry)
        return len(terms)


class VectorTable:
    """One model's vectors by position. An entry that has none yet holds zeros."""

    def __init__(self) -> None:
        self._matrix: Vectors = np.zeros((0, 0), np.float32)
        self._has = np.zeros(0, np.bool_)

    def missing(self, size: int) -> Sequence[int]:
        return [*np.flatnonzero(~self._has[:size]).tolist(), *range(len(self._has), size)]

    def put(self, vectors: Mapping[int, bytes], size: int) -> None:
        for at, vector in vectors.items():
            row = np.frombuffer(vector, np.float32)
            if at >= len(self._has):
                self._grow(size + size // 8, self._matrix.shape[1] or len(row))
            if len(row) == self._matrix.shape[1]:
                self._matrix[at], self._has[at] = row, True

    def cosines(self, query: Vectors, size: int) -> Vectors:
        """NaN for the entries that have no vector."""
        found = np.full(size, np.nan, np.float32)
        if len(query) == self._matrix.shape[1]:
            has = self._has[:size]
            found[: len(has)] = np.where(has, self._matrix[:size] @ query, np.nan)
        return found

    def _grow(self, capacity: int, width: int) -> None:
        matrix = np.zeros((capacity, width), np.float32)
        if len(self._has):
            matrix[: len(self._has)] = self._matrix
        self._matrix, self._has = matrix, np.pad(self._has, (0, capacity - len(self._has)))
