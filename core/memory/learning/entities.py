"""Turn the names in the extraction model's proposal into entities: known ones, renamed ones and new ones."""

import uuid
from collections.abc import Iterable, Sequence
from dataclasses import replace

from core.domain.accounts import USER_LABEL
from core.domain.records import Entity, Message, MessageKind
from core.domain.text import printable_line
from core.memory.learning import grounding
from core.memory.learning.ontology import Ontology
from core.memory.learning.prompts import Proposal, ProposedEntity

MAX_NAME_CHARS = 200


def names_in(proposal: Proposal) -> set[str]:
    """Return the names by which a proposal may refer to stored entities."""
    names = [name for item in proposal.add for name in (item.subject, item.object)]
    return {clean_name(name) for name in [*names, *(entity.was for entity in proposal.entities)]}


def clean_name(name: str) -> str:
    return printable_line(name, MAX_NAME_CHARS)


class EntityResolver:
    """Names are compared without regard to case. A blank name, or the person's own, means the user node."""

    def __init__(self, ontology: Ontology, user: Entity, turns: Sequence[Message]) -> None:
        self._ontology = ontology
        self.user = user
        own_names = (turn.speaker for turn in turns if turn.kind is MessageKind.SAID)
        self._by_name = {_key(name): user for name in ("", USER_LABEL, f"the {USER_LABEL}", *own_names)}
        self._descriptions: dict[str, ProposedEntity] = {}
        self.resolved = {user.uuid: user}
        """The latest version of each entity that `resolve` has returned, by UUID."""

    def prepare(self, stored: Iterable[Entity], descriptions: Iterable[ProposedEntity]) -> None:
        """Take in the stored entities that a proposal names, and what the proposal says about its entities."""
        self._by_name = {_key(entity.name): entity for entity in stored} | self._by_name
        self._descriptions = {_key(description.name): description for description in descriptions}

    def is_user(self, name: str) -> bool:
        return self._by_name.get(_key(name)) is self.user

    def resolve(self, name: str, message: Message) -> Entity:
        """Return the entity of that name, after creating, renaming or describing it as the model proposes."""
        if self.is_user(name):
            return self.user
        description = self._descriptions.get(_key(name), ProposedEntity(name=name))
        entity = self._by_name.get(_key(name)) or self._rename_or_create(clean_name(name), description.was, message)
        label = self._ontology.entity_label(description.type)
        labels = sorted({*entity.labels, label}) if label and len(entity.labels) == 1 else entity.labels
        attributes = {**entity.attributes, **self._ontology.entity_attributes(labels, description.fields)}
        entity = self.resolved[entity.uuid] = replace(entity, labels=labels, attributes=attributes)
        former_names = [key for key, other in self._by_name.items() if other.uuid == entity.uuid]
        self._by_name |= dict.fromkeys([*former_names, _key(name)], entity)
        return entity

    def _rename_or_create(self, name: str, former_name: str, message: Message) -> Entity:
        former = self._by_name.get(_key(former_name))
        if former and former is not self.user and grounding.is_quote_of(name, message.text):
            return replace(former, name=name)
        return Entity(str(uuid.uuid4()), name, ["Entity"], {})


def _key(name: str) -> str:
    return clean_name(name).casefold()
