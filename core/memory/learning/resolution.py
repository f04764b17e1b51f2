"""Decide which of the facts and endings that the extraction model proposes are stored, and with which dates."""

import uuid
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from core.domain.clock import local, now
from core.domain.records import Ending, EndReason, Entity, ExtractionResult, Fact, FactKind, Message, MessageKind
from core.domain.text import printable_line
from core.domain.timeline import Span, change_time, has_same_words, parse_span
from core.memory.learning import grounding
from core.memory.learning.entities import EntityResolver, clean_name
from core.memory.learning.grounding import GroundedProposal
from core.memory.learning.known_facts import KnownFact
from core.memory.learning.ontology import Ontology
from core.memory.learning.prompts import Endings, Excerpt, Proposal, ProposedEnding, ProposedFact

UNDATED_PLAN_LIFETIME = timedelta(days=180)
_MAX_FACT_CHARS = 1000
_DEFAULT_RELATION = "RELATES_TO"


class Resolver:
    """Builds one `ExtractionResult` from the proposals for some messages, which are applied oldest first."""

    def __init__(self, ontology: Ontology, user: Entity, turns: Sequence[Message]) -> None:
        self._ontology = ontology
        self._entities = EntityResolver(ontology, user, turns)
        self._repeated_at = defaultdict[str, list[datetime]](list)
        self._added: dict[str, KnownFact] = {}
        self._stated_starts: dict[str, Span | None] = {}
        self._delayed_starts: dict[str, datetime] = {}
        self._sources: list[tuple[str, int]] = []
        self._endings: list[Ending] = []

    @property
    def added(self) -> list[KnownFact]:
        return list(self._added.values())

    def has_ended(self, known: KnownFact, time: datetime) -> bool:
        """Whether one of the proposals has ended the fact by that time."""
        return any(ending.fact == known.fact.uuid and ending.at <= time for ending in self._endings)

    def copied_terms(self) -> set[str]:
        """Return the distinctive terms of the new facts that did not come from their own messages."""
        return {term for known in self.added for term in known.copied_terms}

    def result(self, read: Iterable[int]) -> ExtractionResult:
        facts = [known.fact for known in self.added]
        used = {entity for fact in facts for entity in (fact.subject, fact.object)}
        entities = [entity for entity in self._entities.resolved.values() if entity.uuid in used]
        return ExtractionResult(entities, facts, self._sources, self._endings, frozenset(read))

    def apply(
        self, proposal: Proposal, excerpt: Excerpt, shown: Mapping[str, KnownFact], stored: Iterable[Entity]
    ) -> GroundedProposal:
        """Apply the part of a proposal that has a basis in the messages, and return that part.

        `shown` has the facts by the ids that the model saw, and `stored` the entities whose names it used.
        """
        proposal = grounding.grounded(proposal, excerpt, shown)
        self._entities.prepare(stored, proposal.entities)
        by_id = dict(shown)
        for number, message in excerpt.new.items():
            for item in proposal.add:
                known = self._add(item, message, shown.values()) if item.message == number else None
                if known and item.id and item.id not in shown:
                    by_id[item.id] = known
            for proposed in proposal.end:
                if proposed.message == number:
                    self._apply_ending(proposed, message, by_id, is_hidden=False)
            self._close_gaps(message)
        return proposal

    def apply_private_endings(
        self, answer: Endings, excerpt: Excerpt, hidden: Mapping[str, KnownFact], added: Mapping[str, KnownFact]
    ) -> None:
        """Take only ids and reasons from an answer that has seen private facts, and leave the new facts as they are."""
        undated = Proposal(end=[item.model_copy(update={"at": ""}) for item in answer.end])
        by_id = {**added, **hidden}
        for item in grounding.grounded(undated, excerpt, by_id).end:
            self._apply_ending(item, excerpt.new[item.message], by_id, is_hidden=True)

    def replace_private_repeats(self, hidden: Iterable[KnownFact]) -> None:
        """Let each new fact take the place of a more private one with the same words, so that only one is current."""
        for old in hidden:
            for new in self.added:
                if has_same_words(old.fact.text, new.fact.text) and _is_later(new.source, old.source):
                    self._end(old, new, new.source, is_hidden=True)
                    break

    def _add(self, item: ProposedFact, message: Message, shown: Iterable[KnownFact]) -> KnownFact | None:
        """Add the fact, or if it only repeats one that holds, add the message to that one's sources and return it."""
        text = printable_line(item.text, _MAX_FACT_CHARS)
        if not (text and self._may_state(message, item)):
            return None
        repeats = [known for known in [*shown, *self.added] if has_same_words(known.fact.text, text)]
        for known in repeats:
            if known.source.id == message.id or self._holds_at(known, message):
                self._sources.append((known.fact.uuid, message.id))
                self._repeated_at[known.fact.uuid].append(message.said_at)
                return known
        new = self._create(item, text, message)
        # Of two facts with the same words, only the one that was said later is current.
        for known in repeats:
            if _is_later(known.source, message):
                self._end_by_later(new, known)
            elif known.fact.endings:  # The room may not have heard of its ending.
                self._end(known, new, message)
        return new

    def _may_state(self, message: Message, item: ProposedFact) -> bool:
        """Only the person's own words give an instruction, and a third party's words state nothing about the person."""
        if item.kind is FactKind.INSTRUCTION:
            return message.kind in (MessageKind.SAID, MessageKind.NOTE)
        return not (message.kind is MessageKind.HEARD and self._entities.is_user(item.subject))

    def _create(self, item: ProposedFact, text: str, message: Message) -> KnownFact:
        subject = self._entities.resolve(item.subject, message)
        target = self._entities.resolve(item.object, message) if clean_name(item.object) else subject
        relation = self._ontology.relation_name(clean_name(item.relation)) or _DEFAULT_RELATION
        valid_at, until = _lifetime(item, message)
        fact = Fact(
            uuid=str(uuid.uuid4()),
            message_id=message.id,
            subject=subject.uuid,
            relation=relation,
            object=target.uuid,
            text=text,
            attributes=self._ontology.relation_attributes(relation, item.fields),
            valid_at=valid_at,
            until=until,
            learned_at=now(),
            kind=item.kind,
            core=item.core and item.kind is FactKind.STATE,
            sources=(message.id,),
        )
        self._added[fact.uuid] = KnownFact(fact, message, [subject, target])
        self._stated_starts[fact.uuid] = parse_span(item.since, message)
        self._sources.append((fact.uuid, message.id))
        return self._added[fact.uuid]

    def _holds_at(self, known: KnownFact, message: Message) -> bool:
        has_ended = self.has_ended(known, message.said_at) or known.fact.stops_by(message.said_at)
        return _is_later(message, known.source) and not has_ended

    def _last_said(self, known: KnownFact, until: datetime) -> datetime:
        """Return when the person had last said a fact by that time, and so when it was last known to be true."""
        repeats = (*known.repeated_at, *self._repeated_at[known.fact.uuid])
        return max([known.source.said_at, *(at for at in repeats if at <= until)])

    def _states(self, message: Message, known: KnownFact) -> bool:
        return known.source.id == message.id or (known.fact.uuid, message.id) in self._sources

    def _apply_ending(
        self, item: ProposedEnding, message: Message, by_id: Mapping[str, KnownFact], *, is_hidden: bool
    ) -> None:
        """Of two facts that conflict, the one that was said later ends the other, whichever way the model has it."""
        ended, by = by_id.get(item.id), by_id.get(item.by)
        if ended is None:
            return
        successor = by if by and self._states(message, by) else None
        if self._states(message, ended):
            if by and _is_later(by.source, message):
                self._end_by_later(ended, by)
        elif _is_later(message, ended.source):
            when = parse_span(item.at, message)
            if successor and successor.fact.kind is not FactKind.PLAN:
                when = self._stated_starts.get(successor.fact.uuid) or when
            self._end(ended, successor, message, item.why, when, is_hidden=is_hidden)
        elif successor:
            self._end_by_later(successor, ended)

    def _end_by_later(self, old: KnownFact, later: KnownFact) -> None:
        self._end(old, later, later.source, when=Span(later.fact.valid_at, later.fact.valid_at))

    def _end(
        self,
        old: KnownFact,
        successor: KnownFact | None,
        message: Message,
        reason: EndReason = EndReason.CHANGED,
        when: Span | None = None,
        *,
        is_hidden: bool = False,
    ) -> None:
        """Record an ending. `is_hidden` means that the message's room may not hear the old fact, or see its dates."""
        fact = old.fact
        is_duplicate = any((ending.fact, ending.message_id) == (fact.uuid, message.id) for ending in self._endings)
        if is_duplicate or (message.kind is MessageKind.HEARD and fact.subject == self._entities.user.uuid):
            return
        at = change_time(when, self._last_said(old, message.said_at), message.said_at)
        if reason is not EndReason.CHANGED or fact.kind is FactKind.PLAN:
            at = min(at, message.said_at)
        if successor and successor.source.id == message.id and reason is EndReason.CHANGED and not is_hidden:
            self._delay_start(successor.fact.uuid, at)
        # A fact that is called off before its start would otherwise stay current until that start.
        is_before_start = old.source.said_at <= message.said_at < fact.valid_at and at <= fact.valid_at
        is_repeat = successor and has_same_words(successor.fact.text, fact.text)
        if is_before_start and reason is not EndReason.DONE and not is_repeat:
            reason = EndReason.WRONG
        at = fact.valid_at if reason is EndReason.WRONG else max(at, fact.valid_at)
        self._endings.append(Ending(fact.uuid, (successor or old).fact.uuid, message.id, at, reason))

    def _delay_start(self, fact_uuid: str, start: datetime) -> None:
        """A new state begins when the old one ends, even if its message gives only the month of the change."""
        new = self._added.get(fact_uuid)
        if new and new.fact.kind is FactKind.STATE and new.fact.valid_at < start and not new.fact.until:
            self._added[fact_uuid] = replace(new, fact=replace(new.fact, valid_at=start))
            self._delayed_starts[fact_uuid] = start

    def _close_gaps(self, message: Message) -> None:
        """Where one ending has delayed a new state, let the other facts that it replaces last until then too."""
        for position, ending in enumerate(self._endings):
            start = self._delayed_starts.get(ending.by_fact)
            if start and ending.message_id == message.id and ending.reason is EndReason.CHANGED:
                self._endings[position] = replace(ending, at=max(ending.at, min(start, message.said_at)))


def _is_later(message: Message, other: Message) -> bool:
    return message.position > other.position


def _lifetime(item: ProposedFact, message: Message) -> tuple[datetime, datetime | None]:
    """Return when a new fact starts to hold, and when it stops by itself."""
    said_at = message.said_at
    since, until = parse_span(item.since, message), parse_span(item.until, message)
    if item.kind is FactKind.PLAN:
        last_day = until or (since if since and since.start >= said_at else None)
        return said_at, max(last_day.end, said_at) if last_day else said_at + UNDATED_PLAN_LIFETIME
    # Models give "no longer" an end date of today, which would end the negation itself.
    ends_today = until is not None and local(said_at, message.zone).date().isoformat() in item.until
    if until is None or ends_today or item.kind is FactKind.EVENT:
        return since.start if since else said_at, None
    start = since.start if since else min(said_at, until.start)
    return start, max(start, until.end)
