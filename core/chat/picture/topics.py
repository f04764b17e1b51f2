"""Groups a person's facts into topics, which are the communities of their graph."""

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

_NAMES_PER_TOPIC = 3
_WORD = re.compile(r"[^\W\d_][\w'-]*")


@dataclass(frozen=True)
class Topic:
    names: list[str]
    facts: list[Fact]
    """Current facts first, and then newest first."""


def find_topics(formatter: ItemFormatter, *, named: bool) -> list[Topic]:
    """Return the topics, largest first. Without `named`, they are named from their facts' text, not from entities."""
    memories = formatter.memories
    facts = sorted(
        memories.facts.values(),
        key=lambda fact: (memories.is_current(fact, formatter.now), fact.valid_at, fact.id),
        reverse=True,
    )
    groups = _group_facts(formatter, facts)
    topic_counts = Counter(
        chain.from_iterable(words.distinctive_terms(fact.text for fact in group) for group in groups)
    )
    topics = [
        Topic(_top_entities(formatter, group) if named else _top_words(group, topic_counts), group) for group in groups
    ]
    return sorted(topics, key=lambda topic: -len(topic.facts))


def _group_facts(formatter: ItemFormatter, facts: Sequence[Fact]) -> list[list[Fact]]:
    """Group facts by community, or by relation if they have none. The person would connect everything, so is left
    out.
    """
    numbers: dict[str, int] = {}  # Louvain iterates over sets, whose order is deterministic for integers only.
    endpoints = {
        fact.id: [
            numbers.setdefault(end, len(numbers)) for end in fact_endpoints(formatter, fact) if end != PERSON_NODE
        ]
        for fact in facts
    }
    weights = Counter((min(pair), max(pair)) for pair in endpoints.values() if len(set(pair)) == 2)
    graph: networkx.Graph[int] = networkx.Graph()
    graph.add_weighted_edges_from((one, other, weight) for (one, other), weight in weights.items())
    communities = networkx.community.louvain_communities(graph, seed=0) if weights else []
    community_of = {entity: index for index, members in enumerate(communities) for entity in members}
    groups: dict[int | str, list[Fact]] = defaultdict(list)
    for fact in facts:
        groups[next((community_of[end] for end in endpoints[fact.id] if end in community_of), fact.relation)].append(
            fact
        )
    return list(groups.values())


def _top_entities(formatter: ItemFormatter, facts: Sequence[Fact]) -> list[str]:
    counts = Counter(end for fact in facts for end in fact_endpoints(formatter, fact) if end != PERSON_NODE)
    names = dict.fromkeys(formatter.memories.entities[uuid].name for uuid, _ in counts.most_common())
    return list(names)[:_NAMES_PER_TOPIC]


def _top_words(facts: Sequence[Fact], topic_counts: Counter[str]) -> list[str]:
    """Return the words that are common in this topic's facts and rare in other topics."""
    scores: dict[str, float] = defaultdict(float)
    for word in (word for fact in facts for word in dict.fromkeys(_WORD.findall(fact.text))):
        if words.key_terms(word) and (terms := words.distinctive_terms([word])) and not word.startswith(USER_LABEL):
            scores[word] += (1.5 if word[0].isupper() else 1) / max(1, *(topic_counts[term] for term in terms))
    return sorted(scores, key=lambda word: -scores[word])[:_NAMES_PER_TOPIC]
