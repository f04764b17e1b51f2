"""An index as one audience may hear it. Ranking reads nothing else, so nothing else can sway it."""

import re
from datetime import datetime

import numpy as np

from core.audience import Audience
from core.identity import USER_LABEL
from core.journal.records import Fact
from core.memory.recall.index import Index
from core.memory.recall.query import Memory
from core.memory.validity import end_of

_THE_USER = re.compile(rf"(?<![A-Za-z]){USER_LABEL}(?![A-Za-z]| [A-Z])")


class View:
    def __init__(self, index: Index, here: Audience, now: datetime) -> None:
        self.index = index
        self.usable = index.usable(here)
        self.stale = np.zeros(len(index.entries), np.bool_)
        """Facts that have ended, and the messages that stated them."""
        self._ends: dict[int, tuple[datetime, Fact]] = {}
        for uuid in index.may_end:
            fact, at = index.facts[uuid], index.fact_at[uuid]
            if self.usable[at] and (end := end_of(fact, index.facts, self._may_hear)):
                self._ends[at] = (end, fact)
                if end <= now:
                    self._outdate(fact, end)

    def memory(self, at: int, name: str) -> Memory:
        """The entry at a position. `name` takes the place of the word by which facts call their person."""
        entry = self.index.entries[at]
        end, ended = self._ends.get(at, (None, None))
        behind_end = self._behind_end(ended) if ended else set()
        if isinstance(entry, Fact):
            sources = [self.index.message(source) for source in entry.sources if self._may_hear(source)]
            return Memory(
                id=f"f{entry.id}",
                kind="fact",
                text=_THE_USER.sub(lambda _: name, entry.text) if name else entry.text,
                time=entry.valid_at,
                speaker="",
                sources=tuple(source.source_id or f"m{source.id}" for source in sources),
                drew_on=frozenset({entry.message_id, *behind_end}),
                end=end,
            )
        return Memory(
            id=f"m{entry.id}",
            kind=entry.kind,
            text=entry.text,
            time=entry.said_at,
            speaker=entry.speaker,
            sources=(entry.source_id or f"m{entry.id}",),
            drew_on=frozenset({entry.id, *behind_end}),
            end=end,
        )

    def _may_hear(self, message_id: int) -> bool:
        return bool(self.usable[self.index.message_at[message_id]])

    def _outdate(self, fact: Fact, end: datetime) -> None:
        self.stale[self.index.fact_at[fact.uuid]] = True
        for source in fact.sources:
            # "I lived in Paris until 2015" was said after its fact ended, and is as true as ever.
            if self.index.message(source).said_at <= end and (fact.endings or self.index.message(source).said_at < end):
                at = self.index.message_at[source]
                self.stale[at] = True
                self._ends[at] = min(self._ends.get(at, (end, fact)), (end, fact), key=lambda pair: pair[0])

    def _behind_end(self, fact: Fact) -> set[int]:
        heard: set[int] = set()

        def note(message_id: int) -> bool:
            if self._may_hear(message_id):
                heard.add(message_id)
            return message_id in heard

        end_of(fact, self.index.facts, note)
        return heard
