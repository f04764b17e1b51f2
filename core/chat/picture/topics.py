"""A person's facts in topics: the communities of their graph, named after what stands out in each."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import networkx

from core.chat.items import ItemFormatter
from core.chat.picture.outline import PERSON_NODE, fact_endpoints
from core.domain import words
from core.domain.accounts import USER_LABEL
from core.domain.records import Fact

_NAMED_AFTER = 3
_WORD = re.compile(r"[^\W\d_][\w'-]*")


@dataclass(frozen=True)
class Topic:
    names: list[str]
    facts: list[Fact]
    """Current ones first, and of those the latest."""


def find_topics(lister: ItemFormatter, *, named: bool) -> list[Topic]:
    """The largest first. Without `named`, they take words from their facts and none from an entity's name."""
    known = lister.memories
    facts = sorted(
        known.facts.values(), key=lambda f: (known.is_current(f, lister.now), f.valid_at, f.id), reverse=True
    )
    groups = _grouped(lister, facts)
    everywhere = Counter(chain.from_iterable(words.distinctive_terms(fact.text for fact in group) for group in groups))
    found = [Topic(_entities(lister, group) if named else _words(group, everywhere), group) for group in groups]
    return sorted(found, key=lambda topic: -len(topic.facts))


def _grouped(lister: ItemFormatter, facts: Sequence[Fact]) -> list[list[Fact]]:
    """The person would join everything, so they are left out. What only they lead to goes by its relation."""
    numbers: dict[str, int] = {}  # Louvain walks sets, whose order is the same each time only for numbers.
    ends = {
        f.id: [numbers.setdefault(end, len(numbers)) for end in fact_endpoints(lister, f) if end != PERSON_NODE]
        for f in facts
    }
    weights = Counter((min(pair), max(pair)) for pair in ends.values() if len(set(pair)) == 2)
    graph: networkx.Graph[int] = networkx.Graph()
    graph.add_weighted_edges_from((one, other, weight) for (one, other), weight in weights.items())
    communities = networkx.community.louvain_communities(graph, seed=0) if weights else []
    community_of = {entity: at for at, members in enumerate(communities) for entity in members}
    groups: dict[int | str, list[Fact]] = defaultdict(list)
    for fact in facts:
        groups[next((community_of[end] for end in ends[fact.id] if end in community_of), fact.relation)].append(fact)
    return list(groups.values())


def _entities(lister: ItemFormatter, facts: Sequence[Fact]) -> list[str]:
    ends = Counter(end for fact in facts for end in fact_endpoints(lister, fact) if end != PERSON_NODE)
    names = dict.fromkeys(lister.memories.entities[uuid].name for uuid, _ in ends.most_common())
    return list(names)[:_NAMED_AFTER]


def _words(facts: Sequence[Fact], everywhere: Counter[str]) -> list[str]:
    """Those that many of its facts have and few other topics do."""
    scores: dict[str, float] = defaultdict(float)
    for word in (word for fact in facts for word in dict.fromkeys(_WORD.findall(fact.text))):
        if words.key_terms(word) and (terms := words.distinctive_terms([word])) and not word.startswith(USER_LABEL):
            scores[word] += (1.5 if word[0].isupper() else 1) / max(1, *(everywhere[term] for term in terms))
    return sorted(scores, key=lambda word: -scores[word])[:_NAMED_AFTER]
