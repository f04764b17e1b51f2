"""When each fact ends for one audience, which messages that outdates, and which fact took its place."""

from datetime import datetime

import numpy as np

from core.journal.records import Fact, Message
from core.memory.recall.index import Index, Mask
from core.memory.validity import end_of


class Ends:
    """It holds until a fact is added or changed, whatever the time and however many messages follow."""

    def __init__(self, index: Index, heard: Mask) -> None:
        self._index, self._heard = index, heard
        self.fact_changes = index.fact_changes
        self.of: dict[int, tuple[datetime, Fact | Message]] = {}
        """By the position of a fact, or of a passage that states it: the fact that ended, or the correction."""
        replaced: list[tuple[int, int]] = []
        for uuid in sorted(index.may_end):
            fact, at = index.facts[uuid], index.fact_at[uuid]
            if heard[at] and (end := end_of(fact, index.facts, self.may_hear)):
                ended = {at: end}
                # A fact that the same words took over from has not made its messages untrue.
                if untrue := end_of(fact, index.facts, self.may_hear, past_repeats=True):
                    ended |= dict.fromkeys(self._outdated(fact, untrue), untrue)
                for each, time in ended.items():
                    if each not in self.of or time < self.of[each][0]:
                        self.of[each] = (time, fact)
                replaced += [(old, new) for new in self._successors(fact) for old in ended]
        for message in index.corrected:
            if message.corrected_by_id in index.message_at and self.may_hear(message.corrected_by_id):
                note, wrong = index.message(message.corrected_by_id), index.passages_of(index.message_at[message.id])
                self.of |= dict.fromkeys(wrong, (note.said_at, note))
                replaced += [(old, index.message_at[note.id]) for old in wrong]
        self.positions = np.fromiter(self.of, np.intp)
        self.times = np.array([end.timestamp() for end, _ in self.of.values()])
        self.old, self.new = np.array(replaced, np.intp).reshape(-1, 2).T

    def may_hear(self, message_id: int) -> bool:
        return bool(self._heard[self._index.message_at[message_id]])

    def behind(self, fact: Fact | Message) -> set[int]:
        """The messages from which the fact's end is known."""
        if isinstance(fact, Message):
            return {fact.id}
        heard: set[int] = set()

        def note(message_id: int) -> bool:
            if self.may_hear(message_id):
                heard.add(message_id)
            return message_id in heard

        end_of(fact, self._index.facts, note, past_repeats=True)
        return heard

    def _outdated(self, fact: Fact, end: datetime) -> list[int]:
        found: list[int] = []
        for source in filter(self.may_hear, fact.sources):
            said_at = self._index.message(source).said_at
            # "I lived in Paris until 2015" was said after its fact ended, and is as true as ever.
            if said_at < end or (said_at == end and fact.endings):
                found += self._index.passages_of(self._index.message_at[source])
        return found

    def _successors(self, fact: Fact) -> list[int]:
        """The positions of the next facts down the chain of endings that may be heard."""
        found, followed, chain = [], {fact.uuid}, list(fact.endings)
        while chain:
            ending = chain.pop()
            if ending.by_fact not in followed:
                followed.add(ending.by_fact)
                at = self._index.fact_at[ending.by_fact]
                if self._heard[at] and self.may_hear(ending.message_id):
                    found.append(at)
                else:
                    chain += self._index.facts[ending.by_fact].endings
        return found
