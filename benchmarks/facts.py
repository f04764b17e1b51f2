"""A person with any number of made-up facts, each with the message that stated it, in the journal and the graph."""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from benchmarks.memory import Person, add_person
from core.app import Store
from core.domain.accounts import USER_LABEL, stable_uuid, user_node_uuid
from core.domain.clock import now
from core.domain.records import Entity, ExtractionResult, Fact
from core.memory.learning.embeddings import EmbeddingBacklog
from core.storage.journal import Db, accounts, facts, jobs, messages

_START = datetime(2024, 1, 1, 9, tzinfo=UTC)
_SYLLABLES = [first + second for first in "bdgklmnprstv" for second in "aeiou"]
_FACTS_A_FRIEND = 8
# (relation, the verb for the person, the verb for anyone else, the question, the kinds of object)
_WAYS = [
    ("PREFERS", "love", "loves", "What does {} love?", "tea soup jazz poetry curry cider"),
    ("AVOIDS", "avoid", "avoids", "What should {} stay away from?", "cheese nuts pollen wine shellfish"),
    ("VISITS", "visit", "visits", "Which places does {} go to?", "museum beach market park library"),
    ("WORKS_ON", "work on", "works on", "What is {} working on?", "report migration thesis launch audit"),
    ("OWNS", "own", "owns", "What belongs to {}?", "bicycle guitar camera kayak telescope"),
    ("ATTENDS", "attend", "attends", "Which events does {} take part in?", "festival course marathon reunion"),
]


@dataclass(frozen=True)
class Statement:
    subject: str
    relation: str
    object: str
    fact: str
    said: str
    questions: tuple[str, str]


def make_up(count: int, chance: random.Random) -> list[Statement]:
    """Half are about the person, as in a real graph, whose user node is a hub."""

    def name() -> str:
        return "".join(chance.choices(_SYLLABLES, k=3)).title()

    friends = [name() for _ in range(max(1, count // 2 // _FACTS_A_FRIEND))]
    made = []
    for number in range(count):
        relation, own_verb, verb, question, kinds = chance.choice(_WAYS)
        subject = chance.choice(friends) if number % 2 else USER_LABEL
        thing = f"{name()} {chance.choice(kinds.split())}"
        fact = f"{subject} {verb} the {thing}"
        said = fact if number % 2 else f"I {own_verb} the {thing}"
        questions = (question.format(chance.choice(friends)), f"What did I tell you about the {thing}?")
        made.append(Statement(subject, relation, thing, fact, f"By the way, {said}.", questions))
    return made


async def remember(store: Store, statements: Sequence[Statement], report: Callable[[int, int], None]) -> Person:
    """Import the messages, and journal each one's fact as the learner would."""
    transcript = [
        {"id": str(at), "conversation": str(at // 20), "speaker": "Ann", "text": each.said}
        | {"time": (_START + timedelta(days=at // 20, minutes=at % 20)).isoformat()}
        for at, each in enumerate(statements)
    ]
    person = await add_person(store, "Ann", transcript, "Ann")
    done = 0
    while learned := await store.journal.write(_learn_next, statements):
        done += learned
        report(done, len(statements))
    if store.embedder:
        await EmbeddingBacklog(store.journal, store.embedder).drain()
    return person


def _learn_next(db: Db, statements: Sequence[Statement]) -> int:
    for job in jobs.claim(db, jobs.LEARN, "benchmark", [], 1, 0):
        account, lesson = accounts.get(db, job.account_id), ExtractionResult()
        for message in messages.by_ids(db, job.payload["messages"]):
            stated = statements[int(message.source_id or "")]
            ends = [_entity(account.group_id, name) for name in (stated.subject, stated.object)]
            fact = Fact(
                uuid=stable_uuid(account.group_id, f"fact {message.id}"),
                message_id=message.id,
                subject=ends[0].uuid,
                relation=stated.relation,
                object=ends[1].uuid,
                text=stated.fact,
                attributes={},
                valid_at=message.said_at,
                until=None,
                learned_at=now(),
            )
            lesson.entities.extend(ends)
            lesson.facts.append(fact)
            lesson.sources.append((fact.uuid, message.id))
        facts.add_extraction(db, job, account, job.payload["messages"], lesson)
        jobs.finish(db, job)
        return len(lesson.facts)
    return 0


def _entity(group_id: str, name: str) -> Entity:
    return Entity(user_node_uuid(group_id) if name == USER_LABEL else stable_uuid(group_id, name), name, ["Entity"], {})
