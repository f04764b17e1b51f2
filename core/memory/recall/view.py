"""An index filtered for one audience.

Ranking takes all its statistics from the view, so memories that the audience may not see cannot affect a score.
"""

from collections.abc import Collection
from datetime import datetime
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from core.domain.audience import Audience, RoomKind
from core.domain.memories import Memory
from core.domain.records import Fact, FactKind, MessageKind, personalize_fact
from core.memory.recall.endings import End, FactEndings
from core.memory.recall.index import FACT_CODE, KIND_CODES, Mask, Positions, RecallIndex, Scores

_MAX_PAUSE_SECONDS = 3600
"""Turns on either side of midnight are still neighbours if the pause between them is shorter than this."""
MIN_QUESTION_RATIO = 0.9
"""A message with at least this share of questions counts as nothing but a question."""
_MAX_ENDED_FACTS = 5


class AudienceView:
    """The masks, links and statistics of the entries that one audience may see.

    A view stays valid until the index changes. In arrays of positions, -1 means that there is no such entry.
    """

    def __init__(
        self,
        index: RecallIndex,
        audience: Audience,
        user_nodes: Collection[str],
        as_of: datetime | None = None,
        previous_view: "AudienceView | None" = None,
    ) -> None:
        self.index, self.audience, self.as_of = index, audience, as_of
        self.size, rows = len(index.entries), index.rows
        visible = index.audience_mask(audience)
        self.usable = visible & (rows["time"] <= as_of.timestamp()) if as_of else visible
        """The entries that the audience may see, leaving out those dated after `as_of`."""
        if index.sample:
            self.usable = self.usable & ~index.message_mask(index.sample.supporting)[rows["first"]]
        self.knows_entity_names = audience.kind is RoomKind.DM
        self.endings: FactEndings = (
            previous_view.endings
            if previous_view and previous_view._can_share_endings(index, audience)
            else FactEndings(index, visible)
        )
        self.is_fact: Mask = rows["kind"] == FACT_CODE
        self.is_reply: Mask = rows["kind"] == KIND_CODES[MessageKind.REPLY]
        is_said = rows["kind"] == KIND_CODES[MessageKind.SAID]
        self.is_own: Mask = is_said | (rows["kind"] == KIND_CODES[MessageKind.NOTE])
        self.is_own_question: Mask = is_said & (rows["question_ratio"] >= MIN_QUESTION_RATIO)
        self._loaded_count = int(np.count_nonzero(self.usable))
        self.count = max(self._loaded_count, index.sample.count if index.sample else 0)
        self.origin: Positions = np.where(self.usable[rows["origin"]], rows["origin"], np.arange(self.size))
        self._link_turns()
        self._link_facts([index.entity_numbers[uuid] for uuid in user_nodes if uuid in index.entity_numbers])
        speakers = set(rows["speaker"][self.usable].tolist())
        self.speaker_terms = {number: terms for number, terms in index.speaker_terms.items() if number in speakers}
        self.name_terms = frozenset[str]().union(*self.speaker_terms.values())

    @cached_property
    def relative_length(self) -> Scores:
        """Each entry's number of terms, divided by the mean."""
        terms = self.index.rows["terms"]
        mean = float(terms[self.usable].sum()) / max(self._loaded_count, 1)
        return np.asarray(terms / max(mean, 1), np.float32)

    @cached_property
    def session_lengths(self) -> NDArray[np.number]:
        """The number of terms in each session."""
        return np.bincount(self.index.rows["session"][self.turns], self.index.rows["terms"][self.turns], minlength=1)

    @cached_property
    def is_answer(self) -> Mask:
        """The turns that follow another speaker's question, and the bot's replies."""
        rows, later = self.index.rows, np.flatnonzero(self.previous >= 0)
        earlier = self.previous[later]
        speaker_changed = rows["speaker"][earlier] != rows["speaker"][later]
        speaker_changed |= self.is_reply[earlier] != self.is_reply[later]
        is_answer = np.zeros(self.size, np.bool_)
        is_answer[later] = speaker_changed & ((rows["question_ratio"][earlier] > 0) | self.is_reply[later])
        return is_answer

    def is_valid_for(self, index: RecallIndex, audience: Audience, as_of: datetime | None) -> bool:
        return self._can_share_endings(index, audience) and (self.size, self.as_of) == (len(index.entries), as_of)

    def total_frequency(self, term: str, frequency: int) -> int:
        """Return how many entries of the whole memory have a term, which `frequency` of those in the view have."""
        if self.index.sample is None:
            return frequency
        return self.index.sample.frequencies.get(term, frequency * self.count // self._loaded_count)

    def outdated_mask(self, moment: datetime, *, partly: bool = False) -> Mask:
        """Return the facts that had ended by that moment, and the messages of which no fact still held.

        With `partly`, return instead the messages of which any fact had ended.
        """
        outdated = np.zeros(self.size, np.bool_)
        outdated.put(self.endings.untrue_at(moment, partly=partly), True)
        return outdated

    def memory(self, position: int, user_name: str, moment: datetime) -> Memory:
        """Return the whole entry at a position. In a fact, `user_name` replaces the label of the user node."""
        entry, end = self.index.entries[position], self.endings.by_position.get(position)
        if isinstance(entry, Fact):
            return self._fact_memory(entry, end, user_name)
        if end and end.untrue_from > moment.timestamp():
            end = None
        ends = self.endings.by_message.get(entry.id, {})
        ended = [fact for fact, fact_end in ends.items() if fact_end.untrue_from <= moment.timestamp()]
        ended.sort(key=lambda fact: (abs(self.origin[fact] - position), fact))
        ended_facts = tuple(self.memory(fact, user_name, moment) for fact in ended[:_MAX_ENDED_FACTS])
        drew_on = frozenset({entry.id, *self.endings.source_ids(end)}).union(*(fact.drew_on for fact in ended_facts))
        # The facts of an outdated message are named only if they ended for different reasons.
        if end and all(fact.end_reason == end.reason for fact in ended_facts):
            ended_facts = ()
        return Memory(
            id=f"m{entry.id}",
            kind=entry.kind,
            text=entry.text,
            time=entry.said_at,
            speaker=entry.speaker,
            sources=(entry.source_id or f"m{entry.id}",),
            drew_on=drew_on,
            end=end.time if end else None,
            end_reason=end.reason if end else "",
            ended_facts=ended_facts,
            is_plan=bool(end and isinstance(end.cause, Fact) and end.cause.kind is FactKind.PLAN),
            is_kept_file=entry.is_kept_file,
        )

    def _fact_memory(self, fact: Fact, end: End | None, user_name: str) -> Memory:
        sources = [self.index.message(source) for source in fact.sources if self.endings.is_visible(source)]
        return Memory(
            id=f"f{fact.id}",
            kind="fact",
            text=personalize_fact(fact, user_name),
            time=fact.valid_at,
            speaker="",
            sources=tuple(source.source_id or f"m{source.id}" for source in sources),
            drew_on=frozenset({fact.message_id, *self.endings.source_ids(end)}),
            end=end.time if end else None,
            end_reason=end.reason if end else "",
            is_plan=fact.kind is FactKind.PLAN,
        )

    def _can_share_endings(self, index: RecallIndex, audience: Audience) -> bool:
        return self.index is index and (self.audience, self.endings.fact_changes) == (audience, index.fact_changes)

    def _link_turns(self) -> None:
        """Link each passage to its neighbours in its conversation."""
        rows = self.index.rows
        self.turns: Positions = np.flatnonzero(self.usable & ~self.is_fact)
        keys = ["time", "conversation"] if self.index.is_of_rooms else ["conversation"]
        order = self.turns[np.lexsort([rows[key][self.turns] for key in keys])]
        earlier, later = order[:-1], order[1:]
        adjacent = rows["session"][earlier] == rows["session"][later]
        adjacent |= abs(rows["time"][later] - rows["time"][earlier]) < _MAX_PAUSE_SECONDS
        adjacent &= rows["conversation"][earlier] == rows["conversation"][later]
        if sample := self.index.sample:
            knows_previous = np.append(self.index.message_mask(sample.continuing) | (rows["start"] > 0), True)
            adjacent &= knows_previous[later]
        earlier, later = earlier[adjacent], later[adjacent]
        # One element longer than the index, so that following a link from -1 gives -1 again.
        self.previous, self.next = np.full((2, self.size + 1), -1, np.intp)
        self.previous[later], self.next[earlier] = earlier, later
        self.opens_conversation = self.previous[self.previous] < 0
        """The first two turns of each conversation, and those after a long pause."""
        if sample:
            self.opens_conversation &= knows_previous & knows_previous[self.previous]

    def _link_facts(self, users: list[int]) -> None:
        """Link each fact to its entities and its source passages, and find the facts near the user node."""
        rows = self.index.rows
        self.facts: Positions = np.flatnonzero(self.usable & self.is_fact)
        self.entities: Positions = np.array([rows["subject"][self.facts], rows["object"][self.facts]])
        """The subjects and the objects of `facts`, as two rows."""
        self.degree = np.bincount(self.entities.ravel(), minlength=len(self.index.entity_numbers))
        self.is_user = np.zeros(len(self.degree), np.bool_)
        self.user_proximity = np.zeros(self.size, np.float32)
        """1 for a fact about the user node, 0.5 for a fact about one of its neighbours, and otherwise 0."""
        self.about_user = self.is_own.copy()
        self.fact_sources = (self.facts, self.facts)
        """Two parallel arrays of positions: a fact, and a passage that states it."""
        if not len(self.facts):
            return
        self.is_user[users] = True
        touches_user = self.is_user[self.entities].any(axis=0)
        is_user_neighbour = np.zeros_like(self.is_user)
        is_user_neighbour[self.entities[:, touches_user]] = True
        self.user_proximity[self.facts] = np.where(touches_user, 1, 0.5 * is_user_neighbour[self.entities].any(axis=0))
        self.about_user[self.facts] = self.is_user[self.entities[0]]
        facts, sources = (np.array(positions, np.intp) for positions in self.index.fact_sources)
        both = self.usable[facts] & self.usable[sources]
        self.fact_sources = (facts[both], sources[both])
