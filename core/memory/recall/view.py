"""An index filtered for one audience. Ranking takes all its counts from here, so hidden memories cannot affect it."""

from collections.abc import Collection
from datetime import datetime

import numpy as np

from core.domain.audience import Audience, RoomKind
from core.domain.records import Fact, Message, MessageKind
from core.domain.timeline import fact_end_time
from core.memory.provenance import personalize_fact
from core.memory.recall.index import FACT_CODE, KIND_CODES, Mask, Positions, RecallIndex, Scores
from core.memory.recall.query import Memory


class FactEndings:
    """It holds until a fact is added or changed, whatever the time and however many messages follow."""

    def __init__(self, index: RecallIndex, heard: Mask) -> None:
        self._index, self._heard = index, heard
        self.fact_changes = index.fact_changes
        self.of: dict[int, tuple[datetime, Fact | Message]] = {}
        """By the position of a fact, or of a passage that states it: the fact that ended, or the correction."""
        replaced: list[tuple[int, int]] = []
        for uuid in sorted(index.facts_with_endings):
            fact, at = index.facts[uuid], index.fact_at[uuid]
            if heard[at] and (end := fact_end_time(fact, index.facts, self.may_hear)):
                ended = {at: end}
                # A fact that the same words took over from has not made its messages untrue.
                if untrue := fact_end_time(fact, index.facts, self.may_hear, past_repeats=True):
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

    def source_ids(self, fact: Fact | Message) -> set[int]:
        """The messages from which the fact's end is known."""
        if isinstance(fact, Message):
            return {fact.id}
        heard: set[int] = set()

        def note(message_id: int) -> bool:
            if self.may_hear(message_id):
                heard.add(message_id)
            return message_id in heard

        fact_end_time(fact, self._index.facts, note, past_repeats=True)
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


_PAUSE_SECONDS = 3600
"""A conversation that runs over midnight with no longer pause keeps its neighbours."""
_ALL_QUESTION = 0.9


class AudienceView:
    """It holds until the index changes. A link to nothing is -1."""

    def __init__(
        self,
        index: RecallIndex,
        here: Audience,
        user_nodes: Collection[str],
        as_of: datetime | None = None,
        earlier: "AudienceView | None" = None,
    ) -> None:
        self.index, self.here, self.as_of = index, here, as_of
        self.size, rows = len(index.entries), index.rows
        heard = index.heard(here)
        self.usable = heard & (rows["time"] <= as_of.timestamp()) if as_of else heard
        self.knows_entity_names = here.kind is RoomKind.DM
        self.ends: FactEndings = (
            earlier.ends if earlier and earlier._shares_ends(index, here) else FactEndings(index, heard)
        )
        self.is_fact: Mask = rows["kind"] == FACT_CODE
        self.is_reply: Mask = rows["kind"] == KIND_CODES[MessageKind.REPLY]
        self.is_own: Mask = (rows["kind"] == KIND_CODES[MessageKind.SAID]) | (
            rows["kind"] == KIND_CODES[MessageKind.NOTE]
        )
        self.is_own_question: Mask = (rows["kind"] == KIND_CODES[MessageKind.SAID]) & (rows["asking"] >= _ALL_QUESTION)
        self.count = int(self.usable.sum())
        mean_terms = float(rows["terms"][self.usable].sum()) / max(self.count, 1)
        self.length: Scores = np.asarray(rows["terms"] / max(mean_terms, 1), np.float32)
        self.origin: Positions = np.where(self.usable[rows["origin"]], rows["origin"], np.arange(self.size))
        self._link_turns()
        self._link_facts([index.entity_numbers[uuid] for uuid in user_nodes if uuid in index.entity_numbers])
        spoke = np.bincount(rows["speaker"][self.usable], minlength=len(index.speakers))
        self.speaker_terms = {number: terms for number, terms in index.speaker_terms.items() if spoke[number]}
        self.name_terms = frozenset[str]().union(*self.speaker_terms.values())

    def holds(self, index: RecallIndex, here: Audience, as_of: datetime | None) -> bool:
        return self._shares_ends(index, here) and (self.size, self.as_of) == (len(index.entries), as_of)

    def stale(self, moment: datetime) -> Mask:
        """Facts that have ended, and the messages that stated them."""
        found = np.zeros(self.size, np.bool_)
        found[self.ends.positions] = self.ends.times <= moment.timestamp()
        return found

    def memory(self, at: int, name: str, moment: datetime) -> Memory:
        """The whole entry at a position. `name` takes the place of the word by which facts call their person."""
        entry = self.index.entries[at]
        end, ended = self.ends.of.get(at, (None, None))
        if end and end > moment and not isinstance(entry, Fact):
            end = ended = None
        behind_end = self.ends.source_ids(ended) if ended else set()
        if isinstance(entry, Fact):
            sources = [self.index.message(source) for source in entry.sources if self.ends.may_hear(source)]
            return Memory(
                id=f"f{entry.id}",
                kind="fact",
                text=personalize_fact(entry, name),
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

    def _shares_ends(self, index: RecallIndex, here: Audience) -> bool:
        return self.index is index and (self.here, self.ends.fact_changes) == (here, index.fact_changes)

    def _link_turns(self) -> None:
        rows = self.index.rows
        self.turns: Positions = np.flatnonzero(self.usable & ~self.is_fact)
        order = self.turns[np.argsort(rows["conversation"][self.turns], kind="stable")]
        a, b = order[:-1], order[1:]
        together = (rows["sitting"][a] == rows["sitting"][b]) | (
            abs(rows["time"][b] - rows["time"][a]) < _PAUSE_SECONDS
        )
        together &= rows["conversation"][a] == rows["conversation"][b]
        a, b = a[together], b[together]
        # One place longer than the index, so that a step from -1 leads to -1.
        self.previous, self.next = np.full((2, self.size + 1), -1, np.intp)
        self.previous[b], self.next[a] = a, b
        self.answers = np.zeros(self.size, np.bool_)
        """The turns that follow another's question, and the bot's replies."""
        other_voice = (rows["speaker"][a] != rows["speaker"][b]) | (self.is_reply[a] != self.is_reply[b])
        self.answers[b] = other_voice & ((rows["asking"][a] > 0) | self.is_reply[b])
        self.session_lengths = np.bincount(rows["sitting"][self.turns], rows["terms"][self.turns], minlength=1)

    def _link_facts(self, users: list[int]) -> None:
        rows = self.index.rows
        self.facts: Positions = np.flatnonzero(self.usable & self.is_fact)
        self.entities: Positions = np.stack([rows["subject"][self.facts], rows["object"][self.facts]])
        """The two entities of each of `facts`."""
        self.degree = np.bincount(self.entities.ravel(), minlength=len(self.index.entity_numbers))
        self.is_user = np.zeros(len(self.degree), np.bool_)
        self.is_user[users] = True
        at_user = self.is_user[self.entities].any(axis=0)
        beside_user = np.zeros_like(self.is_user)
        beside_user[self.entities[:, at_user]] = True
        self.nearness = np.zeros(self.size, np.float32)
        """1 for a fact of the user node, a half for a fact of one of its neighbours."""
        self.nearness[self.facts] = np.where(at_user, 1, 0.5 * beside_user[self.entities].any(axis=0))
        self.about_user = self.is_own.copy()
        self.about_user[self.facts] = self.is_user[self.entities[0]]
        facts, sources = (np.array(positions, np.intp) for positions in self.index.stated)
        both = self.usable[facts] & self.usable[sources]
        self.stated = (facts[both], sources[both])
