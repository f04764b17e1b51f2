"""LoCoMo evidence recall without a chat model: the share of a question's evidence turns that recall returns."""

import argparse
import asyncio
import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from benchmarks import fitting, locomo_peers
from benchmarks.locomo_data import BUDGETS, TOP, Conversation, load, share_found
from benchmarks.memory import Person, add_person, fresh_store
from core.config.settings import DEFAULT_EMBEDDING_MODEL
from core.memory.recall.weights import Weights

type Row = list[float]
"""One question's category, its recall in the top turns and within each budget, and the time taken if measured."""


async def measure(person: Person, conversation: Conversation, weights: Weights) -> list[Row]:
    person.store.recall.weights = weights
    rows = []
    for question in conversation.questions:
        results = [await person.recall(question.text, budget) for budget in BUDGETS]
        ranked = [[source for memory in memories for source in memory.sources] for memories, _ in results]
        kept = [ranked[0][:TOP], *map(conversation.within, ranked, BUDGETS)]
        rows.append([question.category, *(share_found(question, turns) for turns in kept), results[0][1]])
    return rows


def measure_peer(conversations: Sequence[Conversation], rankings: Sequence[locomo_peers.Rankings]) -> list[Row]:
    rows = []
    for conversation, conversation_rankings in zip(conversations, rankings, strict=True):
        for question, ranked in zip(conversation.questions, conversation_rankings, strict=True):
            kept = [ranked[:TOP], *(conversation.within(ranked, budget) for budget in BUDGETS)]
            rows.append([question.category, *(share_found(question, turns) for turns in kept)])
    return rows


async def examples_of(person: Person, conversation: Conversation) -> list[fitting.Example]:
    examples = []
    for question in conversation.questions:
        ranked = await person.store.recall.explain(person.query(question.text, BUDGETS[0]))
        assert ranked is not None
        examples.append(fitting.example(ranked, question.evidence, Weights()))
    return examples


def show(name: str, rows: Sequence[Row]) -> None:
    table = np.array(rows)
    shares = "".join(f"{100 * share:8.1f}" for share in table[:, 1:4].mean(axis=0))
    times = "".join(f"{value:9.1f}" for value in np.percentile(table[:, 4], [50, 95])) if table.shape[1] > 4 else ""
    print(f"{name:46}{shares}{times}", flush=True)


async def run(
    conversations: Sequence[Conversation], name: str, embedding: str, reranker: str | None, fit: bool
) -> None:
    async with fresh_store(embedding, reranker) as store:
        pairs = [(await add_person(store, item.name, item.turns.values(), item.person), item) for item in conversations]
        rows = [row for pair in pairs for row in await measure(*pair, Weights())]
        show(f"{name}, shipped weights", rows)
        if fit:
            examples, rows = [await examples_of(*pair) for pair in pairs], []
            for pair, held_out in zip(pairs, examples, strict=True):
                others = [example for item in examples if item is not held_out for example in item]
                rows += await measure(*pair, fitting.fit(others, Weights()))
            show(f"{name}, fitted on the others", rows)
        for category in sorted({row[0] for row in rows}) if embedding != "none" else ():
            show(f"  category {category}", [row for row in rows if row[0] == category])
        if fit and embedding != "none":
            fitted = fitting.fit([example for item in examples for example in item], Weights())
            print("  fitted on all:", json.dumps(fitted.signals), json.dumps(fitted.boosts))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.locomo", description=__doc__)
    parser.add_argument("path", type=Path, help="LoCoMo's locomo10.json, or a list of some of its conversations")
    parser.add_argument("--embedding", default=DEFAULT_EMBEDDING_MODEL, metavar="MODEL")
    parser.add_argument("--reranker", metavar="MODEL")
    parser.add_argument("--mem0", type=Path, metavar="PYTHON", help="the Python of an environment that has mem0")
    parser.add_argument("--no-fit", action="store_true", help="score only the shipped weights")
    options = parser.parse_args()
    conversations = load(options.path)
    fit = not options.no_fit and len(conversations) > 1
    question_count = sum(len(conversation.questions) for conversation in conversations)
    print(f"{question_count} questions in {len(conversations)} conversations")
    print(f"{'':46}{f'top {TOP}':>8}{BUDGETS[0]:8}{BUDGETS[1]:8}{'p50 ms':>9}{'p95 ms':>9}")
    asyncio.run(run(conversations, "Whilom", options.embedding, options.reranker, fit))
    if (options.embedding, options.reranker) == (DEFAULT_EMBEDDING_MODEL, None):
        asyncio.run(run(conversations, "Whilom without vectors", "none", None, fit))
    show("BM25", measure_peer(conversations, [locomo_peers.bm25(conversation) for conversation in conversations]))
    if options.mem0:
        show("mem0, infer=False", measure_peer(conversations, locomo_peers.mem0(conversations, options.mem0)))


if __name__ == "__main__":
    main()
