"""What follows from the model's verdicts: a fact ends with the next one in time, whichever was told first."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from datetime import datetime

from core.journal.records import Fact, Lesson
from core.memory.validity import moment_of, settle


@dataclass
class Verdict:
    """On a new fact. Other facts are named by UUID."""

    fact: Fact
    repeats: list[str]
    """Word for word, which needs no model."""
    paraphrases: list[str] = field(default_factory=list)
    contradicts: list[str] = field(default_factory=list)


class Conclusions:
    """Takes a lesson's verdicts in the order in which their facts were said."""

    def __init__(self, known: dict[str, tuple[Fact, datetime]]) -> None:
        self.lesson = Lesson()
        self._known = known
        """The stored facts and the new ones, each with the time at which it was said."""
        self._merged: dict[str, str] = {}

    def restated_by(self, verdict: Verdict) -> Fact | None:
        """The fact that says the same and holds at the new one's time. From any other time, it is a fact of its own."""
        new, said_at = self._known[verdict.fact.uuid]
        holding = []
        for old, old_said in self._facts({*verdict.repeats, *verdict.paraphrases} - set(verdict.contradicts)):
            learned_again = (new.message_id, new.valid_at) == (old.message_id, old.valid_at)
            if learned_again or (moment_of(new, said_at).follows(moment_of(old, old_said)) and _lasts(old, new)):
                holding.append(old)
        return max(holding, key=lambda old: (old.valid_at, old.message_id), default=None)

    def draw(self, verdict: Verdict) -> None:
        new, said_at = verdict.fact, self._known[verdict.fact.uuid][1]
        if old := self.restated_by(verdict):
            self._merged[new.uuid] = old.uuid
            self.lesson.sources.extend((old.uuid, source) for source in new.sources)
            return
        self.lesson.facts.append(new)
        self.lesson.sources.extend((new.uuid, source) for source in new.sources)
        # Of two facts in the same words the later one takes over, so that only one is current.
        rivals = {*verdict.contradicts, *verdict.repeats, *(verdict.paraphrases if new.until else [])}
        for rival in self._facts(rivals):
            if ending := settle(new, said_at, *rival):
                self.lesson.endings.append(ending)
                ended, ended_said = self._known[ending.fact]
                self._known[ending.fact] = (replace(ended, endings=(*ended.endings, ending)), ended_said)

    def _facts(self, uuids: Iterable[str]) -> list[tuple[Fact, datetime]]:
        found = (self._known[uuid] for uuid in sorted({self._merged.get(u, u) for u in uuids} & self._known.keys()))
        return [(fact, said) for fact, said in found if not any(ending.is_correction for ending in fact.endings)]


def _lasts(old: Fact, new: Fact) -> bool:
    """Whether the old fact has not ended when the new one begins, and the new one gives it no other end."""
    if any(ending.at <= new.valid_at for ending in old.endings):
        return False
    return new.until == old.until or (old.until is not None and new.until is None and old.until > new.valid_at)
