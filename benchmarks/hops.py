"""What the graph adds to questions whose answer is a chain of facts that were told months apart.

python -m benchmarks.hops [--neo4j]

The facts are stored directly, so no chat model is needed. `--neo4j` starts the server of `make install-neo4j`.
"""

import argparse
import asyncio
import random
import tempfile
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path

import numpy as np

from benchmarks import facts
from benchmarks.facts import Statement
from benchmarks.memory import Person, settings_for
from core.app import open_store
from core.app.store import open_graph_for_recall
from core.config.settings import DEFAULT_EMBEDDING_MODEL, Settings
from core.domain.accounts import USER_LABEL
from core.memory.recall import Recall
from core.memory.recall.weights import Weights
from tests.support import neo4j

BUDGETS = (1000, 4000)
OTHER_STATEMENTS = 600
OTHER_FACTS_PER_LINK = 4
STATEMENTS_PER_DAY = 2


@dataclass(frozen=True)
class Case:
    question: str
    chain: list[Statement]


def load_cases() -> list[Case]:
    cases = []
    for block in Path(__file__).with_suffix(".txt").read_text().strip().split("\n\n")[1:]:
        question, *lines = block.splitlines()
        rows = [line.split(" | ") for line in lines]
        chain = [Statement(subject, name, thing, fact, said, ("", "")) for said, subject, name, thing, fact in rows]
        cases.append(Case(question, chain))
    return cases


def build_history(cases: Sequence[Case], rng: random.Random) -> list[Statement]:
    """Put each link of a chain into its own fifth of the history, with a fifth between one link and the next.

    The rest is made up, and includes other facts about everyone and everything that a chain passes through.
    """
    others = facts.make_up(OTHER_STATEMENTS, rng)
    passed = sorted({link.subject for case in cases for link in case.chain} - {USER_LABEL})
    spare = (each for each in facts.make_up(2 * OTHER_FACTS_PER_LINK * len(passed), rng) if each.subject != USER_LABEL)
    for name, statement in zip(passed * OTHER_FACTS_PER_LINK, spare, strict=True):
        fact, said = (text.replace(statement.subject, name) for text in (statement.fact, statement.said))
        others.append(replace(statement, subject=name, fact=fact, said=said))
    timed = [(5 * rng.random(), statement) for statement in others]
    timed += [(2 * step + rng.random(), link) for case in cases for step, link in enumerate(case.chain)]
    return [statement for _, statement in sorted(timed, key=lambda pair: pair[0])]


async def measure(ways: Mapping[str, Person], cases: Sequence[Case], history: Sequence[Statement]) -> None:
    """Print for how many questions every link was recalled, as a fact or as its message, and the median time.

    The ways of searching take turns, so that a busy machine slows them alike.
    """
    found, times = Counter[tuple[str, int, int]](), defaultdict(list)
    for case, person in product(cases, ways.values()):  # Loads the indexes, the vectors and the query plans.
        await person.recall(case.question, BUDGETS[0])
    for budget, case, (name, person) in product(BUDGETS, cases, ways.items()):
        memories, milliseconds = await person.recall(case.question, budget)
        recalled = [history[int(source)] for memory in memories for source in memory.sources]
        found[name, len(case.chain), budget] += all(link in recalled for link in case.chain)
        times[name].append(milliseconds)
    totals = Counter(len(case.chain) for case in cases)
    columns = list(product(sorted(totals), BUDGETS))
    print(" " * 20, *(f"{hops} hops, {budget}".rjust(14) for hops, budget in columns), " median ms")
    for name in ways:
        cells = (f"{found[name, hops, budget]}/{totals[hops]}".rjust(14) for hops, budget in columns)
        print(name.ljust(20), *cells, f"{np.median(times[name]):10.1f}")


def without_graph(person: Person, weights: Weights) -> Person:
    recall = Recall(person.store.journal, person.store.embedder)
    recall.weights = weights
    return replace(person, store=replace(person.store, recall=recall))


async def run(settings: Settings, seed: int) -> None:
    cases = load_cases()
    history = build_history(cases, random.Random(seed))
    print(f"{len(history)} messages, each with a fact, over {len(history) // STATEMENTS_PER_DAY} days", flush=True)
    async with open_store(settings) as store, open_graph_for_recall(store) as database:
        if database is None:
            raise SystemExit("This benchmark needs the embedded graph database; see docs/databases.md.")
        person = await facts.remember(store, history, lambda done, total: None, STATEMENTS_PER_DAY)
        await store.graph_sync(database).sync_account(person.account_id)
        ways = {
            "No links followed": without_graph(person, Weights(graph=0)),
            "The journal alone": without_graph(person, Weights()),
            "With Neo4j" if settings.neo4j_uri else "With FalkorDB": person,
        }
        await measure(ways, cases, history)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--neo4j", action="store_true", help="use Neo4j instead of the embedded FalkorDB")
    parser.add_argument("--seed", type=int, default=0, help="for the made-up facts and the order of the messages")
    options = parser.parse_args()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        values = settings_for(folder / "data", DEFAULT_EMBEDDING_MODEL).model_dump(exclude_unset=True)
        if options.neo4j:
            if reason := neo4j.missing():
                parser.error(reason)
            server = stack.enter_context(neo4j.neo4j_server(folder / "neo4j"))
            values |= {name.lower(): value for name, value in server.env.items()}
        asyncio.run(run(Settings.model_validate(values), options.seed))


if __name__ == "__main__":
    main()
