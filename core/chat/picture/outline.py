"""Choose the facts that a picture shows, and arrange them as a tree.

Nearly every fact is about the person, so the graph is a star, which a force layout turns into a ball of labels. The
tree gives each fact its own row, and repeats an entity for each fact that names it.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from itertools import batched, chain, islice

from more_itertools import interleave_longest

from core.chat.items import ItemFormatter
from core.domain import words
from core.domain.records import Fact, personalize_fact

MAX_FACTS = 64
PERSON_NODE = "person"
"""Stands in for the UUID of the user node of each of the person's accounts."""
_MAX_BRANCHES = 18
_MAX_ISLANDS = 2
_DIRECT_FACTS_PER_ROUND = 4


@dataclass
class Node:
    text: str
    type: str = ""
    ended: bool = False
    until: datetime | None = None
    branches: list["Branch"] = field(default_factory=list)


@dataclass
class Branch:
    relation: str
    inward: bool
    """True if the branch's nodes are the subjects of their facts, not the objects."""
    nodes: list[Node] = field(default_factory=list)
    more: int = 0


@dataclass(frozen=True)
class Outline:
    centre: Node
    islands: list[Node]
    """Entities whose facts do not lead to the centre in two steps."""
    shown: int
    total: int


def fact_endpoints(formatter: ItemFormatter, fact: Fact) -> tuple[str, str]:
    subject, object = (
        PERSON_NODE if end in formatter.memories.user_nodes else end for end in (fact.subject, fact.object)
    )
    return subject, object


def build_outline(formatter: ItemFormatter, typed: str, *, named: bool) -> Outline | None:
    """Build the tree for a search, or return None if nothing matches.

    Without `named`, entity names are not used, and each fact is shown as its own text.
    """
    graph = _Graph(formatter, named)
    centre, facts = graph.around(typed) if typed else (PERSON_NODE, graph.facts)
    if not facts:
        return None
    facts_by_parent = graph.group_by_parent(centre, facts)
    direct = _by_relation(graph, centre, facts_by_parent.pop(centre, []))
    reached = {graph.other(fact, centre) for group in direct.values() for fact in group}
    islands = sorted(
        (parent for parent in facts_by_parent if parent not in reached),
        key=lambda parent: -len(facts_by_parent[parent]),
    )
    queues = [
        list(_with_second_level(graph, centre, group, facts_by_parent))
        for group in sorted(direct.values(), key=len, reverse=True)
    ]
    shown = _select_round_robin(queues, [facts_by_parent[parent] for parent in islands])

    def add_branches(node: Node, parent: str, groups: dict[tuple[str, bool], list[Fact]]) -> Node:
        for (relation, inward), group in groups.items():
            if nodes := [leaf(fact, parent) for fact in group if fact.id in shown]:
                more = len(group) - len(nodes) if parent == centre else 0
                node.branches.append(Branch(relation, inward, sorted(nodes, key=lambda child: child.ended), more))
        return node

    def leaf(fact: Fact, parent: str) -> Node:
        node, other = graph.node_for(fact, parent), graph.other(fact, parent)
        if parent != centre:
            return node
        return add_branches(node, other, _by_relation(graph, other, facts_by_parent.pop(other, [])))

    root = add_branches(graph.entity(centre), centre, direct)
    island_nodes = [
        add_branches(graph.entity(parent), parent, _by_relation(graph, parent, facts_by_parent[parent]))
        for parent in islands
    ]
    return Outline(root, [island for island in island_nodes if island.branches], len(shown), len(facts))


class _Graph:
    def __init__(self, formatter: ItemFormatter, named: bool) -> None:
        self._formatter, self._memories, self._named = formatter, formatter.memories, named
        self.facts = sorted(self._memories.distinct_facts(), key=lambda fact: (fact.valid_at, fact.id), reverse=True)
        self.endpoints = {fact.id: fact_endpoints(formatter, fact) for fact in self.facts}
        self._degree = Counter(chain.from_iterable(self.endpoints.values()))

    def other(self, fact: Fact, parent: str) -> str:
        subject, object = self.endpoints[fact.id]
        return object if subject == parent else subject

    def is_inward(self, fact: Fact, parent: str) -> bool:
        return self._named and self.endpoints[fact.id][0] != parent

    def around(self, search: str) -> tuple[str, list[Fact]]:
        """Return the centre and its facts: the named entity and all within two steps, or else the text matches."""
        if search.casefold() == self._memories.name.casefold():
            return PERSON_NODE, self.facts
        if self._named and (centre := self._find_entity(search)):
            near = {end for endpoints in self.endpoints.values() if centre in endpoints for end in endpoints}
            near.discard(PERSON_NODE)
            return centre, [fact for fact in self.facts if not near.isdisjoint(self.endpoints[fact.id])]
        matching = {fact.id for fact in self._memories.find_by_words(search).facts}
        return PERSON_NODE, [fact for fact in self.facts if fact.id in matching]

    def group_by_parent(self, centre: str, facts: Sequence[Fact]) -> dict[str, list[Fact]]:
        """Group each fact under the endpoint that is nearer to the centre, or else the one with more facts."""
        near = {end for fact in facts if centre in self.endpoints[fact.id] for end in self.endpoints[fact.id]}
        facts_by_parent = defaultdict(list)
        for fact in facts:
            parent = max(
                self.endpoints[fact.id],
                key=lambda end: (end == centre, end in near, end != PERSON_NODE, self._degree[end]),
            )
            facts_by_parent[parent if self._named else centre].append(fact)
        return dict(facts_by_parent)

    def entity(self, uuid: str) -> Node:
        if uuid == PERSON_NODE:
            return Node(self._memories.name, "Person")
        entity = self._memories.entities[uuid]
        return Node(entity.name, next((label for label in entity.labels if label != "Entity"), ""))

    def node_for(self, fact: Fact, parent: str) -> Node:
        other = self.other(fact, parent)
        if self._named and other != parent:
            node = self.entity(other)
        else:
            node = Node(personalize_fact(fact, self._memories.name))
        node.ended = not self._memories.is_current(fact, self._formatter.now)
        node.until = self._memories.end(fact) if node.ended and not self._memories.correction(fact) else None
        return node

    def _find_entity(self, search: str) -> str | None:
        terms = set(words.tokenize(search))
        names = {uuid: self._memories.entities[uuid].name for uuid in self._degree if uuid != PERSON_NODE}
        exact = [uuid for uuid, name in names.items() if name.casefold() == search.casefold()]
        matches = exact or [uuid for uuid, name in names.items() if terms and terms <= set(words.tokenize(name))]
        return max(matches, key=self._degree.__getitem__, default=None)


def _by_relation(graph: _Graph, parent: str, facts: Sequence[Fact]) -> dict[tuple[str, bool], list[Fact]]:
    groups = defaultdict(list)
    for fact in facts:
        groups[fact.relation, graph.is_inward(fact, parent)].append(fact)
    return groups


def _with_second_level(
    graph: _Graph, centre: str, group: list[Fact], facts_by_parent: dict[str, list[Fact]]
) -> Iterator[Fact]:
    """Order a branch's facts: a few of the centre's own, then one second-level fact for each, and so on."""
    second_level: dict[str, list[Fact]] = {}
    for batch in batched(group, _DIRECT_FACTS_PER_ROUND):
        yield from batch
        new = {
            other: facts_by_parent.get(other, [])
            for fact in batch
            if (other := graph.other(fact, centre)) not in second_level
        }
        second_level |= new
        yield from (children[0] for children in new.values() if children)
    yield from interleave_longest(*(children[1:] for children in second_level.values()))


def _select_round_robin(branches: list[list[Fact]], islands: list[list[Fact]]) -> set[int]:
    """Return the ids of the facts to show. The largest branches take turns, and the rest fill any remaining rows."""
    first = [*branches[:_MAX_BRANCHES], *islands[:_MAX_ISLANDS]]
    rest = [*branches[_MAX_BRANCHES:], *islands[_MAX_ISLANDS:]]
    in_order = chain(interleave_longest(*first), *rest)
    return set(islice(dict.fromkeys(fact.id for fact in in_order), MAX_FACTS))
