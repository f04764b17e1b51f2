"""The time of Whilom's whole recall with its graph search, against stock `graphiti.search` on the same graph.

python -m benchmarks.search [--facts 100 10000] [--queries 200]
"""

import argparse
import asyncio
import random
import sys
import time
from collections.abc import Awaitable

import numpy as np
from graphiti_core import Graphiti
from graphiti_core.driver.falkordb_driver import FalkorDriver

from benchmarks import facts
from benchmarks.memory import Person, fresh_store
from bots.cli.progress import progress
from core.app.store import open_graph_for_recall
from core.config.settings import DEFAULT_EMBEDDING_MODEL
from core.llm.embedding import LocalEmbedder
from core.storage.graph import projection
from core.storage.graph.clients import GraphEmbedder
from core.storage.graph.sync import GraphBackend
from core.storage.journal.facts import changes_after
from tests.support.stock import for_searching, until_indexed

TARGETS = {100: 1.0, 10_000: 0.2}
WARM_UP = 5


async def stock_on_the_graph_of(person: Person, database: GraphBackend) -> tuple[Graphiti, str]:
    """Set up stock Graphiti at its fastest: with its own indexes, and a driver that it need not clone per search."""
    assert person.store.embedder is not None
    embedder = GraphEmbedder(person.store.embedder)
    changes = await person.store.journal.read(changes_after, person.account_id, 0)
    group = changes.account.group_id
    await database.reset(group)
    await projection.write_changes(database.driver(group), embedder, changes, {}, lambda count: None)
    driver = FalkorDriver(falkor_db=database.driver(group).client, database=group)
    await driver.build_indices_and_constraints()
    await until_indexed(driver)
    # Graphiti gets a separate embedder, because Whilom's would have each question cached.
    return for_searching(driver, LocalEmbedder(DEFAULT_EMBEDDING_MODEL)), group


async def milliseconds(search: Awaitable[list[object]]) -> float:
    started = time.perf_counter()
    if not await search:
        raise SystemExit("A search found nothing, so its time would mean nothing.")
    return 1000 * (time.perf_counter() - started)


async def measure(count: int, queries: int) -> tuple[list[float], list[float]]:
    """Return the search times of Whilom and of stock Graphiti, which take turns on the same questions."""
    rng = random.Random(count)
    statements = facts.make_up(count, rng)
    questions = list(dict.fromkeys(question for statement in statements for question in statement.questions))
    rng.shuffle(questions)
    questions = questions[: queries + WARM_UP]
    ours, theirs = [], []
    async with fresh_store(DEFAULT_EMBEDDING_MODEL) as store, open_graph_for_recall(store) as database:
        if database is None:
            raise SystemExit("This benchmark needs the embedded graph database; see docs/databases.md.")
        print(f"Embedding {count:,} messages and facts, and writing their graph.", file=sys.stderr)
        with progress("Journalling facts") as report:
            person = await facts.remember(store, statements, report)
        stock, group = await stock_on_the_graph_of(person, database)
        store.recall.graph.deadline_seconds = 30  # A search that missed the usual one would leave the graph out.
        with progress("Searching") as report:
            for done, question in enumerate(questions, 1):
                query = person.query(question, store.settings.whilom_recall_chars)
                ours.append(await milliseconds(store.recall.search(query)))
                theirs.append(await milliseconds(stock.search(question, group_ids=[group])))
                report(done, len(questions))
    return ours[WARM_UP:], theirs[WARM_UP:]


async def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--facts", type=int, nargs="+", default=list(TARGETS))
    parser.add_argument("--queries", type=int, default=200, help="the maximum number of distinct queries")
    options = parser.parse_args()
    if min(options.facts) < 10 or options.queries < 1:
        parser.error("Give at least 10 facts and 1 query.")
    passed = True
    for count in options.facts:
        times = await measure(count, options.queries)
        for name, percentile in (("median", 50), ("p95", 95)):
            ours, theirs = np.percentile(times, percentile, axis=1)
            target = f" (target: at most {TARGETS[count]}x)" if count in TARGETS else ""
            print(
                f"{count:,} facts, {name} of {len(times[0])}: Whilom {ours:.1f} ms, "
                f"stock {theirs:.1f} ms, {ours / theirs:.2f}x{target}",
                flush=True,
            )
            passed &= ours / theirs <= TARGETS.get(count, np.inf)
    return passed


if __name__ == "__main__":
    sys.exit(0 if asyncio.run(main()) else 1)
