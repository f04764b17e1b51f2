"""Which facts a picture shows, and where each hangs.

Nearly every fact is about the person, so their graph is a star, which a force layout turns into a ball of labels.
Here it is opened into a tree in which each fact has a row. An entity that several facts name stands in each of them.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from itertools import batched, chain, islice, zip_longest

from core.chat.items import ItemFormatter
from core.domain import words
from core.domain.records import Fact, personalize_fact

MOST_FACTS = 64
PERSON_NODE = "person"
"""In place of the UUID of each of their user nodes."""
_MOST_BRANCHES = 18
_MOST_ISLANDS = 2
_OWN_BEFORE_TWIGS = 4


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
    """Its nodes are the subjects of their facts."""
    nodes: list[Node] = field(default_factory=list)
    more: int = 0


@dataclass(frozen=True)
class Outline:
    centre: Node
    islands: list[Node]
    """Entities whose facts do not lead to the centre in two steps."""
    shown: int
    total: int


def fact_endpoints(lister: ItemFormatter, fact: Fact) -> tuple[str, str]:
    subject, object = (PERSON_NODE if end in lister.memories.user_nodes else end for end in (fact.subject, fact.object))
    return subject, object


def build_outline(lister: ItemFormatter, typed: str, *, named: bool) -> Outline | None:
    """Without `named`, no entity's name is used, and each fact stands in its own words. None if nothing matches."""
    graph = _Graph(lister, named)
    centre, facts = graph.around(typed) if typed else (PERSON_NODE, graph.facts)
    if not facts:
        return None
    hung = graph.hang(centre, facts)
    near = _by_relation(graph, centre, hung.pop(centre, []))
    reached = {graph.other(fact, centre) for group in near.values() for fact in group}
    islands = sorted((host for host in hung if host not in reached), key=lambda host: -len(hung[host]))
    queues = [list(_with_twigs(graph, centre, group, hung)) for group in sorted(near.values(), key=len, reverse=True)]
    shown = _by_turns(queues, [hung[host] for host in islands])

    def grown(node: Node, host: str, groups: dict[tuple[str, bool], list[Fact]]) -> Node:
        for (relation, inward), group in groups.items():
            if nodes := [leaf(fact, host) for fact in group if fact.id in shown]:
                more = len(group) - len(nodes) if host == centre else 0
                node.branches.append(Branch(relation, inward, sorted(nodes, key=lambda each: each.ended), more))
        return node

    def leaf(fact: Fact, host: str) -> Node:
        node, other = graph.node_for(fact, host), graph.other(fact, host)
        return grown(node, other, _by_relation(graph, other, hung.pop(other, []))) if host == centre else node

    root = grown(graph.entity(centre), centre, near)
    apart = [grown(graph.entity(host), host, _by_relation(graph, host, hung[host])) for host in islands]
    return Outline(root, [island for island in apart if island.branches], len(shown), len(facts))


class _Graph:
    def __init__(self, lister: ItemFormatter, named: bool) -> None:
        self._lister, self._known, self._named = lister, lister.memories, named
        self.facts = sorted(self._known.facts.values(), key=lambda fact: (fact.valid_at, fact.id), reverse=True)
        self.ends = {fact.id: fact_endpoints(lister, fact) for fact in self.facts}
        self._degree = Counter(chain.from_iterable(self.ends.values()))

    def other(self, fact: Fact, host: str) -> str:
        subject, object = self.ends[fact.id]
        return object if subject == host else subject

    def is_inward(self, fact: Fact, host: str) -> bool:
        return self._named and self.ends[fact.id][0] != host

    def around(self, typed: str) -> tuple[str, list[Fact]]:
        """The entity of that name with what lies within two steps, or else the facts that hold the words."""
        if typed.casefold() == self._known.name.casefold():
            return PERSON_NODE, self.facts
        if self._named and (centre := self._called(typed)):
            near = {end for ends in self.ends.values() if centre in ends for end in ends} - {PERSON_NODE}
            return centre, [fact for fact in self.facts if not near.isdisjoint(self.ends[fact.id])]
        matching = {fact.id for fact in self._known.find_by_words(typed).facts}
        return PERSON_NODE, [fact for fact in self.facts if fact.id in matching]

    def hang(self, centre: str, facts: Sequence[Fact]) -> dict[str, list[Fact]]:
        """Each fact under the end that is nearer to the centre, or else has more facts."""
        near = {end for fact in facts if centre in self.ends[fact.id] for end in self.ends[fact.id]}
        hung = defaultdict(list)
        for fact in facts:
            host = max(
                self.ends[fact.id], key=lambda end: (end == centre, end in near, end != PERSON_NODE, self._degree[end])
            )
            hung[host if self._named else centre].append(fact)
        return dict(hung)

    def entity(self, uuid: str) -> Node:
        if uuid == PERSON_NODE:
            return Node(self._known.name, "Person")
        entity = self._known.entities[uuid]
        return Node(entity.name, next((label for label in entity.labels if label != "Entity"), ""))

    def node_for(self, fact: Fact, host: str) -> Node:
        other = self.other(fact, host)
        node = self.entity(other) if self._named and other != host else Node(personalize_fact(fact, self._known.name))
        node.ended = not self._known.is_current(fact, self._lister.now)
        node.until = self._known.end(fact) if node.ended and not self._known.correction(fact) else None
        return node

    def _called(self, typed: str) -> str | None:
        wanted = set(words.tokenize(typed))
        names = {uuid: self._known.entities[uuid].name for uuid in self._degree if uuid != PERSON_NODE}
        same = [uuid for uuid, name in names.items() if name.casefold() == typed.casefold()]
        alike = same or [uuid for uuid, name in names.items() if wanted and wanted <= set(words.tokenize(name))]
        return max(alike, key=self._degree.__getitem__, default=None)


def _by_relation(graph: _Graph, host: str, facts: Sequence[Fact]) -> dict[tuple[str, bool], list[Fact]]:
    groups = defaultdict(list)
    for fact in facts:
        groups[fact.relation, graph.is_inward(fact, host)].append(fact)
    return groups


def _with_twigs(graph: _Graph, centre: str, group: list[Fact], hung: dict[str, list[Fact]]) -> Iterator[Fact]:
    """A few of the centre's own facts, then one that hangs on each of those, and so on."""
    twigs: dict[str, list[Fact]] = {}
    for some in batched(group, _OWN_BEFORE_TWIGS):
        yield from some
        new = {other: hung.get(other, []) for fact in some if (other := graph.other(fact, centre)) not in twigs}
        twigs |= new
        yield from (each[0] for each in new.values() if each)
    yield from filter(None, chain.from_iterable(zip_longest(*(each[1:] for each in twigs.values()))))


def _by_turns(branches: list[list[Fact]], islands: list[list[Fact]]) -> set[int]:
    """The ids of the facts to show. The largest branches take turns, and the rest get what room is left."""
    first = [*branches[:_MOST_BRANCHES], *islands[:_MOST_ISLANDS]]
    rest = [*branches[_MOST_BRANCHES:], *islands[_MOST_ISLANDS:]]
    in_order = chain(chain.from_iterable(zip_longest(*first)), *rest)
    return set(islice(dict.fromkeys(fact.id for fact in in_order if fact), MOST_FACTS))
