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
    since: datetime | None = None
    """The earlier time that the words speak of, if any."""
    is_disputed: bool = False
    """Whether the person had named a home between `since` and `time`. The move is then certain only from `time`."""

    @property
    def start(self):
        return self.since if self.since and not self.is_disputed else self.time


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
    _ever_told: list[Move] = field(default_factory=list)

    def tell(self, move):
        for other in self._ever_told:
            earlier, later = (other, move) if other.time <= move.time else (move, other)
            later.is_disputed |= bool(later.since and later.since <= earlier.time)
        self._ever_told.append(move)
        self.moves.append(move)
        self._may_end_restored(move)

    def erase(self, move):
        self.moves.remove(move)
        # A message that restated the erased one is learned again, as if it were told now.
        for other in self.moves:
            if other.town == move.town:
                self._may_end_restored(other)
        for each in self.restored:
            if each.town == move.town and each.start in (move.time, move.since):
                each.surely_until = each.start
        self.restored = [each for each in self.restored if (each.town, each.start) in self.starts]

    @property
    def starts(self):
        """Each town with each time from which a fact about it may hold."""
        return {(move.town, time) for move in self.moves for time in (move.time, move.since) if time}

    def restore(self, town, start):
        self.restored.append(Restored(town, start))

    def _may_end_restored(self, move):
        for each in self.restored:
            if move.time >= each.start:
                each.surely_until = min(each.surely_until, move.since or move.time)

    def last_move(self, time):
        """Of the moves that had taken place, the one that was said last counts, and then the one that arrived last."""
        earlier = sorted((move for move in self.moves if move.start <= time), key=lambda move: move.time)
        return earlier[-1] if earlier else None

    def allows(self, towns, time):
        """Whether these may be all of the person's homes at that time."""
        last = self.last_move(time)
        home = last and last.town
        restored = [each for each in self.restored if each.start <= time]
        claims = [move for move in self.moves if move.since and move.since <= time < move.start]
        is_certain = last and not any(move.since > last.time for move in claims)
        required = {each.town for each in restored if time < each.surely_until} | ({home} if is_certain else set())
        possible = {home, *(each.town for each in [*restored, *claims])}
        # Naming a restored home again says nothing new, so it need not end the other.
        says_nothing_new = home in {each.town for each in restored}
        return required <= towns and bool(towns or not home) and (says_nothing_new or towns <= possible)

    @property
    def has_a_return(self):
        homes = [town for town, _ in groupby(move.town for move in sorted(self.moves, key=lambda move: move.time))]
        return len(homes) > len(set(homes))

    @property
    def has_equal_times(self):
        return len({(move.time, move.town) for move in self.moves}) > len({move.time for move in self.moves})
