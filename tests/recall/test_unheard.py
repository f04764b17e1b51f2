"""What an audience may not hear sways no score."""

import random
from dataclasses import replace
from datetime import timedelta

import numpy as np
import pytest

from core.domain.audience import Audience, RoomKind, may_use
from core.domain.records import Ending, Entity, Fact, Message, MessageKind
from core.memory.recall import Query
from core.memory.recall.index import RecallIndex
from core.memory.recall.parsed_query import parse_query
from core.memory.recall.ranking import collect_evidence, rank
from core.memory.recall.selection import MemorySelector
from core.memory.recall.semantic import QueryEmbedding
from core.memory.recall.vector_table import VectorTable
from core.memory.recall.view import AudienceView
from core.memory.recall.weights import Weights
from tests.recall.person import NOW

KINDS = [RoomKind.DM, RoomKind.OPEN, RoomKind.OPEN, RoomKind.CLOSED, RoomKind.OUTSIDERS]
AUDIENCES = [Audience(number, "acme", kind) for number, kind in enumerate(KINDS, 1)]
NAMES = ["Rex", "Mina", "Bob", "Oslo"]
PHRASES = [*NAMES, "dog", "tea", "code", "my", "yesterday", "last week", "I'm vegan.", "부산에", "?", "when", "did you"]


def sentence(chance, most=6):
    return " ".join(chance.choices(PHRASES, k=chance.randint(1, most)))


def memory_of(chance):
    messages, facts = [], []
    for number in range(1, 41):
        place = (
            chance.choice(AUDIENCES),
            chance.choice("ab"),
            chance.choice([MessageKind.SAID, MessageKind.REPLY, MessageKind.HEARD]),
        )
        said = (chance.choice(["", "", *NAMES]), sentence(chance, chance.choice([6] * 9 + [300])))
        time = NOW - timedelta(hours=7 * (40 - number))
        messages.append(Message(number, 1, *place, None, *said, time, "UTC", None, False, None))
    for number, message in enumerate(chance.sample(messages, 16), 1):
        subject, thing = chance.sample(["user", *NAMES], 2)
        ends = {"subject": subject, "object": thing, "relation": "HAS", "text": sentence(chance), "attributes": {}}
        times = {"valid_at": message.said_at, "learned_at": NOW, "until": None}
        sources = tuple({message.id, chance.choice(messages).id})
        facts.append(Fact(id=number, uuid=f"f{number}", message_id=message.id, sources=sources, **ends, **times))
    # One link each: through a longer chain, an ending that may be heard rightly reaches past one that may not.
    for at, later in enumerate(facts[-5:]):
        facts[at] = replace(facts[at], endings=(Ending(facts[at].uuid, later.uuid, later.message_id, later.valid_at),))
    return messages, facts


def only_heard(messages, facts, here):
    heard = {message.id for message in messages if may_use(message.audience, here)}
    return [message for message in messages if message.id in heard], [
        replace(
            fact,
            sources=tuple(source for source in fact.sources if source in heard),
            endings=tuple(ending for ending in fact.endings if ending.message_id in heard),
        )
        for fact in facts
        if fact.message_id in heard
    ]


def vector(text):
    chance = random.Random(text)
    values = np.array([chance.gauss(0, 1) for _ in range(8)], np.float32)
    return values / np.linalg.norm(values)


def outcomes(messages, facts, entity_names, queries):
    index, table, weights = RecallIndex(), VectorTable(), Weights()
    entities = [Entity(uuid, name, [], {}) for uuid, name in zip(["user", *NAMES], entity_names, strict=True)]
    index.extend(messages, entities, facts)
    size = len(index.entries)
    table.put(0, np.array([vector(index.passage(at)) for at in range(size)]), size)
    for query in queries:
        view = AudienceView(index, query.here, ["user"], query.as_of)
        parsed = parse_query(query, view, weights)
        evidence = collect_evidence(
            view, parsed, [QueryEmbedding(vector(parsed.topic), table, 0.6)], query.zone, weights
        )
        scores = rank(view, parsed, evidence, query.moment, weights)
        chosen = MemorySelector(view, query, parsed, "Ann", weights).select(scores, parsed.eligible)
        yield scores[view.usable].tolist(), evidence.is_match[view.usable].tolist(), chosen


@pytest.mark.parametrize("seed", range(40))
def test_recall_is_the_same_as_if_the_unheard_had_never_been_said(seed):
    chance = random.Random(seed)
    messages, facts = memory_of(chance)
    here = chance.choice(AUDIENCES[1:])
    asked = Query(account_id=1, here=here, text="", now=NOW, zone="UTC", budget=900)
    queries = [
        replace(
            asked, text=sentence(chance), before=[sentence(chance)], as_of=chance.choice([None, NOW - timedelta(2)])
        )
        for _ in range(6)
    ]

    whole = list(outcomes(messages, facts, chance.sample(PHRASES, 5), queries))
    heard = list(outcomes(*only_heard(messages, facts, here), ["User", *NAMES], queries))

    assert whole == heard
    assert any(chosen for _, _, chosen in whole)
