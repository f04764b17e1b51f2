"""Korean recall: with the premises of KLUE NLI's entailments stored, how often a hypothesis finds its own first."""

import argparse
import asyncio
import json
import statistics
import time
from pathlib import Path

from benchmarks.memory import add_person, fresh_store
from core.config.settings import DEFAULT_EMBEDDING_MODEL

_BUDGET = 4000


async def run(pairs: list[tuple[str, str]], embedding: str) -> None:
    premises = dict.fromkeys(premise for premise, _ in pairs)
    # One conversation, the harder case: each premise has unrelated neighbours that lend it their scores.
    transcript = [{"time": "2026-01-01T09:00:00Z", "speaker": "user", "text": premise} for premise in premises]
    async with fresh_store(embedding) as store:
        began = time.perf_counter()
        person = await add_person(store, "user", transcript, "user")
        imported = time.perf_counter() - began
        results = [await person.recall(hypothesis, _BUDGET) for _, hypothesis in pairs]
    first = sum(found[0].text == premise for (premise, _), (found, _) in zip(pairs, results, strict=True))
    median = statistics.median(taken for _, taken in results)
    print(
        f"{embedding}: premise first {100 * first / len(pairs):.1f}%; import {imported:.1f} s, recall {median:.1f} ms"
    )


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.korean", description=__doc__)
    parser.add_argument("path", type=Path, help="KLUE NLI as JSON: a list of objects with premise and hypothesis")
    parser.add_argument("--embedding", default=DEFAULT_EMBEDDING_MODEL, metavar="MODEL")
    options = parser.parse_args()
    try:
        rows = [row for row in json.loads(options.path.read_bytes()) if row.get("gold_label") in (None, "entailment")]
        pairs = [(row["premise"].strip(), row["hypothesis"]) for row in rows]
    except (OSError, ValueError, LookupError, AttributeError) as error:
        raise SystemExit(f"Cannot read {options.path} ({error!r}). Give KLUE's klue-nli-v1.1_dev.json.") from None
    print(f"{len(pairs)} pairs")
    asyncio.run(run(pairs, options.embedding))


if __name__ == "__main__":
    main()
