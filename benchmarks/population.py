"""One person's recall, and Whilom's own memory, with 100 and with 10,000 people in PostgreSQL and Neo4j.

python -m benchmarks.population [--people 100 10000]
"""

import argparse
import asyncio
import gc
import multiprocessing
import random
import statistics
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import AsyncExitStack
from pathlib import Path

import psutil

from benchmarks import facts
from benchmarks.memory import Person
from bots.cli.progress import progress
from core import Account
from core.app import open_store
from core.memory.recall import Recall
from core.storage.graph.store import open_database
from core.storage.graph.sync import GraphSync
from core.storage.journal import Db
from core.storage.journal.schema import metadata
from tests.support.bot import Bot
from tests.support.model import ScriptedModel
from tests.support.neo4j import neo4j_server
from tests.support.postgres import postgres_server

MAX_RATIO = 1.5
MESSAGES_PER_PERSON = 20
QUERIES = 100
CHATTING_PEOPLE = 100
_COPIED_GRAPH = """
UNWIND range($first, $last) AS copy
CREATE (user:Entity {group_id: 'g' + copy, uuid: randomUUID(), name: 'User'})
WITH user MATCH (:Entity {group_id: $group})-[fact:RELATES_TO]->(thing)
CREATE (user)-[:RELATES_TO {group_id: user.group_id, uuid: randomUUID(), fact: fact.fact}]->
    (:Entity {group_id: user.group_id, uuid: randomUUID(), name: thing.name})
"""


def copy_the_person(db: Db, people: int) -> None:
    """Create the other people by copying the first person's rows under new ids."""
    shifted = "{} + copy * 1000"
    new_ids = {"id": shifted.format("id"), "account_id": "copy", "uuid": "uuid || copy"}
    changes = {
        "accounts": {"id": "copy", "key": "'test:p' || copy", "group_id": "'g' || copy", "person": "'p' || copy"},
        "messages": new_ids | {"platform_id": "NULL", "import_id": "NULL", "follows_id": "NULL"},
        "message_vectors": new_ids,
        "entities": new_ids,
        "facts": new_ids
        | {"message_id": shifted.format("message_id")}
        | {endpoint: f"{endpoint} || copy" for endpoint in ("subject", "object")},
        "fact_sources": {name: shifted.format(name) for name in ("fact_id", "message_id")},
        "fact_vectors": new_ids,
    }
    for table, changed in changes.items():
        columns = ", ".join(changed.get(column.name, f'"{column.name}"') for column in metadata.tables[table].c)
        db.exec_driver_sql(f"INSERT INTO {table} SELECT {columns} FROM {table}, generate_series(2, {people}) copy")
    for table in ("accounts", "messages", "facts"):
        db.exec_driver_sql(f"SELECT setval('{table}_id_seq', (SELECT max(id) FROM {table}))")
    db.exec_driver_sql("ANALYZE")


async def populate(bot: Bot, people: int, statements: list[facts.Statement]) -> None:
    print(f"Storing {people:,} people.", file=sys.stderr)
    async with open_store(bot.settings) as store, open_database(bot.settings) as database:
        assert database
        person = await facts.remember(store, statements, lambda done, total: None)
        await GraphSync(database, store.journal, store.embedder).sync_account(person.account_id)
        await store.journal.write(copy_the_person, people)
        group = Account.parse("ann").group_id
        for first in range(2, people + 1, 200):
            last = min(first + 199, people)
            await database.driver(group).execute_query(_COPIED_GRAPH, group=group, first=first, last=last)


async def recall_times(bots: list[Bot], questions: list[str]) -> dict[str, list[float]]:
    """Return each installation's median recall time in milliseconds. The installations take turns."""
    times: dict[str, list[list[float]]] = {state: [[] for _ in bots] for state in ("cached", "not cached")}
    async with AsyncExitStack() as stack:
        stores = [await stack.enter_async_context(open_store(bot.settings)) for bot in bots]
        for question in questions:
            for index, store in enumerate(stores):
                for state, recall in (("cached", store.recall), ("not cached", Recall(store.journal, store.embedder))):
                    started = time.perf_counter()
                    assert await recall.search(Person(store, 1).query(question, 4000))
                    times[state][index].append(1000 * (time.perf_counter() - started))
    return {state: list(map(statistics.median, samples)) for state, samples in times.items()}


def megabytes_after_serving(folder: Path, env: dict[str, str], people: int) -> float:
    """Return resident memory after recalling for everyone and answering 100 people. Run this in a new process."""

    async def serve() -> float:
        async with Bot(folder, **env) as bot:
            with progress(f"Recalling for {people:,} people") as report:
                for number in range(2, people + 1):
                    assert (await bot.assistant.look(bot.message("/recall what I love", who=f"p{number}"))).private
                    report(number, people)
            for number in range(2, min(people, CHATTING_PEOPLE) + 1):
                await bot.say("what do I love?", who=f"p{number}")
            await bot.learned()
            gc.collect()
            return psutil.Process().memory_info().rss / 1e6

    return asyncio.run(serve())


async def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--people", type=int, nargs=2, default=[100, 10_000])
    sizes, statements = parser.parse_args().people, facts.make_up(MESSAGES_PER_PERSON, random.Random(1))
    questions = random.Random(1).choices(
        [question for statement in statements for question in statement.questions], k=QUERIES
    )
    with (
        tempfile.TemporaryDirectory() as scratch,
        postgres_server(durable=True) as postgres,
        neo4j_server(Path(scratch) / "few") as few,
        neo4j_server(Path(scratch) / "many") as many,
        ScriptedModel() as model,
    ):
        envs = [model.env | graph.env | {"WHILOM_DATABASE_URL": postgres.new_database()} for graph in (few, many)]
        bots = [Bot(Path(scratch), **env) for env in envs]
        for bot, people in zip(bots, sizes, strict=True):
            await populate(bot, people, statements)
        figures = {f"recall, {state}, ms": ms for state, ms in (await recall_times(bots, questions)).items()}
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as process:
            figures["memory, MB"] = list(process.map(megabytes_after_serving, [Path(scratch)] * 2, envs, sizes))
    for name, (small, large) in figures.items():
        print(f"{name}: {small:.1f} with {sizes[0]:,} people, {large:.1f} with {sizes[1]:,}, {large / small:.2f}x")
    return all(large / small <= MAX_RATIO for small, large in figures.values())


if __name__ == "__main__":
    sys.exit(0 if asyncio.run(main()) else 1)
