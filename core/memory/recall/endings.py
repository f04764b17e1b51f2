"""Which facts have ended and which messages are outdated, as far as one audience may know."""

from collections import defaultdict
from dataclasses import dataclass, replace
from datetime import datetime

import numpy as np

from core.domain.records import EndReason, Fact, Message
from core.domain.timeline import fact_end_time
from core.domain.visible import end_reason
from core.memory.recall.index import Mask, RecallIndex


@dataclass(frozen=True)
class End:
    """When and why a fact ended or a message became outdated."""

    time: datetime
    reason: str
    cause: Fact | Message
    """The fact that ended, or the note that corrected the message."""

    @property
    def untrue_from(self) -> float:
        """A timestamp. What was wrong is untrue as of any date."""
        return -np.inf if self.reason == EndReason.WRONG else self.time.timestamp()


class FactEndings:
    """The ends of facts and messages. They stay valid until a fact is added or changed, whatever messages follow."""

    def __init__(self, index: RecallIndex, visible: Mask) -> None:
        self._index, self._visible = index, visible
        self.fact_changes = index.fact_changes
        self.by_position: dict[int, End] = {}
        """The facts that end, and the passages of the messages whose facts all end."""
        self.by_message: dict[int, dict[int, End]] = defaultdict(dict)
        """For a message's id, the positions of its facts that end."""
        self._pairs: list[tuple[int, int]] = []
        for uuid in sorted(index.facts_with_endings):
            self._add_fact(index.facts[uuid])
        if self.by_message:
            self._add_messages()
        for message_id, note_id in index.corrections.items():
            if {message_id, note_id} <= index.message_positions.keys() and self.is_visible(note_id):
                self._add_correction(message_id, index.message(note_id))
        self._untrue_from = {position: end.untrue_from for position, end in self.by_position.items()}
        self._partly_untrue_from = {
            passage: min(end.untrue_from for end in ends.values())
            for message_id, ends in self.by_message.items()
            for passage in self._passages(message_id)
        }
        self.replaced, self.replacements = np.array(self._pairs, np.intp).reshape(-1, 2).T
        """Parallel arrays of positions: an entry that is at least partly untrue, and the entry that replaces it."""

    def is_visible(self, message_id: int) -> bool:
        return bool(self._visible[self._index.message_positions[message_id]])

    def untrue_at(self, moment: datetime, *, partly: bool = False) -> list[int]:
        """Return the positions of the outdated entries, or with `partly` of the messages that state an ended fact."""
        times, timestamp = self._partly_untrue_from if partly else self._untrue_from, moment.timestamp()
        return [position for position, time in times.items() if time <= timestamp]

    def source_ids(self, end: End | None) -> set[int]:
        """Return the ids of the messages that show when a fact ended, or the id of a correcting note."""
        if end is None:
            return set()
        if isinstance(end.cause, Message):
            return {end.cause.id}
        message_ids: set[int] = set()

        def record_if_visible(message_id: int) -> bool:
            if self.is_visible(message_id):
                message_ids.add(message_id)
            return message_id in message_ids

        fact_end_time(end.cause, self._index.facts, record_if_visible, past_repeats=True)
        return message_ids

    def _add_fact(self, fact: Fact) -> None:
        facts, position = self._index.facts, self._index.fact_positions[fact.uuid]
        if not (self._visible[position] and (time := fact_end_time(fact, facts, self.is_visible))):
            return
        end = self.by_position[position] = End(time, end_reason(fact, time, self.is_visible), fact)
        replaced = [position]
        # A fact that was only superseded by a repeat of itself leaves its source messages true.
        if untrue_since := fact_end_time(fact, facts, self.is_visible, past_repeats=True):
            for source in filter(self.is_visible, fact.sources):
                if self._was_said_before_end(self._index.message(source), fact, untrue_since):
                    self.by_message[source][position] = replace(end, time=untrue_since)
                    replaced += self._passages(source)
        self._pairs += [(old, new) for new in self._successors(fact) for old in replaced]

    def _was_said_before_end(self, source: Message, fact: Fact, end: datetime) -> bool:
        """A message such as "I lived in Paris until 2015" was said after its fact ended, and so stays true."""
        if source.said_at < end or (source.said_at == end and fact.endings):
            return True
        return any(
            ending.is_correction or self._index.message(ending.message_id).said_at > source.said_at
            for ending in fact.endings
            if ending.message_id != source.id and self.is_visible(ending.message_id)
        )

    def _add_messages(self) -> None:
        """Mark a message as outdated when the last of its facts ends."""
        index = self._index
        facts, passages = (np.array(positions, np.intp) for positions in index.fact_sources)
        fact_counts = np.bincount(index.rows["first"][passages[self._visible[facts]]])
        for message_id, ends in self.by_message.items():
            if len(ends) == fact_counts[index.message_positions[message_id]]:
                last = max(ends.values(), key=lambda end: end.untrue_from)
                self.by_position |= dict.fromkeys(self._passages(message_id), last)

    def _add_correction(self, message_id: int, note: Message) -> None:
        """Mark a message as outdated because the person corrected it as a whole."""
        corrected = self._passages(message_id)
        self._pairs += [(old, self._index.message_positions[note.id]) for old in corrected]
        if not any(end.reason == EndReason.WRONG for end in self.by_message.get(message_id, {}).values()):
            self.by_position |= dict.fromkeys(corrected, End(note.said_at, EndReason.WRONG, note))

    def _passages(self, message_id: int) -> range:
        return self._index.passages_of(self._index.message_positions[message_id])

    def _successors(self, fact: Fact) -> list[int]:
        """Return the positions of the next visible facts along the fact's chains of endings."""
        positions, visited, pending = [], {fact.uuid}, list(fact.endings)
        while pending:
            ending = pending.pop()
            if ending.by_fact not in visited:
                visited.add(ending.by_fact)
                position = self._index.fact_positions[ending.by_fact]
                if self._visible[position] and self.is_visible(ending.message_id):
                    positions.append(position)
                else:
                    pending += self._index.facts[ending.by_fact].endings
        return positions
