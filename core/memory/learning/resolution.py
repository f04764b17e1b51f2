"""Decide what is stored of the extraction model's proposal. The code has the last word, not the model."""

import uuid
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from core.domain.accounts import USER_LABEL
from core.domain.clock import local, now
from core.domain.records import Ending, EndReason, Entity, ExtractionResult, Fact, FactKind, Message, MessageKind
from core.domain.timeline import Span, change_time, normalized_words, parse_span
from core.memory.learning import grounding
from core.memory.learning.known_facts import KnownFact
from core.memory.learning.ontology import Ontology
from core.memory.learning.prompts import Excerpt, Proposal, ProposedEnding, ProposedEntity, ProposedFact

UNDATED_PLAN_LIFETIME = timedelta(days=180)
_MAX_NAME_CHARS = 200
_MAX_FACT_CHARS = 1000
_DEFAULT_RELATION = "RELATES_TO"


class Resolver:
    """Builds one `ExtractionResult` from the proposals for some messages, which are applied oldest first."""

    def __init__(self, ontology: Ontology, user: Entity, turns: Sequence[Message]) -> None:
        self._ontology = ontology
        self._user = user
        own_names = {turn.speaker for turn in turns if turn.kind is MessageKind.SAID and turn.speaker}
        self._entities = {name.casefold(): user for name in (USER_LABEL, f"the {USER_LABEL}", *own_names)}
        self._changed_entities = {user.uuid: user}
        self._added: dict[str, KnownFact] = {}
        self._starts: dict[str, Span | None] = {}
        self._sources: list[tuple[str, int]] = []
        self._endings: list[Ending] = []

    @property
    def added(self) -> list[KnownFact]:
        return list(self._added.values())

    def has_ended(self, known: KnownFact, time: datetime) -> bool:
        return any(ending.fact == known.fact.uuid and ending.at <= time for ending in self._endings)

    def result(self, read: Iterable[int]) -> ExtractionResult:
        facts = [known.fact for known in self.added]
        used = {entity for fact in facts for entity in (fact.subject, fact.object)}
        entities = [entity for entity in self._changed_entities.values() if entity.uuid in used]
        return ExtractionResult(entities, facts, self._sources, self._endings, frozenset(read))

    def apply(
        self, proposal: Proposal, excerpt: Excerpt, shown: Mapping[str, KnownFact], stored: Iterable[Entity]
    ) -> None:
        """`shown` has the facts by the ids that the model saw, and `stored` the entities whose names it used."""
        self._entities = {entity.name.casefold(): entity for entity in stored} | self._entities
        proposal = grounding.grounded(proposal, excerpt, shown)
        described = {_clean(entity.name, _MAX_NAME_CHARS).casefold(): entity for entity in proposal.entities}
        added: dict[str, KnownFact] = {}
        for number, message in excerpt.new.items():
            stated = {}
            for item in proposal.add:
                others = [*shown.values(), *self.added]
                if item.message == number and (known := self._add(item, message, others, described)):
                    stated[item.id or known.fact.uuid] = known
            added |= stated
            for ending in proposal.end:
                if ending.message == number:
                    self.apply_ending(ending, message, added | dict(shown), stated)

    def apply_ending(
        self, item: ProposedEnding, message: Message, by_id: Mapping[str, KnownFact], stated: Mapping[str, KnownFact]
    ) -> None:
        """`stated` has the message's own facts. Of two that conflict, the one that was said later ends the other."""
        if item.id in stated and by_id[item.id] is stated[item.id]:
            own, other = stated.get(item.id), by_id.get(item.by)
            if not (other and _is_later(other.source, message)):
                return
        else:
            own, other = stated.get(item.by), by_id.get(item.id)
        if other is None or other in stated.values() or other.source.id == message.id:
            return
        if _is_later(message, other.source):
            when = own and own.fact.kind is not FactKind.PLAN and self._starts.get(own.fact.uuid)
            self._end(other, own, message, item.why, when or parse_span(item.at, message))
        elif own:
            self._end_by_later(own, other)

    def _add(
        self, item: ProposedFact, message: Message, others: Iterable[KnownFact], described: Mapping[str, ProposedEntity]
    ) -> KnownFact | None:
        """Add the fact, or if it only repeats one that holds, add the message to that one's sources and return it."""
        text = _clean(item.text, _MAX_FACT_CHARS)
        is_own = message.kind in (MessageKind.SAID, MessageKind.NOTE)
        is_about_user = self._entities.get(_entity_name(item.subject).casefold()) is self._user
        if (item.kind is FactKind.INSTRUCTION and not is_own) or (message.kind is MessageKind.HEARD and is_about_user):
            return None
        repeats = [known for known in others if normalized_words(known.fact.text) == normalized_words(text)]
        for known in repeats:
            if known.source.id == message.id or self._holds_at(known, message):
                self._sources.append((known.fact.uuid, message.id))
                return known
        subject = self._entity(item.subject, described, message, text)
        target = self._entity(item.object, described, message, text) if item.object.strip() else subject
        relation = self._ontology.relation_name(_clean(item.relation, _MAX_NAME_CHARS)) or _DEFAULT_RELATION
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
        new = self._added[fact.uuid] = KnownFact(fact, message, [subject, target])
        self._starts[fact.uuid] = parse_span(item.since, message)
        self._sources.append((fact.uuid, message.id))
        # Of two facts with the same text only the later is current.
        for known in repeats:
            if _is_later(known.source, message):
                self._end_by_later(new, known)
            elif known.fact.endings:  # The room may not have heard of its ending.
                self._end(known, new, message, EndReason.CHANGED, None)
        return new

    def _holds_at(self, known: KnownFact, message: Message) -> bool:
        time, fact = message.said_at, known.fact
        stored_ends = [fact.until, *(ending.at for ending in fact.endings)]
        has_ended = self.has_ended(known, time) or any(end and end <= time for end in stored_ends)
        return _is_later(message, known.source) and not has_ended

    def _end_by_later(self, old: KnownFact, later: KnownFact) -> None:
        self._end(old, later, later.source, EndReason.CHANGED, Span(later.fact.valid_at, later.fact.valid_at))

    def _end(
        self, old: KnownFact, successor: KnownFact | None, message: Message, reason: EndReason, when: Span | None
    ) -> None:
        is_repeated = any((ending.fact, ending.message_id) == (old.fact.uuid, message.id) for ending in self._endings)
        if is_repeated or (message.kind is MessageKind.HEARD and old.fact.subject == self._user.uuid):
            return
        at = change_time(when, old.source.said_at, message.said_at)
        if reason is EndReason.WRONG:
            at = old.fact.valid_at
        elif reason is not EndReason.CHANGED or old.fact.kind is FactKind.PLAN:
            at = min(at, message.said_at)
        by_uuid = (successor or old).fact.uuid
        self._endings.append(Ending(old.fact.uuid, by_uuid, message.id, max(at, old.fact.valid_at), reason))
        # The new state began when the old one ended, even if the message gives only the month of the change.
        is_news = successor and successor.source.id == message.id and reason is EndReason.CHANGED
        new = self._added.get(by_uuid) if is_news else None
        if new and new.fact.kind is FactKind.STATE and new.fact.valid_at < at and not new.fact.until:
            self._added[by_uuid] = replace(new, fact=replace(new.fact, valid_at=at))

    def _entity(self, name: str, described: Mapping[str, ProposedEntity], message: Message, text: str) -> Entity:
        """Return the entity of that name, after creating, renaming or describing it as the model proposes."""
        name = _entity_name(name)
        details = described.get(name.casefold(), ProposedEntity(name=name))
        entity = self._entities.get(name.casefold())
        if entity is self._user:
            return entity
        renamed = self._entities.get(details.was.strip().casefold(), self._user)
        if entity is None and renamed is not self._user and grounding.is_quote_of(name, message.text):
            entity = replace(renamed, name=name)
        entity = entity or Entity(str(uuid.uuid4()), name, ["Entity"], {})
        label = self._ontology.entity_label(details.type)
        labels = sorted({*entity.labels, label}) if label and len(entity.labels) == 1 else entity.labels
        attributes = {**entity.attributes, **self._ontology.entity_attributes(labels, details.fields)}
        entity = self._changed_entities[entity.uuid] = replace(entity, labels=labels, attributes=attributes)
        self._entities |= {key: entity for key, other in self._entities.items() if other.uuid == entity.uuid}
        self._entities[name.casefold()] = entity
        return entity


def _is_later(message: Message, other: Message) -> bool:
    return (message.said_at, message.id) > (other.said_at, other.id)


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


def _entity_name(text: str) -> str:
    return _clean(text, _MAX_NAME_CHARS) or USER_LABEL


def _clean(text: str, max_chars: int) -> str:
    return "".join(filter(str.isprintable, " ".join(text.split())))[:max_chars]
