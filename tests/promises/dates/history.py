"""A simple model of what was true when: a sorted list of moves. It imports nothing of Whilom's."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import groupby

NEVER = datetime.max.replace(tzinfo=UTC)


@dataclass(eq=False)
class Move:
    town: str
    time: datetime
    words: str


@dataclass
class Restored:
    """The person said that this home still holds, beside the others."""

    town: str
    start: datetime
    surely_until: datetime = NEVER
    """The manual does not say which later move ends it again, so it is only required up to the first that could."""


@dataclass
class History:
    moves: list[Move] = field(default_factory=list)
    """In the order in which they were told."""
    restored: list[Restored] = field(default_factory=list)

    def tell(self, move):
        self.moves.append(move)
        self._may_end_restored(move)

    def erase(self, move):
        self.moves.remove(move)
        # A message that restated the erased one is learned again, as if it were told now.
        for other in self.moves:
            if other.town == move.town:
                self._may_end_restored(other)
        for each in self.restored:
            if (each.town, each.start) == (move.town, move.time):
                each.surely_until = each.start
        left = {(other.town, other.time) for other in self.moves}
        self.restored = [each for each in self.restored if (each.town, each.start) in left]

    def restore(self, town, start):
        self.restored.append(Restored(town, start))

    def _may_end_restored(self, move):
        for each in self.restored:
            if move.time >= each.start:
                each.surely_until = min(each.surely_until, move.time)

    def home_at(self, time):
        """Of two moves at one time, the one that was told later counts."""
        earlier = sorted((move for move in self.moves if move.time <= time), key=lambda move: move.time)
        return earlier[-1].town if earlier else None

    def allows(self, towns, time):
        """Whether these may be all of the person's homes at that time."""
        home = self.home_at(time)
        restored = [each for each in self.restored if each.start <= time]
        required = {home, *(each.town for each in restored if time < each.surely_until)} - {None}
        # Naming a restored home again says nothing new, so it need not end the other.
        says_nothing_new = home in {each.town for each in restored}
        return required <= towns and (says_nothing_new or towns <= required | {each.town for each in restored})

    @property
    def has_a_return(self):
        homes = [town for town, _ in groupby(move.town for move in sorted(self.moves, key=lambda move: move.time))]
        return len(homes) > len(set(homes))

    @property
    def has_equal_times(self):
        return len({(move.time, move.town) for move in self.moves}) > len({move.time for move in self.moves})
