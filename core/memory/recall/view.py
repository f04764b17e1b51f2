"""An index as one audience may hear it. Ranking takes every count and link from here, so nothing else can sway it."""

from collections.abc import Collection
from datetime import datetime

import numpy as np

from core.audience import Audience, RoomKind
from core.journal.records import Fact, Kind
from core.memory.provenance.rewording import with_name
from core.memory.recall.ends import Ends
from core.memory.recall.index import FACT, KINDS, Index, Mask, Positions, Scores
from core.memory.recall.query import Memory

_PAUSE_SECONDS = 3600
"""A conversation that runs over midnight with no longer pause keeps its neighbours."""
_ALL_QUESTION = 0.9


class View:
    """It holds until the index changes. A link to nothing is -1."""

    def __init__(
        self,
        index: Index,
        here: Audience,
        user_nodes: Collection[str],
        as_of: datetime | None = None,
        earlier: "View | None" = None,
    ) -> None:
        self.index, self.here, self.as_of = index, here, as_of
        self.size, rows = len(index.entries), index.rows
        heard = index.heard(here)
        self.usable = heard & (rows["time"] <= as_of.timestamp()) if as_of else heard
        self.knows_entity_names = here.kind is RoomKind.DM
        self.ends: Ends = earlier.ends if earlier and earlier._shares_ends(index, here) else Ends(index, heard)
        self.is_fact: Mask = rows["kind"] == FACT
        self.is_reply: Mask = rows["kind"] == KINDS[Kind.REPLY]
        self.is_own: Mask = (rows["kind"] == KINDS[Kind.SAID]) | (rows["kind"] == KINDS[Kind.NOTE])
        self.is_own_question: Mask = (rows["kind"] == KINDS[Kind.SAID]) & (rows["asking"] >= _ALL_QUESTION)
        self.count = int(self.usable.sum())
        mean_terms = float(rows["terms"][self.usable].sum()) / max(self.count, 1)
        self.length: Scores = np.asarray(rows["terms"] / max(mean_terms, 1), np.float32)
        self.origin: Positions = np.where(self.usable[rows["origin"]], rows["origin"], np.arange(self.size))
        self._link_turns()
        self._link_facts([index.entity_numbers[uuid] for uuid in user_nodes if uuid in index.entity_numbers])
        spoke = np.bincount(rows["speaker"][self.usable], minlength=len(index.speakers))
        self.speaker_terms = {number: terms for number, terms in index.speaker_terms.items() if spoke[number]}
        self.name_terms = frozenset[str]().union(*self.speaker_terms.values())

    def holds(self, index: Index, here: Audience, as_of: datetime | None) -> bool:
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
        behind_end = self.ends.behind(ended) if ended else set()
        if isinstance(entry, Fact):
            sources = [self.index.message(source) for source in entry.sources if self.ends.may_hear(source)]
            return Memory(
                id=f"f{entry.id}",
                kind="fact",
                text=with_name(entry, name),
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

    def _shares_ends(self, index: Index, here: Audience) -> bool:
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
        self.sitting_terms = np.bincount(rows["sitting"][self.turns], rows["terms"][self.turns], minlength=1)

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
