"""An index filtered for one audience.

Ranking takes all its statistics from the view, so memories that the audience may not see cannot affect a score.
"""

from collections.abc import Collection
from datetime import datetime

import numpy as np

from core.domain.audience import Audience, RoomKind
from core.domain.memories import Memory
from core.domain.records import EndReason, Fact, FactKind, Message, MessageKind, personalize_fact
from core.domain.timeline import fact_end_time
from core.memory.recall.index import FACT_CODE, KIND_CODES, Mask, Positions, RecallIndex, Scores

_MAX_PAUSE_SECONDS = 3600
"""Turns on either side of midnight are still neighbours if the pause between them is shorter than this."""
_MIN_QUESTION_RATIO = 0.9
"""A message with at least this share of questions counts as nothing but a question."""


class FactEndings:
    """When facts ended and messages became outdated, as far as one audience may know.

    The result stays valid until a fact is added or changed, whatever the time and however many messages follow.
    """

    def __init__(self, index: RecallIndex, visible: Mask) -> None:
        self._index, self._visible = index, visible
        self.fact_changes = index.fact_changes
        self.by_position: dict[int, tuple[datetime, Fact | Message]] = {}
        """For an ended fact or an outdated passage: the time, and the fact that ended or the correcting note."""
        pairs: list[tuple[int, int]] = []
        for uuid in sorted(index.facts_with_endings):
            fact, position = index.facts[uuid], index.fact_positions[uuid]
            if visible[position] and (end := fact_end_time(fact, index.facts, self.is_visible)):
                end_times = {position: end}
                # A fact that was only superseded by a repeat of itself leaves its source messages true.
                if untrue_since := fact_end_time(fact, index.facts, self.is_visible, past_repeats=True):
                    end_times |= dict.fromkeys(self._outdated_passages(fact, untrue_since), untrue_since)
                for ended, time in end_times.items():
                    if ended not in self.by_position or time < self.by_position[ended][0]:
                        self.by_position[ended] = (time, fact)
                pairs += [(old, new) for new in self._successors(fact) for old in end_times]
        for message in index.corrected:
            if message.corrected_by_id in index.message_positions and self.is_visible(message.corrected_by_id):
                note = index.message(message.corrected_by_id)
                corrected = index.passages_of(index.message_positions[message.id])
                self.by_position |= dict.fromkeys(corrected, (note.said_at, note))
                pairs += [(old, index.message_positions[note.id]) for old in corrected]
        self.positions = np.fromiter(self.by_position, np.intp)
        self.times = np.array([end.timestamp() for end, _ in self.by_position.values()])
        self.replaced, self.replacements = np.array(pairs, np.intp).reshape(-1, 2).T
        """Parallel arrays of positions: an ended entry, and the entry that replaces it."""

    def is_visible(self, message_id: int) -> bool:
        return bool(self._visible[self._index.message_positions[message_id]])

    def source_ids(self, cause: Fact | Message) -> set[int]:
        """Return the ids of the messages that show when a fact ended, or the id of a correcting note."""
        if isinstance(cause, Message):
            return {cause.id}
        message_ids: set[int] = set()

        def record_if_visible(message_id: int) -> bool:
            if self.is_visible(message_id):
                message_ids.add(message_id)
            return message_id in message_ids

        fact_end_time(cause, self._index.facts, record_if_visible, past_repeats=True)
        return message_ids

    def _outdated_passages(self, fact: Fact, end: datetime) -> list[int]:
        """Return the positions of the visible source passages that the fact's end makes outdated."""
        positions: list[int] = []
        for source in filter(self.is_visible, fact.sources):
            said_at = self._index.message(source).said_at
            # "I lived in Paris until 2015" was said after its fact ended, so the message is not outdated.
            if said_at < end or (said_at == end and fact.endings):
                positions += self._index.passages_of(self._index.message_positions[source])
        return positions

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
        self.is_own_question: Mask = is_said & (rows["question_ratio"] >= _MIN_QUESTION_RATIO)
        self.count = int(self.usable.sum())
        mean_terms = float(rows["terms"][self.usable].sum()) / max(self.count, 1)
        self.relative_length: Scores = np.asarray(rows["terms"] / max(mean_terms, 1), np.float32)
        self.origin: Positions = np.where(self.usable[rows["origin"]], rows["origin"], np.arange(self.size))
        self._link_turns()
        self._link_facts([index.entity_numbers[uuid] for uuid in user_nodes if uuid in index.entity_numbers])
        entry_counts = np.bincount(rows["speaker"][self.usable], minlength=len(index.speakers))
        self.speaker_terms = {number: terms for number, terms in index.speaker_terms.items() if entry_counts[number]}
        self.name_terms = frozenset[str]().union(*self.speaker_terms.values())

    def is_valid_for(self, index: RecallIndex, audience: Audience, as_of: datetime | None) -> bool:
        return self._can_share_endings(index, audience) and (self.size, self.as_of) == (len(index.entries), as_of)

    def outdated_mask(self, moment: datetime) -> Mask:
        """Return the facts that had ended by that moment, and the messages that stated them."""
        outdated = np.zeros(self.size, np.bool_)
        outdated[self.endings.positions] = self.endings.times <= moment.timestamp()
        return outdated

    def memory(self, position: int, user_name: str, moment: datetime) -> Memory:
        """Return the whole entry at a position. In a fact, `user_name` replaces the label of the user node."""
        entry = self.index.entries[position]
        end, cause = self.endings.by_position.get(position, (None, None))
        if end and end > moment and not isinstance(entry, Fact):
            end = cause = None
        ending_sources = self.endings.source_ids(cause) if cause else set()
        if isinstance(entry, Fact):
            sources = [self.index.message(source) for source in entry.sources if self.endings.is_visible(source)]
            return Memory(
                id=f"f{entry.id}",
                kind="fact",
                text=personalize_fact(entry, user_name),
                time=entry.valid_at,
                speaker="",
                sources=tuple(source.source_id or f"m{source.id}" for source in sources),
                drew_on=frozenset({entry.message_id, *ending_sources}),
                end=end,
                end_reason=next(
                    (e.reason for e in entry.endings if e.at == end and e.message_id in ending_sources), None
                ),
                is_plan=entry.kind is FactKind.PLAN,
            )
        return Memory(
            id=f"m{entry.id}",
            kind=entry.kind,
            text=entry.text,
            time=entry.said_at,
            speaker=entry.speaker,
            sources=(entry.source_id or f"m{entry.id}",),
            drew_on=frozenset({entry.id, *ending_sources}),
            end=end,
            end_reason=EndReason.WRONG if isinstance(cause, Message) else None,
        )

    def _can_share_endings(self, index: RecallIndex, audience: Audience) -> bool:
        return self.index is index and (self.audience, self.endings.fact_changes) == (audience, index.fact_changes)

    def _link_turns(self) -> None:
        """Link each passage to its neighbours in its conversation, and measure the sessions."""
        rows = self.index.rows
        self.turns: Positions = np.flatnonzero(self.usable & ~self.is_fact)
        order = self.turns[np.argsort(rows["conversation"][self.turns], kind="stable")]
        earlier, later = order[:-1], order[1:]
        adjacent = rows["session"][earlier] == rows["session"][later]
        adjacent |= abs(rows["time"][later] - rows["time"][earlier]) < _MAX_PAUSE_SECONDS
        adjacent &= rows["conversation"][earlier] == rows["conversation"][later]
        earlier, later = earlier[adjacent], later[adjacent]
        # One element longer than the index, so that following a link from -1 gives -1 again.
        self.previous, self.next = np.full((2, self.size + 1), -1, np.intp)
        self.previous[later], self.next[earlier] = earlier, later
        self.is_answer = np.zeros(self.size, np.bool_)
        """The turns that follow another speaker's question, and the bot's replies."""
        speaker_changed = rows["speaker"][earlier] != rows["speaker"][later]
        speaker_changed |= self.is_reply[earlier] != self.is_reply[later]
        self.is_answer[later] = speaker_changed & ((rows["question_ratio"][earlier] > 0) | self.is_reply[later])
        self.session_lengths = np.bincount(rows["session"][self.turns], rows["terms"][self.turns], minlength=1)

    def _link_facts(self, users: list[int]) -> None:
        """Link each fact to its entities and its source passages, and find the facts near the user node."""
        rows = self.index.rows
        self.facts: Positions = np.flatnonzero(self.usable & self.is_fact)
        self.entities: Positions = np.stack([rows["subject"][self.facts], rows["object"][self.facts]])
        """The subjects and the objects of `facts`, as two rows."""
        self.degree = np.bincount(self.entities.ravel(), minlength=len(self.index.entity_numbers))
        self.is_user = np.zeros(len(self.degree), np.bool_)
        self.is_user[users] = True
        touches_user = self.is_user[self.entities].any(axis=0)
        is_user_neighbour = np.zeros_like(self.is_user)
        is_user_neighbour[self.entities[:, touches_user]] = True
        self.user_proximity = np.zeros(self.size, np.float32)
        """1 for a fact about the user node, 0.5 for a fact about one of its neighbours, and otherwise 0."""
        self.user_proximity[self.facts] = np.where(touches_user, 1, 0.5 * is_user_neighbour[self.entities].any(axis=0))
        self.about_user = self.is_own.copy()
        self.about_user[self.facts] = self.is_user[self.entities[0]]
        facts, sources = (np.array(positions, np.intp) for positions in self.index.fact_sources)
        both = self.usable[facts] & self.usable[sources]
        self.fact_sources = (facts[both], sources[both])
