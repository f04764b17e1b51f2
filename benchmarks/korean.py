"""Korean recall: stores the premises of KLUE NLI's entailments, and counts how often a hypothesis ranks its own
first.
"""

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
    # A single conversation is the harder case, because scores propagate from each premise's unrelated neighbours.
    transcript = [{"time": "2026-01-01T09:00:00Z", "speaker": "user", "text": premise} for premise in premises]
    async with fresh_store(embedding) as store:
        started = time.perf_counter()
        person = await add_person(store, "user", transcript, "user")
        import_seconds = time.perf_counter() - started
        results = [await person.recall(hypothesis, _BUDGET) for _, hypothesis in pairs]
    hits = sum(memories[0].text == premise for (premise, _), (memories, _) in zip(pairs, results, strict=True))
    median = statistics.median(milliseconds for _, milliseconds in results)
    print(
        f"{embedding}: premise first {100 * hits / len(pairs):.1f}%; "
        f"import {import_seconds:.1f} s, recall {median:.1f} ms"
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
