"""Whether two facts are about the same thing, so that one could end the other.

Sharing an entity shows that, unless the entity is the person, who is in nearly every fact. Then their relations
decide, which Graphiti names in English whatever the language. In doubt, the model's verdict stands.
"""

import re
from collections.abc import Collection, Mapping
from typing import NamedTuple

_HOME = "home"
_TOPICS = {
    _HOME: r"LIV(ES?|ED|ING)|RESID\w+|MOV(ES?|ED|ING)|RELOCAT\w+|[EI]M?MIGRAT\w+|SETTL\w+|BASED|HOME|ADDRESS|RENT\w*",
    "work": r"WORK\w*|EMPLOY\w+|JOB|ROLE|OCCUPATION|PROFESSION|HIRED|RETIRE\w*|STUD(Y|IES|IED|YING|ENT)|GRADUAT\w+",
    "name": r"CALLED|NAMED?|NICKNAME|ALIAS|PREFER\w*",
    "taste": r"PREFER\w*|(DIS)?LIKE[SD]?|LOVE[SD]?|HATE[SD]?|ENJOY\w*|AVOID\w*|FAVOU?RITE|ALLERG\w+|DIET|EATS|DRINKS",
    "people": r"KNOWS|MARRIED|DIVORCED|ENGAGED|DAT(ES|ING)|SPOUSE|PARTNER|FRIENDS?|SIBLING|PARENT|LOVE[SD]?",
    "belongings": r"OWN(S|ED|ER)?|BOUGHT|PURCHASED|SOLD|ADOPTED|PETS?",
}


class Link(NamedTuple):
    """A fact's relation, and its one or two entities."""

    relation: str
    entities: frozenset[str]


def topics_of(relation: str) -> set[str]:
    words = re.findall("[A-Z]+", relation.upper())
    return {topic for topic, pattern in _TOPICS.items() if any(re.fullmatch(pattern, word) for word in words)}


def bear_on_each_other(one: Link, other: Link, user: str, labels: Mapping[str, Collection[str]]) -> bool:
    shared = one.entities & other.entities
    if shared != {user}:
        return bool(shared)
    if one.relation == other.relation or _types(one, user, labels) & _types(other, user, labels):
        return True
    these, those = topics_of(one.relation), topics_of(other.relation)
    if these and those:
        return bool(these & those)
    # A job may end "is a nurse" and a meal "is vegan", under any relation. Only a home gives way to a home.
    return _HOME not in these | those


def _types(link: Link, user: str, labels: Mapping[str, Collection[str]]) -> set[str]:
    return {label for entity in link.entities - {user} for label in labels.get(entity, ())} - {"Entity"}
