"""Generates a person with any number of synthetic facts, each with the message that stated it."""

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
_FACTS_PER_FRIEND = 8
# (relation, the verb for the person, the verb for anyone else, the question, the kinds of object)
_TEMPLATES = [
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


def make_up(count: int, rng: random.Random) -> list[Statement]:
    """Generate statements. Half are about the person, because the user node of a real graph is a hub."""

    def name() -> str:
        return "".join(rng.choices(_SYLLABLES, k=3)).title()

    friends = [name() for _ in range(max(1, count // 2 // _FACTS_PER_FRIEND))]
    statements = []
    for number in range(count):
        relation, own_verb, verb, question, kinds = rng.choice(_TEMPLATES)
        subject = rng.choice(friends) if number % 2 else USER_LABEL
        thing = f"{name()} {rng.choice(kinds.split())}"
        fact = f"{subject} {verb} the {thing}"
        text = fact if number % 2 else f"I {own_verb} the {thing}"
        questions = (question.format(rng.choice(friends)), f"What did I tell you about the {thing}?")
        statements.append(Statement(subject, relation, thing, fact, f"By the way, {text}.", questions))
    return statements


async def remember(
    store: Store, statements: Sequence[Statement], report: Callable[[int, int], None], per_day: int = 20
) -> Person:
    """Import the messages, and store each one's fact as the learner would."""
    transcript = [
        {"id": str(index), "conversation": str(index // per_day), "speaker": "Ann", "text": statement.said}
        | {"time": (_START + timedelta(days=index // per_day, minutes=index % per_day)).isoformat()}
        for index, statement in enumerate(statements)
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
        account, extraction = accounts.get(db, job.account_id), ExtractionResult()
        for message in messages.by_ids(db, job.payload["messages"]):
            statement = statements[int(message.source_id or "")]
            endpoints = [_entity(account.group_id, name) for name in (statement.subject, statement.object)]
            fact = Fact(
                uuid=stable_uuid(account.group_id, f"fact {message.id}"),
                message_id=message.id,
                subject=endpoints[0].uuid,
                relation=statement.relation,
                object=endpoints[1].uuid,
                text=statement.fact,
                attributes={},
                valid_at=message.said_at,
                until=None,
                learned_at=now(),
            )
            extraction.entities.extend(endpoints)
            extraction.facts.append(fact)
            extraction.sources.append((fact.uuid, message.id))
        facts.add_extraction(db, job, account, job.payload["messages"], extraction)
        jobs.finish(db, job)
        return len(extraction.facts)
    return 0


def _entity(group_id: str, name: str) -> Entity:
    return Entity(user_node_uuid(group_id) if name == USER_LABEL else stable_uuid(group_id, name), name, ["Entity"], {})
